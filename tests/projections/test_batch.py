from base64 import b64decode
from pathlib import Path

import pytest

from domain.times import HOUR
from projections.batch import decode, encode, without_superseded
from projections.published import job_of
from tests.support.history import History, a_job, batch_of, claimed, ended, finished, now, staged

# Lines may be added, and none may ever be changed: a topic holds records of earlier releases.
SAMPLE = Path(__file__).with_name("records.jsonl").read_bytes().splitlines()


def test_the_records_of_every_release_can_still_be_projected(stores):
    with History.fresh(stores) as history:
        for record in SAMPLE:
            assert history.projector.write(decode(record)) == 0
        assert history.column("SELECT kind FROM set_aside") == ["event"]
        assert history.column("SELECT as_of FROM freshness") == ["2026-01-01T00:00:00.000Z"]
        states = history.column("SELECT state FROM job_states WHERE job_id = 'nightly'")
        assert job_of(states[0]).definition.schedule.cron == "0 2 * * *"
    runs = decode(SAMPLE[1]).runs
    assert [run.status for run in runs] == ["retrying", "succeeded", "running", "skipped"]
    assert (runs[0].http_status, runs[3].skip_reason) == (503, "missed")


@pytest.mark.parametrize(
    "record",
    [b"", b"\xff", b"{}", b"[" * 99_999, b'{"format":2,"runs":[1,2]}', b'{"format":1,"runs":3}'],
    ids=lambda record: repr(record[:24]),
)
def test_an_unreadable_record_is_kept_whole(record):
    assert [b64decode(each.body) for each in decode(record).set_aside] == [record]


def test_a_bad_row_takes_no_other_with_it_and_a_new_field_is_harmless():
    batch = batch_of(finished(a_job("acme"), now() - HOUR))
    record = encode(batch).replace(b'"runs":[{', b'"runs":[{"tenant":1},{"new":true,')
    found = decode(record)
    assert (found.runs, len(found.set_aside)) == (batch.runs, 1)


def test_only_versions_that_history_needs_are_kept():
    job = a_job("acme")
    waiting = staged(job, now() - HOUR)
    failed = ended(job, claimed(job, waiting), "failed")
    states = [waiting, claimed(job, waiting), failed, claimed(job, failed)]
    rows = batch_of(*states, ended(job, states[-1])).runs
    assert [row.status for row in without_superseded(rows)] == ["retrying", "succeeded"]
