"""Plays a probe and an analyst against running services, as the HEAL paper's case study does."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from flowsift.client import GatewayClient, InferenceClient
from flowsift.client.resources import Version
from flowsift.client.status import ModelStatus
from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import BadInput, Conflict, Unavailable
from flowsift.flows.text import TextColumn

MODEL = "demo"
INITIAL, HELD_OUT, ROUNDS, MAX_BATCH = 20, 4_000, 10, 5_000
PATIENCE_SECONDS = 120
SETTINGS_SECONDS = 1.5
"""Inference has read a change of settings by then."""


@dataclass(frozen=True, eq=False)
class Cast:
    """Which rows play which part. A flow's id is its row, by which the analyst finds the truth."""

    flows: FlowBatch
    truth: TextColumn
    initial: np.ndarray
    reference: np.ndarray
    test: np.ndarray
    batches: list[np.ndarray]


@dataclass(frozen=True)
class Result:
    labels_used: int
    test_accuracy: float
    versions: list[Version]

    def summary(self) -> dict[str, Any]:
        versions = [
            {"version": v.version, "promoted": v.outcome == "promoted", "accuracy": v.accuracy}
            | {"labels": v.labels, "deployed": v.champion, "trained_at": v.created_at.isoformat()}
            for v in self.versions
        ]
        return {**vars(self), "versions": versions}


def cast(flows: FlowBatch, truth: TextColumn | None, seed: int) -> Cast:
    """Equal feature vectors stay on one side, so the test has no flow that a model has seen."""
    if truth is None:
        raise BadInput("the demo needs labelled flows: name the label column with --label")
    rng = np.random.default_rng(seed)
    rows, fingerprints = rng.permutation(np.flatnonzero(truth.codes >= 0)), flows.fingerprints()
    size, held = min(HELD_OUT, len(rows) // 5), []
    for _ in ("test", "reference"):
        held.append(rows[:size])
        rows = rows[~np.isin(fingerprints[rows], fingerprints[held[-1]])]
    if len(rows) < INITIAL + 10 * ROUNDS or len(np.unique(truth.codes[rows])) < 2:
        raise BadInput("the demo needs at least 200 distinct labelled flows, of two classes")
    batches = np.array_split(rows[INITIAL:][: MAX_BATCH * (ROUNDS + 1)], ROUNDS + 1)
    named = replace(flows, ids=TextColumn.of(map(str, range(len(flows)))))
    return Cast(named, truth, rows[:INITIAL], held[1], held[0], batches)


@dataclass
class Script:
    cast: Cast
    gateway: GatewayClient
    inference: InferenceClient
    seed: int
    budget: int
    say: Callable[[str], None]
    labels_used: int = 0
    flows_sent: int = 0

    def run(self) -> Result:
        self._set_up()
        self._round()
        for rows in self.cast.batches[:ROUNDS]:
            if self.labels_used < self.budget:
                self._send(rows)
                self._answer()
                self._round()
        # Last of all, since whatever passes through Predict may be chosen for review.
        self.gateway.configure(MODEL, {"batch_flows": 10**9})
        test = self.cast.test
        verdicts = self.inference.predict(MODEL, self.cast.flows.take(test))
        right = np.array(verdicts.names) == np.array(self.cast.truth.take(test).tolist())
        versions = list(self.gateway.versions(MODEL))[::-1]
        return Result(self.labels_used, float(np.mean(right)), versions)

    def hand_over(self, benign: Sequence[str]) -> None:
        """Leaves fresh reviews and alerts, and a trainer that runs by itself."""
        for name in benign:
            self.gateway.change_class(MODEL, self.gateway.add_class(MODEL, name).id, benign=True)
        self.gateway.configure(MODEL, unset=["batch_flows", "batch_seconds", "round_labels"])
        time.sleep(SETTINGS_SECONDS)
        self.inference.predict(MODEL, self.cast.flows.take(self.cast.batches[-1]))
        self._until(lambda status: status.flows_seen > self.flows_sent)

    def _set_up(self) -> None:
        flows, truth = self.cast.flows, self.cast.truth
        self.gateway.ensure_model(MODEL, flows.schema)
        # The script closes each batch and starts each round, so that every round sees new flows.
        pacing = {"batch_flows": len(self.cast.batches[-1]), "batch_seconds": 10**6}
        share = {"batch_labels": max(1, self.budget * 9 // 10 // ROUNDS), "round_labels": 10**9}
        self.gateway.configure(MODEL, pacing | share | {"seed": self.seed})
        for rows, holdout in ((self.cast.initial, False), (self.cast.reference, True)):
            self.gateway.import_flows(MODEL, flows.take(rows), truth.take(rows), holdout)
        self.say(
            f"imported {INITIAL} labelled flows and a reference of {len(self.cast.reference):,}"
        )

    def _send(self, rows: np.ndarray) -> None:
        verdicts = self.inference.predict(MODEL, self.cast.flows.take(rows))
        self.flows_sent += len(rows)
        self._until(lambda status: status.flows_seen >= self.flows_sent)
        self.say(f"sent {len(rows):,} flows; {verdicts.uncertain.sum():,} verdicts were uncertain")

    def _answer(self) -> int:
        left = min(self.budget - self.labels_used, 1_000)
        reviews = self.gateway.lease(MODEL, left) if left else []
        rows = np.array([int(review.flow.external_id or 0) for review in reviews], np.intp)
        names = list(map(str, self.cast.truth.take(rows).tolist()))
        for name in set(names):
            self.gateway.add_class(MODEL, name)
        self.gateway.label_many(MODEL, {r.id: name for r, name in zip(reviews, names, strict=True)})
        self.labels_used += len(reviews)
        return len(reviews)

    def _round(self) -> None:
        try:
            version = self.gateway.train(MODEL)
        except Conflict as error:
            return self.say(f"no round yet: {error}")
        while version.outcome == "waiting" and self._answer():
            version = self._judged_again(version)
        if version.champion:
            self._until(lambda status: status.serving == [version.version])
        score = "" if version.accuracy is None else f", accuracy {version.accuracy:.4f}"
        return self.say(
            f"version {version.version}: {version.outcome}{score}; {self.labels_used} labels so far"
        )

    def _judged_again(self, before: Version) -> Version:
        """The candidate once the gate has seen the duel's answers."""
        deadline = time.monotonic() + 3
        while (version := next(self.gateway.versions(MODEL))) == before:
            if time.monotonic() > deadline:
                break
            time.sleep(0.1)
        return version

    def _until(self, reached: Callable[[ModelStatus], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not reached(status := self.gateway.model_status(MODEL)):
            if time.monotonic() > deadline:
                raise Unavailable(f"the services are stuck: {'; '.join(status.problems)}")
            time.sleep(0.1)
