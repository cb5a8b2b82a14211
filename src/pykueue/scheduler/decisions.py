"""What a cycle decides. The scheduler has already acted on each; the caller makes it true in the cluster."""

import math
from typing import NamedTuple, Protocol

import msgspec

from pykueue.api.quantity import format_clamped
from pykueue.api.reasons import PreemptionReason as PreemptionReason
from pykueue.api.reasons import WaitReason as WaitReason
from pykueue.scheduler.placement import Placed, Unplaced


class Obstacle(Protocol):
    """One thing that keeps a Workload from starting. A rule may declare its own type of obstacle beside itself."""

    def describe(self) -> str:
        """A clause for the condition's message. It holds no figure that changes as other Workloads come and go."""


def expiry_of(obstacle: Obstacle) -> float:
    """When an obstacle ends by itself: its `until`, if it has one. The scheduler wakes the tree at that time."""
    return getattr(obstacle, "until", math.inf)


class LimitReached(Obstacle, Protocol):
    """An obstacle that keeps a Workload from being tried at all."""

    @property
    def reason(self) -> WaitReason: ...


class Shortage(NamedTuple):
    """A flavor has too little of a resource."""

    pod_set: str
    flavor: str
    resource: str
    needed: int
    free: int
    most: int
    """What the ClusterQueue could have if nothing else ran."""

    def describe(self) -> str:
        need = f"pod set {self.pod_set} needs {format_clamped(self.resource, self.needed)} {self.resource}"
        if self.needed > self.most:
            return f"{need}, and flavor {self.flavor} allows at most {format_clamped(self.resource, self.most)}"
        return f"{need}, more than is free in flavor {self.flavor}"


class Mismatch(NamedTuple):
    """A flavor's nodes would not take the pods."""

    pod_set: str
    flavor: str
    problem: str

    def describe(self) -> str:
        return f"pod set {self.pod_set} cannot use flavor {self.flavor}, as {self.problem}"


class Uncovered(NamedTuple):
    """The ClusterQueue has no quota for a resource in any flavor."""

    pod_set: str
    resource: str

    def describe(self) -> str:
        return f"pod set {self.pod_set} requests {self.resource}, for which there is no quota"


class AmbiguousTopologyFlavor(NamedTuple):
    """A pod set must be placed on the nodes of one flavor, but its requests led to none or several with a Topology."""

    pod_set: str
    flavors: tuple[str, ...]

    def describe(self) -> str:
        name, flavors = self.pod_set, " and ".join(self.flavors)
        if flavors:
            return f"pod set {name} would be placed by {flavors} at once; give it only one Topology"
        return f"pod set {name} must be placed, but requests nothing from a flavor with a Topology; add a request"


class ReservedForBackfill(NamedTuple):
    """A flavor has enough of a resource now, but a Workload with a reserved start will need it too soon."""

    pod_set: str
    flavor: str
    resource: str

    def describe(self) -> str:
        need = f"pod set {self.pod_set} needs {self.resource} of flavor {self.flavor}"
        return f"{need}, and its time limit does not end in time"


class VictimsProtected(NamedTuple):
    """Workloads that it could otherwise preempt have not had their minimum run time."""

    until: float
    """When the first of them has had it."""

    def describe(self) -> str:
        return "Workloads that it may preempt have not had their minimum run time"


class Grant(NamedTuple):
    """What one pod set is given."""

    name: str
    pods: int
    flavors: dict[str, str]
    amounts: dict[str, int]
    placed: Placed | None = None
    delayed: bool = False
    """It gets its nodes later."""


class Reserve(msgspec.Struct, frozen=True):
    """A Workload gets quota."""

    key: str
    cluster_queue: str
    grants: tuple[Grant, ...]
    default_time_limit: int | None = None
    """The limit that its LocalQueue gives it, if it has none of its own."""


class Preempt(msgspec.Struct, frozen=True):
    """A Workload must make way for another."""

    key: str
    preemptor: str
    reason: PreemptionReason


class GiveNotice(msgspec.Struct, frozen=True):
    """A Workload will have to make way. It keeps running, until it is evicted or a `WithdrawNotice` follows."""

    key: str
    preemptor: str
    """The key of a Workload or, without a `reason`, the name of a Reservation."""
    reason: PreemptionReason | None
    until: float


class WithdrawNotice(msgspec.Struct, frozen=True):
    """A Workload that has notice need not make way after all."""

    key: str


class Shrink(msgspec.Struct, frozen=True):
    """An elastic Workload must make way with some of its pods."""

    key: str
    preemptor: str
    """The key of a Workload or, without a `reason`, the name of a Reservation."""
    reason: PreemptionReason | None
    pods: int
    """How many it keeps."""


class Displace(msgspec.Struct, frozen=True):
    """A Workload is evicted with no preemptor: a Reservation needs its quota, or a Budget is spent."""

    key: str
    reason: str
    message: str


class Wait(msgspec.Struct, frozen=True):
    """Why a Workload waits. It is given when the reason is new, not after every attempt."""

    key: str
    cluster_queue: str
    reason: WaitReason
    obstacles: tuple[Obstacle, ...] = ()
    tried: bool = True
    """False if it was another Workload of the same shape that failed."""


class AssignNodes(msgspec.Struct, frozen=True):
    """A Workload that holds quota got the nodes that it still needed."""

    key: str
    placed: tuple[Placed, ...]
    """The placements of all its pod sets."""


class PlacementFailed(msgspec.Struct, frozen=True):
    """A Workload that holds quota did not get the nodes that it still needs. Given when the obstacle is new."""

    key: str
    obstacle: Unplaced
    failed: tuple[str, ...]
    """The nodes that could not be replaced."""
    evicts: bool = False
    """It must be evicted. Otherwise it is tried again."""


Decision = Reserve | Preempt | Displace | GiveNotice | WithdrawNotice | Shrink | Wait | AssignNodes | PlacementFailed
