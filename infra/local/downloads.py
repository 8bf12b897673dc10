"""Downloads, kept once for each user."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from infra.lifetime import python_module, spawn
from infra.local.errors import LocalError


def cache_folder() -> Path:
    if os.geteuid() == 0:
        # Postgres runs as another user, to whom root's home is closed.
        return Path("/var/cache/tickwell")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tickwell"


def cached(name: str, download: Callable[[Path], None]) -> Path:
    """The folder of that name, filled by `download` unless an earlier call finished doing so."""
    folder = cache_folder() / name
    finished = folder / ".finished"
    if finished.exists():
        return folder
    umask = os.umask(0o022)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (folder.parent / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not finished.exists():
                print(f"Downloading {name} into {folder} (once)", file=sys.stderr, flush=True)
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                download(folder)
                finished.touch()
    except OSError as error:
        raise LocalError(f"cannot install {name}: {error}") from error
    finally:
        os.umask(umask)
    return folder


def conda_forge(name: str, *specs: str) -> Path:
    """The folder in which those conda-forge packages are installed."""
    return cached(name, lambda folder: _install(folder, specs))


def _install(folder: Path, specs: tuple[str, ...]) -> None:
    # In a process of its own: the solver's memory is given back, and Ctrl-C ends it at once.
    command = python_module("infra.local.conda_process", str(folder), *specs)
    if not run_download(command):
        raise LocalError(
            f"conda-forge did not deliver {' and '.join(specs)}: check the network and try again,"
            " or install it yourself and put it on PATH"
        )


def run_download(command: list[str], **options: Any) -> bool:
    """Run a program that shows its own progress, and say whether it succeeded."""
    with spawn(command, stdin=subprocess.DEVNULL, stdout=2, **options) as process:
        try:
            return process.wait() == 0
        finally:
            process.kill()
