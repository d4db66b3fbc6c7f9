"""Registers a candidate in MLflow, as a run and an ordinary pyfunc model version."""

import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version as installed
from pathlib import Path
from platform import python_version
from tempfile import TemporaryDirectory
from typing import Any

import mlflow.pyfunc
from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException

from flowsift.bundle import Bundle, to_files
from flowsift.flows.errors import Unavailable
from flowsift.registry.rest import BUNDLE_FOLDER, Registry


def publish(
    registry: Registry,
    name: str,
    bundle: Bundle,
    measure: str,
    parameters: Mapping[str, Any],
    metrics: Mapping[str, float],
    documents: Mapping[str, Any],
    tags: Mapping[str, str],
    after: int,
) -> tuple[int, str]:
    """The new version and its run. The version is created last, so none is ever incomplete."""
    # Otherwise MLflow uploads the uv.lock and pyproject.toml of whatever folder we run in.
    os.environ["MLFLOW_UV_AUTO_DETECT"] = "false"
    registry.claim(name)
    with connected() as client, TemporaryDirectory() as scratch:
        data, upload = Path(scratch, BUNDLE_FOLDER), Path(scratch, "upload")
        data.mkdir()
        for file, content in to_files(bundle).items():
            (data / file).write_bytes(content)
        mlflow.pyfunc.save_model(
            str(upload / "model"),
            loader_module="flowsift.registry.pyfunc",
            data_path=str(data),
            model_config={"measure": measure},
            # Spelt out: inferring it takes seconds, and MLflow's own warns where pip is absent.
            conda_env={
                "name": "flowsift",
                "channels": ["conda-forge"],
                "dependencies": [
                    f"python={python_version()}",
                    "pip",
                    {"pip": [f"flowsift=={installed('flowsift')}"]},
                ],
            },
        )
        for file, document in documents.items():
            (upload / file).write_text(json.dumps(document, indent=1))
        return register(client, name, upload, parameters, metrics, tags, after)


def register(
    client: MlflowClient,
    name: str,
    upload: Path,
    parameters: Mapping[str, Any],
    metrics: Mapping[str, float],
    tags: Mapping[str, str],
    after: int,
) -> tuple[int, str]:
    """Makes a run of the files in `upload`, and of its folder `model` a version above `after`."""
    run = client.create_run(_experiment(client, f"flowsift/{name}")).info
    client.log_artifacts(run.run_id, str(upload))
    params = [Param(key, str(value)[:6_000]) for key, value in parameters.items()]
    client.log_batch(run.run_id, _metrics(metrics), params)
    client.set_terminated(run.run_id)
    while True:
        created = client.create_model_version(
            name, f"{run.artifact_uri}/model", run.run_id, dict(tags), await_creation_for=0
        )
        if int(created.version) > after:
            return int(created.version), run.run_id
        # A new or emptied MLflow counts from 1 again, and a number must mean one version.
        client.delete_model_version(name, created.version)


def log_decision(
    name: str,
    version: int,
    run_id: str,
    outcome: str,
    reason: str,
    metrics: Mapping[str, float],
    evidence: dict[str, Any],
) -> None:
    with connected() as client:
        client.log_batch(run_id, _metrics(metrics))
        client.log_dict(run_id, evidence, "gate.json")
        client.set_model_version_tag(name, str(version), "flowsift.outcome", outcome)
        client.update_model_version(name, str(version), description=f"{outcome}: {reason}")


def _metrics(values: Mapping[str, float]) -> list[Metric]:
    at = int(time.time() * 1000)
    return [Metric(key, value, at, 0) for key, value in values.items()]


def _experiment(client: MlflowClient, name: str) -> str:
    found = client.get_experiment_by_name(name)
    if found is None:
        return client.create_experiment(name)
    if found.lifecycle_stage == "deleted":
        client.restore_experiment(found.experiment_id)
    return str(found.experiment_id)


@contextmanager
def connected() -> Iterator[MlflowClient]:
    try:
        yield MlflowClient()
    except (MlflowException, OSError) as error:
        raise Unavailable(f"could not write to MLflow: {str(error)[:300]}") from None
