"""`tickwell rebuild`."""

import os
from contextlib import closing
from uuid import UUID

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from domain.errors import Unavailable
from domain.ids import FIRST_ID
from domain.schedule.instants import parse_instant
from domain.times import format_instant
from infra import logs
from infra.cli.exits import Exit
from infra.cli.stopping import stoppable
from infra.clickhouse import purging
from infra.clickhouse.client import ClickHouse
from infra.clickhouse.projecting import Projector
from infra.postgres.admin.working_tables import rebuild as rebuild_working_tables
from infra.postgres.outbox import Outbox
from infra.postgres.store import PostgresStore
from infra.relay import rebuilding
from infra.relay.rewinding import rewind
from infra.settings import Settings, SettingsError


@click.command()
@click.option("--resume", metavar="PLACE", help="Go on from where an interrupted rebuild said.")
@click.option("--set-aside", is_flag=True, help="Only try again what could not be projected.")
@click.option(
    "--restored-to",
    metavar="TIME",
    help="Postgres was restored to this time: first take what it has lost out of history.",
)
@click.option(
    "--working-tables",
    is_flag=True,
    help="Rebuild Postgres's working tables instead. Writers wait.",
)
def rebuild(
    resume: str | None, set_aside: bool, restored_to: str | None, working_tables: bool
) -> None:
    """Fill the read models again from the event store, while the system runs.

    History that is older than the store's events is kept. It is safe to interrupt and to repeat.
    """
    if sum(map(bool, (resume, set_aside, restored_to is not None, working_tables))) > 1:
        raise click.UsageError("these options exclude each other; give one")
    restored = None if restored_to is None else parse_instant(restored_to, "")
    settings = Settings.from_env(os.environ, roles=())
    stores = {
        cell: PostgresStore(url, cell=cell, lease=settings.lease, connections=1)
        for cell, url in sorted(settings.cells.items())
    }
    if working_tables:
        _rebuild_working_tables(stores)
        return
    if not (settings.clickhouse_url and (settings.cells or set_aside)):
        raise SettingsError(
            "a rebuild needs both stores: set TICKWELL_POSTGRES_URL and TICKWELL_CLICKHOUSE_URL"
        )
    logs.configure(settings)
    projector = Projector(settings)
    projector.check()
    outboxes = {cell: Outbox(store) for cell, store in stores.items()}
    if set_aside:
        replayed, left = rebuilding.replay_set_aside(outboxes, projector)
        click.echo(f"Projected {replayed:,}; still set aside: {left:,}")
        raise SystemExit(1 if left else 0)
    if restored is not None:
        click.echo("Taking recent history out, to fill it again. If this stops, run it again.")
        rewind(settings, stores.values(), restored)
    first_cell, stream = _place(resume, list(outboxes)) if resume else ("", FIRST_ID)
    with closing(ClickHouse(settings, purging.TIMEOUT_SECONDS)) as clickhouse:
        rebuilding.restore_tombstones(stores, clickhouse)
    for cell, store in stores.items():
        if cell >= first_cell:
            _rebuild(cell, store, projector, stream if cell == first_cell else FIRST_ID)


def _rebuild_working_tables(stores: dict[str, PostgresStore]) -> None:
    if not stores:
        raise SettingsError("the working tables are in Postgres: set TICKWELL_POSTGRES_URL")
    for cell, store in stores.items():
        rebuild_working_tables(store)
        click.echo(f"Cell {cell}: rebuilt the working tables")


def _rebuild(cell: str, store: PostgresStore, projector: Projector, stream: str) -> None:
    progress, code = None, int(Exit.INTERRUPTED)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with stoppable(), Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        try:
            estimate = store.estimated_events()
            task = bar.add_task(f"Cell {cell}", total=estimate or None)
            for progress in rebuilding.rebuild(cell, Outbox(store), projector, stream):
                stream = progress.stream
                bar.update(task, completed=progress.events, total=max(estimate, progress.events))
            code = 0
        except Unavailable as error:
            click.echo(f"Error: {error}", err=True)
            code = 1
    if code or progress is None:
        click.echo(f"Stopped. To go on: tickwell rebuild --resume {cell}/{stream}", err=True)
        raise SystemExit(code)
    click.echo(f"Cell {cell}: read {progress.events:,} events")
    if progress.oldest is not None:
        click.echo(
            f"  They reach back to a run of {format_instant(progress.oldest)}."
            " Runs that Postgres has pruned stay in history as they were."
        )
    if progress.set_aside:
        click.echo(f"  {progress.set_aside:,} could not be projected: see the table set_aside")


def _place(text: str, cells: list[str]) -> tuple[str, str]:
    cell, _, stream = text.partition("/")
    try:
        return cells[cells.index(cell)], str(UUID(stream))
    except ValueError:
        raise click.BadParameter(
            f"{text!r} is not a cell and an id; write what the interrupted rebuild printed",
            param_hint="--resume",
        ) from None
