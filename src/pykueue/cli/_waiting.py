"""Waiting for a job in a terminal: its progress, and the end of its log."""

import asyncio
import re
import sys
from contextlib import aclosing, suppress

import click

from pykueue.api import keys
from pykueue.api.arrays import is_array_type
from pykueue.api.reasons import WaitReason
from pykueue.cli._output import printable, short_duration
from pykueue.client import AsyncClient, KubeError, LogLine, WorkloadSummary
from pykueue.client.pod_problems import problem_of
from pykueue.client.waiting import Goal

_CONTROL = re.compile(r"(?!\x1b\[[0-9;]*m)[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")  # all but colours, tabs and returns
_LAST_LINES = 20
_MOST_PODS = 3
_PATIENCE = 10.0
_FIRST_LOOK, _LONGEST_PAUSE = 2.0, 30.0


async def await_job(sdk: AsyncClient, job: str, until: Goal, timeout: float | None, *, just_sent: bool = False) -> bool:
    """Wait for a job, with its progress on standard error. Returns whether it succeeded or is admitted."""
    reported = None

    def show(workload: WorkloadSummary) -> None:
        nonlocal reported
        if (line := _progress(workload)) and line != reported and not (just_sent and keys.UPLOAD in line):
            reported = line
            click.echo(printable(f"{job} {line}"), err=True)

    async def follow() -> None:
        with suppress(KubeError):  # which the wait reports
            async for workload in sdk.watch(job):
                if workload.status != "Finished" and workload.active and not workload.deleted:
                    show(workload)

    tellers = [asyncio.create_task(each) for each in (follow(), _tell_why_pods_wait(sdk, job))]
    try:
        last = await sdk.wait(job, until=until, timeout=timeout)
    finally:
        for each in tellers:
            each.cancel()
        await asyncio.wait(tellers)
    show(last)
    return last.succeeded or (last.status == "Admitted" and last.active)


async def _tell_why_pods_wait(sdk: AsyncClient, job: str) -> None:
    """Print what a Workload does not show, such as a misspelt image, Secret or claim. Runs until it is cancelled."""
    told, pause = {""}, _FIRST_LOOK
    while True:
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)
        with suppress(KubeError):
            pods = await sdk.pods(job, field_selector="status.phase=Pending")
            if problem := next((each for each in map(problem_of, pods) if each not in told), None):
                told.add(problem)
                click.echo(printable(f"{job} has a pod that does not start: {problem}"), err=True)


def _progress(workload: WorkloadSummary) -> str:
    why = f": {workload.message}" if workload.message else ""
    if workload.reason == WaitReason.DEPENDENCY_NEVER_SATISFIED:
        return f"is not queued{why}"
    if workload.status != "Finished" and any(is_array_type(job.partition("/")[0]) for job in workload.jobs):
        if not workload.active:
            return f"is stopped{why}; `pykueue resume job {workload.jobs[0]}` lets it go on"
        return why and f"is {'running' if workload.status == 'Admitted' else 'waiting'}{why}"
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


async def show_end_of_log(sdk: AsyncClient, job: str, *, err: bool) -> None:
    """Print the last lines of a few of an ended job's pods: those that failed, and how, if any did."""
    shown: set[str] = set()
    with suppress(KubeError, TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            pods = sorted(await sdk.pods(job), key=lambda pod: pod["metadata"]["creationTimestamp"])
            pods = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]
            failed = [pod for pod in pods if pod["status"].get("phase") == "Failed"]
            for pod in failed[-_MOST_PODS:]:
                if problem := problem_of(pod):
                    click.echo(printable(f"pod/{pod['metadata']['name']} failed: {problem}"), err=True)
            chosen = failed or pods
            sources = [f"pod/{pod['metadata']['name']}" for pod in chosen[-_MOST_PODS:]] if len(pods) > 1 else [job]
            for source in sources:
                async with aclosing(sdk.logs(source, tail=_LAST_LINES, on_unreadable=lambda _: None)) as lines:
                    async for line in lines:
                        if line.kept and pods:  # of an earlier run
                            continue
                        if len(shown := shown | {line.pod}) > _MOST_PODS:
                            return
                        print_line(line, named=len(pods) > 1 or len(shown) > 1, err=err)


def print_line(line: LogLine, *, named: bool, err: bool = False) -> None:
    text = _CONTROL.sub("?", line.text) if (sys.stderr if err else sys.stdout).isatty() else line.text
    source = printable(f"[pod/{line.pod}/{line.container}]")
    click.echo(f"{source} {text}" if named else text, color=True, err=err)
