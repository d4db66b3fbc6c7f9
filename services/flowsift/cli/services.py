"""`up` and `serve`."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from typing import Any

import click

from flowsift.cli.connection import Connection

SERVICES = {
    "inference": "flowsift.inference.server",
    "gateway": "flowsift.gateway.app",
    "trainer": "flowsift.trainer.service",
    "registry": "flowsift.tracking.server",
}
_OPTIONS = [
    click.option("--config", type=click.Path(), help="A TOML file [FLOWSIFT_HOME/flowsift.toml]."),
    click.option("--host", help="The address to listen on [127.0.0.1]."),
    click.option("--gateway-port", type=int, help="REST [8470]; 0 takes a free port."),
    click.option("--inference-port", type=int, help="gRPC [8471]."),
    click.option("--registry-port", type=int, help="The embedded MLflow [8472]."),
    click.option("--preset", help="The preset that new models start with [default]."),
]


def service_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@click.command()
@service_options
def up(**flags: Any) -> None:
    """Run all services on this machine."""
    from flowsift.cli.supervisor import running
    from flowsift.settings.service import load

    settings, stop = load(**flags), stop_signal()
    click.echo(f"starting flowsift in {settings.home.path}", err=True)
    with running(settings, stop) as supervisor:
        click.echo(addresses())
        supervisor.watch(stop)


@click.command()
@click.argument("service", type=click.Choice(list(SERVICES)))
@service_options
@click.option("--stop-with-stdin", is_flag=True, hidden=True)
def serve(service: str, stop_with_stdin: bool, **flags: Any) -> None:
    """Run one service."""
    stop = stop_signal()
    if stop_with_stdin:
        threading.Thread(target=_stop_at_end_of_input, args=(stop,), daemon=True).start()
    # The kernels use no BLAS, and idle BLAS threads spin on cores that Predict needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format=f"%(asctime)s {service} %(levelname)s %(message)s")
    logging.getLogger("flowsift").setLevel(logging.INFO)
    from flowsift.settings.mlflow import point_at_mlflow
    from flowsift.settings.service import load

    settings = load(**flags)
    point_at_mlflow(settings)
    import_module(SERVICES[service]).serve(settings, stop)
    # Threads may still be inside native code, where a normal exit can crash or hang.
    sys.stderr.flush()
    os._exit(0)


def stop_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under nohup, a hang-up is to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def addresses() -> str:
    connection = Connection()
    with connection.gateway() as gateway:
        return (
            "flowsift is ready\n"
            f"  sign in    {gateway.sign_in_link()}\n"
            f"  gateway    {gateway.url}\n"
            f"  inference  {connection.home.address('inference')}\n"
            f"  MLflow     {gateway.status().mlflow}\n"
            f"  ops token  {connection.home.token_file}"
        )


def _stop_at_end_of_input(stop: threading.Event) -> None:
    while os.read(0, 1024):
        pass
    stop.set()
    # Nobody is left to kill us if stopping hangs.
    threading.Timer(8, os._exit, [1]).start()
