"""What every text format provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flowsift.readers.block import Block

SAMPLE_LINES = 200


@dataclass(frozen=True)
class Head:
    """The first whole lines of a file."""

    file: str
    data: bytes
    # Whether a column's cells are needed as written, even if they look like numbers.
    is_text: Callable[[str], bool]

    @cached_property
    def lines(self) -> list[str]:
        return [line.decode(errors="replace") for line in self.data.splitlines()]

    def size_of(self, lines: int) -> int:
        return sum(map(len, self.data.splitlines(keepends=True)[:lines]))


class Parser(ABC):
    # Bytes before the first record.
    header_size = 0
    # The file does not name its columns, and nor does its format.
    nameless = False
    # Where these bytes start a line, another file with its own header begins.
    restart: bytes | None = None

    def whole(self, data: bytes, more: bool) -> int:
        """How many of these bytes are whole records. `more` says that the rest is at hand."""
        return whole_lines(data)

    @abstractmethod
    def parse(self, data: bytes, line: int) -> Block:
        """Whole records, the first of which is on `line`."""


def whole_lines(data: bytes) -> int:
    return data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1


def count_lines(data: bytes) -> int:
    """Line ends in `data`. NumPy counts several times faster than `bytes.count`."""
    letters = np.frombuffer(data, np.uint8)
    return int(np.count_nonzero(letters == 10) or np.count_nonzero(letters == 13))
