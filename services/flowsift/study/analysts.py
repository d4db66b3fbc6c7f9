"""The eight simulated analysts of Dietz et al."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from flowsift.flows.errors import BadInput

Analyst = Callable[[NDArray[np.int64]], NDArray[np.int64]]
"""True class ids in, answered class ids out."""

# The chance that each knows the class. Otherwise they guess, and a guess can be right.
ANALYSTS = {
    "best": 1.0,
    "better": 5 / 6,
    "good": 2 / 3,
    "mediocre": 1 / 2,
    "bad": 1 / 3,
    "worse": 1 / 6,
    "worst": 0.0,
    "adversary": 1.0,  # knows the class, and names the next one
}


def make_analyst(name: str, class_ids: Iterable[int], seed: int) -> Analyst:
    if name not in ANALYSTS:
        raise BadInput(f'there is no analyst "{name}": choose from {", ".join(ANALYSTS)}')
    ids = np.array(sorted(class_ids), np.int64)
    # A stream of its own: guesses must not echo what else is drawn from the same seed.
    random = np.random.default_rng([seed, 1])

    def answer(truth: NDArray[np.int64]) -> NDArray[np.int64]:
        if name == "adversary":
            return ids[(np.searchsorted(ids, truth) + 1) % len(ids)]
        knows = random.random(len(truth)) < ANALYSTS[name]
        return np.where(knows, truth, random.choice(ids, len(truth)))

    return answer
