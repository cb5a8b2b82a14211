"""Reads what the rows of `pykueue jobs` are made from, and asks when the first that wait will start."""

import asyncio
import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from pykueue.api import keys
from pykueue.api.arrays import JobArray
from pykueue.api.explanation import Subject
from pykueue.api.meta import Json, Resource
from pykueue.api.reasons import WaitReason
from pykueue.api.resources import JOB, POD
from pykueue.api.workload import Workload
from pykueue.client import objects
from pykueue.client.explaining import Explainer
from pykueue.client.objects import chosen_user
from pykueue.client.outlines import long_list
from pykueue.client.rows import JobRow, job_rows
from pykueue.kube import Client, Forbidden, KubeError, NotFound

MOST_ESTIMATES = 20
"""Each has the controller play a queue forward."""
PATIENCE = 5.0
_AT_ONCE = 4


async def list_jobs(client: Client, namespace: str, *, user: str, mine: bool, queue: str) -> list[JobRow]:
    """The rows of a namespace, or of all. Only Workloads must be readable; without the rest, rows say less."""

    async def visible(resource: Resource, labels: str = "", fields: str = "") -> list[Json]:
        with suppress(Forbidden, NotFound):
            return await client.list(resource, namespace, label_selector=labels, field_selector=fields)
        return []

    async def all_workloads() -> list[Workload]:
        if outlines := await long_list(client, namespace):
            return outlines.items
        return [objects.typed(body, Workload) for body in await client.list(Workload.resource, namespace)]

    user, workloads, jobs, job_arrays, pods = await asyncio.gather(
        chosen_user(client, user, mine=mine),
        all_workloads(),
        visible(JOB, f"{keys.QUEUE_NAME},!{keys.ARRAY_UID}"),
        visible(JobArray.resource),
        visible(POD, keys.PODSET, "status.phase=Failed"),
    )
    typed = [objects.typed(body, JobArray) for body in job_arrays]
    rows = job_rows(workloads, datetime.now(UTC), jobs=jobs, job_arrays=typed, pods=pods)
    return [row for row in rows if user in ("", row.user) and queue in ("", row.queue)]


def is_in_line(row: JobRow) -> bool:
    """Whether a job waits for something that an estimate can foresee."""
    return row.state == "Waiting" and row.reason not in (WaitReason.DEPENDENCY, WaitReason.DEPENDENCY_NEVER_SATISFIED)


async def with_estimates(explainer: Explainer, rows: Sequence[JobRow]) -> list[JobRow]:
    """The rows, of which the oldest that wait have their estimated start and the reason that `explain` gives."""
    result = list(rows)
    waiting = iter([index for index, row in enumerate(rows) if is_in_line(row)][:MOST_ESTIMATES])

    async def ask() -> None:
        for index in waiting:
            row = rows[index]
            kind, name = ("workload", row.workload) if row.workload else objects.split(row.job)
            with suppress(KubeError):
                answer = await explainer.explain(Subject(kind, name, row.namespace))
                if answer.state in ("Waiting", "NotQueued") and not (row.reason or row.is_array):
                    row = dataclasses.replace(row, reason=answer.reason, message=answer.summary)
                result[index] = dataclasses.replace(row, estimated_start=answer.estimated_start)

    with suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE):
            await asyncio.gather(*(ask() for _ in range(_AT_ONCE)))
    return result
