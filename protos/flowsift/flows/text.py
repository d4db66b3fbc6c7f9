"""A column of text, coded so that work is done once for each distinct value."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

MAX_TEXT = 1_000
Rows = NDArray[np.integer[Any]] | NDArray[np.bool_] | slice


@dataclass(frozen=True, eq=False)
class TextColumn:
    """`codes` index `values`, and -1 is missing. Values may repeat, or go unused."""

    codes: NDArray[np.int32]
    values: Sequence[str]

    @staticmethod
    def of(texts: Iterable[str | None]) -> TextColumn:
        seen: dict[str, int] = {}
        codes = [-1 if text is None else seen.setdefault(text, len(seen)) for text in texts]
        return TextColumn(np.array(codes, np.int32), list(seen))

    @staticmethod
    def missing(count: int) -> TextColumn:
        return TextColumn(np.full(count, -1, np.int32), ())

    @staticmethod
    def concat(columns: Sequence[TextColumn]) -> TextColumn:
        seen: dict[str, int] = {}
        codes = [
            column.compact().map(lambda text: seen.setdefault(text, len(seen)), -1, np.int32)
            for column in columns
        ]
        return TextColumn(np.concatenate(codes), list(seen))

    def __len__(self) -> int:
        return len(self.codes)

    def map(self, convert: Callable[[str], Any], missing: Any, dtype: DTypeLike) -> NDArray[Any]:
        """`convert(text)` for each flow."""
        table: NDArray[Any] = np.array([*map(convert, self.values), missing], dtype)
        return table[self.codes]

    def take(self, rows: Rows) -> TextColumn:
        return TextColumn(self.codes[rows], self.values)

    def compact(self) -> TextColumn:
        """The same column, holding on to no unused value, and to no text past MAX_TEXT."""
        used, codes = np.unique(self.codes, return_inverse=True)
        gap = int(len(used) > 0 and used[0] < 0)
        values = [self.values[code][:MAX_TEXT] for code in used[gap:].tolist()]
        return TextColumn((codes - gap).astype(np.int32), values)

    def tolist(self) -> list[str | None]:
        return [None if code < 0 else self.values[code] for code in self.codes.tolist()]
