"""`pykueue wait`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from pykueue.cli._cluster import ClusterCommand, run_sdk
from pykueue.cli._nouns import complete_job
from pykueue.cli._options import duration
from pykueue.cli._output import printable, short_duration

if TYPE_CHECKING:
    from pykueue.client import AsyncClient, WorkloadSummary
    from pykueue.client.waiting import Goal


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
    """Tell on standard error how the job gets on, and return whether all went well."""
    import asyncio
    from contextlib import suppress

    from pykueue.client import KubeError

    told = None

    def tell(workload: WorkloadSummary) -> None:
        nonlocal told
        if (line := _standing(workload)) and line != told:
            told = line
            click.echo(printable(f"{job} {line}"), err=True)

    async def narrate() -> None:
        with suppress(KubeError):  # which the wait reports
            async for workload in sdk.watch(job):
                if workload.status != "Finished" and workload.active and not workload.deleted:
                    tell(workload)

    narration = asyncio.create_task(narrate())
    try:
        last = await sdk.wait(job, until=until, timeout=timeout)
    finally:
        narration.cancel()
        await asyncio.wait([narration])
    tell(last)
    return last.succeeded or (last.status == "Admitted" and last.active)


def _standing(workload: WorkloadSummary) -> str:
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
