"""Many flows, column by column."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from flowsift.flows.errors import BadInput
from flowsift.flows.schema import Schema, fold
from flowsift.flows.text import Rows, TextColumn

FlowErrors = dict[int, str]
"""What is wrong with single flows, by their position."""


@dataclass(frozen=True, eq=False)
class FlowBatch:
    """`numbers` is (flows, len(schema.numbers)) in either memory order, and NaN is missing."""

    schema: Schema
    numbers: NDArray[np.float32]
    categories: tuple[TextColumn, ...] = ()
    context: Mapping[str, TextColumn] = field(default_factory=dict)
    ids: TextColumn | None = None

    @staticmethod
    def empty(schema: Schema) -> FlowBatch:
        numbers = np.empty((0, len(schema.numbers)), np.float32)
        return FlowBatch(schema, numbers, (TextColumn.missing(0),) * len(schema.categories))

    @staticmethod
    def concat(batches: Sequence[FlowBatch]) -> FlowBatch:
        """Joins one or more batches of one schema. Their context columns may differ."""

        def join(columns: Sequence[TextColumn | None]) -> TextColumn:
            pairs = zip(columns, batches, strict=True)
            return TextColumn.concat([c or TextColumn.missing(len(b)) for c, b in pairs])

        names = dict.fromkeys(name for batch in batches for name in batch.context)
        ids = [batch.ids for batch in batches]
        return FlowBatch(
            batches[0].schema,
            np.concatenate([batch.numbers for batch in batches]),
            tuple(map(join, zip(*(batch.categories for batch in batches), strict=True))),
            {name: join([batch.context.get(name) for batch in batches]) for name in names},
            join(ids) if any(ids) else None,
        )

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Rows) -> FlowBatch:
        return FlowBatch(
            self.schema,
            self.numbers[rows],
            tuple(column.take(rows) for column in self.categories),
            {name: column.take(rows) for name, column in self.context.items()},
            self.ids and self.ids.take(rows),
        )

    def compact(self) -> FlowBatch:
        """A copy that holds on to nothing of a larger batch."""
        return FlowBatch(
            self.schema,
            self.numbers.copy(),
            tuple(column.compact() for column in self.categories),
            {name: column.compact() for name, column in self.context.items()},
            self.ids and self.ids.compact(),
        )

    def column(self, name: str) -> TextColumn:
        """A feature or context column as text. All missing if there is none of that name."""
        if name in self.context:
            return self.context[name]
        if name in self.schema.categories:
            return self.categories[self.schema.categories.index(name)]
        if name in self.schema.numbers:
            return _as_text(self.numbers[:, self.schema.numbers.index(name)])
        return TextColumn.missing(len(self))

    def without_context(self) -> FlowBatch:
        return FlowBatch(self.schema, self.numbers, self.categories)

    def conform(self, schema: Schema) -> tuple[FlowBatch, FlowErrors]:
        """These flows with exactly `schema`'s features, matched by name and converted by kind."""
        if schema == self.schema:
            return self, {}
        positions = _positions(schema, self.schema)
        split, width = len(schema.numbers), len(self.schema.numbers)
        errors: FlowErrors = {}
        if all(at < width for at in positions[:split]):
            numbers = self.numbers[:, positions[:split]]
        else:
            numbers = np.empty((len(self), split), np.float32, order="F")
            for to, (name, at) in enumerate(zip(schema.numbers, positions, strict=False)):
                numbers[:, to] = (
                    self.numbers[:, at]
                    if at < width
                    else _as_numbers(name, self.categories[at - width], errors)
                )
        categories = tuple(
            _as_text(self.numbers[:, at]) if at < width else self.categories[at - width]
            for at in positions[split:]
        )
        return FlowBatch(schema, numbers, categories, self.context, self.ids), errors

    def strictly(self, schema: Schema) -> FlowBatch:
        """Like `conform`, where one bad flow fails them all."""
        flows, errors = self.conform(schema)
        if errors:
            raise BadInput(f"flow {min(errors) + 1}: {errors[min(errors)]}")
        return flows

    def fingerprints(self) -> NDArray[np.int64]:
        """A hash of each flow's features. The store keeps them, so it must never change."""
        # One NaN and one zero, whatever their bits were.
        tidy = np.where(np.isnan(self.numbers), np.float32("nan"), self.numbers + np.float32(0))
        words = [*tidy.view(np.uint32).T, *(c.map(_hash, 0, np.uint64) for c in self.categories)]
        state = np.zeros(len(self), np.uint64)
        for word in words:
            state = (state + word + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
            state ^= state >> np.uint64(29)
        return state.view(np.int64)


_SPELLINGS = {"": "nan", "true": "1", "false": "0"}
_positions = lru_cache(maxsize=64)(Schema.positions_in)


def _hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little")


def number_text(value: float) -> str:
    """How a number reads as a category: 6.0 is "6"."""
    return np.format_float_positional(value, trim="-")


def _as_text(numbers: NDArray[np.float32]) -> TextColumn:
    values, codes = np.unique(numbers, return_inverse=True)
    codes[np.isnan(numbers)] = -1
    return TextColumn(codes.astype(np.int32), [number_text(value) for value in values])


def _as_numbers(name: str, column: TextColumn, errors: FlowErrors) -> NDArray[np.float32]:
    unreadable = set()

    def parse(text: str) -> float:
        try:
            return float(_SPELLINGS.get(fold(text), text))
        except ValueError:
            unreadable.add(text)
            return math.nan

    with np.errstate(over="ignore"):
        numbers = column.map(parse, math.nan, np.float32)
    if unreadable:
        for row in np.flatnonzero(column.map(unreadable.__contains__, False, bool)).tolist():
            text = column.values[column.codes[row]][:40]
            errors.setdefault(row, f'the feature "{name}" must be a number, not "{text}"')
    return numbers
