"""Where cells run: in local processes, or as actors on a Ray cluster."""

import multiprocessing
import os
import signal
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import partial
from multiprocessing.connection import Connection
from threading import Thread
from urllib.parse import urlsplit

from joblib import cpu_count

from flowsift.flows.errors import BadInput, Unavailable
from flowsift.study.cells import CellRunner, Records
from flowsift.study.experiment import Experiment
from flowsift.study.grid import Cell

Worker = Callable[[Cell], Future[Records]]
Experiments = Mapping[str, Experiment]

_runner: CellRunner


def run_cells(cells: Sequence[Cell], workers: Sequence[Worker]) -> Iterator[tuple[Cell, Records]]:
    """Yields cells as they end. A family stays with one worker, which remembers its fits."""
    families: dict[Cell, list[Cell]] = {}
    for cell in cells:
        families.setdefault(cell.family(), []).append(cell)
    unclaimed = iter(families.values())
    running: dict[Future[Records], tuple[Worker, list[Cell]]] = {}

    def start(worker: Worker, family: list[Cell]) -> None:
        if family := family or next(unclaimed, []):
            running[worker(family[0])] = worker, family

    for worker in workers:
        start(worker, [])
    while running:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            worker, (cell, *rest) = running.pop(future)
            yield cell, future.result()
            start(worker, rest)


@contextmanager
def local_workers(experiments: Experiments, jobs: int | None, most: int) -> Iterator[list[Worker]]:
    spawn = multiprocessing.get_context("spawn")
    lifeline, held = spawn.Pipe(duplex=False)
    with ExitStack() as stack:
        workers: list[Worker] = []
        for _ in range(min(jobs or cpu_count(), most)):
            process = stack.enter_context(ProcessPoolExecutor(1, spawn, _follow, (lifeline,)))
            process.submit(_load, experiments)
            workers.append(partial(_submit, process))
        stack.enter_context(held)
        try:
            yield workers
        except BrokenExecutor:
            raise Unavailable(
                "a worker process died, perhaps for lack of memory. Run the study again, with "
                "fewer --jobs: finished cells are kept"
            ) from None


def _follow(lifeline: Connection) -> None:
    """Ends this worker, even within a cell, when the study closes the pipe or is killed."""

    def watch() -> None:
        lifeline.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the study's to handle
    Thread(target=watch, daemon=True).start()


def _submit(process: ProcessPoolExecutor, cell: Cell) -> Future[Records]:
    return process.submit(_run, cell)


def _load(experiments: Experiments) -> None:
    global _runner
    _runner = CellRunner(experiments)


def _run(cell: Cell) -> Records:
    return _runner.run(cell)


@contextmanager
def ray_workers(
    address: str, experiments: Experiments, jobs: int | None, most: int
) -> Iterator[list[Worker]]:
    """The flows travel to the cluster, whose nodes need flowsift but not the files."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise BadInput("--ray needs Ray: install flowsift[ray]") from None
    try:
        if address != "auto":  # Ray itself would try a wrong address for minutes
            url = urlsplit(address if "://" in address else f"//{address}")
            if not url.hostname or not url.port:
                raise BadInput(f'--ray takes HOST:PORT, ray://HOST:PORT or auto, not "{address}"')
            socket.create_connection((url.hostname, url.port), timeout=10).close()
        ray.init(address, log_to_driver=False, logging_level="error")
    except (OSError, ValueError) as error:
        raise Unavailable(f"the Ray cluster at {address} is unavailable: {error}") from None
    try:
        count = min(jobs or most, most, max(1, int(ray.cluster_resources().get("CPU", 0))))
        actor = ray.remote(num_cpus=1, max_restarts=3, max_task_retries=3)(CellRunner)
        shared = ray.put(experiments)
        actors = [actor.remote(shared) for _ in range(count)]
        yield [lambda cell, on=on: on.run.remote(cell).future() for on in actors]  # type: ignore[misc]
    finally:
        ray.shutdown()
