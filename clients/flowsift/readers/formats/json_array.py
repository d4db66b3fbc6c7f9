"""JSON objects in an array or spread over lines, as nfdump and jq write them."""

import re

import numpy as np
from numpy.typing import NDArray

from flowsift.readers.block import Block
from flowsift.readers.formats.json_lines import JsonLines
from flowsift.readers.formats.parser import SAMPLE_LINES, Head

Offsets = NDArray[np.intp]


class JsonArray(JsonLines):
    """Puts each object on a line of its own, so that the array never has to fit in memory."""

    format = "json"

    def whole(self, data: bytes, more: bool) -> int:
        ends = _objects(data)[1]
        return int(ends[-1]) if len(ends) else 0

    def parse(self, data: bytes, line: int) -> Block:
        records, starts = _one_a_line(data)
        breaks = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        lines = line + np.searchsorted(breaks, starts)
        return self.parse_records(records, lines)


def detect(head: Head) -> JsonArray | None:
    if not re.match(rb"\s*(\[\s*(\{|\]|$|No matching)|\{\s*\n)", head.data):
        return None
    return JsonArray(head.file, _one_a_line(head.data)[0][:SAMPLE_LINES])


def _objects(data: bytes) -> tuple[Offsets, Offsets]:
    """Where the outermost objects start and end. The last may have no end."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    letters = np.frombuffer(data, np.uint8)
    braces = np.flatnonzero((letters == ord("{")) | (letters == ord("}")))
    if len(braces):
        # A brace is inside a string when an odd number of quotes come before it.
        odd = np.bitwise_xor.reduceat((letters == ord('"')).view(np.uint8), np.append(0, braces))
        braces = braces[np.bitwise_xor.accumulate(odd[:-1]) == 0]
    opens = letters[braces] == ord("{")
    depth = np.cumsum(np.where(opens, 1, -1))
    # A stray closing brace must not hide the objects after it.
    floor = np.minimum.accumulate(np.minimum(depth, 0))
    depth -= floor
    stray = np.diff(floor, prepend=0) < 0
    return braces[opens & (depth == 1)], braces[~opens & ~stray & (depth == 0)] + 1


def _one_a_line(data: bytes) -> tuple[list[bytes], Offsets]:
    starts, ends = _objects(data)
    flat = data.replace(b"\n", b" ").replace(b"\r", b" ")
    spans = map(slice, starts.tolist(), [*ends.tolist(), len(data)], strict=False)
    return list(map(flat.__getitem__, spans)), starts
