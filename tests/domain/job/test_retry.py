import pytest

from domain.job.retry import RetryPolicy
from domain.times import DAY, HOUR, MINUTE, SECOND

POLICY = RetryPolicy(initial_delay=10 * SECOND, multiplier=2.0, max_delay=MINUTE)


def test_the_delay_grows_with_each_failure_up_to_the_cap():
    delays = [POLICY.delay(failures, 0, None) / SECOND for failures in range(1, 6)]
    assert delays == [10, 20, 40, 60, 60]


@pytest.mark.parametrize(("failures", "jitter", "delay"), [(1, 0.5, 11), (1, 1, 12), (9, 1, 72)])
def test_jitter_adds_up_to_a_fifth_even_to_the_cap(failures, jitter, delay):
    assert POLICY.delay(failures, jitter, None) == delay * SECOND


@pytest.mark.parametrize(("asked", "delay"), [(SECOND, 10), (30 * SECOND, 30), (DAY, 60)])
def test_retry_after_counts_if_it_is_longer_up_to_the_cap(asked, delay):
    assert POLICY.delay(1, 0, asked) == delay * SECOND


def test_a_backoff_too_large_for_a_float_is_the_cap():
    assert RetryPolicy(multiplier=1e308, max_delay=HOUR).delay(99, 0, None) == HOUR
