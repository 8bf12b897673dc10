import pytest
from msgspec.structs import asdict

from domain.errors import TooLarge
from domain.job.definition import Definition, OnFailure
from domain.job.retry import RetryPolicy
from domain.job.target import HttpTarget, KafkaTarget, QueueTarget
from domain.job.validation import job_faults
from domain.schedule.schedule import Schedule
from domain.times import HOUR, SECOND

ONCE = Schedule(delay=0)


def test_a_job_at_its_limits_has_no_fault():
    definition = Definition(
        ONCE,
        HttpTarget("https://example.com/", "PUT", {"Content-Type": "application/json"}),
        timeout=HOUR,
        retry=RetryPolicy(100, 100, 1000, 100, (100, 599)),
        expires_after=1,
        on_failure=OnFailure(KafkaTarget("t" * 64), 1_000_000),
        description="x" * 4096,
        labels={f"{n:064}": "x" * 255 for n in range(32)},
    )
    assert list(job_faults(asdict(definition), b"[" * 100 + b"]" * 100, "k" * 255)) == []


def test_every_fault_of_a_job_is_reported_at_once():
    headers = {"Content-Type": "text/plain", "Host": "a", "X-Key": "\n"}
    definition = Definition(
        ONCE,
        HttpTarget("ftp://example.com", headers=headers),
        timeout=HOUR + SECOND,
        retry=RetryPolicy(max_attempts=0, initial_delay=99, give_up_on=(404, 99)),
        on_failure=OnFailure(QueueTarget("a b"), 0),
        description="a\0b",
        labels={"a:b": "", "": "", "long": "x" * 256},
        throttle="?",
    )
    faults = [(fault.field, str(fault)) for fault in job_faults(asdict(definition), b"{}", "")]
    advice = {
        "timeout_seconds": "3601 is not allowed; write a number of seconds from 0.001 to 3,600",
        "retry.max_attempts": "from 1 to 100",
        "retry.initial_delay_seconds": "0.099 is not allowed",
        "retry.give_up_on.1": "from 100 to 599",
        "on_failure.notify.queue": "letters",
        "on_failure.pause_after": "from 1 to 1,000,000",
        "description": "NUL",
        "labels.": "empty",
        "labels.long": "255",
        "throttle": "letters",
        "idempotency_key": "empty",
        "target.url": "https://",
        "target.headers.Host": "leave it out",
        "target.headers.X-Key": "line break",
        "payload": "must be a string",
        "labels.a:b": "colon",
    }
    assert [field for field, _ in faults] == list(advice)
    for field, message in faults:
        assert advice[field] in message


def test_a_part_of_a_job_can_be_checked_alone():
    values = {"on_failure": OnFailure(HttpTarget("nowhere")), "timeout": 0}
    assert [fault.field for fault in job_faults(values)] == [
        "timeout_seconds",
        "on_failure.notify.url",
    ]


@pytest.mark.parametrize(
    ("payload", "is_too_large"),
    [(b'"' + b"x" * (256 * 1024 - 1) + b'"', True), (b"[" * 101 + b"]" * 101, False)],
    ids=["large", "deep"],
)
def test_a_payload_is_limited_in_size_and_depth(payload, is_too_large):
    [fault] = job_faults({}, payload)
    assert (fault.field, isinstance(fault, TooLarge)) == ("payload", is_too_large)
