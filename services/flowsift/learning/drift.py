"""How far recent traffic has moved from the traffic that a champion began with."""

from typing import Any

import numpy as np

from flowsift.flows.batch import FlowBatch
from flowsift.learning.labels import Floats, Ids, Matrix
from flowsift.scoring.duplicates import category_hashes

Json = dict[str, Any]

BINS = 12
WINDOW = 2_000
"""Sampled flows in the baseline, and about as many in the picture of recent traffic."""

FEWEST = 200
DRIFTED = 0.25
"""The population stability index past which a shift is commonly called large."""


def observe(profile: Json | None, flows: FlowBatch, doubt: Matrix, weights: Ids) -> Json:
    """Adds a sample of traffic: to the baseline until that is full, then to the recent picture.

    The profile holds, as JSON, a histogram of each feature and of the uncertainty.
    """
    if profile is None:
        ordered = np.sort(np.nan_to_num(flows.numbers), axis=0)
        deciles = ordered[np.arange(1, 10) * len(flows) // 10].T
        empty = np.zeros((len(flows.schema.names) + 1, BINS)).tolist()
        profile = {"edges": deciles.tolist(), "baseline": empty, "recent": empty}
    bins = [
        # A value on an edge counts apart from those below, or a constant could never fall.
        np.where(np.isnan(values), BINS - 1, np.searchsorted(edges, values) + (values >= edges[0]))
        for edges, values in zip(profile["edges"], flows.numbers.T, strict=True)
    ]
    bins += [*(category_hashes(flows) % BINS), (doubt * 10).astype(np.int64)]
    counts = np.array([np.bincount(at, weights, BINS) for at in bins]) * len(flows) / weights.sum()
    part = "baseline" if sum(profile["baseline"][0]) < WINDOW else "recent"
    kept = np.exp(-len(flows) / WINDOW) if part == "recent" else 1
    return profile | {part: (kept * np.array(profile[part]) + counts).round(2).tolist()}


def summarise(profile: Json | None, names: tuple[str, ...]) -> Json | None:
    """The features that moved most, and the uncertainty's shift. None until there is enough."""
    if profile is None or sum(profile["recent"][0]) < FEWEST:
        return None
    before, now = np.array(profile["baseline"]), np.array(profile["recent"])
    *shifts, unsure = _stability(before, now).round(3).tolist()
    ranked = sorted(zip(names, shifts, strict=True), key=lambda pair: -pair[1])
    then, lately = (float(counts[-1, 5:].sum() / counts[-1].sum()) for counts in (before, now))
    return {
        "features": [{"name": n, "psi": psi, "drifted": psi > DRIFTED} for n, psi in ranked[:10]],
        "drifted_features": sum(psi > DRIFTED for psi in shifts),
        "uncertainty": {"psi": unsure, "drifted": unsure > DRIFTED, "before": then, "now": lately},
    }


def _stability(before: Floats, now: Floats) -> Floats:
    """Each row's population stability index, less what chance alone gives samples this small."""
    old, new = ((c + 0.5) / (c + 0.5).sum(axis=1, keepdims=True) for c in (before, now))
    chance = (np.count_nonzero(before + now, axis=1) - 1) * (1 / before[0].sum() + 1 / now[0].sum())
    index: Floats = ((new - old) * np.log(new / old)).sum(axis=1)
    return np.asarray(np.maximum(index - chance, 0))
