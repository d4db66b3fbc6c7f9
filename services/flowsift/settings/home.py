"""The folder that holds a deployment's state, and through which commands find its services."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import psutil
from filelock import FileLock

from flowsift.client.transport import Tls


@dataclass(frozen=True)
class Home:
    path: Path

    @staticmethod
    def default() -> Home:
        return Home(Path(os.environ.get("FLOWSIFT_HOME") or "~/.flowsift").expanduser().resolve())

    @property
    def demo(self) -> Home:
        return Home(self.path / "demo")

    @property
    def token_file(self) -> Path:
        """Holds the ops token that commands on this machine use."""
        return self.path / "token"

    def folder(self, name: str) -> Path:
        """A subfolder that only its owner can enter, whatever the home's own mode."""
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        (self.path / name).mkdir(0o700, exist_ok=True)
        return self.path / name

    def registry_secret(self) -> str:
        """Made by the first service that asks."""
        file = self.folder("run") / "registry-secret"
        if not file.exists():
            with FileLock(file.with_suffix(".lock")):
                if not file.exists():
                    write_private(file, f"fs_{secrets.token_urlsafe(32)}".encode())
        return file.read_text()

    @contextmanager
    def announce(self, service: str, address: str, tls: Tls) -> Iterator[None]:
        file = self.folder("run") / f"{service}.json"
        entry = {"address": address, "pid": os.getpid(), "born": psutil.Process().create_time()}
        content = json.dumps(entry | {"tls": asdict(tls)}).encode()
        try:
            write_private(file, content)
        except OSError:
            # On a full disk, the last run's file has the room. Without one, we serve unannounced.
            with suppress(OSError), file.open("r+b") as old:
                old.write(content)
                old.truncate()
        try:
            yield
        finally:
            # Unless another replica has taken our place.
            if self._entry(service).get("pid") == os.getpid():
                file.unlink(missing_ok=True)

    def address(self, service: str) -> str | None:
        """None unless the service still runs: whoever has its port now must not get our token."""
        return self._entry(service).get("address")

    def tls(self, service: str) -> Tls:
        return Tls(**self._entry(service).get("tls", {}))

    def _entry(self, service: str) -> dict[str, Any]:
        try:
            entry = json.loads((self.path / "run" / f"{service}.json").read_text())
            process = psutil.Process(entry["pid"])
            # Creation times follow the clock, which may have been stepped since.
            same = abs(process.create_time() - entry["born"]) < 60
            return entry if same and process.status() != psutil.STATUS_ZOMBIE else {}
        except FileNotFoundError, ValueError, psutil.Error:
            return {}


def write_private(file: Path, content: bytes) -> None:
    """Replaces a file in one step, readable by its owner alone."""
    with NamedTemporaryFile(dir=file.parent, delete=False) as draft:
        try:
            draft.write(content)
            draft.flush()
            os.fsync(draft.fileno())
            Path(draft.name).replace(file)
        finally:
            Path(draft.name).unlink(missing_ok=True)
