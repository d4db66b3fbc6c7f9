"""Runs every service as a child process, restarts one that dies, and leaves none behind."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from flowsift.cli.connection import Connection
from flowsift.flows.errors import Conflict, FlowsiftError, Unavailable
from flowsift.settings.mlflow import is_embedded
from flowsift.settings.service import ServiceSettings

START_SECONDS = 180
STOP_SECONDS = 8
RESTART_SECONDS = 2


class Supervisor:
    def __init__(self, environment: Mapping[str, str], log: IO[bytes] | None) -> None:
        self._environment, self._log = environment, log
        self._children: dict[str, tuple[subprocess.Popen[bytes], float]] = {}

    def start(self, service: str) -> None:
        # The child stops when this pipe closes, so it goes even if we are killed outright.
        child = subprocess.Popen(
            [sys.executable, "-m", "flowsift.cli", "serve", service, "--stop-with-stdin"],
            stdin=subprocess.PIPE,
            stdout=self._log or sys.stderr,
            stderr=self._log,
            env=self._environment,
        )
        self._children[service] = (child, time.monotonic())

    def dead(self) -> list[str]:
        return [name for name, (child, _) in self._children.items() if child.poll() is not None]

    def watch(self, stop: threading.Event) -> None:
        while not stop.wait(0.2):
            for service in self.dead():
                child, started = self._children[service]
                # Ctrl-C reaches the children too, and may reach them first.
                if time.monotonic() - started > RESTART_SECONDS and not stop.wait(0.2):
                    print(f"the {service} stopped; restarting it", file=sys.stderr)
                    child.communicate()
                    self.start(service)

    def stop(self) -> None:
        for child, _ in self._children.values():
            child.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for child, _ in self._children.values():
            with suppress(subprocess.TimeoutExpired):
                child.wait(max(0, deadline - time.monotonic()))
            child.kill()
            child.communicate()


@contextmanager
def running(
    settings: ServiceSettings, stop: threading.Event, log: Path | None = None
) -> Iterator[Supervisor]:
    """Enters once every service is ready."""
    listening = ["registry"] * is_embedded() + ["inference", "gateway"]
    with ExitStack() as stack:
        stack.enter_context(exclusive(settings.home.folder("run") / "up.lock", settings.home.path))
        with ExitStack() as sockets:
            bound = {name: sockets.enter_context(settings.listen(name)) for name in listening}
            ports = {f"{name}_port": free.getsockname()[1] for name, free in bound.items()}
        environment = os.environ | settings.model_copy(update=ports).as_environment()
        supervisor = Supervisor(environment, stack.enter_context(log.open("ab")) if log else None)
        stack.callback(supervisor.stop)
        for service in (*listening, "trainer"):
            supervisor.start(service)
        deadline = time.monotonic() + START_SECONDS
        while problem := _not_ready():
            if stop.wait(0.2):
                raise SystemExit(130)
            if dead := supervisor.dead():
                cause = log.read_text(errors="replace")[-2_000:] if log else "see above"
                raise Unavailable(f"the {dead[0]} failed to start: {cause}")
            if time.monotonic() > deadline:
                raise Unavailable(f"not ready after {START_SECONDS} s: {problem}")
        yield supervisor


@contextmanager
def exclusive(lock: Path, home: Path) -> Iterator[None]:
    try:
        held = FileLock(lock).acquire(timeout=0)
    except Timeout:
        raise Conflict(f"flowsift is already running in {home}") from None
    with held:
        yield


def _not_ready() -> str | None:
    try:
        with Connection().gateway(timeout=5) as gateway:
            services = gateway.status().services
    except FlowsiftError as error:
        return str(error)
    waiting = [f"{name}: {', '.join(s.problems)}" for name, s in services.items() if not s.ready]
    return "; ".join(waiting) or None
