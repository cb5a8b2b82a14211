"""`pykueue create`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from pykueue.cli._cluster import run_sdk
from pykueue.cli._formats import Printer, printer_options
from pykueue.cli._nouns import Verb, names_of
from pykueue.cli._options import comma_list, comma_pairs, dry_run_option

if TYPE_CHECKING:
    from pykueue.client import AsyncClient

F = TypeVar("F", bound=Callable[..., None])


def _quotas(context: click.Context, option: click.Parameter, texts: Iterable[str]) -> dict[str, dict[str, str]]:
    quotas: dict[str, dict[str, str]] = {}
    for text in comma_list(context, option, texts):
        flavor, _, amounts = text.partition(":")
        for amount in amounts.removesuffix(";").split(";"):
            resource, _, quantity = amount.partition("=")
            if not (flavor and resource and quantity):
                raise click.BadParameter(f"{text!r} is not of the form FLAVOR:RESOURCE=QUANTITY;RESOURCE=QUANTITY.")
            if resource in quotas.setdefault(flavor, {}):
                raise click.BadParameter(f"{resource!r} is given twice for the flavor {flavor!r}.")
            quotas[flavor][resource] = quantity
    return quotas


def _quota_option(flag: str, help: str) -> Callable[[F], F]:
    return click.option(flag, multiple=True, callback=_quotas, metavar="QUOTAS", help=help)


@click.group(cls=Verb)
def create() -> None:
    """Create a queue or a flavor."""


@create.command()
@click.argument("name")
@_quota_option("--nominal-quota", "The quota that it owns.")
@_quota_option("--borrowing-limit", "The most that it may borrow on top.")
@_quota_option("--lending-limit", "The most that others may borrow from it.")
@click.option("--cohort", default="", metavar="NAME", shell_complete=names_of("cohort"), help="Whom to share with.")
@click.option(
    "--queuing-strategy",
    "queueing_strategy",
    type=click.Choice(["BestEffortFIFO", "StrictFIFO"]),
    help="Whether a Workload that does not fit may be passed.",
)
@click.option(
    "--namespace-selector",
    multiple=True,
    callback=comma_pairs,
    metavar="KEY=VALUE,...",
    help="Labels of the namespaces that may use it. Default: all may.",
)
@click.option(
    "--reclaim-within-cohort",
    type=click.Choice(["Never", "LowerPriority", "Any"]),
    help="Which borrowers it may preempt.",
)
@click.option(
    "--preemption-within-cluster-queue",
    "within_cluster_queue",
    type=click.Choice(["Never", "LowerPriority", "LowerOrNewerEqualPriority"]),
    help="Which of its own Workloads it may preempt.",
)
@dry_run_option
@printer_options()
def clusterqueue(dry_run: str, printer: Printer, **fields: Any) -> None:
    """Create a ClusterQueue, a pool of quota.

    QUOTAS is FLAVOR:RESOURCE=QUANTITY;RESOURCE=QUANTITY, with commas between flavors:

    \b
      pykueue create cq research --nominal-quota 'spot:cpu=64;memory=256Gi,a100:nvidia.com/gpu=8'
    """
    from pykueue.client import cluster_queue

    _create(lambda: cluster_queue(**fields), dry_run, printer)


@create.command()
@click.argument("name")
@click.option(
    "-c",
    "--clusterqueue",
    "target",
    required=True,
    metavar="NAME",
    shell_complete=names_of("cq"),
    help="Whose quota it uses.",
)
@click.option("-i", "--ignore-unknown-cq", is_flag=True, help="Do not check that the ClusterQueue exists.")
@dry_run_option
@printer_options()
def localqueue(name: str, target: str, ignore_unknown_cq: bool, dry_run: str, printer: Printer) -> None:
    """Create a LocalQueue, a namespace's way into a ClusterQueue."""
    from pykueue.client import Forbidden, NotFound, local_queue

    async def checked(sdk: AsyncClient) -> dict[str, Any]:
        try:
            if not ignore_unknown_cq:
                await sdk.get(f"clusterqueue/{target}")
        except (Forbidden, NotFound) as error:
            raise click.ClickException(f"{error}. With -i the LocalQueue is created all the same") from None
        manifest = local_queue(name, target)
        manifest["metadata"]["namespace"] = sdk.namespace
        return manifest if dry_run == "client" else await sdk.create(manifest, dry_run=dry_run == "server")

    printer.outcome(run_sdk(checked), "created", dry_run)


@create.command()
@click.argument("name")
@click.option(
    "--node-labels", multiple=True, callback=comma_pairs, metavar="KEY=VALUE,...", help="Labels of its nodes."
)
@click.option(
    "--node-taints", multiple=True, callback=comma_list, metavar="KEY[=VALUE]:EFFECT,...", help="Taints of its nodes."
)
@click.option(
    "--tolerations",
    multiple=True,
    callback=comma_list,
    metavar="[KEY[=VALUE]][:EFFECT],...",
    help="Added to the pods that get it.",
)
@dry_run_option
@printer_options()
def resourceflavor(dry_run: str, printer: Printer, **fields: Any) -> None:
    """Create a ResourceFlavor, a kind of node."""
    from pykueue.client import resource_flavor

    _create(lambda: resource_flavor(**fields), dry_run, printer)


def _create(build: Callable[[], dict[str, Any]], dry_run: str, printer: Printer) -> None:
    try:
        manifest = build()
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    body = manifest if dry_run == "client" else run_sdk(lambda sdk: sdk.create(manifest, dry_run=dry_run == "server"))
    printer.outcome(body, "created", dry_run)
