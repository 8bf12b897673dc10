"""Lets a node add dispatcher processes while it needs more sockets, and retire them afterwards.

A process may open only so many files. A dispatcher that is short of sockets says so with a file in
the supervisor's folder, and the supervisor may then start an extra dispatcher. The supervisor
imports this module, so it must stay light.
"""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Literal, Protocol

# The supervisor sets these environment variables for its children.
FOLDER_VARIABLE = "TICKWELL_SIZING_FOLDER"
EXTRA_VARIABLE = "TICKWELL_SIZING_EXTRA"

_CHECK_SECONDS = 0.25
# This is over a minute, so that an extra dispatcher stays for a herd that comes every minute.
_RETIRE_SECONDS = 90
# An extra dispatcher is needed while it uses more than this share of its sockets.
_LIGHT_LOAD = 0.25

_log = logging.getLogger(__name__)


class Sockets(Protocol):
    """The sender of a dispatcher, which knows how many of its sockets are in use."""

    def has_sockets_to_spare(self, share: float = ...) -> bool: ...


class Board:
    """The folder in which a node's dispatchers post their states."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)

    def post(self, pid: int, state: Literal["short", "retiring"] | None) -> None:
        """Replaces the process's state. None removes it."""
        for each in ("short", "retiring"):
            if each == state:
                (self._folder / f"{pid}.{each}").touch()
            else:
                (self._folder / f"{pid}.{each}").unlink(missing_ok=True)

    def pids(self, state: Literal["short", "retiring"]) -> set[int]:
        """Returns the ids of the processes that have posted that state."""
        return {int(path.stem) for path in self._folder.glob(f"*.{state}")}


async def follow_demand(
    sender: Sockets,
    stop_claiming: Callable[[], None],
    has_attempts_out: Callable[[], bool],
    stop: Callable[[], None],
) -> None:
    """Tells the supervisor whenever this dispatcher is short of sockets.

    An extra dispatcher that has long been needless stops claiming, and calls `stop` once its last
    attempt has ended.
    """
    # This is imported here to keep asyncio out of the supervisor.
    from asyncio import sleep

    if FOLDER_VARIABLE not in os.environ:
        return
    board, is_extra = Board(os.environ[FOLDER_VARIABLE]), EXTRA_VARIABLE in os.environ
    was_short, needed_at = False, monotonic()
    while not is_extra or monotonic() < needed_at + _RETIRE_SECONDS:
        await sleep(_CHECK_SECONDS)
        is_short = not sender.has_sockets_to_spare()
        if is_short != was_short:
            _post(board, "short" if is_short else None)
            was_short = is_short
        if is_extra and (board.pids("short") or not sender.has_sockets_to_spare(_LIGHT_LOAD)):
            needed_at = monotonic()
    _log.info("This extra dispatcher is no longer needed, and stops after its attempts")
    _post(board, "retiring")
    stop_claiming()
    while has_attempts_out():  # noqa: ASYNC110
        await sleep(_CHECK_SECONDS)
    stop()


def _post(board: Board, state: Literal["short", "retiring"] | None) -> None:
    try:
        board.post(os.getpid(), state)
    except OSError as error:
        _log.warning("Could not tell the supervisor about this dispatcher's sockets: %s", error)
