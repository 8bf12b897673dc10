"""Writing and locking the files that several processes share."""

import fcntl
import os
import tempfile
import time
from pathlib import Path


def write_private(path: Path, text: str) -> None:
    """Readers see the old text or the new, never a part, and only the owner may read it."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".", delete=False) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)


def lock_within(descriptor: int, seconds: float) -> bool:
    """The lock lasts until every process that has the descriptor has closed it, or died."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
        else:
            return True
    return False
