"""Passes an ended process's metric files on to the process that replaces it.

prometheus_client keeps files for each process id and never removes them, so they would pile up as
extra dispatchers come and go. It does not document their names, which are `KIND_PID.db`.
"""

from pathlib import Path


def pass_on(folder: str, former_pid: int, pid: int) -> None:
    """Renames the files so that the new process counts on in them. It must not have counted yet."""
    for file in list(Path(folder).glob(f"*_{former_pid}.db")):
        file.rename(file.with_name(f"{file.name.rpartition('_')[0]}_{pid}.db"))
