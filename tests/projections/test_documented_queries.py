"""The answers of the queries in docs/analysts.md, on data that misleads a careless query."""

import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from domain.run import lifecycle
from domain.schedule.schedule import Schedule
from domain.times import DAY, HOUR, MINUTE, SECOND, format_instant
from tests.support.history import History, a_job, claimed, ended, finished, now, staged

PAGE = (Path(__file__).parents[2] / "docs/analysts.md").read_text()
QUERIES = dict(re.findall(r"### ([^\n]+)\n[^#]*?```sql\n(.*?)```", PAGE, re.DOTALL))
START = now() // HOUR * HOUR - 3 * HOUR
NEXT = START + DAY

ANSWERS = {
    "Failure rate by job": [("acme", "flaky", 1, 1), ("acme", "late", 8, 0)],
    # 7 on time; one that still waits; 11 missed in one row; one skipped for overlap.
    "Lateness by hour": [(format_instant(START).replace(".000", ""), 20, 0.35, 13, [600])],
    "The noisiest tenants": [("acme", 11, 13)],
    "The slowest jobs": [("acme", "flaky", 30), ("acme", "late", 0.1)],
    "What retries cost": [("acme", "flaky", 1, 2)],
    "The commonest errors": [(None, "slow", 2, 1)],
    "Skipped occurrences by team": [("sales", "missed", 11), ("sales", "overlap", 1)],
    "The busiest seconds of the last day": [(format_instant(START), 10)],
    "The jobs that are due next": [("acme", "once", format_instant(NEXT))],
}


@pytest.fixture(scope="module")
def history(stores):
    late = replace(a_job("acme", "late", labels={"team": "sales"}), status="paused")
    flaky = replace(a_job("acme", "flaky"), status="paused")

    def run(job, at, trigger):
        return replace(staged(job, at), trigger=trigger)

    def attempt(job, run, outcome, **details):
        return ended(job, claimed(job, run), outcome, **details)

    missed = replace(staged(late, START + 8), occurrences=11)
    timed_out = attempt(flaky, run(flaky, START, "manual"), "timed_out", error="slow", took=30_000)
    notice = attempt(flaky, run(flaky, START + 1, "notification"), "failed", error="no pager")
    with History.fresh(stores) as history:
        history.add(
            late,
            flaky,
            a_job("acme", "once", Schedule(at=NEXT)),
            *(finished(late, START + n, late=200) for n in range(7)),
            staged(late, START + 7),
            lifecycle.skip(missed, "missed", START + 8 + 10 * MINUTE).run,
            lifecycle.skip(staged(late, START + 9), "overlap", START + 9).run,
            attempt(late, run(late, START + 10, "backfill"), "succeeded"),
            attempt(late, run(late, START + 11, "manual"), "cancelled"),
            timed_out,
            attempt(flaky, timed_out, "failed", error="slow", took=2 * SECOND, retry=False),
            notice,
            attempt(flaky, notice, "succeeded", took=MINUTE),
        )
        yield history


@pytest.mark.parametrize("title", QUERIES | ANSWERS)
def test_a_documented_query_gives_the_right_answer(history, title):
    found = history.rows(QUERIES[title].replace("tickwell.", ""))
    if title == "Lateness by hour":
        # The run that still waits is late by the three or four hours since START.
        assert 3 * 3600 - 1 <= found[0]["seconds"][1] <= 5 * 3600
        found[0]["seconds"].pop()
    assert [tuple(row.values()) for row in found] == ANSWERS[title]


def test_only_an_occurrence_has_a_lateness(history):
    assert history.column("SELECT DISTINCT trigger FROM runs WHERE lateness_seconds >= 0") == [
        "schedule"
    ]
