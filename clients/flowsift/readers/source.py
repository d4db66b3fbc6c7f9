"""Opens a file or standard input, unpacks it, and hands out its rows block by block."""

import gzip
import io
import math
import os
import select
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, cast

import pyarrow as pa

from flowsift.flows.errors import BadInput, NotFound
from flowsift.readers.block import Block, check_size
from flowsift.readers.formats import parquet, pcap
from flowsift.readers.splitter import Place, Splitter

STDIN = "-"
Stream = io.BufferedReader


def name_of(path: str | Path) -> str:
    return "standard input" if str(path) == STDIN else str(path)


def read_blocks(
    path: str | Path, is_text: Callable[[str], bool], limit: float = math.inf
) -> Iterator[Block | None]:
    """None says that the next block may be long in coming. `limit` is in bytes, once unpacked."""
    file = name_of(path)
    with unpacked(path) as stream:
        if stream.seekable() and stream.peek(4)[:4] not in pcap.MAGIC:
            check_size(file, limit, os.fstat(stream.fileno()).st_size)
        magic = stream.peek(4)[:4]
        if magic in parquet.MAGIC:
            yield from parquet.read(file, stream, limit)
        elif magic in pcap.MAGIC:
            with pcap.meter_file(file, stream) as flows:
                yield from pcap.as_captured(read_text(file, flows, is_text, limit))
        else:
            yield from read_text(file, stream, is_text, limit)


def read_text(
    file: str, stream: Stream, is_text: Callable[[str], bool], limit: float = math.inf
) -> Iterator[Block | None]:
    splitter, cells = Splitter(file, is_text, Place()), 0
    while True:
        parts, room, ended, more = [], splitter.room, False, True
        while room and more and not ended:
            parts.append(stream.read1(room))
            room -= len(parts[-1])
            ended, more = not parts[-1], _is_ready(stream)
        for block in splitter.feed(b"".join(parts), more, ended):
            cells += len(block) * len(block.columns)
            yield block
        check_size(file, limit, splitter.place.offset, splitter.place.line, cells)
        if ended:
            return
        if not more:
            yield None


@contextmanager
def unpacked(path: str | Path) -> Iterator[Stream]:
    """The file's bytes, out of gzip, zstd or a zip of one file if need be."""
    file = name_of(path)
    try:
        with ExitStack() as stack:
            stream = cast(
                Stream,
                sys.stdin.buffer if str(path) == STDIN else stack.enter_context(open(path, "rb")),  # noqa: PTH123
            )
            for magic, unpack in _PACKINGS.items():
                if stream.peek(4).startswith(magic):
                    stream = stack.enter_context(Stream(_Forward(unpack(file, stream))))
                    break
            yield stream
    except FileNotFoundError as error:
        raise NotFound(f"{file} does not exist") from error
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or error
        raise BadInput(f"{file} cannot be read: {cause}") from error


class _Forward(io.RawIOBase):
    """Hides a decompressor's seeking and file descriptor, which are not those of its output."""

    def __init__(self, source: Any) -> None:
        self._source = source

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return int(self._source.readinto(buffer))


def _is_ready(stream: Stream) -> bool:
    if isinstance(stream.raw, _Forward):
        return True
    return bool(select.select([stream], [], [], 0.01)[0])


def _unzip(file: str, stream: Stream) -> Any:
    archive = zipfile.ZipFile(stream if stream.seekable() else io.BytesIO(stream.read()))
    members = [
        name
        for name in archive.namelist()
        if not name.endswith(("/", ".DS_Store")) and not name.startswith("__MACOSX/")
    ]
    if "[Content_Types].xml" in members:
        raise BadInput(f"{file} is an Office document: save it as CSV")
    if len(members) != 1:
        raise BadInput(f"{file} holds {len(members)} files: unzip it and name one")
    try:
        return archive.open(members[0])
    except (RuntimeError, NotImplementedError) as error:
        raise BadInput(f"{file} cannot be unzipped: {error}") from error


_PACKINGS: dict[bytes, Callable[[str, Stream], Any]] = {
    b"\x1f\x8b": lambda _, stream: gzip.GzipFile(fileobj=stream),
    b"\x28\xb5\x2f\xfd": lambda _, stream: pa.CompressedInputStream(stream, "zstd"),
    b"PK\x03\x04": _unzip,
}
NOT_TEXT = (*_PACKINGS, *parquet.MAGIC, *pcap.MAGIC)
