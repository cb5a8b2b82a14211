"""The status of ClusterQueues, LocalQueues and Cohorts, and of their policies.

A queue's changes with every Workload, so it is written once things go quiet and, under steady load, at a bounded rate.
"""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple, TypeVar

import msgspec

from pykueue.api import conditions, quantity
from pykueue.api.clock import Clock, as_datetime
from pykueue.api.policies import ClusterQueuePolicy, LocalQueuePolicy, quota_faults
from pykueue.api.queues import (
    AdmissionFairSharingStatus,
    ClusterQueue,
    ClusterQueueSpec,
    ClusterQueueStatus,
    Cohort,
    CohortStatus,
    FairSharingStatus,
    FlavorUsage,
    LocalQueue,
    LocalQueueFairSharingStatus,
    LocalQueueStatus,
    ResourceQuota,
    ResourceUsage,
)
from pykueue.controller.caches import Caches, follow
from pykueue.controller.finalizers import add_finalizer, drop_finalizer
from pykueue.controller.loop import SchedulerLoop
from pykueue.controller.set_aside import SetAside
from pykueue.controller.workqueue import WorkQueue
from pykueue.kube import Store, merge_patch
from pykueue.queueing.registry import FAILED, Problem, with_active
from pykueue.scheduler import FlavorResource, Limits

QUIET = 0.3
WRITES_PER_SECOND = 3
"""The pace while changes keep coming."""
LONGEST_DELAY = 30.0
MAX_FLAVORS = 64
"""As many as the schema lets a status list."""

Queue = TypeVar("Queue", ClusterQueue, LocalQueue, Cohort)
APPLIED = "Applied"

AnyPolicy = TypeVar("AnyPolicy", ClusterQueuePolicy, LocalQueuePolicy)


class QueueStatusReconciler:
    """Writes the status of queues and cohorts from the scheduler's counts. It owns the list of those that are stale."""

    def __init__(self, caches: Caches, loop: SchedulerLoop, clock: Clock) -> None:
        self._caches, self._loop, self._clock = caches, loop, clock
        self._scheduler, self._queues = loop.scheduler, loop.queues
        self._cluster_queues = WorkQueue("ClusterQueue", self._reconcile_cluster_queue, clock, workers=4)
        self._local_queues = WorkQueue("LocalQueue", self._reconcile_local_queue, clock, workers=4)
        self._cohorts = WorkQueue("Cohort", self._reconcile_cohort, clock, workers=2)
        self._outdated: dict[tuple[WorkQueue, str], None] = {}
        self._stirred = asyncio.Event()

    async def run(self) -> None:
        self._loop.usage_changed.connect(self._usage_changed)
        self._loop.queue_changed.connect(self._queue_changed)
        self._loop.set_aside.changed.connect(lambda _, key: self._local_queues.add(key))
        follow(self._caches.cluster_queues, lambda queue: self._cluster_queues.add(queue.metadata.key), _not_ours)
        follow(self._caches.local_queues, lambda queue: self._local_queues.add(queue.metadata.key), _not_ours)
        follow(self._caches.cohorts, lambda cohort: self._cohorts.add(cohort.metadata.key), _not_ours)
        async with asyncio.TaskGroup() as tasks:
            for work in (self._cluster_queues, self._local_queues, self._cohorts):
                tasks.create_task(work.run())
            tasks.create_task(report_policies(self._caches, self._loop.set_aside, self._clock))
            while await self._stirred.wait():
                await self._debounce()
                for work, key in self._outdated:
                    work.add(key)
                self._outdated.clear()

    async def _debounce(self) -> None:
        waited = 0.0
        while self._stirred.is_set() and waited < min(1 + len(self._outdated) / WRITES_PER_SECOND, LONGEST_DELAY):
            self._stirred.clear()
            await asyncio.sleep(QUIET)
            waited += QUIET

    def _usage_changed(self, cluster_queue: str, local_queue: str) -> None:
        self._outdated[self._cluster_queues, cluster_queue] = self._outdated[self._local_queues, local_queue] = None
        self._stirred.set()

    def _queue_changed(self, name: str) -> None:
        self._cluster_queues.add(name)
        for local in self._caches.local_queues_by_cluster_queue[name]:
            self._local_queues.add(local.metadata.key)

    async def _reconcile_cluster_queue(self, name: str) -> None:
        async with self._loop.between_cycles:
            queue, store = self._caches.cluster_queues.get(name), self._caches.cluster_queues
            if queue is None or (known := self._queues.cluster_queues.get(name)) is None:
                return
            status = self._cluster_queue_status(queue, known.spec)
        if not queue.metadata.deleting:
            queue = await add_finalizer(store, queue)
        elif known.deleting and not status.reserving_workloads:
            await drop_finalizer(store, queue)
            return
        await _write(store, queue, status)

    def _cluster_queue_status(self, queue: ClusterQueue, spec: ClusterQueueSpec) -> ClusterQueueStatus:
        name = queue.metadata.name
        counts, sharing = self._scheduler.counts(name), None
        node = self._scheduler.cluster_queue(name)
        quotas = node.quotas if node else {}
        if self._scheduler.policy.fair_strategies and node:
            sharing = FairSharingStatus(node.weighted_share())
            for cohort in list(node.path())[1:]:
                self._cohorts.add(cohort.name)
        return ClusterQueueStatus(
            self._with_active(queue, self._queues.problem(name), "It admits Workloads"),
            counts.pending,
            counts.reserving,
            counts.admitted,
            _usage(spec, counts.reserved_usage, quotas),
            _usage(spec, counts.admitted_usage, quotas),
            sharing,
        )

    async def _reconcile_local_queue(self, key: str) -> None:
        if (queue := self._caches.local_queues.get(key)) is None:
            return
        target = self._queues.cluster_queues.get(queue.spec.cluster_queue)
        spec = target.spec if target else ClusterQueueSpec()
        counts = self._scheduler.counts(queue.spec.cluster_queue, key)
        status = LocalQueueStatus(
            self._with_active(queue, self._local_problem(queue), "It passes Workloads to its ClusterQueue"),
            counts.pending,
            counts.reserving if target else 0,
            counts.admitted if target else 0,
            _usage(spec, counts.reserved_usage),
            _usage(spec, counts.admitted_usage),
            self._history(key) or queue.status.fair_sharing,
        )
        await _write(self._caches.local_queues, queue, status)

    def _local_problem(self, queue: LocalQueue) -> Problem | None:
        name = queue.spec.cluster_queue
        if queue.spec.stop_policy != "None":
            return Problem("Stopped", f"its stopPolicy is {queue.spec.stop_policy} (set it to None to resume)")
        if failure := self._loop.set_aside.of_local_queue(queue.metadata.key):
            return Problem(FAILED, failure)
        if name not in self._queues.cluster_queues:
            return Problem("ClusterQueueDoesNotExist", f"ClusterQueue {name} does not exist")
        if problem := self._queues.problem(name):
            return Problem("ClusterQueueIsInactive", f"ClusterQueue {name} is inactive: {problem.message}")
        return None

    def _history(self, key: str) -> LocalQueueFairSharingStatus | None:
        if (record := self._scheduler.fair_usage.records.get(key)) is None:
            return None
        consumed: dict[str, quantity.Quantity] = {
            resource: quantity.format_decimal(amount) for resource, amount in record.consumed_resources.items()
        }
        return LocalQueueFairSharingStatus(0, AdmissionFairSharingStatus(consumed, as_datetime(record.sampled_at)))

    async def _reconcile_cohort(self, name: str) -> None:
        async with self._loop.between_cycles:
            cohort, node = self._caches.cohorts.get(name), self._scheduler.cohort(name)
            shown = node is not None and self._scheduler.policy.fair_strategies
            status = CohortStatus(FairSharingStatus(node.weighted_share()) if node and shown else None)
        if cohort is not None and node is not None:
            await _write(self._caches.cohorts, cohort, status)

    def _with_active(
        self, queue: ClusterQueue | LocalQueue, problem: Problem | None, fine: str
    ) -> conditions.Conditions:
        reason, message = (problem.reason, f"It admits nothing: {problem.message}") if problem else ("Ready", fine)
        now, generation = as_datetime(self._clock()), queue.metadata.generation
        return with_active(queue.status.conditions, problem is None, reason, message, now=now, generation=generation)


def _not_ours(queue: ClusterQueue | LocalQueue | Cohort) -> object:
    """A value that changes with anything but the status that we write."""
    return queue.metadata.generation, queue.metadata.finalizers


async def _write(store: Store[Queue], queue: Queue, status: msgspec.Struct) -> None:
    if status != queue.status:
        patch = merge_patch(msgspec.to_builtins(queue.status), msgspec.to_builtins(status))
        await store.patch(queue, {"status": patch}, subresource="status")


def _usage(
    spec: ClusterQueueSpec, usage: Mapping[FlavorResource, int], quotas: Mapping[FlavorResource, Limits] | None = None
) -> tuple[FlavorUsage, ...]:
    """With the `quotas` in force, it also says what is borrowed."""

    def of(flavor: str, quota: ResourceQuota) -> ResourceUsage:
        total = min(usage.get(pair := FlavorResource(flavor, quota.name), 0), quantity.MAX_AMOUNT)
        nominal = quotas.get(pair, Limits()).nominal if quotas else 0
        borrowed = quantity.format_amount(quota.name, max(0, total - nominal) if spec.cohort_name else 0)
        return ResourceUsage(
            quota.name, quantity.format_amount(quota.name, total), None if quotas is None else borrowed
        )

    return tuple(
        FlavorUsage(
            flavor.name, tuple(of(flavor.name, each) for each in sorted(flavor.resources, key=lambda q: q.name))
        )
        for group in spec.resource_groups
        for flavor in group.flavors
    )[:MAX_FLAVORS]


class PolicyStatus(NamedTuple):
    reason: str
    message: str


async def report_policies(caches: Caches, set_aside: SetAside, clock: Clock) -> None:
    async def reconcile_local(key: str) -> None:
        if policy := caches.local_policies.get(key):
            queue = caches.local_queues.get(key)
            target = caches.cluster_queues.get(queue.spec.cluster_queue) if queue else None
            await _write_applied(
                caches.local_policies, policy, local_policy_status(policy, queue, target), set_aside, clock
            )

    async def reconcile_cluster(name: str) -> None:
        if policy := caches.cluster_policies.get(name):
            status = cluster_policy_status(policy, caches.cluster_queues.get(name))
            await _write_applied(caches.cluster_policies, policy, status, set_aside, clock)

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
    if fault := next(chain(quota_faults(policy.spec.quotas), _unknown_quotas(policy, queue)), None):
        return PolicyStatus("InvalidQuota", f"{fault}. That entry is ignored, and the rest applies")
    instead = f", and backfill takes the place of {queue.spec.queueing_strategy}" if policy.spec.backfill else ""
    return PolicyStatus(APPLIED, f"It applies to ClusterQueue {name}{instead}")


def _unknown_quotas(policy: ClusterQueuePolicy, queue: ClusterQueue) -> Iterator[str]:
    flavors = (flavor for group in queue.spec.resource_groups for flavor in group.flavors)
    known = {(flavor.name, each.name) for flavor in flavors for each in flavor.resources}
    for index, each in enumerate(policy.spec.quotas):
        if (each.flavor, each.resource) not in known:
            lacks = f"ClusterQueue {queue.metadata.name} has no {each.resource} in flavor {each.flavor}"
            yield f"spec.quotas[{index}]: {lacks}; add it there, with a nominalQuota of 0 if need be"


async def _write_applied(
    store: Store[AnyPolicy], policy: AnyPolicy, status: PolicyStatus, set_aside: SetAside, clock: Clock
) -> None:
    if status.reason == APPLIED and (failure := set_aside.why(store, policy.metadata.key)):
        status = PolicyStatus(FAILED, f"Its queue admits nothing: {failure}")
    old, now, generation = policy.status.conditions, as_datetime(clock()), policy.metadata.generation
    new = with_active(old, status.reason == APPLIED, *status, now=now, generation=generation)
    if new != old:
        await store.patch(policy, {"status": {"conditions": msgspec.to_builtins(new)}}, subresource="status")
