"""The changes that a trial can try. Each says how it alters the Workload, or else the private scheduler."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import msgspec
from msgspec.structs import replace

from pykueue.api import policies
from pykueue.api.budgets import HOUR, Budget
from pykueue.api.core import Toleration
from pykueue.api.explanation import Edit
from pykueue.api.policies import ClusterQueuePolicy, LocalQueuePolicy, MinimumRunTime, PerUser
from pykueue.api.quantity import format_amount, format_clamped
from pykueue.api.queues import ClusterQueueSpec, ResourceQuota
from pykueue.api.topology import TopologyRequest
from pykueue.explain.edits import edit, put, remove
from pykueue.scheduler.engine import Scheduler
from pykueue.scheduler.queue.limits import Scope, UserRules
from pykueue.scheduler.quota import FlavorResource
from pykueue.scheduler.records import Pending, PodSet, Reserved


class Change(ABC):
    """An edit to the Workload or to the cluster, which a trial applies to its private copies."""

    makes_room: ClassVar[bool] = False
    """Whether it changes the cluster rather than the Workload, so that others may gain from it too."""

    @abstractmethod
    def apply(self, scheduler: Scheduler, workload: Pending, now: float) -> Pending: ...

    @property
    def topic(self) -> object:
        """A later change on the same topic replaces an earlier one."""
        return type(self)


@dataclass(frozen=True)
class Priority(Change):
    value: int
    class_name: str = ""
    """Empty if no WorkloadPriorityClass is high enough."""

    def apply(self, scheduler: Scheduler, workload: Pending, now: float) -> Pending:
        return replace(workload, shape=replace(workload.shape, priority=self.value))


@dataclass(frozen=True)
class TimeLimit(Change):
    seconds: int

    def apply(self, scheduler: Scheduler, workload: Pending, now: float) -> Pending:
        return replace(workload, time_limit=self.seconds)


@dataclass(frozen=True)
class PodSetChange(Change):
    pod_set: str

    @abstractmethod
    def alter(self, pod_set: PodSet) -> PodSet: ...

    def apply(self, scheduler: Scheduler, workload: Pending, now: float) -> Pending:
        pod_sets = tuple(self.alter(each) if each.name == self.pod_set else each for each in workload.shape.pod_sets)
        asks = any(each.topology for each in pod_sets)
        return replace(workload, shape=replace(workload.shape, pod_sets=pod_sets, asks_topology=asks))

    @property
    def topic(self) -> object:
        return type(self), self.pod_set


@dataclass(frozen=True)
class FewerPods(PodSetChange):
    count: int

    def alter(self, pod_set: PodSet) -> PodSet:
        return replace(pod_set, count=self.count, spec_count=self.count, min_count=None)


@dataclass(frozen=True)
class SmallerPods(PodSetChange):
    resource: str
    amount: int

    def alter(self, pod_set: PodSet) -> PodSet:
        requests, footprint = (
            tuple((name, self.amount if name == self.resource else amount) for name, amount in amounts)
            for amounts in (pod_set.pod.requests, pod_set.pod.footprint)
        )
        pod = replace(pod_set.pod, requests=requests, footprint=tuple(each for each in footprint if each[1]))
        return replace(pod_set, pod=pod)

    @property
    def topic(self) -> object:
        return type(self), self.pod_set, self.resource


@dataclass(frozen=True)
class Tolerate(PodSetChange):
    taints: tuple[str, ...]

    def alter(self, pod_set: PodSet) -> PodSet:
        added = (Toleration(key, "Exists") for key in self.taints)
        return replace(pod_set, pod=replace(pod_set.pod, tolerations=(*pod_set.pod.tolerations, *added)))


@dataclass(frozen=True)
class Unselect(PodSetChange):
    labels: tuple[str, ...]

    def alter(self, pod_set: PodSet) -> PodSet:
        kept = tuple(each for each in pod_set.pod.node_selector if each[0] not in self.labels)
        return replace(pod_set, pod=replace(pod_set.pod, node_selector=kept))


@dataclass(frozen=True)
class NoAffinity(PodSetChange):
    def alter(self, pod_set: PodSet) -> PodSet:
        return replace(pod_set, pod=replace(pod_set.pod, required_affinity=()))


@dataclass(frozen=True)
class OtherTopology(PodSetChange):
    request: TopologyRequest | None

    def alter(self, pod_set: PodSet) -> PodSet:
        return replace(pod_set, topology=self.request)


class QueueChange(Change):
    makes_room = True

    @abstractmethod
    def alter(self, spec: ClusterQueueSpec) -> ClusterQueueSpec: ...

    def apply(self, scheduler: Scheduler, workload: Pending, now: float) -> Pending:
        queue = scheduler.cluster_queue(workload.cluster_queue)
        assert queue is not None
        scheduler.set_cluster_queue(queue.name, self.alter(queue.spec))
        return workload


@dataclass(frozen=True)
class MoreQuota(QueueChange):
    """A new quota or borrowing limit. A resource that the flavor's group lacks is added, at 0 in its other flavors."""

    pair: FlavorResource
    field: Literal["nominal_quota", "borrowing_limit"]
    amount: int

    def alter(self, spec: ClusterQueueSpec) -> ClusterQueueSpec:
        name, groups = self.pair.resource, []
        for group in spec.resource_groups:
            if any(flavor.name == self.pair.flavor for flavor in group.flavors):
                missing = () if name in group.covered_resources else (ResourceQuota(name, "0"),)
                flavors = tuple(
                    replace(flavor, resources=tuple(self._quota(flavor.name, q) for q in flavor.resources + missing))
                    for flavor in group.flavors
                )
                group = replace(group, covered_resources=tuple(q.name for q in flavors[0].resources), flavors=flavors)
            groups.append(group)
        return replace(spec, resource_groups=tuple(groups))

    def _quota(self, flavor: str, quota: ResourceQuota) -> ResourceQuota:
        if (flavor, quota.name) != self.pair:
            return quota
        return replace(quota, **{self.field: format_amount(quota.name, self.amount)})

    @property
    def topic(self) -> object:
        return self.pair, self.field


@dataclass(frozen=True)
class Reclaim(QueueChange):
    def alter(self, spec: ClusterQueueSpec) -> ClusterQueueSpec:
        return replace(spec, preemption=replace(spec.preemption, reclaim_within_cohort="Any"))


@dataclass(frozen=True)
class BestEffort(QueueChange):
    def alter(self, spec: ClusterQueueSpec) -> ClusterQueueSpec:
        return replace(spec, queueing_strategy="BestEffortFIFO")


class PolicyChange(Change):
    """A change to a LocalQueuePolicy, ClusterQueuePolicy or Budget. It gives its own words and patch."""

    makes_room = True

    @abstractmethod
    def describe(self, workload: Pending) -> str: ...

    @abstractmethod
    def edit(self, workload: Pending) -> Edit: ...


@dataclass(frozen=True)
class LocalLimit(PolicyChange):
    """A setting of the Workload's LocalQueuePolicy: its field and value in the scheduler, then in the policy's spec."""

    field: str
    value: int
    path: tuple[str, ...]
    setting: int | str
    resource: str = ""

    def describe(self, workload: Pending) -> str:
        name = workload.local_queue.partition("/")[2]
        return f"set {'.'.join(self.path)} to {self.setting} in LocalQueuePolicy {name}"

    def edit(self, workload: Pending) -> Edit:
        return edit(LocalQueuePolicy.resource, workload.local_queue, put(self.setting, "spec", *self.path))

    def apply(self, scheduler: Scheduler, workload: Pending, now: float) -> Pending:
        rules = scheduler.hierarchy.policies.local
        old = rules[workload.local_queue]
        value: Any = {**old.caps, self.resource: self.value} if self.resource else self.value
        rules[workload.local_queue] = dataclasses.replace(old, **{self.field: value})
        return workload

    @property
    def topic(self) -> object:
        return self.field, self.resource


@dataclass(frozen=True)
class UserOverride(PolicyChange):
    """Higher limits for one user, under `perUser.overrides` of the policy that has `spec`."""

    scope: Scope
    spec: PerUser
    max_running: int | None
    caps: tuple[tuple[str, int], ...]

    @property
    def _overrides(self) -> tuple[policies.UserOverride, ...]:
        user, listed = self.scope.user, self.spec.overrides
        old = next((each for each in listed if each.name == user), policies.UserOverride(name=user))
        caps = old.max_resources | {name: format_clamped(name, amount) for name, amount in self.caps}
        new = replace(old, max_running=self.max_running or old.max_running, max_resources=caps)
        return (*(each for each in listed if each is not old), new)

    def describe(self, workload: Pending) -> str:
        settings = [f"maxRunning {self.max_running}"] if self.max_running else []
        settings += [f"maxResources.{name} {format_clamped(name, amount)}" for name, amount in self.caps]
        policy = f"{self.scope.kind}Policy {self.scope.name.rpartition('/')[2]}"
        return f"give user {self.scope.user} {' and '.join(settings)} under perUser.overrides in {policy}"

    def edit(self, workload: Pending) -> Edit:
        kind = LocalQueuePolicy if self.scope.kind == "LocalQueue" else ClusterQueuePolicy
        path, own = ("spec", "perUser", "overrides"), msgspec.to_builtins(self._overrides[-1])
        names = [each.name for each in self.spec.overrides]
        if self.scope.user in names:  # the patch shows nothing of other users
            at = str(names.index(self.scope.user))
            return edit(kind.resource, self.scope.name, remove(*path, at), put(own, *path, at))
        return edit(kind.resource, self.scope.name, put(own, *path, "-") if names else put([own], *path))

    def apply(self, scheduler: Scheduler, workload: Pending, now: float) -> Pending:
        rules, name = scheduler.hierarchy.policies, self.scope.name
        spec = replace(self.spec, overrides=self._overrides)
        if self.scope.kind == "LocalQueue":
            per_user = UserRules.of(self.scope._replace(user=""), spec)
            rules.local[name] = dataclasses.replace(rules.local[name], per_user=per_user)
        else:
            rules.cluster[name] = replace(rules.cluster[name], per_user=spec)
            scheduler.hierarchy.queues[name].set_policy(rules.cluster[name])
        return workload

    @property
    def topic(self) -> object:
        return self.scope


@dataclass(frozen=True)
class MoreHours(PolicyChange):
    budget: str
    hours: int

    def describe(self, workload: Pending) -> str:
        return f"raise the hours of Budget {self.budget} to {self.hours}"

    def edit(self, workload: Pending) -> Edit:
        return edit(Budget.resource, self.budget, put(str(self.hours), "spec", "hours"))

    def apply(self, scheduler: Scheduler, workload: Pending, now: float) -> Pending:
        scheduler.budgets.set_limit(self.budget, self.hours * HOUR)
        return workload

    @property
    def topic(self) -> object:
        return Budget, self.budget


@dataclass(frozen=True)
class NoMinimumRunTime(PolicyChange):
    cluster_queue: str

    def describe(self, workload: Pending) -> str:
        return f"remove the minimumRunTime of ClusterQueuePolicy {self.cluster_queue}"

    def edit(self, workload: Pending) -> Edit:
        return edit(ClusterQueuePolicy.resource, self.cluster_queue, remove("spec", "minimumRunTime"))

    def apply(self, scheduler: Scheduler, workload: Pending, now: float) -> Pending:
        policy = scheduler.hierarchy.policies.cluster[self.cluster_queue]
        scheduler.set_cluster_queue_policy(self.cluster_queue, replace(policy, minimum_run_time=MinimumRunTime()))
        return workload

    @property
    def topic(self) -> object:
        return self


@dataclass(frozen=True)
class Departure(Change):
    """Running Workloads end."""

    makes_room = True
    workloads: tuple[Reserved, ...]

    def apply(self, scheduler: Scheduler, workload: Pending, now: float) -> Pending:
        for each in self.workloads:
            scheduler.remove(each.key, now)
        return workload
