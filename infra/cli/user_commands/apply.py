"""`tickwell apply`."""

import click

from infra.cli import terminal
from infra.cli.exits import Exit, Failure
from infra.cli.files.job_file import Declaration, read_file
from infra.cli.files.source import LineError, Source, read_source
from infra.cli.options.flags import dry_run_option, json_option
from infra.cli.options.node import with_client
from infra.cli.plans import job_plan as plans
from infra.cli.plans import throttle_plan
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
    """Make a tenant's jobs and throttles match a YAML or JSON file. A faulty file changes nothing.

    \b
      tickwell apply jobs.yaml --dry-run
      tickwell apply jobs.yaml --prune --label source:git

    \b
    The file gives each job's id and its fields, as the API names them:
      throttles:
        partner: {max_starts_per_second: 5}
      jobs:
        nightly:
          schedule: {cron: "0 2 * * *", timezone: America/Chicago}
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
    throttles = throttle_plan.make_plan(client, declared.throttles or [])
    # A faulty one counts as new, so that its jobs are not blamed too.
    stored = {step.id for step in throttles.steps_to("keep", "update")}
    plan = plans.make_plan(client, jobs, {each.id for each in declared.throttles or []} - stored)
    errors = throttles.errors + plan.errors
    for each in [*jobs, *(declared.throttles or [])]:
        errors += _ignored_fields(each, client.tenant)
    if errors:
        raise Failure(f"{source.failure(*errors).message}\nNothing was changed.")
    if prune and declared.jobs is not None:
        plans.add_deletions(client, plan, label)
    if prune and declared.throttles is not None and not label:
        throttle_plan.add_deletions(client, throttles, jobs)
    if not as_json:
        plans.print_plan(throttles, "throttle ")
        plans.print_plan(plan)
    if not dry_run:
        _execute(client, source, plan, throttles)
    if as_json:
        form = plans.serialize_plan(plan, dry_run)
        terminal.print_json(form | {"throttles": plans.serialize_steps(throttles, "name")})
    else:
        terminal.say(plans.summarize(plan, client.tenant, dry_run, throttles))


def _execute(client: Client, source: Source, jobs: plans.Plan, throttles: plans.Plan) -> None:
    if errors := throttle_plan.write(client, throttles):
        message = f"{source.failure(*errors).message}\nThe other throttles are saved, but no job."
        raise Failure(message, Exit.DONE_IN_PART)
    if errors := plans.execute(client, jobs):
        message = f"{source.failure(*errors).message}\nThe rest is saved, and nothing is deleted."
        raise Failure(message, Exit.DONE_IN_PART)
    if reasons := throttle_plan.delete(client, throttles):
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
