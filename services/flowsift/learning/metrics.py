"""Scores of predicted against true classes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from flowsift.bundle import Bundle
from flowsift.learning.labels import Ids, Labels


@dataclass(frozen=True)
class Estimate:
    """A share with its 95% interval. `value` is None when the labels cannot tell."""

    value: float | None
    low: float
    high: float


def proportion(hits: float, count: float) -> Estimate:
    """Wilson's interval, which stays honest for few flows and shares near 0 or 1."""
    if count == 0:
        return Estimate(None, 0.0, 1.0)
    z = 1.96
    middle = (hits + z**2 / 2) / (count + z**2)
    half = z * math.sqrt(max(hits * (count - hits), 0) / count + z**2 / 4) / (count + z**2)
    return Estimate(hits / count, max(middle - half, 0.0), min(middle + half, 1.0))


def scores(truth: Ids, predicted: Ids) -> dict[str, float]:
    """Precision, recall and F1 are weighted by class size; macro-F1 is over the true classes."""
    counts = confusion(truth, predicted)[1]
    hits, sizes, claims = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    shares = sizes / max(len(truth), 1)
    f1 = 2 * hits / np.maximum(sizes + claims, 1)
    accuracy = float(hits.sum() / max(len(truth), 1))
    return {
        "accuracy": accuracy,
        "precision": float(shares @ (hits / np.maximum(claims, 1))),
        "recall": accuracy,  # weighted by class size, the two are one
        "f1": float(shares @ f1),
        "macro_f1": float(f1.sum() / max(np.count_nonzero(sizes), 1)),
    }


def confusion(truth: Ids, predicted: Ids) -> tuple[Ids, Ids]:
    """The class ids that occur, and counts by (true, predicted) class."""
    ids, at = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    cells = np.bincount(at[: len(truth)] * len(ids) + at[len(truth) :], minlength=len(ids) ** 2)
    return ids, cells.reshape(len(ids), len(ids))


def report(truth: Ids, predicted: Ids, names: dict[int, str]) -> dict[str, Any]:
    """`scores`, each true class's recall, and the confusion matrix with true classes as rows."""
    ids, counts = confusion(truth, predicted)
    classes = [names.get(class_id, f"class {class_id}") for class_id in ids.tolist()]
    rows = counts.tolist()
    recall = {classes[at]: row[at] / sum(row) for at, row in enumerate(rows) if any(row)}
    matrix = {"classes": classes, "counts": rows}
    return {**scores(truth, predicted), "class_recall": recall, "confusion": matrix}


def evaluate(bundle: Bundle, labels: Labels) -> dict[str, Any]:
    names = dict(zip(bundle.class_ids, bundle.class_names, strict=True))
    return report(labels.classes, bundle.classify(labels.flows), names)
