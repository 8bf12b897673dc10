"""The `tickwell` command."""

from pkgutil import resolve_name
from typing import Any

import click
from click.shell_completion import CompletionItem

from domain.errors import RequestError
from infra.cli.exits import Exit, Failure
from infra.local.errors import LocalError
from infra.settings import SettingsError

# Name, where the click command is, and its line in --help. Only the one that runs is imported.
_COMMANDS = {
    "jobs": ("infra.cli.user_commands.jobs:jobs", "Add, inspect and change jobs."),
    "runs": ("infra.cli.user_commands.runs:runs", "Read history, and cancel or retry runs."),
    "throttles": (
        "infra.cli.user_commands.throttles:throttles",
        "Limit the jobs that name a throttle.",
    ),
    "calendars": (
        "infra.cli.user_commands.calendars:calendars",
        "Keep the days on which a business is closed.",
    ),
    "queues": ("infra.cli.user_commands.queues:queues", "List queues and their workers."),
    "upcoming": ("infra.cli.user_commands.upcoming:upcoming", "List what runs next."),
    "preview": ("infra.cli.user_commands.preview:preview", "Show when a schedule fires."),
    "apply": ("infra.cli.user_commands.apply:apply", "Make a tenant's jobs match a file."),
    "export": ("infra.cli.user_commands.export:export", "Print a tenant's jobs as such a file."),
    "import": ("infra.cli.user_commands.importing:importing", "Bring jobs over from a crontab."),
    "work": ("infra.cli.user_commands.work:work", "Run a program for each run of a queue."),
    "token": ("infra.cli.operator_commands.tokens:token", "Sign a token."),
    "status": (
        "infra.cli.operator_commands.status:status",
        "Show the cluster's nodes, backlog and lag.",
    ),
    "completion": (
        "infra.cli.user_commands.completion:completion",
        "Print a shell's completion script.",
    ),
    "dev": ("infra.cli.operator_commands.dev:dev", "Run Tickwell with local servers of its own."),
    "services": ("infra.cli.operator_commands.services:services", "Run only the local servers."),
    "migrate": (
        "infra.cli.operator_commands.migrate:migrate",
        "Bring the configured stores up to date.",
    ),
    "rebuild": (
        "infra.cli.operator_commands.rebuild:rebuild",
        "Fill the read models again from the events.",
    ),
    "tenants": (
        "infra.cli.operator_commands.tenants:tenants",
        "List, place, move and erase tenants.",
    ),
    "serve": ("infra.cli.operator_commands.serve:serve", "Run one node on the configured stores."),
}


class _Tickwell(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(_COMMANDS[cmd_name][0]) if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, line) for name, (_, line) in _COMMANDS.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [name for name in _COMMANDS if name.startswith(incomplete)]
        commands = [CompletionItem(name, help=_COMMANDS[name][1]) for name in names]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (RequestError, SettingsError, LocalError) as error:
            raise Failure(" ".join(str(error).split())) from error
        except KeyboardInterrupt:
            raise SystemExit(Exit.INTERRUPTED) from None


@click.group(
    cls=_Tickwell,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="tickwell")
def main() -> None:
    """A punctual, multi-tenant, distributed job scheduler.

    Commands that call a node read TICKWELL_URL (http://127.0.0.1:8420), TICKWELL_TENANT (default)
    and TICKWELL_TOKEN.

    \b
      tickwell dev
      tickwell jobs add hello --every 10s --queue demo
      tickwell work demo -- echo hello
      tickwell runs list --follow
    """
