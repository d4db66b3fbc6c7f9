"""A probe's place in its log, saved together with what its window had counted by then."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from flowsift.flows.errors import BadInput, Conflict
from flowsift.readers.exporters.exporter import Memory


class Checkpoint:
    """One probe holds it at a time. The lock goes with the process, however that ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(f"{path}.lock")
        try:
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._lock.acquire(blocking=False)
        except Timeout:
            raise Conflict(f"another probe is running with the checkpoint {path}") from None
        except OSError as error:
            raise BadInput(f"the checkpoint {path} cannot be written: {error.strerror}") from error

    def load(self) -> tuple[dict[str, Any] | None, Memory]:
        if not self.path.exists():
            return None, {}
        try:
            with self.path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
                memory = dict(saved)
            return json.loads(memory.pop("position").item()), memory
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise BadInput(f"{self.path} is no checkpoint: delete it to start afresh") from error

    def save(self, position: dict[str, Any], memory: Memory) -> None:
        draft = Path(f"{self.path}.new")
        arrays: dict[str, Any] = {"position": json.dumps(position).encode(), **memory}
        # It holds the first lines of the log.
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path)
