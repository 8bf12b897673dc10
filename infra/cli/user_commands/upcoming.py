"""`tickwell upcoming`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

import click

from infra.cli import terminal
from infra.cli.options.flags import json_option
from infra.cli.options.node import job_ids, with_client
from infra.cli.values import Time, format_duration
from infra.cli.views.listing import limit_option, print_list
from tickwell_client import Client, Occurrence


@click.command()
@click.option("--job", "job_id", metavar="ID", shell_complete=job_ids, help="Of this job.")
@click.option("--until", type=Time(ahead=True), help="No later than this; 2h is in two hours.")
@limit_option(20)
@json_option
@with_client
def upcoming(
    client: Client, job_id: str | None, until: datetime | None, limit: int, as_json: bool
) -> None:
    """List what runs next, soonest first.

    \b
      tickwell upcoming --until 2h
      tickwell upcoming --job nightly -n 5
    """
    fetch = partial(client.list_upcoming, job_id=job_id, until=until)
    print_list(client, fetch, _print_occurrences, "upcoming runs", limit, as_json)


def _print_occurrences(occurrences: Sequence[Occurrence], *, with_tenant: bool) -> None:
    first, now = 0 if with_tenant else 1, datetime.now(UTC)
    rows = (
        (
            each.tenant,
            each.job_id,
            terminal.format_time(each.due_at),
            format_duration(max(round((each.due_at - now).total_seconds()), 0)),
            f"{each.local_time:%a %H:%M:%S %z}",
        )[first:]
        for each in occurrences
    )
    terminal.table(("TENANT", "JOB", "DUE", "IN", "IN ITS ZONE")[first:], rows)
