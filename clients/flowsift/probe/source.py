"""Where the probe's flows come from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

from flowsift.flows.errors import BadInput
from flowsift.readers.block import Block
from flowsift.readers.exporters.exporter import Memory
from flowsift.readers.formats import pcap
from flowsift.readers.source import name_of, read_blocks, read_text

IsText = Callable[[str], bool]


class Source(ABC):
    @abstractmethod
    def blocks(self, is_text: IsText) -> Iterator[Block | None]:
        """None says that nothing more is at hand, and comes before any wait."""

    def restore(self) -> Memory:
        """The memory that the last `commit` kept."""
        return {}

    def position(self) -> Any:
        """Just after the last block. None if there is no coming back to it."""
        return None

    def commit(self, position: Any, memory: Memory) -> None:  # noqa: B027
        """Every flow up to `position` has had its verdict written."""

    def lag(self) -> str | None:
        """How much is waiting for a verdict, with its unit."""
        return None

    def close(self) -> None:  # noqa: B027
        """Called after the last commit."""


class File(Source):
    """A file or a pipe, read once to its end."""

    def __init__(self, path: str) -> None:
        self._path = path

    def blocks(self, is_text: IsText) -> Iterator[Block | None]:
        empty = True
        for block in read_blocks(self._path, is_text):
            empty &= block is None
            yield block
        if empty:
            raise BadInput(f"{name_of(self._path)} is empty")


class Interface(Source):
    def __init__(self, name: str, packet_filter: str, idle_seconds: int) -> None:
        self._name, self._filter, self._idle_seconds = name, packet_filter, idle_seconds

    def blocks(self, is_text: IsText) -> Iterator[Block | None]:
        live = ["--live", "--filter", self._filter, "--idle", str(self._idle_seconds)]
        with pcap.meter(self._name, [*live, "--", self._name]) as flows:
            yield from pcap.as_captured(read_text(self._name, flows, is_text))
