from contextlib import closing
from dataclasses import replace

import pytest

from commands.dispatch.queues.poll_log import Poll
from commands.erasure import requests as erasures
from domain.errors import Unavailable
from domain.times import HOUR
from infra.postgres import polls
from infra.postgres.store import PostgresStore
from infra.relay.channel import DirectChannel
from infra.relay.relay import Relay
from infra.settings import Settings
from queries.freshness import freshness
from tests.support.history import a_job, finished, now, staged


def as_of(history):
    return freshness(history.projector.clickhouse)[0]


def test_a_transaction_that_commits_late_is_not_passed_over(cell, history, relay):
    job = a_job("acme")
    slow, quick = finished(job, now() - 2 * HOUR), finished(job, now() - HOUR)
    with cell.appending(slow):
        cell.append(job, quick)
        committed = now()
        relay.step()
        assert history.column("SELECT id FROM runs") == [quick.id]
        assert as_of(history) >= committed
    relay.step()
    assert history.column("SELECT id FROM runs ORDER BY due_at") == [slow.id, quick.id]
    assert cell.outbox_depth == 0


def test_a_flood_holds_back_as_of_but_not_another_tenants_runs(cell, history, relay):
    job, start = a_job("noisy"), now() - HOUR
    for first in range(0, 24_000, 4000):
        cell.append(*(staged(job, start + n) for n in range(first, first + 4000)))
    flooded = now()
    cell.append(staged(a_job("quiet"), start))

    assert relay.step() == 0
    assert history.column("SELECT count() FROM runs GROUP BY tenant ORDER BY 1") == [1, 20_000]
    assert 0 < as_of(history) < flooded
    relay.step()
    assert history.column("SELECT count() FROM runs") == [24_001]
    assert as_of(history) >= flooded


def test_one_relay_leads_until_it_cannot_send_and_nothing_is_lost(cell):
    settings, first_got, second_got = Settings(cells={"main": cell.url}, lease=HOUR), [], []

    def send_once(batch):
        if first_got:
            raise Unavailable("away")
        first_got.append(batch)

    with (
        closing(Relay(settings, "main", DirectChannel(send_once))) as first,
        closing(
            Relay(replace(settings, port=1), "main", DirectChannel(second_got.append))
        ) as second,
    ):
        first.step()
        cell.append(a_job("acme"))
        second.step()
        assert second_got == []
        with pytest.raises(Unavailable):
            first.step()
        second.step()
    assert [job.tenant for job in second_got[0].jobs] == ["acme"]


def test_polls_are_not_relayed_for_a_tenant_that_is_being_erased(cell, history, relay):
    with closing(PostgresStore(cell.url)) as store:
        erasures.begin({"main": store}, "leaver")
        polls.record(store, [Poll(tenant, "work", "worker", 0) for tenant in ("leaver", "acme")])
    relay.step()
    assert history.column("SELECT tenant FROM polls") == ["acme"]
