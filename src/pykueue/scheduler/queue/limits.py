"""A LocalQueuePolicy in the scheduler's terms, and what it says of one Workload."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pykueue.api import quantity
from pykueue.api.policies import ClusterQueuePolicySpec, LocalQueuePolicySpec
from pykueue.scheduler.decisions import MaxRunningReached, ResourceCapReached, TimeLimitTooLong
from pykueue.scheduler.quota import Usage
from pykueue.scheduler.records import Pending, least_needs, needs_of

if TYPE_CHECKING:
    from pykueue.scheduler.queue.cluster_queue import ClusterQueueState


@dataclass(frozen=True, slots=True)
class LocalQueueLimits:
    max_running: int | None
    caps: Mapping[str, int]
    by_submission: bool
    default_seconds: int | None
    max_seconds: int | None

    @classmethod
    def of(cls, spec: LocalQueuePolicySpec) -> LocalQueueLimits:
        caps = {name: quantity.to_amount(name, quantity.parse(cap)) for name, cap in spec.max_resources.items()}
        default, most = spec.time_limit.default_seconds, spec.time_limit.max_seconds
        return cls(spec.max_running, caps, spec.order == "Submission", default or most, most)

    def refusal(self, workload: Pending) -> TimeLimitTooLong | ResourceCapReached | None:
        """Why it could not start even if nothing else ran."""
        if self.max_seconds and workload.time_limit and workload.time_limit > self.max_seconds:
            return TimeLimitTooLong(workload.local_queue, workload.time_limit, self.max_seconds)
        return self._over_cap(workload, {})

    def hold(
        self, workload: Pending, queue: ClusterQueueState, beside: Usage | None = None
    ) -> MaxRunningReached | ResourceCapReached | None:
        """Why it must wait for others of its LocalQueue to end. `beside` is one more that is taken to run."""
        if not workload.shape.replaces and (full := self.is_full(workload.local_queue, queue, beside is not None)):
            return full
        return self._over_cap(workload, self._used(workload, queue, beside)) if self.caps else None

    def is_full(self, local_queue: str, queue: ClusterQueueState, more: int = 0) -> MaxRunningReached | None:
        counts = queue.local_counts.get(local_queue)
        if self.max_running is None or (counts.reserving if counts else 0) + more < self.max_running:
            return None
        return MaxRunningReached(local_queue, self.max_running)

    def trimmed(self, workload: Pending, queue: ClusterQueueState) -> Pending:
        """A Workload that can start with fewer pods, with no more of them than the caps leave room for."""
        pod_sets = list(workload.shape.pod_sets)
        index = next((i for i, each in enumerate(pod_sets) if each.min_count is not None), None)
        if index is None or not self.caps:
            return workload
        used, needs, flexible = self._used(workload, queue), needs_of(workload.shape), pod_sets[index]
        surplus = 0
        for resource, each in (*flexible.pod.requests, ("pods", 1)):
            if each and resource in self.caps:
                surplus = max(surplus, -((self.caps[resource] - used.get(resource, 0) - needs[resource]) // each))
        if not surplus:
            return workload
        pod_sets[index] = replace(flexible, count=flexible.count - surplus, spec_count=flexible.count - surplus)
        return replace(workload, shape=replace(workload.shape, pod_sets=tuple(pod_sets)))

    def _over_cap(self, workload: Pending, used: Mapping[str, int]) -> ResourceCapReached | None:
        needs = least_needs(workload.shape)
        for resource, cap in self.caps.items():
            if (needed := needs.get(resource)) and needed + used.get(resource, 0) > cap:
                return ResourceCapReached(workload.local_queue, resource, needed, used.get(resource, 0), cap)
        return None

    @staticmethod
    def _used(workload: Pending, queue: ClusterQueueState, beside: Usage | None = None) -> dict[str, int]:
        """What its LocalQueue holds, but for the slice that it would replace."""
        counts, replaced = queue.local_counts.get(workload.local_queue), queue.running.get(workload.shape.replaces)
        if replaced is not None and replaced.local_queue != workload.local_queue:
            replaced = None
        used: dict[str, int] = {}
        for usage, sign in ((counts and counts.reserved_usage, 1), (beside, 1), (replaced and replaced.usage, -1)):
            for (_, resource), amount in (usage or {}).items():
                used[resource] = used.get(resource, 0) + sign * amount
        return used


def time_left(workload: Pending, rules: LocalQueueLimits | None) -> float:
    limit = workload.time_limit or (rules.default_seconds if rules else None)
    return math.inf if limit is None else max(1, limit - workload.ran_for)


@dataclass(frozen=True, slots=True)
class QueuePolicies:
    """A policy can come before its queue, and outlive it."""

    cluster: dict[str, ClusterQueuePolicySpec] = field(default_factory=dict)
    local: dict[str, LocalQueueLimits] = field(default_factory=dict)
    awaited: dict[str, float] = field(default_factory=dict)
    """By LocalQueue, the earliest submission whose Workload is still to come."""
