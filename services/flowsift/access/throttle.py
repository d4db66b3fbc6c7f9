"""Limits failed sign-ins by address, without locking out those who share it and are signed in."""

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from flowsift.access.roles import digest
from flowsift.flows.errors import Overloaded, Unauthenticated
from flowsift.monitoring.metrics import FAILED_SIGN_INS

BURST = 30
PER_SECOND = 1
REMEMBERED = 10_000
log = logging.getLogger(__name__)


class Throttle:
    """Only a secret not seen before counts: a probe that repeats a revoked one guesses nothing."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._seen: OrderedDict[str, None] = OrderedDict()
        self._clear_at: OrderedDict[str, float] = OrderedDict()

    @contextmanager
    def attempt(self, peer: str, secret: str) -> Iterator[None]:
        """Wraps the check of a secret. Past the limit, the check is not made."""
        key = digest(secret)
        is_guess = bool(secret) and key not in self._seen
        if is_guess:
            self.charge(peer)
        with self._lock:
            _remember(self._seen, key, None)
        try:
            yield
        except Unauthenticated:
            FAILED_SIGN_INS.inc()
            if is_guess:
                log.warning("a wrong token came from %s", peer)
                is_guess = False
            raise
        finally:
            with self._lock:
                if is_guess and peer in self._clear_at:
                    self._clear_at[peer] -= 1 / PER_SECOND

    def charge(self, peer: str) -> None:
        """Counts one guess."""
        with self._lock:
            now = self._clock()
            clear_at = max(self._clear_at.get(peer, now), now) + 1 / PER_SECOND
            if clear_at - now > BURST / PER_SECOND:
                FAILED_SIGN_INS.inc()
                raise Overloaded(f"too many failed sign-ins from {peer}: wait a moment")
            _remember(self._clear_at, peer, clear_at)


def _remember(recent: OrderedDict[str, Any], key: str, value: object) -> None:
    recent[key] = value
    recent.move_to_end(key)
    if len(recent) > REMEMBERED:
        recent.popitem(last=False)
