"""What the query routes take and give."""

from typing import Any, get_args

from domain.job.job import LIVE_STATUSES
from domain.run.attempt import Outcome
from domain.run.run import PUBLIC_STATUSES, Trigger
from domain.times import HOUR
from infra.web.routes.runs import RunSchema
from infra.web.schemas.base import Query, Schema
from infra.web.schemas.fields import (
    MOST_LABELS,
    YEAR_SECONDS,
    Choice,
    Flag,
    Inner,
    Items,
    JobId,
    Label,
    Name,
    Number,
    Seconds,
    Text,
    Time,
    Whole,
)
from infra.web.schemas.filters import RangeSchema
from infra.web.schemas.jobs import JobSchema, Payload

_ANY_OF = "Repeat it for any of several."
_ALL_OF = "Only those of jobs with this label, as `name:value`. Repeat it for all of several."


class FreshQuery(Query):
    fresh = Flag(
        "Wait, 5 s at most, until `as_of` has passed the request's arrival.", default=False
    )


class PageQuery(FreshQuery):
    limit = Whole("The most items in the answer.", least=1, most=1000, load_default=50)
    cursor = Text("The `next_cursor` of the page before.", most=1000)


class JobsQuery(PageQuery):
    statuses = Items(Choice(LIVE_STATUSES), _ANY_OF, data_key="status", most=9)
    labels = Items(Label(), _ALL_OF, data_key="label", most=MOST_LABELS)
    text = Text("Part of the id or description, in any letter case.", data_key="q", most=255)


class JobRunsQuery(PageQuery, RangeSchema):
    statuses = Items(Choice(PUBLIC_STATUSES), _ANY_OF, data_key="status", most=9)
    triggers = Items(Choice(get_args(Trigger)), _ANY_OF, data_key="trigger", most=9)
    labels = Items(Label(), _ALL_OF, data_key="label", most=MOST_LABELS)


class RunsQuery(JobRunsQuery):
    job_id = JobId()


class UpcomingQuery(PageQuery):
    until = Time("The latest `scheduled_at`.")


class StatsQuery(PageQuery, RangeSchema):
    limit = Whole("The most buckets in the answer.", least=1, most=1000, load_default=1000)
    start = Time("The earliest `scheduled_at`; by default a day before `to`.", data_key="from")
    bucket = Seconds(data_key="bucket_seconds", least=1, most=YEAR_SECONDS, default=HOUR // 1000)
    job_id = JobId()


class AttemptSchema(Schema):
    number = Whole(required=True)
    holder = Text("The node or worker that had it.", required=True)
    started_at = Time(required=True)
    ended_at = Time(required=True, allow_none=True)
    outcome = Choice(get_args(Outcome), "`null` while it runs.", required=True, allow_none=True)
    http_status = Whole(required=True, allow_none=True)
    error = Text(required=True, allow_none=True)
    output = Text("The first 4 KiB of the answer or report.", required=True, allow_none=True)


class RunWithAttemptsSchema(RunSchema):
    attempts = Items(Inner(AttemptSchema), required=True)


class ListedJobSchema(JobSchema):
    """A job without its payload."""

    class Meta:
        exclude = ("payload",)

    last_run = Inner(RunSchema, "Its newest run, notices aside.", required=True, allow_none=True)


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
    version = Whole(required=True)
    at = Time(required=True)
    change = Choice(
        ("created", "updated", "paused", "resumed", "completed", "reopened", "deleted"),
        required=True,
    )
    changes = Items(Inner(DifferenceSchema), "Against the version before.", required=True)


class PercentilesSchema(Schema):
    p50 = Number(required=True, allow_none=True)
    p90 = Number(required=True, allow_none=True)
    p99 = Number(required=True, allow_none=True)


CountsSchema = Schema.from_dict(
    {name: Whole(required=True) for name in PUBLIC_STATUSES}, name="Counts"
)


class BucketSchema(Schema):
    start = Time(required=True)
    counts = Inner(CountsSchema, "Runs by status, notices aside.", required=True)
    occurrences = Whole("How many the runs stand for, skipped stretches in full.", required=True)
    lateness_seconds = Inner(PercentilesSchema, "From `due_at` to `started_at`.", required=True)
    duration_seconds = Inner(PercentilesSchema, "What a run's attempts took.", required=True)


class QueueSchema(Schema):
    tenant = Name(required=True)
    queue = Name(required=True)
    waiting = Whole("Runs and retries that are due.", required=True)
    running = Whole(required=True)
    retrying = Whole("Retries that are not yet due.", required=True)
    oldest_waiting_at = Time("When the oldest fell due.", required=True, allow_none=True)


def _list_of(item: type[Schema]) -> Any:
    fields = {
        "items": Items(Inner(item), required=True),
        "next_cursor": Text("`null` on the last page.", required=True, allow_none=True),
        "as_of": Time("The answer is complete up to this time.", required=True),
    }
    return type(item.__name__.replace("Schema", "ListSchema"), (Schema,), fields)


JOB_LIST = _list_of(ListedJobSchema)
RUN_LIST = _list_of(RunSchema)
UPCOMING_LIST = _list_of(UpcomingRunSchema)
CHANGE_LIST = _list_of(ChangeSchema)
BUCKET_LIST = _list_of(BucketSchema)
QUEUE_LIST = _list_of(QueueSchema)
