"""Reads the event store, ClickHouse and the nodes' logs into the evidence."""

from collections import defaultdict
from contextlib import closing

import clickhouse_connect

from domain.run.events import AttemptEnded, RunEvent
from infra.postgres.mapper import decode
from tests.faults.evidence import Run, now
from tests.faults.rig import sql

_EVENTS = "SELECT topic, state FROM events ORDER BY originator_id, originator_version"
_RUNS = """
    SELECT toString(id), job_id, trigger, status, toUnixTimestamp64Milli(scheduled_at),
        toUnixTimestamp64Milli(started_at), skip_reason, occurrences
    FROM tickwell.runs
"""
_ATTEMPTS = "SELECT toString(run_id), number, outcome FROM tickwell.attempts"
_JOBS = "SELECT id, version, status FROM tickwell.jobs"
_STORED_AS = {"skip_reason": "why_skipped"}


def read_events(urls, evidence):
    runs, outcomes = {}, defaultdict(dict)
    for topic, state in (row for url in urls for row in sql(url, _EVENTS)):
        event = decode(topic, state)
        if isinstance(event, RunEvent):
            run = event.run
            runs[run.id] = max(runs.get(run.id, run), run, key=lambda each: each.version)
            if isinstance(event, AttemptEnded):
                outcomes[run.id][run.attempt.number] = run.attempt.outcome
                span = run.attempt.started_at, run.attempt.ended_at
                evidence.spans[run.id, run.attempt.number] = span
        elif job := getattr(event, "job", None):
            versions = evidence.stored_jobs.setdefault(job.id, {})
            versions[job.version] = job.status, job.definition.description
    for run in runs.values():
        if run.status != "withdrawn" and run.due_at <= now():
            facts = [
                getattr(run, _STORED_AS.get(name, name)) for name in list(Run.__annotations__)[:-1]
            ]
            evidence.stored_runs[run.id] = Run(*facts, _in_order(outcomes[run.id]))


def read_history(rig, evidence):
    with closing(clickhouse_connect.get_client(dsn=rig.clickhouse.url)) as client:
        runs, attempts, jobs = (client.query(q).result_rows for q in (_RUNS, _ATTEMPTS, _JOBS))
    outcomes = defaultdict(dict)
    for run_id, number, outcome in attempts:
        outcomes[run_id][number] = outcome
    evidence.history = {row[0]: Run(*row, _in_order(outcomes[row[0]])) for row in runs}
    evidence.shown_jobs = {job_id: (version, status) for job_id, version, status in jobs}
    kept = len(evidence.history), sum(map(len, outcomes.values())), len(evidence.shown_jobs)
    if kept != (len(runs), len(attempts), len(jobs)):
        evidence.surprises.append("an analyst's view shows a row twice")


def read_logs(rig, evidence):
    """No fault here is one that the code may be unprepared for."""
    for node in rig.nodes:
        unforeseen = [line for line in node.log.splitlines() if "Traceback" in line]
        evidence.surprises += [f"{node.log_file.name}: {line[-1500:]}" for line in unforeseen[:3]]


def _in_order(outcomes):
    return tuple(outcomes.get(number + 1) for number in range(max(outcomes, default=0)))
