"""One replay of one task by one method, and all that the label benchmark reads from it."""

import time
from typing import Any

import numpy as np
from labels_work import BENIGN, WORK, kdd
from threadpoolctl import threadpool_limits

from flowsift.settings.learning import resolve
from flowsift.study.replay import replay

STRATEGIES = ("Margin", "CoreSet", "Badge", "Falcun")
# All features, which suits the forest better than the paper's best 20.
_FOREST = {"top_features": None}
METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "flowsift": ("default", {}),
    "random": ("dietz", _FOREST | {"mode": "random"}),
    "paper's pool": ("dietz", {"mode": "pool", "measure": "diff"}),
    **{name: ("dietz", _FOREST | {"strategy": f"labels_peers:{name}"}) for name in STRATEGIES},
}


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """Top-label, over ten bins of equal width."""
    bins = np.minimum(confidence * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / max(len(bins), 1))


def run(name: str, method: str, seed: int, curve: bool = True, **changes: Any) -> dict[str, Any]:
    threadpool_limits(1)
    work, (preset, own) = WORK[name], METHODS[method]
    split, settings = work.split(seed), resolve(preset, own | changes)
    benign = [n for n in split.names if n.lower() in (BENIGN, "benign")]
    started = time.process_time()
    result = replay(split, settings, work.answers(seed), work.budget, benign, seed, curve=curve)
    truth = split.test.classes
    row = {"work": name, "method": method, "seed": seed, "labels": result.labels_used}
    row |= vars(result.score) | {"points": result.points, "seconds": time.process_time() - started}
    if result.champion:
        prediction = result.champion.predict(split.test.flows)
        confidence, right = prediction.probabilities.max(axis=1), result.predictions == truth
        alert = ~np.isin(result.predictions, [split.names.index(n) for n in benign])
        row |= {"cost": result.champion.cost(), "error": calibration_error(confidence, right)}
        if benign:
            row["alert_error"] = calibration_error(confidence[alert], right[alert])
    if work.rare:
        kinds = kdd("KDDTrain.zip")
        asked = np.concatenate([question.rows for question in result.questions])
        found = np.flatnonzero(kinds.binary(BENIGN).classes[asked])
        row["first_attack"] = found[0] + 1 if len(found) else np.inf
        kind = np.take(kinds.names, kinds.classes[split.test.rows[truth == 1]])
        caught = result.predictions[truth == 1] == 1
        row["kinds"] = {k: (caught[kind == k].sum(), (kind == k).sum()) for k in set(kind)}
    return row
