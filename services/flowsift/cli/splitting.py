"""The options that `replay` and `study` share."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from flowsift.cli.columns import column_options

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
SEED = click.IntRange(0, 2**31 - 1)


class Amount(click.ParamType):  # type: ignore[type-arg]
    name = "FILE|N|SHARE"

    def convert(self, value: Any, param: Any, ctx: Any) -> Path | int | float:
        text = str(value)
        try:
            number = _share(text)
        except ValueError:
            return FILE.convert(text, param, ctx)
        if text.isdecimal():
            return int(text)
        if not 0 <= number < 1:
            self.fail(f"{text} is neither a number of flows nor a share below 1", param, ctx)
        return number


def _share(text: str) -> float:
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def _pairs(ctx: click.Context, param: click.Parameter, values: Sequence[str]) -> dict[str, str]:
    for value in values:
        if "=" not in value:
            raise click.BadParameter(f'write "{value}" as {param.metavar}')
    return {key.strip(): text.strip() for key, text in (v.split("=", 1) for v in values)}


def _shares(ctx: click.Context, param: click.Parameter, values: Sequence[str]) -> dict[str, float]:
    try:
        shares = {name: _share(text) for name, text in _pairs(ctx, param, values).items()}
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if not all(0 <= share < 1 for share in shares.values()):
        raise click.BadParameter("a share is at least 0 and below 1")
    return shares


def splitting_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Passes `overrides`, and most keywords of `read_experiment`."""
    options = [
        click.option(
            "--set",
            "overrides",
            multiple=True,
            metavar="KEY=VALUE",
            callback=_pairs,
            help="Change one of the preset's settings.",
        ),
        click.option("--batches", type=click.IntRange(1), default=25, show_default=True),
        click.option("--benign", multiple=True, metavar="CLASS", help="A class that is no attack."),
        click.option(
            "--by-time",
            is_flag=False,
            flag_value="",
            metavar="[COL]",
            help="Replay in the order of a time column, and test on the latest flows.",
        ),
        click.option(
            "--by-group", metavar="COL", help="Test on values of COL that training never sees."
        ),
        click.option(
            "--thin",
            multiple=True,
            metavar="CLASS=SHARE",
            callback=_shares,
            help="Drop flows of a class until it is this share of the training flows.",
        ),
        column_options,
    ]
    for option in reversed(options):
        command = option(command)
    return command


def as_arguments(reading: Mapping[str, Any]) -> list[str]:
    """The options that give these keywords of `read_experiment` again."""
    words = []
    for key, value in reading.items():
        flag = f"--{key.replace('_', '-')}"
        if isinstance(value, dict):
            value = tuple(f"{name}={share}" for name, share in value.items())
        for one in value if isinstance(value, tuple) else [value]:
            if one is True:
                words.append(flag)
            elif one is not None and one is not False:
                words += [flag, str(one)]
    return words


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        click.echo(f"warning: {warning}", err=True)
