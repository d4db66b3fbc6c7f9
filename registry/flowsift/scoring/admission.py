"""The kernels that decide, flow by flow, what enters the shortlist."""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from flowsift.scoring.duplicates import CELL_BITS, Bits, Tags, near
from flowsift.scoring.jit import given, kernel
from flowsift.scoring.rules import Lane

Scores = NDArray[np.float32]

SIZE, DRAWS = 0, 1
"""Positions in `state`: slots in use, and the random generator's counter."""

FLOODS = 4
"""The first slots hold the largest groups, which are matched by distance and not only by cell."""

RARITY_BINS = 512

_UNCERTAIN, _NOVEL, _ATTACK, _DISAGREE, _UNIFORM, _CONFIDENT = map(int, Lane)
_LANES = len(Lane)
_ODD = np.int64(-0x61C8864680B583EB)
_HALF_CELL = 1 << (CELL_BITS - 1)


@kernel(inline="always")
def _mix(word: Any) -> Any:
    word = (word ^ (word >> 31)) * _ODD
    return (word ^ (word >> 29)) * _ODD


@kernel(inline="always")
def _find(table: Tags, keys: Tags, key: int) -> int:
    """The place in `table` that holds the slot with this key, or else the free one for it."""
    at = (key >> 32) & (len(table) - 1)
    while table[at] >= 0 and keys[table[at]] != key:
        at = (at + 1) & (len(table) - 1)
    return at


@kernel(types.int64[::1], given(types.int64, 1))
def index(table: Tags, keys: Tags) -> None:
    table[:] = -1
    for slot in range(len(keys)):
        table[_find(table, keys, keys[slot])] = slot


@kernel(given(types.int32, 2), given(types.int64, 2), types.float32[:, ::1])
def rarity(bits: Bits, hashes: Tags, tallies: Scores) -> Scores:
    """Novelty without a model, in [0, 1]: how seldom the flow's values have come by so far."""
    flows = bits.shape[1]
    surprise = np.zeros(flows, np.float32)
    bins = np.empty(flows, np.int64)
    for column in range(len(tallies)):
        for row in range(flows):
            word = (
                bits[column, row] >> 23 if column < len(bits) else hashes[column - len(bits), row]
            )
            bins[row] = word & (RARITY_BINS - 1)
            tallies[column, bins[row]] += 1
        tallies[column, RARITY_BINS] += flows
        seen = tallies[column, RARITY_BINS]
        for row in range(flows):
            surprise[row] += np.sqrt(seen / tallies[column, bins[row]]) - np.float32(1)
        if seen > 1 << 22:
            tallies[column] *= np.float32(0.5)
    return surprise / (surprise + np.float32(10 * len(tallies)))


@kernel(
    given(types.int32, 2),
    given(types.int64, 2),
    given(types.int64, 1),
    given(types.int32, 1),
    *[given(types.float32, 1)] * 2,
    *[given(types.boolean, 1)] * 3,
    types.int64,
    types.int64[::1],
    types.int64[::1],
    types.int64[:, ::1],
    types.int32[:, ::1],
    types.float32[:, ::1],
    types.float32[::1],
)
def admit(
    bits: Bits,
    hashes: Tags,
    senders: Tags,
    labels: NDArray[np.int32],
    uncertainty: Scores,
    novelty: Scores,
    attack_classes: NDArray[np.bool_],
    disagree: NDArray[np.bool_],
    confident: NDArray[np.bool_],
    start: int,
    state: Tags,
    table: Tags,
    ledger: Tags,
    kept_bits: Bits,
    kept_scores: Scores,
    floors: Scores,
) -> tuple[int, Tags]:
    """Takes flows from `start` until the slots are full. Returns where it stopped, and the rows
    that got a new slot. `bits` is (numbers, flows), and an empty array stands for "not known".
    """
    keys, tags, counts, hosts = ledger[0], ledger[1], ledger[2], ledger[3]
    stop = min(bits.shape[1], start + 1024)
    flow_tags = np.zeros(stop - start, np.int64)
    for column in range(len(hashes)):
        for row in range(start, stop):
            flow_tags[row - start] = (flow_tags[row - start] + hashes[column, row]) * _ODD
    cells = np.zeros(stop - start, np.int64)
    for column in range(len(bits)):
        words = bits[column, start:stop]
        for at in range(len(words)):
            # Half a cell up, so that round numbers lie in the middle of theirs.
            cells[at] = (cells[at] + ((words[at] + _HALF_CELL) >> CELL_BITS)) * _ODD

    admitted = np.empty(stop - start, np.int64)
    scores = np.empty(_LANES, np.float32)
    first = state[SIZE]
    for row in range(start, stop):
        if state[SIZE] == len(keys):
            return row, admitted[: state[SIZE] - first]
        state[DRAWS] += 1
        luck = np.float32((_mix(state[DRAWS] * _ODD) >> 40) & 0xFFFFFF) / np.float32(1 << 24)
        scores[_UNIFORM] = luck
        scores[_NOVEL] = novelty[row]
        scores[_UNCERTAIN] = uncertainty[row] if len(labels) else -1
        scores[_ATTACK] = luck if len(labels) and attack_classes[labels[row]] else -1
        scores[_DISAGREE] = luck if row < len(disagree) and disagree[row] else -1
        scores[_CONFIDENT] = luck if len(confident) and confident[row] else -1

        tag = flow_tags[row - start] + (labels[row] if len(labels) else 0)
        key = _mix(_mix(tag) + cells[row - start])
        place = _find(table, keys, key)
        slot = table[place]
        if slot < 0:
            for flood in range(min(FLOODS, state[SIZE])):
                if tags[flood] == tag and near(kept_bits[flood], bits[:, row]):
                    slot = flood
                    break
        host = senders[row] if len(senders) else 0
        if slot >= 0:
            counts[slot] += 1
            hosts[slot] |= host
            for lane in range(_LANES):
                kept_scores[slot, lane] = max(kept_scores[slot, lane], scores[lane])
            continue
        wanted = False
        for lane in range(_LANES):
            wanted |= scores[lane] > floors[lane]
        if wanted:
            slot = table[place] = state[SIZE]
            keys[slot], tags[slot], counts[slot], hosts[slot] = key, tag, 1, host
            for column in range(len(bits)):
                kept_bits[slot, column] = bits[column, row]
            for lane in range(_LANES):
                kept_scores[slot, lane] = scores[lane]
            admitted[slot - first] = row
            state[SIZE] += 1
    return stop, admitted[: state[SIZE] - first]
