"""Every interface at a small size, a usual one and ten times that.

FLOWSIFT_DATA=DIR python benchmarks/interfaces.py [predict] [files] [labels] [replay]
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from statistics import median

import grpc
import httpx
import numpy as np
import pandas as pd
import pyarrow as pa
from google.protobuf.json_format import ParseDict
from probe_logs import WRITERS, csv_bytes
from rig.calls import Target, top_rate
from rig.cluster import eventually
from rig.local import FLOWSIFT, services

from flowsift.cli.connection import Connection
from flowsift.client import GatewayClient
from flowsift.flows.frames import from_frame, from_matrix
from flowsift.flows.records import feature_records
from flowsift.flows.text import TextColumn
from flowsift.readers import read_flows
from flowsift.v1 import inference_pb2 as pb

DATA = Path(os.environ["FLOWSIFT_DATA"])
KDD = DATA / "nsl-kdd/KDDTrain+_20Percent.arff"
BY_HAND = {"round_labels": 10**9}


def seconds(job: Callable[[], object], times: int = 1) -> float:
    """The median."""
    taken = []
    for _ in range(times):
        started = time.perf_counter()
        job()
        taken.append(time.perf_counter() - started)
    return median(taken)


def run(*args: object) -> None:
    done = subprocess.run(
        [*FLOWSIFT, *map(str, args)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    assert done.returncode == 0, done.stderr


def table(title: str, sizes: Sequence[object], rows: Iterable[tuple[str, Sequence[float]]]) -> None:
    heads = [f"{size:,}" if isinstance(size, int) else str(size) for size in sizes]
    print(f"\n| {title} | {' | '.join(heads)} |")
    print("|---" * (len(sizes) + 1) + "|")
    for name, figures in rows:
        cells = (f"{x:,.0f}" if x >= 100 else f"{x:.2g}" if x < 10 else f"{x:.0f}" for x in figures)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def champion(gateway: GatewayClient, model: str, *labelled: object) -> None:
    gateway.import_flows(model, *labelled)
    gateway.configure(model, BY_HAND)
    assert gateway.await_serving(model, gateway.train(model).version)


def predict(_: Path) -> None:
    """From the caller's own data to verdicts, with the `default` ensemble of 400 labels."""
    kdd, connection, sizes = read_flows(KDD), Connection(), (1, 1_000, 10_000)
    numbers = from_matrix(kdd.flows.numbers, names := kdd.flows.schema.numbers)
    with connection.gateway() as gateway:
        for model, flows in (("mixed", kdd.flows), ("numbers", numbers)):
            champion(gateway, model, flows.take(slice(400)), kdd.labels.take(slice(400)))
    records = feature_records(kdd.flows.take(slice(max(sizes))))
    client, channel = (
        connection.inference(),
        grpc.insecure_channel(connection.home.address("inference")),
    )
    token = (("authorization", f"Bearer {connection.home.token_file.read_text()}"),)

    def plain(size: int) -> float:
        body = {"model": "mixed", "flows": [{"features": record} for record in records[:size]]}
        request = ParseDict(body, pb.PredictRequest()).SerializeToString()
        return 1 / top_rate(
            Target(channel, "/flowsift.v1.InferenceService/Predict", [request], token), 1, 1
        )

    def matrix(size: int) -> float:
        return seconds(
            lambda: client.predict("numbers", from_matrix(numbers.numbers[:size], names)), 21
        )

    def frame(kind: Callable[[list], object], size: int) -> float:
        given = kind(records[:size])
        return seconds(lambda: client.predict("mixed", from_frame(given)), 21)

    ways = {"plain request": plain, "client, NumPy": matrix}
    ways |= {
        "client, pandas": partial(frame, pd.DataFrame),
        "client, Arrow": partial(frame, pa.Table.from_pylist),
    }
    table(
        "ms a call, by flows",
        sizes,
        ((n, [1e3 * way(size) for size in sizes]) for n, way in ways.items()),
    )


def files(folder: Path) -> None:
    """`probe` is the whole command. These logs have no labels, so `import` is its two calls."""
    sizes, rows = (100, 10_000, 100_000), []

    def read_and_import(model: str, file: Path, classes: TextColumn) -> None:
        gateway.import_flows(model, read_flows(file).flows, classes)

    with Connection().gateway() as gateway:
        for name, write in WRITERS.items():
            importing, probing = [], []
            for size in sizes:
                classes = TextColumn.of(write(DATA, size, file := folder / name).tolist())
                importing.append(seconds(partial(read_and_import, f"{name}-{size}", file, classes)))
                gateway.configure(f"{name}-{size}", BY_HAND)
                if size == sizes[0]:
                    small = f"{name}-{size}"
                    assert gateway.await_serving(small, gateway.train(small).version)
                probing.append(seconds(partial(run, "probe", file, "-m", small)))
            rows.append((name, importing + probing))
    heads = [f"{command} {size:,}" for command in ("import", "probe") for size in sizes]
    table("seconds, by flows", heads, rows)


def labelled_csv(size: int, file: Path) -> Path:
    """NSL-KDD, repeated with its byte counts shaken, so that few flows are equal."""
    kdd, rng = read_flows(KDD), np.random.default_rng(0)
    frame = pd.DataFrame(feature_records(kdd.flows)).assign(label=kdd.labels.tolist())
    frame = frame.iloc[rng.integers(len(frame), size=size)]
    file.write_bytes(
        csv_bytes(frame.assign(src_bytes=frame.src_bytes + rng.integers(64, size=size)))
    )
    return file


def labels(folder: Path) -> None:
    """Import, rounds, swaps and REST, by how many labels the model has."""
    sizes, columns = (1_000, 100_000, 1_000_000), []
    for size in sizes:
        file = labelled_csv(size, folder / "labels.csv")
        with Connection().gateway(timeout=600) as gateway:
            gateway.ensure_model(model := f"labels-{size}", read_flows(KDD).flows.schema)
            gateway.configure(model, BY_HAND | {"batch_labels": 100})
            taken = {
                name: seconds(partial(run, "import", file, "-m", model))
                for name in ("`import`", "`import` again")
            }
            taken["`export`"] = seconds(partial(run, "export", "-m", model))
            taken["first round"] = seconds(partial(gateway.train, model))
            taken["second round"] = seconds(partial(gateway.train, model))
            gateway.promote(model, 2)
            taken["swap, alias to verdict"] = seconds(partial(served, model, 2))
            run("probe", KDD, "-m", model)
            columns.append(
                {name: 1e3 * value for name, value in (taken | rest(gateway, model)).items()}
            )
    table(
        "ms, by labels stored", sizes, ((name, [c[name] for c in columns]) for name in columns[0])
    )


def served(model: str, version: int) -> None:
    with Connection().inference() as inference:
        while inference.get_model(model).version != version:
            time.sleep(0.01)


def rest(gateway: GatewayClient, model: str) -> dict[str, float]:
    """An analyst's writes, and every GET of a model in the OpenAPI document that needs no query."""
    reviews = [review.id for review in eventually(lambda: gateway.lease(model, 60))]
    name, token = gateway.model(model).classes[0].name, Connection().home.token_file.read_text()
    taken = {
        "POST leases": seconds(partial(gateway.lease, model), 5),
        "PUT reviews/ID/label": seconds(lambda: gateway.label(model, reviews.pop(), name), 5),
        "POST labels, of 10": seconds(
            lambda: gateway.label_many(model, {reviews.pop(): name for _ in range(10)}), 3
        ),
        "POST reviews/ID/skip": seconds(lambda: gateway.skip(model, reviews.pop()), 5),
    }
    given = [label.id for label, _ in zip(gateway.labels(model), range(5), strict=False)]
    taken["DELETE labels/ID"] = seconds(lambda: gateway.withdraw(model, given.pop()), 5)
    with httpx.Client(
        base_url=gateway.url, headers={"Authorization": f"Bearer {token}"}, trust_env=False
    ) as http:
        for path in http.get("/openapi.json").json()["paths"]:
            where = path.replace("{model}", model).replace("{review_id}", str(reviews[0]))
            if (
                "{model}" in path
                and "{" not in where
                and "export" not in where
                and http.get(where).is_success
            ):
                short = path.partition("{model}")[2].replace("{review_id}", "ID").strip("/")
                taken[f"GET {short or 'the model'}"] = seconds(partial(http.get, where), 5)
    return taken


def replay(folder: Path) -> None:
    sizes, taken = (2_500, 25_000, 250_000), []
    for size in sizes:
        file = labelled_csv(size, folder / "replay.csv")
        taken.append(seconds(partial(run, "replay", file, "--initial", 20, "--budget", 400)))
    table("seconds, by flows", sizes, [("`replay --budget 400`", taken)])
    print(f"\n`flowsift --help`: {seconds(partial(run, '--help'), 7):.2f} s.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (predict, files, labels, replay)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    for chosen in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as scratch, services(Path(scratch)):
            parts[chosen](Path(scratch))
