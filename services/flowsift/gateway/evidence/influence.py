"""Which features moved a prediction: Shapley values, sampled. It works for any kind of member."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from flowsift.flows.batch import FlowBatch
from flowsift.flows.text import TextColumn

PREDICTIONS = 2_048
"""About how many flows are made up and predicted for one explanation."""


def walks(features: int) -> int:
    """How many contrasting flows an explanation can afford."""
    return int(np.clip(PREDICTIONS // (features + 1), 1, 96))


def effects(
    score: Callable[[FlowBatch], NDArray[np.floating]],
    flow: FlowBatch,
    contrasts: FlowBatch,
    rng: np.random.Generator,
) -> NDArray[np.float64]:
    """One value for each feature. They add up to the flow's score less the contrasts' mean score.

    Each contrast turns into the flow one feature at a time, in a random order, and a feature is
    credited with the change in score at its step.
    """
    count, width, split = len(contrasts), len(flow.schema.names), len(flow.schema.numbers)
    steps = rng.permuted(np.tile(np.arange(width), (count, 1)), axis=1)
    # (contrasts, steps, features): whether the feature already has the flow's value.
    turned = steps[:, None, :] < np.arange(width + 1)[None, :, None]
    both = FlowBatch.concat([flow, contrasts])

    def mixed(values: NDArray[np.generic], columns: slice) -> NDArray[np.generic]:
        chosen = np.where(turned[:, :, columns], values[0], values[1:, None, :])
        return chosen.reshape(count * (width + 1), values.shape[1])

    categories = tuple(
        TextColumn(
            mixed(text.codes[:, None], slice(at, at + 1))[:, 0].astype(np.int32), text.values
        )
        for at, text in enumerate(both.categories, split)
    )
    numbers = mixed(both.numbers, slice(split)).astype(np.float32, copy=False)
    scores = score(FlowBatch(flow.schema, numbers, categories)).reshape(count, width + 1)
    changes = np.diff(scores.astype(np.float64), axis=1)
    return np.asarray(np.take_along_axis(changes, steps, axis=1).mean(axis=0))
