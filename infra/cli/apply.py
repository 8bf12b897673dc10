"""`tickwell apply`."""

import click

from infra.cli import terminal
from infra.cli.exits import Exit, Failure
from infra.cli.files.job_file import WantedJob, read_jobs
from infra.cli.files.source import Fault, read_source
from infra.cli.remote import plan as plans
from infra.cli.remote.session import dry_run_option, json_option, with_client
from infra.cli.values import Label
from tickwell_client import Client


@click.command()
@click.argument("file", type=click.Path(allow_dash=True))
@click.option("--prune", is_flag=True, help="Also delete the jobs that the file does not have.")
@click.option("--label", multiple=True, type=Label(), help="Prune only jobs with this label.")
@dry_run_option
@json_option
@with_client
def apply(
    client: Client, file: str, prune: bool, label: tuple[str, ...], dry_run: bool, as_json: bool
) -> None:
    """Make a tenant's jobs match a YAML or JSON file. A faulty file changes nothing.

    \b
      tickwell apply jobs.yaml --dry-run
      tickwell apply jobs.yaml --prune --label source:git

    \b
    The file gives each job's id and its fields, as the API names them:
      jobs:
        nightly:
          schedule: {cron: "0 2 * * *", timezone: America/Chicago}
          target: {type: queue, queue: reports}
    """
    if label and not prune:
        raise click.UsageError("--label narrows --prune; give both, or neither.")
    if client.tenant == "-":
        raise click.UsageError("A file is applied to one tenant; give --tenant.")
    source = read_source(file)
    jobs = read_jobs(source)
    plan = plans.make_plan(client, jobs)
    if faults := plan.faults + [fault for job in jobs for fault in _unheeded(job, client.tenant)]:
        raise Failure(f"{source.refusal(*faults).message}\nNothing was changed.")
    if prune:
        plans.add_deletions(client, plan, label)
    if not as_json:
        plans.print_plan(plan)
    if not dry_run and (faults := plans.carry_out(client, plan)):
        message = f"{source.refusal(*faults).message}\nThe rest is saved, and nothing is deleted."
        raise Failure(message, Exit.DONE_IN_PART)
    if as_json:
        terminal.print_json(plans.plan_form(plan, dry_run))
    else:
        terminal.say(plans.tally(plan, client.tenant, dry_run))


def _unheeded(job: WantedJob, tenant: str) -> list[Fault]:
    """The API ignores these read-only fields, but whoever wrote them expects otherwise."""
    faults = []
    if job.definition.get("status", "active") != "active":
        message = "a file cannot set status; remove it, and use `tickwell jobs pause`"
        faults.append(Fault(job.line_of("status"), f"{job.id}: {message}"))
    if job.definition.get("tenant", tenant) != tenant:
        message = f"this is being applied to the tenant {tenant}; remove it, or give --tenant"
        faults.append(Fault(job.line_of("tenant"), f"{job.id}: {message}"))
    return faults
