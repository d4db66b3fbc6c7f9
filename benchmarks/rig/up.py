"""`flowsift up` in a temporary home."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from flowsift.settings.home import Home
from rig.cluster import FLOWSIFT, clean_environment


@contextmanager
def running_up(**env: str) -> Iterator[tuple[psutil.Process, Home]]:
    ports = [f"--{service}-port=0" for service in ("gateway", "inference", "registry")]
    with TemporaryDirectory() as folder:
        env |= clean_environment() | {"FLOWSIFT_HOME": folder}
        with psutil.Popen([*FLOWSIFT, "up", *ports], env=env, stdout=subprocess.PIPE) as up:
            try:
                if b"ready" not in up.stdout.readline():
                    raise RuntimeError("flowsift did not start")
                yield up, Home(Path(folder))
            finally:
                up.terminate()


def children(up: psutil.Process) -> dict[str, psutil.Process]:
    """By service."""
    commands = {child: child.cmdline() for child in up.children()}
    return {words[words.index("serve") + 1]: c for c, words in commands.items() if "serve" in words}
