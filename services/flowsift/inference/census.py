"""Counts a large request's fields before it is parsed.

A field can take two bytes on the wire and sixty in memory, so a limit on bytes is not enough.
"""

from functools import cache

import numpy as np
from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError
from numba import types
from numpy.typing import NDArray

from flowsift.flows.errors import TooLarge
from flowsift.scoring.jit import given, kernel

MAX_FIELDS = 4_000_000
_DEPTH = 100


def check_fields(message: bytes, kind: Descriptor) -> None:
    count = _count(np.frombuffer(message, np.uint8), _nesting(kind))
    if count < 0:
        raise DecodeError
    if count > MAX_FIELDS:
        raise TooLarge(f"a request holds at most {MAX_FIELDS:,} fields: send fewer flows at a time")


@cache
def _nesting(root: Descriptor) -> NDArray[np.int32]:
    """(kinds of message, field numbers): the kind that a field holds, or -1. Kind 0 is `root`."""
    kinds = [root]
    for kind in kinds:
        kinds += {inner for field in kind.fields if (inner := field.message_type)} - {*kinds}
    numbers = max(field.number for kind in kinds for field in kind.fields)
    table = np.full((len(kinds), numbers + 1), -1, np.int32)
    for row, kind in zip(table, kinds, strict=True):
        for field in kind.fields:
            if field.message_type:
                row[field.number] = kinds.index(field.message_type)
    return table


@kernel(given(types.uint8, 1), types.int64)
def _varint(data: NDArray[np.uint8], at: int) -> tuple[int, int]:
    """Its low 35 bits, and where it ends: past the data if it is cut off."""
    value = shift = 0
    while at < len(data):
        byte = int(data[at])
        if shift < 35:
            value |= (byte & 127) << shift
        at, shift = at + 1, shift + 7
        if byte < 128:
            return value, at
    return value, at + 1


@kernel(given(types.uint8, 1), given(types.int32, 2))
def _count(data: NDArray[np.uint8], nesting: NDArray[np.int32]) -> int:
    """-1 for what is not proto3."""
    kinds, ends = np.empty(_DEPTH, np.int64), np.empty(_DEPTH, np.int64)
    kinds[0], ends[0] = 0, len(data)
    at = depth = count = 0
    while at < len(data):
        while at == ends[depth]:
            depth -= 1
        tag, at = _varint(data, at)
        number, form, size, inner = tag >> 3, tag & 7, 0, -1
        if form == 0:
            at = _varint(data, at)[1]
        elif form == 2:
            size, at = _varint(data, at)
            if number < nesting.shape[1]:
                inner = nesting[kinds[depth], number]
        elif form == 1 or form == 5:
            size = 8 if form == 1 else 4
        else:
            return -1
        if at + size > ends[depth] or depth + 1 == _DEPTH:
            return -1
        if inner < 0:
            at += size
        else:
            depth += 1
            kinds[depth], ends[depth] = inner, at + size
        count += 1
    return count
