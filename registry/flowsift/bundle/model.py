"""What a version computes: encode, let the members vote, calibrate."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, final

import numpy as np
from numba import types
from numpy.typing import NDArray

from flowsift import engine
from flowsift.bundle.encoder import Encoder, Matrix
from flowsift.flows.batch import FlowBatch
from flowsift.flows.schema import Schema
from flowsift.flows.text import TextColumn
from flowsift.scoring.jit import kernel
from flowsift.scoring.novelty import Novelty

_CHUNK = 4_096
"""Flows encoded at once, which bounds the memory that a large batch needs."""


class Prediction(NamedTuple):
    """`labels` index the bundle's classes."""

    probabilities: Matrix
    novelty: Matrix
    labels: NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Member:
    """A learner that reads the encoder's first `model.n_features` columns."""

    name: str
    weight: float
    model: engine.Compiled


@final
@dataclass(frozen=True, eq=False)
class Bundle:
    """The members' weighted vote is raised to `sharpness`, multiplied by `priors` and normalised.

    `commonest` is the id of the class that most traffic belongs to.
    """

    schema: Schema
    class_ids: tuple[int, ...]
    class_names: tuple[str, ...]
    commonest: int
    encoder: Encoder
    members: tuple[Member, ...]
    sharpness: float
    novelty: Novelty
    priors: tuple[float, ...]

    def predict(self, flows: FlowBatch) -> Prediction:
        if len(flows) > _CHUNK:
            parts = [self.predict(part) for part in _chunks(flows)]
            return Prediction(*map(np.concatenate, zip(*parts, strict=True)))
        columns = self.encoder.encode(flows)
        probabilities, labels = self._vote(columns)
        return Prediction(probabilities, self.novelty.score(columns, probabilities), labels)

    def classify(self, flows: FlowBatch) -> NDArray[np.int64]:
        """Each flow's class id."""
        labels = [self._vote(self.encoder.encode(part))[1] for part in _chunks(flows)]
        return self._ids[np.concatenate(labels)]

    def cost(self) -> float:
        """An estimate of microseconds a flow at batch 1,024, the same on every machine."""
        members = sum(member.model.cost() for member in self.members)
        return members + self.encoder.cost() + self.novelty.cost()

    def renamed(self, names: Mapping[int, str]) -> Bundle:
        """The same model, with the names that its classes have now."""
        pairs = zip(self.class_ids, self.class_names, strict=True)
        return replace(self, class_names=tuple(names.get(key, old) for key, old in pairs))

    def warm(self) -> None:
        """Loads every kernel, so that no call has to wait for one."""
        engine.warm()
        numbers = np.zeros((1, len(self.schema.numbers)), np.float32)
        categories = (TextColumn.missing(1),) * len(self.schema.categories)
        self.predict(FlowBatch(self.schema, numbers, categories))

    def _vote(self, columns: Matrix) -> tuple[Matrix, NDArray[np.int32]]:
        votes = np.empty((len(self.members), columns.shape[1], len(self.class_ids)), np.float32)
        if votes.size:
            for at, member in enumerate(self.members):
                votes[at] = member.model.predict_proba(columns[: member.model.n_features].T)
        answer: tuple[Matrix, NDArray[np.int32]] = _blend(votes, *self._factors, self.sharpness)
        return answer

    @cached_property
    def _factors(self) -> tuple[Matrix, Matrix]:
        weights = [member.weight for member in self.members]
        return np.array(weights, np.float32), np.array(self.priors, np.float32)

    @cached_property
    def _ids(self) -> NDArray[np.int64]:
        return np.array(self.class_ids, np.int64)


def _chunks(flows: FlowBatch) -> list[FlowBatch]:
    if len(flows) <= _CHUNK:
        return [flows]
    return [flows.take(slice(at, at + _CHUNK)) for at in range(0, len(flows), _CHUNK)]


@kernel(types.float32[:, :, ::1], types.float32[::1], types.float32[::1], types.float32)
def _blend(
    votes: Matrix, weights: Matrix, priors: Matrix, sharpness: float
) -> tuple[Matrix, NDArray[np.int32]]:
    members, flows, classes = votes.shape
    blend = np.empty((flows, classes), np.float32)
    labels = np.zeros(flows, np.int32)
    for flow in range(flows):
        total = np.float32(0)
        for each in range(classes):
            share = np.float32(0)
            for member in range(members):
                share += weights[member] * votes[member, flow, each]
            if sharpness != 1 and share > 0:
                share = np.float32(share**sharpness)
            share *= priors[each]
            blend[flow, each] = share
            total += share
            if share > blend[flow, labels[flow]]:
                labels[flow] = each
        for each in range(classes):
            # A linear member can overflow on absurd input, and then the answer is "no idea".
            blend[flow, each] = blend[flow, each] / total if total > 0 else 1 / classes
    return blend, labels
