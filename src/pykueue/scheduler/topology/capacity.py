"""The nodes, and what is in use on them. Usage is kept by node rather than by flavor, so flavors can share nodes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TypeVar

from pykueue.api.domains import HOSTNAME
from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.scheduler.journal import trial
from pykueue.scheduler.placement import NodeInfo, Placed
from pykueue.scheduler.policy import Policy
from pykueue.scheduler.topology.free_capacity import FreeCapacity, Used
from pykueue.scheduler.topology.layout import Layout, Spot, covers, spot_of

Key = TypeVar("Key")


class NodeUsage:
    """What our Workloads use of the nodes, and the room that this leaves."""

    def __init__(self, capacity: Capacity) -> None:
        self._capacity, self.policy = capacity, capacity.policy
        self._placed: dict[Spot, Used] = {}
        self.built: dict[str, FreeCapacity] = {}

    def free_capacity(self, flavor: str) -> FreeCapacity | None:
        """The room in a flavor, or None while its Topology is not known."""
        if flavor not in self.built and (layout := self._capacity.layout(flavor)):
            self.built[flavor] = FreeCapacity(layout, self._capacity.foreign, self._placed)
        return self.built.get(flavor)

    def book(self, placements: Iterable[Placed], sign: int = 1) -> None:
        for placed in placements:
            spots = _spots(placed)
            for spot, (_, pods) in zip(spots, placed.domains, strict=True):
                _add(self._placed, spot, placed.amounts, sign * pods)
            for free_capacity in self.built.values():
                leaves_at = free_capacity.layout.leaves_at
                free_capacity.changed([leaf for spot in spots for leaf in leaves_at.get(spot, ())])

    def is_sum_of(self, placements: Iterable[Placed]) -> bool:
        rest = NodeUsage(self._capacity)
        rest._placed = {spot: used.copy() for spot, used in self._placed.items()}
        rest.book(placements, -1)
        return not rest._placed

    def has_room(self, placements: Iterable[Placed]) -> bool:
        """Whether all the placements fit together, exactly where they are."""
        with trial() as journal:
            for placed in placements:
                if (free_capacity := self.free_capacity(placed.flavor)) is None:
                    return False
                for spot, (_, pods) in zip(_spots(placed), placed.domains, strict=True):
                    leaf = free_capacity.layout.leaf_at.get(spot)
                    if leaf is None or not free_capacity.fits(leaf, placed.amounts, pods):
                        return False
                journal.book(self, [placed])
        return True


class Capacity:
    """The nodes, the Topologies and the usage of foreign pods: those that we did not place."""

    def __init__(self, flavors: Mapping[str, ResourceFlavorSpec], policy: Policy) -> None:
        """`flavors` is a live view; call `flavor_changed` after each change to it."""
        self._flavors, self.policy = flavors, policy
        self._topologies: dict[str, tuple[str, ...]] = {}
        self._nodes: dict[str, NodeInfo] = {}
        self._layouts: dict[str, Layout] = {}
        self.foreign: dict[str, Used] = {}
        self.node_edits = 0
        self.actual = NodeUsage(self)
        self.cleared = NodeUsage(self)
        """The nodes as they would be with every Workload evicted."""
        self.improved: set[str] = set()
        """The flavors in which a change of nodes or foreign pods may have made room. The reader empties it."""

    def copy_from(self, other: Capacity) -> None:
        """Take over another's nodes and usage. Call it before anything is asked of this one."""
        self._topologies, self._nodes = other._topologies.copy(), other._nodes.copy()
        self.foreign = {node: used.copy() for node, used in other.foreign.items()}
        self.actual._placed = {spot: used.copy() for spot, used in other.actual._placed.items()}

    def flavor_changed(self, name: str) -> None:
        """Forget a flavor's layout, and those that may share nodes with it through a leaf that is a pool."""
        levels = self.levels(name)
        for other, layout in list(self._layouts.items()):
            if other != name and (layout.shared or (levels and not (layout.on_nodes and levels[-1] == HOSTNAME))):
                self.improved.add(other)
                self._forget(other)
        self._forget(name)

    def _forget(self, name: str) -> None:
        for built in (self._layouts, self.actual.built, self.cleared.built):
            built.pop(name, None)

    def set_topology(self, name: str, levels: tuple[str, ...] | None) -> list[str]:
        """Set a Topology's levels. Returns the flavors that this changes."""
        if self._topologies.get(name) == levels:
            return []
        if levels is None:
            del self._topologies[name]
        else:
            self._topologies[name] = levels
        flavors = [flavor for flavor, spec in self._flavors.items() if spec.topology_name == name]
        for flavor in flavors:
            self.flavor_changed(flavor)
        return flavors

    def set_node(self, name: str, node: NodeInfo | None) -> None:
        old = self._nodes.get(name)
        if old == node:
            return
        self.node_edits += 1
        if node is None:
            del self._nodes[name]
        else:
            self._nodes[name] = node
        # Only a flavor that was looked at since its last change has anything to forget, or anyone waiting on it.
        for flavor, layout in list(self._layouts.items()):
            if any(version and covers(layout.flavor, version) for version in (old, node)):
                self.improved.add(flavor)
                if old is None or node is None or (leaf := layout.swap(old, node)) is None:
                    self._forget(flavor)
                else:
                    for free_capacity in self._free_capacity_of(flavor):
                        free_capacity.node_changed(leaf)

    def add_foreign(self, node: str, change: Mapping[str, int]) -> None:
        """Add to the usage of foreign pods on a node. Negative amounts take away."""
        _add(self.foreign, node, change.items(), 1)
        for flavor, layout in self._layouts.items():
            if (leaf := layout.leaf_of_node.get(node)) is not None:
                for free_capacity in self._free_capacity_of(flavor):
                    free_capacity.changed([leaf])
                if any(amount < 0 for amount in change.values()):
                    self.improved.add(flavor)

    def flavors_at(self, placements: Iterable[Placed]) -> set[str]:
        """The flavors that share these placements' nodes, of those that anyone may be waiting on."""
        spots = [spot for placed in placements for spot in _spots(placed)]
        return {name for name, layout in self._layouts.items() if not layout.leaves_at.keys().isdisjoint(spots)}

    def levels(self, flavor: str) -> tuple[str, ...]:
        """The levels of a flavor's Topology. There are none if it has no Topology, or that is not known yet."""
        spec = self._flavors.get(flavor)
        return self._topologies.get(spec.topology_name, ()) if spec else ()

    def layout(self, flavor: str) -> Layout | None:
        if flavor not in self._layouts and (levels := self.levels(flavor)):
            others = [
                (name, spec, theirs)
                for name, spec in self._flavors.items()
                if name != flavor and (theirs := self.levels(name))
            ]
            self._layouts[flavor] = Layout(flavor, self._flavors[flavor], levels, self._nodes.values(), others)
        return self._layouts.get(flavor)

    def _free_capacity_of(self, flavor: str) -> list[FreeCapacity]:
        return [node_usage.built[flavor] for node_usage in (self.actual, self.cleared) if flavor in node_usage.built]


def _spots(placed: Placed) -> list[Spot]:
    on_nodes = placed.on_nodes
    return [spot_of(placed.flavor, path, on_nodes=on_nodes) for path, _ in placed.domains]


def _add(usage: dict[Key, Used], key: Key, amounts: Iterable[tuple[str, int]], times: int) -> None:
    used = usage.setdefault(key, {})
    for resource, amount in amounts:
        used[resource] = used.get(resource, 0) + amount * times
    if not any(used.values()):
        del usage[key]
