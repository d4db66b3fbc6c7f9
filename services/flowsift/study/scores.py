"""How well predictions match the test flows' classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flowsift.study.data import Ids


@dataclass(frozen=True)
class Score:
    """A figure is None when the test flows cannot tell it. An alert is a verdict not benign."""

    micro_f1: float | None
    macro_f1: float | None
    recall: dict[str, float]
    attack_recall: float | None
    alert_precision: float | None
    false_alert_rate: float | None


def score(
    truth: Ids, predicted: Ids, names: Sequence[str], benign: frozenset[int] = frozenset()
) -> Score:
    """Skips unlabelled flows. A prediction of -1, from no model, is wrong and raises no alert."""
    truth, predicted = truth[truth >= 0], predicted[truth >= 0]
    actual, called, hits = (
        np.bincount(classes, minlength=len(names))
        for classes in (truth, predicted[predicted >= 0], truth[truth == predicted])
    )
    met = actual + called > 0
    attack, alert = ~np.isin(truth, [*benign]), ~np.isin(predicted, [*benign, -1])
    return Score(
        micro_f1=_mean(truth == predicted),
        macro_f1=_mean(2 * hits[met] / (actual + called)[met]),
        recall={name: float(hits[at] / actual[at]) for at, name in enumerate(names) if actual[at]},
        attack_recall=_mean(alert[attack]) if benign else None,
        alert_precision=_mean(attack[alert]) if benign else None,
        false_alert_rate=_mean(alert[~attack]),
    )


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None
