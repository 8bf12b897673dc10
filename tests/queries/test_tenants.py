import json

from msgspec.structs import replace

from domain.job import lifecycle
from domain.times import DAY, HOUR
from projections import hourly
from tests.support.command import tickwell
from tests.support.history import a_job, finished, now, staged


def listed(items, api):
    """Returns the counts of the tenants whose names begin with the test's own, in order."""
    return [
        (each["name"].removeprefix(api.tenant), each["jobs"], each["runs"], each["failed_runs"])
        for each in items("/v1/tenants", api.of(None), limit=20)
        if each["name"].startswith(api.tenant)
    ]


def test_a_tenant_is_listed_with_its_jobs_and_its_last_days_runs(history, items, api, tenant):
    job, idle, gone = a_job(f"{tenant}-a"), a_job(f"{tenant}-b"), a_job(f"{tenant}-c")
    failed = finished(job, now() - HOUR, "failed")
    history.add(job, a_job(job.tenant, "second"), idle, gone, staged(job, failed.scheduled_at))
    history.add(job, failed, lifecycle.delete(gone, now()).job, finished(job, now() - 2 * HOUR))
    # These do not count: a run before the last day, one that is not yet due, and a notice.
    notice = replace(finished(job, now() - 3 * HOUR), trigger="notification")
    history.add(finished(job, now() - DAY - HOUR), staged(job, now() + DAY), notice)
    assert listed(items, api) == [("-a", 2, 2, 1), ("-b", 1, 0, 0), ("-c", 0, 0, 0)]

    api = api.of(None)
    first = api.get("/v1/tenants", limit=1).expect(200)
    second = api.get("/v1/tenants", limit=1, cursor=first["next_cursor"]).expect(200)
    assert [*first["items"], *second["items"]] == api.get("/v1/tenants", limit=2).json["items"]
    api.get("/v1/tenants", cursor="nonsense").expect(422)


def test_the_list_takes_an_hours_sum_until_that_hour_changes(history, items, api, tenant):
    one, two = a_job(f"{tenant}-a"), a_job(f"{tenant}-b")
    start, busy = now() // HOUR * HOUR - 9 * HOUR, hourly.LEAST_RUNS
    runs = [
        finished(job, start + hour * HOUR + n, "failed" if n < 3 else "succeeded")
        for job, hours in ((one, (0, 1, 3)), (two, (1,)))
        for hour in hours
        for n in range(busy)
    ]
    history.add(one, two, *runs, finished(one, start + 2 * HOUR), finished(two, start))
    history.sum_hours()
    assert listed(items, api) == [("-a", 1, 3 * busy + 1, 9), ("-b", 1, busy + 1, 3)]

    history.add(finished(one, start + busy, "failed"))
    # Runs that are deleted by hand stay in their hour's sum, which shows that the sum is read.
    clickhouse = history.projector.clickhouse
    clickhouse.execute(
        f"ALTER TABLE {clickhouse.layout.stored('runs_by_time')}"
        f" DELETE WHERE tenant = '{two.tenant}' SETTINGS mutations_sync = 2"
    )
    assert listed(items, api) == [("-a", 1, 3 * busy + 2, 10), ("-b", 1, busy, 3)]


def test_the_command_line_prints_the_list(history, query_node, tenant):
    job = a_job(tenant)
    history.add(job, finished(job, now() - HOUR, "failed"))
    env = {"TICKWELL_URL": query_node.url}
    table = tickwell("tenants", "stats", env=env).stdout
    assert [tenant, "1", "1", "1"] in map(str.split, table.splitlines())
    printed = json.loads(tickwell("tenants", "stats", "--json", env=env).stdout)
    assert {"name": tenant, "jobs": 1, "runs": 1, "failed_runs": 1} in printed
