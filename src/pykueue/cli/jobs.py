"""`pykueue wait`, `logs` and `cancel`."""

from __future__ import annotations

import re
import sys
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Any

import click

from pykueue.cli._cluster import ClusterCommand, run_sdk
from pykueue.cli._formats import report
from pykueue.cli._nouns import complete_job
from pykueue.cli._options import duration
from pykueue.cli._output import printable, short_duration

if TYPE_CHECKING:
    from pykueue.client import AsyncClient, WorkloadSummary
    from pykueue.client.waiting import Goal

_CONTROL = re.compile(r"(?!\x1b\[[0-9;]*m)[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")  # all but colours, tabs and returns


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
        return f"was deactivated{cause}; `pykueue resume workload {workload.name}` queues it again"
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

    async def show(sdk: AsyncClient) -> None:
        named = prefix
        if named is None:
            named = max(sum(each.pods for each in await sdk.workloads(job)), len(await sdk.pods(job))) > 1
        async with aclosing(sdk.logs(job, tail=None if tail < 0 else tail, **options)) as lines:
            async for line in lines:
                text = _CONTROL.sub("?", line.text) if on_terminal else line.text
                click.echo(f"[pod/{line.pod}/{line.container}] {text}" if named else text, color=True)

    run_sdk(show)


@click.command(cls=ClusterCommand)
@click.argument("jobs", nargs=-1, required=True, metavar="[TYPE/]NAME...", shell_complete=complete_job)
@click.option("--dry-run", type=click.Choice(["none", "server"]), default="none", help="Only check that it would work.")
def cancel(jobs: tuple[str, ...], dry_run: str) -> None:
    """Delete jobs, whether they wait or run.

    Their pods and logs go too. To pause a job instead, use `pykueue stop workload`.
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
