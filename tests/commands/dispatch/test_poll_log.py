from commands.dispatch.lanes.lane_watcher import Subscription
from commands.dispatch.queues.poll_log import INTERVAL_SECONDS, Poll, PollLog

REPORTS = Subscription("reports", "acme")


def test_a_worker_is_recorded_at_once_and_then_once_in_each_interval():
    time = 0.0
    log = PollLog(lambda: time)
    assert log.note(REPORTS, "a")
    assert log.take_new() == [Poll("acme", "reports", "a", 0)]
    assert log.take_all() == []

    for second in range(1, INTERVAL_SECONDS):
        time = second
        assert not log.note(REPORTS, "a")
    assert log.take_new() == []
    time = INTERVAL_SECONDS
    assert log.take_all() == [Poll("acme", "reports", "a", 1000)]


def test_a_worker_is_new_again_before_its_queue_has_stopped_counting_it():
    time = 0.0
    log = PollLog(lambda: time)
    log.note(REPORTS, "a")
    log.take_new()
    time = 60 - 2 * INTERVAL_SECONDS
    log.take_all()
    assert log.note(REPORTS, "a")
    assert log.note(Subscription("reports", None), "a")
    assert {poll.tenant for poll in log.take_new()} == {"acme", None}
