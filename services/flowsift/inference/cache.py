"""Local copies, from which inference restarts while the database or MLflow is down."""

import logging
import zipfile
from io import BytesIO
from pathlib import Path

from flowsift.bundle import FILES
from flowsift.inference.catalog import CODEC, Catalog
from flowsift.settings.home import write_private

log = logging.getLogger(__name__)


class Cache:
    """Never the only copy of anything, so a failure to read or write it is only logged."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def catalog(self) -> Catalog | None:
        try:
            return CODEC.validate_json((self._folder / "catalog.json").read_bytes())
        except OSError, ValueError:
            return None

    def keep_catalog(self, catalog: Catalog) -> None:
        self._write("catalog.json", CODEC.dump_json(catalog))

    def champion(self, deployment: str, model_id: int) -> tuple[int, dict[str, bytes]] | None:
        try:
            with zipfile.ZipFile(self._folder / f"{deployment}-{model_id}.zip") as archive:
                return int(archive.comment), {file: archive.read(file) for file in FILES}
        except OSError, ValueError, KeyError, zipfile.BadZipFile:
            return None

    def keep_champion(
        self, deployment: str, model_id: int, version: int, files: dict[str, bytes]
    ) -> None:
        content = BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            archive.comment = str(version).encode()
            for file, data in files.items():
                archive.writestr(file, data)
        self._write(f"{deployment}-{model_id}.zip", content.getvalue())

    def _write(self, name: str, content: bytes) -> None:
        try:
            write_private(self._folder / name, content)
        except OSError as error:
            log.warning("could not keep a local copy of %s: %s", name, error)
