"""Who made a job's versions, how they are restored, and how long they are kept."""

import pytest

from commands.duties.pruner import Pruner
from commands.jobs import job_versions
from commands.requests import JobWrite, Restore
from domain.errors import Invalid, NotFound, Unavailable
from domain.job.definition import Definition, OnFailure
from domain.job.retry import RetryPolicy
from domain.job.target import HttpTarget
from domain.request_key import RequestKey
from domain.schedule.schedule import Schedule
from domain.times import DAY, SECOND
from infra.postgres.admin import working_tables
from tests.support.stepped import FAILED, HOOK, RETENTION, START, after, every

HISTORY = 30 * DAY
RARELY = every(86400 * 3650)


def define(cell, secret):
    target = HttpTarget(HOOK.url, headers={"X-Key": f"{secret}-header"})
    return cell.put(RARELY, target, payload=f'"{secret}-payload"'.encode())


def is_stored(cell, secret):
    rows = cell.sql("SELECT state FROM events UNION ALL SELECT state || payload FROM jobs")
    return any(secret.encode() in state for (state,) in rows)


def prune(cell, days=0, *, relayed=True):
    """Moves the clock, prunes, and returns the versions of the job that can still be read."""
    cell.advance(days * DAY)
    if relayed:
        cell.sql("DELETE FROM outbox")
    Pruner(cell.store, RETENTION, HISTORY).prune()
    kept = []
    for version in range(1, 10):
        try:
            kept.append(job_versions.get_version(cell.store, "acme", "job", version).job.version)
        except NotFound:
            continue
    return kept


def test_the_schedulers_own_changes_are_not_put_down_to_the_last_caller(cell):
    definition = Definition(after(0), HOOK, retry=RetryPolicy(1))
    stream = cell.write(JobWrite("acme", "job", definition, b"1", by="ada")).stream
    cell.work(0)
    definition = Definition(every(1), HOOK, retry=RetryPolicy(1), on_failure=OnFailure(None, 1))
    cell.write(JobWrite("acme", "job", definition, b"1", by="bob"))
    cell.work(1, FAILED)
    cell.change("resume")
    assert [(event.job.status, event.job.changed_by) for event in cell.events(stream)] == [
        ("active", "ada"),
        ("completed", "tickwell"),
        ("active", "bob"),
        ("paused", "tickwell"),
        ("active", None),
    ]


def test_a_restored_one_off_does_not_run_again_for_a_time_that_had_its_run(cell):
    cell.put(Schedule(at=START))
    assert len(cell.work(0)) == 1
    cell.put(RARELY)
    cell.restore(1)
    assert cell.work(1) == []
    cell.put(RARELY)
    cell.advance(RETENTION + SECOND)
    with pytest.raises(Invalid, match="days ago"):
        cell.restore(1)


@pytest.mark.parametrize("rebuilt", [False, True])
def test_a_version_is_kept_from_when_it_was_superseded(cell, rebuilt):
    define(cell, "first")
    assert prune(cell, 100) == [1]
    define(cell, "second")
    cell.advance(10 * DAY)
    define(cell, "third")
    if rebuilt:
        working_tables.rebuild(cell.store)
    assert prune(cell, 19) == [1, 2, 3]
    assert prune(cell, 2) == [2, 3]
    assert not is_stored(cell, "first")
    with pytest.raises(NotFound, match="no longer kept"):
        cell.restore(1)
    assert prune(cell, 10) == [3]
    assert not is_stored(cell, "second")
    assert cell.sql("SELECT * FROM superseded_versions") == []
    assert define(cell, "fourth").version == 4


def test_a_payload_stays_while_a_kept_version_has_it(cell):
    job = define(cell, "first")
    for action in ("pause", "resume", "pause"):
        cell.change(action)
    assert prune(cell, 31) == [1, 4]
    working_tables.rebuild(cell.store)
    assert cell.sql("SELECT payload FROM jobs") == [(b'"first-payload"',)]
    define(cell, "second")
    assert prune(cell, 29) == [1, 4, 5]
    assert cell.restore(4).definition == job.definition
    define(cell, "third")
    assert prune(cell, 31) == [7]
    assert not is_stored(cell, "first")


@pytest.mark.parametrize(("used_again", "rebuilt"), [(False, False), (True, False), (True, True)])
def test_a_deleted_job_is_kept_from_its_deletion_even_if_its_id_is_used_again(
    cell, used_again, rebuilt
):
    define(cell, "first")
    define(cell, "second")
    cell.change("delete")
    assert prune(cell, 6) == [1, 2, 3]
    if used_again:
        define(cell, "third")
    if rebuilt:
        working_tables.rebuild(cell.store)
    assert prune(cell, 2) == ([4] if used_again else [])
    assert not is_stored(cell, "first") and not is_stored(cell, "second")


def test_a_version_stays_until_history_has_it(cell):
    stream = define(cell, "first").stream
    define(cell, "second")
    assert prune(cell, 31, relayed=False) == [1, 2]
    cell.sql("INSERT INTO set_aside_events VALUES (%s, 1)", stream)
    assert prune(cell) == [1, 2]
    cell.sql("DELETE FROM set_aside_events")
    assert prune(cell) == [2]


def test_a_repeated_restore_succeeds_after_its_version_has_expired(cell):
    define(cell, "first")
    define(cell, "second")
    cell.advance(29 * DAY)
    request = Restore("job", 1, request_key=RequestKey.of("key", "restore", 1))
    restored = job_versions.restore(cell.store, "acme", request, RETENTION)
    assert prune(cell, 2) == [2, 3]
    assert job_versions.restore(cell.store, "acme", request, RETENTION) == restored


def test_an_unreadable_version_spoils_no_other_and_expires(cell):
    define(cell, "first")
    define(cell, "second")
    cell.sql("UPDATE events SET state = 'x' WHERE topic = 'job.created'")
    with pytest.raises(Unavailable, match="cannot be read"):
        cell.restore(1)
    assert cell.restore(2).version == 2
    assert prune(cell, 31) == [2]
