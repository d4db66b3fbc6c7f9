"""`import` and `export`."""

from contextlib import suppress
from pathlib import Path

import click

from flowsift.cli.columns import column_options, report_rejected
from flowsift.cli.connection import Connection, connection_options, json_option, model_option
from flowsift.cli.output import echo_json
from flowsift.flows.errors import BadInput, NotFound


@click.command("import")
@click.argument("file")
@model_option
@column_options
@click.option("--holdout", is_flag=True, help="Add the flows to the gate's reference.")
@json_option
@connection_options
def import_(
    connection: Connection,
    file: str,
    model: str,
    label: str | None,
    ignore: tuple[str, ...],
    keep: tuple[str, ...],
    holdout: bool,
    as_json: bool,
) -> None:
    """Add a file's labelled flows to a model. Repeating it adds nothing."""
    from flowsift.readers import read_flows

    with connection.gateway() as gateway:
        schema = None
        with suppress(NotFound):
            schema = gateway.model(model).flow_schema
        table = read_flows(file, label, ignore, keep, schema)
        report_rejected(table)
        if table.labels is None:
            raise BadInput(f"{file} has no column that looks like a label: name one with --label")
        labelled = table.labels.codes >= 0
        flows, names = table.flows.take(labelled), table.labels.take(labelled)
        done = gateway.import_flows(model, flows, names, holdout)
    skipped = {"unlabelled": len(table.flows) - len(flows), "rejected": table.rejected_count}
    if as_json:
        return echo_json(done.model_dump() | skipped)
    click.echo(f"added {done.added:,} labelled flows to {model}; it already had {done.known:,}")
    if holdout and done.held_out < done.added + done.known:
        click.echo(f"{done.held_out:,} went to the reference, which takes no flow used in training")
    if skipped["unlabelled"]:
        click.echo(f"left out {skipped['unlabelled']:,} flows with no label")
    return None


@click.command()
@click.argument("file", default="-", type=click.Path(dir_okay=False, allow_dash=True))
@model_option
@click.option("--format", "kind", type=click.Choice(["csv", "jsonl"]), help="[by FILE's ending]")
@click.option("--version", type=int, help="The labels as this version's round saw them.")
@click.option("--part", type=click.Choice(["all", "training", "reference"]), default="all")
@connection_options
def export(
    connection: Connection, file: str, model: str, kind: str | None, version: int | None, part: str
) -> None:
    """Write a model's labelled flows to FILE, or to standard output."""
    kind = kind or ("jsonl" if file.lower().endswith((".jsonl", ".ndjson", ".json")) else "csv")
    # The file is replaced only by a complete export.
    draft = file if file == "-" else f"{file}.part"
    try:
        with connection.gateway() as gateway, click.open_file(draft, "wb", lazy=True) as out:
            for chunk in gateway.export(model, kind, version=version, part=part):
                out.write(chunk)
            out.write(b"")
        if file != "-":
            Path(draft).replace(file)
    finally:
        Path(f"{file}.part").unlink(missing_ok=True)
