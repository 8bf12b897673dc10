from contextlib import closing

import pytest

from infra.postgres.admin import migrations
from infra.relay.channel import DirectChannel
from infra.relay.relay import Relay
from infra.settings import Settings
from tests.support.cell import Cell
from tests.support.history import History


@pytest.fixture
def cell(postgres_url):
    migrations.migrate(postgres_url)
    return Cell(postgres_url)


@pytest.fixture
def history(stores):
    with History.fresh(stores) as history:
        yield history


@pytest.fixture
def relay(cell, history):
    settings = Settings(cells={"main": cell.url})
    with closing(Relay(settings, "main", DirectChannel(history.projector.write))) as relay:
        yield relay
