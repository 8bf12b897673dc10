"""Writing and locking the files that several processes share."""

import fcntl
import os
import tempfile
from pathlib import Path


def write_private(path: Path, text: str) -> None:
    """Readers see the old text or the new, never a part, and only the owner may read it."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".", delete=False) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)


def try_lock(descriptor: int) -> bool:
    """The lock lasts until every process that has the descriptor has closed it, or died."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
