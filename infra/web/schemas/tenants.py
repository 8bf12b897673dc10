"""The schemas of a tenant's limits, signing secret, erasure and throttles."""

from typing import get_args

from commands.erasure.requests import Step
from infra.web.protocol.fields import Choice, Integer, Name, Number, Text
from infra.web.protocol.schema import Schema
from infra.web.schemas.parameters import list_schema


class LimitsSchema(Schema):
    """Across the cluster. `null` is no limit, and 0 holds every run. Runs wait; none is dropped."""

    max_in_flight = Integer(maximum=10**9, allow_none=True)
    max_starts_per_second = Number(
        "No second holds more, rounded up. It may be below 1.", maximum=10**9, allow_none=True
    )


class SigningSecretSchema(Schema):
    secret = Text("`whsec_` and 24 to 64 bytes in base64.", allow_none=True)


class ErasureSchema(Schema):
    tenant = Name(required=True)
    step = Choice(get_args(Step), "What is being deleted now, or `done`.", required=True)
    events_scanned = Integer("Events of any tenant that `postgres` has passed.", required=True)
    events_estimated = Integer("About how many it must pass.", required=True)


class ThrottleLimitsSchema(LimitsSchema):
    """For the jobs that name it, across the cluster. `null` is no limit, and 0 holds every run."""

    ignored = frozenset({"tenant", "name"})
    example = {"max_in_flight": 2, "max_starts_per_second": 5}


class ThrottleSchema(LimitsSchema):
    tenant = Name(required=True)
    name = Name(required=True)


THROTTLE_LIST = list_schema(ThrottleSchema)
