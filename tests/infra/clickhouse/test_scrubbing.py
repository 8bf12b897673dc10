"""Rows as the first release made them, whether they are stored already or still arrive."""

from base64 import b64decode

import pytest
from msgspec import json
from msgspec.structs import replace

from domain.job.definition import OnFailure
from domain.job.target import HttpTarget
from domain.run.events import AttemptEnded
from domain.times import HOUR
from infra.clickhouse import migrations
from infra.postgres.mapper import encode as encode_event
from infra.relay.publishing import batch_of as published
from projections.batch import Batch, SetAside, decode, encode
from projections.published import job_of, job_row, run_row
from tests.support.history import History, a_job, finished, now
from tests.support.secrets import URLS, everything_in

ECHO = f'{{"Authorization": "k3y", "Webhook-Signature": "v1,{"A" * 43}="}}'
PLAIN = "é; Location: Paris?a=b"
REDIRECT = "the target answered 302 Found, and redirects are not followed; Location: /in?code="


def old_job_row(number, url):
    notify = OnFailure(HttpTarget(url))
    job = a_job("http", f"job-{number}", target=HttpTarget(url), on_failure=notify, description=".")
    return replace(job_row(job), state=json.encode(job).decode(), target=url)


def old_runs():
    job = a_job("http", target=HttpTarget("https://example.com/"))
    said = [
        (ECHO, "no"),
        (None, REDIRECT + "k3y"),
        (f"not whsec_k3y{'A' * 30}", "no"),
        (PLAIN, None),
    ]
    return [
        finished(job, now() - HOUR + n, "failed", output=output, error=error, http_status=302)
        for n, (output, error) in enumerate(said)
    ]


@pytest.mark.parametrize("stored", [True, False], ids=["stored", "arriving"])
def test_the_first_releases_rows_lose_their_keys_and_nothing_else(stores, stored):
    jobs = [old_job_row(number, url) for number, url in enumerate(URLS)]
    runs = [run_row(run) for run in old_runs()]
    torn = encode(Batch(jobs=jobs[1:2], runs=runs))[:-1]
    aside = SetAside.record(torn, ValueError("torn"))
    with History.fresh(stores) as history:
        if stored:
            rows = {"job_versions": jobs, "runs_by_time": runs, "set_aside": [aside]}
            for table, own in rows.items():
                history.projector.clickhouse.insert(table, own)
            assert "k3y" in everything_in(history.rows)
            migrations.migrate(history.settings)
        else:
            history.projector.write(decode(encode(Batch(jobs=jobs, runs=runs))))
            history.projector.write(decode(torn))

        assert "k3y" not in everything_in(history.rows)
        (body,) = map(b64decode, history.column("SELECT body FROM set_aside"))
        assert b"k3y" not in body
        assert len(decode(body + b"}").runs) == len(runs)
        assert history.column("SELECT target FROM jobs ORDER BY id") == list(URLS.values())
        states = map(job_of, history.column("SELECT state FROM job_versions ORDER BY job_id"))
        assert [(job.definition.target.url, job.definition.notify.url) for job in states] == [
            (url, url) for url in URLS.values()
        ]
        said = history.rows("SELECT output, error FROM attempts ORDER BY started_at")
        assert [tuple(row.values()) for row in said] == [
            ("***", "no"),
            (None, REDIRECT + "***"),
            ("not ***", "no"),
            (PLAIN, None),
        ]


def test_the_first_releases_events_are_masked_before_they_reach_the_topic():
    events = [
        (run.id, run.version, "attempt.ended", encode_event(AttemptEnded(run)))
        for run in old_runs()
    ]
    batch = published("main", events)
    assert len(batch.runs) == len(events)
    assert b"k3y" not in encode(batch)
