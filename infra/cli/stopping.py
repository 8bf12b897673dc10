"""How the commands that run until they are stopped hear of it."""

import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

_TICK_SECONDS = 0.1


@contextmanager
def stoppable() -> Iterator[None]:
    """Ctrl-C, SIGTERM or a closed terminal leaves the block; another cuts its clean-up short."""
    last = -math.inf

    def stop(*_: object) -> None:
        nonlocal last
        # A wrapper such as `timeout` signals both the process and its group: that is one request.
        if time.monotonic() - last > 1:
            last = time.monotonic()
            raise KeyboardInterrupt

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, stop)
    with suppress(KeyboardInterrupt):
        yield


def run_forever(*checks: Callable[[], None]) -> NoReturn:
    while True:
        for check in checks:
            check()
        time.sleep(_TICK_SECONDS)
