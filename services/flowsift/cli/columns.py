"""The options that say what a file's columns are for, shared by every command that reads one."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from flowsift.readers import FlowTable


SHOWN_REJECTIONS = 100


def column_options[Command: Callable[..., Any]](command: Command) -> Command:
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


def report_rejected(table: FlowTable) -> None:
    shown = table.rejected[:SHOWN_REJECTIONS]
    for rejected in shown:
        click.echo(f"rejected {rejected}", err=True)
    if more := table.rejected_count - len(shown):
        click.echo(f"rejected {more:,} more lines", err=True)


def start_without_pandas() -> None:
    """pyarrow imports pandas for its first array if it can, which takes half a second."""
    import pyarrow

    sys.meta_path.insert(0, hidden := _HidePandas())
    try:
        pyarrow.array([])
    finally:
        sys.meta_path.remove(hidden)


class _HidePandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)
