import random

import pytest

from domain.schedule.calendar import Calendar
from domain.schedule.schedule import Schedule
from domain.schedule.timetable import Timetable
from domain.times import DAY

FIRST_DAY = 20_800


@pytest.mark.parametrize("count", [None, 25])
@pytest.mark.parametrize("policy", ["skip", "previous", "next"])
def test_a_clipped_timetable_has_the_same_occurrences_in_its_span(policy, count):
    dice = random.Random(f"{policy}/{count}")
    for _ in range(40):
        starts = sorted(dice.sample(range(FIRST_DAY, FIRST_DAY + 200, 5), 25))
        calendar = Calendar((5, 6), tuple((day, day + dice.randrange(5)) for day in starts))
        zone = dice.choice(["Pacific/Kiritimati", "Pacific/Pago_Pago"])
        schedule = Schedule(
            cron="0 0,23 */4 * *", timezone=zone, calendar="c", on_closed_day=policy, count=count
        )
        whole = Timetable(schedule, FIRST_DAY * DAY, 0, calendar)
        after = FIRST_DAY * DAY + dice.randrange(100 * DAY)
        span = after, after + dice.randrange(20 * DAY)
        clipped = whole.clipped(*span)
        assert list(clipped.between(*span)) == list(whole.between(*span))
        assert len(clipped.calendar.closed_ranges) < len(starts)
