"""Aggregates are saved and loaded through the `eventsourcing` library, at any version."""

import pytest
from eventsourcing.application import AggregateNotFoundError
from eventsourcing.persistence import MapperDeserialisationError
from msgspec.structs import replace

from commands import tenants, throttles
from commands.ports import Conflict
from domain.ids import tenant_stream
from domain.limits import Limits
from domain.run.events import RunRevised
from infra.postgres.event_store.repository import last_state
from tests.support.stepped import after, every

MISSING = "00000000-0000-0000-0000-000000000001"


def a_job(cell):
    versions = [cell.put(every(60), description=text) for text in "abc"]
    return versions[0].stream, versions


def a_run(cell):
    cell.put(after(0))
    ((id,),) = cell.sql("SELECT id::text FROM open_runs")
    staged = open_run(cell, id)
    attempts = cell.deliver()
    claimed = open_run(cell, id)
    cell.report(attempts)
    assert cell.load(id).status == "succeeded"
    return id, [staged, claimed, cell.load(id)]


def a_tenant(cell):
    versions = [tenants.get_tenant(cell.store, "acme")]
    versions += [tenants.set_limits(cell.store, "acme", Limits(n)) for n in (1, 2)]
    return tenant_stream("acme"), versions


def a_throttle(cell):
    versions = [throttles.put_throttle(cell.store, "acme", "a", Limits(n))[0] for n in (1, 2, 3)]
    return versions[0].stream, versions


def open_run(cell, id):
    with cell.store.session() as session:
        return session.runs.read([id])[0]


def get(cell, stream, version):
    with cell.store.session() as session:
        return session.repository.get(stream, version=version, projector_func=last_state)


@pytest.mark.parametrize("make", [a_job, a_run, a_tenant, a_throttle])
def test_any_version_loads_even_after_earlier_events_are_gone(cell, make):
    stream, versions = make(cell)
    assert [each.version for each in versions] == [1, 2, 3]
    assert [get(cell, stream, version) for version in (1, 2, 3, None)] == [*versions, versions[2]]

    cell.sql("DELETE FROM events WHERE originator_id = %s AND originator_version = 1", stream)
    assert [cell.load(stream, version) for version in (1, 2, 3)] == [None, *versions[1:]]
    with pytest.raises(AggregateNotFoundError):
        get(cell, stream, 1)


def test_a_jobs_version_has_the_payload_of_the_last_definition_up_to_it(cell):
    stream = cell.put(every(60), payload=b"1").stream
    cell.change("pause")
    cell.put(every(60), payload=b"2")
    with cell.store.session() as session:
        *found, beyond = (session.repository.job_version(stream, n) for n in (1, 2, 3, 4))
    assert [(job.version, payload) for job, payload in found] == [(1, b"1"), (2, b"1"), (3, b"2")]
    assert beyond is None


def test_a_load_of_many_gives_the_last_version_of_each_run_that_exists(cell):
    id, versions = a_run(cell)
    with cell.store.session() as session:
        assert session.repository.runs([MISSING, id, versions[0].job_stream]) == {id: versions[2]}
        assert [session.repository.version(stream) for stream in (id, MISSING)] == [3, 0]


def test_an_unreadable_event_is_named_in_the_error(cell):
    stream, _ = a_job(cell)
    cell.sql("UPDATE events SET state = 'x' WHERE originator_version = 2")
    with pytest.raises(MapperDeserialisationError, match=f"version 2 of the stream {stream}"):
        cell.load(stream, 2)
    assert cell.load(stream).version == 3


@pytest.fixture
def clash(cell):
    """An event whose version is taken, and one whose version is free, with the outbox empty."""
    cell.put(every(3600))
    first, second = cell.trigger(), cell.trigger()
    cell.sql("DELETE FROM outbox")
    return RunRevised(first), RunRevised(replace(second, version=second.version + 1))


def test_a_taken_version_loses_alone(cell, clash):
    taken, free = clash
    with cell.store.transaction() as session:
        assert session.append([taken]) == []
        assert session.append([taken, free]) == [free]
    assert cell.sql("SELECT ids::text[], versions FROM outbox") == [([free.run.id], [2])]
    assert cell.events(free.run.id)[-1] == free


def test_a_taken_version_undoes_a_transaction_that_needs_all_its_events(cell, clash):
    taken, free = clash
    with pytest.raises(Conflict), cell.store.transaction() as session:
        session.append_all([free])
        assert session.repository.load(free.run.id) == free.run
        session.append_all([taken])
    assert cell.load(free.run.id).version == 1
    assert cell.sql("SELECT id FROM outbox") == []
