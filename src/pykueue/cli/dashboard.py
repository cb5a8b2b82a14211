"""`pykueue dashboard`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from pykueue.cli._cluster import ClusterCommand, given_flags, run

if TYPE_CHECKING:
    from pykueue.kube import Client


@click.command(cls=ClusterCommand)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="PORT", help="Where to listen. Default: a free port."
)
def dashboard(port: int) -> None:
    """Show quota, queues and workloads on a live web page.

    Prints an address on 127.0.0.1, and serves it until Ctrl-C. The page changes nothing, and shows what your kubeconfig
    may read: all namespaces if it can, else the context's, or the one given with -n.

    Whoever has the address and an account on this machine sees the same, so keep it to yourself.
    """
    import logging

    from pykueue.web import DashboardError

    logging.getLogger("pykueue.kube").setLevel(logging.ERROR)  # the page says what cannot be watched
    try:
        run(lambda client: _serve(client, given_flags().get("namespace", ""), port))
    except DashboardError as error:
        raise click.ClickException(str(error)) from error


async def _serve(client: Client, namespace: str, port: int) -> None:
    import asyncio

    from pykueue.web import serving

    async with serving(client, namespace=namespace, port=port) as address:
        click.echo(address)
        click.echo("Open that address in a browser. Ctrl-C stops the dashboard.", err=True)
        await asyncio.Future()
