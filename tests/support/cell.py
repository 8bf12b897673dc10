"""A migrated Postgres whose events a test writes itself, as the write side would."""

from contextlib import contextmanager

import psycopg

from domain.events import STORED_NAMES
from domain.job.events import JobCreated
from domain.job.job import Job
from domain.run.events import RunRevised
from infra.postgres.mapper import encode


class Cell:
    def __init__(self, url):
        self.url = url

    def append(self, *states):
        with self.appending(*states):
            pass

    @contextmanager
    def appending(self, *states):
        """One transaction, which commits at the end of the block."""
        events = [
            JobCreated(each, b'"private payload"') if isinstance(each, Job) else RunRevised(each)
            for each in states
        ]
        rows = [
            (each.originator_id, each.originator_version, STORED_NAMES[type(each)], encode(each))
            for each in events
        ]
        columns = [list(column) for column in zip(*rows, strict=True)]
        with psycopg.connect(self.url) as connection:
            connection.execute(
                "INSERT INTO events (originator_id, originator_version, topic, state, tenant)"
                " SELECT *, %s FROM unnest(%s::uuid[], %s::int[], %s::text[], %s::bytea[])",
                [states[0].tenant, *columns],
            )
            connection.execute(
                "INSERT INTO outbox (size, ids, versions) VALUES (%s, %s::uuid[], %s::int[])",
                [len(rows), *columns[:2]],
            )
            yield

    def sql(self, statement, *parameters):
        with psycopg.connect(self.url) as connection:
            cursor = connection.execute(statement, parameters)
            return cursor.fetchall() if cursor.description else None

    @property
    def outbox_depth(self):
        return self.sql("SELECT count(*) FROM outbox")[0][0]
