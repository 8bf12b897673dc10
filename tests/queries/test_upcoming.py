from msgspec.structs import replace

from domain.job import lifecycle as job_lifecycle
from domain.run import lifecycle
from domain.schedule.instants import parse_instant
from domain.schedule.schedule import Schedule
from domain.times import DAY, HOUR, MINUTE, format_instant
from tests.support.history import a_job, finished, now, staged


def hourly(tenant, job_id, last, **schedule):
    """Created a day ago, with an occurrence at `last`."""
    return a_job(tenant, job_id, Schedule(every=HOUR, starts_at=last - 30 * HOUR, **schedule))


def next_in_view(history, tenant):
    rows = history.rows("SELECT * FROM upcoming_runs WHERE tenant = %(t)s", {"t": tenant})
    return {row["job_id"]: parse_instant(row["scheduled_at"], "") for row in rows}


def test_a_jobs_upcoming_runs_follow_its_timetable(history, api, tenant):
    job = a_job(tenant, schedule=Schedule(cron="0 2 1 1 *", timezone="Asia/Kolkata", jitter=HOUR))
    history.add(job)
    first, second = api.get("/jobs/job/upcoming", limit=2).expect(200)["items"]
    at = job.first_occurrence()
    assert (first["scheduled_at"], first["due_at"]) == (
        format_instant(at),
        format_instant(at + job.jitter_offset),
    )
    assert second["local_time"].endswith("-01-01T02:00:00.000+05:30")
    query = "SELECT * FROM upcoming_runs WHERE tenant = %(t)s"
    assert history.rows(query, {"t": tenant}) == [first]


def test_a_tenants_upcoming_runs_are_merged_over_pages(history, items, tenant):
    last = now() - 10 * MINUTE
    jobs = [hourly(tenant, name, last) for name in "abc"]
    once = a_job(tenant, "once", Schedule(at=last + 90 * MINUTE))
    past = a_job(tenant, "past", Schedule(at=last))
    paused = job_lifecycle.pause(hourly(tenant, "paused", last), "requested", now()).job
    # Planning is behind for "c", which must not hide it.
    history.add(*jobs, once, past, paused, finished(jobs[0], last), staged(jobs[1], last))

    found = items("/upcoming", limit=2, until=format_instant(last + 2 * HOUR))
    assert [run["job_id"] for run in found] == ["a", "b", "c", "once", "a", "b", "c"]
    assert items("/jobs/paused/upcoming") == items("/jobs/past/upcoming") == []


def test_a_rule_recurs_so_its_overdue_occurrence_stays_in_the_view(history, tenant):
    job = a_job(tenant, schedule=Schedule(rrule="FREQ=HOURLY", starts_at=now() - 30 * HOUR))
    history.add(job)
    query = "SELECT rrule, next_run_at FROM jobs WHERE tenant = %(t)s"
    assert history.rows(query, {"t": tenant}) == [
        {"rrule": "FREQ=HOURLY", "next_run_at": format_instant(job.first_occurrence())}
    ]


def test_the_view_has_each_jobs_next_whatever_was_staged_or_withdrawn(history, tenant):
    last = now() - 10 * MINUTE
    done, waiting, edited = (hourly(tenant, name, last) for name in ("done", "waiting", "edited"))
    over = hourly(tenant, "over", last, ends_at=last)
    draft = job_lifecycle.Draft(replace(edited.definition, schedule=Schedule(delay=DAY)), b"null")
    history.add(
        *(done, finished(done, last), staged(done, last + HOUR)),
        *(waiting, finished(waiting, last - HOUR), staged(waiting, last)),
        *(over, staged(over, last)),
        *(edited, finished(edited, last)),
        lifecycle.withdraw(staged(edited, last + HOUR), last + 1).run,
        job_lifecycle.redefine(edited, draft, last + 1, DAY).job,
    )
    assert next_in_view(history, tenant) == {
        "done": last + HOUR,
        "waiting": last + HOUR,
        "edited": last + 1 + DAY,
    }
    query = "SELECT next_run_at FROM jobs WHERE tenant = %(t)s AND id < 'p' ORDER BY id"
    assert history.column(query, t=tenant) == [
        format_instant(last + HOUR),
        format_instant(last + 1 + DAY),
        None,
    ]


def test_a_job_for_the_far_future_is_upcoming(history, items, tenant):
    at = parse_instant("2999-01-01T00:00:00Z", "")
    history.add(a_job(tenant, schedule=Schedule(at=at)))
    assert [run["scheduled_at"] for run in items("/upcoming")] == [format_instant(at)]
    assert next_in_view(history, tenant) == {"job": at}
