"""`tickwell runs`."""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args

import click
from msgspec import Raw

from domain.run.run import PUBLIC_STATUSES, Trigger
from infra.cli import terminal
from infra.cli.options import selection
from infra.cli.options.flags import json_option
from infra.cli.options.node import job_ids, with_client
from infra.cli.values import Time
from infra.cli.views import run_views
from infra.cli.views.listing import limit_option, print_list, wait_for_history
from tickwell_client import Client, Run

_WATCHED = 1000

_some_runs = click.argument("ids", metavar="[ID]...", nargs=-1)


def _follow_option(meaning: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option("--follow", "-f", is_flag=True, help=meaning)


def _run_filters(command: Callable[..., None]) -> Callable[..., None]:
    triggers = click.Choice(get_args(Trigger), case_sensitive=False)
    past = Time(ahead=False)
    for option in (
        click.option("--to", type=past, help="Scheduled before this."),
        click.option("--from", "from_", type=past, help="Scheduled since; 2h is two hours ago."),
        click.option("--trigger", type=triggers, help="What caused the run."),
        click.option("--job", "job_id", metavar="ID", shell_complete=job_ids, help="Of this job."),
    ):
        command = option(command)
    return command


@click.group()
def runs() -> None:
    """Read history, and cancel or retry runs.

    \b
      tickwell runs list --status failed --from 1d
      tickwell runs retry --job nightly
    """


@runs.command("list")
@_run_filters
@click.option(
    "--status",
    multiple=True,
    type=click.Choice(PUBLIC_STATUSES, case_sensitive=False),
    help="Repeatable.",
)
@selection.label_option
@limit_option(50)
@_follow_option("Go on, with a line for each change.")
@json_option
@with_client
def list_runs(client: Client, limit: int, follow: bool, as_json: bool, **filters: Any) -> None:
    """List runs, newest first.

    \b
      tickwell runs list --job nightly
      tickwell runs list --status failed --from 2h --follow
    """
    fetch = partial(client.list_runs, **filters)
    if follow:
        run_views.follow_runs(partial(fetch, limit=max(limit, _WATCHED)), limit, as_json)
    print_list(client, fetch, run_views.print_runs, "runs", limit, as_json)


@runs.command()
@click.argument("run_id", metavar="ID")
@_follow_option("Wait for its end; exit with 5 unless it succeeds.")
@json_option
@with_client
def show(client: Client, run_id: str, follow: bool, as_json: bool) -> None:
    """Show a run with its attempts, errors and output.

    \b
      tickwell runs show 01a3f5c2-7b10-7c4e-9d52-3f8a6b1e0c77 --follow
    """
    if follow:
        run_views.follow_run(client, run_id, as_json)
    wait_for_history(client)
    run_views.print_run(client.get_run(run_id), as_json)


@runs.command()
@click.argument("run_id", metavar="ID")
@with_client
def payload(client: Client, run_id: str) -> None:
    """Print the payload that a run had, as JSON.

    \b
      tickwell runs payload 01a3f5c2-7b10-7c4e-9d52-3f8a6b1e0c77
    """
    terminal.print_json(Raw(client.get_run_payload(run_id).payload_json))


@runs.command()
@_some_runs
@_run_filters
@selection.filter_options
@_follow_option("Wait for one run's end; exit with 5 unless it is cancelled.")
@json_option
@with_client
def cancel(client: Client, **options: Any) -> None:
    """Cancel runs that have not ended.

    \b
      tickwell runs cancel 01a3f5c2-7b10-7c4e-9d52-3f8a6b1e0c77 --follow
      tickwell runs cancel --job nightly --trigger backfill
    """
    words = ("cancel", "Cancelled", "run")
    _act(client, client.cancel_run, client.cancel_runs, words, "cancelled", **options)


@runs.command()
@_some_runs
@_run_filters
@selection.filter_options
@_follow_option("Wait for one run's end; exit with 5 unless it succeeds.")
@json_option
@with_client
def retry(client: Client, **options: Any) -> None:
    """Run failed runs again, or a cancelled one by its id.

    \b
      tickwell runs retry 01a3f5c2-7b10-7c4e-9d52-3f8a6b1e0c77 --follow
      tickwell runs retry --label team:sales --from 6h --dry-run
    """
    words = ("retry", "Retried", "run")
    _act(client, client.retry_run, client.retry_runs, words, "succeeded", **options)


def _act(
    client: Client,
    on_one: Callable[[str], Run],
    on_matching: Callable[..., int],
    words: tuple[str, str, str],
    expected_status: str,
    ids: tuple[str, ...],
    follow: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
    **options: Any,
) -> None:
    if follow and len(ids) != 1:
        raise click.UsageError("--follow takes one id; for many, see `runs list --follow`.")
    if filters := selection.chosen_filters(ids, options, dry_run):
        selection.act_on_matching(
            on_matching, filters, words, dry_run=dry_run, yes=yes, as_json=as_json
        )
        return
    changed, code = selection.act_on_each(on_one, ids)
    if follow:
        run_views.follow_run(client, changed[0].id, as_json, expected_status)
    if as_json:
        terminal.print_json(changed)
    for run in () if as_json else changed:
        state = "asked to stop" if run.cancel_requested and not run.ended_at else run.status
        terminal.say(f"Run {run.id} of {run.job_id} is {state}.")
    raise SystemExit(code)
