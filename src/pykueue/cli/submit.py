"""`pykueue submit`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from pykueue.cli._cluster import ClusterCommand, given_flags, run
from pykueue.cli._formats import Printer, printer_options
from pykueue.cli._nouns import names_of
from pykueue.cli._options import comma_pairs, dry_run_option, duration, pairs
from pykueue.cli.jobs import await_job

if TYPE_CHECKING:
    from pykueue.kube import Client

_Json = dict[str, Any]


@click.command(cls=ClusterCommand)
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
@click.option("--image", metavar="IMAGE", help="The container image to run.")
@click.option(
    "-f", "--filename", metavar="FILE", type=click.Path(), help="Jobs of any kind instead. - is standard input."
)
@click.option("-q", "--queue", default="", metavar="NAME", shell_complete=names_of("lq"), help="The LocalQueue.")
@click.option("--name", default="", metavar="NAME", help="Default: the image's, with a random ending.")
@click.option("--cpu", metavar="QUANTITY", help="For each pod, such as 2 or 500m.")
@click.option("--memory", metavar="QUANTITY", help="For each pod, such as 4Gi.")
@click.option("--gpu", metavar="COUNT", help="For each pod, of nvidia.com/gpu.")
@click.option(
    "-r",
    "--request",
    "requests",
    multiple=True,
    callback=comma_pairs,
    metavar="NAME=QUANTITY",
    help="Any other resource.",
)
@click.option("--pods", type=click.IntRange(1), default=1, metavar="COUNT", help="How many pods run together.")
@click.option(
    "-t", "--time-limit", type=duration, metavar="TIME", help="Stop it after running for so long, such as 2h."
)
@click.option(
    "--priority-class", default="", metavar="NAME", shell_complete=names_of("wpc"), help="A WorkloadPriorityClass."
)
@click.option("--retries", type=click.IntRange(0), default=0, metavar="COUNT", help="How many failed pods to replace.")
@click.option("-e", "--env", multiple=True, callback=pairs, metavar="NAME=VALUE", help="An environment variable.")
@click.option(
    "-l", "--label", "labels", multiple=True, callback=comma_pairs, metavar="KEY=VALUE", help="A label on the Job."
)
@click.option("--wait", is_flag=True, help="Wait for the end, and exit with 1 unless it succeeds.")
@click.option("--timeout", type=duration, metavar="TIME", help="Give up waiting after so long. The job stays.")
@dry_run_option
@printer_options()
def submit(
    filename: str | None, queue: str, wait: bool, timeout: float | None, dry_run: str, printer: Printer, **job: Any
) -> None:
    """Queue a job.

    Without --queue it goes to the namespace's LocalQueue `default`, or to its only one.

    \b
      pykueue submit --image busybox --cpu 1 --time-limit 10m --wait -- sleep 5
      pykueue submit -q research -f rayjob.yaml
    """
    if wait and dry_run != "none":
        raise click.UsageError("A dry run leaves nothing to --wait for.")
    if timeout is not None and not wait:
        raise click.UsageError("--timeout limits --wait. To limit the job, use --time-limit.")
    manifests = _read(filename, job) if filename else [_build(**job)]
    if dry_run == "client":
        from pykueue.client.submitting import in_queue

        for manifest in manifests:
            printer.outcome(in_queue(manifest, queue) if queue else manifest, "submitted", dry_run)
    elif not run(lambda client: _submit(client, manifests, queue, dry_run, printer, wait, timeout)):
        sys.exit(1)


def _build(image: str | None, cpu: str | None, memory: str | None, gpu: str | None, **job: Any) -> _Json:
    from pykueue.client import batch_job

    if not image:
        raise click.UsageError("Give an --image, or a manifest with -f.")
    common = {"cpu": cpu, "memory": memory, "nvidia.com/gpu": gpu}
    job["requests"] |= {resource: amount for resource, amount in common.items() if amount is not None}
    try:
        return batch_job(image, **job)
    except ValueError as error:
        raise click.UsageError(str(error)) from None


def _read(filename: str, job: _Json) -> list[_Json]:
    from pykueue.api.config import ConfigurationError
    from pykueue.api.manifests import LIMITS, parse_manifests, read_manifests
    from pykueue.client.submitting import manifest_problem

    ctx = click.get_current_context()
    for param in ctx.command.params:
        if param.name in job and ctx.get_parameter_source(param.name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{param.opts[-1]} does not go with -f. Put it in the manifest.")
    try:
        if filename == "-":
            manifests = parse_manifests(sys.stdin.buffer.read(LIMITS.size + 1), "standard input")
        else:
            manifests = read_manifests(Path(filename))
        asked = given_flags().get("namespace")
        for each in manifests:
            if asked and each.namespace not in ("", asked):
                raise each.error(f"metadata.namespace: is not {asked}; remove it, or leave out -n")
            if problem := manifest_problem(each.body):
                raise each.error(problem)
    except ConfigurationError as error:
        raise click.ClickException(str(error)) from None
    if not manifests:
        raise click.ClickException(f"{filename} holds no object; put a job's manifest in it")
    return [{"metadata": {}, **each.body} for each in manifests]


async def _submit(
    client: Client,
    manifests: list[_Json],
    queue: str,
    dry_run: str,
    printer: Printer,
    wait: bool,
    timeout: float | None,
) -> bool:
    import asyncio

    from pykueue.client.asynchronous import from_client
    from pykueue.client.objects import reference_of
    from pykueue.client.submitting import with_checked_queue

    async with from_client(client) as sdk:
        ready = [await with_checked_queue(client, manifest, sdk.namespace, queue) for manifest in manifests]
        if len(ready) > 1 and dry_run == "none":  # so that a mistake in one does not leave the others submitted
            for manifest in ready:
                await sdk.create(manifest, dry_run=True)
        jobs = []
        for manifest in ready:
            body = await sdk.create(manifest, dry_run=dry_run == "server")
            printer.outcome(body, "submitted", dry_run)
            jobs.append((sdk.in_namespace(body["metadata"]["namespace"]), reference_of(body)))
        return not wait or all(await asyncio.gather(*(await_job(*job, "Finished", timeout) for job in jobs)))
