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
from dataclasses import asdict
from pathlib import Path

import joblib
import numpy as np
import psutil
import pyarrow.json
from probe_logs import WRITERS
from rig.local import FLOWSIFT, serve_forest, services

from flowsift.readers import read_flows
from flowsift.readers.exporters.recognise import EXPORTERS
from flowsift.readers.formats import kdd

PEER = [sys.executable, str(Path(__file__).with_name("probe_peer.py"))]
TRAINING_FLOWS = 12_000


def install_forest(format: str, data: Path, folder: Path) -> Path:
    """Makes one forest the champion of the model `format`, and saves it for the script."""
    classes = WRITERS[format](data, TRAINING_FLOWS, folder / "training")
    flows = read_flows(folder / "training").flows
    forest, bundle = serve_forest(format, flows, classes)
    traffic = next((e.traffic for e in EXPORTERS if e.name == flows.schema.exporter), None)
    saved = {
        "forest": forest,
        "numbers": list(flows.schema.numbers),
        "vocabularies": dict(
            zip(flows.schema.categories, bundle.encoder.vocabularies, strict=True)
        ),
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
    parser.add_argument(
        "--flows", type=int, default=200_000, help="five times as many for zeek-tsv"
    )
    options = parser.parse_args()
    data = Path(os.environ["FLOWSIFT_DATA"])
    print(f"{os.cpu_count()} cores. Flows a second, and flowsift's lead.\n")
    print("| format | flows | flowsift | script | lead | less start-up | in CPU | same label |")
    print("|---|---|---|---|---|---|---|---|")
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
            flows = options.flows * (5 if format == "zeek-tsv" else 1)
            WRITERS[format](data, flows, log)
            ours, theirs = whole = both()
            net = whole - start_up
            labels = [pyarrow.json.read_json(out)["label"].to_numpy() for out in outputs]
            print(
                f"| {format} | {flows:,} | {flows / ours[0]:,.0f} | {flows / theirs[0]:,.0f} "
                f"| {theirs[0] / ours[0]:.1f}x | {net[1, 0] / net[0, 0]:.1f}x "
                f"| {theirs[1] / ours[1]:.1f}x | {np.equal(*labels).mean():.2%} |",
                flush=True,
            )
    print(f"\nStart-up: flowsift {start_up[0, 0]:.2f} s, the script {start_up[1, 0]:.2f} s.")


if __name__ == "__main__":
    main()
