"""What raises an alert, and what ops have silenced."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flowsift.alerts.columns import Columns
from flowsift.store.tables import Suppression


@dataclass(frozen=True)
class Rule:
    """A suppression. A flow must meet every condition that is set. `expires` is a Unix time."""

    id: int
    source: str | None
    destination: str | None
    port: int | None
    class_id: int | None
    expires: float


def rules_of(rows: Sequence[Suppression]) -> tuple[Rule, ...]:
    return tuple(
        Rule(r.id, r.source, r.destination, r.port, r.class_id, r.expires_at.timestamp())
        for r in rows
    )


def suppressed_by(
    rules: Sequence[Rule], columns: Columns, class_ids: NDArray[np.int64], now: float
) -> NDArray[np.int64]:
    """For each flow, the id of the oldest rule that it meets, or 0."""
    found = np.zeros(len(class_ids), np.int64)
    for rule in rules:
        meets = (found == 0) & (rule.expires > now)
        if rule.class_id is not None:
            meets &= class_ids == rule.class_id
        if rule.port is not None:
            meets &= columns.ports == rule.port
        if rule.source:
            meets &= columns.within("source", rule.source)
        if rule.destination:
            meets &= columns.within("destination", rule.destination)
        found[meets] = rule.id
    return found


def alarm(
    probabilities: NDArray[np.float32], labels: NDArray[np.int32], attacks: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """An alert's confidence: the probability of not being benign. -1 where the verdict is benign.

    Two kinds of attack that share the vote are still a sure alert.
    """
    sure = np.minimum(probabilities @ attacks.astype(np.float32), np.float32(1))
    return np.where(attacks[labels], sure, np.float32(-1))
