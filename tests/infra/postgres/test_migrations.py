from contextlib import closing
from importlib.resources import files

import psycopg

from domain.ids import job_stream, run_id
from domain.times import DAY
from infra.postgres.admin.migrations import migrate
from infra.postgres.store import PostgresStore

# For each stream of the first release: its events, and the versions that stay once it has expired.
STREAMS = {
    job_stream("acme", "edited"): ("job.created job.redefined job.redefined job.paused", [3, 4]),
    job_stream("acme", "reused"): ("job.created job.deleted job.created", [3]),
    job_stream("acme", "completed"): ("job.created job.completed", [1, 2]),
    run_id(0, "run"): ("run.staged attempt.claimed", [1, 2]),
}


def test_the_versions_that_the_first_release_stored_expire_too(postgres_url):
    with psycopg.connect(postgres_url) as connection:
        connection.execute(files("infra.postgres").joinpath("schema/001_first.sql").read_bytes())
        connection.execute("CREATE TABLE migrations AS SELECT 1 AS number")
        for stream, (topics, _) in STREAMS.items():
            for version, topic in enumerate(topics.split(), 1):
                connection.execute(
                    "INSERT INTO events VALUES (%s, %s, 'acme', %s, '')", [stream, version, topic]
                )
    migrate(postgres_url)
    with closing(PostgresStore(postgres_url)) as store, store.session() as session:
        now = session.present().now
        assert session.versions.delete_expired(now - DAY, now - DAY, 10) == 0
        session.versions.delete_expired(now + DAY, now + DAY, 10)
        left = session.sql(
            "SELECT originator_id::text, array_agg(originator_version ORDER BY originator_version)"
            " FROM events GROUP BY 1"
        )
    assert dict(left) == {stream: kept for stream, (_, kept) in STREAMS.items()}
