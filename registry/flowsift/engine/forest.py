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
        count = len(self.left)
        nodes, roots = np.zeros((count, 4), np.uint32), np.zeros(len(self.sizes), np.uint32)
        depth = trees.lay_out.load()(
            self.sizes, self.feature, self.threshold.view(np.uint32), self.left, self.right,
            self.missing_left, nodes, roots, np.zeros((count, 2), np.int32),
        )  # fmt: skip
        require(depth >= 0, "its nodes do not form trees")
        walk = trees.walk.load()
        outputs, values, base, scale = self.outputs, self.values, self.base, self.scale

        def run(X: Array) -> Probabilities:
            if X.itemsize != 4:
                with np.errstate(over="ignore"):
                    X = X.astype(np.float32)
            out = np.empty((len(X), classes), np.float32)
            walk(X, nodes, roots, outputs, values, base, scale, link, out)
            return out

        return Program(run, 0.02 + 0.0007 * depth)

    def _check(self, features: int, classes: int) -> int:
        check_indices("left", self.left, None, -1, 2**30)
        count = len(self.left)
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
