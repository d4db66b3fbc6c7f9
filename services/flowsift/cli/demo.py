"""`demo`."""

import os
import shutil
import signal
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from flowsift.cli.columns import column_options, report_rejected
from flowsift.cli.connection import Connection, json_option
from flowsift.cli.output import echo_json
from flowsift.cli.services import addresses, stop_signal
from flowsift.cli.versions import echo_history


@click.command()
@click.option("--data", metavar="FILE", help="Labelled flows [built-in synthetic traffic].")
@column_options
@click.option("--once", is_flag=True, help="Stop the services at the end.")
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True)
@click.option("--budget", type=click.IntRange(1), default=400, help="The most labels to ask [400].")
@click.option("--preset", default="default", help="default, heal or dietz.")
@click.option("--benign", multiple=True, metavar="CLASS", help="Alert on every other class.")
@json_option
def demo(
    data: str | None,
    label: str | None,
    ignore: tuple[str, ...],
    keep: tuple[str, ...],
    once: bool,
    seed: int,
    budget: int,
    preset: str,
    benign: tuple[str, ...],
    as_json: bool,
) -> None:
    """Run the real services with a simulated probe and analyst."""
    from flowsift.cli.supervisor import running
    from flowsift.demo import script, synthetic
    from flowsift.readers import read_flows
    from flowsift.settings.service import load

    if data:
        table = read_flows(data, label, ignore, keep)
        report_rejected(table)
        cast = script.cast(table.flows, table.labels, seed)
    else:
        _say("using built-in synthetic traffic; --data FILE takes real flows")
        cast = script.cast(*synthetic.traffic(seed), seed)
    stop = stop_signal()
    with ExitStack() as stack:
        home = _own_home(stack, once)
        settings = load(gateway_port=0, inference_port=0, registry_port=0, preset=preset)
        _say("starting inference, gateway, trainer and MLflow")
        supervisor = stack.enter_context(running(settings, stop, home / "services.log"))
        gateway = stack.enter_context(Connection().gateway())
        inference = stack.enter_context(Connection().inference("demo"))
        # While the script runs, a signal unwinds it, which stops the services.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        show = script.Script(cast, gateway, inference, seed, budget, _say)
        result = show.run()
        echo_history(result.versions, err=as_json)
        click.echo(
            f"\n{result.labels_used} labels; accuracy {result.test_accuracy:.4f} on "
            f"{len(cast.test):,} flows that neither trainer nor gate saw",
            err=as_json,
        )
        if as_json:
            echo_json(result.summary() | {"data": data or "synthetic"})
        if not once:
            stop = stop_signal()
            show.hand_over(benign if data else ["benign"])
            _say(f"\n{addresses()}\nReviews are waiting for you. Ctrl-C stops the services.")
            supervisor.watch(stop)


def _own_home(stack: ExitStack, temporary: bool) -> Path:
    """The demo never touches a real deployment's state, database or MLflow."""
    from flowsift.cli.supervisor import exclusive
    from flowsift.settings.home import Home

    if temporary:
        home = Path(stack.enter_context(TemporaryDirectory(prefix="flowsift-demo-")))
    else:
        real = Home.default()
        home = real.demo.path
        stack.enter_context(exclusive(real.folder("run") / "demo.lock", home))
        if (home / "services.log").exists():
            shutil.rmtree(home)
    for name in list(os.environ):
        if name.startswith(("FLOWSIFT_", "MLFLOW_TRACKING_", "MLFLOW_REGISTRY_")):
            del os.environ[name]
    os.environ["FLOWSIFT_HOME"] = str(home)
    return home


def _say(text: str) -> None:
    click.echo(text, err=True)
