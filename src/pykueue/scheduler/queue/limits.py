"""Limits on what the Workloads of one scope may use together, and the obstacles that they raise."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field, fields
from typing import Literal, NamedTuple

from msgspec.structs import replace

from pykueue.api import keys, quantity
from pykueue.api.policies import DEFAULT_HALF_LIFE, ClusterQueuePolicySpec, LocalQueuePolicySpec, PerUser
from pykueue.api.reasons import WaitReason
from pykueue.scheduler.decisions import LimitReached
from pykueue.scheduler.quota import Usage
from pykueue.scheduler.records import Pending, Reserved, least_needs, needs_of


class Scope(NamedTuple):
    """The Workloads that one limit covers."""

    kind: Literal["LocalQueue", "ClusterQueue"]
    name: str
    user: str = ""
    """If set, only this user's."""

    def __str__(self) -> str:
        queue = f"{self.kind} {self.name.rpartition('/')[2]}"
        return f"user {self.user} in {queue}" if self.user else queue

    def covers(self, workload: Pending | Reserved) -> bool:
        """Whether it covers a Workload of its ClusterQueue."""
        return self.user in ("", workload.user) and (self.kind == "ClusterQueue" or self.name == workload.local_queue)

    @property
    def held(self) -> WaitReason:
        return WaitReason.HELD_BY_USER_LIMIT if self.user else WaitReason.HELD_BY_LOCAL_QUEUE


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
        return self.scope.held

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
        if self.needed <= self.most:
            return self.scope.held
        return WaitReason.EXCEEDS_USER_LIMIT if self.scope.user else WaitReason.EXCEEDS_LOCAL_QUEUE_LIMIT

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
        return self.scope.held

    def describe(self) -> str:
        if self.scope.user:
            return f"an earlier Workload of {self.scope} is held, and the queue goes strictly in order"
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
class UserRules:
    """The `perUser` of one queue's policy in the scheduler's terms."""

    scope: Scope
    spec: PerUser
    limits: Mapping[str, tuple[int | None, Mapping[str, int]]]
    """The most running Workloads and the caps of each user with an override. Under "" are those of the others."""
    half_life: int = 0
    """Set if users are ordered by their recent usage."""

    @classmethod
    def of(cls, scope: Scope, spec: PerUser) -> UserRules | None:
        """None if the spec asks nothing of the scheduler."""
        named = {name: spec.of(name) for name in ("", *(each.name for each in spec.overrides))}
        limits = {name: (each.max_running, _caps(each.max_resources)) for name, each in named.items()}
        half_life = (spec.usage_half_life_seconds or DEFAULT_HALF_LIFE) if spec.order else 0
        is_on = half_life or any(each != (None, {}) for each in limits.values())
        return cls(scope, spec, limits, half_life) if is_on else None

    def limit(self, user: str, within: Limit | None) -> Limit:
        most, caps = self.limits.get(user) or self.limits[""]
        return Limit(Scope(self.scope.kind, self.scope.name, user), most, caps, None, within)

    @property
    def capped(self) -> list[str]:
        """The resources on which any user has a cap."""
        return list({resource: None for _, caps in self.limits.values() for resource in caps})


@dataclass(frozen=True, slots=True)
class LocalQueueLimits(Limit):
    """A LocalQueuePolicy in the scheduler's terms: a limit, an order and a default time limit."""

    by_submission: bool = False
    default_seconds: int | None = None
    per_user: UserRules | None = None

    @classmethod
    def of(cls, key: str, spec: LocalQueuePolicySpec) -> LocalQueueLimits:
        default, most = spec.time_limit.default_seconds, spec.time_limit.max_seconds
        scope, by_submission = Scope("LocalQueue", key), spec.order == "Submission"
        caps, per_user = _caps(spec.max_resources), UserRules.of(scope, spec.per_user)
        return cls(scope, spec.max_running, caps, most, None, by_submission, default or most, per_user)


def _caps(quantities: Mapping[str, quantity.Quantity]) -> dict[str, int]:
    return {name: quantity.to_amount(name, quantity.parse(cap)) for name, cap in quantities.items()}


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
    """Whether a Workload at a limit stops those behind it that share the limit, as under StrictFIFO."""
    per_user: UserRules | None = None
    """From the ClusterQueue's own policy."""
    covered: Container[str] = ()
    """The resources that the ClusterQueue counts."""

    def of(self, workload: Pending) -> LocalQueueLimits | None:
        return self.policies.local.get(workload.local_queue)

    def user_rules(self, local_queue: str) -> list[UserRules]:
        """The rules for the users of a LocalQueue: the ClusterQueue's, then its own."""
        local = self.policies.local.get(local_queue)
        return [each for each in (self.per_user, local and local.per_user) if each]

    def of_user(self, local_queue: str, user: str) -> Limit | None:
        """A user's limit in a LocalQueue. A Workload without a submitter has none."""
        limit = None
        for rules in self.user_rules(local_queue) if user else ():
            limit = rules.limit(user, limit)
        return limit

    def all_of(self, workload: Pending) -> list[Limit]:
        return [each for each in (self.of_user(workload.local_queue, workload.user), self.of(workload)) if each]

    def refusal(self, workload: Pending) -> LimitReached | None:
        return next(filter(None, (each.refusal(workload) for each in self.all_of(workload))), None)

    def reached(self, workload: Pending) -> LimitReached | None:
        """The limit for which a Workload must wait."""
        return next(filter(None, (self.test(each, workload) for each in self.all_of(workload))), None)

    def test(self, limit: Limit, workload: Pending) -> LimitReached | None:
        return limit.check(workload, lambda scope: self.usage_in(scope, workload.shape.replaces, None))

    def would_hold(self, workload: Pending, other: Pending, usage: Usage) -> bool:
        """Whether a Workload would be at a limit if another ran, with this usage."""

        def usage_of(scope: Scope) -> ScopeUsage:
            return self.usage_in(scope, workload.shape.replaces, usage if scope.covers(other) else None)

        return any(each.check(workload, usage_of) for each in self.all_of(workload))

    def trimmed(self, workload: Pending) -> Pending:
        if self.per_user or self.policies.local:
            replaces = workload.shape.replaces
            for limit in self.all_of(workload):
                workload = limit.trimmed(workload, lambda scope: self.usage_in(scope, replaces, None))
        return workload

    def caps_left(self, limit: Limit, beside: Pending | None = None) -> dict[str, int]:
        """How much more may be held under a limit, of each resource that has a cap. `beside` is taken to run."""
        left = self.caps_left(limit.within, beside) if limit.within else {}
        used = self.usage_in(limit.scope, "", None).resources if limit.caps else {}
        kept = least_needs(beside.shape) if beside and limit.scope.covers(beside) else {}
        for resource, cap in limit.caps.items():
            taken = used.get(resource, 0) + (kept.get(resource, 0) if resource in self.covered else 0)
            left[resource] = max(0, min(cap - taken, left.get(resource, cap)))
        return left

    def is_full(self, limit: Limit | None, beside: Pending | None = None) -> bool:
        """Whether no further Workload may start under a limit. `beside` is taken to run."""
        if limit is None:
            return False
        one_more = beside is not None and limit.scope.covers(beside) and not beside.shape.replaces
        full = limit.max_running is not None and limit.is_full(self.usage_in(limit.scope, "", {} if one_more else None))
        return full or self.is_full(limit.within, beside)

    def awaits_earlier(self, workload: Pending) -> bool:
        return self.policies.awaited.get(workload.local_queue, math.inf) < workload.submitted_at
