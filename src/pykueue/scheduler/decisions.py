"""What a cycle decides. The scheduler has already acted on each; the caller makes it true in the cluster."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from pykueue.scheduler.placement import Placed, Unplaced


class WaitReason(StrEnum):
    WAITING_FOR_QUOTA = "WaitingForQuota"
    EXCEEDS_MAX_QUOTA = "ExceedsMaxQuota"
    NO_MATCHING_FLAVOR = "NoMatchingFlavor"
    TOPOLOGY_PLACEMENT_FAILED = "TopologyPlacementFailed"
    WAITING_FOR_PREEMPTED = "WaitingForPreemptedWorkloads"
    WAITING_FOR_PODS_READY = "WaitingForPodsReady"
    HELD_BY_LOCAL_QUEUE = "HeldByLocalQueue"
    EXCEEDS_LOCAL_QUEUE_LIMIT = "ExceedsLocalQueueLimit"
    WOULD_DELAY_RESERVED_START = "WouldDelayReservedStart"
    VETOED = "PendingEvaluation"


ATTEMPT_REASONS = frozenset(WaitReason) - {WaitReason.VETOED}
"""Those that stand until the next attempt."""
LOCAL_REASONS = frozenset({WaitReason.HELD_BY_LOCAL_QUEUE, WaitReason.EXCEEDS_LOCAL_QUEUE_LIMIT})
"""Those that a LocalQueue's policy gives."""


class PreemptionReason(StrEnum):
    IN_CLUSTER_QUEUE = "InClusterQueue"
    RECLAMATION = "InCohortReclamation"
    RECLAIM_WHILE_BORROWING = "InCohortReclaimWhileBorrowing"
    FAIR_SHARING = "InCohortFairSharing"


class Shortage(NamedTuple):
    """A flavor has too little of a resource."""

    pod_set: str
    flavor: str
    resource: str
    needed: int
    free: int
    most: int
    """What the ClusterQueue could have if nothing else ran."""


class Mismatch(NamedTuple):
    """A flavor's nodes would not take the pods."""

    pod_set: str
    flavor: str
    problem: str


class Uncovered(NamedTuple):
    """The ClusterQueue has no quota for a resource in any flavor."""

    pod_set: str
    resource: str


class AmbiguousTopologyFlavor(NamedTuple):
    """A pod set must be placed on the nodes of one flavor, but its requests led to none or several with a Topology."""

    pod_set: str
    flavors: tuple[str, ...]


class ReservedForBackfill(NamedTuple):
    """A flavor has enough of a resource now, but a Workload with a reserved start will need it too soon."""

    pod_set: str
    flavor: str
    resource: str


class VictimsProtected(NamedTuple):
    """Workloads that it could otherwise preempt have not had their minimum run time."""

    until: float
    """When the first of them has."""


class MaxRunningReached(NamedTuple):
    """As many Workloads of the LocalQueue hold quota as its policy allows."""

    local_queue: str
    most: int


class ResourceCapReached(NamedTuple):
    """It would take the LocalQueue past its policy's cap on a resource."""

    local_queue: str
    resource: str
    needed: int
    used: int
    most: int


class TimeLimitTooLong(NamedTuple):
    """Its time limit is more than the LocalQueue's policy allows."""

    local_queue: str
    seconds: int
    most: int


class OutOfTurn(NamedTuple):
    """An earlier Workload of the LocalQueue has to start first."""

    local_queue: str


LimitReached = MaxRunningReached | ResourceCapReached | TimeLimitTooLong | OutOfTurn
"""Why a LocalQueue keeps a Workload from being tried."""
Obstacle = (
    Shortage
    | Mismatch
    | Uncovered
    | AmbiguousTopologyFlavor
    | Unplaced
    | ReservedForBackfill
    | VictimsProtected
    | LimitReached
)


class Grant(NamedTuple):
    """What one pod set is given."""

    name: str
    pods: int
    flavors: dict[str, str]
    amounts: dict[str, int]
    placed: Placed | None = None
    delayed: bool = False
    """It gets its nodes later."""


@dataclass(frozen=True, slots=True)
class Reserve:
    key: str
    cluster_queue: str
    grants: tuple[Grant, ...]
    default_time_limit: int | None = None
    """The limit that its LocalQueue gives it, if it has none of its own."""


@dataclass(frozen=True, slots=True)
class Preempt:
    key: str
    preemptor: str
    reason: PreemptionReason


@dataclass(frozen=True, slots=True)
class Wait:
    """Given when the reason is new, not after every attempt."""

    key: str
    cluster_queue: str
    reason: WaitReason
    obstacles: tuple[Obstacle, ...] = ()
    tried: bool = True
    """False if it was another Workload of the same shape that failed."""


@dataclass(frozen=True, slots=True)
class AssignNodes:
    """A Workload that holds quota got the nodes that it was owed."""

    key: str
    placed: tuple[Placed, ...]
    """Of all its pod sets."""


@dataclass(frozen=True, slots=True)
class PlacementFailed:
    """A Workload that holds quota did not get the nodes that it is owed. Given when the obstacle is new."""

    key: str
    obstacle: Unplaced
    failed: tuple[str, ...]
    """The nodes that could not be replaced. If there are any it must be evicted; otherwise it is tried again."""


Decision = Reserve | Preempt | Wait | AssignNodes | PlacementFailed
