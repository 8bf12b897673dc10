"""`tickwell export`."""

import shutil
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from tempfile import TemporaryFile

import click

from infra.cli import terminal
from infra.cli.exits import Exit, Failure
from infra.cli.files.export import HeaderVariables, job_fields, named_fields, section
from infra.cli.options import selection
from infra.cli.options.node import with_client
from tickwell_client import Client, Job, NotFound, Unavailable

_AT_ONCE = 8
_BATCH = 200


@click.command()
@selection.status_option
@selection.label_option
@with_client
def export(client: Client, status: tuple[str, ...], label: tuple[str, ...]) -> None:
    """Print a tenant's jobs, throttles and calendars as a file for `tickwell apply`.

    Each header's value is written as `!env` and a variable's name.

    \b
      tickwell export > jobs.yaml
      tickwell export --label team:sales --status active --status paused
    """
    if client.tenant == "-":
        raise click.UsageError("A file is for one tenant; give --tenant.")
    variables = HeaderVariables()
    unreadable: list[str] = []
    ids = (job.id for job in client.list_jobs(status=status, label=label, fresh=True))
    sections = {
        "throttles": ((each.name, named_fields(each)) for each in client.list_throttles()),
        "calendars": ((each.name, named_fields(each)) for each in client.list_calendars()),
        "jobs": ((job.id, job_fields(job, variables)) for job in _jobs(client, ids, unreadable)),
    }
    # Nothing is printed until all is read, since `apply --prune` would act on half a file.
    with TemporaryFile() as file:
        for name, entries in sections.items():
            file.writelines(text.encode() for text in section(name, entries))
        file.seek(0)
        shutil.copyfileobj(file, sys.stdout.buffer)
    if variables.names:
        terminal.note(
            "Header values are not exported. Before `tickwell apply`, set each variable after"
            " !env to its value, or to *** to keep the one that a job has."
        )
    if unreadable:
        message = f"these jobs cannot be read, and are left out: {', '.join(sorted(unreadable))}"
        raise Failure(message, Exit.DONE_IN_PART)


def _jobs(client: Client, ids: Iterable[str], unreadable: list[str]) -> Iterator[Job]:
    """Yields each job with its payload and whole URLs, which a list does not have."""

    def read(job_id: str) -> Job | None:
        try:
            return client.get_job(job_id)
        except NotFound:
            return None
        except Unavailable:
            # This raises too if the store is away. Otherwise the job itself may be at fault.
            client.request("GET", "/limits")
        try:
            return client.get_job(job_id)
        except Unavailable:
            unreadable.append(job_id)
            return None

    ids = iter(ids)
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        while batch := list(islice(ids, _BATCH)):
            yield from filter(None, threads.map(read, batch))
