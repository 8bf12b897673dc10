"""A job can be deleted, whatever has become of what is stored of it."""

import pytest
from msgspec.structs import replace

from commands.jobs import job_actions
from commands.requests import JobFilter
from domain.errors import NotFound, Unavailable
from domain.ids import job_stream
from domain.job.pause import PauseTerms
from domain.schedule.schedule import Schedule
from domain.times import SECOND
from infra.postgres.mapper import encode
from tests.support.stepped import every

STREAM = job_stream("acme", "job")


def spoil_the_row(cell):
    cell.sql("UPDATE jobs SET state = 'garbage'")


def spoil_the_events_too(cell):
    spoil_the_row(cell)
    cell.sql("UPDATE events SET state = 'garbage' WHERE originator_id = %s", STREAM)


def spoil_the_zone(cell):
    job = cell.job()
    schedule = Schedule(cron="* * * * * *", timezone="Gone/Away")
    spoiled = replace(job, definition=replace(job.definition, schedule=schedule))
    cell.sql("UPDATE jobs SET state = %s", encode(spoiled))


@pytest.mark.parametrize(
    ("spoil", "filter"),
    [
        (spoil_the_row, None),
        (spoil_the_row, JobFilter("acme", frozenset({"job", "absent"}))),
        (spoil_the_row, JobFilter(None, labels=(("team", "a"),))),
        (spoil_the_events_too, None),
        (spoil_the_events_too, JobFilter("acme", frozenset({"job"}))),
        (spoil_the_zone, None),
    ],
)
def test_it_is_deleted_with_its_runs_and_its_id_is_free_again(cell, spoil, filter):
    cell.put(every(1), labels={"team": "a"})
    run = cell.trigger()
    spoil(cell)
    cell.advance(10 * SECOND)
    if filter:
        assert job_actions.change_jobs(cell.store, filter, "delete", False) == 1
    else:
        cell.change("delete")
    with pytest.raises(NotFound):
        cell.job()
    assert cell.load(run.id).status == "cancelled"
    assert cell.sql("SELECT id FROM open_runs") == []
    assert cell.put(every(1)).version == 3
    assert len(cell.work(2)) == 2


def test_it_is_deleted_although_its_pause_cannot_end(cell):
    cell.put(every(1))
    cell.change("pause", terms=PauseTerms(cell.now + SECOND))
    spoil_the_zone(cell)
    assert cell.deliver(10 * SECOND) == []
    cell.change("delete")
    with pytest.raises(NotFound):
        cell.job()


def test_it_is_not_said_to_be_missing(cell):
    cell.put(every(1))
    spoil_the_row(cell)
    with pytest.raises(Unavailable, match="can only be deleted"):
        cell.job()
