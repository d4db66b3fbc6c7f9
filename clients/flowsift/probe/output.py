"""Verdicts as JSON lines, built column by column."""

import json
from collections.abc import Callable
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowsift.flows.text import TextColumn
from flowsift.flows.verdicts import Verdicts
from flowsift.readers import FlowTable

Output = Callable[[FlowTable, Verdicts], None]
"""The probe's last stage. Once it returns, the flows count as done and are not read again."""


def verdict_lines(stream: BinaryIO, with_context: bool = False) -> Output:
    def write(table: FlowTable, verdicts: Verdicts) -> None:
        stream.write(encode(table, verdicts, with_context))
        stream.flush()

    return write


def encode(table: FlowTable, verdicts: Verdicts, with_context: bool = False) -> memoryview:
    flows = table.flows
    uncertainty = pa.array(verdicts.uncertainty, mask=~np.isfinite(verdicts.uncertainty))
    parts = [
        _strings('{"label":', TextColumn(verdicts.labels, verdicts.classes)),
        ',"uncertainty":',
        uncertainty.cast(pa.string()).fill_null("null"),
        f',"version":{verdicts.version},"line":',
        pa.array(table.lines).cast(pa.string()),
        _strings(',"id":', flows.ids or TextColumn.missing(len(flows))),
    ]
    if verdicts.errors:
        errors = TextColumn.of(map(verdicts.errors.get, range(len(flows))))
        parts.append(_strings(',"error":', errors, omit_missing=True))
    if with_context:
        parts.append(',"context":{')
        for at, (name, column) in enumerate(flows.context.items()):
            parts.append(_strings(f"{',' * bool(at)}{json.dumps(name)}:", column))
        parts.append("}")
    lines = pc.binary_join_element_wise(*parts, "}\n", "")
    return memoryview(_text_of(lines))


def _strings(key: str, column: TextColumn, omit_missing: bool = False) -> pa.Array:
    """`key` and then each flow's value as JSON."""
    values = pa.array(column.values, pa.string())
    letters = np.frombuffer(_text_of(values), np.uint8)
    if ((letters < 32) | (letters > 126) | (letters == ord('"')) | (letters == ord("\\"))).any():
        values = pa.array([json.dumps(value)[1:-1] for value in column.values])
    members = pc.binary_join_element_wise(f'{key}"', values, '"', "")
    missing = pa.array(["" if omit_missing else f"{key}null"])
    return pa.concat_arrays([members, missing]).take(column.codes % (len(values) + 1))


def _text_of(strings: pa.Array) -> pa.Buffer:
    _, offsets, text = strings.buffers()
    return text[: np.frombuffer(offsets, np.int32)[len(strings)]]
