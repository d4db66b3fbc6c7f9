"""`backup` and `restore`."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flowsift.cli.connection import json_option
from flowsift.cli.output import echo_json
from flowsift.cli.services import config_option
from flowsift.flows.errors import BadInput, NotFound

if TYPE_CHECKING:
    from flowsift.backup.archive import Manifest
    from flowsift.settings.service import ServiceSettings


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@config_option
@json_option
def backup(file: Path, config: str | None, as_json: bool) -> None:
    """Write labels, settings, tokens and models to one file. The services may keep running."""
    settings = _settings(config)
    from flowsift.backup.archive import back_up
    from flowsift.store.database import Store

    if not settings.database_url and not (settings.home.path / "data").exists():
        raise NotFound(f"there is no deployment in {settings.home.path}")
    with _mlflow(settings):
        try:
            manifest = back_up(Store(settings.database), file)
        except OSError as error:
            raise BadInput(f"cannot write {file}: {error.strerror}") from None
    _report("saved", manifest, as_json)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@config_option
@json_option
def restore(file: Path, config: str | None, as_json: bool) -> None:
    """Fill a new deployment from a backup, before its services start."""
    settings = _settings(config)
    from flowsift.backup import archive
    from flowsift.cli.supervisor import exclusive
    from flowsift.store.database import Store

    manifest, store = archive.read_manifest(file), Store(settings.database)
    with exclusive(settings.home.folder("run") / "up.lock", settings.home.path):
        archive.require_empty(store)
        with _mlflow(settings):
            archive.restore(store, file, manifest)
    _report("restored", manifest, as_json)


def _settings(config: str | None) -> ServiceSettings:
    from flowsift.monitoring.logs import start_logging
    from flowsift.settings.service import load

    settings = load(config)
    # Before MLflow is imported, which reads it only then.
    os.environ.setdefault("MLFLOW_CONFIGURE_LOGGING", "false")
    start_logging("backup", settings)
    return settings


@contextmanager
def _mlflow(settings: ServiceSettings) -> Iterator[None]:
    """Points at MLflow, and runs the embedded one meanwhile if nobody does."""
    import threading

    from flowsift.cli.supervisor import supervising
    from flowsift.settings.mlflow import is_embedded, point_at_mlflow

    with ExitStack() as stack:
        home, embedded = settings.home, is_embedded()
        if embedded and not home.address("registry"):
            private = settings.model_copy(update={"registry_port": 0, "monitor_port": None})
            supervisor = stack.enter_context(supervising(private, ["registry"]))
            supervisor.await_ready(
                lambda: None if home.address("registry") else "waiting for MLflow",
                threading.Event(),
            )
        point_at_mlflow(settings)
        if embedded:
            os.environ["MLFLOW_TRACKING_URI"] = str(home.address("registry"))
            if ca := home.tls("registry").ca:
                os.environ["MLFLOW_TRACKING_SERVER_CERT_PATH"] = ca
        yield


def _report(verb: str, manifest: Manifest, as_json: bool) -> None:
    if as_json:
        return echo_json(manifest.model_dump(mode="json", exclude={"columns"}))
    versions = sum(len(saved.versions) for saved in manifest.models.values())
    return click.echo(
        f"{verb} the state of {manifest.taken_at:%Y-%m-%d %H:%M:%S} UTC. Models: "
        f"{len(manifest.models):,}, versions: {versions:,}, labels: {manifest.label_entries:,}"
    )
