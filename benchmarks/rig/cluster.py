"""Two of each service and one MLflow on PostgreSQL, each in its own home as on its own host."""

import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import httpx
from prometheus_client.parser import text_string_to_metric_families

from flowsift.client import GatewayClient, InferenceClient
from flowsift.flows.errors import Unavailable
from rig.postgres import Postgres, free_port
from rig.relay import Relay

FLOWSIFT = [sys.executable, "-m", "flowsift.cli"]
GATEWAYS, TRAINERS, INFERENCES = ((f"{s}-1", f"{s}-2") for s in ("gateway", "trainer", "inference"))
NAMES = ("registry", *GATEWAYS, *TRAINERS, *INFERENCES)
_HTTP = httpx.Client(trust_env=False, timeout=30)


def eventually[T](condition: Callable[[], T], seconds: float = 240) -> T:
    """The first true value. A service that is away counts as false."""
    deadline, failure = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if value := condition():
                return value
        except (Unavailable, httpx.TransportError) as error:
            failure = error
        time.sleep(0.25)
    raise TimeoutError(f"{condition} is still false after {seconds} s") from failure


def clean_environment() -> dict[str, str]:
    ours = ("FLOWSIFT_", "MLFLOW_", "AWS_")
    return {key: value for key, value in os.environ.items() if not key.startswith(ours)}


def monitor(port: int, path: str) -> httpx.Response:
    return _HTTP.get(f"http://127.0.0.1:{port}{path}")


def metric(port: int, name: str, **labels: str) -> float:
    """The sum of the samples that have these labels."""
    families = text_string_to_metric_families(monitor(port, "/metrics").text)
    samples = [s for family in families for s in family.samples if s.name == name]
    return sum(s.value for s in samples if labels.items() <= s.labels.items())


class Cluster:
    def __init__(self, folder: Path, postgres: Postgres, **env: str) -> None:
        self.folder, self.postgres, self.database = folder, postgres, postgres.create()
        self.token, self.registry_secret = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        self.ports = {name: free_port() for name in NAMES}
        self.monitors = {name: free_port() for name in NAMES}
        self.to_mlflow = {n: Relay(n, self.ports["registry"]) for n in (*GATEWAYS, *TRAINERS)}
        self.to_database = {name: Relay(name, postgres.port) for name in GATEWAYS}
        self.mlflow_url = f"http://127.0.0.1:{self.ports['registry']}"
        self.env = clean_environment() | {
            "FLOWSIFT_DATABASE_URL": self.database,
            "FLOWSIFT_OPS_TOKEN": self.token,
            "FLOWSIFT_REGISTRY_SECRET": self.registry_secret,
            "FLOWSIFT_LOG_FORMAT": "json",
            "MLFLOW_TRACKING_URI": self.mlflow_url,
            "MLFLOW_TRACKING_TOKEN": self.registry_secret,
            **env,
        }
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.gateways = [self.gateway(name, self.token) for name in GATEWAYS]
        self.inference = InferenceClient(self.addresses(*INFERENCES), self.token, "rig")

    def addresses(self, *names: str) -> str:
        return ",".join(f"127.0.0.1:{self.ports[name]}" for name in names)

    def gateway(self, name: str, token: str) -> GatewayClient:
        return GatewayClient(f"http://{self.addresses(name)}", token)

    def mlflow(self, method: str, endpoint: str, **fields: Any) -> Any:
        """MLflow's REST API, as ops would call it behind flowsift's back."""
        response = _HTTP.request(
            method,
            f"{self.mlflow_url}/api/2.0/mlflow/{endpoint}",
            headers={"Authorization": f"Bearer {self.token}"},
            **{"params" if method == "GET" else "json": fields},
        )
        return response.raise_for_status().json()

    def start(self, name: str) -> None:
        service = name.partition("-")[0]
        env = self.env | {"FLOWSIFT_HOME": str(self.folder / name)}
        env[f"FLOWSIFT_{service.upper()}_PORT"] = str(self.ports[name])
        env["FLOWSIFT_MONITOR_PORT"] = str(self.monitors[name])
        if relay := self.to_mlflow.get(name):
            env["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{relay.port}"
        if relay := self.to_database.get(name):
            direct, relayed = f":{self.postgres.port}/", f":{relay.port}/"
            env["FLOWSIFT_DATABASE_URL"] = self.database.replace(direct, relayed)
        # With this flag, it stops when we do, however we end.
        command = [*FLOWSIFT, "serve", service, "--stop-with-stdin"]
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                command, env=env, stdin=subprocess.PIPE, stdout=log, stderr=log
            )

    def kill(self, name: str) -> None:
        self.processes[name].kill()
        self.processes.pop(name).communicate()

    def start_missing(self) -> None:
        for name in set(NAMES) - set(self.processes):
            self.start(name)

    def await_ready(self, *names: str) -> None:
        def is_ready(name: str) -> bool:
            if self.processes[name].poll() is not None:
                raise RuntimeError((self.folder / f"{name}.log").read_text()[-3_000:])
            return monitor(self.monitors[name], "/readyz").is_success

        eventually(lambda: all(map(is_ready, names or NAMES)))

    def __enter__(self) -> Self:
        self.start_missing()
        return self

    def __exit__(self, *_: object) -> None:
        for name in list(self.processes):
            self.kill(name)
        relays = (*self.to_mlflow.values(), *self.to_database.values())
        for opened in (*relays, *self.gateways, self.inference):
            opened.close()
