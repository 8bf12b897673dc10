"""Finds Postgres's programs, or installs them."""

import os
import pwd
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

from infra.local.downloads import conda_forge

_OLDEST = 15
_DOWNLOADED = 18


@cache
def postgres_bin(major: int | None = None) -> Path:
    """The folder of programs; of that major version, when data of one has to be read."""
    found = {version: folder for folder in _candidates() if (version := _version(folder))}
    wanted = major or max((version for version in found if version >= _OLDEST), default=_DOWNLOADED)
    if wanted in found:
        return found[wanted]
    return conda_forge(f"postgres-{wanted}", f"postgresql {wanted}.*") / "bin"


def account() -> dict[str, Any]:
    """`Popen` options for the user that Postgres runs as, since it refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _candidates() -> list[Path]:
    on_path = shutil.which("initdb")
    debians = Path("/usr/lib/postgresql").glob("*/bin")
    return [*debians, *([Path(on_path).resolve().parent] if on_path else [])]


def _version(folder: Path) -> int | None:
    """None for a client-only install, or one that Postgres's user cannot run."""
    command = [str(folder / "postgres"), "--version"]
    try:
        said = subprocess.run(command, capture_output=True, text=True, cwd="/", **account()).stdout
    except OSError:
        return None
    match = re.search(r"\(PostgreSQL\) (\d+)", said)
    return int(match[1]) if match else None
