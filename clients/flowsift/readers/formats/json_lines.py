"""One JSON object a line. Nested objects become columns such as "flow.start"."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from flowsift.flows.errors import TooLarge
from flowsift.flows.schema import MAX_COLUMNS, fold
from flowsift.readers.block import Block, Lines, Origin, Rejected, check_width, flat_columns
from flowsift.readers.exporters import suricata
from flowsift.readers.formats.parser import SAMPLE_LINES, Head, Parser, count_lines

Path = tuple[str, ...]

MAX_DEPTH = 8
MAX_CELLS = 32_000_000
_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
# Objects that only wrap a record: Zeek's Kafka plugin writes the first.
_WRAPPERS = ("conn.", "features.", "context.")


class JsonLines(Parser):
    """pyarrow reads a chunk whose keys and types are known. Any other teaches it new ones."""

    format = "jsonl"

    def __init__(self, file: str, sample: list[bytes]) -> None:
        self._origin = Origin(file, self.format, sparse=True)
        self._types: dict[Path, pa.DataType] = {}
        self._fixed = False
        self._columns([record for line in sample if isinstance(record := _load(line), dict)])

    def parse_records(self, records: list[bytes], lines: Lines) -> Block:
        """Records that have no line end in them, and the line to report for each."""
        block = JsonLines.parse(self, b"\n".join([*records, b""]), 0)
        rejected = [bad._replace(line=int(lines[bad.line])) for bad in block.rejected]
        return replace(block, lines=lines[block.lines], rejected=rejected)

    def parse(self, data: bytes, line: int) -> Block:
        count = count_lines(data)
        if 0 < count * len(self._types) <= MAX_CELLS:
            with suppress(pa.ArrowInvalid):
                table = self._read(data)
                table.validate(full=True)
                columns = flat_columns(table)
                # pyarrow takes a bare `null` for a row.
                if len(table) == count and not _has_blank_row(columns):
                    return self._block(columns, [], np.arange(line, line + count))
        records, lines, rejected = [], [], []
        for at, text in enumerate(data.splitlines(), line):
            if isinstance(record := _load(text), dict):
                records.append(record)
                lines.append(at)
            elif record is not None:
                rejected.append(Rejected(self._origin.file, at, record))
        columns = flat_columns(pa.table(self._columns(records)))
        return self._block(columns, rejected, np.array(lines, np.int64))

    def _block(self, columns: dict[str, pa.Array], rejected: list[Rejected], lines: Lines) -> Block:
        block = Block(self._origin, columns, lines, rejected)
        for wrapper in _WRAPPERS:
            if any(name.startswith(wrapper) for name in columns):
                columns = {name.removeprefix(wrapper): c for name, c in columns.items()}
        return replace(block, columns=columns)

    def _read(self, data: bytes) -> pa.Table:
        return pa.json.read_json(
            pa.BufferReader(data),
            pa.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pa.json.ParseOptions(
                explicit_schema=pa.schema(_fields(self._types)),
                unexpected_field_behavior="ignore" if self._fixed else "error",
            ),
        )

    def _columns(self, records: list[dict[str, Any]]) -> dict[str, pa.Array]:
        if not self._fixed and any(map(suricata.is_event, records)):
            # Its other events have thousands of keys between them.
            self._types = {tuple(n.split(".")): _TYPES[t] for n, t in suricata.FIELDS.items()}
            self._fixed = True
        found: dict[Path, dict[int, Any]] = {path: {} for path in self._types}
        for row, record in enumerate(records):
            for path, value in _leaves(record, ()):
                if path in found or not self._fixed:
                    found.setdefault(path, {})[row] = value
            if len(found) > MAX_COLUMNS:
                check_width(self._origin.file, len(found))
        if len(found) * len(records) > MAX_CELLS:
            raise TooLarge(f"{self._origin.file} is no table: its records share too few keys")
        # Keys that differ only by case are one column.
        merged: dict[str, tuple[str, dict[int, Any]]] = {}
        for path, values in found.items():
            if not self._fixed:
                self._types[path] = _type_of(values, self._types.get(path, pa.null()))
            name = ".".join(path)
            merged.setdefault(fold(name), (name, {}))[1].update(values)
        return {name: _array(values, len(records)) for name, values in merged.values()}


def detect(head: Head) -> JsonLines | None:
    sample = head.data.splitlines()[:SAMPLE_LINES]
    if any(line.lstrip().startswith(b"{") and isinstance(_load(line), dict) for line in sample[:5]):
        return JsonLines(head.file, sample)
    return None


def _load(line: bytes) -> dict[str, Any] | str | None:
    """The record, or what is wrong with it, or None for a line that is not meant as one."""
    text = line.decode(errors="replace").strip(" \t\0\ufeff").removesuffix(",")
    if text in ("", "[", "]") or text.startswith(("```", "//", "#")):
        return None
    try:
        record = json.loads(text)
    except json.JSONDecodeError as error:
        return f"not JSON: {error.msg.removesuffix(' at').lower()} at character {error.colno}"
    except RecursionError, ValueError:
        return "JSON that is nested too deeply, or has a number of thousands of digits"
    return record if isinstance(record, dict) and record else "not a JSON object with keys"


def _leaves(record: dict[str, Any], path: Path) -> Iterator[tuple[Path, Any]]:
    for key, value in record.items():
        at = (*path, key if key.isascii() else _spell(key))
        if isinstance(value, dict) and len(path) < MAX_DEPTH:
            yield from _leaves(value, at)
        else:
            yield at, value


def _type_of(values: Mapping[int, Any], known: pa.DataType) -> pa.DataType:
    kinds = {type(value) for value in values.values()} - {type(None)}
    if not kinds:
        return known
    if kinds == {int, float} or (kinds == {int} and known == pa.float64()):
        return pa.float64()
    if kinds == {list}:
        return pa.list_(pa.string())
    return _TYPES.get(kinds.pop(), pa.string()) if len(kinds) == 1 else pa.string()


def _array(values: Mapping[int, Any], count: int) -> pa.Array:
    cells = [values.get(row) for row in range(count)]
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        return pa.array(cells, _type_of(values, pa.null()))
    return pa.array([cell if cell is None else _spell(cell) for cell in cells], pa.string())


def _spell(value: Any) -> str:
    # JSON can escape half a surrogate pair, which UTF-8 cannot hold.
    return value.encode(errors="replace").decode() if isinstance(value, str) else json.dumps(value)


def _fields(types: Mapping[Path, pa.DataType]) -> list[pa.Field]:
    children: dict[str, dict[Path, pa.DataType]] = {}
    for path, kind in types.items():
        children.setdefault(path[0], {})[path[1:]] = kind
    return [
        pa.field(key, below[()] if () in below else pa.struct(_fields(below)))
        for key, below in children.items()
    ]


def _has_blank_row(columns: Mapping[str, pa.Array]) -> bool:
    if any(column.null_count == 0 for column in columns.values()):
        return False
    nulls = [column.is_null().to_numpy(zero_copy_only=False) for column in columns.values()]
    return bool(np.logical_and.reduce(nulls).any())
