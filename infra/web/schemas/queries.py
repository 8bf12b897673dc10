"""The parameters and responses of the routes that query the read side."""

from typing import get_args

from domain.constraints import YEAR_SECONDS
from domain.job.definition import MAX_LABELS
from domain.job.job import HEALTHS, LIVE_STATUSES
from domain.run.attempt import Outcome
from domain.run.run import PUBLIC_STATUSES, Trigger
from domain.times import HOUR
from infra.web.protocol.fields import (
    Choice,
    Integer,
    Items,
    JobId,
    Name,
    Nested,
    Number,
    Seconds,
    Text,
    Time,
)
from infra.web.protocol.schema import Schema
from infra.web.schemas.jobs import JobSchema, Payload
from infra.web.schemas.parameters import Label, PageQuery, RangeSchema, list_schema
from infra.web.schemas.runs import RunSchema

_ANY_OF = "Repeat it for any of several."
_ALL_OF = "Only those of jobs with this label, as `name:value`. Repeat it for all of several."


class JobsQuery(PageQuery):
    statuses = Items(Choice(LIVE_STATUSES), _ANY_OF, data_key="status", max_items=9)
    labels = Items(Label(), _ALL_OF, data_key="label", max_items=MAX_LABELS)
    text = Text("Part of the id or description, in any letter case.", data_key="q", max_length=255)
    healths = Items(Choice(HEALTHS), _ANY_OF, data_key="health", max_items=9)


class JobRunsQuery(PageQuery, RangeSchema):
    statuses = Items(Choice(PUBLIC_STATUSES), _ANY_OF, data_key="status", max_items=9)
    triggers = Items(Choice(get_args(Trigger)), _ANY_OF, data_key="trigger", max_items=9)
    labels = Items(Label(), _ALL_OF, data_key="label", max_items=MAX_LABELS)


class RunsQuery(JobRunsQuery):
    job_id = JobId()


class UpcomingQuery(PageQuery):
    until = Time("The latest `scheduled_at`.")


class StatsQuery(PageQuery, RangeSchema):
    limit = Integer("The most buckets in the answer.", minimum=1, maximum=1000, load_default=1000)
    start = Time("The earliest `scheduled_at`; by default a day before `to`.", data_key="from")
    bucket = Seconds(
        data_key="bucket_seconds", minimum=1, maximum=YEAR_SECONDS, default=HOUR // 1000
    )
    job_id = JobId()


class AttemptSchema(Schema):
    number = Integer(required=True)
    holder = Text("The node or worker that had it.", required=True)
    started_at = Time(required=True)
    ended_at = Time(required=True, allow_none=True)
    outcome = Choice(get_args(Outcome), "`null` while it runs.", required=True, allow_none=True)
    http_status = Integer(required=True, allow_none=True)
    error = Text(required=True, allow_none=True)
    output = Text("The first 4 KiB of the answer or report.", required=True, allow_none=True)


class RunWithAttemptsSchema(RunSchema):
    attempts = Items(Nested(AttemptSchema), required=True)


class ListedJobSchema(JobSchema):
    """A job without its payload."""

    class Meta:
        exclude = ("payload",)

    last_run = Nested(RunSchema, "Its newest run, notices aside.", required=True, allow_none=True)
    health = Choice(
        HEALTHS,
        "`failing` if its latest ended run failed or one is retrying, else `late` if a run has"
        " been due for over a minute without starting.",
        required=True,
    )


class UpcomingRunSchema(Schema):
    tenant = Name(required=True)
    job_id = JobId(required=True)
    scheduled_at = Time(required=True)
    due_at = Time(required=True)
    local_time = Time("`scheduled_at` in the job's time zone.", required=True)


class DifferenceSchema(Schema):
    field = Text("A dotted path, such as `schedule.cron`.", required=True)
    before = Payload("Left out for the payload and for header values.", allow_none=True)
    after = Payload(allow_none=True)


class ChangeSchema(Schema):
    version = Integer(required=True)
    at = Time(required=True)
    by = Text(
        "The `sub` of the access token, or `tickwell` for the scheduler's own change.",
        required=True,
        allow_none=True,
    )
    change = Choice(
        ("created", "updated", "paused", "resumed", "completed", "reopened", "deleted"),
        required=True,
    )
    changes = Items(Nested(DifferenceSchema), "Against the version before.", required=True)


class PercentilesSchema(Schema):
    p50 = Number(required=True, allow_none=True)
    p90 = Number(required=True, allow_none=True)
    p99 = Number(required=True, allow_none=True)


CountsSchema = Schema.from_dict(
    {name: Integer(required=True) for name in PUBLIC_STATUSES}, name="Counts"
)


class BucketSchema(Schema):
    start = Time(required=True)
    counts = Nested(CountsSchema, "Runs by status, notices aside.", required=True)
    occurrences = Integer("How many the runs stand for, skipped stretches in full.", required=True)
    lateness_seconds = Nested(PercentilesSchema, "From `due_at` to `started_at`.", required=True)
    duration_seconds = Nested(PercentilesSchema, "What a run's attempts took.", required=True)


class QueueSchema(Schema):
    tenant = Text("`-` for the workers that serve all tenants.", required=True)
    queue = Name(required=True)
    waiting = Integer("Runs and retries that are due.", required=True)
    running = Integer(required=True)
    retrying = Integer("Retries that are not yet due.", required=True)
    oldest_waiting_at = Time("When the oldest fell due.", required=True, allow_none=True)
    workers = Integer(
        "How many, by name, asked for runs in the last minute or hold one.", required=True
    )
    last_polled_at = Time(
        "When a worker last asked for runs, to within 10 s.", required=True, allow_none=True
    )


class ListedTenantSchema(Schema):
    name = Name(required=True)
    jobs = Integer("How many its list of jobs has.", required=True)
    runs = Integer("Those scheduled in the last 24 hours, notices aside.", required=True)
    failed_runs = Integer("How many of those runs failed.", required=True)


JOB_LIST = list_schema(ListedJobSchema)
RUN_LIST = list_schema(RunSchema)
UPCOMING_LIST = list_schema(UpcomingRunSchema)
CHANGE_LIST = list_schema(ChangeSchema)
BUCKET_LIST = list_schema(BucketSchema)
QUEUE_LIST = list_schema(QueueSchema)
TENANT_LIST = list_schema(ListedTenantSchema)
