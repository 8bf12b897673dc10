"""The table `last_outcomes`, which says for each job whether its latest ended run failed.

It gets one narrow row for each run that succeeds or fails, and one for each job that is created, so
that a job does not inherit the failure of an earlier job with its id. The latest row stands.
"""

from projections.layout import Feed

_OF_RUNS = """tenant, job_id,
    toUnixTimestamp64Milli(scheduled_at) + due_after + lateness + duration AS since,
    status = 'failed' AS failed"""
_RUN_COUNTS = "status IN ('succeeded', 'failed') AND trigger != 'notification'"

FEEDS = [
    Feed(source="runs_by_time", target="last_outcomes", columns=_OF_RUNS, where=_RUN_COUNTS),
    Feed(
        source="job_versions",
        target="last_outcomes",
        columns="tenant, job_id, toUnixTimestamp64Milli(created_at) AS since, false AS failed",
        where="created_at >= updated_at",
    ),
]


def refill(database: str) -> str:
    """Returns a repeatable statement that fills the table from the stored runs and jobs."""
    rows = " UNION ALL ".join(
        f"SELECT {feed.columns} FROM {database}{feed.source} WHERE {feed.where}" for feed in FEEDS
    )
    return f"""INSERT INTO {database}last_outcomes (tenant, job_id, since, failed)
        SELECT tenant, job_id, max(since), argMax(failed, since) FROM ({rows})
        GROUP BY tenant, job_id SETTINGS max_bytes_before_external_group_by = {2**30}"""
