import pytest

from domain.job import lifecycle
from domain.job_runs import catch_up, new_runs, stretches
from domain.times import SECOND
from tests.support.builders import a_job, at, locked, present, reconcile, states, times
from tests.support.stepped import every

# With a grace of 20 seconds, it misses the occurrences at 30, 40 and 50.
OUTAGE = (25, 80)


def from_10_to_90(catch_up="all", **schedule):
    job = a_job(every(10, **schedule), catch_up=catch_up, catch_up_grace=20 * SECOND)
    stretch = new_runs.stretch(job, at(10), at(90), at(100))
    return locked(job, stretch, next_second=100), stretch


def test_a_split_keeps_every_occurrence_once():
    job, stretch = from_10_to_90()
    parts = stretches.split(job, stretch, [at(70), at(35), at(36)])
    assert times(parts) == [10, 40, 70]
    assert [stretches.length(part) for part in parts] == [3, 3, 3]
    assert [part.following for part in parts] == [at(40), at(70), at(100)]
    assert stretches.loaded_stretches(job) == parts


def test_bounds_outside_a_stretch_split_nothing():
    job, stretch = from_10_to_90()
    assert stretches.split(job, stretch, [at(0), at(10), at(91)]) == [stretch]
    assert job.events == []


@pytest.mark.parametrize("jitter", [0, 4 * SECOND])
def test_the_bounds_of_an_outage_set_apart_what_it_missed(jitter):
    job, stretch = from_10_to_90(jitter=jitter)
    now = present(100, OUTAGE)
    parts = stretches.split(job, stretch, stretches.outage_bounds(stretch, job.job, now))
    assert times(parts) == [10, 30, 60]
    assert [stretches.is_catch_up(part, job.job, now) for part in parts] == [False, True, False]


@pytest.mark.parametrize(
    ("policy", "left"),
    [("skip", {30: "missed"}), ("once", {30: "missed", 50: "waiting"}), ("all", {30: "stretch"})],
)
def test_before_a_move_the_policy_is_applied_to_what_was_missed(policy, left):
    job, stretch = from_10_to_90(policy)
    stretches.apply_outages(job, stretch, present(100, OUTAGE))
    assert states(reconcile(job, 100, OUTAGE)) == {10: "stretch", 60: "stretch"} | left


def test_after_a_move_the_new_cells_outages_miss_nothing_of_a_stretch():
    job, stretch = from_10_to_90("skip")
    stretches.apply_outages(job, stretch, present(100))
    catch_up.expand(job, job.runs[stretch.id], 100, present(100, OUTAGE))
    assert states(reconcile(job, 100, OUTAGE)) == dict.fromkeys(range(10, 91, 10), "waiting")


def test_a_new_job_does_not_inherit_the_stretch_of_a_deleted_one_with_its_id():
    former, stretch = from_10_to_90()
    job = locked(a_job(second=95, deleted=lifecycle.delete(former.job, at(95)).job), stretch)
    assert stretches.loaded_stretches(job) == []
    assert states(reconcile(job, 95)) == {10: "cancelled"}
