"""A TCP relay on loopback that springs a trap at a chosen point of a conversation."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field


@dataclass
class Trap:
    """Springs once, when one connection has sent `signs` in order.

    With `delivered`, the server has answered the last of them; without, it never gets it. The
    client hears no answer either way, unless `action` returns true.
    """

    signs: tuple[bytes, ...]
    delivered: bool
    action: Callable[[str], object]
    sprung: threading.Event = field(default_factory=threading.Event)
    claim: threading.Lock = field(default_factory=threading.Lock)

    def spring(self, client: str) -> object:
        try:
            return self.action(client)
        finally:
            self.sprung.set()


class Relay:
    """Stands between the process named `client` and the server at `target`."""

    def __init__(self, client: str, target: int) -> None:
        self.client, self._target = client, target
        self.trap: Trap | None = None
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                threading.Thread(target=self._converse, args=(near,), daemon=True).start()

    def _converse(self, near: socket.socket) -> None:
        with near, suppress(OSError), socket.create_connection(("127.0.0.1", self._target)) as far:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            armed: list[Trap] = []

            def answer() -> bool:
                return not armed or bool(armed.pop().spring(self.client))

            back = threading.Thread(target=_pump, args=(far, near, lambda _: answer()), daemon=True)
            back.start()
            watched, seen = None, 0

            def ask(data: bytes) -> bool:
                nonlocal watched, seen
                if (trap := self.trap) is not watched:
                    watched, seen = trap, 0
                if trap is None or seen == len(trap.signs) or trap.signs[seen] not in data:
                    return True
                seen += 1
                if seen < len(trap.signs) or not trap.claim.acquire(blocking=False):
                    return True
                if trap.delivered:
                    armed.append(trap)
                return trap.delivered or bool(trap.spring(self.client))

            _pump(near, far, ask)
            back.join()


def _pump(source: socket.socket, sink: socket.socket, passes: Callable[[bytes], bool]) -> None:
    with suppress(OSError):
        while (data := source.recv(2**16)) and passes(data):
            sink.sendall(data)
    for end in (source, sink):
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
