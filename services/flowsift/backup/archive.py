"""Writes a backup while the services run, and restores one into an empty deployment."""

import logging
import os
import zlib
from contextlib import suppress
from datetime import datetime
from importlib.metadata import version as installed
from pathlib import Path
from tempfile import NamedTemporaryFile
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import BaseModel
from sqlalchemy import func, select, update

from flowsift.backup import rows
from flowsift.backup import versions as files
from flowsift.flows.errors import BadInput, Conflict, NotFound, Unavailable
from flowsift.registry.rest import CHAMPION, Registry
from flowsift.store import champion, heartbeats, models, tables, versions
from flowsift.store.database import Store

MANIFEST = "manifest.json"
log = logging.getLogger(__name__)


class Saved(BaseModel):
    champion: int | None
    versions: list[int]


class Manifest(BaseModel):
    flowsift: str
    taken_at: datetime
    deployment: str
    label_entries: int
    models: dict[str, Saved]
    columns: dict[str, list[str]]


def back_up(store: Store, file: Path) -> Manifest:
    """The rows are one snapshot. A version's files never change, so they can follow it."""
    deployment = store.deployment_id()
    registry = Registry(lambda: deployment)
    for name in registry.all_aliases():
        # A store that cannot be written to needs its backup all the more.
        with suppress(Unavailable, NotFound):
            champion.reconcile(store, registry, name)
    with NamedTemporaryFile(dir=file.parent, prefix=f".{file.name}.", delete=False) as draft:
        try:
            with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                manifest = _snapshot(store, deployment, archive)
                for name, saved in manifest.models.items():
                    saved.versions = [
                        v for v in saved.versions if _copy(registry, name, v, archive)
                    ]
                archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))
            draft.flush()
            os.fsync(draft.fileno())
            Path(draft.name).replace(file)
        finally:
            Path(draft.name).unlink(missing_ok=True)
    return manifest


def read_manifest(file: Path) -> Manifest:
    """Checks the whole file, so that a damaged one changes nothing."""
    try:
        with ZipFile(file) as archive:
            manifest = Manifest.model_validate_json(archive.read(MANIFEST))
            if damaged := archive.testzip():
                raise BadInput(f"{file} is damaged: {damaged} does not match its checksum")
    except BadZipFile, KeyError, ValueError, EOFError, zlib.error:
        raise BadInput(f"{file} is not a whole flowsift backup") from None
    if manifest.columns != rows.columns():
        raise BadInput(
            f"{file} is from flowsift {manifest.flowsift}, which has other tables. "
            "Restore it with that release, and then upgrade"
        )
    return manifest


def require_empty(store: Store) -> None:
    store.migrate()
    with store.read() as db:
        if existing := models.every(db):
            raise Conflict(
                f'this deployment already has the model "{existing[0].name}". Restore into a new '
                "FLOWSIFT_HOME, or an empty database"
            )
        if any(heartbeats.alive(db, service) for service in ("gateway", "trainer", "inference")):
            raise Conflict("services are running on this database: stop them first")


def restore(store: Store, file: Path, manifest: Manifest) -> None:
    """MLflow first, then the store in one transaction: a restore cut short can be run again."""
    registry, runs = Registry(lambda: manifest.deployment), {}
    with ZipFile(file) as archive:
        for name, saved in manifest.models.items():
            if saved.versions:
                registry.claim(name)
                runs[name] = files.load(name, saved.versions, archive)
                # Where MLflow has survived, its alias is the truth.
                if saved.champion in runs[name] and CHAMPION not in registry.aliases(name):
                    registry.set_alias(name, CHAMPION, saved.champion)
        with store.write() as db:
            rows.load(db, archive)
            for name, by_version in runs.items():
                ours = update(tables.Version).filter_by(model_id=models.get(db, name).id)
                for version, run_id in by_version.items():
                    db.execute(ours.filter_by(version=version).values(run_id=run_id))


def _snapshot(store: Store, deployment: str, archive: ZipFile) -> Manifest:
    with store.read() as db:
        rows.dump(db, archive)
        numbers = select(tables.Version.version).order_by(tables.Version.version)
        return Manifest(
            flowsift=installed("flowsift"),
            taken_at=tables.now(),
            deployment=deployment,
            label_entries=db.scalars(select(func.count(tables.Label.id))).one(),
            models={
                model.name: Saved(
                    champion=versions.champion(db, model),
                    versions=list(db.scalars(numbers.filter_by(model_id=model.id))),
                )
                for model in models.every(db)
            },
            columns=rows.columns(),
        )


def _copy(registry: Registry, name: str, version: int, archive: ZipFile) -> bool:
    """False for an old version that was deleted in MLflow, or whose files are gone."""
    try:
        files.dump(name, version, archive)
    except Unavailable as error:
        if registry.aliases(name).get(CHAMPION) == version:
            raise Unavailable(f'the champion of "{name}" cannot be copied: {error}') from None
        log.warning('version %d of "%s" is left out: %s', version, name, error)
        return False
    return True
