"""The shortlist's lanes and bounds. Settings import this file, so it stays free of numba."""

from dataclasses import dataclass
from enum import IntEnum


class Lane(IntEnum):
    """Why a flow is worth keeping. Each lane keeps the flows that score highest in it."""

    UNCERTAIN = 0
    NOVEL = 1
    ATTACK = 2
    DISAGREE = 3
    UNIFORM = 4
    CONFIDENT = 5


@dataclass(frozen=True)
class ShortlistRules:
    """`confident_above` is a threshold of `measure`; None closes the confident lane."""

    lane_size: int = 512
    shadow_flows: int = 8_192
    measure: str = "diff"
    confident_above: float | None = None
