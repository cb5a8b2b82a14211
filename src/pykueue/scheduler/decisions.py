"""What a cycle decides. The scheduler has already acted on each; the caller makes it true in the cluster."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class WaitReason(StrEnum):
    WAITING_FOR_QUOTA = "WaitingForQuota"
    EXCEEDS_MAX_QUOTA = "ExceedsMaxQuota"
    NO_MATCHING_FLAVOR = "NoMatchingFlavor"
    WAITING_FOR_PREEMPTED = "WaitingForPreemptedWorkloads"
    WAITING_FOR_PODS_READY = "WaitingForPodsReady"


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


Obstacle = Shortage | Mismatch | Uncovered


class Grant(NamedTuple):
    """What one pod set is given."""

    name: str
    pods: int
    flavors: dict[str, str]
    amounts: dict[str, int]


@dataclass(frozen=True, slots=True)
class Reserve:
    key: str
    cluster_queue: str
    grants: tuple[Grant, ...]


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


Decision = Reserve | Preempt | Wait
