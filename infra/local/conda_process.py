"""Installs conda-forge packages: `python -m infra.local.conda_process FOLDER SPEC...`."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def _install(folder: Path, specs: list[str]) -> None:
    cache = folder.parent / "conda"
    records = await solve(
        ["conda-forge"],
        specs,
        gateway=Gateway(cache_dir=cache / "index", show_progress=True),
        virtual_packages=VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"Fetching {len(records)} packages, {megabytes:.0f} MB", flush=True)
    await install(records, folder, cache_dir=cache / "packages", show_progress=True)


if __name__ == "__main__":
    try:
        asyncio.run(_install(Path(sys.argv[1]), sys.argv[2:]))
    except Exception as error:  # rattler's errors share no base class
        sys.exit(str(error))
    # Rattler's threads can crash an interpreter that is shutting down.
    os._exit(0)
