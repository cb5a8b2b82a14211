"""`pykueue create`, `stop`, `resume` and `delete`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

import click

from pykueue.cli._cluster import ClusterCommand, Verb, complete_job, names_of, run, run_sdk
from pykueue.cli._options import all_namespaces_option, comma_list, comma_pairs, dry_run_option
from pykueue.cli._output import Printer, printable, printer_options, report
from pykueue.cli.kubectl import KUEUE_NOUNS, PassThrough

if TYPE_CHECKING:
    from pykueue.client import AsyncClient
    from pykueue.client.objects import Target
    from pykueue.kube import Client

F = TypeVar("F", bound=Callable[..., None])
delete = Verb(
    "delete",
    [PassThrough("delete", noun) for noun in KUEUE_NOUNS if noun != "workload"],
    help="Delete queues, flavors, Reservations, or Workloads with their jobs.",
)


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


def _subcommand(noun: str, help: str, *, stop: bool) -> click.Command:
    @click.command(noun, cls=ClusterCommand, help=help)
    @(
        click.argument("name", metavar="[TYPE/]NAME", shell_complete=complete_job)
        if noun == "job"
        else click.argument("name", shell_complete=names_of(noun))
    )
    @dry_run_option
    @printer_options()
    def command(name: str, dry_run: str, printer: Printer, keep_already_running: bool = False) -> None:
        from pykueue.client.stopping import edited

        async def change(sdk: AsyncClient) -> dict[str, Any]:
            target, trial = name if noun == "job" else f"{noun}/{name}", dry_run == "server"
            if dry_run == "client":
                return edited(await sdk.get(target), stop=stop, keep_running=keep_already_running)
            if stop:
                return await sdk.stop(target, keep_running=keep_already_running, dry_run=trial)
            return await sdk.resume(target, dry_run=trial)

        printer.outcome(run_sdk(change), "stopped" if stop else "resumed", dry_run)

    if stop and noun.endswith("queue"):
        keep = click.Option(["--keep-already-running"], is_flag=True, help="Evict nothing; only admit no more.")
        command.params.insert(1, keep)
    return command


stop = Verb(
    "stop",
    [
        _subcommand("clusterqueue", "Admit nothing more, and evict what is admitted.", stop=True),
        _subcommand("localqueue", "Admit nothing more, and evict what is admitted.", stop=True),
        _subcommand("job", "Evict a job of any kind, and keep it out of its queue.", stop=True),
        _subcommand("workload", "Evict it, and keep it out of its queue.", stop=True),
    ],
    help="Put a queue, a job or a Workload on hold.",
)

resume = Verb(
    "resume",
    [
        _subcommand("clusterqueue", "Let it admit again.", stop=False),
        _subcommand("localqueue", "Let it admit again.", stop=False),
        _subcommand("job", "Put it back in its queue.", stop=False),
        _subcommand("workload", "Put it back in its queue.", stop=False),
    ],
    help="Take a queue, a job or a Workload off hold.",
)


@delete.command()
@click.argument("names", nargs=-1, metavar="[NAME]...", shell_complete=names_of("workload"))
@click.option("--all", "everything", is_flag=True, help="Every Workload in the namespace.")
@all_namespaces_option
@click.option("-y", "--yes", is_flag=True, help="Do not ask before deleting jobs.")
@dry_run_option
def workload(names: tuple[str, ...], everything: bool, all_namespaces: bool, yes: bool, dry_run: str) -> None:
    """Delete the jobs that own these Workloads.

    A job would only make another Workload, so it is the job that is deleted. A Workload without one is deleted itself.
    """
    if bool(names) == everything:
        raise click.UsageError("Give either names or --all.")
    if names and all_namespaces:
        raise click.UsageError("-A goes with --all. Use -n for a Workload in another namespace.")
    targets, missing = run(lambda client: _find(client, names, all_namespaces))
    for problem in missing:
        click.echo(f"Error: {problem}", err=True)
    jobs = [target for target in targets if target.resource.kind != "Workload"]
    if jobs and not yes and dry_run == "none":
        _confirm(jobs, all_namespaces)
    if targets:
        run(lambda client: _delete(client, targets, dry_run))
    elif not missing:
        click.echo("No resources found", err=True)
    sys.exit(1 if missing else 0)


async def _find(client: Client, names: Sequence[str], all_namespaces: bool) -> tuple[list[Target], list[str]]:
    from pykueue.api.meta import Untyped
    from pykueue.api.workload import Workload
    from pykueue.client import objects, related
    from pykueue.kube import NotFound

    found, missing = [], []
    if not names:
        found = [*map(Untyped.of, await client.list(Workload.resource, "" if all_namespaces else client.namespace))]
    for name in names:
        try:
            found.append(await objects.read(client, objects.Target(Workload.resource, name, client.namespace)))
        except NotFound as error:
            missing.append(str(error))
    owners = [owner for each in found for owner in await related.owners_of(client, each.metadata)]
    return [*dict.fromkeys(owners)], missing


def _confirm(jobs: Sequence[Target], all_namespaces: bool) -> None:
    lines = [f"  {printable(str(job))}{job.place if all_namespaces else ''}" for job in jobs]
    click.echo("\n".join(["This deletes the jobs behind the Workloads:", *lines]), err=True)
    try:
        agreed = click.confirm("Go ahead?", err=True)
    except click.Abort:
        agreed = False
    if not agreed:
        raise click.ClickException("nothing was deleted; answer y, or pass --yes")


async def _delete(client: Client, targets: Sequence[Target], dry_run: str) -> None:
    from pykueue.client import objects
    from pykueue.kube import NotFound

    for target in targets:
        if dry_run != "client":
            with suppress(NotFound):
                await objects.delete(client, target, dry_run=dry_run == "server")
        report(str(target), "deleted", dry_run)
