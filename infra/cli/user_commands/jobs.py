"""`tickwell jobs`."""

import os
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any, get_args

import click
from msgspec import UNSET, Struct

from domain.job.job import HEALTHS, PausedReason
from infra.cli import terminal
from infra.cli.exits import Failure
from infra.cli.files.payload import read_payload
from infra.cli.options import selection
from infra.cli.options.flags import dry_run_option, json_option
from infra.cli.options.job_definition import definition_of, definition_options
from infra.cli.options.node import job_ids, with_client
from infra.cli.values import Time
from infra.cli.views import job_views
from infra.cli.views.listing import limit_option, print_list
from infra.cli.views.run_views import follow_run
from tickwell_client import ApiError, Client, Job, Unavailable

_VERSION = click.IntRange(min=1)
_one_job = click.argument("job_id", metavar="ID", shell_complete=job_ids)
_some_jobs = click.argument("ids", metavar="[ID]...", nargs=-1, shell_complete=job_ids)


class _UnreadableJob(Struct):
    """All that is known of a deleted job that the node could not read."""

    id: str


@click.group()
def jobs() -> None:
    """Add, inspect and change jobs.

    \b
      tickwell jobs add nightly --cron '0 2 * * *' --queue reports
      tickwell jobs list
    """


@jobs.command()
@click.argument("job_id", metavar="[ID]", required=False)
@definition_options
@click.option("--paused", is_flag=True, help="Start paused.")
@click.option("--replace", is_flag=True, help="Replace the job that has this id, if any.")
@dry_run_option
@json_option
@with_client
def add(
    client: Client,
    job_id: str | None,
    paused: bool,
    replace: bool,
    dry_run: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Add a job, with one schedule and one target.

    \b
      tickwell jobs add nightly --cron '0 2 * * *' --timezone America/Chicago --queue reports
      tickwell jobs add ping --every 5m --url https://example.com/ping --method GET
      tickwell jobs add --delay 2h --queue mail --payload '{"to": "ada@example.com"}'
    """
    write: dict[str, Any] = {"paused": paused, "dry_run": dry_run, "traceparent": _traceparent()}
    write |= definition_of(options, whole=True)
    try:
        if job_id is None:
            job = client.create_job(**write)
        else:
            job = client.put_job(job_id, if_version=None if replace else 0, **write)
    except ApiError as error:
        if error.status != 412:
            raise
        raise Failure(f"{job_id} exists; use `tickwell jobs edit`, or add --replace") from None
    _print_written(job, "Would save" if dry_run else "Saved" if replace else "Added", as_json)


@jobs.command("list")
@selection.status_option
@selection.label_option
@click.option("--search", metavar="TEXT", help="Part of the id or description.")
@click.option(
    "--health", multiple=True, type=click.Choice(HEALTHS, case_sensitive=False), help="Repeatable."
)
@limit_option(None)
@json_option
@with_client
def list_jobs(client: Client, limit: int | None, as_json: bool, **filters: Any) -> None:
    """List jobs, with their health and their next and last runs.

    \b
      tickwell jobs list --status paused --label team:sales
      tickwell jobs list --health failing --health late
    """
    fetch = partial(client.list_jobs, **filters)
    print_list(client, fetch, job_views.print_jobs, "jobs", limit, as_json)


@jobs.command()
@_one_job
@click.option("--version", type=_VERSION, metavar="N", help="As it was then, even if deleted.")
@json_option
@with_client
def show(client: Client, job_id: str, version: int | None, as_json: bool) -> None:
    """Show a job as it is now, or at an earlier version.

    \b
      tickwell jobs show nightly --json
      tickwell jobs show nightly --version 3
    """
    job = client.get_job_version(job_id, version) if version else client.get_job(job_id)
    (terminal.print_json if as_json else job_views.print_job)(job)


@jobs.command()
@_one_job
@limit_option(50)
@json_option
@with_client
def changes(client: Client, job_id: str, limit: int, as_json: bool) -> None:
    """List a job's versions, newest first, with who changed what.

    \b
      tickwell jobs changes nightly
    """
    fetch = partial(client.list_changes, job_id)
    print_list(client, fetch, job_views.print_changes, f"changes of {job_id}", limit, as_json)


@jobs.command()
@_one_job
@click.option("--version", type=_VERSION, metavar="N", required=True, help="See `jobs changes`.")
@dry_run_option
@json_option
@with_client
def restore(client: Client, job_id: str, version: int, dry_run: bool, as_json: bool) -> None:
    """Give a job the definition of an earlier version. A deleted job comes back paused.

    \b
      tickwell jobs restore nightly --version 3
    """
    job = client.restore_job(job_id, version, dry_run=dry_run)
    _print_written(job, "Would restore" if dry_run else "Restored", as_json)


@jobs.command()
@_one_job
@definition_options
@click.option("--unset", multiple=True, metavar="FIELD", help="Back to its default; repeatable.")
@dry_run_option
@json_option
@with_client
def edit(client: Client, job_id: str, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Change some of a job's fields, and keep the rest.

    \b
      tickwell jobs edit nightly --cron '0 3 * * *' --max-attempts 3
      tickwell jobs edit nightly --unset labels.team --set on_failure.pause_after=5
    """
    if not (fields := definition_of(options, whole=False)):
        raise click.UsageError("Say what to change, such as --cron '0 3 * * *'.")
    job = client.patch_job(job_id, dry_run=dry_run, traceparent=_traceparent(), **fields)
    _print_written(job, "Would save" if dry_run else "Saved", as_json)


@jobs.command()
@_some_jobs
@click.option("--until", type=Time(ahead=True), help="Resume by itself then; 2h is in two hours.")
@click.option("--note", metavar="TEXT", help="Why, for those who find it paused.")
@selection.filter_options
@json_option
@with_client
def pause(client: Client, until: datetime | None, note: str | None, **options: Any) -> None:
    """Pause jobs. What they miss is not made up.

    \b
      tickwell jobs pause nightly weekly
      tickwell jobs pause --label team:sales --until 2h --note 'database upgrade' --yes
    """
    on_one = partial(client.pause_job, until=until, note=note)
    _act(on_one, partial(client.pause_jobs, until=until, note=note), "pause", **options)


@jobs.command()
@_some_jobs
@click.option(
    "--paused-reason",
    type=click.Choice(get_args(PausedReason), case_sensitive=False),
    help="Only jobs paused for this.",
)
@selection.filter_options
@json_option
@with_client
def resume(client: Client, **options: Any) -> None:
    """Resume paused jobs.

    \b
      tickwell jobs resume nightly
      tickwell jobs resume --paused-reason failures
    """
    _act(client.resume_job, client.resume_jobs, "resume", **options)


@jobs.command()
@_one_job
@click.option("--follow", "-f", is_flag=True, help="Wait for its end; exit with 5 if it fails.")
@click.option("--payload", metavar="JSON|@FILE", help="For this run, in place of the job's.")
@click.option("--idempotency-key", metavar="KEY", help="The same key again adds no run.")
@json_option
@with_client
def trigger(
    client: Client,
    job_id: str,
    follow: bool,
    payload: str | None,
    idempotency_key: str | None,
    as_json: bool,
) -> None:
    """Run a job once more, now, even if it is paused.

    \b
      tickwell jobs trigger nightly --follow
      tickwell jobs trigger nightly --payload '{"day": "2027-01-03"}'
    """
    run = client.trigger_job(
        job_id,
        payload=UNSET if payload is None else read_payload(payload),
        idempotency_key=idempotency_key,
        traceparent=_traceparent(),
    )
    if follow:
        follow_run(client, run.id, as_json)
    if as_json:
        terminal.print_json(run)
    else:
        terminal.say(f"Triggered {job_id}. Run {run.id} is {run.status}.")


@jobs.command()
@_some_jobs
@selection.filter_options
@json_option
@with_client
def delete(client: Client, **options: Any) -> None:
    """Delete jobs. Their history stays.

    \b
      tickwell jobs delete nightly
      tickwell jobs delete --label env:test --dry-run
    """

    def delete_job(job_id: str) -> Job | _UnreadableJob:
        try:
            # The API deletes what is not there, which would hide a mistyped id.
            job = client.get_job(job_id)
        except Unavailable:
            if client.delete_jobs(ids=[job_id]):
                return _UnreadableJob(job_id)
            raise
        client.delete_job(job_id)
        return job

    _act(delete_job, client.delete_jobs, "delete", **options)


def _act(
    on_one: Callable[[str], Any],
    on_matching: Callable[..., int],
    verb: str,
    ids: tuple[str, ...],
    dry_run: bool,
    yes: bool,
    as_json: bool,
    **options: Any,
) -> None:
    done = f"{verb.capitalize()}d"
    if filters := selection.chosen_filters(ids, options, dry_run):
        selection.act_on_matching(
            on_matching, filters, (verb, done, "job"), dry_run=dry_run, yes=yes, as_json=as_json
        )
        return
    changed, code = selection.act_on_each(on_one, ids)
    if as_json:
        terminal.print_json(changed)
    for job in () if as_json else changed:
        if verb == "delete":
            terminal.say(f"{done} {job.id}.")
        else:
            job_views.print_next_run(done, job)
    raise SystemExit(code)


def _traceparent() -> str | None:
    """Returns the trace context that a parent process passed on, by OpenTelemetry's convention."""
    return os.environ.get("TRACEPARENT")


def _print_written(job: Job, done: str, as_json: bool) -> None:
    if as_json:
        terminal.print_json(job)
    else:
        job_views.print_next_run(done, job)
