"""`pykueue top`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from pykueue.cli._cluster import ClusterCommand, given_flags, names_of, run, run_sdk
from pykueue.cli._options import all_namespaces_option, duration, output_option
from pykueue.cli._output import print_data

if TYPE_CHECKING:
    from pykueue.client import AsyncClient, QueueNode
    from pykueue.kube import Client


@click.command(cls=ClusterCommand)
@click.argument("name", default="", metavar="[COHORT|CLUSTERQUEUE]", shell_complete=names_of("cq"))
@click.option("--once", is_flag=True, help="Print and exit, as it does anywhere but on a terminal.")
@click.option("--interval", type=duration, default="2s", metavar="TIME", help="Between refreshes. Default: 2s.")
@all_namespaces_option
@output_option
def top(name: str, once: bool, interval: float, all_namespaces: bool, output: str | None) -> None:
    """Watch the tree of cohorts and queues, with their usage.

    It shows what you may list. LocalQueues are those of all namespaces, unless you give -n. Ctrl-C leaves.
    """
    from pykueue.cli import _top_view

    if interval < 0.1:
        raise click.BadParameter("use 100ms or more.", param_hint="'--interval'")

    async def read(sdk: AsyncClient) -> list[QueueNode]:
        roots = await sdk.queues(all_namespaces=all_namespaces or "namespace" not in given_flags())
        return _named(roots, name) if name else roots

    async def keep_showing(client: Client) -> None:
        from pykueue.client.asynchronous import from_client
        from pykueue.client.pulse import Pulse

        async with from_client(client) as sdk:
            await _top_view.keep_showing(lambda: read(sdk), interval, Pulse(client, client.namespace))

    if output:
        print_data(run_sdk(read), output)
    elif once or not sys.stdout.isatty():
        _top_view.print_once(run_sdk(read))
    else:
        run(keep_showing)


def _named(roots: list[QueueNode], name: str) -> list[QueueNode]:
    from pykueue.client import NotFound

    for root in roots:
        for node in root.walk():
            if node.name == name and node.kind != "LocalQueue":
                return [node]
    raise NotFound(404, "NotFound", f"there is no cohort or ClusterQueue {name!r}; `pykueue top` shows them all")
