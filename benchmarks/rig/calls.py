"""Sends prepared gRPC requests as fast as they are answered, or at a set rate."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count, cycle

import grpc
import numpy as np


@dataclass(frozen=True)
class Target:
    """Requests and responses stay bytes, so that the client costs every server the same."""

    channel: grpc.Channel
    method: str
    requests: Sequence[bytes]
    metadata: tuple[tuple[str, str], ...] = ()
    streams: bool = False


def top_rate(target: Target, in_flight: int, seconds: float) -> float:
    """Calls a second. A stream has its calls in flight on one connection, one after the other."""
    started = time.perf_counter()
    deadline = started + seconds
    if target.streams:
        room = threading.Semaphore(in_flight)

        def requests() -> Iterator[bytes]:
            for request in cycle(target.requests):
                if not room.acquire() or time.perf_counter() > deadline:
                    return
                yield request

        call = target.channel.stream_stream(target.method)
        answered = sum(not room.release() for _ in call(requests(), metadata=target.metadata))
    else:
        call, numbers = target.channel.unary_unary(target.method), count()

        def caller(_: int) -> None:
            while time.perf_counter() < deadline:
                call(
                    target.requests[next(numbers) % len(target.requests)], metadata=target.metadata
                )

        with ThreadPoolExecutor(in_flight) as threads:
            list(threads.map(caller, range(in_flight)))
        answered = next(numbers)
    return answered / (time.perf_counter() - started)


def latencies(target: Target, rate: float, seconds: float) -> np.ndarray:
    """Milliseconds from when each call was due, so that a stall counts for all that it delays."""
    due = time.perf_counter() + 0.02 + np.arange(int(rate * seconds)) / rate
    answered = np.empty(len(due))

    def when_due(first: int, step: int) -> Iterator[tuple[int, bytes]]:
        for number in range(first, len(due), step):
            time.sleep(max(0, due[number] - time.perf_counter()))
            yield number, target.requests[number % len(target.requests)]

    if target.streams:
        call = target.channel.stream_stream(target.method)
        responses = call((request for _, request in when_due(0, 1)), metadata=target.metadata)
        for number, _ in enumerate(responses):
            answered[number] = time.perf_counter()
    else:
        call = target.channel.unary_unary(target.method)

        def caller(first: int) -> None:
            for number, request in when_due(first, 8):
                call(request, metadata=target.metadata)
                answered[number] = time.perf_counter()

        with ThreadPoolExecutor(8) as threads:
            list(threads.map(caller, range(8)))
    return 1_000 * (answered - due)
