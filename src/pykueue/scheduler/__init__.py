"""Who gets quota, on which flavors, and who is preempted. Pure: no I/O, no clock and no globals.

`Scheduler` is the way in. Only `pykueue.explain` may import more than the names below.
"""

from pykueue.scheduler.cycle.cycle import CycleError
from pykueue.scheduler.decisions import (
    AmbiguousTopologyFlavor,
    AssignNodes,
    Decision,
    LimitReached,
    MaxRunningReached,
    Mismatch,
    Obstacle,
    OutOfTurn,
    PlacementFailed,
    Preempt,
    PreemptionReason,
    Reserve,
    ReservedForBackfill,
    ResourceCapReached,
    Shortage,
    TimeLimitTooLong,
    Uncovered,
    VictimsProtected,
    Wait,
    WaitReason,
)
from pykueue.scheduler.engine import Scheduler
from pykueue.scheduler.placement import footprint
from pykueue.scheduler.policy import Policy, UsageDecay
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState
from pykueue.scheduler.queue.topology import PlacementDelay
from pykueue.scheduler.quota import UNLIMITED, Account, FlavorResource, Limits, QuotaNode, Usage, weight_of
from pykueue.scheduler.records import Pending, PendingPlacement, Pod, PodSet, Reserved, Shape
from pykueue.scheduler.topology import Amounts, Cause, NodeInfo, Placed, Unplaced, ranks
from pykueue.scheduler.topology.request import is_explicit
from pykueue.scheduler.topology.suitability import untolerated
from pykueue.scheduler.virtual import VirtualCluster

__all__ = [
    "UNLIMITED",
    "Account",
    "AmbiguousTopologyFlavor",
    "Amounts",
    "AssignNodes",
    "Cause",
    "ClusterQueueState",
    "CycleError",
    "Decision",
    "FlavorResource",
    "LimitReached",
    "Limits",
    "MaxRunningReached",
    "Mismatch",
    "NodeInfo",
    "Obstacle",
    "OutOfTurn",
    "Pending",
    "PendingPlacement",
    "Placed",
    "PlacementDelay",
    "PlacementFailed",
    "Pod",
    "PodSet",
    "Policy",
    "Preempt",
    "PreemptionReason",
    "QuotaNode",
    "Reserve",
    "Reserved",
    "ReservedForBackfill",
    "ResourceCapReached",
    "Scheduler",
    "Shape",
    "Shortage",
    "TimeLimitTooLong",
    "Uncovered",
    "Unplaced",
    "Usage",
    "UsageDecay",
    "VictimsProtected",
    "VirtualCluster",
    "Wait",
    "WaitReason",
    "footprint",
    "is_explicit",
    "ranks",
    "untolerated",
    "weight_of",
]
