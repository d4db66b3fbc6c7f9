"""Runs every gRPC call on one thread, straight off grpcio's completion queue.

`grpc.server` hands each call between threads three times, and `grpc.aio` twice, which costs several
times what a small Predict does. This file alone uses the binding under them, which is no public
API: pyproject.toml holds grpcio to the release that the tests ran on.
"""

import logging
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor
from typing import Any

import grpc
from grpc._cython import cygrpc  # type: ignore[attr-defined]

Operations = tuple[Any, ...]
Steps = Generator[Operations | Executor, bytes | None]
"""One call. It yields operations to wait for, or an executor on which to go on.

After a `receive` it is sent the message, or None at the end. It is closed if the caller goes.
"""

# Calls that wait behind a busy thread must be seen, or they could not be refused.
_ACCEPTING = 512
_ARRIVAL, _SHUTDOWN = object(), object()
log = logging.getLogger(__name__)


class Call:
    """Its methods make the operations that Steps yield."""

    __slots__ = ("_answering", "_call", "authorization", "method")

    def __init__(self, event: Any) -> None:
        self._call, self._answering = event.call, False
        self.method: bytes = event.call_details.method
        self.authorization = str(dict(event.invocation_metadata).get("authorization", ""))

    @property
    def host(self) -> str:
        return str(self._call.peer().decode().rpartition(":")[0])

    def receive(self, after: bytes | None = None) -> Operations:
        """The next message, after sending one."""
        return (cygrpc.ReceiveMessageOperation(0), *self._send(after))

    def finish(self, message: bytes | None, status: str = "OK", details: str = "") -> Operations:
        # Clients refuse a long status, and would report that instead.
        code, text = grpc.StatusCode[status].value[0], details[:1_500].encode(errors="replace")
        return (
            *self._send(message, always=True),
            cygrpc.SendStatusFromServerOperation(None, code, text, 0),
            cygrpc.ReceiveCloseOnServerOperation(0),
        )

    def send(self, message: bytes) -> Operations:
        return self._send(message)

    def until_gone(self) -> Operations:
        return (cygrpc.ReceiveCloseOnServerOperation(0),)

    def tell(self, message: bytes) -> None:
        """Sends a message beside the call's steps, from any thread."""
        self._call.start_server_batch(self._send(message), None)

    def advance(self, steps: Steps, message: bytes | None = None) -> None:
        try:
            step = steps.send(message)
        except StopIteration:
            return
        except Exception:
            log.exception("a call failed")
            self._call.cancel()
            return
        if isinstance(step, tuple):
            self._call.start_server_batch(step, (self, steps))
        else:
            step.submit(self.advance, steps)

    def _send(self, message: bytes | None, always: bool = False) -> Operations:
        sending = () if message is None else (cygrpc.SendMessageOperation(message, 0),)
        if self._answering or not (sending or always):
            return sending
        self._answering = True
        return (cygrpc.SendInitialMetadataOperation(None, 0), *sending)


class Switchboard:
    def __init__(self, answer: Callable[[Call], Steps], options: Sequence[tuple[str, int]]) -> None:
        self._answer, self._queue = answer, cygrpc.CompletionQueue()
        self._server = cygrpc.Server(tuple(options), False)
        self._server.register_completion_queue(self._queue)
        self._lock, self._stopping, self._stopped = threading.Lock(), False, threading.Event()

    def start(self, address: str, credentials: Any = None) -> None:
        """`credentials` are a `grpc.ServerCredentials`."""
        if not self._server.add_http2_port(
            address.encode(), credentials and credentials._credentials
        ):
            raise OSError(f"gRPC cannot listen on {address}")
        self._server.start()
        for _ in range(_ACCEPTING):
            self._accept()
        threading.Thread(target=self._run, name="switchboard", daemon=True).start()

    def stop(self, grace: float) -> None:
        """Takes no new call, and cancels those that outlast `grace` seconds."""
        with self._lock:
            if not self._stopping:
                self._stopping = True
                self._server.shutdown(self._queue, _SHUTDOWN)
        if not self._stopped.wait(grace):
            self._server.cancel_all_calls()
            self._stopped.wait(1)

    def _accept(self) -> None:
        with self._lock:
            if not self._stopping:
                self._server.request_call(self._queue, self._queue, _ARRIVAL)

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                # No name may hold the event while we wait: a shutdown ends with the last call.
                self._handle(self._queue.poll())
            except Exception:
                log.exception("a call was dropped")

    def _handle(self, event: Any) -> None:
        if event.tag is _SHUTDOWN:
            self._stopped.set()
        elif event.tag is _ARRIVAL:
            self._accept()
            if event.success:
                call = Call(event)
                call.advance(self._answer(call))
        elif event.tag:
            call, steps = event.tag
            if event.success:
                first = event.batch_operations[0]
                received = type(first) is cygrpc.ReceiveMessageOperation
                call.advance(steps, first.message() if received else None)
            else:
                steps.close()
