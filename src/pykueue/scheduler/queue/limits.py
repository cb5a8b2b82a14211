"""Limits on what the Workloads of one scope may use together, and the obstacles that they raise."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Literal, NamedTuple

from msgspec.structs import replace

from pykueue.api import keys, quantity
from pykueue.api.policies import ClusterQueuePolicySpec, LocalQueuePolicySpec
from pykueue.api.reasons import WaitReason
from pykueue.scheduler.decisions import LimitReached
from pykueue.scheduler.quota import Usage
from pykueue.scheduler.records import Pending, least_needs, needs_of


class Scope(NamedTuple):
    """The Workloads that one limit covers."""

    kind: Literal["LocalQueue", "User", "ClusterQueue", "Cohort"]
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name.rpartition('/')[2] if self.kind == 'LocalQueue' else self.name}"


class ScopeUsage(NamedTuple):
    """How many Workloads of a scope hold quota, and how much of each resource they hold over all flavors."""

    running: int
    resources: Mapping[str, int]


UsageOf = Callable[[Scope], ScopeUsage]


class MaxRunningReached(NamedTuple):
    scope: Scope
    most: int

    @property
    def reason(self) -> WaitReason:
        return WaitReason.HELD_BY_LOCAL_QUEUE

    def describe(self) -> str:
        return f"{self.scope} runs at most {self.most} at a time"


class ResourceCapReached(NamedTuple):
    scope: Scope
    resource: str
    needed: int
    used: int
    most: int

    @property
    def reason(self) -> WaitReason:
        return WaitReason.EXCEEDS_LOCAL_QUEUE_LIMIT if self.needed > self.most else WaitReason.HELD_BY_LOCAL_QUEUE

    def describe(self) -> str:
        need, cap = (quantity.format_clamped(self.resource, each) for each in (self.needed, self.most))
        return f"it needs {need} {self.resource}, and {self.scope} may hold {cap} in all"


class TimeLimitTooLong(NamedTuple):
    scope: Scope
    seconds: int
    most: int

    @property
    def reason(self) -> WaitReason:
        return WaitReason.EXCEEDS_LOCAL_QUEUE_LIMIT

    def describe(self) -> str:
        allowed = f"{self.scope} allows {self.most} s"
        return f"its time limit is {self.seconds} s and {allowed}; lower {keys.MAX_EXEC_TIME_SECONDS}"


class OutOfTurn(NamedTuple):
    scope: Scope

    @property
    def reason(self) -> WaitReason:
        return WaitReason.HELD_BY_LOCAL_QUEUE

    def describe(self) -> str:
        return f"{self.scope} starts its Workloads strictly in order"


@dataclass(frozen=True, slots=True)
class Limit:
    """What the Workloads of one scope may use together. It keeps no usage: the caller supplies that."""

    scope: Scope
    max_running: int | None = None
    caps: Mapping[str, int] = field(default_factory=dict)
    max_seconds: int | None = None
    within: Limit | None = None
    """The limit of an enclosing scope, which applies as well."""

    def refusal(self, workload: Pending) -> LimitReached | None:
        """Why the Workload could not start even if nothing else ran."""
        if self.max_seconds and workload.time_limit and workload.time_limit > self.max_seconds:
            return TimeLimitTooLong(self.scope, workload.time_limit, self.max_seconds)
        return self._over_cap(workload, {}) or (self.within.refusal(workload) if self.within else None)

    def check(self, workload: Pending, usage_of: UsageOf) -> LimitReached | None:
        """Why the Workload must wait for others to end. A slice that resizes a running job meets only the caps."""
        usage = usage_of(self.scope)
        if self.is_full(usage) and not workload.shape.replaces:
            return MaxRunningReached(self.scope, self.max_running or 0)
        over = self._over_cap(workload, usage.resources) if self.caps else None
        return over or (self.within.check(workload, usage_of) if self.within else None)

    def is_full(self, usage: ScopeUsage) -> bool:
        return self.max_running is not None and usage.running >= self.max_running

    def trimmed(self, workload: Pending, usage_of: UsageOf) -> Pending:
        """The Workload with no more pods than the caps leave room for, if it can start with fewer."""
        pod_sets, surplus = list(workload.shape.pod_sets), 0
        index = next((i for i, each in enumerate(pod_sets) if each.min_count is not None), None)
        if index is None:
            return workload
        used, needs, flexible = usage_of(self.scope).resources, needs_of(workload.shape), pod_sets[index]
        for resource, each in (*flexible.pod.requests, ("pods", 1)):
            if each and resource in self.caps:
                surplus = max(surplus, -((self.caps[resource] - used.get(resource, 0) - needs[resource]) // each))
        if surplus:
            pod_sets[index] = replace(flexible, count=flexible.count - surplus, spec_count=flexible.count - surplus)
            workload = replace(workload, shape=replace(workload.shape, pod_sets=tuple(pod_sets)))
        return self.within.trimmed(workload, usage_of) if self.within else workload

    def _over_cap(self, workload: Pending, used: Mapping[str, int]) -> ResourceCapReached | None:
        needs = least_needs(workload.shape)
        for resource, cap in self.caps.items():
            if (needed := needs.get(resource)) and needed + used.get(resource, 0) > cap:
                return ResourceCapReached(self.scope, resource, needed, used.get(resource, 0), cap)
        return None


@dataclass(frozen=True, slots=True)
class LocalQueueLimits(Limit):
    """A LocalQueuePolicy in the scheduler's terms: a limit, an order and a default time limit."""

    by_submission: bool = False
    default_seconds: int | None = None

    @classmethod
    def of(cls, key: str, spec: LocalQueuePolicySpec) -> LocalQueueLimits:
        caps = {name: quantity.to_amount(name, quantity.parse(cap)) for name, cap in spec.max_resources.items()}
        default, most = spec.time_limit.default_seconds, spec.time_limit.max_seconds
        scope, by_submission = Scope("LocalQueue", key), spec.order == "Submission"
        return cls(scope, spec.max_running, caps, most, None, by_submission, default or most)


def time_left(workload: Pending, limits: LocalQueueLimits | None) -> float:
    """The seconds for which the Workload may still run."""
    limit = workload.time_limit or (limits.default_seconds if limits else None)
    return math.inf if limit is None else max(1, limit - workload.ran_for)


@dataclass(frozen=True, slots=True)
class QueuePolicies:
    """The policies of all queues, by name. A policy can come before its queue, and outlive it."""

    cluster: dict[str, ClusterQueuePolicySpec] = field(default_factory=dict)
    local: dict[str, LocalQueueLimits] = field(default_factory=dict)
    awaited: dict[str, float] = field(default_factory=dict)
    """By LocalQueue, the earliest submission whose Workload is still to come."""

    def copy_from(self, other: QueuePolicies) -> None:
        """Take over every policy, but no awaited submission: nothing arrives in a copy."""
        for each in fields(self):
            getattr(self, each.name).update(getattr(other, each.name))
        self.awaited.clear()


@dataclass(slots=True)
class LimitCheck:
    """The limits as they stand in one ClusterQueue: the policies, applied to what that queue's Workloads use."""

    policies: QueuePolicies
    usage_in: Callable[[Scope, str, Usage | None], ScopeUsage]
    strict: bool = False
    """Whether a Workload at a limit stops those behind it in its LocalQueue, as under StrictFIFO."""

    def of(self, workload: Pending) -> LocalQueueLimits | None:
        return self.policies.local.get(workload.local_queue)

    def reached(self, workload: Pending, beside: Usage | None = None) -> LimitReached | None:
        """The limit for which a Workload must wait. `beside` is the usage of one more that is taken to run."""
        limits, replaces = self.of(workload), workload.shape.replaces
        return limits.check(workload, lambda scope: self.usage_in(scope, replaces, beside)) if limits else None

    def trimmed(self, workload: Pending) -> Pending:
        limits, replaces = self.policies.local.get(workload.local_queue), workload.shape.replaces
        return limits.trimmed(workload, lambda scope: self.usage_in(scope, replaces, None)) if limits else workload

    def caps_left(self, limit: Limit) -> dict[str, int]:
        """How much more may be held under a limit, of each resource that has a cap."""
        left = self.caps_left(limit.within) if limit.within else {}
        used = self.usage_in(limit.scope, "", None).resources if limit.caps else {}
        for resource, cap in limit.caps.items():
            left[resource] = max(0, min(cap - used.get(resource, 0), left.get(resource, cap)))
        return left

    def awaits_earlier(self, workload: Pending) -> bool:
        return self.policies.awaited.get(workload.local_queue, math.inf) < workload.submitted_at
