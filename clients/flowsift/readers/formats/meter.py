"""The process that runs NFStream and prints its flows as CSV."""

import argparse
import csv
import multiprocessing
import os
import queue
import sys
import threading
from collections.abc import Iterable
from typing import Any, TextIO

WAITING_FLOWS = 100_000


def relay(flows: Iterable[Any], out: TextIO, live: bool, room: int = WAITING_FLOWS) -> int:
    """Writes the flows, and returns how many it dropped: live capture never waits for `out`."""
    waiting: queue.Queue[list[Any] | None] = queue.Queue(room)

    def write() -> None:
        writer = csv.writer(out, lineterminator="\n")
        while (row := waiting.get()) is not None:
            writer.writerow(row)
            if waiting.empty():
                out.flush()
        out.flush()

    writing = threading.Thread(target=write, daemon=True)
    writing.start()
    dropped = 0
    for at, flow in enumerate(flows):
        if not at:
            waiting.put(flow.keys())
        try:
            waiting.put(flow.values(), block=not live)
        except queue.Full:
            dropped += 1
            if dropped == 1 or dropped % 10_000 == 0:
                print(f"capture is ahead of Predict: {dropped:,} flows dropped", file=sys.stderr)
    waiting.put(None)
    writing.join()
    return dropped


def _stop_with_parent() -> None:
    os.read(0, 1)
    for child in multiprocessing.active_children():
        child.kill()
    os._exit(0)


def main() -> None:
    from nfstream import NFStreamer

    parser = argparse.ArgumentParser()
    parser.add_argument("source")
    parser.add_argument("--live", action="store_true")
    parser.add_argument("--filter")
    parser.add_argument("--idle", type=int, default=120)
    options = parser.parse_args()
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        flows = NFStreamer(
            options.source,
            bpf_filter=options.filter or None,
            idle_timeout=options.idle,
            statistical_analysis=True,
            # Several meters would hand over a file's flows in another order each time.
            n_meters=0 if options.live else 1,
        )
        with open(1, "w", encoding="utf-8", errors="replace", closefd=False) as out:
            relay(flows, out, options.live)
    except ValueError as error:
        sys.exit(f"NFStream: {error}")


if __name__ == "__main__":
    main()
