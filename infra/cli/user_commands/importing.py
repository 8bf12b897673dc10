"""`tickwell import`."""

from contextlib import suppress
from pathlib import Path

import click

from domain.errors import Invalid
from domain.names import NAME
from domain.schedule.wording.phrases import counted
from domain.schedule.zones import read_zone
from infra.cli import terminal
from infra.cli.exits import Exit, Failure
from infra.cli.files.crontab import read_crontab
from infra.cli.files.source import read_source
from infra.cli.options.flags import dry_run_option, json_option
from infra.cli.options.node import with_client
from infra.cli.plans import crontab_jobs
from infra.cli.plans import job_plan as plans
from tickwell_client import Client


@click.group("import")
def importing() -> None:
    """Bring jobs over from elsewhere.

    \b
      crontab -l | tickwell import crontab - --queue web1
    """


@importing.command()
@click.argument("file", type=click.Path(allow_dash=True))
@click.option("--queue", required=True, metavar="NAME", help="The queue that gets the runs.")
@click.option("--system", is_flag=True, help="The file has a user column, as /etc/crontab does.")
@click.option("--timezone", metavar="ZONE", help="Unless CRON_TZ says.  [default: this machine's]")
@click.option("--name", help="Keeps this file's jobs apart from others'.  [default: the queue]")
@click.option("--paused", is_flag=True, help="New jobs start paused.")
@click.option("--prune", is_flag=True, help="Delete the jobs of lines that are gone.")
@dry_run_option
@json_option
@with_client
def crontab(
    client: Client,
    file: str,
    queue: str,
    system: bool,
    timezone: str | None,
    name: str | None,
    paused: bool,
    prune: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Make each line of a crontab a job, for `tickwell work QUEUE --shell` to run.

    Importing again changes only what changed. If a line cannot be carried over, it is named, the
    others are imported, and the exit code is 6.

    \b
      crontab -l | tickwell import crontab - --queue web1 --dry-run
      tickwell import crontab /etc/cron.d/backups --system --queue db1 --name backups
    """
    name = name or queue
    if wrong := [word for word in (queue, name) if not NAME.fullmatch(word)]:
        raise click.UsageError(f"{wrong[0]!r} is not a name; write letters, digits, - and _.")
    zone = read_zone(timezone, "--timezone") if timezone else _machine_zone()
    # Cron does not mind an old encoding in a comment.
    source = read_source(file, errors="surrogateescape")
    found = read_crontab(source.text, system=system)
    if not (found.entries or found.left_out):
        raise Failure(f"{source.name} has no line with a schedule and a command")
    stored = crontab_jobs.stored_jobs(client, name)
    declared = crontab_jobs.declared_jobs(found.entries, stored, queue, name, zone)
    for job in declared:
        job.paused = paused
    plan = plans.make_plan(client, declared)
    left_out = found.left_out + plan.errors
    # A garbled line, or one whose changed command is refused, may be that of any stored job.
    may_prune = not (found.is_garbled or plan.errors)
    if prune and may_prune:
        gone = crontab_jobs.gone_ids(found, declared, stored)
        plan.steps += [plans.Step("delete", job_id) for job_id in gone]
    if not dry_run and (refused := plans.execute(client, plan)):
        left_out, may_prune = left_out + refused, False
    if as_json:
        lines = [
            {"line": line_error.line, "message": line_error.message}
            for line_error in sorted(left_out)
        ]
        terminal.print_json(
            {**plans.serialize_plan(plan, dry_run), "timezone": zone, "left_out": lines}
        )
    else:
        plans.print_plan(plan)
        terminal.say(plans.summarize(plan, client.tenant, dry_run))
    if not timezone and any(entry.timezone is None for entry in found.entries):
        terminal.note(f"Assumed the zone {zone}; if cron ran in another, give --timezone.")
    if plan.steps_to("create"):
        terminal.note("A command is stopped after an hour, and is not tried again.")
    for remark in found.remarks:
        terminal.note(source.cite(remark))
    if left_out:
        unpruned = ", so nothing was pruned" if prune and not may_prune else ""
        heading = f"{counted(len(left_out), 'line')} could not be carried over{unpruned}"
        code = Exit.DONE_IN_PART if plan.steps else Exit.ERROR
        raise Failure(f"{heading}:\n{source.failure(*left_out).message}", code)


def _machine_zone() -> str:
    """The zone that cron goes by, which a user's TZ does not change."""
    with suppress(OSError, Invalid):
        return read_zone(str(Path("/etc/localtime").readlink()).rpartition("zoneinfo/")[2], "")
    with suppress(OSError, Invalid):
        return read_zone(Path("/etc/timezone").read_text(), "")
    return "UTC"
