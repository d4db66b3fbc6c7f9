"""Runs 64 flows through many trees at once, as masks that split at each node.

A visit is a node and the 64-bit mask of the flows that reach it. One vector comparison splits the
mask between the children, and a child that no flow reaches is dropped. So a node costs the same for
one flow as for 64, and nothing branches on the data.

A split is four uint32: 2 * column + (missing goes right), the threshold, and
the left and right child. A child is 64 * index + 32 * (is a leaf). A leaf is a run of terms, each
two uint32: its place in the sums + (another term follows), and the value.
"""

import numpy as np

from flowsift.engine.kernels.jit import kernel, part
from flowsift.engine.kernels.links import finish
from flowsift.engine.kernels.vectors import (
    LANES,
    TILE,
    Pointer,
    above,
    add_where,
    aligned,
    as_bits,
    as_float,
    clear,
    drain,
    missing,
    pointer,
)
from flowsift.engine.model import Array

GROUP = 128
"""Trees that descend together, and whose leaves add up in float32."""
BANKS = 4
"""Neighbouring trees add to different sums, so that they need not wait for each other."""
MAX_NODES = 2**26
LEAF, LOW = 32, 2**32 - 1


@kernel(
    "(i4[::1], i4[::1], i4[::1], f4[::1], i4[::1], i4[::1], u1[::1], f4[:,::1], i8,"
    " u4[::1], u4[::1], u4[::1], u4[::1], u1[::1])"
)
def lay_out(
    sizes: Array, outputs: Array, column: Array, threshold: Array, left: Array, right: Array,
    missing_left: Array, values: Array, scores: int, splits: Array, terms: Array, roots: Array,
    names: Array, has_parent: Array,
) -> int:  # fmt: skip
    """Fills `splits`, `terms` and `roots`. Returns the length of the terms; -1 if not trees."""
    split, term, name = pointer(splits), pointer(terms), pointer(names)
    # Leaves that give one class everything, as most in a forest do, share their terms.
    for row in range(BANKS * scores):
        term[2 * row], term[2 * row + 1] = TILE * row, as_bits(np.float32(1))
    first, inner, leaf, used = 0, 0, 0, BANKS * scores
    for tree in range(len(sizes)):
        size, bank = sizes[tree], tree % BANKS * scores + outputs[tree]
        for n in range(first, first + size):
            if left[n] >= 0:
                name[n] = inner << 6
                inner += 1
                continue
            start, row = used, bank
            term[2 * used + 1] = 0
            for c in range(values.shape[1]):
                value = values[leaf, c]
                term[2 * used], term[2 * used + 1] = TILE * (bank + c) + 1, as_bits(value)
                row = bank + c if value else row
                used += value != 0
            used = max(used, start + 1)
            term[2 * used - 2] = TILE * row
            if used == start + 1 and as_float(term[2 * start + 1]) == 1:
                start, used = row, start
            name[n] = start << 6 | LEAF
            leaf += 1
        roots[tree], has_parent[first] = name[first], 1
        for n in range(first, first + size):
            if left[n] >= 0:
                at = name[n] >> 4
                split[at] = 2 * column[n] + (not missing_left[n])
                split[at + 1] = as_bits(threshold[n])
                for side in range(2):
                    child = right[n] if side else left[n]
                    # With one parent at most, and none for the root, no path can loop.
                    if not 0 <= child < size or has_parent[first + child]:
                        return -1
                    has_parent[first + child], split[at + 2 + side] = 1, name[first + child]
        first += size
    return 2 * used


@part
def _push(nodes: Pointer, masks: Pointer, ends: int, child: int, mask: int) -> int:
    """`ends` holds the end of the next level's queue, and in its upper half that of the leaves'."""
    shift = child & 63
    at = (ends >> shift) & LOW
    nodes[at], masks[at] = child, mask
    return ends + ((mask != 0) << shift)


@part
def _split(
    tile: Pointer, gaps: Pointer, splits: Pointer, nodes: Pointer, masks: Pointer, room: int,
    start: int, ends: int, count: int,
) -> int:  # fmt: skip
    """Moves the level that begins at `start` one step down, into the other level's queue.

    Comparing and queueing are separate loops, so that no store's address waits for a comparison.
    """
    end, answers = ends & LOW, 3 * room - start
    ends = ends - end + room - start
    if count == 1:
        for at in range(start, end):
            node = nodes[at] >> 4
            key, limit = splits[node], as_float(splits[node + 1])
            nodes[at] = splits[node + 2 + ((tile[(key >> 1) * TILE] > limit) | (gaps[key] & 1))]
        for at in range(start, end):
            ends = _push(nodes, masks, ends, nodes[at], 1)
        return ends
    for at in range(start, end):
        node = nodes[at] >> 4
        key, limit = splits[node], as_float(splits[node + 1])
        masks[answers + at] = above(tile, (key >> 1) * TILE, limit) | gaps[key]
    for at in range(start, end):
        node, mask = nodes[at] >> 4, masks[at]
        left, right, high = splits[node + 2], splits[node + 3], mask & masks[answers + at]
        ends = _push(nodes, masks, _push(nodes, masks, ends, left, mask ^ high), right, high)
    return ends


@part
def _add_leaves(
    terms: Pointer, nodes: Pointer, masks: Pointer, start: int, end: int, sums: Pointer, count: int
) -> None:
    """Adds one term of each leaf, and keeps those with more for another pass."""
    while end > start:
        kept = start
        for at in range(start, end):
            leaf, mask = nodes[at], masks[at]
            key, value = terms[(leaf >> 5) - 1], as_float(terms[leaf >> 5])
            if count == 1:
                sums[key & -2] += value
            else:
                add_where(sums, key & -2, mask, value)
            nodes[kept], masks[kept] = leaf + 64, mask
            kept += key & 1
        end = kept


@part
def _predict(
    X: Array, columns: Array, splits: Array, terms: Array, roots: Array, base: Array, scale: float,
    link: int, out: Array, singles: Array, doubles: Array, names: Array, words: Array,
    room: int,
) -> None:  # fmt: skip
    """Queues of `room` visits lie end to end: two levels, the leaves, and a level's comparisons."""
    classes, scores = out.shape[1], len(base)
    tile, sums = aligned(singles), aligned(singles[len(columns) * TILE :])
    totals, result = aligned(doubles), aligned(doubles[scores * TILE :])
    nodes, masks, gaps, x = pointer(names), pointer(words), pointer(words[4 * room :]), pointer(X)
    down, across = X.strides[0] // 4, X.strides[1] // 4
    for start in range(0, len(X), TILE):
        count = min(TILE, len(X) - start)
        for c in range(len(columns)):
            at = start * down + columns[c] * across
            for i in range(count):
                tile[c * TILE + i] = x[at + i * down]
        # What missing values add to a comparison: nothing if they go left, else their mask.
        for c in range(len(columns)):
            gaps[2 * c], gaps[2 * c + 1] = 0, missing(tile, c * TILE)
        for at in range(0, scores * TILE, LANES):
            clear(totals, at)
            for bank in range(BANKS):
                clear(sums, bank * scores * TILE + at)
        everyone = -1 if count == TILE else (1 << count) - 1
        for first in range(0, len(roots), GROUP):
            ends = 2 * room << 32
            for tree in range(first, min(first + GROUP, len(roots))):
                ends = _push(nodes, masks, ends, pointer(roots)[tree], everyone)
            level = 0
            while ends & LOW > level:
                ends = _split(tile, gaps, pointer(splits), nodes, masks, room, level, ends, count)
                level = room - level
            _add_leaves(pointer(terms), nodes, masks, 2 * room, ends >> 32, sums, count)
            for lane in range(0, count, LANES):
                for s in range(scores):
                    for bank in range(BANKS):
                        drain(sums, (bank * scores + s) * TILE + lane, totals, s * TILE + lane)
        for s in range(scores):
            for i in range(count):
                result[i * scores + s] = base[s] + scale * totals[s * TILE + i]
        finish(result, count, link, classes)
        for at in range(count * classes):
            pointer(out)[start * classes + at] = result[at]


@kernel("(f4[:,:], i8[::1], u4[::1], u4[::1], u4[::1], f8[::1], f8, i8, f4[:,::1])")
def predict(
    X: Array, columns: Array, splits: Array, terms: Array, roots: Array, base: Array, scale: float,
    link: int, out: Array,
) -> None:  # fmt: skip
    singles = np.empty((len(columns) + BANKS * len(base)) * TILE + LANES, np.float32)
    doubles = np.empty((len(base) + out.shape[1]) * TILE + 2 * LANES, np.float64)
    # In one tree, a flow is in one visit at a time. A dropped visit is written past the end.
    room = min(GROUP, len(roots)) * min(TILE, len(X)) + 1
    names, words = np.empty(3 * room, np.uint32), np.empty(4 * room + 2 * len(columns), np.int64)
    _predict(
        X, columns, splits, terms, roots, base, scale, link, out, singles, doubles, names, words,
        room,
    )  # fmt: skip
