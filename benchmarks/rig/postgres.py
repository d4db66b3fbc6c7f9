"""A throwaway PostgreSQL server, from the installed binaries."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Self

import psycopg

# PostgreSQL refuses to run as root.
_USER = "nobody" if os.geteuid() == 0 else None


def binaries() -> Path | None:
    """Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    return Path(found).resolve().parent if found else None


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Postgres:
    def __init__(self) -> None:
        self.port, self.password = free_port(), secrets.token_hex(12)
        self.folder = Path(tempfile.mkdtemp(prefix="flowsift-postgres-"))
        if _USER:
            shutil.chown(self.folder, _USER)
        (self.folder / "password").write_text(self.password)
        access = ["--username=flowsift", "--auth=scram-sha-256", "--pwfile=password"]
        self._run("initdb", "-D", "data", "--no-sync", "--encoding=UTF8", "--no-locale", *access)

    def start(self) -> None:
        # Only a power cut would show the lack of fsync, and tests cut none.
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off -c shared_buffers=32MB"
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-w", "-o", options)

    def stop(self) -> None:
        """As in a crash: no checkpoint, and no goodbye to the clients."""
        self._run("pg_ctl", "stop", "-D", "data", "-w", "-m", "immediate")

    def url(self, database: str) -> str:
        return f"postgresql://flowsift:{self.password}@127.0.0.1:{self.port}/{database}"

    def create(self, name: str | None = None) -> str:
        """The URL of a new, empty database."""
        name = name or f"db_{secrets.token_hex(4)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f'CREATE DATABASE "{name}"')
        return self.url(name)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def _run(self, program: str, *args: str) -> None:
        command = [f"{binaries()}/{program}", *args]
        subprocess.run(command, cwd=self.folder, user=_USER, check=True, stdout=subprocess.DEVNULL)
