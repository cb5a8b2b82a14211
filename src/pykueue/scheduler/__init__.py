"""Who gets quota, on which flavors, and who is preempted. Pure: no I/O, no clock and no globals.

`Scheduler` is the way in. Only `pykueue.explain` may import more than the names below.
"""

from pykueue.scheduler.budgets import BudgetAccount
from pykueue.scheduler.calendar import Calendar, ReservationProblem
from pykueue.scheduler.cycle.cycle import CycleError
from pykueue.scheduler.decisions import (
    AssignNodes,
    Decision,
    Displace,
    GiveNotice,
    Mismatch,
    PlacementFailed,
    Preempt,
    PreemptionReason,
    Reserve,
    Shortage,
    Shrink,
    Wait,
    WaitReason,
    WithdrawNotice,
)
from pykueue.scheduler.engine import Scheduler
from pykueue.scheduler.placement import footprint
from pykueue.scheduler.policy import Policy, UsageDecay
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState
from pykueue.scheduler.queue.prediction import PastRun
from pykueue.scheduler.queue.topology import PlacementDelay
from pykueue.scheduler.quota import UNLIMITED, Account, FlavorResource, Limits, QuotaNode, Usage, weight_of
from pykueue.scheduler.records import Elastic, Pending, PendingPlacement, Pod, PodSet, Reserved, Shape
from pykueue.scheduler.topology import Amounts, NodeInfo, Placed, Unplaced, ranks
from pykueue.scheduler.topology.request import is_explicit
from pykueue.scheduler.topology.suitability import untolerated
from pykueue.scheduler.virtual import VirtualCluster

__all__ = [
    "UNLIMITED",
    "Account",
    "Amounts",
    "AssignNodes",
    "BudgetAccount",
    "Calendar",
    "ClusterQueueState",
    "CycleError",
    "Decision",
    "Displace",
    "Elastic",
    "FlavorResource",
    "GiveNotice",
    "Limits",
    "Mismatch",
    "NodeInfo",
    "PastRun",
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
    "ReservationProblem",
    "Reserve",
    "Reserved",
    "Scheduler",
    "Shape",
    "Shortage",
    "Shrink",
    "Unplaced",
    "Usage",
    "UsageDecay",
    "VirtualCluster",
    "Wait",
    "WaitReason",
    "WithdrawNotice",
    "footprint",
    "is_explicit",
    "ranks",
    "untolerated",
    "weight_of",
]
