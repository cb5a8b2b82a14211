"""`pykueue version`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from pykueue.cli._cluster import ClusterCommand, run
from pykueue.cli._deploy import own_namespace_option
from pykueue.cli._options import output_option
from pykueue.cli._output import print_data, printable

if TYPE_CHECKING:
    from pykueue.api.meta import Json
    from pykueue.kube import Client

_LABELS = {
    "clientVersion": "Client Version",
    "controllerImage": "Kueue Controller Manager Image",
    "controllerVersion": "Controller Version",
    "kubernetesVersion": "Kubernetes Version",
    "support": "Support",
}


@click.command(cls=ClusterCommand)
@click.option("--client", "client_only", is_flag=True, help="Ask no cluster.")
@output_option
@own_namespace_option
def version(namespace: str, client_only: bool, output: str | None) -> None:
    """Show versions, and whether this cluster is supported."""
    from importlib import metadata

    facts: Json = {"clientVersion": metadata.version("pykueue")}
    try:
        if not client_only:
            facts |= run(lambda client: _of_cluster(client, namespace, facts["clientVersion"]))
    finally:  # our own version is worth having without a cluster
        if output:
            print_data(facts, output)
        else:
            click.echo("\n".join(f"{label}: {printable(facts[key])}" for key, label in _LABELS.items() if key in facts))


async def _of_cluster(client: Client, namespace: str, client_version: str) -> Json:
    import contextlib
    from datetime import date

    from pykueue.api import names
    from pykueue.api.resources import DEPLOYMENT
    from pykueue.deploy.support import kubernetes_version, policy
    from pykueue.kube import Forbidden, NotFound

    facts: Json = {"kubernetesVersion": await kubernetes_version(client)}
    with contextlib.suppress(Forbidden, NotFound):
        deployment = await client.get(DEPLOYMENT, f"{namespace}/{names.CONTROLLER}")
        facts["controllerImage"] = deployment["spec"]["template"]["spec"]["containers"][0]["image"]
        if names.is_ours(deployment):
            facts["controllerVersion"] = deployment["metadata"]["labels"].get(names.VERSION_LABEL, "unknown")
    judged = facts.get("controllerVersion", client_version)
    coverage = policy().coverage(judged, facts["kubernetesVersion"], date.today())
    verdict = "Covered" if coverage.covered else "Not covered"
    return facts | {"covered": coverage.covered, "support": f"{verdict}. {coverage.reason}"}
