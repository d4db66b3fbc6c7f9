"""What a column's cells say about it: its kind, and whether it is fit to be a feature."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa

from flowsift.flows.text import TextColumn
from flowsift.readers import cells, roles

_SAMPLE = 5_000
# Fewer rows than this show nothing but chance.
_ENOUGH = 30
_SHAPES = {
    "holds addresses": re.compile(
        r"\d{1,3}(\.\d{1,3}){3}([:/]\d+)?|(?=.*::|(.*:){5})[\da-fA-F:.]+|(\w\w-){5}\w\w"
    ),
    "holds timestamps": re.compile(
        r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T].*)?|\d\d?:\d\d:\d\d(\.\d+)?"
    ),
}
_NUMERAL = re.compile(r"[-+]?\d+([,.\s]\d{3})*([,.]\d+)?")
_BENIGN = re.compile(r"(?i)benign|normal|background|legit")


def kind_of(column: pa.Array, decimal: str) -> str:
    """A few stray words do not make a column of numbers a category: their lines are rejected."""
    if cells.is_numeric(column):
        return "number"
    counts = _sample(column)
    words = [
        count
        for text, count in counts.items()
        if not (cells.is_number(text, decimal) or _NUMERAL.fullmatch(text))
    ]
    if not words:
        return "category" if pa.types.is_boolean(column.type) else "number"
    few = sum(words) <= max(2, counts.total() / 100) or len(counts) > 20 * len(words)
    return "number" if few and 2 * sum(words) <= counts.total() else "category"


def context_reason(name: str, column: pa.Array, decimal: str) -> str | None:
    if not cells.is_numeric(column):
        counts = _sample(column)
        for reason, shape in _SHAPES.items():
            if sum(n for text, n in counts.items() if shape.fullmatch(text)) > counts.total() / 2:
                return reason
        if kind_of(column, decimal) == "category":
            unique = counts.total() >= _ENOUGH and len(counts) > 0.9 * counts.total()
            return "differs in nearly every row, like an id" if unique else None
    if roles.is_measurement(name):
        return None
    numbers = cells.to_numbers(column, decimal)[0]
    numbers = numbers[np.isfinite(numbers)]
    if len(numbers) < _ENOUGH:
        return None
    if numbers[0] in (0, 1) and (np.diff(numbers) == 1).mean() > 0.99:
        return "counts the rows"
    low, high = numbers.min(), numbers.max()
    # From 2001 to 2040, within three years of each other, in seconds down to nanoseconds.
    if any(1e9 < low / u < high / u < min(2.2e9, low / u + 1e8) for u in (1, 1e3, 1e6, 1e9)):
        return "holds timestamps"
    return None


def gives_away(name: str, column: pa.Array, kind: str, labels: TextColumn) -> str | None:
    """Why this column looks like the label in another form, if it does."""
    labelled = labels.codes >= 0
    classes = labels.codes[labelled]
    sizes = np.bincount(classes, minlength=len(labels.values))
    if roles.is_measurement(name) or len(classes) < _ENOUGH or len(sizes) < 2:
        return None
    # A number can be a class's code, but one with more values than that is a measurement.
    most = len(sizes) if kind == "number" else min(len(classes) // 10, 1_000)
    column = column if cells.is_numeric(column) else cells.to_strings(column)
    if len(column[:_SAMPLE].unique()) > most + 1:
        return None
    encoded = column.filter(labelled).dictionary_encode(null_encoding="encode")
    values = len(encoded.dictionary)
    if not 2 <= values <= most or values * len(sizes) > 10_000_000:
        return None
    pairs = encoded.indices.to_numpy().astype(np.int64) * len(sizes) + classes
    table = np.bincount(pairs, minlength=values * len(sizes)).reshape(values, len(sizes))
    if _predicts(table):
        return f"each of its values stands for one class, which {roles.GIVES_AWAY}"
    for benign in (at for at, text in enumerate(labels.values) if _BENIGN.match(text)):
        two = np.stack([table[:, benign], table.sum(axis=1) - table[:, benign]], axis=1)
        if (values == 2 or kind == "category") and _predicts(two):
            return f'tells "{labels.values[benign]}" from the rest, which {roles.GIVES_AWAY}'
    return None


def _predicts(table: np.typing.NDArray[np.int64]) -> bool:
    """Whether a row of (values, classes) removes 99.9% of the errors of always guessing alike."""
    errors = table.sum() - table.max(axis=1).sum()
    blind = table.sum() - table.sum(axis=0).max()
    return bool(blind >= 5 and errors <= blind / 1_000)


def _sample(column: pa.Array) -> Counter[str]:
    """How often each value occurs among rows from all over the column."""
    column = column.drop_null()
    rows = np.linspace(0, len(column) - 1, min(len(column), _SAMPLE)).astype(np.int64)
    texts = cells.to_category(column.take(rows)).tolist()
    return Counter(text for text in texts if text and text not in cells.NO_NUMBER)
