"""Where ClickHouse's SQL repeats a rule of `domain/`, the two give the same answers."""

import pytest

from domain.run.timing import is_claimed_ahead, unclaimed_status
from domain.times import MINUTE
from projections import expressions
from tests.support.history import a_job, claimed, ended, now, staged


@pytest.mark.parametrize("is_retry", [False, True])
def test_a_claimed_run_is_shown_as_running_from_the_start_of_its_attempt(history, tenant, is_retry):
    job = a_job(tenant)
    run = claimed(job, staged(job, now() - MINUTE))
    if is_retry:
        run = claimed(job, ended(job, run, "failed"))
    history.add(run)
    starts_at = run.attempt.started_at
    for at in (starts_at - 1, starts_at, starts_at + 1):
        is_ahead = is_claimed_ahead(starts_at, at)
        status = unclaimed_status(has_had_attempt=is_retry) if is_ahead else "running"
        query = (
            f"SELECT {expressions.RUN['status']} FROM runs_by_time AS r FINAL"
            f" WHERE r.tenant = '{tenant}' AND {expressions.has_status(status)}"
        )
        assert history.column(query.replace(expressions.NOW_INSTANT, str(at))) == [status]
