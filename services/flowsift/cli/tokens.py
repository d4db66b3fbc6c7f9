"""`token` and `audit`."""

import json
from itertools import islice

import click

from flowsift.cli.connection import Connection, connection_options, json_option
from flowsift.cli.output import echo_json, echo_table


@click.group()
def token() -> None:
    """Create, list and revoke tokens."""


@token.command()
@click.argument("name")
@click.option("--role", required=True, type=click.Choice(["probe", "analyst", "ops"]))
@click.option("--model", "-m", "models", multiple=True, help="Limit it to this model.")
@click.option("--days", type=float, help="Let it expire after this many days.")
@json_option
@connection_options
def create(
    connection: Connection,
    name: str,
    role: str,
    models: tuple[str, ...],
    days: float | None,
    as_json: bool,
) -> None:
    """Print a new token. It is shown only this once."""
    with connection.gateway() as gateway:
        created = gateway.create_token(name, role, models, days)
    if as_json:
        echo_json(created)
    else:
        click.echo(created.secret)


@token.command("list")
@json_option
@connection_options
def list_(connection: Connection, as_json: bool) -> None:
    """List the tokens."""
    with connection.gateway() as gateway:
        tokens = list(gateway.tokens())[::-1]
    if as_json:
        return echo_json(tokens)
    rows = [
        [t.id, t.name, t.role, ",".join(t.models or ["all"]), t.expires_at, bool(t.revoked_at)]
        for t in tokens
    ]
    return echo_table(["id", "name", "role", "models", "expires", "revoked"], rows)


@token.command()
@click.argument("token_id", metavar="ID", type=int)
@connection_options
def revoke(connection: Connection, token_id: int) -> None:
    """Revoke a token, and its browser sessions."""
    with connection.gateway() as gateway:
        click.echo(f'revoked "{gateway.revoke_token(token_id).name}"')


@token.command()
@connection_options
def link(connection: Connection) -> None:
    """Print a link that signs one browser in, within an hour."""
    with connection.gateway() as gateway:
        click.echo(gateway.sign_in_link())


@click.command()
@click.option("--last", type=click.IntRange(1), default=100, help="How many entries [100].")
@json_option
@connection_options
def audit(connection: Connection, last: int, as_json: bool) -> None:
    """Show who promoted, revoked or changed what."""
    with connection.gateway() as gateway:
        events = list(islice(gateway.events(), last))[::-1]
    if as_json:
        return echo_json(events)
    rows = [[e.at, e.actor, e.action, e.model, json.dumps(e.detail)] for e in events]
    return echo_table(["time", "who", "what", "model", "detail"], rows)
