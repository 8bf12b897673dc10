"""`tickwell queues`."""

from collections.abc import Sequence

import click

from infra.cli import terminal
from infra.cli.options.flags import json_option
from infra.cli.options.node import with_client
from infra.cli.views.listing import limit_option, print_list
from tickwell_client import Client, Queue


@click.command()
@limit_option(None)
@json_option
@with_client
def queues(client: Client, limit: int | None, as_json: bool) -> None:
    """List the queues that have open runs or workers.

    \b
      tickwell queues
    """
    print_list(client, client.list_queues, _print_queues, "queues", limit, as_json)


def _print_queues(queues: Sequence[Queue], *, with_tenant: bool) -> None:
    first = 0 if with_tenant else 1
    rows = (
        (
            each.tenant,
            each.queue,
            each.waiting,
            terminal.format_time(each.oldest_waiting_at),
            each.running,
            each.retrying,
            each.workers,
            terminal.format_time(each.last_polled_at),
        )[first:]
        for each in queues
    )
    headings = ("TENANT", "QUEUE", "WAITING", "SINCE", "RUNNING", "RETRYING", "WORKERS", "POLLED")
    terminal.table(headings[first:], rows)
