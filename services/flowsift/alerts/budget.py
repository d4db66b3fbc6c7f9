"""Which groups go out, and what a version would do to the budget. Arrays in, arrays out."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

MIN_SIGHTINGS = 3
"""Fewer sampled flows than this are no evidence of a flood."""


def admit(confidences: Sequence[float], sent: Sequence[float], budget: int) -> NDArray[np.bool_]:
    """Which of these go out, the surest first, after those `sent` in the last day.

    The first half of the budget is open to all. In the second, a group must be as sure as a
    rising share of those sent earlier, so that a dull morning leaves room for a sure evening.
    """
    earlier, used = np.sort(sent), len(sent)
    admitted = np.zeros(len(confidences), np.bool_)
    for at in np.argsort(-np.asarray(confidences), kind="stable")[: max(budget - used, 0)]:
        share = 2 * used / budget - 1
        if share > 0 and len(earlier) and confidences[at] < earlier[int(share * len(earlier))]:
            break
        admitted[at], used = True, used + 1
    return admitted


def fit_threshold(confidences: ArrayLike, groups: ArrayLike, budget: int) -> float:
    """The confidence at which a day's groups use up the budget. Each counts `groups` times."""
    sure = np.asarray(confidences, float)
    order = np.argsort(-sure, kind="stable")
    total = np.cumsum(np.asarray(groups, float)[order])
    if not len(total) or total[-1] <= budget:
        return 0
    return float(sure[order[np.searchsorted(total, budget)]])


def groups_behind(keys: Sequence[Hashable], flows: ArrayLike) -> NDArray[np.float64]:
    """How many groups each sampled flow stands for, given how many `flows` it stands for.

    A host pair that the sample met twice is one busy group. One that it met once stands for as
    many pairs as it does flows, which is Good and Turing's estimate of the unseen.
    """
    met = Counter(keys)
    times = np.array([met[key] for key in keys], float)
    return np.where(times == 1, np.asarray(flows, float), 1 / times)
