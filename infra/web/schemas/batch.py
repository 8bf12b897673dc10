"""The schemas of the commands on many jobs, and the parsing of a batch of jobs."""

from typing import Any, get_args

import msgspec
from msgspec import Raw, defstruct

from domain.errors import Invalid
from domain.job.job import PausedReason
from infra.web.protocol.bodies import decode
from infra.web.protocol.fields import Choice, Integer, Items, JobId, Nested
from infra.web.protocol.problems import ProblemSchema
from infra.web.protocol.route import MAX_BATCH_ITEMS, MIB
from infra.web.protocol.schema import Schema, instance
from infra.web.schemas.jobs import JobDefinitionSchema, PauseSchema
from infra.web.schemas.parameters import FilterSchema

# The list of jobs is decoded into a fixed number of slots, and msgspec skips any further items. A
# plain list of ten million tiny items would take a gigabyte before it could be counted.
_SLOTS = defstruct(
    "Slots", [(f"job_{n}", Raw, Raw()) for n in range(MAX_BATCH_ITEMS + 1)], array_like=True
)
_BATCH: msgspec.json.Decoder[Any] = msgspec.json.Decoder(
    defstruct("Batch", [("jobs", _SLOTS)], forbid_unknown_fields=True)
)
BATCH_JOB_ID = JobId("With an id, this is a PUT; without, a POST.", allow_none=True)


class BatchJobSchema(JobDefinitionSchema):
    id = BATCH_JOB_ID


class JobBatchSchema(Schema):
    jobs = Items(Nested(BatchJobSchema), max_items=MAX_BATCH_ITEMS, required=True)


class JobResultSchema(Schema):
    status = Integer("What the job would have got alone.", required=True)
    id = JobId("If it was written.")
    problem = Nested(ProblemSchema, "If it was not.")


class JobResultsSchema(Schema):
    results = Items(Nested(JobResultSchema), "In the order of the jobs.", required=True)


class JobFilterSchema(FilterSchema):
    """A job must match every part. With no part, `all` must be true."""

    ids = Items(JobId(), max_items=10_000)
    paused_reason = Choice(get_args(PausedReason))


class PauseFilterSchema(JobFilterSchema, PauseSchema):
    """A filter as for the other actions on jobs, with the pause's `until` and `note`."""

    action_fields = frozenset(PauseSchema().fields)


class JobCountSchema(Schema):
    jobs = Integer(required=True)


def parse_batch(text: bytes) -> list[Raw]:
    """Returns the jobs of a batch, still as JSON text, so that each can succeed or fail alone."""
    try:
        slots = decode(text, _BATCH).jobs
    except Invalid:
        if len(text) <= MIB:
            # The schema raises an error with a better message than msgspec's.
            instance(JobBatchSchema).load(_without_jobs(decode(text)))
        raise
    jobs = [job for job in msgspec.structs.astuple(slots) if job]
    if len(jobs) > MAX_BATCH_ITEMS:
        raise Invalid(
            "jobs", f"this is over the limit of {MAX_BATCH_ITEMS:,} jobs; send more batches"
        )
    return jobs


def _without_jobs(body: Any) -> Any:
    listed = isinstance(body, dict) and isinstance(body.get("jobs"), list)
    return body | {"jobs": []} if listed else body
