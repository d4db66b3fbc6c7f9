"""`train`, `history`, `promote`, `rollback`, `pause` and `resume`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from flowsift.cli.connection import Connection, connection_options, json_option, model_option
from flowsift.cli.output import echo_json, echo_table

if TYPE_CHECKING:
    from flowsift.client import GatewayClient
    from flowsift.client.resources import Move, Version

version_option = click.option("--version", type=int, help="The version to make champion.")


@click.command()
@model_option
@json_option
@connection_options
def train(connection: Connection, model: str, as_json: bool) -> None:
    """Run one round now, and wait for the gate's answer."""
    with connection.gateway() as gateway:
        version = gateway.train(model)
        if version.champion:
            _await_serving(gateway, model, version.version)
    if as_json:
        echo_json(version.model_dump(mode="json") | {"promoted": version.outcome == "promoted"})
    else:
        click.echo(f"version {version.version} is {version.outcome}: {version.reason}")


@click.command()
@model_option
@json_option
@connection_options
def history(connection: Connection, model: str, as_json: bool) -> None:
    """Show every candidate, and what the gate said."""
    with connection.gateway() as gateway:
        versions = list(gateway.versions(model))[::-1]
    if as_json:
        echo_json(versions)
    else:
        echo_history(versions)


@click.command()
@model_option
@version_option
@json_option
@connection_options
def promote(connection: Connection, model: str, version: int | None, as_json: bool) -> None:
    """Make the waiting candidate, or any version, champion."""
    with connection.gateway() as gateway:
        _echo_move(gateway, model, gateway.promote(model, version), as_json)


@click.command()
@model_option
@version_option
@json_option
@connection_options
def rollback(connection: Connection, model: str, version: int | None, as_json: bool) -> None:
    """Go back to the previous champion, and pause automatic promotion."""
    with connection.gateway() as gateway:
        _echo_move(gateway, model, gateway.rollback(model, version), as_json)


@click.command()
@model_option
@connection_options
def pause(connection: Connection, model: str) -> None:
    """Stop promoting automatically. Rounds go on."""
    with connection.gateway() as gateway:
        gateway.pause(model)
    click.echo(f"automatic promotion of {model} is paused")


@click.command()
@model_option
@connection_options
def resume(connection: Connection, model: str) -> None:
    """Promote later winners automatically again."""
    with connection.gateway() as gateway:
        gateway.resume(model)
    click.echo(f"automatic promotion of {model} is resumed")


def echo_history(versions: Sequence[Version], err: bool = False) -> None:
    header = ["version", "trained (UTC)", "labels", "accuracy", "outcome", "deployed", "reason"]
    rows = [
        [v.version, f"{v.created_at:%F %T}", v.labels, v.accuracy, v.outcome, v.champion, v.reason]
        for v in versions
    ]
    echo_table(header, rows, err)


def _echo_move(gateway: GatewayClient, model: str, move: Move, as_json: bool) -> None:
    _await_serving(gateway, model, move.version or 0)
    if as_json:
        return echo_json(move)
    click.echo(f"version {move.version} is the champion of {model}")
    if gateway.model_status(model).paused:
        click.echo(f"automatic promotion is paused until `flowsift resume --model {model}`")
    return None


def _await_serving(gateway: GatewayClient, model: str, version: int) -> None:
    if not gateway.await_serving(model, version):
        click.echo("inference does not serve it yet: see `flowsift status`", err=True)
