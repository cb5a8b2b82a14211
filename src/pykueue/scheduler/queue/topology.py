"""Which pod sets of a ClusterQueue are placed on nodes, on which flavors, and when."""

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.api.queues import ClusterQueueSpec, ResourceGroup
from pykueue.scheduler.records import PodSet
from pykueue.scheduler.topology import Capacity
from pykueue.scheduler.topology.request import layers_of, unknown_level


class PlacementDelay(Enum):
    """Why an admission check makes placement wait."""

    PROVISIONING = "the nodes do not exist yet"
    DISPATCH = "another cluster will place the pods"


class QueueTopology(NamedTuple):
    """What a ClusterQueue's flavors and checks mean for placement."""

    levels: dict[str, tuple[str, ...]]
    """The levels of each flavor that has a Topology. They are empty while that is not known."""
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


def topology_of(
    spec: ClusterQueueSpec,
    flavors: Mapping[str, ResourceFlavorSpec],
    capacity: Capacity,
    delays: Mapping[str, PlacementDelay],
) -> QueueTopology:
    names = {flavor.name for group in spec.resource_groups for flavor in group.flavors if flavor.resources}
    levels = {name: capacity.levels(name) for name in names if name in flavors and flavors[name].topology_name}
    rules = spec.admission_checks_strategy.admission_checks if spec.admission_checks_strategy else ()
    provisioning = [rule for rule in rules if delays.get(rule.name) is PlacementDelay.PROVISIONING]
    provisioned = frozenset(name for rule in provisioning for name in rule.on_flavors or levels)
    dispatched = any(delays.get(rule.name) is PlacementDelay.DISPATCH for rule in rules)
    return QueueTopology(levels, len(levels) == len(names), provisioned, dispatched) if levels else NO_TOPOLOGY
