"""Acting on many jobs or runs: by their ids, or by a filter."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import click

from domain.job.job import LIVE_STATUSES
from domain.schedule.wording.phrases import counted
from infra.cli import terminal
from infra.cli.exits import Exit, Failure
from infra.cli.options.flags import dry_run_option
from infra.cli.values import Label
from tickwell_client import ApiError, NotFound

T = TypeVar("T")

status_option = click.option(
    "--status",
    multiple=True,
    type=click.Choice(LIVE_STATUSES, case_sensitive=False),
    help="Repeatable.",
)
label_option = click.option(
    "--label", multiple=True, type=Label(), help="Only jobs with this label; repeatable."
)


def filter_options(command: Callable[..., None]) -> Callable[..., None]:
    everything = click.option("--all", is_flag=True, help="With no other filter: every one.")
    yes = click.option("--yes", "-y", is_flag=True, help="Act on a filter without asking.")
    return label_option(everything(dry_run_option(yes(command))))


def chosen_filters(ids: Sequence[str], options: Mapping[str, Any], dry_run: bool) -> dict[str, Any]:
    """Empty if the command names ids."""
    filters = {name: value for name, value in options.items() if value not in (None, (), False)}
    if bool(ids) == bool(filters):
        raise click.UsageError("Give either ids, or filters such as --label or --all.")
    if ids and dry_run:
        raise click.UsageError("--dry-run counts what a filter matches; it does not take ids.")
    return filters


def act_on_matching(
    action: Callable[..., int],
    filters: Mapping[str, Any],
    words: tuple[str, str, str],
    *,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """`words` are such as ("pause", "Paused", "job")."""
    verb, done, noun = words
    count = action(dry_run=dry_run or not yes, **filters)
    if count and not (dry_run or yes):
        question = f"{verb} {counted(count, noun)}"
        if not sys.stdin.isatty():
            raise Failure(f"this would {question}; add --yes to go ahead")
        if not click.confirm(f"{question.capitalize()}?", err=True):
            raise Failure("nothing was changed")
        count = action(**filters)
    if as_json:
        terminal.print_json({f"{noun}s": count})
    else:
        terminal.say(f"{f'Would {verb}' if dry_run else done} {counted(count, noun)}.")


def act_on_each(action: Callable[[str], T], ids: Sequence[str]) -> tuple[list[T], int]:
    """The results and an exit code. One that is refused does not stop the others."""
    results, code = [], 0
    for each in ids:
        try:
            results.append(action(each))
        except ApiError as error:
            if len(ids) == 1 or error.status in (401, 403):
                raise
            Failure(f"{each}: {error}").show()
            code = Exit.NOT_FOUND if isinstance(error, NotFound) else Exit.ERROR
    return results, Exit.DONE_IN_PART if code and results else code
