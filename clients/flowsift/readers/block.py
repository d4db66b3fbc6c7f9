"""Some rows of a file as named columns, before any column has a role."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from flowsift.flows.errors import TooLarge
from flowsift.flows.schema import MAX_COLUMNS, fold
from flowsift.readers import cells

Lines = NDArray[np.int64]


class Rejected(NamedTuple):
    file: str
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}"


@dataclass(frozen=True)
class Origin:
    """What a file's format says about its columns."""

    file: str
    format: str
    # Records leave out what is unset, so an absent column is no error.
    sparse: bool = False
    decimal: str = ""
    kinds: Mapping[str, str] = field(default_factory=dict)
    label: str | None = None


@dataclass(frozen=True, eq=False)
class Block:
    """Reading a column notes its unreadable cells in `faults`, and `sound` drops their rows."""

    origin: Origin
    columns: Mapping[str, pa.Array]
    lines: Lines
    rejected: Sequence[Rejected] = ()
    faults: dict[int, str] = field(default_factory=dict)

    @staticmethod
    def concat(blocks: Sequence[Block]) -> Block:
        columns = {}
        for name in dict.fromkeys(name for block in blocks for name in block.columns):
            parts = [block.column(name) for block in blocks]
            kinds = {part.type for part in parts if part.null_count < len(part)}
            if len(kinds) > 1 and kinds != {pa.int64(), pa.float64()}:
                parts, kinds = [cells.to_strings(part) for part in parts], {pa.string()}
            kind = kinds.pop() if len(kinds) == 1 else pa.float64()
            columns[name] = pa.concat_arrays([part.cast(kind, safe=False) for part in parts])
        lines = np.concatenate([block.lines for block in blocks])
        return Block(blocks[0].origin, columns, lines, [r for b in blocks for r in b.rejected])

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def _names(self) -> dict[str, str]:
        return {fold(name): name for name in self.columns}

    def find(self, name: str) -> str | None:
        """The file's spelling of a column's name."""
        return self._names.get(fold(name))

    def has(self, *names: str) -> bool:
        return all(self.find(name) is not None for name in names)

    def column(self, name: str) -> pa.Array:
        found = self.find(name)
        return pa.nulls(len(self)) if found is None else self.columns[found]

    def numbers(self, name: str) -> cells.Floats:
        numbers, unreadable = cells.to_numbers(self.column(name), self.origin.decimal)
        self._note(name, unreadable, "a number such as 1234.5")
        return numbers

    def seconds(self, name: str) -> cells.Floats:
        seconds, unreadable = cells.to_seconds(self.column(name))
        self._note(name, unreadable, "a time in ISO 8601 or in seconds since 1970")
        return seconds

    def with_columns(self, columns: Mapping[str, pa.Array | cells.Floats]) -> Block:
        """Adds columns, or replaces those of the same name."""
        arrays = {
            self.find(name) or name: pa.array(column, from_pandas=True)
            if isinstance(column, np.ndarray)
            else column
            for name, column in columns.items()
        }
        return replace(self, columns={**self.columns, **arrays})

    def select(self, names: Iterable[str]) -> Block:
        return replace(self, columns={name: self.column(name) for name in names})

    def take(self, rows: cells.Mask | slice) -> Block:
        """Call it on a block with no faults, since they are noted by position."""
        columns = {
            name: column[rows] if isinstance(rows, slice) else column.filter(rows)
            for name, column in self.columns.items()
        }
        return Block(self.origin, columns, self.lines[rows], self.rejected)

    def sound(self) -> Block:
        if not self.faults:
            return self
        keep = np.ones(len(self), bool)
        keep[list(self.faults)] = False
        file = self.origin.file
        faults = [Rejected(file, int(self.lines[row]), why) for row, why in self.faults.items()]
        return replace(self.take(keep), rejected=sorted([*self.rejected, *faults]))

    def _note(self, name: str, unreadable: cells.Mask | None, wanted: str) -> None:
        if unreadable is not None:
            texts = self.column(name).filter(unreadable).to_pylist()
            for row, text in zip(np.flatnonzero(unreadable).tolist(), texts, strict=True):
                self.faults.setdefault(row, f'"{name}" must be {wanted}, not {str(text)[:40]!r}')


def check_width(file: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise TooLarge(f"{file} has more than {MAX_COLUMNS:,} columns")


def check_size(file: str, limit: float, size: int, lines: int = 0, cells: int = 0) -> None:
    """Short lines take far more room in memory than in the file."""
    if max(size, 100 * lines + 8 * cells) > limit:
        raise TooLarge(
            f"{file} unpacks to more than {limit / 2**30:g} GiB, the most that is read at once: "
            "split it or take a sample. `flowsift probe` has no such limit"
        )


def flat_columns(table: pa.Table) -> dict[str, pa.Array]:
    """One array for each column. A nested field is named by its path, as in "flow.start"."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    arrays = (c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns)
    return dict(zip(distinct_names(table.column_names), arrays, strict=True))


def distinct_names(header: Iterable[str]) -> list[str]:
    """Names blank and repeated columns as pandas does, so a file that it saved reads the same."""
    names: dict[str, str] = {}
    for at, cell in enumerate(header):
        name = first = cells.tidy(cell) or f"Unnamed: {at}"
        copies = 0
        while fold(name) in names:
            copies += 1
            name = f"{first}.{copies}"
        names[fold(name)] = name
    return list(names.values())
