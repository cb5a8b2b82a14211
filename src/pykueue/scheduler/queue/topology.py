"""Which pod sets of a ClusterQueue are placed on nodes, on which flavors, and when."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from pykueue.api.queues import ResourceGroup
from pykueue.scheduler.records import PodSet
from pykueue.scheduler.topology.request import layers_of, unknown_level


class PlacementDelay(Enum):
    """Why an admission check makes placement wait."""

    PROVISIONING = "the nodes do not exist yet"
    DISPATCH = "another cluster will place the pods"


class QueueTopology(NamedTuple):
    """What a ClusterQueue's flavors and checks mean for placement."""

    levels: dict[str, tuple[str, ...]]
    """Of each flavor that has a Topology. They are empty while it is not known."""
    implied: bool = False
    """Every flavor has a Topology, so a pod set is placed even if it does not ask."""
    provisioned: frozenset[str] = frozenset()
    dispatched: bool = False

    @property
    def is_complete(self) -> bool:
        return self.dispatched or all(self.levels.values())

    def mismatch(self, pod_set: PodSet, flavor: str, group: ResourceGroup) -> str:
        """Why the pod set cannot take this flavor for this group's resources, or "" if it can."""
        request, levels = pod_set.topology, self.levels.get(flavor)
        if request is None:
            return "" if levels is None or self.implied else "it has a Topology and the pods ask for none"
        if levels is None:
            on_its_nodes = any(name in group.covered_resources and name != "pods" for name, _ in pod_set.pod.footprint)
            return "the pods ask for a topology and it has none" if on_its_nodes else ""
        if not (request.required or request.preferred or request.unconstrained or layers_of(request)):
            return "the pods are not unconstrained, yet name no required or preferred level"
        if levels and (level := unknown_level(request, levels)):
            return f"its Topology has no level {level}, only {', '.join(levels)}"
        return ""


NO_TOPOLOGY = QueueTopology({})
