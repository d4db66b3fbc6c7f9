"""Cells as users write them, to numbers, times and text. Python runs once a distinct value."""

import math
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from flowsift.flows.text import MAX_TEXT, TextColumn

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Hashes = NDArray[np.uint64]

NO_NUMBER = ("", "?", "-", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "None", "#N/A")
_PADDING = " \t\r\n\0\xa0"
_ESCAPED_FORMULA = r"^'([=+\-@])"
# By decimal mark: a number whose thousands are set apart.
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,\s']\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.\s']\d{3})+(,\d*)?"),
}


def tidy(text: str) -> str:
    """A name or category without the padding, quotes and escapes that saving it added."""
    text = unicodedata.normalize("NFC", text[:MAX_TEXT]).strip(_PADDING)
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    return re.sub(r"^(-?\d+)\.0+$", r"\1", re.sub(_ESCAPED_FORMULA, r"\1", text))


def parse_number(text: str, decimal: str = "") -> float:
    """`decimal` is the file's decimal mark. While it is unknown, "1,234" is no number."""
    text = unicodedata.normalize("NFKC", tidy(text))
    if text in NO_NUMBER:
        return math.nan
    if decimal and _GROUPED[decimal].fullmatch(text):
        text = re.sub(rf"[^-\d{decimal}]", "", text)
    return float(text.replace(",", ".") if decimal == "," else text)


def is_number(text: str, decimal: str = "") -> bool:
    try:
        return not math.isnan(parse_number(text, decimal))
    except ValueError:
        return False


def is_numeric(column: pa.Array) -> bool:
    return bool(pa.types.is_floating(column.type) or pa.types.is_integer(column.type))


def to_numbers(column: pa.Array, decimal: str = "") -> tuple[Floats, Mask | None]:
    """The numbers, and which cells held something else, if any did."""
    if is_numeric(column):
        return _floats(column), None
    if decimal != ",":
        with suppress(pa.ArrowInvalid):
            return _floats(to_strings(column)), None
    return _parse_each(column, lambda text: parse_number(text, decimal))


def to_seconds(column: pa.Array) -> tuple[Floats, Mask | None]:
    """Seconds since 1970, from ISO 8601 or from seconds or milliseconds since then."""
    for kind in (pa.float64(), pa.timestamp("us", "UTC"), pa.timestamp("us")):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            # Failing takes as long as succeeding, so try a few cells first.
            column[:8].cast(kind)
            if kind == pa.float64():
                return _from_epoch(_floats(column)), None
            return _floats(column.cast(kind).cast(pa.int64())) / 1e6, None
    seconds, unreadable = _parse_each(column, _parse_time)
    return _from_epoch(seconds), unreadable


def to_strings(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        # Arrow would write a large whole number with an exponent.
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.int64())
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        return pa.array([v if v is None else str(v) for v in column.to_pylist()], pa.string())
    return column.cast(pa.string())


def to_category(column: pa.Array) -> TextColumn:
    codes, values = _encode(column)
    texts = [tidy(text) for text in values.to_pylist()]
    if "" in texts:
        codes = np.where(np.array([*map(bool, texts), False])[codes], codes, np.int32(-1))
    return TextColumn(codes, texts)


def to_context(column: pa.Array) -> TextColumn:
    """Like `to_category` with less tidying, since every cell may differ."""
    codes, values = _encode(column)
    values = pc.ascii_trim_whitespace(values)
    lengths = pc.binary_length(values).to_numpy()
    if lengths.max(initial=0) > MAX_TEXT:
        values = pc.utf8_slice_codeunits(values, 0, MAX_TEXT)
    if pc.any(pc.starts_with(values, "'")).as_py():
        values = pc.replace_substring_regex(values, _ESCAPED_FORMULA, r"\1")
    if not lengths.all():
        codes = np.where(np.append(lengths, 0)[codes] > 0, codes, np.int32(-1))
    return TextColumn(codes, values.to_numpy(zero_copy_only=False).tolist())


def to_hashes(column: pa.Array) -> Hashes:
    """A hash of each cell's text that is the same in every batch and process."""
    codes, values = _encode(column)
    if not len(values):
        return np.zeros(len(codes), np.uint64)
    values = pc.ascii_trim_whitespace(values)
    offsets = np.frombuffer(values.buffers()[1], np.int32, len(values) + 1)
    letters = np.frombuffer(values.buffers()[2], np.uint8, offsets[-1])
    places = np.arange(len(letters)) - np.repeat(offsets[:-1], np.diff(offsets))
    sums = np.zeros(len(letters) + 1, np.uint64)
    np.cumsum(mix((places << 8 | letters).view(np.uint64)), out=sums[1:])
    return np.append(np.diff(sums[offsets]), np.uint64(0))[codes]


def mix(values: Hashes) -> Hashes:
    """Scatters 64-bit words, so that sums of them rarely meet."""
    values = (values + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ values >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return values ^ values >> np.uint64(32)


def _encode(column: pa.Array) -> tuple[NDArray[np.int32], pa.Array]:
    encoded = (column if is_numeric(column) else to_strings(column)).dictionary_encode()
    return encoded.indices.fill_null(-1).to_numpy(), to_strings(encoded.dictionary)


def _floats(column: pa.Array) -> Floats:
    numbers: Floats = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return numbers


def _from_epoch(numbers: Floats) -> Floats:
    return np.where(numbers > 1e11, numbers / 1e3, numbers)


def _parse_time(text: str) -> float:
    with suppress(ValueError):
        return parse_number(text)
    time = datetime.fromisoformat(tidy(text))
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _parse_each(column: pa.Array, parse: Callable[[str], float]) -> tuple[Floats, Mask | None]:
    codes, values = _encode(column)
    numbers = np.full(len(values) + 1, np.nan)
    unreadable = np.zeros(len(values) + 1, bool)
    for at, text in enumerate(values.to_pylist()):
        try:
            numbers[at] = parse(text)
        except ValueError:
            unreadable[at] = True
    return numbers[codes], unreadable[codes] if unreadable.any() else None
