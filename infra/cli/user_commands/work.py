"""`tickwell work`."""

import logging
import shutil
from functools import partial

import click

from infra.cli import terminal
from infra.cli.options.node import with_client
from infra.cli.programs.handlers import run_command, run_shell
from infra.cli.values import Duration
from tickwell_client import Client, Worker


class _Lines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return terminal.block(super().format(record), indent=2)


@click.command()
@click.argument("queue")
@click.argument("command", metavar="[-- COMMAND...]", nargs=-1)
@click.option("--shell", is_flag=True, help="Run each payload's `command` instead.")
@click.option(
    "--concurrency",
    type=click.IntRange(min=1),
    metavar="COUNT",
    default=10,
    help="Programs at a time.  [default: 10]",
)
@click.option("--name", help="Shown as each attempt's holder.  [default: host:pid]")
@click.option(
    "--lease",
    type=Duration(),
    default="15s",
    show_default=True,
    help="How long a run stays this worker's with no heartbeat.",
)
@click.option(
    "--drain",
    type=Duration(),
    default="25s",
    show_default=True,
    help="How long programs may go on after SIGTERM or Ctrl-C.",
)
@with_client
def work(
    client: Client,
    queue: str,
    command: tuple[str, ...],
    shell: bool,
    concurrency: int,
    name: str | None,
    lease: float,
    drain: float,
) -> None:
    """Run a program for each run of a queue, with the payload on standard input.

    Exit code 0 is success, and the end of the output is kept with the attempt. With --shell,
    whoever can write the tenant's jobs can run anything here.

    \b
      tickwell work reports -- python make_report.py
      tickwell work web1 --shell
    """
    if shell == bool(command):
        raise click.UsageError("Give either a command after --, or --shell.")
    if shell and client.tenant == "-":
        raise click.UsageError("--shell would run every tenant's commands; give one --tenant.")
    if command and not shutil.which(command[0]):
        raise click.UsageError(f"{command[0]!r} is not a program that can be run.")
    lines = logging.StreamHandler()
    lines.setFormatter(_Lines("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(level=logging.INFO, handlers=[lines])
    terminal.note(f"Working on the queue {queue} of tenant {client.tenant}. Ctrl-C stops.")
    Worker(
        client,
        queue,
        run_shell if shell else partial(run_command, command),
        concurrency=concurrency,
        name=name,
        lease_seconds=lease,
        drain_seconds=drain,
    ).run()
