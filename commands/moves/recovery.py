"""The duty that keeps a tenant from staying shut after the process that was moving it has died."""

import logging
from contextlib import suppress

from commands.moves import arrival, stages
from commands.moves.ports import Stores
from commands.moves.stages import Overtaken
from domain.errors import Unavailable

log = logging.getLogger(__name__)


def recover_stalled_moves(stores: Stores, cell: str) -> None:
    """Finishes each stalled move out of the cell if its tenant has left, and else calls it off."""
    for move in stages.unfinished(stores[cell], stalled_only=True):
        # An outage of the move's other cell must not be taken for an outage of this one.
        with suppress(Overtaken, Unavailable):
            if move.stage == "left":
                arrival.arrive(stores, cell, move)
            else:
                stages.call_off(stores[cell], move)
                log.warning("called off a move that had stalled", extra={"tenant": move.tenant})
