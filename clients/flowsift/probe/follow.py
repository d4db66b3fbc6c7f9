"""Follows a log as it grows, through rotation, truncation and restarts of the probe."""

import logging
import os
import re
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

from flowsift.flows.errors import BadInput, FlowsiftError, NotFound
from flowsift.probe.checkpoint import Checkpoint
from flowsift.probe.source import IsText, Source
from flowsift.readers.block import Block
from flowsift.readers.exporters.exporter import Memory
from flowsift.readers.formats.parser import count_lines, whole_lines
from flowsift.readers.source import NOT_TEXT, unpacked
from flowsift.readers.splitter import CHUNK_BYTES, TAIL_BYTES, Place, Splitter

POLL_SECONDS = 0.1
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Mark:
    """A place in one file of the log. A rotated copy of that file is known by `place.tail`."""

    place: Place
    inode: int
    # When the file had last changed, while it was still the log. Later rotations are newer.
    modified: int

    def to_json(self) -> dict[str, Any]:
        texts = {"head": self.place.head.hex(), "tail": self.place.tail.hex()}
        return {**vars(self), "place": {**vars(self.place), **texts}}

    @staticmethod
    def from_json(saved: dict[str, Any]) -> Mark:
        place = saved["place"]
        texts = {key: bytes.fromhex(place[key]) for key in ("head", "tail")}
        return Mark(Place(**place | texts), saved["inode"], saved["modified"])


class FollowedLog(Source):
    def __init__(self, path: Path, checkpoint: Checkpoint, from_end: bool = False) -> None:
        if not path.parent.is_dir():
            raise NotFound(f"the folder of {path} does not exist")
        self._path, self._checkpoint = path, checkpoint
        saved, self._memory = checkpoint.load()
        if saved:
            self._mark = Mark.from_json(saved)
            log.info("resuming at line %d, from %s", self._mark.place.line, checkpoint.path)
        else:
            # Saved at once, since the log may rotate before the first verdict.
            self._mark = self._first_mark(from_end)
            checkpoint.save(self._mark.to_json(), {})
        self._committed = self._mark

    def restore(self) -> Memory:
        return self._memory

    def position(self) -> Mark:
        return self._mark

    def commit(self, position: Mark, memory: Memory) -> None:
        self._checkpoint.save(position.to_json(), memory)
        self._committed = position

    def lag(self) -> str:
        behind = 0
        with suppress(OSError):
            now, mark = self._path.stat(), self._committed
            same = now.st_ino == mark.inode and now.st_size >= mark.place.offset
            behind = now.st_size - mark.place.offset * same
        return f"{behind:,} bytes"

    def blocks(self, is_text: IsText) -> Iterator[Block | None]:
        finished = False
        while True:
            if (file := self._open()) is None:
                yield None
                time.sleep(POLL_SECONDS)
                continue
            with file:
                inode, place = os.fstat(file.fileno()).st_ino, self._mark.place
                start = place.offset - len(place.tail)
                same = os.pread(file.fileno(), len(place.tail), start) == place.tail
                if finished or inode != self._mark.inode or not (same and place.offset):
                    yield from self._catch_up(inode, finished, is_text)
                    self._mark = replace(self._mark, place=self._top(), inode=inode)
                finished = yield from self._tail(file, is_text)

    def _tail(self, file: BinaryIO, is_text: IsText) -> Generator[Block | None, None, bool]:
        """Reads until the file is replaced and finished (True), or truncated (False)."""
        splitter = Splitter(str(self._path), is_text, self._mark.place)
        read, seen = self._mark.place.offset, self._mark.place.tail
        while True:
            held, replaced = os.fstat(file.fileno()), False
            with suppress(FileNotFoundError):
                named = self._path.stat()
                if named.st_ino == held.st_ino:
                    modified = max(held.st_mtime_ns, self._mark.modified)
                    self._mark = replace(self._mark, modified=modified)
                # Until the new file has something in it, the writer may still use the old.
                replaced = named.st_ino != held.st_ino and named.st_size > 0
            # Reading the last bytes again shows a truncation, even if the file has regrown.
            room = splitter.room
            data = os.pread(file.fileno(), len(seen) + room, read - len(seen))
            if not data.startswith(seen):
                return False
            data, seen = data[len(seen) :], data[-TAIL_BYTES:]
            read, more = read + len(data), len(data) == room
            if data or replaced:
                yield from self._feed(splitter, data, more, last=replaced and not more)
            if replaced and not more:
                return True
            if not more:
                yield None
                time.sleep(POLL_SECONDS)

    def _catch_up(self, current: int, finished: bool, is_text: IsText) -> Iterator[Block]:
        """Reads what was rotated away unread: the rest of the marked file, then any later ones."""
        mark = self._mark
        with ExitStack() as stack:
            rest, later = None, []
            # All are opened now, since their names may move on while they are read.
            for path, status in self._rotated(current):
                with suppress(FlowsiftError):
                    if mark.place.offset and _holds(path, mark.place):
                        rest = rest or (path, status, stack.enter_context(unpacked(path)))
                    elif status.st_mtime_ns > mark.modified or status.st_ino == mark.inode:
                        later.append((path, status, stack.enter_context(unpacked(path))))
            if rest is None and not finished and mark.place.offset:
                log.warning(
                    "%s was truncated or replaced, and no copy is beside it: "
                    "if it went on past line %d, those flows have no verdict",
                    *(self._path, mark.place.line - 1),
                )
            for copy in [rest, *later] if rest else later:
                path, status, stream = copy
                place = mark.place if copy is rest else self._top()
                _skip(stream, place.offset)
                self._mark = Mark(place, status.st_ino, status.st_mtime_ns)
                splitter = Splitter(str(path), is_text, place)
                while data := stream.read(splitter.room):
                    yield from self._feed(splitter, data, more=True, last=False)
                yield from self._feed(splitter, b"", more=False, last=True)

    def _rotated(self, current: int) -> list[tuple[Path, os.stat_result]]:
        """Files beside the log that are named like conn.log.1 or conn.2027-01-04.log, by age."""
        stem, suffix = map(re.escape, (self._path.stem, self._path.suffix))
        pattern = rf"{stem}({suffix})?[._-](\d[\d._:T-]*|old|bak)({suffix})?(\.gz|\.zst)?"
        found = []
        for path in self._path.parent.iterdir():
            with suppress(OSError):
                inode = (status := path.stat()).st_ino
                if inode != current and (
                    inode == self._mark.inode or re.fullmatch(pattern, path.name)
                ):
                    found.append((path, status))
        return sorted(found, key=lambda pair: pair[1].st_mtime_ns)

    def _feed(self, splitter: Splitter, data: bytes, more: bool, last: bool) -> Iterator[Block]:
        for block in splitter.feed(data, more, last):
            self._mark = replace(self._mark, place=splitter.place)
            yield block

    def _top(self) -> Place:
        return Place(head=self._mark.place.head)

    def _open(self) -> BinaryIO | None:
        try:
            file = self._path.open("rb")
        except FileNotFoundError:
            return None
        except OSError as error:
            raise BadInput(f"{self._path} cannot be read: {error.strerror}") from error
        if os.pread(file.fileno(), 4, 0).startswith(NOT_TEXT):
            file.close()
            raise BadInput(f"{self._path} is not plain text, so it cannot be followed")
        return file

    def _first_mark(self, from_end: bool) -> Mark:
        """The end is the start of the last unfinished line, or of a file with no flow yet."""
        now = time.time_ns()
        if (file := self._open()) is None:
            log.info("waiting for %s to appear", self._path)
            return Mark(Place(), 0, now)
        with file:
            status, splitter = os.fstat(file.fileno()), Splitter(str(self._path), bool, Place())
            if not from_end or not list(splitter.feed(file.read(splitter.room))):
                return Mark(Place(), status.st_ino, now)
            offset, line = splitter.place.offset, splitter.place.line
            while size := whole_lines(data := os.pread(file.fileno(), CHUNK_BYTES, offset)):
                offset, line = offset + size, line + count_lines(data)
            tail = os.pread(file.fileno(), min(offset, TAIL_BYTES), max(offset - TAIL_BYTES, 0))
        return Mark(Place(offset, line, splitter.place.head, tail), status.st_ino, now)


def _holds(path: Path, place: Place) -> bool:
    with unpacked(path) as stream:
        _skip(stream, place.offset - len(place.tail))
        return stream.read(len(place.tail)) == place.tail


def _skip(stream: BinaryIO, size: int) -> None:
    if stream.seekable():
        stream.seek(size)
        return
    while size and (data := stream.read(min(size, CHUNK_BYTES))):
        size -= len(data)
