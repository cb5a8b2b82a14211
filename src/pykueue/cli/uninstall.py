"""`pykueue uninstall`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from pykueue.cli._cluster import ClusterCommand, run
from pykueue.cli._deploy import own_namespace_option, refusals
from pykueue.cli._output import printable

if TYPE_CHECKING:
    from pykueue.kube import Client

_KEPT = "Queues and Workloads are still there. Jobs that were waiting stay suspended, and new ones start unqueued."
_DELETED = "Queues and Workloads are deleted. Jobs that were waiting stay suspended, and new ones start unqueued."


@click.command(cls=ClusterCommand)
@click.option("--delete-queues", is_flag=True, help="Also delete the CRDs, and with them every queue and Workload.")
@click.option("--keep-finalizers", is_flag=True, help="Leave our finalizers in place, for Kueue to take over.")
@click.option("--leftovers", is_flag=True, help="Only finish what another tool has deleted, as the chart's hook does.")
@click.option("--dry-run", is_flag=True, help="Only print the steps.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask before deleting queues.")
@own_namespace_option
def uninstall(
    namespace: str, delete_queues: bool, keep_finalizers: bool, leftovers: bool, dry_run: bool, yes: bool
) -> None:
    """Remove the controller, and keep the queues.

    No webhook, APIService or finalizer is left to block the cluster. Running jobs keep running.
    """
    from pykueue.deploy import uninstalling

    if delete_queues and (keep_finalizers or leftovers):
        raise click.UsageError("--delete-queues goes with neither --keep-finalizers nor --leftovers")

    async def work(client: Client) -> None:
        if leftovers:
            steps = await uninstalling.leftovers(client, namespace, keep_finalizers=keep_finalizers)
        else:
            steps = await uninstalling.uninstallation(
                client, namespace, keep_finalizers=keep_finalizers, delete_queues=delete_queues
            )
        if delete_queues and not (yes or dry_run):
            click.confirm(f"Delete every queue and Workload of {client.server}?", abort=True)
        for step in steps:
            click.echo(printable(step.description))
            if not dry_run:
                await step.run()
        click.echo("Nothing was changed." if dry_run else _DELETED if delete_queues else _KEPT)

    with refusals():
        run(work)
