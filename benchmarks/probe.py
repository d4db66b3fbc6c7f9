"""`flowsift probe`, file to verdicts written, against a script of pandas and scikit-learn.

FLOWSIFT_DATA=DIR python benchmarks/probe.py [--flows N] [FORMAT...]

Both run the same scikit-learn forest, as whole commands that may use every core. flowsift shares
the cores with its server. Each side's time for a file of 100 flows is its start-up.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import joblib
import numpy as np
import psutil
import pyarrow.json
from probe_logs import WRITERS
from sklearn.ensemble import RandomForestClassifier

from flowsift.bundle.model import Bundle, Member
from flowsift.cli.connection import Connection
from flowsift.engine import compile_estimator
from flowsift.learning import features
from flowsift.readers import read_flows
from flowsift.readers.exporters.recognise import EXPORTERS
from flowsift.readers.formats import kdd
from flowsift.settings.learning import LearningSettings
from flowsift.settings.mlflow import point_at_mlflow
from flowsift.settings.service import ServiceSettings
from flowsift.store.database import Store

FLOWSIFT = [sys.executable, "-m", "flowsift.cli"]
PEER = [sys.executable, str(Path(__file__).with_name("probe_peer.py"))]
TRAINING_FLOWS = 12_000


@contextmanager
def services(folder: Path) -> Iterator[psutil.Process]:
    """`flowsift up` in a home of its own, which this process's environment then points to."""
    for name in [name for name in os.environ if name.startswith("MLFLOW_TRACKING_")]:
        del os.environ[name]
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


def install_forest(format: str, data: Path, folder: Path) -> Path:
    """Makes one forest the champion of the model `format`, and saves it for the script."""
    from flowsift.registry.publish import publish
    from flowsift.registry.rest import CHAMPION, Registry

    classes = WRITERS[format](data, TRAINING_FLOWS, folder / "training")
    flows = read_flows(folder / "training").flows
    encoder = features.fit_encoder(flows, logs=False)
    matrix = encoder.encode(flows).T
    forest = RandomForestClassifier(100, max_depth=20, random_state=0, n_jobs=-1).fit(
        matrix, classes
    )
    member = Member("random_forest", 1.0, compile_estimator(forest))
    learning = LearningSettings()
    novelty = features.fit_novelty(encoder, matrix, learning.prototypes, 0)
    ids, names = tuple(range(1, forest.n_classes_ + 1)), tuple(forest.classes_.tolist())
    bundle = Bundle(flows.schema, ids, names, 1, encoder, (member,), 1.0, novelty)

    connection = Connection()
    settings = ServiceSettings(registry_port=connection.home.address("registry").split(":")[-1])
    point_at_mlflow(settings)
    registry = Registry(Store(settings.database).deployment_id)
    with connection.inference() as inference:
        inference.ensure_model(format, flows.schema)
        version, _ = publish(registry, format, bundle, learning.measure, {}, {}, {}, {}, 0)
        registry.set_alias(format, CHAMPION, version)
        while not inference.get_model(format).version:
            time.sleep(0.1)

    traffic = next((e.traffic for e in EXPORTERS if e.name == flows.schema.exporter), None)
    saved = {
        "forest": forest,
        "numbers": list(flows.schema.numbers),
        "vocabularies": dict(zip(flows.schema.categories, encoder.vocabularies, strict=True)),
        "traffic": traffic and asdict(traffic),
        "columns": kdd.names(["0", *["tcp"] * 40]),
    }
    return Path(joblib.dump(saved, folder / "forest")[0])


def cpu_seconds(server: psutil.Process) -> float:
    finished = resource.getrusage(resource.RUSAGE_CHILDREN)
    running = sum(sum(child.cpu_times()[:2]) for child in server.children(recursive=True))
    return finished.ru_utime + finished.ru_stime + running


def timed(command: list, out: Path, server: psutil.Process) -> np.ndarray:
    """Seconds by the clock, and of CPU in the command and the services together."""
    start = np.array([time.perf_counter(), cpu_seconds(server)])
    with out.open("wb") as stdout:
        done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return np.array([time.perf_counter(), cpu_seconds(server)]) - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", help=f"of {', '.join(WRITERS)} [all]")
    parser.add_argument("--flows", type=int, default=300_000)
    options = parser.parse_args()
    data, flows = Path(os.environ["FLOWSIFT_DATA"]), options.flows
    print(f"{flows:,} flows, {os.cpu_count()} cores. Flows a second, and flowsift's lead.\n")
    print("| format | flowsift | script | lead | lead less start-up | lead in CPU | same label |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, services(folder := Path(scratch)) as server:
        log, outputs, start_up = folder / "log", [folder / "ours", folder / "theirs"], None
        for format in options.formats or WRITERS:
            forest = install_forest(format, data, folder)
            commands = [[*FLOWSIFT, "probe", log, "-m", format], [*PEER, format, log, forest]]

            def both(commands=commands):
                return np.array(
                    [timed(*run, server) for run in zip(commands, outputs, strict=True)]
                )

            if start_up is None:
                WRITERS[format](data, 100, log)
                start_up = np.minimum(both(), both())
            WRITERS[format](data, flows, log)
            ours, theirs = whole = both()
            net = whole - start_up
            labels = [pyarrow.json.read_json(out)["label"].to_numpy() for out in outputs]
            print(
                f"| {format} | {flows / ours[0]:,.0f} | {flows / theirs[0]:,.0f} "
                f"| {theirs[0] / ours[0]:.1f}x | {net[1, 0] / net[0, 0]:.1f}x "
                f"| {theirs[1] / ours[1]:.1f}x | {np.equal(*labels).mean():.2%} |",
                flush=True,
            )
            print(format, whole.round(2).tolist(), net.round(2).tolist(), file=sys.stderr)
    print(f"\nStart-up: flowsift {start_up[0, 0]:.2f} s, the script {start_up[1, 0]:.2f} s.")


if __name__ == "__main__":
    main()
