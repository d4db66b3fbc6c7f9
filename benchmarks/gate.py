"""How often the gate promotes a worse, an equal and a better candidate.

    python benchmarks/gate.py [--trials N]

Seven equally common classes, and two models that differ on 8% of the flows. Each trial draws its
own 1,000 reference flows and its own traffic. The gate is the real one, with default settings.
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np

from flowsift.flows.batch import FlowBatch
from flowsift.flows.frames import from_matrix
from flowsift.learning.gate import Outcome, Version, draw_duel, judge
from flowsift.learning.labels import Knowledge, Labels, Reason
from flowsift.scoring.pool import Pool
from flowsift.settings.learning import LearningSettings

CLASSES, DIFFER, BOTH_WRONG = 7, 0.08, 0.08
COLUMNS = TRUTH, CANDIDATE, CHAMPION, _ = ("truth", "candidate", "champion", "noise")


@dataclass(frozen=True)
class Reader:
    """A model that reads its answer from a column."""

    column: str
    commonest, class_ids = 0, range(CLASSES)
    schema = from_matrix(np.empty((0, len(COLUMNS))), COLUMNS).schema

    def classify(self, flows: FlowBatch) -> np.ndarray:
        return flows.numbers[:, COLUMNS.index(self.column)].astype(np.int64)


def draw(count: int, edge: float, random: np.random.Generator) -> FlowBatch:
    """The candidate's accuracy is the champion's plus `edge`."""
    truth, lot = random.integers(CLASSES, size=count), random.random(count)
    wrong = (truth + random.integers(1, CLASSES, count)) % CLASSES
    wins, both = (DIFFER + edge) / 2, lot > 1 - BOTH_WRONG
    ours = np.where(both | ((wins <= lot) & (lot < DIFFER)), wrong, truth)
    theirs = np.where(both | (lot < wins), wrong, truth)
    return from_matrix(np.column_stack([truth, ours, theirs, random.random(count)]), COLUMNS)


def answered(flows: FlowBatch, reason: Reason) -> Labels:
    return Labels.of(flows, flows.fingerprints(), Reader(TRUTH).classify(flows), reason)


def trial(edge: float, reference: int, traffic: int, learned: int, seed: int) -> tuple[bool, int]:
    """Whether a candidate with `learned` more labels is promoted, and the duel labels bought."""
    random, settings = np.random.default_rng(seed), LearningSettings()
    held, labels = (answered(draw(n, edge, random), Reason.IMPORT) for n in (reference, learned))
    known = Knowledge(labels, held, {at: str(at) for at in range(CLASSES)})
    pool = Pool.whole(draw(traffic, edge, random), seed) if traffic else None
    ours, theirs, none = Reader(CANDIDATE), Reader(CHAMPION), FlowBatch.empty(Reader.schema)
    while True:
        rivals = Version(ours, learned), Version(theirs, 0), theirs
        decision = judge(*rivals, known, settings, pool)
        if decision.outcome != Outcome.WAITING:
            return decision.outcome == Outcome.PROMOTED, len(known.labels) - learned
        rows = draw_duel(pool, ours, theirs, known, none, decision.missing, seed)
        duel = answered(pool.flows.take(rows), Reason.DUEL)
        known = replace(known, labels=Labels.concat([known.labels, duel]))


EVIDENCE = {
    "the reference": (1_000, 0, 20),
    "the reference, then a duel": (1_000, 1_000, 20),
    "a duel alone, 20 new labels": (0, 1_000, 20),
    "a duel alone, 250 new labels": (0, 1_000, 250),
}


def main(trials: int) -> None:
    print("| judged by | 2 points worse | equal | 2 points better | duel labels |")
    print("|---" * 5 + "|")
    for name, sizes in EVIDENCE.items():
        runs = np.array([[trial(e, *sizes, s) for s in range(trials)] for e in (-0.02, 0, 0.02)])
        rates = " | ".join(f"{rate:.1%}" for rate in runs[:, :, 0].mean(axis=1))
        print(f"| {name} | {rates} | {runs[:, :, 1].mean():.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--trials", type=int, default=2_000)
    main(parser.parse_args().trials)
