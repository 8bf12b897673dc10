"""The `tickwell` command."""

from pkgutil import resolve_name
from typing import Any

import click

from domain.refusals import Refusal
from infra.local.errors import LocalError
from infra.settings import SettingsError

# Name, where the click command is, and its line in --help. Only the one that runs is imported.
_COMMANDS = {
    "dev": ("infra.cli.dev:dev", "Run Tickwell with local servers of its own."),
    "services": ("infra.cli.services:services", "Run only the local servers."),
    "migrate": ("infra.cli.migrate:migrate", "Bring the configured stores up to date."),
    "rebuild": ("infra.cli.rebuild:rebuild", "Fill the read models again from the events."),
    "serve": ("infra.cli.serve:serve", "Run one node on the configured stores."),
}


class _Tickwell(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(_COMMANDS[cmd_name][0]) if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, line) for name, (_, line) in _COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (Refusal, SettingsError, LocalError) as error:
            raise click.ClickException(" ".join(str(error).split())) from error


@click.group(cls=_Tickwell, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tickwell")
def main() -> None:
    """A punctual, multi-tenant, distributed job scheduler."""
