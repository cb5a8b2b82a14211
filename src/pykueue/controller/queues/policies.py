"""The status of each policy: whether it applies, and what in it has no effect."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import msgspec

from pykueue.api import quantity
from pykueue.api.clock import Clock, as_datetime
from pykueue.api.policies import ClusterQueuePolicy, LocalQueuePolicy
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.controller.caches import Caches, follow
from pykueue.controller.set_aside import SetAside
from pykueue.controller.workqueue import WorkQueue
from pykueue.kube import Store
from pykueue.queueing.registry import FAILED, with_active

APPLIED = "Applied"

AnyPolicy = TypeVar("AnyPolicy", ClusterQueuePolicy, LocalQueuePolicy)


class PolicyStatus(NamedTuple):
    reason: str
    message: str


async def report_policies(caches: Caches, set_aside: SetAside, clock: Clock) -> None:
    async def reconcile_local(key: str) -> None:
        if policy := caches.local_policies.get(key):
            queue = caches.local_queues.get(key)
            target = caches.cluster_queues.get(queue.spec.cluster_queue) if queue else None
            await _write(caches.local_policies, policy, local_policy_status(policy, queue, target), set_aside, clock)

    async def reconcile_cluster(name: str) -> None:
        if policy := caches.cluster_policies.get(name):
            status = cluster_policy_status(policy, caches.cluster_queues.get(name))
            await _write(caches.cluster_policies, policy, status, set_aside, clock)

    def revisit_local(queues: Iterable[LocalQueue | LocalQueuePolicy]) -> None:
        for key in (queue.metadata.key for queue in queues):
            if caches.local_policies.get(key):
                local.add(key)

    def revisit_cluster(queue: ClusterQueue | ClusterQueuePolicy) -> None:
        if caches.cluster_policies.get(queue.metadata.name):
            cluster.add(queue.metadata.name)
        revisit_local(caches.local_queues_by_cluster_queue[queue.metadata.name])

    local = WorkQueue("LocalQueuePolicy", reconcile_local, clock, workers=2)
    cluster = WorkQueue("ClusterQueuePolicy", reconcile_cluster, clock, workers=2)
    follow(caches.local_policies, lambda policy: revisit_local([policy]))
    follow(caches.local_queues, lambda queue: revisit_local([queue]), lambda queue: queue.spec)
    follow(caches.cluster_policies, revisit_cluster)
    follow(caches.cluster_queues, revisit_cluster, lambda queue: queue.spec)
    set_aside.changed.connect(lambda store, key: (local if store is caches.local_policies else cluster).add(key))
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(local.run())
        tasks.create_task(cluster.run())


def local_policy_status(
    policy: LocalQueuePolicy, queue: LocalQueue | None, target: ClusterQueue | None
) -> PolicyStatus:
    name, caps = policy.metadata.name, policy.spec.max_resources
    for resource, cap in caps.items():
        try:
            quantity.parse(cap)
        except quantity.QuantityError as error:
            return PolicyStatus("Invalid", f"spec.maxResources[{resource}]: {error}")
    if queue is None:
        return PolicyStatus(
            "LocalQueueDoesNotExist", f"This namespace has no LocalQueue {name}; name it after its queue"
        )
    message = f"It applies to LocalQueue {name}"
    if target is not None:
        covered = {resource for group in target.spec.resource_groups for resource in group.covered_resources}
        if uncounted := ", ".join(sorted(caps.keys() - covered)):
            message += (
                f", but ClusterQueue {target.metadata.name} does not count {uncounted}, so each job is capped alone"
            )
    return PolicyStatus(APPLIED, message)


def cluster_policy_status(policy: ClusterQueuePolicy, queue: ClusterQueue | None) -> PolicyStatus:
    name = policy.metadata.name
    if queue is None:
        return PolicyStatus(
            "ClusterQueueDoesNotExist",
            f"There is no ClusterQueue {name}; name it after its queue",
        )
    instead = f", and backfill takes the place of {queue.spec.queueing_strategy}" if policy.spec.backfill else ""
    return PolicyStatus(APPLIED, f"It applies to ClusterQueue {name}{instead}")


async def _write(
    store: Store[AnyPolicy], policy: AnyPolicy, status: PolicyStatus, set_aside: SetAside, clock: Clock
) -> None:
    if status.reason == APPLIED and (failure := set_aside.why(store, policy.metadata.key)):
        status = PolicyStatus(FAILED, f"Its queue admits nothing: {failure}")
    old, now, generation = policy.status.conditions, as_datetime(clock()), policy.metadata.generation
    new = with_active(old, status.reason == APPLIED, *status, now=now, generation=generation)
    if new != old:
        await store.patch(policy, {"status": {"conditions": msgspec.to_builtins(new)}}, subresource="status")
