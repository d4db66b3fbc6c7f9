import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from uuid import uuid4

import pytest
from hypothesis import settings

from flowsift.client import GatewayClient, InferenceClient
from flowsift.settings.home import Home

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""
SLOW_FOLDERS = {"cluster", "console", "operations", "trainer"}
FLOWSIFT = [sys.executable, "-m", "flowsift.cli"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A folder's tests share costly fixtures, so they stay in one worker. Slow ones go first."""
    items.sort(key=lambda item: item.path.parent.name not in SLOW_FOLDERS)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if not os.environ.get("FLOWSIFT_DATA"):
        pytest.skip("set FLOWSIFT_DATA to the folder of public data sets")
    return Path(os.environ["FLOWSIFT_DATA"]).resolve()


def _until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.1)
    return value


@pytest.fixture(scope="session")
def until():
    """`until(condition)` polls, and returns the first true value."""
    return _until


class Deployment:
    """A FLOWSIFT_HOME, and the real `flowsift up` in it while `running()`."""

    def __init__(self, folder, **env):
        self.home = Home(folder / "home")
        self.log = folder / "up.log"
        clean = {k: v for k, v in os.environ.items() if not k.startswith(("FLOWSIFT_", "MLFLOW_"))}
        ports = {f"FLOWSIFT_{name}_PORT": "0" for name in ("GATEWAY", "INFERENCE", "REGISTRY")}
        self.env = clean | ports | {"FLOWSIFT_HOME": str(self.home.path)} | env

    @contextmanager
    def running(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*FLOWSIFT, "up"], env=self.env, stdout=subprocess.PIPE, stderr=log, text=True
            )
        try:
            assert "ready" in self.process.stdout.readline(), self.log.read_text()
            yield self
        finally:
            for client in ("gateway", "inference"):
                if client in vars(self):
                    vars(self).pop(client).close()
            self.process.terminate()
            self.process.communicate()

    @property
    def token(self):
        return self.home.token_file.read_text()

    @cached_property
    def gateway(self):
        return GatewayClient(self.home.address("gateway"), self.token)

    @cached_property
    def inference(self):
        return InferenceClient(self.home.address("inference"), self.token, "tests")

    def run(self, *args, check=True, **options):
        """A command, as a CompletedProcess with text."""
        command = [*FLOWSIFT, *map(str, args)]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, **options)
        assert not check or done.returncode == 0, done.stderr
        return done

    def json(self, *args):
        return json.loads(self.run(*args, "--json").stdout)


@pytest.fixture(scope="session")
def deployment(tmp_path_factory):
    """Shared by all tests, each with a model of its own."""
    with Deployment(tmp_path_factory.mktemp("deployment")).running() as running:
        yield running


@pytest.fixture
def new_deployment(tmp_path):
    """`new_deployment(**env)` is a Deployment of the test's own, not yet running."""
    return lambda **env: Deployment(tmp_path, **env)


@pytest.fixture(scope="session")
def traffic():
    """Synthetic flows with context, and their classes."""
    from flowsift.demo.synthetic import traffic

    return traffic(0)


@pytest.fixture
def model():
    """A model name that no other test uses."""
    return f"m{uuid4().hex[:10]}"


@pytest.fixture(scope="session")
def teach(traffic):
    """`teach(gateway, model, rows)` imports those synthetic flows. Rounds run only when asked."""

    def teach(gateway, model, rows, holdout=False, **settings):
        flows, classes = traffic
        gateway.ensure_model(model, flows.schema)
        gateway.configure(model, {"round_labels": 10**9, "batch_seconds": 0.2} | settings)
        return gateway.import_flows(model, flows.take(rows), classes.take(rows), holdout)

    return teach


@pytest.fixture(scope="session")
def champion(deployment, teach):
    """The name of a model whose version 1 serves. Tests may predict with it, but not change it."""
    teach(deployment.gateway, "shared", slice(600))
    assert deployment.gateway.train("shared").champion
    assert deployment.gateway.await_serving("shared", 1)
    return "shared"
