"""`pykueue options`."""

import click

from pykueue.cli._cluster import CONNECTION_FLAGS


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
