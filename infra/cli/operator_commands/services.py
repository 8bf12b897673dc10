"""`tickwell services`."""

from pathlib import Path

import click

from infra import logs
from infra.cli.stopping import run_forever, stoppable
from infra.local.services import running_services
from infra.settings import Settings

data_option = click.option(
    "--data",
    type=click.Path(path_type=Path),
    default=".tickwell",
    show_default=True,
    metavar="DIR",
    help="Folder in which the local servers keep their data.",
)
kafka_option = click.option("--kafka", is_flag=True, help="Run an Apache Kafka broker as well.")


@click.command()
@data_option
@kafka_option
def services(data: Path, kafka: bool) -> None:
    """Run Postgres and ClickHouse on free loopback ports until stopped.

    Once they answer, DIR/env holds their settings as NAME=value lines.
    """
    logs.configure(Settings(log_format="text"))
    with stoppable(), running_services(data, kafka) as local:
        for server in local.servers:
            click.echo(f"{server.name:<11} 127.0.0.1:{server.port}")
        click.echo(f"Ready. Their settings are in {data / 'env'}. Ctrl-C stops them.")
        run_forever(local.tend)
