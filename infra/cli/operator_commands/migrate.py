"""`tickwell migrate`."""

import os

import click

from domain.names import MAIN_CELL
from infra import logs
from infra.settings import Settings, SettingsError


@click.command()
def migrate() -> None:
    """Bring the stores that the TICKWELL_* variables name up to date.

    It is safe to repeat, and to run twice at once. A variable that is not set leaves what is
    stored as it is.
    """
    settings = Settings.from_env(os.environ, roles=())
    if not (settings.cells or settings.clickhouse_url or settings.kafka_servers):
        raise SettingsError(
            "there is no store to migrate: set TICKWELL_POSTGRES_URL, TICKWELL_CLICKHOUSE_URL"
            " or TICKWELL_KAFKA_SERVERS"
        )
    logs.configure(settings)
    # Each store's library takes a while to load, so only those in use are.
    for cell, url in settings.cells.items():
        from infra.postgres.admin.identity import enrol
        from infra.postgres.admin.migrations import migrate as migrate_postgres

        migrate_postgres(url, cell)
        enrol(settings.cells[MAIN_CELL], cell, url)
        click.echo(f"Postgres (cell {cell}) is up to date")
    history = settings.history
    if settings.clickhouse_url:
        from infra.clickhouse.migrations import migrate as migrate_clickhouse

        history = migrate_clickhouse(settings)
        click.echo("ClickHouse is up to date")
    if history and settings.cells:
        from infra.postgres.admin.migrations import store_history_retention

        for url in settings.cells.values():
            store_history_retention(url, history)
    if settings.kafka_servers:
        from infra.kafka.topics import migrate as migrate_kafka

        migrate_kafka(settings)
        click.echo("Kafka is up to date")
