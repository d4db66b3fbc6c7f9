"""Flows from a NumPy matrix, or from a table of pandas, Arrow or polars."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import BadInput
from flowsift.flows.schema import Schema
from flowsift.flows.text import TextColumn


def from_matrix(matrix: ArrayLike, names: Sequence[str]) -> FlowBatch:
    """`matrix` is (flows, len(names)), and all numbers."""
    with np.errstate(over="ignore"):
        numbers = np.asarray(matrix, np.float32)
    if numbers.shape[1:] != (len(names),):
        raise BadInput(f"{len(names)} names need a (flows, {len(names)}) matrix: {numbers.shape}")
    return FlowBatch(Schema(tuple(names)), numbers)


def from_frame(frame: Any, context: Sequence[str] = (), ids: str | None = None) -> FlowBatch:
    """Takes what `pyarrow.table` takes. Every column but `context` and `ids` is a feature."""
    try:
        table = pa.table(frame)
        columns = dict(zip(table.column_names, table.columns, strict=True))
        aside = {name: _text(columns.pop(name)) for name in dict.fromkeys([*context, ids]) if name}
        numeric = {name: column for name, column in columns.items() if _is_number(column.type)}
        text = {name: _text(column) for name, column in columns.items() if name not in numeric}
    except KeyError as error:
        raise BadInput(f"the table has no column {error}") from None
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise BadInput(f"the flows are not a table of numbers and text: {error}") from None
    numbers = np.empty((len(table), len(numeric)), np.float32, order="F")
    with np.errstate(over="ignore"):
        for at, column in enumerate(numeric.values()):
            numbers[:, at] = column.to_numpy()
    return FlowBatch(
        Schema(tuple(numeric), tuple(text)),
        numbers,
        tuple(text.values()),
        {name: aside[name] for name in context},
        aside[ids] if ids else None,
    )


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))


def _text(column: pa.ChunkedArray) -> TextColumn:
    coded = column.cast(pa.string()).combine_chunks().dictionary_encode()
    return TextColumn(coded.indices.fill_null(-1).to_numpy(), coded.dictionary.to_pylist())
