import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from flowsift.cli.main import flowsift


@pytest.fixture(scope="session")
def frame():
    """Three overlapping classes, from twenty hosts, not in the order of their times."""
    random = np.random.default_rng(0)
    kind = random.choice(3, 600, p=[0.5, 0.3, 0.2])
    return pd.DataFrame(
        {
            "timestamp": pd.to_datetime(random.permutation(600), unit="m").astype(str),
            "src_ip": [f"192.0.2.{host}" for host in random.integers(20, size=600)],
            "duration": random.normal(kind, 0.5).round(4),
            "bytes": np.exp(random.normal(6 + 2 * (kind == 1))).round(),
            "jitter": random.random(600).round(4),
            "proto": np.where(random.random(600) < 0.2 + 0.3 * kind, "udp", "tcp"),
            "label": np.array(["web", "scan", "flood"])[kind],
        }
    )


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    def save(table, name="flows.csv"):
        table.to_csv(path := tmp_path_factory.mktemp("flows") / name, index=False)
        return path

    return save


@pytest.fixture(scope="session")
def file(frame, save):
    return save(frame)


@pytest.fixture(scope="session")
def run():
    """A command's JSON. Its errors are raised."""

    def run(*words):
        runner = CliRunner(catch_exceptions=False)
        result = runner.invoke(flowsift, [*map(str, words), "--json"], standalone_mode=False)
        return json.loads(result.stdout)

    return run
