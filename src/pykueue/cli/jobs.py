"""`pykueue submit`, `wait`, `logs` and `cancel`."""

from __future__ import annotations

import re
import sys
from contextlib import aclosing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from pykueue.cli._cluster import ClusterCommand, complete_job, given_flags, names_of, run, run_sdk
from pykueue.cli._options import comma_pairs, dry_run_option, duration, pairs
from pykueue.cli._output import Printer, printable, printer_options, report, short_duration

if TYPE_CHECKING:
    from pykueue.client import AsyncClient, WorkloadSummary
    from pykueue.client.waiting import Goal
    from pykueue.kube import Client

_Json = dict[str, Any]
_CONTROL = re.compile(r"(?!\x1b\[[0-9;]*m)[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")  # all but colours, tabs and returns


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


@click.command(cls=ClusterCommand)
@click.argument("job", metavar="[TYPE/]NAME", shell_complete=complete_job)
@click.option(
    "--until",
    type=click.Choice(["Admitted", "Finished"], case_sensitive=False),
    default="Finished",
    help="Default: finished.",
)
@click.option("--timeout", type=duration, metavar="TIME", help="Give up after so long, such as 10m. The job stays.")
def wait(job: str, until: Goal, timeout: float | None) -> None:
    """Wait until a job has finished, or is admitted.

    The exit code is 1 if it fails, is deactivated or deleted, or the time runs out.
    """
    if not run_sdk(lambda sdk: await_job(sdk, job, until, timeout)):
        sys.exit(1)


async def await_job(sdk: AsyncClient, job: str, until: Goal, timeout: float | None) -> bool:
    """Wait for a job, with its progress on standard error. Returns whether it succeeded or is admitted."""
    import asyncio

    from pykueue.client import KubeError

    reported = None

    def show(workload: WorkloadSummary) -> None:
        nonlocal reported
        if (line := _progress(workload)) and line != reported:
            reported = line
            click.echo(printable(f"{job} {line}"), err=True)

    async def follow() -> None:
        with suppress(KubeError):  # which the wait reports
            async for workload in sdk.watch(job):
                if workload.status != "Finished" and workload.active and not workload.deleted:
                    show(workload)

    following = asyncio.create_task(follow())
    try:
        last = await sdk.wait(job, until=until, timeout=timeout)
    finally:
        following.cancel()
        await asyncio.wait([following])
    show(last)
    return last.succeeded or (last.status == "Admitted" and last.active)


def _progress(workload: WorkloadSummary) -> str:
    why = f": {workload.message}" if workload.message else ""
    if workload.status == "Finished":
        ran = workload.run_time(workload.finished_at) if workload.finished_at else None
        after = "" if ran is None else f" after {short_duration(ran)}"
        return f"succeeded{after}" if workload.succeeded else f"failed{after}{why}"
    if not workload.active:
        cause = f" ({workload.message})" if workload.reason.startswith("DeactivatedDueTo") else ""
        who = "if an administrator runs it, " if workload.reason.endswith("MaximumExecutionTimeExceeded") else ""
        return f"was deactivated{cause}; {who}`pykueue resume workload {workload.name}` queues it again"
    if workload.status == "Admitted":
        return f"is being evicted{why}" if why else f"is admitted by {workload.cluster_queue}"
    return why and f"is waiting{why}"


@click.command(cls=ClusterCommand)
@click.argument("job", metavar="[TYPE/]NAME", shell_complete=complete_job)
@click.option("-f", "--follow", is_flag=True, help="Wait for its pods, and go on until the job has ended.")
@click.option("-c", "--container", default="", metavar="NAME", help="Only this container. Default: all.")
@click.option("--tail", type=click.IntRange(-1), default=-1, metavar="LINES", help="Only so many last lines of each.")
@click.option("--since", type=duration, metavar="TIME", help="Only lines newer than this, such as 5m.")
@click.option("--timestamps", is_flag=True, help="Start each line with its time.")
@click.option("--prefix/--no-prefix", default=None, help="Name each line's source. Default: if there are several pods.")
def logs(job: str, tail: int, prefix: bool | None, **options: Any) -> None:
    """Print what all of a job's pods wrote."""
    on_terminal = sys.stdout.isatty()

    def note(problem: str) -> None:
        click.echo(printable(f"Warning: {problem}"), err=True)

    async def show(sdk: AsyncClient) -> None:
        named = prefix
        if named is None:
            named = max(sum(each.pods for each in await sdk.workloads(job)), len(await sdk.pods(job))) > 1
        async with aclosing(sdk.logs(job, tail=None if tail < 0 else tail, on_unreadable=note, **options)) as lines:
            async for line in lines:
                text = _CONTROL.sub("?", line.text) if on_terminal else line.text
                click.echo(f"[pod/{line.pod}/{line.container}] {text}" if named else text, color=True)

    run_sdk(show)


@click.command(cls=ClusterCommand)
@click.argument("jobs", nargs=-1, required=True, metavar="[TYPE/]NAME...", shell_complete=complete_job)
@click.option("--dry-run", type=click.Choice(["none", "server"]), default="none", help="Only check that it would work.")
def cancel(jobs: tuple[str, ...], dry_run: str) -> None:
    """Delete jobs, whether they wait or run.

    Their pods and logs go too. To pause a job instead, use `pykueue stop job`.
    """
    from pykueue.client import NotFound

    async def cancel_each(sdk: AsyncClient) -> bool:
        missed = False
        for job in jobs:
            try:
                for deleted in await sdk.cancel(job, dry_run=dry_run == "server"):
                    report(deleted, "deleted", dry_run)
            except (NotFound, ValueError) as error:
                click.echo(f"Error: {error}", err=True)
                missed = True
        return missed

    sys.exit(1 if run_sdk(cancel_each) else 0)
