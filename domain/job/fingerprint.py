"""The form of a definition that is hashed to tell a repeated request from a reused key.

The hash is stored with the job, so a field that a later release adds must not change it unless
the request sets that field.
"""

from functools import cache

from msgspec import Struct, structs

from domain.job.definition import Definition, OnFailure
from domain.job.fields import default_of
from domain.job.retry import RetryPolicy
from domain.job.target import HttpTarget, KafkaTarget, QueueTarget
from domain.schedule.schedule import Schedule

# The first release hashed every field that it had, even one at its default. This table says how
# many those were, and never changes.
_FIRST_RELEASE_FIELD_COUNTS: dict[type[Struct], int] = {
    Definition: 13,
    Schedule: 10,
    RetryPolicy: 5,
    OnFailure: 2,
    HttpTarget: 4,
    QueueTarget: 1,
    KafkaTarget: 2,
}


def fingerprint_input(struct: Struct) -> list[object]:
    """Returns the struct as nested lists, without trailing newer fields that are at default."""
    values = list(structs.astuple(struct))
    always_hashed, defaults = (
        _FIRST_RELEASE_FIELD_COUNTS.get(type(struct), 0),
        _defaults(type(struct)),
    )
    while len(values) > always_hashed and values[-1] == defaults[len(values) - 1]:
        values.pop()
    nested = [fingerprint_input(value) if isinstance(value, Struct) else value for value in values]
    tag = struct.__struct_config__.tag
    return nested if tag is None else [tag, *nested]


@cache
def _defaults(struct_type: type[Struct]) -> list[object]:
    return [default_of(info) for info in structs.fields(struct_type)]
