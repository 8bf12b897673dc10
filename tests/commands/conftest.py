import pytest

from tests.support.stepped import SteppedCell


@pytest.fixture(scope="session")
def stepped_cell(stores):
    with stores.postgres_database() as url, SteppedCell(url) as cell:
        yield cell


@pytest.fixture
def cell(stepped_cell):
    return stepped_cell.reset()
