"""Which nodes a Workload's pods go to. Pure, like the rest of the scheduler.

`Capacity` keeps what is free, `place` chooses from it, and `ranks` steers each pod to its share.
"""

from pykueue.scheduler.placement import Amounts, Cause, Exclusion, Needs, NodeInfo, Placed, PlacementRequest, Unplaced
from pykueue.scheduler.topology.capacity import Capacity, NodeUsage
from pykueue.scheduler.topology.packing import can_place, joined, place

__all__ = [
    "Amounts",
    "Capacity",
    "Cause",
    "Exclusion",
    "Needs",
    "NodeInfo",
    "NodeUsage",
    "Placed",
    "PlacementRequest",
    "Unplaced",
    "can_place",
    "joined",
    "place",
]
