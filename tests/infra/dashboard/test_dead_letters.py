"""Retries take what was counted, and the page says truly what follows."""

from playwright.sync_api import expect

from tests.infra.dashboard.records import (
    backfill,
    end,
    lease,
    put_job,
    put_jobs,
    put_minutely_job,
    run_ids,
    run_once,
)
from tests.infra.dashboard.steps import button, press, row_of


def test_only_the_counted_runs_are_retried_and_the_question_lists_the_filters(page, visit, api):
    for team in ("sales", "ops"):
        put_job(api, team, labels={"team": team})
    counted, of_ops = run_once(api, "sales"), run_once(api, "ops")
    for _ in range(5):
        api.post("/jobs/sales/trigger").expect(202)
    under_way = lease(api, 5)

    visit("/dead-letters?label=team:sales&when=2h&colour=red")
    left_out = "“2h” is not a time range. “colour=red” is not a filter of this list."
    expect(page.get_by_role("search")).to_contain_text(left_out)
    press(page, "Retry all that match…")
    question = page.get_by_role("dialog", name="Retry 1 run?")
    expect(question.get_by_role("listitem")).to_have_text(["Labels: team:sales"])
    expect(question).to_contain_text(left_out)
    expect(question).to_contain_text(api.tenant)

    failed_meanwhile = end(api, under_way)
    press(page, "Retry 1 run")
    expect(button(page, "Retry all that match…")).to_be_enabled()
    assert run_ids(api, status="failed") == {of_ops, *failed_meanwhile}
    assert run_ids(api, status="retrying") == {counted}


def test_very_many_runs_are_retried_by_filter_and_their_paused_job_is_named(page, visit, api):
    put_minutely_job(api, "job")
    backfill(api, "job", 501)
    end(api, lease(api, 501))
    api.post("/jobs/job/pause").expect(200)
    visit("/dead-letters?trigger=own")
    press(page, "Retry all that match…")
    expect(page.get_by_role("dialog")).to_contain_text("fails before you answer is retried too")
    press(page, "Retry 501 runs")
    expect(page.locator(".notice")).to_contain_text("Retried 501 runs, but job is paused")
    assert run_ids(api, status="failed") == set()


def test_a_retry_offers_to_resume_a_job_that_failures_paused(page, visit, api):
    put_minutely_job(api, "job", on_failure={"pause_after": 1})
    backfill(api, "job", 1)
    failed = end(api, lease(api))
    visit("/dead-letters")
    press(page, "Retry")
    expect(page.locator(".notice")).to_contain_text("job is paused, so its runs wait")
    with page.expect_response("**/resume"):
        press(page, "Resume it")
    assert [run["run_id"] for run in lease(api)] == failed


def test_retry_is_not_offered_where_it_would_be_refused(page, visit, api):
    reasons = {"deleted": "Job deleted", "remade": "Job deleted", "expired": "Expired"}
    put_jobs(api, [*reasons, "fine"])
    failed = {job_id: run_once(api, job_id) for job_id in [*reasons, "fine"]}
    api.post("/batch/jobs/delete", {"ids": ["deleted", "remade"]}).expect(202)
    put_job(api, "remade")
    api.patch("/jobs/expired", {"expires_after_seconds": 0.001}).expect(200)
    visit("/dead-letters")
    for job_id, shown in (reasons | {"fine": "Retry"}).items():
        expect(row_of(page, failed[job_id]).locator(".action")).to_have_text(shown)
