"""The entry point of a supervisor's children: `python -m infra.node.child MODULE NICENESS`."""

import importlib
import logging
import os
import pickle
import sys

from infra import logs
from infra.lifetime import die_with
from infra.settings import Settings, SettingsError

_log = logging.getLogger("infra.node.child")


def _run(module: str, niceness: int) -> int:
    """Calls the module's `main` with the settings from standard input. Returns the exit status."""
    # The settings come through a pipe, since a command line would show their secrets to every user.
    settings: Settings = pickle.load(sys.stdin.buffer)
    logs.configure(settings)
    os.nice(niceness)
    # gunicorn forks its workers from this process, and they must not outlive it either.
    pid = os.getpid()
    os.register_at_fork(after_in_child=lambda: die_with(pid))
    try:
        importlib.import_module(module).main(settings)
    except SettingsError as error:
        _log.error("%s", error)
        return os.EX_CONFIG
    except Exception:
        _log.exception("%s failed", module)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(_run(sys.argv[1], int(sys.argv[2])))
