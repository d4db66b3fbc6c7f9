"""A stream's requests, kept until they are answered so that another replica can take over."""

import threading
from collections.abc import Iterator
from itertools import count

from flowsift.v1.inference_pb2 import PredictRequest


class Backlog:
    """gRPC reads `unanswered()` in a thread, and a broken call's thread may linger in `source`."""

    def __init__(self, source: Iterator[PredictRequest]) -> None:
        self.failure: Exception | None = None
        """What `source` raised. gRPC would swallow it and report UNKNOWN."""
        self._source, self._reading = source, threading.Lock()
        self._kept: dict[int, PredictRequest] = {}
        self._read = self._answered = 0

    def unanswered(self) -> Iterator[PredictRequest]:
        for position in count(self._answered):
            if position == self._read:
                self._read_up_to(position)
            if (request := self._kept.get(position)) is None:
                return
            yield request

    def note_answer(self) -> None:
        del self._kept[self._answered]
        self._answered += 1

    def _read_up_to(self, position: int) -> None:
        with self._reading:
            try:
                if position == self._read:
                    self._kept[position] = next(self._source)
                    self._read += 1
            except StopIteration:
                pass
            except Exception as error:
                self.failure = error
