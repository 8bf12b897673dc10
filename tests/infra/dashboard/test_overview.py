"""The overview's numbers and its failing jobs are the API's."""

from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.infra.dashboard.records import (
    backfill,
    end,
    lease,
    put_job,
    put_jobs,
    put_minutely_job,
    run_once,
)
from tests.infra.dashboard.steps import field, follow, rows


def test_a_tile_has_the_number_of_the_list_that_it_opens(page, visit, api):
    put_minutely_job(api, "job")
    for count, ago in ((3, timedelta(days=30, minutes=-20)), (2, timedelta(days=30, minutes=20))):
        backfill(api, "job", count, ago)
    end(api, lease(api, 5))
    put_job(api, "notifying", on_failure={"notify": {"type": "queue", "queue": "work"}})
    run_once(api, "notifying")
    end(api, lease(api))  # The notice fails too, which statistics leave out.

    visit("?range=30d")
    tile = page.locator(".tile", has_text="Dead letters")
    expect(tile.locator("b")).to_have_text("4")
    tile.click()
    expect(page.get_by_role("table", name="Runs").locator("tbody tr")).to_have_count(4)


def test_failing_jobs_are_those_that_fail_now_with_their_true_counts(page, visit, api):
    put_jobs(api, ["deleted", "recovered", "twice"])
    for job_id in ("deleted", "recovered", "twice", "twice"):
        run_once(api, job_id, error=f"{job_id} broke")
    run_once(api, "recovered", "succeeded")
    api.delete("/jobs/deleted").expect(204)
    put_minutely_job(api, "often")
    backfill(api, "often", 522)
    end(api, lease(api, 522))
    put_minutely_job(api, "retrying", retry={"initial_delay_seconds": 3600})
    backfill(api, "retrying", 1, timedelta(days=20))
    end(api, lease(api), retry=True)

    visit("?range=7d")
    failing = field(page, "Failing jobs")
    expect(rows(failing).locator(".name")).to_have_text(["often", "retrying", "twice"])
    expect(rows(failing).locator(".number")).to_have_text(["522", "0", "2"])
    expect(rows(failing).locator(".status")).to_have_text(["Failed", "Retrying", "Failed"])
    expect(failing).to_contain_text("twice broke")


def test_all_failing_jobs_are_a_link_away_and_late_ones_a_choice(page, visit, api):
    failing = [f"failing-{number}" for number in range(9)]
    put_jobs(api, [*failing, "healthy"])
    for job_id in failing:
        run_once(api, job_id)
    put_job(api, "late", schedule={"at": (datetime.now(UTC) - timedelta(hours=1)).isoformat()})

    visit()
    expect(rows(field(page, "Failing jobs"))).to_have_count(8)
    follow(page, "All failing jobs (9)")
    expect(field(page, "Health")).to_have_value("failing")
    expect(rows(page).locator(".name")).to_have_text(failing)
    field(page, "Health").select_option("late")
    expect(rows(page).locator(".name")).to_have_text(["late"])
    expect(rows(page).locator("[data-status=late]")).to_have_text("Late")
