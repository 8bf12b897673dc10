from contextlib import ExitStack

import pytest

from commands.moves import placements
from tests.support.stepped import SteppedCell


@pytest.fixture(scope="module")
def three_cells(stores):
    with ExitStack() as stack:
        yield {
            name: stack.enter_context(
                SteppedCell(stack.enter_context(stores.postgres_database()), name)
            )
            for name in ("main", "east", "west")
        }


@pytest.fixture
def cells(three_cells):
    """Three empty cells, each with a node. The tenant acme is placed in main."""
    for cell in three_cells.values():
        cell.reset()
    placements.place(three_cells["main"].store, "acme", "main")
    return three_cells
