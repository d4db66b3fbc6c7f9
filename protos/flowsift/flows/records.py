"""Flows as named values, the way JSON and the plain request form carry them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from flowsift.flows.batch import FlowBatch, number_text
from flowsift.flows.errors import TooLarge
from flowsift.flows.schema import MAX_COLUMNS, Schema, fold
from flowsift.flows.text import TextColumn

Record = Mapping[str, Any]
MAX_CELLS = 16_000_000
_NUMBERS = frozenset({int, float, type(None)})


def from_records(
    features: Sequence[Record],
    context: Sequence[Record] = (),
    ids: Sequence[str | None] = (),
    exporter: str = "",
    feature_set: str = "",
    categories: Sequence[str] = (),
) -> FlowBatch:
    """A column of numbers is a number, unless it is among `categories`. Any other is text."""
    columns, as_text = _columns(features), set(map(fold, categories))
    numeric = {
        name: values
        for name, values in columns.items()
        if fold(name) not in as_text and _NUMBERS.issuperset(map(type, values))
    }
    text = {name: _text(values) for name, values in columns.items() if name not in numeric}
    with np.errstate(over="ignore"):
        numbers = np.array(list(numeric.values()), np.float32).reshape(len(numeric), len(features))
    return FlowBatch(
        Schema(tuple(numeric), tuple(text), exporter, feature_set),
        numbers.T,
        tuple(text.values()),
        {name: _text(values) for name, values in _columns(context).items()},
        TextColumn.of(flow_id or None for flow_id in ids) if any(ids) else None,
    )


def feature_records(flows: FlowBatch) -> list[dict[str, float | str | None]]:
    """JSON has no NaN or infinity: missing is None, and infinity is "inf" or "-inf"."""
    # Through text, so that the float32 nearest to 0.1 reads 0.1.
    rows = flows.numbers.astype(str).astype(float).tolist()
    text = [column.tolist() for column in flows.categories]
    return [
        dict(zip(flows.schema.names, [*map(_json_number, numbers), *words], strict=True))
        for numbers, *words in zip(rows, *text, strict=True)
    ]


def context_records(flows: FlowBatch) -> list[dict[str, str]]:
    columns = {name: column.tolist() for name, column in flows.context.items()}
    return [
        {name: text for name, texts in columns.items() if (text := texts[row]) is not None}
        for row in range(len(flows))
    ]


def _json_number(value: float) -> float | str | None:
    return value if math.isfinite(value) else None if math.isnan(value) else str(value)


def _columns(records: Sequence[Record]) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for record in records for name in record)
    if len(names) > MAX_COLUMNS:
        raise TooLarge(f"the flows have more than {MAX_COLUMNS:,} columns")
    if len(names) * len(records) > MAX_CELLS:
        raise TooLarge(f"the flows hold more than {MAX_CELLS:,} values: send fewer at a time")
    return {name: [record.get(name) for record in records] for name in names}


def _text(values: Sequence[Any]) -> TextColumn:
    return TextColumn.of(map(_spell, values))


def _spell(value: Any) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return None if math.isnan(value) else number_text(value)
    return None if value is None else str(value)
