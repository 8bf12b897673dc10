import pytest

from domain.schedule.reading import read_schedule
from domain.schedule.wording.description import describe
from domain.times import HOUR, MINUTE


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("0 2 * * *", "At 02:00 every day"),
        ("15 30 2,14 * * ?", "At 02:30:15 and 14:30:15 every day"),
        ("* * * * * *", "Every second"),
        ("0/15 * * * *", "Every 15 minutes"),
        ("*/45 * * * *", "At minutes 0 and 45 of every hour"),
        ("15 */2 * * *", "Every 2 hours at 15 minutes past"),
        ("0 22-2 * * *", "Every hour from 22:00 to 02:00"),
        ("*/15 9-17 * * 1-5", "Every 15 minutes from 09:00 to 17:59 on Monday to Friday"),
        ("0 8 * * FRI-MON", "At 08:00 on Friday to Monday"),
        ("@weekly", "At 00:00 every Sunday"),
        ("0 0 * 6-8 *", "At 00:00 every day in June to August"),
        ("0 9 1-31 * 1", "At 09:00 every day"),
        ("30 4 1,15 * 5", "At 04:30 on the 1st and 15th of every month, and every Friday"),
        ("0 0 */2 * 1", "At 00:00 on the odd-numbered days of every month, if it falls on Monday"),
        ("0 5 LW * *", "At 05:00 on the last weekday of every month"),
        ("0 0 L-1 * *", "At 00:00 on the 2nd-to-last day of every month"),
        ("0 0 12 15W * ?", "At 12:00 on the weekday nearest the 15th of every month"),
        ("0 17 * * FRIL,MON#1", "At 17:00 on the first Monday and the last Friday of every month"),
        ("0 0 0 1 1 ? 2030", "At 00:00 on the 1st of January in 2030"),
    ],
)
def test_an_expression_is_put_in_words(cron, words):
    assert describe(read_schedule(cron=cron)) == words


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ({"every": 1500}, "Every 1.5 seconds"),
        ({"delay": 90 * MINUTE}, "Once, after 90 minutes"),
        (
            {"at": "2027-01-04T08:00Z", "timezone": "Asia/Tokyo"},
            "Once, at 2027-01-04 17:00 Asia/Tokyo",
        ),
        (
            {"every": HOUR, "ends_at": "2028-01-01T00:00Z", "exceptions": ["2027-12-25"]},
            "Every hour, until 2028-01-01 00:00 UTC, except on 2027-12-25",
        ),
        ({"cron": "@hourly", "jitter": MINUTE}, "Every hour, with up to 1 minute of jitter"),
    ],
)
def test_other_schedules_are_put_in_words(written, words):
    assert describe(read_schedule(**written)) == words
