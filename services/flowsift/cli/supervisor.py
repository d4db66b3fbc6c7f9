"""Runs services as child processes, restarts one that dies, and leaves none behind."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from flowsift.cli.connection import Connection
from flowsift.flows.errors import Conflict, Unavailable
from flowsift.settings.mlflow import is_embedded
from flowsift.settings.service import ServiceSettings

START_SECONDS = 180
REMINDER_SECONDS = 30
# What a service gets to stop in, after its drain.
GRACE_SECONDS = 4
RESTART_SECONDS = 2
# In the order of their monitor ports. Inference is last, since each worker takes one.
ALL = ("gateway", "trainer", "registry", "inference")
log = logging.getLogger(__name__)


@dataclass
class _Child:
    service: str
    launch: Callable[[], subprocess.Popen[bytes]]

    def start(self) -> None:
        self.process, self.started = self.launch(), time.monotonic()


class Supervisor:
    def __init__(self, settings: ServiceSettings, output: IO[bytes] | None) -> None:
        self.settings, self._output = settings, output
        self._children: list[_Child] = []

    def start(self, service: str, options: Sequence[str], keep: Sequence[int]) -> None:
        """The child inherits the descriptors in `keep`."""
        command = [sys.executable, "-m", "flowsift.cli", "serve", service, "--stop-with-stdin"]
        environment = os.environ | self.settings.as_environment()

        def launch() -> subprocess.Popen[bytes]:
            # The child stops when this pipe closes, so it goes even if we are killed outright.
            return subprocess.Popen(
                [*command, *options],
                stdin=subprocess.PIPE,
                stdout=self._output or sys.stderr,
                stderr=self._output,
                env=environment,
                pass_fds=keep,
            )

        child = _Child(service, launch)
        child.start()
        self._children.append(child)

    def await_ready(self, find_problem: Callable[[], str | None], stop: threading.Event) -> None:
        started = reminded = time.monotonic()
        while problem := find_problem():
            if stop.wait(0.2):
                raise SystemExit(130)
            now, dead = time.monotonic(), self._dead()
            # An outage of the database or MLflow is no reason to take Predict down too.
            if (dead or now - started > START_SECONDS) and not self._serves_copies():
                what = f"the {dead[0].service} failed to start" if dead else f"not ready: {problem}"
                raise Unavailable(f"{what}. {self._last_words()}")
            self._revive(stop)
            if now - reminded > REMINDER_SECONDS:
                reminded = now
                log.warning("not ready yet: %s", problem)

    def watch(self, stop: threading.Event) -> None:
        while not stop.wait(0.2):
            self._revive(stop)

    def stop(self) -> None:
        for child in self._children:
            child.process.terminate()
        deadline = time.monotonic() + self.settings.drain_seconds + GRACE_SECONDS
        for child in self._children:
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(max(0, deadline - time.monotonic()))
            child.process.kill()
            child.process.communicate()

    def _dead(self) -> list[_Child]:
        return [child for child in self._children if child.process.poll() is not None]

    def _revive(self, stop: threading.Event) -> None:
        for child in self._dead():
            # Ctrl-C reaches the children too, and may reach them first.
            if time.monotonic() - child.started > RESTART_SECONDS and not stop.wait(0.2):
                log.warning("the %s stopped; restarting it", child.service)
                child.process.communicate()
                child.start()

    def _serves_copies(self) -> bool:
        runs = {child.service for child in self._children if child.process.poll() is None}
        return "inference" in runs and any(self.settings.home.folder("cache").glob("*.zip"))

    def _last_words(self) -> str:
        if self._output is None:
            return "The cause is above"
        return Path(self._output.name).read_text(errors="replace")[-2_000:]


@contextmanager
def supervising(
    settings: ServiceSettings, services: Sequence[str], output: Path | None = None
) -> Iterator[Supervisor]:
    """Starts the services. The supervisor's settings hold the ports that they took."""
    with ExitStack() as stack:
        bound = {s: stack.enter_context(settings.listen(s)) for s in services if s != "trainer"}
        ports = {f"{name}_port": free.getsockname()[1] for name, free in bound.items()}
        settings = settings.model_copy(update=ports)
        plan: list[tuple[str, list[str], list[int]]] = []
        for service in services:
            if service == "registry":
                # We keep this port, or during a restart another user could take it, be handed the
                # services' secret, and choose their champion.
                descriptor = bound[service].fileno()
                plan.append((service, [f"--inherited={descriptor}"], [descriptor]))
                continue
            if service in bound:
                bound[service].close()
            if service == "inference" and settings.workers > 1:
                stack.enter_context(settings.announce(service, settings.inference_port))
                plan += [(service, [f"--worker={n}"], []) for n in range(settings.workers)]
            else:
                plan.append((service, [], []))
        if settings.monitor_port:
            for port, (_, options, _) in enumerate(plan, settings.monitor_port):
                settings.model_copy(update={"monitor_port": port}).listen("monitor").close()
                options.append(f"--monitor-port={port}")
        supervisor = Supervisor(
            settings, stack.enter_context(output.open("ab")) if output else None
        )
        stack.callback(supervisor.stop)
        for child in plan:
            supervisor.start(*child)
        yield supervisor


@contextmanager
def running(
    settings: ServiceSettings, stop: threading.Event, log: Path | None = None
) -> Iterator[Supervisor]:
    """Enters once every service is ready."""
    services = [name for name in ALL if name != "registry" or is_embedded()]
    with (
        exclusive(settings.home.folder("run") / "up.lock", settings.home.path),
        supervising(settings, services, log) as supervisor,
    ):
        supervisor.await_ready(lambda: _not_ready(settings, services), stop)
        yield supervisor


def run_workers(settings: ServiceSettings, stop: threading.Event) -> None:
    with supervising(settings, ["inference"]) as supervisor:
        supervisor.watch(stop)


@contextmanager
def exclusive(lock: Path, home: Path) -> Iterator[None]:
    try:
        held = FileLock(lock).acquire(timeout=0)
    except Timeout:
        raise Conflict(f"flowsift is already running in {home}") from None
    with held:
        yield


def _not_ready(settings: ServiceSettings, services: Sequence[str]) -> str | None:
    # The heartbeats of a run that was killed would still say ready.
    if absent := [s for s in services if s != "trainer" and not settings.home.address(s)]:
        return f"waiting for {', '.join(absent)}"
    try:
        with Connection().gateway(timeout=5) as gateway:
            states = gateway.status().services
    except Unavailable as error:
        return str(error)
    if states["inference"].replicas < settings.workers:
        return "waiting for inference"
    waiting = [f"{name}: {', '.join(s.problems)}" for name, s in states.items() if not s.ready]
    return "; ".join(waiting) or None
