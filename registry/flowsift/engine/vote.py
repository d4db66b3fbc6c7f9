"""The weighted mean of several models."""

from dataclasses import dataclass

import numpy as np

from flowsift.engine.model import Array, Model, Probabilities, Program, check_finite, require


@dataclass(frozen=True, eq=False)
class Vote:
    members: tuple[Model, ...]
    weights: Array

    def prepare(self, features: int, classes: int) -> Program:
        check_finite("weights", self.weights, (np.float32,), len(self.members))
        total = self.weights.sum(dtype=np.float64)
        require(total > 0 and self.weights.min() >= 0, "a vote's weights are not positive")
        programs = [member.prepare(features, classes) for member in self.members]
        shares = (self.weights / total).astype(np.float32)
        (first, first_share), *rest = zip([p.run for p in programs], shares, strict=True)

        def run(X: Array) -> Probabilities:
            mean = first(X)
            mean *= first_share
            for member, share in rest:
                mean += member(X) * share
            return mean

        return Program(run, sum(program.cost for program in programs))
