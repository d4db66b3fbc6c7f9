"""scikit-learn's random forest, grown several times faster.

A study refits the paper's forest tens of thousands of times, and scikit-learn spends most of a fit
sorting each node's values. Here a feature is sorted once for the whole forest, and a node reads
its flows in order from a bitmap of their ranks. The method is the same: bootstrap, the square root
of the features at each node, the best Gini split, thresholds halfway between values.
"""

import math
from typing import Any, Self

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.tree._tree import NODE_DTYPE, Tree

Array = NDArray[Any]
EQUAL = np.float32(1e-7)  # scikit-learn never splits between values this close
ONE = np.uint64(1)


class QuickForest(RandomForestClassifier):  # type: ignore[misc]
    """Takes finite features and no sample weights. Once fitted it is an ordinary forest."""

    def __init__(self, n_estimators: int = 100, max_depth: int = 20, random_state: int = 0):
        super().__init__(n_estimators, max_depth=max_depth, random_state=random_state)

    def fit(self, X: Array, y: Array) -> Self:
        columns = np.ascontiguousarray(np.asarray_chkfinite(X, np.float32).T)
        features, flows = columns.shape
        self.classes_, classes = np.unique(y, return_inverse=True)
        self.n_features_in_, self.n_classes_, self.n_outputs_ = features, len(self.classes_), 1
        order = np.argsort(columns, axis=1, kind="stable").astype(np.uint32)
        ranks = np.argsort(order, axis=1).astype(np.uint32)
        ranked = (np.take_along_axis(columns, order, axis=1), order, ranks)
        random = np.random.default_rng(self.random_state)
        nodes, values = np.zeros(2 * flows, NODE_DTYPE), np.zeros((2 * flows, 1, self.n_classes_))
        self.estimators_ = []
        for seed in random.integers(1, 2**63, self.n_estimators, np.uint64):
            weights = np.bincount(random.integers(flows, size=flows), minlength=flows)
            count, depth = grow_tree(
                ranked, classes, weights, math.isqrt(features), self.max_depth, seed, nodes, values
            )
            self.estimators_.append(self._as_estimator(nodes[:count], values[:count], depth))
        return self

    def _as_estimator(self, nodes: Array, values: Array, depth: int) -> Any:
        tree = DecisionTreeClassifier(max_depth=self.max_depth)
        tree.n_features_in_, tree.n_classes_ = self.n_features_in_, self.n_classes_
        tree.classes_, tree.n_outputs_ = np.arange(self.n_classes_), 1
        tree.tree_ = Tree(self.n_features_in_, np.array([self.n_classes_], np.intp), 1)
        state = {"max_depth": depth, "node_count": len(nodes), "nodes": nodes, "values": values}
        tree.tree_.__setstate__(state)
        return tree


@njit(cache=True, nogil=True, error_model="numpy")  # type: ignore[untyped-decorator]
def grow_tree(
    ranked: tuple[Array, Array, Array],
    classes: Array,
    weights: Array,
    tries: int,
    max_depth: int,
    state: Any,
    nodes: Array,
    values: Array,
) -> tuple[int, int]:
    """Fills `nodes` and `values` depth first, and returns how many it filled and how deep.

    `ranked` holds, each as (features, flows): sorted values, the flow at a rank, a flow's rank.
    """
    sorted_values, order, ranks = ranked
    flows = np.flatnonzero(weights).astype(np.uint32)
    # Class and weight in one word, since the scan reads both for every flow.
    tags = ((weights << 32) | classes).astype(np.uint64)
    features = np.arange(len(ranks))
    totals, left = np.zeros(values.shape[2], np.int64), np.zeros(values.shape[2], np.int64)
    bitmap = np.zeros(len(classes) // 64 + 1, np.uint64)
    in_order = np.empty(len(flows), np.uint32)
    stack = [(0, len(flows), 0, -1)]
    count = deepest = 0
    while stack:
        start, end, depth, right_of = stack.pop()
        if right_of >= 0:
            nodes[right_of].right_child = count
        node, here, deepest = nodes[count], flows[start:end], max(deepest, depth)
        totals[:] = 0
        for flow in here:
            totals[classes[flow]] += weights[flow]
        weight, squares = int(totals.sum()), 0
        for label, total in enumerate(totals):
            values[count, 0, label] = total / weight
            squares += int(total) ** 2
        node.left_child, node.right_child, node.feature, node.threshold = -1, -1, -2, -2.0
        node.n_node_samples, node.weighted_n_node_samples = len(here), weight
        node.impurity = 1 - squares / weight**2
        count += 1
        if depth == max_depth or squares == weight**2:
            continue

        best, last_left = 0.0, 0
        for tried in range(len(features)):
            if tried >= tries and best > 0:  # go on past `tries` only while all were constant
                break
            state = state * np.uint64(6364136223846793005) + ONE
            drawn = tried + (np.int64(state >> np.uint64(33)) * (len(features) - tried) >> 31)
            feature = features[drawn]
            features[drawn], features[tried] = features[tried], feature
            _sort(ranks[feature], here, bitmap, in_order)
            column, by_rank = sorted_values[feature], in_order[: len(here)]
            purity, at = _best_cut(column, order[feature], by_rank, tags, totals, left)
            if purity > best:
                best, last_left, node.feature = purity, by_rank[at], feature
                node.threshold = column[last_left] / 2.0 + column[by_rank[at + 1]] / 2.0
        if best > 0:
            middle = 0
            for at, flow in enumerate(here):
                here[at], here[middle] = here[middle], flow
                middle += ranks[node.feature, flow] <= last_left
            node.left_child, node.missing_go_to_left = count, 2 * middle > len(here)
            stack.append((start + middle, end, depth + 1, count - 1))
            stack.append((start, start + middle, depth + 1, -1))
    return count, deepest


@njit(cache=True, inline="always")  # type: ignore[untyped-decorator]
def _sort(ranks: Array, flows: Array, bitmap: Array, out: Array) -> None:
    """The flows' ranks, ascending. `bitmap` is all zero before and after."""
    if len(flows) <= 16:  # cheaper than reading the whole bitmap
        for flow in flows:
            smaller = 0
            for other in flows:
                smaller += ranks[other] < ranks[flow]
            out[smaller] = ranks[flow]
        return
    for flow in flows:
        bitmap[np.uint32(ranks[flow] >> 6)] |= ONE << np.uint64(ranks[flow] & 63)
    filled = np.uint64(0)
    for at in range(len(bitmap)):
        word, bitmap[at] = bitmap[at], 0
        while word:
            out[filled] = np.uint64(at * 64) + trailing_zeros(word)
            word &= word - ONE
            filled += ONE


@njit(cache=True, inline="always")  # type: ignore[untyped-decorator]
def _best_cut(
    column: Array, order: Array, by_rank: Array, tags: Array, totals: Array, left: Array
) -> tuple[float, int]:
    """The cut with the least Gini impurity, as (purity, last position on its left).

    A side's purity is the sum of its squared class weights over its weight. It is 0 for no cut.
    """
    if column[by_rank[-1]] <= column[by_rank[0]] + EQUAL:
        return 0.0, 0
    left_weight = left_squares = right_weight = right_squares = 0
    for each in range(len(totals)):
        left[each] = 0
        right_weight += totals[each]
        right_squares += totals[each] ** 2
    best, best_at = 0.0, 0
    for at in range(len(by_rank) - 1):
        tag = tags[order[by_rank[at]]]
        label, weight = np.uint32(tag), int(np.int64(tag >> np.uint64(32)))
        before = left[label]
        left[label] = before + weight
        left_squares += weight * (2 * before + weight)
        right_squares -= weight * (2 * (totals[label] - before) - weight)
        left_weight += weight
        right_weight -= weight
        purity = left_squares / left_weight + right_squares / right_weight
        purity *= column[by_rank[at + 1]] > column[by_rank[at]] + EQUAL
        best_at = at if purity > best else best_at
        best = max(best, purity)
    return best, best_at
