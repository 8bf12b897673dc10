"""What is derived from the declarations of a job's fields, and what guards against omissions."""

from typing import Annotated

import pytest
from msgspec import Struct, defstruct, msgpack

from domain.job.definition import Definition, OnFailure
from domain.job.fields import Masked, Public, fields_of, masked
from domain.job.fingerprint import fingerprint_input
from domain.job.job import Job
from domain.job.lifecycle import Draft
from domain.job.target import TARGET_TYPES, HttpTarget, QueueTarget
from domain.schedule.schedule import Schedule

HOOK = HttpTarget("https://example.com/?key=k3y", headers={"Authorization": "k3y"})
JOB = Definition(Schedule(cron="0 2 * * *"), HOOK, on_failure=OnFailure(HOOK), labels={"a": "b"})


@pytest.mark.parametrize(
    ("annotation", "advice"),
    [
        (str, "Public"),
        (Annotated[str, "a note"], "Public"),
        (Annotated[tuple[HttpTarget, ...], Public()], "masking would miss"),
        (Annotated[HttpTarget | str, Public()], "masking would miss"),
    ],
)
def test_a_field_that_could_leak_a_secret_cannot_be_published(annotation, advice):
    with pytest.raises(TypeError, match=advice):
        masked(defstruct("New", [("field", annotation)])("k3y"))


def test_a_masked_field_is_masked_at_any_depth():
    class Login(Struct):
        user: Annotated[str, Public()]
        password: Annotated[str | None, Masked(mask=lambda _: "***")]

    class Outer(Struct):
        login: Annotated[Login | None, Public()]

    assert masked(Outer(Login("me", "k3y"))) == Outer(Login("me", "***"))
    assert masked(Outer(Login("me", None))) == Outer(Login("me", None))
    assert masked(Outer(None)) == Outer(None)


def test_both_of_a_definitions_targets_are_masked():
    hidden = HttpTarget("https://example.com/?key=***", headers={"Authorization": "***"})
    assert masked(JOB) == Definition(
        JOB.schedule, hidden, on_failure=OnFailure(hidden), labels={"a": "b"}
    )


def test_every_field_of_a_jobs_state_is_known_to_be_safe_for_the_read_side():
    """`projections/published.py` publishes the whole `Job`. Mask a new field there, or list it."""
    masked_fields = {"definition", "fingerprint", "traceparent"}
    public_fields = """
        tenant id version status payload_digest created_at updated_at schedule_set_at jitter_offset
        planned_at plans_after paused_reason outcome idempotency_key masked_changes resumed_at
        changed_by calendar paused_until pause_note passed
    """
    assert set(Job.__struct_fields__) == masked_fields.union(public_fields.split())


def test_every_field_that_holds_a_target_is_among_the_definitions_targets():
    def paths(struct_type, prefix):
        for field in fields_of(struct_type):
            if field.types == tuple(TARGET_TYPES):
                yield prefix + field.api_name
            elif field.is_nested:
                yield from paths(*field.types, f"{prefix}{field.api_name}.")

    assert list(paths(Definition, "")) == list(JOB.targets)


def test_each_type_of_target_is_named_by_its_stored_tag():
    assert {struct: struct.__struct_config__.tag for struct in TARGET_TYPES} == TARGET_TYPES


def test_a_fingerprint_is_the_one_that_the_first_release_stored():
    assert Draft(JOB, b"1", "key").fingerprint.hex() == "3417b817d856f42d23fda94a92dfb896"


def test_a_later_field_changes_the_fingerprint_only_if_it_is_set():
    def encoded(**fields):
        definition = Definition(Schedule(delay=0), QueueTarget("q"), **fields)
        return msgpack.encode(fingerprint_input(definition))

    assert encoded(throttle=None) == encoded() != encoded(throttle="partner")
