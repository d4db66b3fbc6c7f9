"""`alerts`, `suppress` and `match`."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress as ignoring
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flowsift.cli.columns import report_rejected
from flowsift.cli.connection import Connection, connection_options, json_option, model_option
from flowsift.cli.output import echo_json, echo_table
from flowsift.flows.errors import BadInput, NotFound

if TYPE_CHECKING:
    from flowsift.flows.batch import FlowBatch
    from flowsift.flows.schema import Schema

ROTATED_FILES = 5


@click.command()
@model_option
@click.option("--follow", "-f", is_flag=True, help="Keep writing new alerts.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Append to a rotating file, going on where the last run stopped.",
)
@click.option("--rotate-mb", type=click.FloatRange(0, min_open=True), default=10, show_default=True)
@connection_options
def alerts(
    connection: Connection, model: str, follow: bool, out: Path | None, rotate_mb: float
) -> None:
    """Write a model's alert groups as Elastic Common Schema JSON, one a line."""
    from flowsift.probe.alerts import Feed
    from flowsift.probe.link import Link
    from flowsift.settings.home import write_private

    feed = Feed(Link(connection.inference, model, math.inf if follow else 0), click.echo)
    if out:
        place = out.with_name(f".{out.name}.{model}.cursor")
        feed.write = _rotating(out, int(rotate_mb * 2**20))
        feed.cursor = int(place.read_text()) if place.exists() else 0
        feed.done = lambda cursor: write_private(place, str(cursor).encode())
    feed.read(flush=not follow, last=not follow)
    if follow:
        with ignoring(KeyboardInterrupt):
            feed.follow(threading.Event())


@click.command()
@model_option
@click.option("--source", metavar="RANGE", help="An address, or a range such as 192.0.2.0/24.")
@click.option("--destination", metavar="RANGE")
@click.option("--port", type=int, help="The destination port.")
@click.option("--class", "label", metavar="CLASS")
@click.option("--days", type=float, default=7, show_default=True, help="When it expires.")
@click.option("--note", default="", help="Why.")
@click.option("--lift", type=int, metavar="ID", help="End a suppression now.")
@json_option
@connection_options
def suppress(
    connection: Connection, model: str, lift: int | None, as_json: bool, **rule: Any
) -> None:
    """Silence the alerts that meet every condition given, and list the suppressions in force."""
    from flowsift.client.alerts import AlertClient

    with connection.gateway() as gateway:
        client = AlertClient(gateway, model)
        if lift is not None:
            client.lift(lift)
        if any(rule[key] is not None for key in ("source", "destination", "port", "label")):
            client.suppress(**rule)
        rules = list(client.suppressions())[::-1]
    if as_json:
        return echo_json(rules)
    fields = ["id", "source", "destination", "port", "label", "flows", "created_by", "note"]
    rows = [[*(getattr(r, field) for field in fields), f"{r.expires_at:%F %R}"] for r in rules]
    return echo_table([*fields, "expires (UTC)"], rows)


@click.command()
@click.argument("known")
@click.argument("logs", nargs=-1, required=True)
@model_option
@click.option(
    "--most", type=click.IntRange(1), default=200, show_default=True, help="Flows for one line."
)
@json_option
@connection_options
def match(
    connection: Connection, known: str, logs: tuple[str, ...], model: str, most: int, as_json: bool
) -> None:
    """Label, or queue for review, the flows of LOGS that the table KNOWN names.

    A line of KNOWN has a uid, flow_id or community_id; or an address, source or destination, with
    optional times `from` and `to`. With a `label` it labels those flows, and without it asks for
    their review.
    """
    import numpy as np

    from flowsift.alerts.known import match, read_facts
    from flowsift.client.alerts import AlertClient
    from flowsift.flows.text import TextColumn

    facts = read_facts(known)
    with connection.gateway() as gateway:
        schema = None
        with ignoring(NotFound):
            schema = gateway.model(model).flow_schema
        found = match(facts, _flows(logs, schema), most)
        if found is None:
            raise BadInput(f"there are no flows in {', '.join(logs)}")
        names = TextColumn.of(fact.label for fact in facts).take(found.facts)
        given, labelled, requested = names.codes >= 0, 0, 0
        gateway.ensure_model(model, found.flows.schema)
        if given.any():
            labelled = gateway.import_flows(model, found.flows.take(given), names.take(given)).added
        if not given.all():
            requested = AlertClient(gateway, model).request_reviews(found.flows.take(~given))
    unmatched = [facts[at].line for at in np.flatnonzero(found.counts == 0)]
    result = {"labelled": labelled, "requested": requested, "disputed": found.disputed}
    if as_json:
        return echo_json(result | {"unmatched": len(unmatched), "unmatched_lines": unmatched})
    click.echo(f"added {labelled:,} labels and {requested:,} reviews to {model}")
    lines = ", ".join(map(str, unmatched[:20])) + ", ..." * (len(unmatched) > 20)
    click.echo(
        f"{len(unmatched):,} of {len(facts):,} lines matched no flow" + (lines and f": {lines}")
    )
    if found.disputed:
        click.echo(f"left out {found.disputed:,} flows that two lines label differently")
    return None


def _flows(logs: tuple[str, ...], schema: Schema | None) -> Iterator[FlowBatch]:
    """One reader for all, so that a window of flows runs on from one file into the next."""
    from flowsift.readers.layout import Choices
    from flowsift.readers.source import read_blocks
    from flowsift.readers.table import Reader

    choices = Choices(schema=schema)
    reader = Reader(choices)
    for log in logs:
        for block in read_blocks(log, choices.is_text):
            if block is not None:
                report_rejected(table := reader.read(block))
                yield from [table.flows] if table.flows else []


def _rotating(file: Path, size: int) -> Callable[[str], None]:
    import logging
    from logging.handlers import RotatingFileHandler

    class Strict(RotatingFileHandler):
        def handleError(self, record: logging.LogRecord) -> None:
            # Logging would swallow it, and the cursor would move past an alert never written.
            raise

    handler = Strict(file, maxBytes=size, backupCount=ROTATED_FILES, encoding="utf-8")
    return lambda line: handler.emit(logging.makeLogRecord({"msg": line}))
