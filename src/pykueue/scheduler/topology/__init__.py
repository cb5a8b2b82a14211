"""Which nodes a Workload's pods go to. Pure, like the rest of the scheduler.

Vocabulary:

- A *domain* is the nodes that share their label values, its *path*, from the top level down to some level.
- A *leaf* is a domain of the last level: one node if that level is the hostname, or else a pool of nodes.
- A flavor's *layout* is its tree of domains.
- *Foreign* usage is that of pods that we did not place. *Placed* usage is ours, whether or not the pods exist yet.
- A *slice* is a number of pods that must share a domain. Slices nest in up to three *layers*.
- A *group* is a *leader* and its *workers*, placed together.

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
