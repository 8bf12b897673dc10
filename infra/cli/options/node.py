"""How a command gets its client, and how the client's errors end it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any

import click

from infra.cli.exits import Exit, Failure
from tickwell_client import ApiError, Client, NotFound, TickwellError, Unavailable

_RETRY_SECONDS = 3

node_option = click.option("--node", metavar="URL", help="Where to ask.  [default: TICKWELL_URL]")


def with_client(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --node and --tenant, and passes a `Client` first. A token stays out of `ps`."""

    @node_option
    @click.option("--tenant", metavar="NAME", help="Whose jobs.  [default: TICKWELL_TENANT]")
    @wraps(command)
    def run(node: str | None, tenant: str | None, **options: Any) -> None:
        if tenant == "":
            raise click.BadParameter("it is empty; write a tenant's name", param_hint="--tenant")
        with open_client(node, tenant) as client:
            command(client, **options)

    return run


@contextmanager
def open_client(node: str | None, tenant: str | None = None) -> Iterator[Client]:
    """Yields a client, and turns its errors into the command's message and exit code."""
    try:
        with Client(node, tenant=tenant, retry_seconds=_RETRY_SECONDS) as client:
            yield client
    except NotFound as error:
        raise Failure(f"{error} (tenant {client.tenant})", Exit.NOT_FOUND) from None
    except Unavailable as error:
        advice = "\nStart a node with `tickwell dev`, or set TICKWELL_URL."
        message = f"{error}{advice if 'cannot connect' in str(error) else ''}"
        raise Failure(message, Exit.UNAVAILABLE) from None
    except ApiError as error:
        advice = "\nSet TICKWELL_TOKEN to a valid token." if error.status == 401 else ""
        raise Failure(f"{error}{advice}") from None
    except UnicodeEncodeError as error:
        raise click.UsageError(f"{error.object[:80]!r} is not UTF-8") from None
    except (TickwellError, ValueError) as error:
        raise Failure(str(error)) from None


def job_ids(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    """For the shell's completion, which must neither hang nor complain."""
    node, tenant = context.params.get("node"), context.params.get("tenant")
    with (
        suppress(TickwellError, ValueError),
        Client(node, tenant=tenant, timeout_seconds=2, retry_seconds=0) as client,
    ):
        found = client.list_jobs(search=typed or None, limit=200)
        return [job.id for job in found if job.id.startswith(typed)]
    return []
