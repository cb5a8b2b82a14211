"""`pykueue delete`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from pykueue.cli._cluster import run
from pykueue.cli._formats import report
from pykueue.cli._nouns import Verb, names_of
from pykueue.cli._options import all_namespaces_option, dry_run_option
from pykueue.cli._output import printable
from pykueue.cli.kubectl import KUEUE_NOUNS, PassThrough

if TYPE_CHECKING:
    from pykueue.client.objects import Target
    from pykueue.kube import Client

delete = Verb(
    "delete",
    [PassThrough("delete", noun) for noun in KUEUE_NOUNS if noun != "workload"],
    help="Delete queues, flavors, or Workloads with their jobs.",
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
