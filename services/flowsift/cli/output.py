"""Results as text."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import click


def echo_json(value: Any) -> None:
    click.echo(json.dumps(value, default=lambda resource: resource.model_dump(mode="json")))


def echo_table(header: Sequence[str], rows: Iterable[Sequence[object]], err: bool = False) -> None:
    cells = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(map(str.ljust, row, widths, strict=False)).rstrip(), err=err)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.4f}"
    # Names come from users, and must not be able to steer the terminal.
    return "-" if value is None else "".join(c if c.isprintable() else " " for c in str(value))
