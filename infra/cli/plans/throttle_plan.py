"""What it takes to make a tenant's throttles match a file."""

from collections.abc import Sequence
from urllib.parse import quote

import msgspec

from infra.cli.files.job_file import Wanted
from infra.cli.files.source import Fault
from infra.cli.plans.job_plan import Plan, Step, faults_of
from infra.cli.views.throttle_views import limits_words
from tickwell_client import ApiError, Client, Throttle

_FIELDS = ("max_in_flight", "max_starts_per_second")


def make_plan(client: Client, throttles: Sequence[Wanted]) -> Plan:
    plan = Plan([], [])
    stored = {each.name: each for each in client.list_throttles()} if throttles else {}
    for wanted in throttles:
        try:
            after = _put(client, wanted, dry_run=True)
        except ApiError as error:
            plan.faults += faults_of(wanted, error)
        else:
            plan.steps.append(_step(wanted, stored.get(wanted.id), after))
    return plan


def add_deletions(client: Client, plan: Plan, jobs: Sequence[Wanted]) -> None:
    """Spares those that the file's jobs name."""
    kept = [step.id for step in plan.steps] + [job.definition.get("throttle") for job in jobs]
    names = {name for name in kept if isinstance(name, str)}
    listed = client.list_throttles()
    plan.steps += [Step("delete", each.name) for each in listed if each.name not in names]


def write(client: Client, plan: Plan) -> list[Fault]:
    """Gives what was refused after all."""
    faults = []
    for wanted in [step.wanted for step in plan.taking("create", "update") if step.wanted]:
        try:
            _put(client, wanted, dry_run=False)
        except ApiError as error:
            faults += faults_of(wanted, error)
    return faults


def delete(client: Client, plan: Plan) -> list[str]:
    """Gives the reasons for those that stay, because a job names them."""
    reasons = []
    for step in plan.taking("delete"):
        try:
            client.delete_throttle(step.id)
        except ApiError as error:
            if error.status != 409:
                raise
            reasons.append(error.detail)
    return reasons


def _put(client: Client, wanted: Wanted, *, dry_run: bool) -> Throttle:
    """The fields go as they were written, for the node to check."""
    path, query = f"/throttles/{quote(wanted.id, safe='')}", {"dry_run": dry_run}
    return msgspec.convert(client.request("PUT", path, wanted.definition, query=query), Throttle)


def _step(wanted: Wanted, before: Throttle | None, after: Throttle) -> Step:
    if before is None:
        return Step("create", wanted.id, wanted, limits_words(after))
    values = {name: (getattr(before, name), getattr(after, name)) for name in _FIELDS}
    changes = {name: pair for name, pair in values.items() if pair[0] != pair[1]}
    return Step("update" if changes else "keep", wanted.id, wanted, changes=changes)
