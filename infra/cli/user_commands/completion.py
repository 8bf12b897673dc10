"""`tickwell completion`."""

import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, options and job ids.

    \b
      eval "$(tickwell completion bash)"    # in ~/.bashrc; likewise for zsh
      tickwell completion fish > ~/.config/fish/completions/tickwell.fish
    """
    script = get_completion_class(shell)
    assert script is not None
    click.echo(script(context.find_root().command, {}, "tickwell", "_TICKWELL_COMPLETE").source())
