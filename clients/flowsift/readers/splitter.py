"""Cuts a stream of bytes into whole records and parses them, keeping count of where it is."""

import codecs
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from flowsift.flows.errors import BadInput, TooLarge
from flowsift.readers.block import Block, Rejected
from flowsift.readers.formats.detect import detect
from flowsift.readers.formats.parser import Head, Parser, count_lines, whole_lines

# Also the longest line.
CHUNK_BYTES = 4 * 2**20
TAIL_BYTES = 1024
_HEAD_BYTES = 2**18


@dataclass(frozen=True)
class Place:
    """All that is needed to go on reading a file."""

    offset: int = 0
    line: int = 1
    # The lines from which the format was told.
    head: bytes = b""
    # The last bytes before `offset`, by which the file can be known again.
    tail: bytes = b""


class Splitter:
    """A `place` at offset 0 may bring the head of the file before, for one that has no header."""

    def __init__(self, file: str, is_text: Callable[[str], bool], place: Place) -> None:
        self.place = place
        self._file, self._is_text = file, is_text
        self._parser = self._detect(place.head) if place.offset and place.head else None
        self._pending = b""
        self._overlong = False
        # Once glibc has freed a block this large, it reuses smaller ones. Otherwise it hands each
        # chunk back to the kernel, and faulting it in again costs a fifth of the probe's time.
        bytes(7 * CHUNK_BYTES)

    @property
    def room(self) -> int:
        """The most that the next `feed` should bring."""
        return CHUNK_BYTES - len(self._pending)

    def feed(self, data: bytes, more: bool = False, last: bool = False) -> Iterator[Block]:
        """`more`: further bytes are at hand. `last`: none will come, so a half line is whole."""
        self._pending += data
        if self._overlong:
            end = self._pending.find(b"\n") + 1
            self._advance(end or len(self._pending))
            self._overlong = not end
        while parser := self._parser or self._start(last):
            if last and not self._pending:
                # A file of only a header still has columns.
                yield parser.parse(b"\n", self.place.line)
            end = len(self._pending) if last else parser.whole(self._pending, more)
            restart = self._restart(parser, end)
            if end := end if restart is None else restart:
                records = self._pending[:end]
                ended = records.endswith((b"\n", b"\r"))
                block = parser.parse(records if ended else records + b"\n", self.place.line)
                self._advance(end)
                yield block
            if restart is None:
                break
            self._parser = None
        if self._parser and not self.room:
            cause = f"the line is longer than {CHUNK_BYTES // 2**20} MiB"
            rejected = [Rejected(self._file, self.place.line, cause)]
            self._advance(len(self._pending))
            self._overlong = True
            yield replace(self._parser.parse(b"\n", 0), rejected=rejected)

    def _start(self, last: bool) -> Parser | None:
        """Tells the format, once there is a record to tell it by."""
        # A writer that goes on after its log was truncated leaves zeros before its next line.
        text = self._pending.lstrip(b"\0") if self.place.head else self._pending
        self._advance(len(self._pending) - len(text.removeprefix(codecs.BOM_UTF8)))
        data = self._pending
        if not data.strip():
            self._advance(len(data))
            return None
        settled = last or not self.room
        size = len(data) if last or data.lstrip()[:1] == b"[" else whole_lines(data)
        if not size and settled:
            self._detect(data[:256] + b",")
            raise TooLarge(f"{self._file}: line 1 is longer than {CHUNK_BYTES // 2**20} MiB")
        head = data[: min(size, data.find(b"\n", _HEAD_BYTES) + 1 or size)]
        try:
            parser = self._detect(head)
        except BadInput:
            if settled:
                raise
            return None
        if parser.nameless and self.place.head:
            head, parser = self.place.head, self._detect(self.place.head)
        elif settled or head[parser.header_size :].strip(b"[ \r\n"):
            self._advance(parser.header_size)
        else:
            return None
        self.place, self._parser = replace(self.place, head=head), parser
        return parser

    def _detect(self, head: bytes) -> Parser:
        return detect(Head(self._file, head, self._is_text))

    def _restart(self, parser: Parser, end: int) -> int | None:
        # Searching for one byte is much faster, and usually settles it.
        if parser.restart and (first := self._pending.find(parser.restart[:1], 0, end)) >= 0:
            if self._pending.startswith(parser.restart):
                return 0
            return self._pending.find(b"\n" + parser.restart, max(first - 1, 0), end) + 1 or None
        return None

    def _advance(self, size: int) -> None:
        done, self._pending = self._pending[:size], self._pending[size:]
        offset, line = self.place.offset + size, self.place.line + count_lines(done)
        tail = (self.place.tail + done[-TAIL_BYTES:])[-TAIL_BYTES:]
        self.place = Place(offset, line, self.place.head, tail)
