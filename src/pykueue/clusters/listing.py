"""The workers at a glance, as the manager sees them."""

from __future__ import annotations

import math
from contextlib import suppress
from datetime import datetime

from pykueue.api.clock import as_datetime
from pykueue.api.meta import Wire
from pykueue.api.multikueue import MultiKueueCluster
from pykueue.api.workload import Workload
from pykueue.clusters.credentials import lifetime_of
from pykueue.clusters.manager import active, by_key, is_offered_to, read_setup, runs_on, stored_target
from pykueue.kube import Client, KubeError


class WorkerSummary(Wire, frozen=True, omit_defaults=False):
    name: str
    active: bool
    running: int
    offered: int
    queues: list[str]
    credential_expires: datetime | None
    message: str


async def summaries(manager: Client, namespace: str) -> list[WorkerSummary]:
    setup, workloads = await read_setup(manager), (await by_key(manager, Workload)).values()
    return [
        WorkerSummary(
            name,
            (condition := active(cluster)) is not None and condition.status == "True",
            sum(runs_on(workload, name) for workload in workloads),
            sum(is_offered_to(workload, name) for workload in workloads),
            setup.queues_of(name),
            await _expiry(manager, namespace, cluster),
            condition.message if condition else "The controller has not reported on it",
        )
        for name, cluster in setup.clusters.items()
    ]


async def _expiry(manager: Client, namespace: str, cluster: MultiKueueCluster) -> datetime | None:
    with suppress(KubeError):  # not everyone who may list the workers may read their Secrets
        stored = await stored_target(manager, namespace, cluster)
        if stored and (expires_at := lifetime_of(stored[0]).expires_at) < math.inf:
            return as_datetime(expires_at)
    return None
