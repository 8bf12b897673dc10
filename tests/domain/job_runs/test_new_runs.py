import pytest

from domain.errors import Invalid
from domain.job_runs import new_runs
from tests.support.builders import a_job, at, times, waiting
from tests.support.stepped import QUEUE, every

JOB = a_job(every(10), throttle="partner")


def test_a_backfill_has_a_background_run_due_now_for_each_occurrence_in_its_range():
    runs = new_runs.backfilled(JOB, at(10), at(40), "request", now=at(99))
    assert times(runs) == [10, 20, 30]
    assert {(run.trigger, run.background, run.due_at) for run in runs} == {
        ("backfill", True, at(99))
    }
    assert len({waiting(JOB, 10).id, *(run.id for run in runs)}) == 4


def test_a_backfill_leaves_out_the_future():
    assert times(new_runs.backfilled(JOB, at(10), at(99), "request", now=at(25))) == [10, 20]


@pytest.mark.parametrize(("end", "says"), [(10, "later than"), (100_011, "more than 10,000")])
def test_a_backfills_range_must_be_neither_empty_nor_too_large(end, says):
    with pytest.raises(Invalid, match=says):
        new_runs.backfilled(JOB, at(10), at(end), "request", now=at(200_000))


def test_a_notice_is_not_under_its_jobs_throttle():
    notice = new_runs.notice(JOB, QUEUE, b"{}", "cause", at(1))
    assert (waiting(JOB).throttle, notice.throttle) == ("partner", None)
    assert new_runs.routed(notice, JOB, QUEUE) is notice
