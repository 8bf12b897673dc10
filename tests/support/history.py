"""Jobs and runs made by the domain's own functions, and read models to put them in."""

import time
from contextlib import closing, contextmanager

from domain.job import lifecycle as job_lifecycle
from domain.job.definition import Definition
from domain.job.job import Job
from domain.job.target import QueueTarget
from domain.job_runs import new_runs
from domain.run import attempting
from domain.run.attempt import Result
from domain.schedule.schedule import Schedule
from domain.times import DAY, MINUTE
from infra.clickhouse import migrations, summing
from infra.clickhouse.projecting import Projector
from infra.settings import Settings
from projections.batch import Batch
from projections.published import job_row, run_row

HOLDER = attempting.ClaimOwner("node-1", 1)


def now():
    return int(time.time() * 1000)


def a_job(tenant, job_id="job", schedule=None, *, at=None, payload=b"null", after=None, **fields):
    """Created `at`, by default a day ago. `after` is the deleted job that had its id."""
    fields.setdefault("target", QueueTarget("work"))
    definition = Definition(schedule or Schedule(every=MINUTE, starts_at=0), **fields)
    return job_lifecycle.create(
        tenant,
        job_id,
        job_lifecycle.Draft(definition, payload),
        paused=False,
        deleted=after,
        now=at or now() - DAY,
        retention=7 * DAY,
    ).job


def staged(job, at):
    return new_runs.occurrence(job, at, at + job.jitter_offset, job.timetable.next_after(at))


def claimed(job, run, at=0):
    return attempting.claim(run, job, HOLDER, "attempt-secret", at).run


def ended(job, run, outcome="succeeded", *, late=0, took=100, **result):
    start = run.attempt.started_at + late
    return attempting.end(
        run,
        Result(outcome, **result),
        job.definition,
        started_at=start,
        ended_at=start + took,
        jitter=0,
    ).run


def finished(job, at, outcome="succeeded", **details):
    return ended(job, claimed(job, staged(job, at)), outcome, retry=False, **details)


def batch_of(*states):
    return Batch(
        jobs=[job_row(each) for each in states if isinstance(each, Job)],
        runs=[run_row(each) for each in states if not isinstance(each, Job)],
    )


class History:
    """Migrated read models."""

    def __init__(self, url, **settings):
        self.url = url
        self.settings = Settings(clickhouse_url=url, **settings)
        migrations.migrate(self.settings)
        self.projector = Projector(self.settings)
        self.rows = self.projector.clickhouse.rows

    @classmethod
    @contextmanager
    def fresh(cls, stores):
        with stores.clickhouse_database() as url, closing(cls(url)) as history:
            yield history

    def add(self, *states):
        self.projector.write(batch_of(*states))

    def sum_hours(self):
        # A change in the same millisecond as a sum would spoil it.
        time.sleep(0.002)
        summing.sum_some_hours(self.projector.clickhouse, limit=100, margin=0)

    def column(self, query, **parameters):
        return [next(iter(row.values())) for row in self.rows(query, parameters)]

    def close(self):
        self.projector.clickhouse.close()
