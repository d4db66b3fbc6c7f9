"""Reads a model's alert events from inference, for a terminal or a log shipper."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from flowsift.flows.errors import FlowsiftError
from flowsift.probe.link import Link

POLL_SECONDS = 1
OVERFLOW_SECONDS = 60
log = logging.getLogger(__name__)


@dataclass
class Feed:
    """`write` takes one event as a line of JSON. `done` hears the cursor once a page is written."""

    link: Link
    write: Callable[[str], None]
    probe: str = ""
    cursor: int = 0
    since: float = 0
    done: Callable[[int], None] = lambda _: None
    _overflow: tuple[int, float] = (0, -math.inf)

    def skip_the_past(self) -> None:
        """By the server's clock, which may differ from ours."""
        self.since = self.link.read_alerts(after=2**31 - 1).time

    def read(self, flush: bool = False, last: bool = False) -> None:
        while True:
            page = self.link.read_alerts(self.cursor, self.since, self.probe, flush)
            if not page.events:
                break
            for event in page.events:
                self.write(event)
            self.cursor, flush = page.cursor, False
            self.done(self.cursor)
        groups, reported_at = self._overflow
        due = last or time.monotonic() - reported_at > OVERFLOW_SECONDS
        if page.overflow_groups != groups and due:
            self.write(page.overflow_event)
            self._overflow = (page.overflow_groups, time.monotonic())

    def follow(self, stop: threading.Event) -> None:
        while not stop.wait(POLL_SECONDS):
            self.read()


@contextmanager
def alongside(feed: Feed, endless: bool) -> Iterator[None]:
    """Writes the alerts of the flows sent meanwhile: as they come, or at the end, fully counted."""
    stop = threading.Event()

    def follow() -> None:
        while not stop.is_set():
            try:
                feed.follow(stop)
            except FlowsiftError as error:
                log.warning("could not read alerts: %s", error)

    feed.skip_the_past()
    thread = threading.Thread(target=follow, daemon=True)
    if endless:
        thread.start()
    try:
        yield
    finally:
        stop.set()
    if endless:
        thread.join()
    feed.read(flush=True, last=True)
