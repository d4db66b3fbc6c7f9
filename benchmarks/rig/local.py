"""`flowsift up` in a folder of its own, and a way to serve a given forest from it."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from sklearn.ensemble import RandomForestClassifier

from flowsift.bundle.model import Bundle, Member
from flowsift.cli.connection import Connection
from flowsift.engine import compile_estimator
from flowsift.flows.batch import FlowBatch
from flowsift.learning import features
from flowsift.learning.prototypes import fit_novelty
from flowsift.settings.learning import LearningSettings
from flowsift.settings.mlflow import point_at_mlflow
from flowsift.settings.service import ServiceSettings
from flowsift.store.database import Store

FLOWSIFT = [sys.executable, "-m", "flowsift.cli"]


@contextmanager
def services(folder: Path) -> Iterator[psutil.Process]:
    """This process's environment then points to its home."""
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    os.environ.update(FLOWSIFT_HOME=str(folder / "home"), MLFLOW_DISABLE_TELEMETRY="true")
    os.environ.update({f"FLOWSIFT_{n}_PORT": "0" for n in ("GATEWAY", "INFERENCE", "REGISTRY")})
    with (
        (folder / "up.log").open("a") as log,
        subprocess.Popen([*FLOWSIFT, "up"], stdout=subprocess.PIPE, stderr=log, text=True) as up,
    ):
        try:
            if "ready" not in up.stdout.readline():
                sys.exit((folder / "up.log").read_text())
            yield psutil.Process(up.pid)
        finally:
            up.terminate()


def service(up: psutil.Process, name: str) -> psutil.Process:
    return next(child for child in up.children() if name in child.cmdline())


def serve_forest(
    name: str, flows: FlowBatch, classes: np.ndarray
) -> tuple[RandomForestClassifier, Bundle]:
    """Makes a forest of 100 trees and depth 20, with the usual novelty, the model's champion."""
    from flowsift.registry.publish import publish
    from flowsift.registry.rest import CHAMPION, Registry

    encoder, learning = features.fit_encoder(flows, logs=False), LearningSettings()
    matrix = encoder.encode(flows).T
    forest = RandomForestClassifier(100, max_depth=20, random_state=0, n_jobs=-1)
    member = Member("random_forest", 1.0, compile_estimator(forest.fit(matrix, classes)))
    novelty = fit_novelty(encoder, matrix, learning.prototypes, 0)
    names = tuple(map(str, forest.classes_))
    connection = Connection()
    with connection.gateway() as gateway:
        gateway.ensure_model(name, flows.schema)
        ids = tuple(gateway.add_class(name, each).id for each in names)
    bundle = Bundle(
        flows.schema, ids, names, ids[0], encoder, (member,), 1.0, novelty, (1.0,) * len(ids)
    )
    settings = ServiceSettings(registry_port=connection.home.address("registry").split(":")[-1])
    point_at_mlflow(settings)
    registry = Registry(Store(settings.database).deployment_id)
    version, _ = publish(registry, name, bundle, learning.measure, {}, {}, {}, {}, 0)
    registry.set_alias(name, CHAMPION, version)
    with connection.inference() as inference:
        while not inference.get_model(name).version:
            time.sleep(0.1)
    return forest, bundle
