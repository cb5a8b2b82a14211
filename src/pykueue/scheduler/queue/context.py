"""What every attempt reads besides the quota tree."""

from __future__ import annotations

from dataclasses import dataclass

from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.scheduler.policy import Policy
from pykueue.scheduler.queue.usage import FairSharingUsage
from pykueue.scheduler.topology import Capacity


@dataclass(slots=True)
class Context:
    policy: Policy
    fair_usage: FairSharingUsage
    flavors: dict[str, ResourceFlavorSpec]
    capacity: Capacity
    now: float = 0.0
    trying: str = ""
    """The key of the Workload that the cycle is at, for `CycleError`."""
