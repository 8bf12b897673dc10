"""Notices from a real node to a webhook."""

from prometheus_client.parser import text_string_to_metric_families

from tests.support.receiver import Answer


def failed_notice_attempts(node):
    families = text_string_to_metric_families(node.api.get("/metrics").body.decode())
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == "tickwell_notice_attempts_total" and sample.labels["outcome"] == "failed"
    )


def test_a_run_with_no_worker_brings_a_notice_whose_failure_shows(node, api, receiver, wait_until):
    receiver.answer(Answer(500, b"no such channel"))
    before = failed_notice_attempts(node)
    on_failure = {"notify": {"type": "http", "url": receiver.url}, "late_after_seconds": 0.5}
    job = {
        "schedule": {"delay_seconds": 0},
        "target": {"type": "queue", "queue": "unserved"},
        "labels": {"team": "billing"},
        "on_failure": on_failure,
    }
    assert api.put("/jobs/nightly", job).expect(201)["on_failure"]["late_after_seconds"] == 0.5

    notice = receiver.wait_for()[0].json
    assert (notice["event"], notice["labels"]) == ("late", {"team": "billing"})
    assert notice["run"]["status"] == "waiting"
    assert notice["text"].startswith(f"Job nightly of tenant {api.tenant} is late: ")

    def failed_notices():
        runs = api.get("/jobs/nightly/runs", fresh=True).expect(200)["items"]
        return [run for run in runs if run["trigger"] == "notification" and run["error"]]

    (failed,) = wait_until(failed_notices)
    assert "500" in failed["error"]
    wait_until(lambda: failed_notice_attempts(node) > before)
