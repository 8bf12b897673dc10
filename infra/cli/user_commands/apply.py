"""`tickwell apply`."""

from itertools import chain

import click

from infra.cli import terminal
from infra.cli.exits import Exit, Failure
from infra.cli.files.job_file import Declaration, read_file
from infra.cli.files.source import LineError, Source, read_source
from infra.cli.options.flags import dry_run_option, json_option
from infra.cli.options.node import with_client
from infra.cli.plans import job_plan as plans
from infra.cli.plans import named_plan
from infra.cli.plans.named_plan import Kind
from infra.cli.values import Label
from tickwell_client import Client


@click.command()
@click.argument("file", type=click.Path(allow_dash=True))
@click.option("--prune", is_flag=True, help="Also delete what the file does not have.")
@click.option("--label", multiple=True, type=Label(), help="Prune only jobs with this label.")
@click.option("--paused", is_flag=True, help="Every new job starts paused.")
@dry_run_option
@json_option
@with_client
def apply(
    client: Client,
    file: str,
    prune: bool,
    label: tuple[str, ...],
    paused: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Make a tenant's jobs, throttles and calendars match a YAML or JSON file.

    A faulty file changes nothing.

    \b
      tickwell apply jobs.yaml --dry-run
      tickwell apply jobs.yaml --prune --label source:git

    \b
    The file gives each job's id and its fields, as the API names them:
      throttles:
        partner: {max_starts_per_second: 5}
      calendars:
        office: {closed_weekdays: [SAT, SUN], closed_dates: [2027-12-24]}
      jobs:
        nightly:
          schedule: {cron: "0 2 * * *", timezone: America/Chicago, calendar: office}
          target: {type: queue, queue: reports}
          throttle: partner
    """
    if label and not prune:
        raise click.UsageError("--label narrows --prune; give both, or neither.")
    if client.tenant == "-":
        raise click.UsageError("A file is applied to one tenant; give --tenant.")
    source = read_source(file)
    declared = read_file(source)
    jobs = declared.jobs or []
    for job in jobs:
        job.paused |= paused
    named: dict[Kind, plans.Plan] = {}
    new: set[tuple[str, str]] = set()
    errors = []
    for kind in named_plan.KINDS:
        declarations = declared.named.get(kind.plural, [])
        named[kind] = named_plan.make_plan(client, kind, declarations)
        errors += named[kind].errors
        # A faulty one counts as new, so that its jobs are not blamed too.
        stored = {step.id for step in named[kind].steps_to("keep", "update")}
        new |= {(kind.noun, each.id) for each in declarations if each.id not in stored}
    plan = plans.make_plan(client, jobs, new)
    errors += plan.errors
    for each in chain(jobs, *declared.named.values()):
        errors += _ignored_fields(each, client.tenant)
    if errors:
        raise Failure(f"{source.failure(*errors).message}\nNothing was changed.")
    if prune and declared.jobs is not None:
        plans.add_deletions(client, plan, label)
    for kind, other in named.items():
        if prune and kind.plural in declared.named and not label:
            named_plan.add_deletions(client, kind, other, jobs)
        if not as_json:
            plans.print_plan(other, f"{kind.noun} ")
    if not as_json:
        plans.print_plan(plan)
    if not dry_run:
        _execute(client, source, plan, named)
    others = {kind.plural: other for kind, other in named.items()}
    if as_json:
        steps = {key: plans.serialize_steps(other, "name") for key, other in others.items()}
        terminal.print_json(plans.serialize_plan(plan, dry_run) | steps)
    else:
        terminal.say(plans.summarize(plan, client.tenant, dry_run, others))


def _execute(
    client: Client, source: Source, jobs: plans.Plan, named: dict[Kind, plans.Plan]
) -> None:
    if errors := [each for item in named.items() for each in named_plan.write(client, *item)]:
        message = "The other throttles and calendars are saved, but no job."
        raise Failure(f"{source.failure(*errors).message}\n{message}", Exit.DONE_IN_PART)
    if errors := plans.execute(client, jobs):
        message = f"{source.failure(*errors).message}\nThe rest is saved, and nothing is deleted."
        raise Failure(message, Exit.DONE_IN_PART)
    if reasons := [each for item in named.items() for each in named_plan.delete(client, *item)]:
        raise Failure("\n".join([*reasons, "The rest is done."]), Exit.DONE_IN_PART)


def _ignored_fields(job: Declaration, tenant: str) -> list[LineError]:
    """The API ignores these read-only fields, but whoever wrote them expects otherwise."""
    errors = []
    if job.definition.get("status", "active") != "active":
        message = "a file cannot set status; for a new job write `paused: true`, or else pause it"
        errors.append(LineError(job.line_of("status"), f"{job.id}: {message}"))
    if job.definition.get("tenant", tenant) != tenant:
        message = f"this is being applied to the tenant {tenant}; remove it, or give --tenant"
        errors.append(LineError(job.line_of("tenant"), f"{job.id}: {message}"))
    return errors
