"""A rate against simulated claims, whose attempts start after delays of any length."""

import math
import random

import pytest

from domain.limits import PERMIT_LASTS, Meter, PermitUse, Rate
from domain.times import SECOND


def starts_under(per_second, seconds, delay, is_reported=lambda: True):
    rate, meter, starts, pending = Rate(per_second), Meter(), [], []
    for permit, now in enumerate(range(10**12, 10**12 + seconds * SECOND, 25)):
        uses = [use for use in pending if use.started_at <= now and is_reported()]
        meter = rate.reported(meter, uses)
        pending = [use for use in pending if use.started_at > now]
        count = rate.allowance(meter, now)
        assert not count or rate.next_start_at(meter, now) == now
        if count:
            meter = rate.claimed(meter, count, permit, now)
            pending += (claimed := [PermitUse(permit, now + delay()) for _ in range(count)])
            starts += [use.started_at for use in claimed]
        assert len(meter.recent) < 300
    return sorted(starts)


def assert_capped(starts, per_second):
    cap = math.ceil(per_second)
    gaps = [later - start for start, later in zip(starts, starts[cap:], strict=False)]
    assert min(gaps) >= max(SECOND + 30, cap / per_second * SECOND)


@pytest.mark.parametrize("per_second", [0.25, 1, 2.5, 5, 1000])
def test_a_rate_is_nearly_reached_and_never_passed(per_second):
    rng = random.Random(1)
    starts = starts_under(per_second, 20, lambda: rng.randint(1, 30))
    assert_capped(starts, per_second)
    assert len(starts) >= 0.92 * 20 * per_second


@pytest.mark.parametrize("per_second", [0.25, 1, 2.5, 5, 100])
def test_the_cap_holds_with_late_attempts_and_lost_reports(per_second):
    rng = random.Random(2)
    delays = [0, 0, 5, 50, 400, 990, PERMIT_LASTS]
    starts = starts_under(per_second, 60, lambda: rng.choice(delays), lambda: rng.random() < 0.8)
    assert_capped(starts, per_second)


def test_an_unused_permit_is_free_again_even_at_the_smallest_rate():
    rate = Rate(5e-324)
    meter = rate.claimed(Meter(), 1, 7, 10**12)
    assert not rate.allowance(meter, 2 * 10**12)
    assert rate.allowance(rate.reported(meter, [PermitUse(7, None)]), 10**12) == 1
