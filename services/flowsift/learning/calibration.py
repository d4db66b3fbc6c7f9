"""Makes a vote's probabilities true of the traffic, which the labels are no fair sample of."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from flowsift.bundle import Bundle
from flowsift.learning.labels import Floats, Ids, Labels, Reason
from flowsift.scoring.pool import Pool

LEAST_PRIOR = 1 / 20
"""However rare a class is in today's traffic, a clear case of it must still be called."""

CHOSEN = 0.3
"""The say of a label that was chosen for being hard, beside one that was drawn or imported."""

FULLER = 1.1
"""Members with all their trees and labels are right more often than those that were scored."""


def calibrate(bundle: Bundle, rows: Labels, scored: Ids, vote: Floats, pool: Pool | None) -> Bundle:
    """`vote` is out of fold, for `rows[scored]`."""
    targets = np.searchsorted(bundle.class_ids, rows.classes)
    if pool is not None and len(pool):
        traffic = pool.sample()
        weights = traffic.counts / traffic.counts.sum()
        said = np.bincount(bundle.predict(traffic.flows).labels, weights, len(bundle.class_ids))
        imported = np.bincount(targets, rows.given_for(Reason.IMPORT))
        priors = _priors(said * len(traffic), imported) ** (imported.sum() / len(rows))
        commonest = bundle.class_ids[said.argmax()]
        bundle = replace(bundle, commonest=commonest, priors=tuple(priors.tolist()))
    fair = np.isin(rows.reasons[scored], [Reason.IMPORT, Reason.AUDIT, Reason.RANDOM])
    sharpness = _sharpness(vote, targets[scored], np.where(fair, 1, CHOSEN))
    return replace(bundle, sharpness=FULLER * sharpness)


def _priors(traffic: np.ndarray, imported: np.ndarray) -> Floats:
    """Undoes an import's class mix, as far as that is clearly not the traffic's."""
    shift = np.log((traffic + 1) / (traffic + 1).sum() * (imported + 1).sum() / (imported + 1))
    doubt = np.log(1.5) + 1 / np.sqrt(np.minimum(traffic, imported) + 1)
    shift = np.sign(shift) * np.maximum(np.abs(shift) - doubt, 0) * (imported > 0)
    priors: Floats = np.maximum(np.exp(shift - shift.max()), LEAST_PRIOR)
    return priors


def _sharpness(vote: Floats, truth: Ids, mass: Floats) -> float:
    """The power that brings the top probability closest to being right, drawn towards 1."""
    right = vote.argmax(axis=1) == truth

    def error(log_power: float) -> float:
        raised = vote ** np.exp(log_power)
        top = raised.max(axis=1) / raised.sum(axis=1)
        return float(mass @ np.square(top - right) + 0.5 * log_power**2)

    return float(np.exp(minimize_scalar(error, bounds=(-1, 1.5), method="bounded").x))
