"""Checks a call's token and finds it a place before its message is read, and counts it.

gRPC reads a unary call's message before the handler runs, so a silent stranger would hold a thread
and a loud one 64 MiB. Here every method takes a stream, which is the same on the wire.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import accumulate
from time import perf_counter_ns, time
from typing import Any, NoReturn

import grpc
from google.protobuf.message import DecodeError
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily

from flowsift.access.roles import admit, bearer, digest
from flowsift.access.throttle import Throttle
from flowsift.flows.errors import BadInput, FlowsiftError, Overloaded, Unavailable
from flowsift.inference.census import check_fields
from flowsift.inference.follower import Follower
from flowsift.monitoring.metrics import gauge

# Health checks and reflection, which need no token.
PUBLIC_CALLS = 16
# A message takes one more place for each 2**21 bytes, which bounds memory as well as waiting.
_PLACE_BITS = 21
# Bucket n counts calls of less than 2**n nanoseconds.
_BUCKETS = range(16, 35, 2)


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

    def leave(self) -> None:
        self.free.append(None)


class Doorman(grpc.ServerInterceptor):
    def __init__(self, follower: Follower, service: str, calls: int, streams: int) -> None:
        self._follower, self._prefix, self._throttle = follower, f"/{service}/", Throttle()
        self._rooms = {
            "calls": Room(calls, "calls"),
            "streams": Room(streams, "streams"),
            "public": Room(PUBLIC_CALLS, "calls without a token"),
            "strangers": Room(PUBLIC_CALLS, "unknown tokens"),
        }
        self.places = sum(room.size for room in self._rooms.values())
        self._handlers: dict[str, Any] = {}
        self._durations, self._nanoseconds = [0] * 64, 0
        self._failures: Counter[str] = Counter()

    def intercept_service(self, continuation: Callable[..., Any], details: Any) -> Any:
        if handler := self._handlers.get(details.method):
            return handler
        if handler := continuation(details):
            handler = self._guarded(handler, details.method.startswith(self._prefix))
            self._handlers[details.method] = handler
        return handler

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

    def _guarded(self, handler: Any, private: bool) -> Any:
        serialize = handler.response_serializer
        if handler.stream_stream:
            return grpc.stream_stream_rpc_method_handler(
                self._stream(handler, private), None, serialize
            )
        call: Any = self._unary(handler, private)
        if handler.unary_unary:
            return grpc.stream_unary_rpc_method_handler(call, None, serialize)
        # Health's Watch, which answers through a callback and holds no thread.
        call.experimental_non_blocking = True
        return grpc.stream_stream_rpc_method_handler(call, None, serialize)

    def _unary(self, handler: Any, private: bool) -> Callable[..., Any]:
        answer, parse = handler.unary_unary or handler.unary_stream, _parser(handler)
        room = self._rooms["calls" if private else "public"]

        def call(messages: Iterator[bytes], context: Any, *callback: Any) -> Any:
            held = 0
            try:
                if private:
                    self._check_token(context)
                room.enter()
                held = 1
                message = next(messages, b"")
                started = perf_counter_ns()
                while held <= len(message) >> _PLACE_BITS and held < room.size // 2:
                    room.enter()
                    held += 1
                response = answer(parse(message), context, *callback)
            except Exception as error:
                self._fail(error, context)
            finally:
                room.free += [None] * held
            if private:
                self._count(perf_counter_ns() - started)
            return response

        return call

    def _stream(self, handler: Any, private: bool) -> Callable[..., Any]:
        """A stream is read one message at a time, so its caller slows down instead of failing."""
        room, parse = self._rooms["streams" if private else "public"], _parser(handler)

        def call(messages: Iterator[bytes], context: Any) -> Iterator[Any]:
            started = 0

            def requests() -> Iterator[Any]:
                nonlocal started
                for message in messages:
                    started = perf_counter_ns()
                    yield parse(message)

            try:
                if private:
                    self._check_token(context)
                room.enter()
                try:
                    for response in handler.stream_stream(requests(), context):
                        if private:
                            self._count(perf_counter_ns() - started)
                        yield response
                finally:
                    room.leave()
            except Exception as error:
                self._fail(error, context)

        return call

    def _check_token(self, context: grpc.ServicerContext) -> None:
        """Roles, models and expiry are the servicer's to check, for each message."""
        follower = self._follower
        secret = bearer(str(dict(context.invocation_metadata()).get("authorization", "")))
        if digest(secret) in follower.catalog.callers:
            return
        if not follower.ready.is_set():
            raise Unavailable("inference is starting")
        strangers = self._rooms["strangers"]
        strangers.enter()
        try:
            with self._throttle.attempt(context.peer().rpartition(":")[0], secret):
                if secret:
                    follower.look_again()
                admit(follower.catalog.callers.get(digest(secret)), time())
        finally:
            strangers.leave()

    def _count(self, nanoseconds: int) -> None:
        self._durations[nanoseconds.bit_length()] += 1
        self._nanoseconds += nanoseconds

    def _fail(self, error: Exception, context: Any) -> NoReturn:
        if isinstance(error, DecodeError):
            error = BadInput("the request is not the protobuf message that this method takes")
        if isinstance(error, FlowsiftError):
            self._failures[error.grpc_status] += 1
            context.abort(grpc.StatusCode[error.grpc_status], str(error))
        # The servicer has ended the call with a status, or the caller has gone.
        self._failures[(context.code() or grpc.StatusCode.CANCELLED).name] += 1
        raise error


def _parser(handler: Any) -> Callable[[bytes], Any]:
    from_bytes = handler.request_deserializer
    kind = from_bytes(b"").DESCRIPTOR

    def parse(message: bytes) -> Any:
        if len(message) >> _PLACE_BITS:
            check_fields(message, kind)
        return from_bytes(message)

    return parse
