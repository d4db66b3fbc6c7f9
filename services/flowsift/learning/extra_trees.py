"""scikit-learn's extremely randomised trees, grown without its cost for each tree.

A round fits a forest for each fold and then one more, often on a few hundred rows, where that cost
is most of the time. The method is the same: at each node, the best of a few random cuts by Gini.
"""

import math
from typing import Self

import numpy as np
from sklearn.tree._tree import NODE_DTYPE

from flowsift.learning.forest import Array, QuickForest
from flowsift.scoring.jit import kernel

MAX_DEPTH = 48


class QuickExtraTrees(QuickForest):
    """Takes finite features. No leaf has fewer than `min_samples_leaf` flows."""

    def __init__(self, n_estimators: int = 100, min_samples_leaf: int = 1, random_state: int = 0):
        super().__init__(n_estimators, MAX_DEPTH, random_state)
        self.min_samples_leaf = min_samples_leaf

    def fit(self, X: Array, y: Array) -> Self:
        columns = np.ascontiguousarray(np.asarray_chkfinite(X, np.float32).T)
        self.classes_, classes = np.unique(y, return_inverse=True)
        self.n_features_in_, self.n_classes_, self.n_outputs_ = len(columns), len(self.classes_), 1
        nodes, values = np.zeros(2 * len(y), NODE_DTYPE), np.zeros((2 * len(y), 1, self.n_classes_))
        varying = np.flatnonzero(np.ptp(columns, axis=1))
        tries, leaf = max(1, 3 * math.isqrt(len(varying))), self.min_samples_leaf
        random = np.random.default_rng(self.random_state)
        self.estimators_ = []
        for seed in random.integers(1, 2**63, self.n_estimators, np.uint64):
            count, depth = _grow(columns, classes, varying, tries, leaf, seed, nodes, values)
            self.estimators_.append(self._as_estimator(nodes[:count], values[:count], depth))
        return self


@kernel(fastmath=True, nogil=True)
def _grow(
    columns: Array,
    classes: Array,
    varying: Array,
    tries: int,
    leaf: int,
    state: np.uint64,
    nodes: Array,
    values: Array,
) -> tuple[int, int]:
    """Fills `nodes` and `values` depth first, and returns how many it filled and how deep."""
    # Flows stay sorted by class, so that a cut's class counts are sums over runs.
    flows = np.argsort(classes).astype(np.uint32)
    spare, seen = np.empty_like(flows), np.empty(len(flows), np.float32)
    totals = np.zeros(values.shape[2], np.int64)
    # A node's constant features are its children's too, and stand first in `features`.
    features = varying.copy()
    stack = [(0, len(flows), 0, -1, 0)]
    count = deepest = 0
    while stack:
        start, end, depth, right_of, constant = stack.pop()
        if right_of >= 0:
            nodes[right_of].right_child = count
        node, here, size, deepest = nodes[count], flows[start:end], end - start, max(deepest, depth)
        totals[:] = 0
        for flow in here:
            totals[classes[flow]] += 1
        squares = 0
        for label, total in enumerate(totals):
            values[count, 0, label] = total / size
            squares += int(total * total)
        node.left_child, node.right_child, node.feature, node.threshold = -1, -1, -2, -2.0
        node.n_node_samples = node.weighted_n_node_samples = size
        node.impurity = 1 - squares / size**2
        count += 1
        if depth == MAX_DEPTH or squares == size**2 or size < 2 * leaf:
            continue

        best, tried = 0.0, 0
        for at in range(constant, len(features)):
            if tried >= tries and best > 0:
                break
            state = state * np.uint64(6364136223846793005) + np.uint64(1)
            drawn = at + (np.int64(state >> np.uint64(33)) * (len(features) - at) >> 31)
            feature = features[drawn]
            features[drawn], features[at] = features[at], feature
            low = high = columns[feature, here[0]]
            for each in range(size):
                seen[each] = value = columns[feature, here[each]]
                low, high = min(low, value), max(high, value)
            if low == high:
                features[at], features[constant] = features[constant], feature
                constant += 1
                continue
            tried += 1
            part = np.float32(np.int64(state >> np.uint64(9)) & 0xFFFFFF) / np.float32(1 << 24)
            cut = np.float32(low + part * (high - low))
            purity = _purity(seen, totals, cut, size, leaf)
            if purity > best:
                best, node.feature, node.threshold = purity, feature, cut
        if best > 0:
            left = right = 0
            for flow in here:
                goes_left = columns[node.feature, flow] <= node.threshold
                here[left] = spare[right] = flow
                left, right = left + goes_left, right + 1 - goes_left
            here[left:] = spare[:right]
            node.left_child = count
            stack.append((start + left, end, depth + 1, count - 1, constant))
            stack.append((start, start + left, depth + 1, -1, constant))
    return count, deepest


@kernel(inline="always")
def _purity(seen: Array, totals: Array, cut: np.float32, size: int, leaf: int) -> float:
    """Each side's squared class counts over its size, summed. 0 if a side is too small."""
    start = left = left_squares = right_squares = 0
    for total in totals:
        below = 0
        for each in range(start, start + total):
            below += seen[np.uint32(each)] <= cut
        start, left = start + total, left + below
        left_squares += below * below
        right_squares += (total - below) ** 2
    if min(left, size - left) < leaf:
        return 0.0
    return left_squares / left + right_squares / (size - left)
