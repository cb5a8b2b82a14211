"""`pykueue install`, `uninstall` and `version`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pykueue.cli._cluster import ClusterCommand, given_flags, run
from pykueue.cli._options import duration, job_kind_option, output_option
from pykueue.cli._output import print_data, printable

if TYPE_CHECKING:
    from pykueue.api.meta import Json
    from pykueue.kube import Client

_KEPT = "Queues and Workloads are still there. Jobs that were waiting stay suspended, and new ones start unqueued."
_DELETED = "Queues and Workloads are deleted. Jobs that were waiting stay suspended, and new ones start unqueued."
_LABELS = {
    "clientVersion": "Client Version",
    "controllerImage": "Kueue Controller Manager Image",
    "controllerVersion": "Controller Version",
    "kubernetesVersion": "Kubernetes Version",
    "support": "Support",
}


def _own_namespace(_context: click.Context, _option: click.Parameter, given: str | None) -> str:
    """The controller's namespace. The default is not the context's, which is where a person works."""
    from pykueue.api.names import DEFAULT_NAMESPACE
    from pykueue.api.validation import is_dns_label

    namespace: str = given or given_flags().get("namespace") or DEFAULT_NAMESPACE
    if not is_dns_label(namespace):
        raise click.BadParameter("use at most 63 lower-case letters, digits and '-'")
    return namespace


_namespace_option = click.option(
    "-n", "--namespace", metavar="NAME", callback=_own_namespace, help="The controller's.  [default: kueue-system]"
)


@contextmanager
def _refusals() -> Iterator[None]:
    from pykueue.api.config import ConfigurationError
    from pykueue.api.v1beta1.definitions import StoredVersionError
    from pykueue.deploy.installing import Refusal

    try:
        yield
    except StoredVersionError as error:
        raise click.ClickException(f"nothing was changed: {error}") from None
    except (ConfigurationError, Refusal) as error:
        raise click.ClickException(str(error)) from None


@click.command(cls=ClusterCommand)
@click.option("--image", help="The controller's image. Required the first time.")
@click.option("-f", "--values", "values_file", type=Path, metavar="FILE", help="Values, as for the Helm chart.")
@click.option("--config", "config_file", type=Path, metavar="FILE", help="A Configuration file, in Kueue's format.")
@job_kind_option
@click.option(
    "--serve-v1beta1/--no-serve-v1beta1",
    default=None,
    help="Whether to serve Kueue's older API version too.  [default: where it is served already]",
)
@click.option(
    "--dry-run",
    type=click.Choice(["client", "server"]),
    is_flag=False,
    flag_value="client",
    help="Only print the manifests: for a new cluster, or with `server` for this one as it is.",
)
@click.option("--wait/--no-wait", default=True, help="Whether to wait until the controller is ready.")
@click.option("--timeout", type=duration, default="5m", metavar="TIME", show_default=True, help="How long to wait.")
@_namespace_option
def install(
    namespace: str, values_file: Path | None, dry_run: str | None, wait: bool, timeout: float, **given: Any
) -> None:
    """Install or upgrade the controller in a cluster.

    The image, the Configuration, the job kinds and the other values each stay as they are unless given again.
    """
    from pykueue.deploy import installing
    from pykueue.deploy.values import read_values, values_of

    async def work(client: Client) -> None:
        objects = await installing.plan(client, namespace, file, flags)
        if dry_run:
            _print(namespace, objects)
            return
        await installing.apply(client, namespace, objects)
        click.echo(f"Applied {len(objects)} objects.")
        if wait:
            click.echo("Waiting for the controller.")
            await installing.wait_until_rolled_out(client, namespace, timeout)
            click.echo(f"pykueue is running in the namespace {namespace}.")

    with _refusals():
        file, flags = read_values(values_file, namespace) if values_file else None, _as_values(namespace, **given)
        if dry_run == "client":
            _print(namespace, installing.rendered(values_of((file or {}) | flags, "the flags", namespace), namespace))
        else:
            run(work)


def _as_values(
    namespace: str, image: str | None, config_file: Path | None, job_kinds: tuple[Path, ...], serve_v1beta1: bool | None
) -> Json:
    """The chart values that the flags stand for. Each file is checked here, so that an error names it."""
    from pykueue.api.config.document import read_document, read_documents
    from pykueue.deploy.values import check_configuration
    from pykueue.jobs.described import described_kinds

    values: Json = {"image": image, "serveV1beta1": serve_v1beta1}
    if config_file:
        values["config"] = read_document(config_file)
        check_configuration(values["config"], config_file, namespace)
    for path in job_kinds:
        described_kinds(path)
        values.setdefault("jobKinds", []).extend(read_documents(path))
    return {name: value for name, value in values.items() if value is not None}


def _print(namespace: str, objects: list[Json]) -> None:
    for obj in ({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}, *objects):
        click.echo("---")
        print_data(obj, "yaml")


@click.command(cls=ClusterCommand)
@click.option("--delete-queues", is_flag=True, help="Also delete the CRDs, and with them every queue and Workload.")
@click.option("--keep-finalizers", is_flag=True, help="Leave our finalizers in place, for Kueue to take over.")
@click.option("--leftovers", is_flag=True, help="Only finish what another tool has deleted, as the chart's hook does.")
@click.option("--dry-run", is_flag=True, help="Only print the steps.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask before deleting queues.")
@_namespace_option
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

    with _refusals():
        run(work)


@click.command(cls=ClusterCommand)
@click.option("--client", "client_only", is_flag=True, help="Ask no cluster.")
@output_option
@_namespace_option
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
    from datetime import date

    from pykueue.api import names
    from pykueue.api.resources import DEPLOYMENT
    from pykueue.deploy.support import kubernetes_version, policy
    from pykueue.kube import Forbidden, NotFound

    facts: Json = {"kubernetesVersion": await kubernetes_version(client)}
    with suppress(Forbidden, NotFound):
        deployment = await client.get(DEPLOYMENT, f"{namespace}/{names.CONTROLLER}")
        facts["controllerImage"] = deployment["spec"]["template"]["spec"]["containers"][0]["image"]
        if names.is_ours(deployment):
            facts["controllerVersion"] = deployment["metadata"]["labels"].get(names.VERSION_LABEL, "unknown")
    judged = facts.get("controllerVersion", client_version)
    coverage = policy().coverage(judged, facts["kubernetesVersion"], date.today())
    verdict = "Covered" if coverage.covered else "Not covered"
    return facts | {"covered": coverage.covered, "support": f"{verdict}. {coverage.reason}"}
