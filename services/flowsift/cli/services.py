"""`up` and `serve`."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import click

from flowsift.cli.connection import Connection
from flowsift.flows.errors import Unavailable

SERVICES = {
    "inference": "flowsift.inference.server",
    "gateway": "flowsift.gateway.operations",
    "trainer": "flowsift.trainer.service",
    "registry": "flowsift.tracking.server",
}
config_option = click.option(
    "--config", type=click.Path(), help="A TOML file [FLOWSIFT_HOME/flowsift.toml]."
)
_OPTIONS = [
    config_option,
    click.option("--host", help="The address to listen on [127.0.0.1]."),
    click.option("--gateway-port", type=int, help="REST [8470]; 0 takes a free port."),
    click.option("--inference-port", type=int, help="gRPC [8471]."),
    click.option("--registry-port", type=int, help="The embedded MLflow [8472]."),
    click.option("--monitor-port", type=int, help="/metrics, /livez and /readyz [off]."),
    click.option("--workers", type=int, help="Inference processes, which share its port [1]."),
    click.option("--preset", help="The preset that new models start with [default]."),
]
log = logging.getLogger(__name__)


def service_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@click.command()
@service_options
def up(**flags: Any) -> None:
    """Run all services on this machine."""
    from flowsift.cli.supervisor import running
    from flowsift.monitoring.logs import start_logging
    from flowsift.settings.service import load

    settings, stop = load(**flags), stop_signal()
    start_logging("up", settings)
    log.info("starting flowsift in %s", settings.home.path)
    with running(settings, stop) as supervisor:
        # A journal or a log collector must not be handed a link that signs its reader in.
        is_logged = settings.log_format == "json" or "JOURNAL_STREAM" in os.environ
        click.echo(addresses(with_link=sys.stdout.isatty() or not is_logged))
        supervisor.watch(stop)


@click.command()
@click.argument("service", type=click.Choice(list(SERVICES)))
@service_options
@click.option("--stop-with-stdin", is_flag=True, hidden=True)
@click.option("--worker", type=int, hidden=True)
@click.option("--inherited", type=int, hidden=True)
def serve(
    service: str, stop_with_stdin: bool, worker: int | None, inherited: int | None, **flags: Any
) -> None:
    """Run one service."""
    stop = stop_signal()
    if stop_with_stdin:
        threading.Thread(target=_stop_at_end_of_input, args=(stop,), daemon=True).start()
    # The kernels use no BLAS, and idle BLAS threads spin on cores that Predict needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # gRPC's core would write a line in its own format for each failed handshake.
    os.environ.setdefault("GRPC_VERBOSITY", "error")
    from flowsift.cli.supervisor import GRACE_SECONDS, run_workers
    from flowsift.monitoring.endpoint import start_monitor
    from flowsift.monitoring.logs import start_logging
    from flowsift.settings.mlflow import point_at_mlflow
    from flowsift.settings.service import load

    settings = load(**flags)
    start_logging(service, settings)
    patience = settings.drain_seconds + GRACE_SECONDS
    threading.Thread(target=_exit_if_stuck, args=(stop, patience), daemon=True).start()
    if service == "inference" and settings.workers > 1 and worker is None:
        return run_workers(settings, stop)
    point_at_mlflow(settings)
    if settings.monitor_port:
        start_monitor(settings.listen("monitor"), stop)
    given = {k: v for k, v in {"worker": worker, "inherited": inherited}.items() if v is not None}
    _insist(partial(import_module(SERVICES[service]).serve, settings, stop, **given), stop)
    # Threads may still be inside native code, where a normal exit can crash or hang.
    sys.stderr.flush()
    os._exit(0)


def stop_signal() -> threading.Event:
    """Python's handlers wait for the main thread, which sleeps on if another got the signal."""
    stop, (reader, writer) = threading.Event(), os.pipe()

    def listen() -> None:
        os.read(reader, 1)
        stop.set()

    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    threading.Thread(target=listen, daemon=True).start()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under nohup, a hang-up is to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    return stop


def addresses(with_link: bool = True) -> str:
    connection = Connection()
    with connection.gateway() as gateway:
        link = gateway.sign_in_link() if with_link else "`flowsift token link` prints a link"
        return (
            "flowsift is ready\n"
            f"  sign in    {link}\n"
            f"  gateway    {gateway.url}\n"
            f"  inference  {connection.home.address('inference')}\n"
            f"  MLflow     {gateway.status().mlflow}\n"
            f"  ops token  {connection.home.token_file}"
        )


def _insist(run: Callable[[], None], stop: threading.Event) -> None:
    """A service that needs the database to start waits for it."""
    said = None
    while not stop.is_set():
        try:
            return run()
        except Unavailable as error:
            if str(error) != said:
                log.warning("%s; waiting for it", said := str(error))
            stop.wait(1)
    return None


def _stop_at_end_of_input(stop: threading.Event) -> None:
    while os.read(0, 1024):
        pass
    stop.set()


def _exit_if_stuck(stop: threading.Event, seconds: float) -> None:
    """Nobody may be left to kill us."""
    stop.wait()
    threading.Event().wait(seconds)
    os._exit(1)
