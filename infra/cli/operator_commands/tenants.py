"""`tickwell tenants`."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from typing import TypeAlias

import click
from rich.console import Console
from rich.progress import Progress

from commands.erasure import requests as erasures
from commands.erasure.ports import Stores
from commands.moves import placements, stages
from commands.moves.workflow import Step, move_tenant
from domain.errors import Unavailable, WrongState
from domain.names import MAIN_CELL, NAME
from infra.cli import terminal
from infra.cli.exits import Exit, Failure
from infra.cli.options.flags import json_option
from infra.cli.options.node import node_option, open_client
from infra.cli.stopping import stoppable
from infra.postgres.store import open_stores
from infra.settings import Settings, SettingsError
from tickwell_client import Erasure

_ReadProgress: TypeAlias = Callable[[], erasures.Progress | Erasure]

_ERASURE_STEPS = {
    "postgres": "Deleting from Postgres",
    "history": "Deleting history",
    "topics": "Deleting target topics",
}
_POLL_SECONDS = 0.5


def _tenant_name(_: click.Context, __: click.Parameter, name: str) -> str:
    if not NAME.fullmatch(name):
        raise click.BadParameter(
            f"{name!r} is not a tenant's name; write up to 64 letters, digits, _ and -,"
            " beginning with a letter or digit"
        )
    return name


@click.group()
def tenants() -> None:
    """List, place, move and erase tenants.

    `list`, `place` and `move` work on Postgres, with the nodes' settings. `stats` asks a node.
    `erase` does either.
    """


@tenants.command("list")
def list_tenants() -> None:
    """Print each tenant and its cell, and any move or erasure that is not finished."""
    with _stores(MAIN_CELL) as stores:
        notes: dict[str, list[str]] = {}
        erasing: set[str] = set()
        for cell, store in stores.items():
            try:
                for move in stages.unfinished(store):
                    notes.setdefault(move.tenant, []).append(f"{cell}: {move.stage}")
                    if move.stage == "erasing":
                        erasing.add(move.tenant)
            except Unavailable as error:
                click.echo(f"The cell {cell} cannot say what is moving. {error}", err=True)
        erased = erasures.unused_names(stores)
        for tenant, cell in placements.list_all(stores[MAIN_CELL]):
            note = f"\tmoving ({', '.join(notes[tenant])})" if tenant in notes else ""
            if tenant in erasing:
                note = "\terasing"
            if note or tenant not in erased:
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
        _show(move_tenant(stores, name, cell), "Moved")
        click.echo(f"{name} is in the cell {cell}")
        return
    click.echo(f"Stopped. To go on: tickwell tenants move {name} {cell}", err=True)
    raise SystemExit(Exit.INTERRUPTED)


@tenants.command()
@click.argument("name", callback=_tenant_name)
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option("--no-wait", is_flag=True, help="Return once the erasure has begun.")
@node_option
def erase(name: str, yes: bool, no_wait: bool, node: str | None) -> None:
    """Erase a tenant, with all of its jobs, history and target topics. It cannot be undone.

    It works on Postgres if TICKWELL_POSTGRES_URL is set and --node is not given, and otherwise
    through a node. The nodes do the work, and go on if this is interrupted.
    """
    if not yes:
        question = f"erase all jobs, history and target topics of {name} for good"
        if not sys.stdin.isatty():
            raise Failure(f"this would {question}; add --yes to go ahead")
        if not click.confirm(f"{question[0].upper()}{question[1:]}?", err=True):
            raise Failure("nothing was changed")
    with _begin_erasure(name, node) as read_progress, stoppable():
        if no_wait:
            click.echo(f"{name} is being erased")
        else:
            _show(_erasure_steps(read_progress), "Erased")
            click.echo(f"{name} is erased")
        return
    click.echo("Stopped watching. The nodes go on erasing.", err=True)
    raise SystemExit(Exit.INTERRUPTED)


@contextmanager
def _begin_erasure(name: str, node: str | None) -> Iterator[_ReadProgress]:
    """Begins the erasure, and yields the function that reads its progress."""
    if node or not os.environ.get("TICKWELL_POSTGRES_URL"):
        with open_client(node, name) as client:
            client.erase_tenant(name)
            yield partial(client.get_erasure, name)
    else:
        with _stores(MAIN_CELL) as stores:
            erasures.begin(stores, name)
            yield partial(erasures.progress, stores, name)


def _erasure_steps(read_progress: _ReadProgress) -> Iterator[Step]:
    while (progress := read_progress()).step != "done":
        words = _ERASURE_STEPS.get(progress.step, progress.step)
        if progress.step == "postgres":
            yield Step(words, progress.events_scanned, progress.events_estimated)
        else:
            yield Step(words)
        time.sleep(_POLL_SECONDS)


def _show(steps: Iterator[Step], when_done: str) -> None:
    # A move that is refused outright shows no bar.
    steps = chain(list(islice(steps, 1)), steps)
    with Progress(console=Console(stderr=True)) as bar:
        task = bar.add_task("Starting", total=None)
        for step in steps:
            bar.update(task, description=step.name, completed=step.done, total=step.total or 1)
        bar.update(task, description=when_done, completed=1, total=1)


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
    with open_stores(settings) as stores:
        yield stores
