"""`tickwell throttles`."""

import click

from infra.cli import terminal
from infra.cli.options.flags import dry_run_option, json_option
from infra.cli.options.node import with_client
from infra.cli.views.throttle_views import describe_limits, print_throttles
from tickwell_client import Client


@click.group()
def throttles() -> None:
    """Limit the jobs that name a throttle, such as those that call one partner.

    \b
      tickwell throttles set partner --max-starts-per-second 5 --max-in-flight 2
      tickwell jobs edit sync --throttle partner
    """


@throttles.command("set")
@click.argument("name")
@click.option("--max-in-flight", type=int, metavar="COUNT", help="Attempts at once.")
@click.option("--max-starts-per-second", type=float, metavar="RATE", help="It may be below 1.")
@dry_run_option
@json_option
@with_client
def set_throttle(
    client: Client,
    name: str,
    max_in_flight: int | None,
    max_starts_per_second: float | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Create or replace a throttle. A limit that you leave out is lifted, and 0 holds every run.

    \b
      tickwell throttles set partner --max-starts-per-second 0.5
    """
    throttle = client.put_throttle(
        name,
        max_in_flight=max_in_flight,
        max_starts_per_second=max_starts_per_second,
        dry_run=dry_run,
    )
    if as_json:
        terminal.print_json(throttle)
    else:
        terminal.say(f"{'Would save' if dry_run else 'Saved'} {name}: {describe_limits(throttle)}.")


@throttles.command("list")
@json_option
@with_client
def list_throttles(client: Client, as_json: bool) -> None:
    """List the throttles.

    \b
      tickwell throttles list
    """
    found = list(client.list_throttles())
    if as_json:
        terminal.print_json(found)
    elif found:
        print_throttles(found)
    else:
        terminal.note(f"No throttles found for tenant {client.tenant}.")


@throttles.command()
@click.argument("name")
@json_option
@with_client
def show(client: Client, name: str, as_json: bool) -> None:
    """Show a throttle.

    \b
      tickwell throttles show partner --json
    """
    throttle = client.get_throttle(name)
    if as_json:
        terminal.print_json(throttle)
    else:
        print_throttles([throttle])


@throttles.command()
@click.argument("name")
@dry_run_option
@json_option
@with_client
def delete(client: Client, name: str, dry_run: bool, as_json: bool) -> None:
    """Delete a throttle that no job names.

    \b
      tickwell throttles delete partner
    """
    # The API deletes what is not there, which would hide a mistyped name.
    throttle = client.get_throttle(name)
    client.delete_throttle(name, dry_run=dry_run)
    if as_json:
        terminal.print_json(throttle)
    else:
        terminal.say(f"{'Would delete' if dry_run else 'Deleted'} {name}.")
