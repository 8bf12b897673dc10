"""What it takes to make a tenant's throttles match a file."""

from collections.abc import Sequence
from urllib.parse import quote

import msgspec

from infra.cli.files.job_file import Declaration
from infra.cli.files.source import LineError
from infra.cli.plans.job_plan import Plan, Step, line_errors_of
from infra.cli.views.throttle_views import describe_limits
from tickwell_client import ApiError, Client, Throttle


def make_plan(client: Client, throttles: Sequence[Declaration]) -> Plan:
    plan = Plan([], [])
    stored = {each.name: each for each in client.list_throttles()} if throttles else {}
    for declared in throttles:
        try:
            after = _put(client, declared, dry_run=True)
        except ApiError as error:
            plan.errors += line_errors_of(declared, error)
        else:
            plan.steps.append(_step(declared, stored.get(declared.id), after))
    return plan


def add_deletions(client: Client, plan: Plan, jobs: Sequence[Declaration]) -> None:
    """Spares those that the file's jobs name."""
    kept = [step.id for step in plan.steps] + [job.definition.get("throttle") for job in jobs]
    names = {name for name in kept if isinstance(name, str)}
    listed = client.list_throttles()
    plan.steps += [Step("delete", each.name) for each in listed if each.name not in names]


def write(client: Client, plan: Plan) -> list[LineError]:
    """Gives what was refused after all."""
    errors = []
    for declared in [step.declared for step in plan.steps_to("create", "update") if step.declared]:
        try:
            _put(client, declared, dry_run=False)
        except ApiError as error:
            errors += line_errors_of(declared, error)
    return errors


def delete(client: Client, plan: Plan) -> list[str]:
    """Gives the reasons for those that stay, because a job names them."""
    reasons = []
    for step in plan.steps_to("delete"):
        try:
            client.delete_throttle(step.id)
        except ApiError as error:
            if error.status != 409:
                raise
            reasons.append(error.detail)
    return reasons


def _put(client: Client, declared: Declaration, *, dry_run: bool) -> Throttle:
    """The fields go as they were written, for the node to check."""
    path, query = f"/throttles/{quote(declared.id, safe='')}", {"dry_run": dry_run}
    return msgspec.convert(client.request("PUT", path, declared.definition, query=query), Throttle)


def _step(declared: Declaration, before: Throttle | None, after: Throttle) -> Step:
    if before is None:
        return Step("create", declared.id, declared, describe_limits(after))
    values = {
        name: (getattr(before, name), getattr(after, name)) for name in Throttle.__struct_fields__
    }
    changes = {name: pair for name, pair in values.items() if pair[0] != pair[1]}
    return Step("update" if changes else "keep", declared.id, declared, changes=changes)
