"""Workloads as the scheduler keeps them: small immutable records, compared by value."""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

import msgspec

from pykueue.api.core import NodeSelectorTerm, PreferredTerm, Toleration
from pykueue.api.topology import TopologyRequest
from pykueue.scheduler.placement import Amounts, Needs, Placed, PlacementRequest
from pykueue.scheduler.quota import Usage

HOUR = 3600


class Pod(msgspec.Struct, frozen=True, cache_hash=True):
    """What one pod needs, and where it may run."""

    requests: tuple[tuple[str, int], ...]
    node_selector: tuple[tuple[str, str], ...] = ()
    required_affinity: tuple[NodeSelectorTerm, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    fingerprint: bytes = b""
    """A digest of the template's other scheduling fields. It only tells shapes apart."""
    footprint: Amounts = ()
    """What it takes from its node, whatever quota makes of that."""
    preferred_affinity: tuple[PreferredTerm, ...] = ()
    flavor: str = ""
    """The flavor that it asks for, which rules out the others of that flavor's resource group."""


class PodSet(msgspec.Struct, frozen=True):
    """A number of like pods, and the flavors and nodes that they may have."""

    name: str
    pod: Pod
    count: int
    """The pods still needed: `spec_count` less the reclaimable ones."""
    spec_count: int
    min_count: int | None = None
    group: str = ""
    """Pod sets of one group share their flavors."""
    flavors: tuple[str, ...] = ()
    """If there are any, no other flavor will do."""
    topology: TopologyRequest | None = None
    """Set if it asks to be placed on nodes."""
    added_selector: tuple[tuple[str, str], ...] = ()
    added_tolerations: tuple[Toleration, ...] = ()
    """From admission checks. They count for the choice of nodes, but not of flavors."""
    volumes: tuple[tuple[NodeSelectorTerm, ...], ...] = ()
    """The node affinity of each bound volume. It too counts only for the choice of nodes."""
    shared: Amounts = ()
    """What its pods need once between them: a ResourceClaim's devices. `pod.requests` has these resources too."""

    def amounts(self, pods: int) -> dict[str, int]:
        """What this many of its pods need together."""
        amounts = {resource: amount * pods for resource, amount in self.pod.requests}
        for resource, amount in self.shared if pods else ():
            amounts[resource] += amount
        return amounts

    @property
    def least_count(self) -> int:
        """The fewest pods that it can start with."""
        return self.count if self.min_count is None else min(self.count, self.min_count)

    def placement_request(self, flavor: str, pods: int) -> PlacementRequest:
        pod = self.pod
        selector, tolerations = pod.node_selector + self.added_selector, pod.tolerations + self.added_tolerations
        needs = Needs(pod.footprint, selector, pod.required_affinity, tolerations, pod.preferred_affinity, self.volumes)
        return PlacementRequest(
            self.name, flavor, pods, needs, self.topology or TopologyRequest(pod_set_group_name=self.group)
        )


class Terms(NamedTuple):
    """What Reservations mind of a Workload besides its size: for how long it would run, and whose it is."""

    time_limit: int | None
    ran_for: int
    default_from: str
    """Without a time limit, the LocalQueue that may give it one."""
    owner: tuple[str, str]
    """Its LocalQueue and its user, each only if a Reservation names it."""


class Shape(msgspec.Struct, frozen=True, cache_hash=True):
    """All that decides whether a Workload fits. When one Workload of a shape fails, so would the others."""

    priority: int
    pod_sets: tuple[PodSet, ...]
    invalid: bool = False
    """It fails a precondition. It is never admitted, but under StrictFIFO it still blocks those behind it."""
    replaces: str = ""
    """The key of the running slice of the same elastic job. It needs quota only for what it adds to that."""
    regrows: bool = False
    """That slice was shrunk for a preemptor. To preempt in return could go on for ever, so it may not."""
    asks_topology: bool = False
    """Whether any pod set asks to be placed on nodes."""
    preemption_gated: bool = False
    """It may start only where it needs no victims."""
    user: str = ""
    """Set by its queue, if that limits or orders users: their Workloads do not stand or fall with those of others."""
    barred: tuple[tuple[str, str], ...] = ()
    """Set by its queue: each flavor on which a Budget would not cover it, with that Budget."""
    terms: Terms | None = None
    """Set by the scheduler, in a tree that has Reservations."""


class Ranking(NamedTuple):
    """What its ClusterQueue's policy makes of a Workload's place in line. It has no bearing on the right to preempt."""

    rank: float
    """Its negated priority, with aging as it would have been at time 0. All of a queue age alike, so this is fixed."""
    size: float = 0
    """Under SmallestFirst, the seconds for which it would occupy the whole queue, or -1 once it is overdue."""
    aging: float = 0
    """The priority that it gains in an hour."""
    run_time: float = math.inf
    """The seconds that it is expected to run."""


class Pending(msgspec.Struct, frozen=True):
    """A Workload that is queued for quota."""

    key: str
    uid: str
    cluster_queue: str
    local_queue: str
    queued_at: float
    shape: Shape
    ineligible: bool = False
    """It counts as pending, but is not tried and blocks nobody: in backoff, or outside the namespace selector."""
    check_failed: bool = False
    """An admission check has answered Retry or Rejected, so it is passed over when its turn comes."""
    stale_reason: bool = False
    """It shows a stale reason, so it wants to be told why its shape fails even if it is not tried itself."""
    preempting: bool = False
    """It was last seen waiting for its victims. This restores its claim after a restart."""
    preempted: bool = False
    """It lost its last reservation to a preemptor."""
    time_limit: int | None = None
    """The seconds for which it asks to be admitted, over all its runs."""
    ran_for: int = 0
    """The seconds of that which earlier runs have used."""
    submitted_at: float = 0.0
    """Its place in a LocalQueue that goes by submission. Ties go by `queued_at`, then by UID."""
    ranking: Ranking | None = None
    """Set by its queue, if a policy changes the order."""
    user: str = ""
    """Its submitter, if one was recorded."""

    @property
    def priority(self) -> int:
        return self.shape.priority

    @property
    def rank(self) -> float:
        """The first part of its place in its ClusterQueue. A lower rank goes first."""
        return self.ranking.rank if self.ranking else -self.shape.priority

    def rank_at(self, now: float) -> float:
        """Its negated priority with the aging up to `now`, by which it is compared with those of other queues."""
        return self.ranking.rank - self.ranking.aging * now / HOUR if self.ranking else -self.shape.priority


class QueueKey(NamedTuple):
    """A Workload's place in its queue. A lower key goes first."""

    rank: float
    size: float
    queued_at: float
    uid: str
    key: str


def queue_order(workload: Pending) -> tuple[float, ...]:
    """The queue key without its tie-breaks."""
    return queue_key(workload)[:3]


def turn_order(workload: Pending, now: float) -> tuple[float, float]:
    """The order among the heads of different ClusterQueues."""
    return workload.rank_at(now), workload.queued_at


def queue_key(workload: Pending) -> QueueKey:
    ranking = workload.ranking
    rank, size = (ranking.rank, ranking.size) if ranking else (-workload.shape.priority, 0)
    return QueueKey(rank, size, workload.queued_at, workload.uid, workload.key)


def submission_key(workload: Pending) -> tuple[float, float, str, str]:
    """A Workload's place in a LocalQueue that goes by submission."""
    return workload.submitted_at, workload.queued_at, workload.uid, workload.key


class PendingPlacement(NamedTuple):
    """The pods of a running Workload that still need nodes."""

    requests: tuple[PlacementRequest, ...]
    failed: tuple[str, ...]
    """The hostnames that they are to leave. There are none if their placement was delayed."""


class Elastic(NamedTuple):
    """The size of a running Workload that can lose pods, each of which holds an equal part of its usage."""

    pods: int
    least: int
    shrinks_to: int | None = None
    """Set while the pods that a preemptor has taken are stopping."""


class Reserved(msgspec.Struct, frozen=True):
    """A Workload that is charged quota, whether or not its pods have started."""

    key: str
    uid: str
    cluster_queue: str
    local_queue: str
    queued_at: float
    priority: int
    reserved_at: float
    usage: Usage
    admitted: bool = False
    evicted: bool = False
    pods_ready: bool = False
    replaces: str = ""
    """The key of the slice that it took over from, which is not charged beside it."""
    placed: tuple[Placed, ...] = ()
    pending_placement: PendingPlacement | None = None
    admitted_at: float = 0.0
    """Later than `reserved_at` if it had to wait for admission checks."""
    ends_by: float = math.inf
    """When its time limit runs out."""
    checkpointed_at: float = 0.0
    notice_until: float = math.inf
    """Finite if it has been told that it will be preempted."""
    elastic: Elastic | None = None
    grace: int = 0
    """The seconds that its pods may take to stop."""
    user: str = ""
    """Its submitter, if one was recorded."""

    @property
    def since(self) -> float:
        """The time from which its minimum run time counts."""
        return max(self.reserved_at, self.admitted_at)

    @property
    def is_giving_way(self) -> bool:
        """Whether it has notice, or is shrinking."""
        return self.notice_until < math.inf or (self.elastic is not None and self.elastic.shrinks_to is not None)

    def shrunk(self, pods: int | None = None) -> "Reserved":
        """The record once it has only so many pods or, without a number, once any shrinking is over."""
        if self.elastic is None or (pods := pods or self.elastic.shrinks_to) is None:
            return self
        usage = {pair: amount // self.elastic.pods * pods for pair, amount in self.usage.items()}
        return msgspec.structs.replace(self, usage=usage, elastic=Elastic(pods, self.elastic.least))


def as_running(workload: Pending, usage: Usage, start: float, end: float) -> Reserved:
    """A record for a what-if in which a waiting Workload runs."""
    identity = workload.key, workload.uid, workload.cluster_queue, workload.local_queue, workload.queued_at
    return Reserved(*identity, workload.priority, start, usage, ends_by=end, user=workload.user)


def needs_of(shape: Shape) -> Mapping[str, int]:
    return _total(shape, (each.count for each in shape.pod_sets))


@lru_cache(maxsize=4096)
def least_needs(shape: Shape) -> Mapping[str, int]:
    """What a shape needs of each resource, with the fewest pods that it can start with."""
    return _total(shape, (each.least_count for each in shape.pod_sets))


def _total(shape: Shape, counts: Iterable[int]) -> dict[str, int]:
    total: dict[str, int] = {}
    for pod_set, count in zip(shape.pod_sets, counts, strict=True):
        for resource, amount in (*pod_set.amounts(count).items(), ("pods", count)):
            total[resource] = total.get(resource, 0) + amount
    return total
