"""Printing the first part of a list."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import click

from infra.cli import terminal
from tickwell_client import Client, Unavailable

T = TypeVar("T")


def limit_option(default: int | None) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        "--limit",
        "-n",
        type=click.IntRange(min=1),
        metavar="COUNT",
        default=default,
        help=f"At most this many.  [default: {default or 'all'}]",
    )


def print_list(
    client: Client,
    fetch: Callable[..., Iterable[T]],
    show: Callable[..., None],
    nouns: str,
    limit: int | None,
    as_json: bool,
) -> None:
    wait_for_history(client)
    found = list(fetch(limit=limit and limit + 1))
    if as_json:
        terminal.print_json(found[:limit])
    elif found:
        show(found[:limit], with_tenant=client.tenant == "-")
    else:
        terminal.note(f"No {nouns} found for tenant {client.tenant}.")
    if limit and len(found) > limit:
        terminal.note("There are more; raise --limit to see them.")


def wait_for_history(client: Client) -> None:
    """Waits until queries show what was just done. In an outage, old answers beat none."""
    try:
        client.request("GET", "/jobs", query={"limit": 1, "fresh": True}, repeatable=False)
    except Unavailable:
        as_of = client.request("GET", "/jobs", query={"limit": 1})["as_of"]
        terminal.note(f"Queries are behind: this is complete only up to {as_of}.")
