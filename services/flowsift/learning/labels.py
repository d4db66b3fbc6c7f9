"""What analysts have said so far, as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from flowsift.flows.batch import FlowBatch
from flowsift.flows.schema import Schema
from flowsift.flows.text import Rows

Ids = NDArray[np.int64]
Floats = NDArray[np.float64]
Matrix = NDArray[np.float32]
Mask = NDArray[np.bool_]


class Reason(StrEnum):
    """Why a flow was labelled."""

    IMPORT = "import"
    UNCERTAIN = "uncertain"
    NOVEL = "novel"
    ATTACK = "attack"
    DISAGREE = "disagree"
    RANDOM = "random"
    AUDIT = "audit"
    DUEL = "duel"
    REPEAT = "repeat"
    PSEUDO = "pseudo"
    REQUESTED = "requested"
    STRATEGY = "strategy"


BLIND = frozenset({Reason.AUDIT, Reason.DUEL, Reason.REPEAT})
"""These answers measure a model or an analyst, so their reviews hide the suggestion."""


@dataclass(frozen=True, eq=False)
class Labels:
    """One row for each answer in force, oldest first. A flow repeats when answered again."""

    flows: FlowBatch
    flow_ids: Ids
    classes: Ids
    reasons: NDArray[np.str_]
    analysts: Ids

    @staticmethod
    def of(flows: FlowBatch, flow_ids: Ids, classes: Ids, reason: Reason) -> Labels:
        """Answers given for one reason, by analyst 0."""
        count = len(flows)
        return Labels(
            flows,
            np.asarray(flow_ids, np.int64),
            np.asarray(classes, np.int64),
            np.full(count, reason.value),
            np.zeros(count, np.int64),
        )

    @staticmethod
    def empty(schema: Schema) -> Labels:
        none = np.empty(0, np.int64)
        return Labels.of(FlowBatch.empty(schema), none, none, Reason.IMPORT)

    @staticmethod
    def concat(parts: Sequence[Labels]) -> Labels:
        return Labels(
            FlowBatch.concat([part.flows.without_context() for part in parts]),
            np.concatenate([part.flow_ids for part in parts]),
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.reasons for part in parts]),
            np.concatenate([part.analysts for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.classes)

    def take(self, rows: Rows) -> Labels:
        return Labels(
            self.flows.take(rows),
            self.flow_ids[rows],
            self.classes[rows],
            self.reasons[rows],
            self.analysts[rows],
        )

    def given_for(self, reason: Reason) -> Mask:
        return np.asarray(self.reasons == reason.value, np.bool_)

    @cached_property
    def fingerprints(self) -> Ids:
        return self.flows.fingerprints()


@dataclass(frozen=True, eq=False)
class Knowledge:
    """`labels` holds every answer but the reference's. Class ids grow as classes are added."""

    labels: Labels
    reference: Labels
    classes: Mapping[int, str]
    benign: frozenset[int] = frozenset()

    @cached_property
    def answers(self) -> Labels:
        """The labels that are no pseudo-labels."""
        pseudo = self.labels.given_for(Reason.PSEUDO)
        return self.labels.take(~pseudo) if pseudo.any() else self.labels

    def is_new(self, flows: FlowBatch, waiting: FlowBatch) -> Mask:
        """Which flows equal no labelled, held-out or waiting flow."""
        known = [self.answers.fingerprints, self.reference.fingerprints, waiting.fingerprints()]
        return ~np.isin(flows.fingerprints(), np.concatenate(known))
