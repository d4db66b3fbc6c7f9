"""Counts what each host did lately, from the flows that arrived up to each flow.

A count is the larger of two: the flow's own minute so far, and the minute before. Minutes go by
each flow's own time, so logs out of order and wrong clocks do no lasting harm. Forgetting goes by
the number of flows, so memory is bounded and no count depends on where batches end.
"""

import numpy as np
from numpy.typing import NDArray

from flowsift.readers.cells import Floats, Hashes, Mask, mix
from flowsift.readers.exporters.exporter import Memory

Counts = NDArray[np.int32]

SECONDS = 60
NAMES = (
    "window_source_flows",
    "window_source_destinations",
    "window_source_ports",
    "window_source_unanswered",
    "window_destination_flows",
    "window_destination_sources",
    "window_pair_flows",
)
# A count that no flow touched for a whole generation is forgotten. A flow's place in its
# generation shares one word with its key, which makes a plain, fast sort stable.
_PLACE_BITS = np.uint64(16)
GENERATION = 1 << int(_PLACE_BITS)
_TALLIES = ("pair", "port", "source", "destination")


def count(
    memory: Memory,
    seconds: Floats,
    source: Hashes,
    destination: Hashes,
    port: Floats,
    unanswered: Mask,
) -> dict[str, Floats]:
    timed = np.abs(seconds) < 1e15
    minute = (np.where(timed, seconds, -SECONDS) // SECONDS).astype(np.int64).view(np.uint64)
    ports = np.nan_to_num(port, nan=-1.0).view(np.uint64)
    owners = [mix(source) + destination, source + mix(ports), source, destination]
    # The key of the minute before is this one's minus 1.
    keys = np.stack([(mix(owner) >> _PLACE_BITS + np.uint64(1)) + minute for owner in owners])
    keys &= ~np.uint64(0) >> _PLACE_BITS
    counts = np.empty((len(NAMES), len(seconds)))
    start = 0
    while start < len(seconds):
        generation, place = divmod(int(memory.get("flows", 0)), GENERATION)
        if generation and not place:
            _forget(memory)
        stop = min(start + GENERATION - place, len(seconds))
        counts[:, start:stop] = _count(memory, keys[:, start:stop], unanswered[start:stop])
        memory["flows"] = np.array(generation * GENERATION + place + stop - start)
        start = stop
    counts[:, ~timed] = np.nan
    return dict(zip(NAMES, counts, strict=True))


def _count(memory: Memory, keys: Hashes, unanswered: Mask) -> Counts:
    one = np.ones(len(unanswered), bool)
    pair, pair_before = _add(memory, "pair", keys[0], [one])
    port, _ = _add(memory, "port", keys[1], [one])
    new_pair, new_port = pair[0] == 1, port[0] == 1
    source = _add(memory, "source", keys[2], [one, new_pair, new_port, unanswered])
    destination = _add(memory, "destination", keys[3], [one, new_pair])
    return np.concatenate(
        [np.maximum(*both) for both in (source, destination, (pair, pair_before))]
    )


def _add(memory: Memory, tally: str, keys: Hashes, amounts: list[Mask]) -> tuple[Counts, Counts]:
    """Each flow's sums under its key and under the key before: two of (amounts, flows)."""
    known = memory.get(f"{tally}_keys", np.array([~np.uint64(0)]))
    sums = memory.get(f"{tally}_sums", np.zeros((len(amounts), 1), np.int32))
    touched = memory.get(f"{tally}_touched", np.ones(1, bool)).copy()

    packed = np.sort(keys << _PLACE_BITS | np.arange(len(keys), dtype=np.uint64))
    order, keys = (packed & np.uint64(GENERATION - 1)).astype(np.intp), packed >> _PLACE_BITS
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    sizes, distinct = np.diff(starts, append=len(keys)), keys[starts]

    def stored(wanted: Hashes) -> tuple[NDArray[np.intp], Mask, Counts]:
        at = np.searchsorted(known, wanted)
        found = known[at] == wanted
        touched[at[found]] = True
        return at, found, sums.take(at, axis=1) * found

    at, found, earlier = stored(distinct)
    added = np.stack(amounts).take(order, axis=1)
    now = np.cumsum(added, axis=1, dtype=np.int32)
    now += np.repeat(earlier - (now - added).take(starts, axis=1), sizes, axis=1)
    # The last flow of the minute before that arrived earlier: in this batch, or else stored.
    last = np.searchsorted(packed, packed - np.uint64(GENERATION)) - 1
    before = np.where(
        keys[last] == keys - np.uint64(1),
        now.take(last, axis=1),
        np.repeat(stored(distinct - np.uint64(1))[2], sizes, axis=1),
    )

    totals = now.take(starts + sizes - 1, axis=1)
    sums = np.insert(sums, at[~found], 0, axis=1)
    sums[:, at + np.cumsum(~found) - ~found] = totals
    memory[f"{tally}_sums"] = sums
    memory[f"{tally}_keys"] = np.insert(known, at[~found], distinct[~found])
    memory[f"{tally}_touched"] = np.insert(touched, at[~found], True)
    back = np.empty_like(order)
    back[order] = np.arange(len(order))
    return now.take(back, axis=1), before.take(back, axis=1)


def _forget(memory: Memory) -> None:
    for tally in _TALLIES:
        # The last key is larger than any other, so that a search always lands on one.
        keep = np.append(memory[f"{tally}_touched"][:-1], True)
        memory[f"{tally}_keys"] = memory[f"{tally}_keys"][keep]
        memory[f"{tally}_sums"] = memory[f"{tally}_sums"][:, keep]
        memory[f"{tally}_touched"] = np.zeros(keep.sum(), bool)
