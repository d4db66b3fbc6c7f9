"""Picks points that are far from what is labelled, and from each other."""

import numpy as np

from flowsift.learning.labels import Floats, Ids, Matrix

_BLOCK = 2_048


def distances(points: Matrix, others: Matrix) -> Matrix:
    """Euclidean, (points, others)."""
    squares = points @ (-2 * others.T)
    squares += np.square(points).sum(axis=1)[:, None]
    squares += np.square(others).sum(axis=1)
    result: Matrix = np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
    return result


def nearest(points: Matrix, others: Matrix) -> tuple[Matrix, Ids]:
    """Each point's distance to the nearest of the others (infinity without any), and its row."""
    gaps, rows = np.full(len(points), np.inf, np.float32), np.zeros(len(points), np.int64)
    for start in range(0, len(others), _BLOCK):
        between = distances(points, others[start : start + _BLOCK])
        best = between.argmin(axis=1)
        found = between[np.arange(len(points)), best]
        rows = np.where(found < gaps, start + best, rows)
        np.minimum(gaps, found, out=gaps)
    return gaps, rows


def cover(points: Matrix, gaps: Matrix, weights: Floats, count: int) -> Ids:
    """Up to `count` points, each the one that most cuts the weighted sum of `gaps`.

    Updates `gaps` in place. A point's gain only ever shrinks, so few are worked out again.
    """
    between = distances(points, points)
    np.fill_diagonal(between, 0)
    np.minimum(gaps, between.max(initial=0) + 1, out=gaps)
    gains = np.maximum(gaps - between, 0) @ weights.astype(np.float32)
    chosen: list[int] = []
    while len(chosen) < count and gains.max(initial=0) > 0:
        row = int(gains.argmax())
        gains[row] = np.maximum(gaps - between[row], 0) @ weights
        if gains[row] > 0 and gains[row] >= gains.max():
            chosen.append(row)
            np.minimum(gaps, between[row], out=gaps)
    return np.array(chosen, np.int64)
