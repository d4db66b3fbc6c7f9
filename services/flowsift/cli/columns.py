"""The options that say what a file's columns are for, shared by every command that reads one."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from flowsift.readers import FlowTable

Command = TypeVar("Command", bound=Callable[..., Any])

SHOWN_REJECTIONS = 20


def column_options(command: Command) -> Command:
    """Passes `label`, `ignore` and `keep`, as `read_flows` takes them."""
    label = click.option("--label", metavar="COL", help="The label column.  [default: guessed]")
    ignore = click.option(
        "--ignore",
        metavar="COL",
        multiple=True,
        help="Hide a column from the model. Repeatable; * is a wildcard.",
    )
    keep = click.option(
        "--keep",
        metavar="COL",
        multiple=True,
        help="Make a feature of a column that would be context. Repeatable.",
    )
    return label(ignore(keep(command)))


def report_rejected(table: "FlowTable") -> None:
    shown = table.rejected[:SHOWN_REJECTIONS]
    for rejected in shown:
        click.echo(f"rejected {rejected}", err=True)
    if more := table.rejected_count - len(shown):
        click.echo(f"rejected {more:,} more lines", err=True)
