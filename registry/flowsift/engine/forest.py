"""Trees whose leaves add up to scores: single trees, forests and boosting."""

from dataclasses import dataclass

import numpy as np

from flowsift.engine.kernels import links, trees
from flowsift.engine.model import (
    Array,
    Probabilities,
    Program,
    check_array,
    check_finite,
    check_indices,
    require,
)
from flowsift.flows.errors import TooLarge


@dataclass(frozen=True, eq=False)
class Forest:
    """link(base + scale * sum of leaves). Nodes are listed tree after tree, each root first.

    A flow goes left when its float32 feature is at most the threshold. Children count from their
    tree's root, and a leaf has `left` -1. `values` has a row for each leaf, in the nodes' order:
    either every score, or one score, which its tree's entry in `outputs` names.
    """

    sizes: Array
    outputs: Array
    feature: Array
    threshold: Array
    left: Array
    right: Array
    missing_left: Array
    values: Array
    base: Array
    scale: float
    link: str

    def prepare(self, features: int, classes: int) -> Program:
        link = self._check(features, classes)
        count, leaves = len(self.left), len(self.values)
        # Only the features that some tree tests are copied for the kernel.
        used = np.bincount(self.feature, minlength=features) > 0
        columns, column = np.flatnonzero(used), (used.cumsum(dtype=np.int32) - 1).take(self.feature)
        nonzero = int(np.count_nonzero(self.values != 0))
        room = trees.BANKS * len(self.base) + leaves + nonzero + 1
        if max(count, room) >= trees.MAX_NODES:
            raise TooLarge(f"the trees have more than {trees.MAX_NODES:,} nodes or leaf values")
        splits, terms = np.empty(4 * (count - leaves), np.uint32), np.empty(2 * room, np.uint32)
        roots = np.empty(len(self.sizes), np.uint32)
        length = trees.lay_out.load()(
            self.sizes, self.outputs, column, self.threshold, self.left, self.right,
            self.missing_left, self.values, len(self.base), splits, terms, roots,
            np.empty(count, np.uint32), np.zeros(count, np.uint8),
        )  # fmt: skip
        require(length >= 0, "its nodes do not form trees")
        terms, base, scale = terms[:length].copy(), self.base, self.scale
        predict = trees.predict.load()

        def run(X: Array) -> Probabilities:
            if X.itemsize != 4:
                with np.errstate(over="ignore"):
                    X = X.astype(np.float32)
            out = np.empty((len(X), classes), np.float32)
            predict(X, columns, splits, terms, roots, base, scale, link, out)
            return out

        # Fitted to measurements: 64 flows visit a shrinking share of a tree as it grows.
        visits, terms_a_leaf = float((self.sizes**0.63).sum()), max(1.0, nonzero / leaves)
        return Program(run, 0.01 + visits * (0.00002 + 0.000105 * terms_a_leaf))

    def _check(self, features: int, classes: int) -> int:
        count = self.left.size
        check_indices("left", self.left, count, -1, count)
        check_indices("right", self.right, count, -1, count)
        check_indices("feature", self.feature, count, 0, features)
        check_indices("sizes", self.sizes, None, 1, count + 1)
        require(self.sizes.sum(dtype=np.int64) == count, "the trees' sizes do not add up")
        check_array("threshold", self.threshold, (np.float32,), count)
        require(not np.isnan(self.threshold).any(), "a threshold is NaN")
        check_array("missing_left", self.missing_left, (np.uint8,), count)
        check_finite("base", self.base, (np.float64,), None)
        leaves = int(np.count_nonzero(self.left < 0))
        check_finite("values", self.values, (np.float32,), leaves, None)
        scores, width = len(self.base), self.values.shape[1]
        require(width in (1, scores), "the leaves do not fit the scores")
        check_indices("outputs", self.outputs, len(self.sizes), 0, scores - width + 1)
        require(np.isfinite(self.scale), '"scale" is not finite')
        require(links.width(self.link, classes) == scores, "the scores do not fit the classes")
        return links.CODES[self.link]
