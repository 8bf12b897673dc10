import pytest

from tests.support.stepped import SteppedCell


@pytest.fixture(scope="module")
def module_cell(stores):
    with stores.postgres_database() as url, SteppedCell(url) as cell:
        yield cell


@pytest.fixture
def cell(module_cell):
    return module_cell.reset()
