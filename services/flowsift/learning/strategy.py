"""Lets a researcher's own function choose the reviews of a replay."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name

import numpy as np
from numpy.typing import ArrayLike

from flowsift.flows.errors import BadInput
from flowsift.learning.labels import Ids, Matrix


@dataclass(frozen=True, eq=False)
class Query:
    """Choose at most `count` rows of `features`, best first.

    Features are finite and scaled to about [0, 1]. `probabilities` is (rows, classes).
    """

    features: Matrix
    probabilities: Matrix
    labelled_features: Matrix
    labelled_classes: Ids
    count: int
    rng: np.random.Generator


Strategy = Callable[[Query], ArrayLike]


def load_strategy(name: str) -> Strategy:
    try:
        strategy: Strategy = resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise BadInput(f'the strategy "{name}" cannot be loaded: {error}') from None
    if not callable(strategy):
        raise BadInput(f'the strategy "{name}" is no function')
    return strategy


def run_strategy(name: str, query: Query) -> Ids:
    rows = np.asarray(load_strategy(name)(query))
    size = len(query.features)
    whole = rows.ndim == 1 and (rows.dtype.kind in "iu" or not len(rows))
    if not whole or len(np.unique(rows)) < len(rows) or ((rows < 0) | (rows >= size)).any():
        raise BadInput(f'the strategy "{name}" must return distinct rows from 0 to {size - 1}')
    return rows[: query.count].astype(np.int64)
