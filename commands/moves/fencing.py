"""Waits until a change of the fence holds for every transaction in a cell.

A transaction reads the fence once, as it begins. So one that began before a tenant was shut may
still change that tenant.
"""

import time
from collections.abc import Callable

from commands.ports import Store

POLL_SECONDS = 0.02


def wait_for_open_transactions(store: Store, while_waiting: Callable[[], object]) -> None:
    """Returns once each transaction that is open now has ended. It blocks none of them."""

    def open_now() -> set[str]:
        with store.session() as session:
            return session.fence.open_transactions()

    earlier = open_now()
    while earlier := earlier & open_now():
        while_waiting()
        time.sleep(POLL_SECONDS)
