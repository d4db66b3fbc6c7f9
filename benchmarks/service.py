"""Predict over gRPC against MLServer with ONNX Runtime, serving the same forest.

FLOWSIFT_DATA=DIR python benchmarks/service.py [--rounds N] [--seconds S] [--shared]

Each server gets the last core, and the client the others; with --shared, all share all cores.
flowsift runs whole, as `flowsift up`, and the server that is not being measured is stopped.
It needs Linux, and uv, which makes MLServer's environment.
"""

import argparse
import gc
import json
import os
import pickle
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import grpc
import numpy as np
import onnxruntime
import psutil
import skl2onnx
from rig.calls import Target, latencies, top_rate
from rig.local import serve_forest, service, services
from rig.postgres import free_port

from flowsift.cli.connection import Connection
from flowsift.flows import wire
from flowsift.flows.batch import FlowBatch
from flowsift.flows.frames import from_matrix
from flowsift.readers import read_flows
from flowsift.v1 import inference_pb2 as pb

SIZES = (1, 64, 1_024)
TRAINING_FLOWS, DEFAULT_LABELS = 12_000, 400
PEER_PYTHON = "3.12"  # the newest that MLServer allows
PEER_PACKAGES = ["mlserver==1.7.1", f"onnxruntime=={onnxruntime.__version__}"]
OURS, THEIRS = "/flowsift.v1.InferenceService/", "/inference.GRPCInferenceService/"


@dataclass(frozen=True)
class Side:
    """A server's processes, and the ways to call it, of which it gets the fastest."""

    processes: list[psutil.Process]
    ways: list[tuple[Target, int]]


@contextmanager
def mlserver(folder: Path, graph: bytes) -> Iterator[tuple[psutil.Process, str]]:
    """Without worker processes, metrics, logs or gzip, all of which made it slower."""
    (folder / "forest.onnx").write_bytes(graph)
    port = free_port()
    settings = {"host": "127.0.0.1", "grpc_port": port, "http_port": free_port(), "debug": False}
    settings |= {"parallel_workers": 0, "metrics_endpoint": None, "gzip_enabled": False}
    (folder / "settings.json").write_text(json.dumps(settings))
    for threads in (1, 2):
        (model := folder / f"threads-{threads}").mkdir()
        parameters = {"uri": str(folder / "forest.onnx"), "extra": {"threads": threads}}
        described = {"name": model.name, "implementation": "service_peer.Forest"}
        (model / "model-settings.json").write_text(
            json.dumps(described | {"parameters": parameters})
        )
    tools = folder / "venv" / "bin"
    subprocess.run(
        ["uv", "venv", "-q", "--no-project", "-p", PEER_PYTHON, tools.parent],
        check=True,
        cwd=folder,
    )
    subprocess.run(
        ["uv", "pip", "install", "-q", "-p", tools / "python", *PEER_PACKAGES],
        check=True,
        cwd=folder,
    )
    here = Path(__file__).resolve().parent
    env = os.environ | {"PYTHONPATH": str(here)}
    with (folder / "mlserver.log").open("w") as log:
        server = psutil.Popen(
            [tools / "mlserver", "start", folder], env=env, cwd=folder, stdout=log, stderr=log
        )
    try:
        while (folder / "mlserver.log").read_text().count("Loaded model") < 2:
            assert server.poll() is None, (folder / "mlserver.log").read_text()
            time.sleep(0.2)
        address = f"127.0.0.1:{port}"
        subprocess.run([tools / "python", here / "service_peer.py", folder, address], check=True)
        yield server, address
    finally:
        server.kill()


def confine(processes: list[psutil.Process], cores: list[int]) -> None:
    for process in processes:
        for thread in process.threads():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, cores)


def batches(flows: FlowBatch, size: int) -> list[FlowBatch]:
    return [flows.take(slice(at, at + size)) for at in range(0, len(flows) - size, size)]


def encoded(model: str, flows: FlowBatch) -> bytes:
    request = pb.PredictRequest(model=model)
    wire.encode_flows(flows, request.packed)
    return request.SerializeToString()


@contextmanager
def alone(side: Side, other: Side) -> Iterator[None]:
    for process in other.processes:
        process.suspend()
    try:
        top_rate(*side.ways[0], 0.2)
        yield
    finally:
        for process in other.processes:
            process.resume()


def fastest(side: Side, other: Side) -> Side:
    with alone(side, other):
        return replace(side, ways=[max(side.ways, key=lambda way: top_rate(*way, 0.4))])


def compare(name: str, size: int, ours: Side, peer: Side, rounds: int, seconds: float) -> float:
    """Prints a row, and returns half the peer's top load in calls a second."""
    ours, peer = fastest(ours, peer), fastest(peer, ours)
    rates, tails = np.empty((2, rounds)), np.empty((2, rounds))
    for turn in range(rounds):
        for at, (side, other) in enumerate([(ours, peer), (peer, ours)]):
            with alone(side, other):
                rates[at, turn] = top_rate(*side.ways[0], seconds)
    load = np.median(rates[1]) / 2
    for turn in range(rounds):
        for at, (side, other) in enumerate([(ours, peer), (peer, ours)]):
            with alone(side, other):
                tails[at, turn] = np.quantile(latencies(side.ways[0][0], load, seconds), 0.99)
    (our_rate, their_rate), (our_tail, their_tail) = np.median(rates, 1), np.median(tails, 1)
    print(
        f"| {name} | {our_rate * size:,.0f} | {their_rate * size:,.0f} | {spread(*rates)} "
        f"| {our_tail:.2f} | {their_tail:.2f} | {spread(*tails)} |",
        flush=True,
    )
    return load


def spread(ours: np.ndarray, theirs: np.ndarray) -> str:
    low, middle, high = np.quantile(ours / theirs, [0, 0.5, 1])
    return f"**{middle:.2f}x** ({low:.2f}-{high:.2f})"


def while_training(target: Target, load: float, seconds: float) -> float:
    """p99 while rounds follow each other without a break."""
    stop = threading.Event()

    def train() -> None:
        with Connection().gateway() as gateway:
            while not stop.is_set():
                gateway.train("trained")

    rounds = threading.Thread(target=train)
    rounds.start()
    tail = np.quantile(latencies(target, load, seconds), 0.99)
    stop.set()
    rounds.join()
    return float(tail)


def database_load(target: Target, processes: list[psutil.Process], seconds: float) -> None:
    """What all the services write to disk, which is SQLite's log and tables, by rate of flows."""
    print("\n| flows a second | MB written a second |\n|---|---|")
    for rate in (10_000, 100_000):
        before = sum(process.io_counters().write_bytes for process in processes)
        latencies(target, rate / 1_024, seconds)
        written = sum(process.io_counters().write_bytes for process in processes) - before
        print(f"| {rate:,} | {written / seconds / 1e6:.1f} |")


def main(rounds: int, seconds: float, shared: bool) -> None:
    cores = sorted(os.sched_getaffinity(0))
    table = read_flows(Path(os.environ["FLOWSIFT_DATA"], "nsl-kdd/KDDTrain+_20Percent.arff"))
    known, sent = slice(TRAINING_FLOWS), slice(TRAINING_FLOWS, None)
    # The forest takes categories as their codes, which is the cheapest input for the peer.
    matrix = np.column_stack([table.flows.numbers, *(c.codes for c in table.flows.categories)])
    coded = from_matrix(matrix, table.flows.schema.names)
    with tempfile.TemporaryDirectory() as scratch, services(folder := Path(scratch)) as up:
        forest, _ = serve_forest("forest", coded.take(known), table.labels.codes[known])
        connection = Connection()
        with connection.gateway() as gateway:
            for model, count in (("default", DEFAULT_LABELS), ("trained", TRAINING_FLOWS)):
                gateway.import_flows(
                    model, table.flows.take(slice(count)), table.labels.take(slice(count))
                )
                assert gateway.train(model).champion
                assert gateway.await_serving(model, 1)
        plain = {size: batches(coded.take(sent), size) for size in SIZES}
        raw = {size: [part.numbers.tobytes() for part in parts] for size, parts in plain.items()}
        (folder / "matrices.pickle").write_bytes(pickle.dumps(raw))
        graph = skl2onnx.to_onnx(forest, coded.numbers[:1], options={"zipmap": False})
        with mlserver(folder, graph.SerializeToString()) as (server, address):
            requests, answer = pickle.loads((folder / "peer.pickle").read_bytes())
            ours = connection.inference().predict("forest", plain[1_024][0]).probabilities
            np.testing.assert_allclose(ours.ravel(), np.frombuffer(answer, np.float32), atol=1e-5)
            near, far = map(grpc.insecure_channel, (connection.home.address("inference"), address))
            token = (("authorization", f"Bearer {connection.home.token_file.read_text()}"),)

            # A full collection stops this client for 0.2 s, which would count against a server.
            gc.freeze()
            if not shared:
                confine([server, *up.children()], cores[-1:])
                confine([psutil.Process()], cores[:-1])

            def we(model: str, parts: list[FlowBatch], streams: bool = False) -> Side:
                method = OURS + ("PredictStream" if streams else "Predict")
                target = Target(near, method, [encoded(model, p) for p in parts], token, streams)
                return Side(up.children(), [(target, calls) for calls in (3, 8)])

            def they(size: int, streams: bool = False) -> Side:
                method = THEIRS + ("ModelStreamInfer" if streams else "ModelInfer")
                targets = [
                    Target(far, method, requests[f"threads-{n}", size], (), streams) for n in (1, 2)
                ]
                return Side([server], [(target, calls) for target in targets for calls in (3, 8)])

            print(
                "| batch | flows a second | peer | ratio | p99, ms | peer | ratio |\n"
                + "|---" * 7
                + "|"
            )
            compare("1, streaming", 1, we("forest", plain[1], True), they(1, True), rounds, seconds)
            loads = {
                size: compare(
                    f"{size:,}", size, we("forest", plain[size]), they(size), rounds, seconds
                )
                for size in SIZES
            }
            default = we("default", batches(table.flows.take(sent), 1_024))
            compare("1,024, `default` ensemble", 1_024, default, they(1_024), rounds, seconds)
        confine([psutil.Process(), *up.children()], cores)
        database_load(default.ways[0][0], up.children(), 5 * seconds)
        print("\n| batch | p99, ms | while rounds train |\n|---|---|---|")
        for size in SIZES:
            target, long = we("forest", plain[size]).ways[0][0], rounds * seconds
            quiet = np.quantile(latencies(target, loads[size], long), 0.99)
            print(f"| {size:,} | {quiet:.2f} | {while_training(target, loads[size], long):.2f} |")
        memory = service(up, "inference").memory_info().rss / 1e6
        print(f"\nInference, with three models: {memory:.0f} MB resident.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--shared", action="store_true")
    main(**vars(parser.parse_args()))
