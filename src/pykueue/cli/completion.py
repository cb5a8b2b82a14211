"""`pykueue completion`."""

import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish", "powershell"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that makes Tab complete in a shell.

    \b
      eval "$(pykueue completion bash)"    # in ~/.bashrc, and likewise for zsh
      pykueue completion fish | source     # in config.fish

    `kubectl kueue` needs only kubectl's own completion.
    """
    completer = get_completion_class(shell)
    if completer is None:
        raise click.ClickException(f"the installed click cannot complete in {shell}; upgrade click")
    click.echo(completer(ctx.find_root().command, {}, "pykueue", "_PYKUEUE_COMPLETE").source())
