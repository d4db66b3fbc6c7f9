"""Packets, metered into flows by NFStream.

It runs as a process of its own (`meter`), because it forks and gRPC does not survive that.
"""

import io
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import cast

from flowsift.flows.errors import BadInput
from flowsift.readers.block import Block

# pcap in both byte orders, with micro- and nanoseconds; pcapng.
MAGIC = tuple(map(bytes.fromhex, ["d4c3b2a1", "a1b2c3d4", "4d3cb2a1", "a1b23c4d", "0a0d0d0a"]))


@contextmanager
def meter(name: str, arguments: list[str]) -> Iterator[io.BufferedReader]:
    """The flows of a capture file or an interface, as NFStream's CSV."""
    if find_spec("nfstream") is None:
        raise BadInput(f"reading packets from {name} needs NFStream: install flowsift[pcap]")
    command = [sys.executable, "-m", "flowsift.readers.formats.meter", *arguments]
    # The meter stops when its standard input closes, so it never outlives this process.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        yield cast(io.BufferedReader, process.stdout)
        if process.wait():
            raise BadInput(f"NFStream could not read packets from {name}")


@contextmanager
def meter_file(file: str, stream: io.BufferedReader) -> Iterator[io.BufferedReader]:
    with tempfile.NamedTemporaryFile(suffix=".pcap") as copy:
        # NFStream takes only the path of a plain file.
        if not (plain := stream.seekable() and stream is not sys.stdin.buffer):
            shutil.copyfileobj(stream, copy)
            copy.flush()
        with meter(file, ["--", file if plain else copy.name]) as flows:
            yield flows


def as_captured(blocks: Iterator[Block | None]) -> Iterator[Block | None]:
    """Numbers the flows from 1, as there are no lines to point to."""
    for block in blocks:
        if block is not None:
            origin = replace(block.origin, format="pcap")
            block = replace(block, origin=origin, lines=block.lines - 1)
        yield block
