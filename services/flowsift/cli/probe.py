"""`flowsift probe`."""

import hashlib
import logging
import math
import signal
import socket
import sys
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flowsift.cli.columns import column_options, report_rejected, start_without_pandas
from flowsift.cli.connection import Connection, connection_options, model_option
from flowsift.flows.errors import BadInput, TooLarge

if TYPE_CHECKING:
    from flowsift.probe.source import Source

# A file up to this size is read whole before it sets a new model's schema.
_SURVEY_BYTES = 64 * 2**20
_FILE_PATIENCE_SECONDS = 90
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("source")
@model_option
@click.option("--follow", "-f", is_flag=True, help="Keep reading as the log grows and rotates.")
@click.option("--from-end", is_flag=True, help="On the first run, skip what is already there.")
@click.option("--checkpoint", type=_FILE, help="Where to keep the place.  [default: in the home]")
@click.option("--context", "with_context", is_flag=True, help="Add addresses, times and so on.")
@click.option("--alerts", is_flag=True, help="Print alert groups, as ECS, and no verdicts.")
@click.option("--name", help="This probe's name on its flows.  [default: the host's]")
@column_options
@click.option("--group", help="Kafka: the consumer group.  [default: flowsift-MODEL]")
@click.option(
    "--kafka-config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Kafka: a file of librdkafka's KEY=VALUE settings.",
)
@click.option("--filter", "packet_filter", default="", help="Interface: a BPF packet filter.")
@click.option(
    "--idle-timeout",
    type=click.IntRange(1),
    default=120,
    show_default=True,
    help="Interface: seconds of silence that end a flow.",
)
@connection_options
def probe(
    connection: Connection,
    source: str,
    model: str,
    with_context: bool,
    alerts: bool,
    name: str | None,
    label: str | None,
    ignore: tuple[str, ...],
    keep: tuple[str, ...],
    **options: Any,
) -> None:
    """Print a verdict for each flow of SOURCE, one JSON line each, in order.

    SOURCE is a file, "-" for standard input, iface:NAME or kafka://HOST:PORT/TOPIC.
    A model that does not exist is created from the flows' columns.
    """
    start_without_pandas()
    from flowsift.probe.alerts import Feed, alongside
    from flowsift.probe.link import Link
    from flowsift.probe.loop import Probe
    from flowsift.probe.output import verdict_lines
    from flowsift.readers import read_flows
    from flowsift.readers.layout import Choices

    log = logging.getLogger("flowsift.probe")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    endless = options["follow"] or source.startswith(("kafka://", "iface:"))
    with (
        suppress(*[KeyboardInterrupt] * endless),
        closing(_source(source, model, connection, **options)) as flows,
    ):
        sender = name or socket.gethostname()
        link = Link(lambda: connection.inference(sender), model, math.inf if endless else 0)
        schema = link.schema()
        if schema is None and not endless and _is_small_file(Path(source)):
            with suppress(TooLarge):
                table = read_flows(source, label, ignore, keep)
                if table.flows:
                    link.create(schema := table.flows.schema)
        link.patience = max(link.patience, _FILE_PATIENCE_SECONDS)
        output = (lambda *_: None) if alerts else verdict_lines(sys.stdout.buffer, with_context)
        running = Probe(flows, Choices(label, ignore, keep, schema), link, output, report_rejected)
        with alongside(Feed(link, click.echo, sender), endless) if alerts else nullcontext():
            running.run()
        if running.rejected and not running.flows:
            raise BadInput(f"no line of {source} could be read")
        log.info(f"{running.flows:,} flows, {running.rejected:,} lines rejected")


def _source(
    source: str,
    model: str,
    connection: Connection,
    follow: bool,
    from_end: bool,
    checkpoint: Path | None,
    group: str | None,
    kafka_config: Path | None,
    packet_filter: str,
    idle_timeout: int,
) -> Source:
    from flowsift.probe.source import File, Interface

    if source.startswith("iface:"):
        return Interface(source.removeprefix("iface:"), packet_filter, idle_timeout)
    if packet_filter:
        raise click.UsageError("--filter is for iface:NAME")
    path = Path(source)
    if source == "-" or path.is_fifo() or not (follow or source.startswith("kafka://")):
        if from_end or checkpoint:
            raise click.UsageError("--from-end and --checkpoint need --follow and a file, or Kafka")
        return File(source)

    from flowsift.probe.checkpoint import Checkpoint
    from flowsift.probe.follow import FollowedLog

    if source.startswith("kafka://"):
        from flowsift.probe.kafka import Topic, read_settings

        settings = read_settings(kafka_config) if kafka_config else None
        kept = Checkpoint(checkpoint) if checkpoint else None
        return Topic(source, group or f"flowsift-{model}", from_end, settings, kept)
    key = hashlib.sha256(f"{model} {path.absolute()}".encode(errors="replace")).hexdigest()[:16]
    default = connection.home.path / "probes" / f"{path.name}-{key}.npz"
    return FollowedLog(path, Checkpoint(checkpoint or default), from_end)


def _is_small_file(path: Path) -> bool:
    return path.is_file() and path.stat().st_size <= _SURVEY_BYTES
