"""What the derived features add on IoT-23, split by time, with and without the port.

FLOWSIFT_DATA=DIR python benchmarks/features.py [--seeds N]

The log is mostly one flood, so the test keeps one of each distinct flow, judged by Zeek's own
features. Every row of the table is scored on the same flows.
"""

import argparse
import os
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from flowsift.learning.labels import Knowledge, Labels, Reason
from flowsift.learning.training import train_candidate
from flowsift.readers import derived, read_flows, window
from flowsift.settings.learning import LearningSettings

FEATURE_SETS = {"Zeek's own": derived.NAMES, "+ rates and ratios": window.NAMES, "+ window": ()}
TRAINING_FLOWS_A_CLASS = 500


def one_cut(seconds: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return seconds < (seconds.min() + seconds.max()) / 2


def cut_each_class(seconds: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The scan and the flood are one burst each, which a single cut would leave on one side."""
    middles = np.array([np.median(seconds[classes == c]) for c in range(classes.max() + 1)])
    return seconds < middles[classes]


SPLITS = {
    "two classes, first 12 hours against the last": ("label", one_cut),
    "four classes, earlier half of each against the later": ("detailed-label", cut_each_class),
}


def macro_f1(flows, classes, names, train, test, seed: int) -> float:
    order = np.random.default_rng(seed).permutation(train)
    rows = np.concatenate([order[classes[order] == c][:TRAINING_FLOWS_A_CLASS] for c in names])
    labels = Labels.of(flows.take(rows), rows, classes[rows], Reason.IMPORT)
    knowledge = Knowledge(labels, Labels.empty(flows.schema), names)
    said = train_candidate(knowledge, LearningSettings(), seed).bundle.classify(flows.take(test))
    return f1_score(classes[test], said, average="macro")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(parser.parse_args().seeds)
    log = Path(os.environ["FLOWSIFT_DATA"], "iot23/conn.log.labeled")
    for title, (label, cut) in SPLITS.items():
        own = read_flows(log, label, ignore=derived.NAMES)
        classes, names = own.labels.codes, dict(enumerate(own.labels.values))
        early = cut(np.array(own.flows.context["ts"].tolist(), float), classes)
        train, late = np.flatnonzero(early), np.flatnonzero(~early)
        keys = np.column_stack([own.flows.fingerprints(), classes])[late]
        test = late[np.unique(keys, axis=0, return_index=True)[1]]
        counts = ", ".join(f"{name} {np.sum(classes[test] == c):,}" for c, name in names.items())
        print(f"\n{title}. Distinct test flows: {counts}\n")
        print("| features | with the port | without |\n|---|---|---|")
        for name, hidden in FEATURE_SETS.items():
            cells = []
            for port in ([], ["id.resp_p"]):
                flows = read_flows(log, label, ignore=[*hidden, *port]).flows.without_context()
                scores = [macro_f1(flows, classes, names, train, test, seed) for seed in seeds]
                cells.append(f"{np.mean(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})")
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
