"""`label-studio`."""

import click

from flowsift.cli.connection import Connection, connection_options, model_option
from flowsift.cli.services import stop_signal


@click.command("label-studio")
@model_option
@click.option("--url", envvar="LABEL_STUDIO_URL", required=True, help="Label Studio's address.")
@click.option(
    "--key",
    envvar="LABEL_STUDIO_API_KEY",
    required=True,
    help="Its access token; LABEL_STUDIO_API_KEY is safer.",
)
@click.option("--title", help="The project's title [flowsift: MODEL].")
@click.option("--tasks", type=click.IntRange(1, 1_000), default=20, help="Open tasks to keep [20].")
@click.option("--public-url", help="The gateway's address as Label Studio reaches it.")
@click.option("--once", is_flag=True, help="Fill the project, fetch its annotations, and stop.")
@connection_options
def label_studio(
    connection: Connection,
    model: str,
    url: str,
    key: str,
    title: str | None,
    tasks: int,
    public_url: str | None,
    once: bool,
) -> None:
    """Keep a Label Studio project filled with reviews."""
    from flowsift.label_studio.api import LabelStudio
    from flowsift.label_studio.project import open_project
    from flowsift.label_studio.sync import Sync

    studio, gateway, stop = LabelStudio(url, key), connection.gateway(), stop_signal()
    # Label Studio takes titles of up to 50 characters.
    title = title or f"flowsift: {model}"[:50]
    with open_project(studio, gateway, model, title, public_url or gateway.url, _say) as project:
        click.echo(f"{studio.url}/projects/{project.id}")
        Sync(studio, project, model, tasks, _say).run(stop, once)


def _say(text: str) -> None:
    click.echo(text, err=True)
