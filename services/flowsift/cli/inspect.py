"""`flowsift inspect`."""

import json
from collections.abc import Mapping

import click

from flowsift.cli.columns import column_options, report_rejected, start_without_pandas

_SHOWN_CLASSES = 50


@click.command()
@click.argument("file")
@column_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def inspect(
    file: str, label: str | None, ignore: tuple[str, ...], keep: tuple[str, ...], as_json: bool
) -> None:
    """Show how FILE is understood: its features, context and labels. "-" is standard input."""
    start_without_pandas()
    import numpy as np

    from flowsift.readers import read_flows

    table = read_flows(file, label, ignore, keep)
    report_rejected(table)
    schema, rows = table.flows.schema, len(table.flows)
    classes: dict[str, int] = {}
    if table.labels is not None:
        counts = np.bincount(table.labels.codes + 1)[1:].tolist()
        classes = dict(zip(table.labels.values, counts, strict=True))
    if as_json:
        summary = {
            "format": table.format,
            "rows": rows,
            "rejected": table.rejected_count,
            "features": schema.kinds,
            "context": list(table.context_reasons),
            "labels": classes,
        }
        click.echo(json.dumps(summary))
        return

    click.echo(f"{table.format}: {rows:,} flows, {table.rejected_count:,} lines rejected")
    feature_set = f", feature set {schema.feature_set}" if schema.feature_set else ""
    _section(f"Features ({len(schema.names)}{feature_set}); --ignore COL hides one", schema.kinds)
    if table.context_reasons:
        _section("Context, hidden from the model; --keep COL overrules", table.context_reasons)
    if table.label is None:
        click.echo("\nNo label column; --label COL names one")
        return
    shown = {name: f"{count:,}" for name, count in list(classes.items())[:_SHOWN_CLASSES]}
    if len(classes) > len(shown):
        shown["..."] = f"{len(classes) - len(shown):,} more classes"
    if unlabelled := rows - sum(classes.values()):
        shown["(unlabelled)"] = f"{unlabelled:,}"
    _section(f'Labels, from "{table.label}"; --label COL names another', shown)


def _section(title: str, rows: Mapping[str, str]) -> None:
    # A file's text must not move the cursor or recolour the terminal.
    names = [name if name.isprintable() else repr(name) for name in rows]
    width = max(map(len, names), default=0)
    click.echo(f"\n{title}")
    for name, text in zip(names, rows.values(), strict=True):
        click.echo(f"  {name:{width}}  {text}")
