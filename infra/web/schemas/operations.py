"""The schemas of the health, readiness and status routes."""

from infra.web.protocol.fields import Choice
from infra.web.protocol.schema import Schema


class HealthSchema(Schema):
    status = Choice(("alive", "ready"), required=True)


class ReadinessQuery(Schema):
    role = Choice(
        ("commands", "queries", "any"),
        "Only whether it can serve this role's routes. `any` is either of the two.",
    )


class ClusterStatusSchema(Schema):
    """For people to read. Its shape may change between releases."""
