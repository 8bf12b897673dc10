"""`tickwell tenants`."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, islice

import click
from rich.console import Console
from rich.progress import Progress

from commands.moves import placements, stages
from commands.moves.ports import Stores
from commands.moves.workflow import Step, move_tenant
from domain.errors import Unavailable, WrongState
from domain.names import MAIN_CELL, NAME
from infra.cli import terminal
from infra.cli.exits import Exit
from infra.cli.options.flags import json_option
from infra.cli.options.node import node_option, open_client
from infra.cli.stopping import stoppable
from infra.postgres.store import PostgresStore
from infra.settings import Settings, SettingsError


def _tenant_name(_: click.Context, __: click.Parameter, name: str) -> str:
    if not NAME.fullmatch(name):
        raise click.BadParameter(
            f"{name!r} is not a tenant's name; write up to 64 letters, digits, _ and -,"
            " beginning with a letter or digit"
        )
    return name


@click.group()
def tenants() -> None:
    """List, place and move tenants.

    `list`, `place` and `move` work on Postgres, with the nodes' settings. `stats` asks a node.
    """


@tenants.command("list")
def list_tenants() -> None:
    """Print each tenant and its cell, and any move that is not finished."""
    with _stores(MAIN_CELL) as stores:
        notes: dict[str, list[str]] = {}
        for cell, store in stores.items():
            try:
                for move in stages.unfinished(store):
                    notes.setdefault(move.tenant, []).append(f"{cell}: {move.stage}")
            except Unavailable as error:
                click.echo(f"The cell {cell} cannot say what is moving. {error}", err=True)
        for tenant, cell in placements.list_all(stores[MAIN_CELL]):
            note = f"\tmoving ({', '.join(notes[tenant])})" if tenant in notes else ""
            click.echo(f"{tenant}\t{cell}{note}")


@tenants.command()
@node_option
@json_option
def stats(node: str | None, as_json: bool) -> None:
    """Print each tenant's number of jobs, and its runs of the last day."""
    with open_client(node) as client:
        found = list(client.list_tenants())
    if as_json:
        terminal.print_json(found)
    elif found:
        rows = ((each.name, each.jobs, each.runs, each.failed_runs) for each in found)
        terminal.table(("NAME", "JOBS", "RUNS", "FAILED"), rows)
    else:
        terminal.note("No tenant has a job.")


@tenants.command()
@click.argument("name", callback=_tenant_name)
@click.argument("cell")
def place(name: str, cell: str) -> None:
    """Choose the cell for a tenant that has not been used yet."""
    with _stores(cell) as stores:
        # Nobody is placed in a cell that is misnamed or not migrated.
        stores[cell].now()
        placed = placements.place(stores[MAIN_CELL], name, cell)
    if placed != cell:
        raise WrongState(
            f"{name} is already in the cell {placed!r}; write `tickwell tenants move {name} {cell}`"
        )
    click.echo(f"{name} is in the cell {cell}")


@tenants.command()
@click.argument("name", callback=_tenant_name)
@click.argument("cell")
def move(name: str, cell: str) -> None:
    """Move a tenant to another cell while it works.

    Its runs and requests wait for a few seconds. It is safe to interrupt and to repeat.
    """
    with _stores(cell) as stores, stoppable():
        _show(move_tenant(stores, name, cell))
        click.echo(f"{name} is in the cell {cell}")
        return
    click.echo(f"Stopped. To go on: tickwell tenants move {name} {cell}", err=True)
    raise SystemExit(Exit.INTERRUPTED)


def _show(steps: Iterator[Step]) -> None:
    # A move that is refused outright shows no bar.
    steps = chain(list(islice(steps, 1)), steps)
    with Progress(console=Console(stderr=True)) as bar:
        task = bar.add_task("Moving", total=None)
        for step in steps:
            bar.update(task, description=step.name, completed=step.done, total=step.total or 1)
        bar.update(task, description="Moved", completed=1, total=1)


@contextmanager
def _stores(needed: str) -> Iterator[Stores]:
    settings = Settings.from_env(os.environ, roles=())
    if not settings.cells:
        raise SettingsError("TICKWELL_POSTGRES_URL is not set: use the settings that nodes have")
    if needed not in settings.cells:
        raise SettingsError(
            f"there is no cell {needed!r}: write one of {', '.join(settings.cells)},"
            " or add it to TICKWELL_CELLS"
        )
    with ExitStack() as stack:
        yield {
            cell: stack.enter_context(closing(PostgresStore(url, cell=cell, lease=settings.lease)))
            for cell, url in settings.cells.items()
        }
