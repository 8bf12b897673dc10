"""What is stored must stay readable. Add lines to stored-events.jsonl; never change one."""

import json
from pathlib import Path

import pytest
from msgspec import Struct, structs

from domain import ids
from domain.events import STORED_NAMES
from domain.job.events import JobDefined, JobEvent
from domain.job_runs import new_runs
from domain.named_calendar import CalendarEvent
from domain.run.events import RunEvent
from domain.tenant import TenantEvent
from domain.throttle import ThrottleEvent
from infra.postgres.mapper import decode

LINES = Path(__file__).with_name("stored-events.jsonl").read_text().splitlines()
SAMPLES = [json.loads(line) for line in LINES]


def event_of(sample):
    return decode(sample["topic"], bytes.fromhex(sample["state"]))


def check_meaning(value, kept, path):
    """By name, since fields are stored by position. Later code may have more of them."""
    if isinstance(value, Struct):
        for name, part in kept.items():
            check_meaning(structs.asdict(value)[name], part, f"{path}.{name}")
    else:
        assert json.loads(json.dumps(value, default=bytes.hex)) == kept, path


@pytest.mark.parametrize("sample", SAMPLES, ids=[sample["topic"] for sample in SAMPLES])
def test_a_stored_event_still_means_what_it_meant(sample):
    check_meaning(event_of(sample), sample["means"], sample["topic"])


def test_every_event_has_a_stored_name_and_a_sample():
    def kinds_of(kind):
        return {each for child in kind.__subclasses__() for each in {child} | kinds_of(child)}

    kinds = (
        kinds_of(JobEvent) | kinds_of(RunEvent) | kinds_of(TenantEvent) | kinds_of(ThrottleEvent)
    )
    kinds |= kinds_of(CalendarEvent)
    assert kinds - {JobDefined} == set(STORED_NAMES)
    assert sorted({sample["topic"] for sample in SAMPLES}) == sorted(STORED_NAMES.values())


def test_ids_keep_their_values():
    """Under another formula, an upgrade would lose every job and fire staged runs twice."""
    job = event_of(SAMPLES[0]).job
    assert ids.tenant_stream("acme") == "fe7f732b-37ac-4102-97be-75aedec9f17e"
    assert ids.job_stream("acme", "nightly") == "ffc27a50-c5ff-15b8-b017-9a2c81fc2ffa"
    assert ids.throttle_stream("acme", "partner") == "fe413b84-1bf4-ba9b-a15e-cf4f709bf02e"
    assert ids.key_id("acme", "key") == "d35c1cf0-3061-4731-d08e-808233038597"
    assert (
        new_runs.occurrence(job, 1_800_000_000_000, 0, None).id
        == "01a3185c-5000-2d17-1669-e54781057cf0"
    )
