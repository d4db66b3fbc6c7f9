"""Takes a call through: its token and a place before any message is read, then the answer."""

import logging
import os
from collections import Counter
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from itertools import accumulate
from time import perf_counter_ns, time

from google.protobuf.message import DecodeError
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily

from flowsift.access.roles import admit, bearer, digest
from flowsift.access.throttle import Throttle
from flowsift.flows.errors import BadInput, FlowsiftError, Overloaded, Unavailable
from flowsift.inference.census import check_fields
from flowsift.inference.follower import Follower
from flowsift.inference.methods import Method
from flowsift.inference.switchboard import Call, Steps
from flowsift.monitoring.metrics import gauge

# Health checks and reflection, which need no token.
PUBLIC_CALLS = 16
# A larger message is worth a change of threads: it then holds up no small one.
_INLINE_BYTES = 2**18
# A message takes one more place for each 2**21 bytes, which bounds memory as well as waiting.
_PLACE_BITS = 21
# Bucket n counts calls of less than 2**n nanoseconds.
_BUCKETS = range(16, 35, 2)
log = logging.getLogger(__name__)


class Room:
    """A number of places. A list's `pop` and `append` are atomic, and cost less than a lock."""

    def __init__(self, size: int, what: str) -> None:
        self.size, self.free = size, [None] * size
        self._full = f"inference is overloaded: it takes {size} {what} at a time. Try again"

    def enter(self) -> None:
        try:
            self.free.pop()
        except IndexError:
            raise Overloaded(self._full) from None

    def leave(self, places: int = 1) -> None:
        self.free += [None] * places


class Doorman:
    def __init__(
        self, follower: Follower, methods: Mapping[bytes, Method], calls: int, streams: int
    ) -> None:
        self._follower, self._methods, self._throttle = follower, methods, Throttle()
        self._rooms = {
            "calls": Room(calls, "calls"),
            "streams": Room(streams, "streams"),
            "public": Room(PUBLIC_CALLS, "calls without a token"),
            "strangers": Room(PUBLIC_CALLS, "unknown tokens"),
        }
        # Kernels gain nothing from more threads than cores. Waiting for the database does.
        self._working = ThreadPoolExecutor(min(os.cpu_count() or 1, 4))
        self._waiting = ThreadPoolExecutor(calls + PUBLIC_CALLS)
        self._durations, self._nanoseconds = [0] * 64, 0
        self._failures: Counter[str] = Counter()

    def answer(self, call: Call) -> Steps:
        """A stream is read one message at a time, so its caller slows down instead of failing."""
        if (method := self._methods.get(call.method)) is None:
            yield call.finish(None, "UNIMPLEMENTED", "there is no such method")
            return
        room = self._rooms["public" if method.public else "streams" if method.streams else "calls"]
        held, response, failure = 0, None, None
        try:
            key = digest(bearer(call.authorization))
            if not method.public and key not in self._follower.catalog.callers:
                yield from self._look_up(call, key)
            room.enter()
            held = 1
            if method.streams:
                while (message := (yield call.receive(after=response))) is not None:
                    response = yield from self._respond(method, message, key)
                response = None
            else:
                message = (yield call.receive()) or b""
                while held <= len(message) >> _PLACE_BITS and held < room.size // 2:
                    room.enter()
                    held += 1
                response = yield from self._respond(method, message, key)
        except Exception as error:
            failure = self._explain(error)
        finally:
            room.leave(held)
            message = None
        if failure:
            yield call.finish(None, *failure)
        elif method.then:
            yield from method.then(call, response or b"")
        else:
            yield call.finish(response)

    def metrics(self) -> Iterator[Metric]:
        below = list(accumulate(self._durations))
        buckets = [(f"{2**bits / 1e9:.3g}", below[bits]) for bits in _BUCKETS]
        yield HistogramMetricFamily(
            "flowsift_grpc_request_seconds",
            "Time from a message's arrival to its answer, for those that succeed.",
            [*buckets, ("+Inf", below[-1])],
            self._nanoseconds / 1e9,
        )
        failures = CounterMetricFamily(
            "flowsift_grpc_failures", "Calls that failed.", labels=["code"]
        )
        # Zeros too: Prometheus sees no increase in a series' first sample.
        for code in {"INTERNAL", "RESOURCE_EXHAUSTED", *self._failures}:
            failures.add_metric([code], self._failures[code])
        yield failures
        used = {name: 1 - len(room.free) / room.size for name, room in self._rooms.items()}
        yield gauge("grpc_occupancy", "The share of places that is taken.", "room", used)

    def _respond(
        self, method: Method, message: bytes, key: str
    ) -> Generator[Executor, bytes | None, bytes]:
        started, follower = perf_counter_ns(), self._follower
        if len(message) > _INLINE_BYTES:
            yield self._working
            if len(message) >> _PLACE_BITS:
                check_fields(message, method.request.DESCRIPTOR)
        request = method.request.FromString(message)
        if method.public:
            return bytes(method.answer(request, None).SerializeToString())
        self._require_ready()
        caller = admit(follower.catalog.callers.get(key), time())
        if method.waits or request.model not in follower.served:
            yield self._waiting
        response: bytes = method.answer(request, caller).SerializeToString()
        self._nanoseconds += (taken := perf_counter_ns() - started)
        self._durations[taken.bit_length()] += 1
        return response

    def _look_up(self, call: Call, key: str) -> Steps:
        """A token may be a moment old."""
        self._require_ready()
        strangers, secret = self._rooms["strangers"], bearer(call.authorization)
        strangers.enter()
        try:
            with self._throttle.attempt(call.host, secret):
                if secret:
                    yield self._waiting
                    self._follower.look_again()
                admit(self._follower.catalog.callers.get(key), time())
        finally:
            strangers.leave()

    def _require_ready(self) -> None:
        if not self._follower.ready.is_set():
            raise Unavailable("inference is starting")

    def _explain(self, error: Exception) -> tuple[str, str]:
        """A status and its text. A bug's own text must not reach the caller."""
        if isinstance(error, DecodeError):
            error = BadInput("the request is not the protobuf message that this method takes")
        if not isinstance(error, FlowsiftError):
            log.error("a call failed", exc_info=error)
            error = FlowsiftError("internal error: see the server's log")
        self._failures[error.grpc_status] += 1
        return error.grpc_status, str(error)
