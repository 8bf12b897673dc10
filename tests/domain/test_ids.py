from uuid import UUID

import pytest

from domain import ids
from domain.job import lifecycle
from domain.job_runs import new_runs
from domain.request_key import RequestKey
from tests.support.builders import a_job, at, edit


def test_an_occurrence_keeps_its_run_id_through_an_edit_but_not_through_a_delete():
    job = a_job()
    edited = edit(job, 1, priority="high").job
    namesake = a_job(deleted=lifecycle.delete(job, at(0)).job)
    id = new_runs.occurrence_id(job, at(10))
    assert new_runs.occurrence_id(edited, at(10)) == id
    assert new_runs.occurrence_id(namesake, at(10)) != id


def test_run_ids_are_uuids_that_sort_by_their_time():
    id = ids.run_id(at(1), "seed")
    assert str(UUID(id)) == id
    assert ids.time_of(id) == at(1)
    assert ids.first_run_id(at(1)) <= id < ids.first_run_id(at(1) + 1)


@pytest.mark.parametrize(
    "text",
    [ids.job_stream("acme", "job"), ids.tenant_stream("acme"), ids.run_id(at(1), "a") + "\n", ""],
)
def test_only_a_run_has_a_run_id(text):
    assert ids.is_run_id(ids.run_id(at(1), "a"))
    assert not ids.is_run_id(text)


def test_a_tenants_jobs_form_one_range():
    first, last = ids.job_streams_of("acme")
    assert all(first <= ids.job_stream("acme", f"job-{n}") <= last for n in range(100))
    assert not first <= ids.job_stream("other", "job-1") <= last


def test_runs_sort_before_tenants_and_throttles_and_those_before_jobs():
    assert ids.run_id(at(1), "a") < ids.FIRST_TENANT_STREAM
    for stream in (ids.tenant_stream("acme"), ids.throttle_stream("acme", "partner")):
        assert ids.FIRST_TENANT_STREAM <= stream < ids.FIRST_JOB_STREAM
    assert ids.job_stream("acme", "job") >= ids.FIRST_JOB_STREAM


def test_an_idempotency_key_is_scoped_to_its_tenant_and_job():
    scoped = [ids.key_id("acme", "key"), ids.key_id("other", "key"), ids.key_id("acme", "key", "a")]
    assert len(set(scoped)) == 3


def test_a_request_key_tells_a_repeat_from_another_request():
    key = RequestKey.of("key", "acme", {"a": 1, "b": 2})
    assert RequestKey.of("key", "acme", {"b": 2, "a": 1}) == key
    reuse = RequestKey.of("key", "acme", {"a": 2})
    assert reuse.id == key.id
    assert reuse.fingerprint != key.fingerprint


def test_the_records_of_one_request_key_form_one_range():
    key, other = RequestKey.of("key", "acme", None), RequestKey.of("key", "other", None)
    first, last = key.id_range
    assert first <= key.id_for("stream") <= last
    assert not first <= other.id_for("stream") <= last
