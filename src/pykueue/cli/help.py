"""`pykueue help`, `options` and `completion`."""

import click
from click.shell_completion import get_completion_class

from pykueue.cli._cluster import CONNECTION_FLAGS


@click.command("help", hidden=True)
@click.argument("words", nargs=-1, metavar="[COMMAND]...")
@click.pass_context
def help_(ctx: click.Context, words: tuple[str, ...]) -> None:
    """Show the help of a command."""
    ctx = ctx.find_root()
    for word in words:
        command = ctx.command.get_command(ctx, word) if isinstance(ctx.command, click.Group) else None
        if command is None:
            raise click.UsageError(f"No such command {word!r}.", ctx)
        ctx = click.Context(command, ctx, word)
    click.echo(ctx.get_help())


@click.command()
@click.pass_context
def options(ctx: click.Context) -> None:
    """List the flags that choose a cluster and a user."""
    formatter = ctx.make_formatter()
    with formatter.section("Every command that talks to a cluster takes these, as kubectl does"):
        formatter.write_dl(
            [(f"{', '.join(flag.opts)} {flag.metavar or ''}".rstrip(), flag.help or "") for flag in CONNECTION_FLAGS]
        )
    click.echo(formatter.getvalue(), nl=False)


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
