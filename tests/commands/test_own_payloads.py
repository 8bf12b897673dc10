import pytest

from commands.dispatch.claiming import claims
from commands.requests import RunPayload
from commands.runs.run_payloads import get_run_payload
from domain.errors import Invalid, KeyReused, NotFound
from domain.job.definition import OnFailure
from domain.job.retry import RetryPolicy
from domain.job.target import HttpTarget
from domain.times import MINUTE
from infra.postgres.admin import working_tables
from tests.support.stepped import FAILED, HOOK, every

HOURLY = every(3600)


def test_a_triggers_payload_is_stored_once_and_goes_with_every_attempt(cell):
    cell.put(HOURLY, payload=b'"the job\'s"')
    run = cell.trigger(payload=b'"its own"')
    cell.report(first := cell.deliver(), FAILED)
    cell.put(HOURLY, payload=b'"edited"')
    working_tables.rebuild(cell.store)
    cell.cancel(run.id)
    cell.retry(run.id)
    assert [each.payload for each in first + cell.deliver(MINUTE)] == [b'"its own"'] * 2
    assert cell.sql("SELECT count(*) FROM events WHERE position('its own' IN state) > 0") == [(1,)]
    cell.trigger()
    assert [each.payload for each in cell.deliver()] == [b'"edited"']


def test_a_key_is_tied_to_its_payload(cell):
    cell.put(HOURLY)
    assert cell.trigger(key="k", payload=b"null").id == cell.trigger(key="k", payload=b"null").id
    for other in (b"2", None):
        with pytest.raises(KeyReused):
            cell.trigger(key="k", payload=other)


def test_a_payload_must_suit_the_jobs_content_type(cell):
    target = HttpTarget("http://127.0.0.1/", headers={"Content-Type": "text/plain"})
    cell.put(HOURLY, target, payload=b'"text"')
    with pytest.raises(Invalid, match="must be a string"):
        cell.trigger(payload=b"{}")


def test_a_claim_loads_no_more_payloads_than_its_limit(cell, monkeypatch):
    monkeypatch.setattr(claims, "_MAX_BYTES", 25)
    cell.put(HOURLY)
    for _ in range(3):
        cell.trigger(payload=b"1234567890")
    assert [len(cell.deliver()) for _ in range(2)] == [2, 1]


def test_a_payload_that_cannot_be_read_holds_up_no_other_run(cell):
    cell.put(HOURLY)
    damaged = cell.trigger(payload=b"1")
    cell.sql("UPDATE events SET state = 'x' WHERE originator_id = %s", damaged.id)
    cell.advance(1)
    sound = cell.trigger(payload=b"2")
    started = cell.deliver(capacity=1) + cell.deliver(capacity=1)
    assert [each.run_id for each in started] == [sound.id]


def test_a_runs_payload_is_that_of_its_latest_attempt(cell):
    def payload():
        return get_run_payload(cell.store, "acme", run.id)

    cell.put(HOURLY, payload=b"1")
    run = cell.trigger()
    cell.put(HOURLY, payload=b"2")
    assert payload() == RunPayload(b"2", "job", 2)
    cell.report(cell.deliver(), FAILED)
    cell.put(HOURLY, payload=b"3", priority="high")
    assert payload() == RunPayload(b"2", "job", 2)
    cell.report(cell.deliver(MINUTE))
    cell.change("delete")
    assert payload() == RunPayload(b"3", "job", 3)
    with pytest.raises(NotFound):
        get_run_payload(cell.store, "other", run.id)


def test_a_notice_has_its_own_payload(cell):
    cell.put(HOURLY, retry=RetryPolicy(1), on_failure=OnFailure(HOOK))
    cell.trigger()
    cell.report(cell.deliver(), FAILED)
    [notice] = cell.deliver()
    found = get_run_payload(cell.store, "acme", notice.run_id)
    assert found == RunPayload(notice.payload, "notice", None)


def test_a_later_job_with_the_same_id_is_not_taken_for_the_runs(cell):
    job = cell.put(HOURLY)
    run = cell.trigger()
    cell.report(cell.deliver())
    with cell.store.transaction() as session:
        session.archive.delete_jobs([job.stream])
    cell.advance(1)
    cell.put(HOURLY, payload=b"2")
    with pytest.raises(NotFound, match="no longer kept"):
        get_run_payload(cell.store, "acme", run.id)
