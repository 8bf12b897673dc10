"""Unpacks Debian packages, and what the system lacks for them: unpack_debian.py FOLDER PACKAGE...

Unlike installing them, this needs no root and starts no daemon.
"""

import subprocess
import sys
import tempfile
from pathlib import Path


def unpack(folder: Path, packages: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        lists, archives = Path(scratch, "lists"), Path(scratch, "archives")
        for each in (lists, archives):
            (each / "partial").mkdir(parents=True)
        options = [f"Dir::State::Lists={lists}", f"Dir::Cache={scratch}", "Debug::NoLocking=1"]
        apt = ["apt-get", "--quiet", *(f"--option={option}" for option in options)]
        subprocess.run([*apt, "update"], check=True)
        fetch = ["install", "--yes", "--download-only", "--reinstall", "--no-install-recommends"]
        subprocess.run([*apt, *fetch, *packages], check=True)
        for archive in archives.glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", archive, folder], check=True)


if __name__ == "__main__":
    unpack(Path(sys.argv[1]), sys.argv[2:])
