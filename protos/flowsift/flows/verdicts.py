"""Predict's answers for a batch, column by column."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from flowsift.flows.batch import FlowErrors
from flowsift.flows.text import TextColumn


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Version 0 means no champion yet. `labels` index `classes`, and -1 is no answer."""

    version: int
    classes: tuple[str, ...]
    labels: NDArray[np.int32]
    probabilities: NDArray[np.float32]
    uncertainty: NDArray[np.float32]
    uncertain: NDArray[np.bool_]
    novelty: NDArray[np.float32]
    alert: NDArray[np.bool_]
    errors: FlowErrors = field(default_factory=dict)
    measures: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def confidence(self) -> NDArray[np.float32]:
        return np.float32(1) - self.uncertainty

    @property
    def names(self) -> list[str | None]:
        """Each flow's class by name."""
        return TextColumn(self.labels, self.classes).tolist()
