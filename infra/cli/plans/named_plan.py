"""What it takes to make a tenant's throttles, or its calendars, match a file."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec

from infra.cli.files.job_file import Declaration
from infra.cli.files.source import LineError
from infra.cli.plans.job_plan import Plan, Step, line_errors_of
from infra.cli.views.calendar_views import describe_days
from infra.cli.views.throttle_views import describe_limits
from tickwell_client import ApiError, Calendar, Client, Throttle


class Kind(NamedTuple):
    """A kind of thing that jobs refer to by name."""

    noun: str
    response_type: type[Throttle] | type[Calendar]
    list_all: Callable[[Client], Iterable[Throttle | Calendar]]
    delete: Callable[[Client, str], None]
    describe: Callable[[Any], str]

    @property
    def plural(self) -> str:
        """Its section of a file, and its part of the API's paths."""
        return f"{self.noun}s"


KINDS = (
    Kind("throttle", Throttle, Client.list_throttles, Client.delete_throttle, describe_limits),
    Kind("calendar", Calendar, Client.list_calendars, Client.delete_calendar, describe_days),
)


def make_plan(client: Client, kind: Kind, declarations: Sequence[Declaration]) -> Plan:
    plan = Plan([], [])
    stored = {each.name: each for each in kind.list_all(client)} if declarations else {}
    for declared in declarations:
        try:
            after = _put(client, kind, declared, dry_run=True)
        except ApiError as error:
            plan.errors += line_errors_of(declared, error)
        else:
            plan.steps.append(_step(kind, declared, stored.get(declared.id), after))
    return plan


def add_deletions(client: Client, kind: Kind, plan: Plan, jobs: Sequence[Declaration]) -> None:
    """Spares those that the file's jobs name."""
    kept = {step.id for step in plan.steps} | {job.references.get(kind.noun) for job in jobs}
    listed = kind.list_all(client)
    plan.steps += [Step("delete", each.name) for each in listed if each.name not in kept]


def write(client: Client, kind: Kind, plan: Plan) -> list[LineError]:
    """Gives what was refused after all."""
    errors = []
    for declared in [step.declared for step in plan.steps_to("create", "update") if step.declared]:
        try:
            _put(client, kind, declared, dry_run=False)
        except ApiError as error:
            errors += line_errors_of(declared, error)
    return errors


def delete(client: Client, kind: Kind, plan: Plan) -> list[str]:
    """Gives the reasons for those that stay, because a job names them."""
    reasons = []
    for step in plan.steps_to("delete"):
        try:
            kind.delete(client, step.id)
        except ApiError as error:
            if error.status != 409:
                raise
            reasons.append(error.detail)
    return reasons


def _put(client: Client, kind: Kind, declared: Declaration, *, dry_run: bool) -> msgspec.Struct:
    """The fields go as they were written, for the node to check."""
    path, query = f"/{kind.plural}/{quote(declared.id, safe='')}", {"dry_run": dry_run}
    response = client.request("PUT", path, declared.definition, query=query)
    return msgspec.convert(response, kind.response_type)


def _step(
    kind: Kind, declared: Declaration, before: msgspec.Struct | None, after: msgspec.Struct
) -> Step:
    if before is None:
        return Step("create", declared.id, declared, kind.describe(after))
    values = {
        name: (getattr(before, name), getattr(after, name)) for name in after.__struct_fields__
    }
    changes = {name: pair for name, pair in values.items() if pair[0] != pair[1]}
    return Step("update" if changes else "keep", declared.id, declared, changes=changes)
