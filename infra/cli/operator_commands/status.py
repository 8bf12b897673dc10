"""`tickwell status`."""

from datetime import UTC, datetime
from typing import Any

import click

from infra.cli import terminal
from infra.cli.exits import Exit, Failure
from infra.cli.options.flags import json_option
from infra.cli.options.node import with_client
from infra.cli.values import format_duration
from tickwell_client import Client, Unavailable


@click.command()
@json_option
@with_client
def status(client: Client, as_json: bool) -> None:
    """Show the cluster's nodes, leases, backlog and lag. It is for the operator.

    It exits with 4 if a store is away, or if a cell has no scheduler.

    \b
      tickwell status
    """
    cells = client.request("GET", "/v1/status")["cells"]
    queries = _queries(client)
    if as_json:
        terminal.print_json({"cells": cells, "queries": queries})
    else:
        _print_cells([cell for cell in cells if not cell["error"]])
        if not queries["error"]:
            terminal.say(f"Queries lag by {format_duration(queries['lag_seconds'])}.")
    problems = [f"cell {cell['name']}: {why}" for cell in cells if (why := _problem(cell))]
    problems += [f"queries: {queries['error']}"] if queries["error"] else []
    if problems:
        raise Failure("\n".join(problems), Exit.UNAVAILABLE)


def _queries(client: Client) -> dict[str, Any]:
    try:
        as_of = client.request("GET", "/v1/tenants/-/jobs", query={"limit": 1})["as_of"]
    except Unavailable as error:
        return {"error": str(error), "as_of": None, "lag_seconds": None}
    return {"error": None, "as_of": as_of, "lag_seconds": _seconds_since(as_of)}


def _problem(cell: dict[str, Any]) -> str | None:
    if cell["error"]:
        return str(cell["error"])
    return None if any(lease["scheduler"] for lease in cell["leases"]) else "no scheduler is up"


def _print_cells(cells: list[dict[str, Any]]) -> None:
    terminal.table(
        ("CELL", "RUNNING", "BACKLOG", "OLDEST", "UNRELAYED EVENTS"),
        (
            (
                cell["name"],
                f"{cell['running_runs']:,}",
                f"{cell['backlog_runs']:,}",
                format_duration(cell["backlog_seconds"]) if cell["backlog_runs"] else "-",
                f"{cell['unrelayed_events']:,}",
            )
            for cell in cells
        ),
    )
    terminal.say()
    terminal.table(
        ("CELL", "HOLDER", "HOLDS", "RENEWED"), (row for cell in cells for row in _holders(cell))
    )
    terminal.say()


def _holders(cell: dict[str, Any]) -> list[tuple[str, ...]]:
    leases = [
        (
            lease["holder"],
            "a scheduler's lease" if lease["scheduler"] else "a lease, for workers",
            f"{format_duration(_seconds_since(lease['renewed_at']))} ago",
        )
        for lease in cell["leases"]
    ]
    duties = [(holder, f"the duty of {duty}", "-") for duty, holder in cell["duties"].items()]
    return [(cell["name"], *row) for row in sorted(leases + duties)]


def _seconds_since(time: str) -> float:
    return max(round((datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds(), 3), 0)
