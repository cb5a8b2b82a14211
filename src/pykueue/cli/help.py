"""`pykueue help`."""

import click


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
