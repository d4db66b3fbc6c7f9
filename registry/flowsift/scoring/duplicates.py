"""Finds flows that are nearly the same, whatever units their features have.

A float32's bits, read as an integer, are a piecewise linear logarithm. So a difference of bits is a
ratio of values, and the leading bits name a cell on a logarithmic grid.
"""

from zlib import crc32

import numpy as np
from numba import types
from numpy.typing import NDArray

from flowsift.flows.batch import FlowBatch
from flowsift.scoring.jit import given, kernel

CELL_BITS = 20
"""Eight cells to each doubling: values in one cell are within 6 to 12% of each other."""

_WINDOW = 16

Bits = NDArray[np.int32]
Tags = NDArray[np.int64]


def category_hashes(flows: FlowBatch) -> Tags:
    """(categories, flows), equal where the text is."""
    hashes = np.empty((len(flows.categories), len(flows)), np.int64)
    for at, column in enumerate(flows.categories):
        hashes[at] = column.map(_hash, -1, np.int64)
    return hashes


def _hash(text: str) -> int:
    return crc32(text.encode())


@kernel(inline="always")
def near(one: Bits, other: Bits) -> bool:
    """Whether every number of two flows is within a cell's width of its counterpart."""
    for at in range(len(one)):
        if abs(np.int64(one[at]) - np.int64(other[at])) > 1 << CELL_BITS:
            return False
    return True


@kernel(given(types.int32, 2), given(types.int64, 1), given(types.int64, 1))
def _leaders(bits: Bits, tags: Tags, order: Tags) -> Tags:
    leader = np.arange(len(bits))
    recent = np.empty(len(bits), np.int64)
    found = 0
    for row in order:
        for back in range(found - 1, max(found - _WINDOW, 0) - 1, -1):
            if tags[recent[back]] == tags[row] and near(bits[recent[back]], bits[row]):
                leader[row] = recent[back]
                break
        if leader[row] == row:
            recent[found] = row
            found += 1
    return leader


def alike(flows: FlowBatch, others: FlowBatch) -> NDArray[np.bool_]:
    """Whether each flow is a near-duplicate of the other batch's flow in the same row."""
    gaps = flows.numbers.view(np.int32).astype(np.int64) - others.numbers.view(np.int32)
    same = (category_hashes(flows) == category_hashes(others)).all(axis=0)
    return np.asarray(same & (np.abs(gaps) <= 1 << CELL_BITS).all(axis=1))


def merge_duplicates(
    numbers: NDArray[np.float32],
    tags: Tags,
    counts: NDArray[np.int64],
    hosts: Tags,
    scores: NDArray[np.float32],
) -> Tags:
    """Moves each group's counts and best scores to one of its rows, in place. Returns those rows.

    Only rows with equal tags merge. Sorted by their overall size, near-duplicates stand together,
    so each row is compared with a few others only.
    """
    bits = np.ascontiguousarray(numbers).view(np.int32)
    size = bits.sum(axis=1, dtype=np.int64)
    leader = _leaders(bits, tags, np.lexsort((size, tags)))
    leads = leader == np.arange(len(leader))
    np.add.at(counts, leader[~leads], counts[~leads])
    np.bitwise_or.at(hosts, leader[~leads], hosts[~leads])
    np.maximum.at(scores, leader[~leads], scores[~leads])
    return np.flatnonzero(leads)
