"""What every attempt reads besides the quota tree."""

from __future__ import annotations

from dataclasses import dataclass

from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.scheduler.history import History
from pykueue.scheduler.policy import Policy
from pykueue.scheduler.topology import Capacity


@dataclass(slots=True)
class Context:
    policy: Policy
    history: History
    flavors: dict[str, ResourceFlavorSpec]
    capacity: Capacity
    now: float = 0.0
