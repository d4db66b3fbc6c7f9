"""`configure` and `revoke`."""

import click

from flowsift.cli.connection import Connection, connection_options, json_option, model_option
from flowsift.cli.output import echo_json, echo_table
from flowsift.flows.errors import BadInput


@click.command()
@model_option
@click.option("--preset", help="default, heal or dietz.")
@click.option("--set", "changes", multiple=True, metavar="KEY=VALUE", help="Change a setting.")
@click.option("--unset", multiple=True, metavar="KEY", help="Go back to the preset's value.")
@click.option("--benign", multiple=True, metavar="CLASS", help="Name a benign class.")
@click.option("--retire-reference", is_flag=True, help="Train on the reference from now on.")
@json_option
@connection_options
def configure(
    connection: Connection,
    model: str,
    preset: str | None,
    changes: tuple[str, ...],
    unset: tuple[str, ...],
    benign: tuple[str, ...],
    retire_reference: bool,
    as_json: bool,
) -> None:
    """Show or change a model's settings."""
    from flowsift.settings.model import ModelSettings

    if bad := [change for change in changes if "=" not in change]:
        raise BadInput(f'--set takes KEY=VALUE, not "{bad[0]}"')
    with connection.gateway() as gateway:
        if preset or changes or unset:
            gateway.configure(model, dict(c.split("=", 1) for c in changes), preset, unset)
        for name in benign:
            gateway.change_class(model, gateway.add_class(model, name).id, benign=True)
        if retire_reference:
            click.echo(f"retired {gateway.retire_reference(model).labels:,} flows", err=True)
        described = gateway.model(model)
    if as_json:
        return echo_json(described)
    names = [f"{c.name} (benign)" if c.benign else c.name for c in described.classes]
    echo_table(["preset", "classes"], [[described.preset, ", ".join(names) or None]])
    click.echo()
    changed = bool(preset or changes or unset or benign or retire_reference)
    rows = [
        [key, _spelled(value), ModelSettings.model_fields[key].description]
        for key, value in described.settings.items()
        if key in described.overrides or not (changed or key in ("gate", "strategy"))
    ]
    return echo_table(["setting", "value", "meaning"], rows) if rows else None


@click.command()
@model_option
@click.argument("analyst")
@connection_options
def revoke(connection: Connection, model: str, analyst: str) -> None:
    """Withdraw every label that an analyst gave."""
    with connection.gateway() as gateway:
        count = gateway.revoke_analyst(model, analyst).labels
    click.echo(
        f"withdrew {count:,} labels. `flowsift status` says if the champion learnt from them"
    )


def _spelled(value: object) -> str:
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return text.lower() if value is None or isinstance(value, bool) else text
