"""Alerts through the real services: precision on rare attacks, a flood, and what alerts cost.

FLOWSIFT_DATA=DIR python benchmarks/alerts.py [--seeds N] [precision] [flood] [cost]
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from probe_logs import WRITERS
from rig.cluster import eventually
from rig.local import FLOWSIFT, services

from flowsift.cli.connection import Connection
from flowsift.client import GatewayClient
from flowsift.client.alerts import AlertClient
from flowsift.flows.text import TextColumn
from flowsift.readers import read_flows

DATA = Path(os.environ["FLOWSIFT_DATA"])
SHARE, STREAMED, BATCHES, LABELS = 0.001, 40_000, 25, 300
UNPACED = {"batch_seconds": 10**6, "round_labels": 10**9}


def name_benign(gateway: GatewayClient, model: str, name: str, benign: bool = True) -> None:
    gateway.change_class(model, gateway.add_class(model, name).id, benign=benign)
    time.sleep(1)


def answer(gateway: GatewayClient, model: str, truth: Callable[[str], str], most: int) -> int:
    reviews = gateway.lease(model, most) if most > 0 else []
    gateway.label_many(model, {review.id: truth(review.flow.external_id) for review in reviews})
    return len(reviews)


def rare_attacks(seed: int) -> list[float]:
    """The test flows go through Predict last of all, so that no review is one of them."""
    table, rng = read_flows(DATA / "nsl-kdd/KDDTrain.zip"), np.random.default_rng(seed)
    is_attack = table.labels.map("normal".__ne__, False, bool)
    truth = TextColumn(is_attack.astype(np.int32), ["normal", "attack"])
    benign, attacks = (rng.permutation(np.flatnonzero(mask)) for mask in (~is_attack, is_attack))
    rare = round(SHARE * STREAMED)
    benign, attacks = (
        np.split(benign, [2_000, 2_000 + STREAMED - rare]),
        np.split(attacks, [2_000, 2_000 + rare]),
    )
    initial, stream = (rng.permutation(np.append(benign[n], attacks[n])) for n in (0, 1))
    # The data has no addresses. With a host for each flow, no two alerts share a group.
    rows = TextColumn.of(map(str, range(len(table.flows))))
    flows = replace(table.flows, ids=rows, context={"src_ip": rows})

    def quality(model: str) -> list[float]:
        """Precision and recall at SHARE: of attack verdicts, and of alerts."""
        hits, misses = (inference.predict(model, flows.take(part[2])) for part in (attacks, benign))
        figures = []
        for flagged in (lambda v: np.array(v.names) == "attack", lambda v: v.alert):
            recall, false = flagged(hits).mean(), flagged(misses).mean()
            figures += [SHARE * recall / (SHARE * recall + (1 - SHARE) * false), recall]
        return figures

    with Connection().gateway() as gateway, Connection().inference() as inference:
        for model in (before := f"before-{seed}", f"after-{seed}"):
            gateway.ensure_model(model, flows.schema)
            pace = {"batch_flows": STREAMED // BATCHES}
            gateway.configure(model, UNPACED | pace | {"seed": seed})
            gateway.import_flows(model, flows.take(initial), truth.take(initial))
            name_benign(gateway, model, "normal")
            assert gateway.await_serving(model, gateway.train(model).version)
        used = 0

        def label() -> int:
            return answer(
                gateway, model, lambda row: truth.values[truth.codes[int(row)]], LABELS - used
            )

        for number, batch in enumerate(np.split(stream, BATCHES), 1):
            # What is left of the labels, shared out evenly, with two put by for this batch's duel.
            share = max((LABELS - used) // (BATCHES + 1 - number) - 2, 0)
            gateway.configure(model, {"batch_labels": share})
            inference.predict(model, flows.take(batch))
            sent = number * len(batch)
            eventually(lambda sent=sent: gateway.model_status(model).flows_seen >= sent)
            if answered := label():
                used += answered
                version = gateway.train(model)
                while version.outcome == "waiting" and (answered := label()):
                    used += answered
                    time.sleep(1)
                    version = next(gateway.versions(model))
            assert gateway.await_serving(model, gateway.model_status(model).champion)
        inference.read_alerts(model, flush=True)
        day = gateway.model_status(model).alerts
        assert day.sent <= day.budget
        return [*quality(before), *quality(model)[2:], used, day.sent, day.overflow_groups]


def precision(_: Path, seeds: int) -> None:
    heads = ["seed", "verdicts at first", "alerts at first", "alerts at the end", "labels"]
    print(f"| {' | '.join(heads)} | groups sent | overflow |\n" + "|---" * 7 + "|")
    results = []
    for seed in [*range(seeds), "mean"]:
        results.append(np.mean(results, 0) if seed == "mean" else rare_attacks(seed))
        pairs = [f"{results[-1][at]:.3f}, {results[-1][at + 1]:.3f}" for at in (0, 2, 4)]
        counts = [f"{count:.0f}" for count in results[-1][6:]]
        print(f"| {' | '.join([str(seed), *pairs, *counts])} |", flush=True)


def flood(_: Path, __: int) -> None:
    """A model from 300 random labels, none of the rarest class, meets the whole log."""
    log = DATA / "iot23/conn.log.labeled"
    table = read_flows(log, label="detailed-label")
    names = np.array(
        [name if name not in (None, "-") else "Benign" for name in table.labels.tolist()]
    )
    rarest = min(Counter(names).items(), key=lambda item: item[1])[0]
    known = np.random.default_rng(0).choice(np.flatnonzero(names != rarest), 300, replace=False)
    truth = dict(zip(table.flows.ids.tolist(), names.tolist(), strict=True))
    with Connection().gateway() as gateway:
        gateway.import_flows("iot", table.flows.take(known), TextColumn.of(names[known]))
        name_benign(gateway, "iot", "Benign")
        assert gateway.await_serving("iot", gateway.train("iot").version)
        command = [*FLOWSIFT, "probe", log, "--model", "iot", "--alerts"]
        printed = subprocess.run(command, capture_output=True, check=True).stdout
        events = list(map(json.loads, printed.splitlines()))
        assert len(events) == len(list(AlertClient(gateway, "iot").groups()))
        eventually(lambda: gateway.model_status("iot").flows_seen == len(names))
        reviews = Counter(truth[review.flow.external_id] for review in gateway.reviews("iot"))
    print("\n| class | flows | alert groups | flows in them | reviews |\n" + "|---" * 5 + "|")
    for name, count in Counter(names.tolist()).most_common():
        groups = [e["flowsift"]["flows"] for e in events if e["flowsift"].get("label") == name]
        print(f"| {name} | {count:,} | {len(groups)} | {sum(groups):,} | {reviews[name]} |")


def cost(folder: Path, _: int) -> None:
    """The same `probe` of a Zeek log, most of it attacks, with the benign class named and not."""
    classes = WRITERS["zeek-tsv"](DATA, 2_000, folder / "few.log")
    WRITERS["zeek-tsv"](DATA, count := 1_000_000, folder / "conn.log")
    seconds = {False: [], True: []}
    with Connection().gateway() as gateway:
        gateway.import_flows(
            "cost", read_flows(folder / "few.log").flows, TextColumn.of(map(str, classes))
        )
        assert gateway.await_serving("cost", gateway.train("cost").version)
        gateway.configure("cost", UNPACED)
        for alerting in [False, True] * 5:
            name_benign(gateway, "cost", "Benign", alerting)
            started = time.perf_counter()
            command = [*FLOWSIFT, "probe", folder / "conn.log", "--model", "cost"]
            subprocess.run(
                command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True
            )
            seconds[alerting].append(time.perf_counter() - started)
        mix = gateway.model_status("cost").class_mix
    off, on = (count / np.median(seconds[alerting]) for alerting in (False, True))
    attacks = 1 - mix["Benign"] / sum(mix.values())
    print(
        f"\n`probe`, {attacks:.0%} attack verdicts: {off:,.0f} flows a second without alerts, "
        f"{on:,.0f} with ({1 - on / off:.1%} less)."
    )


if __name__ == "__main__":
    parts = {"precision": precision, "flood": flood, "cost": cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("parts", nargs="*", default=list(parts))
    options = parser.parse_args()
    for part in options.parts:
        with tempfile.TemporaryDirectory() as scratch, services(Path(scratch)):
            parts[part](Path(scratch), options.seeds)
