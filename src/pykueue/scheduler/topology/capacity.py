"""The nodes, and what is in use on them. Usage is kept by node rather than by flavor, so flavors can share nodes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.scheduler.placement import NodeInfo, Placed
from pykueue.scheduler.topology.layout import Layout, Spot, covers, spot_of
from pykueue.scheduler.topology.vacancies import FreeCapacity, Used

Key = TypeVar("Key")


class NodeUsage:
    """Placed usage, and the room that it leaves."""

    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self._placed: dict[Spot, Used] = {}
        self.built: dict[str, FreeCapacity] = {}

    def free_capacity(self, flavor: str) -> FreeCapacity | None:
        """None while the flavor's Topology is not known."""
        if flavor not in self.built and (layout := self._capacity.layout(flavor)):
            self.built[flavor] = FreeCapacity(layout, self._capacity.foreign, self._placed)
        return self.built.get(flavor)

    def book(self, placements: Iterable[Placed], sign: int = 1) -> None:
        for placed in placements:
            spots = _spots(placed)
            for spot, (_, pods) in zip(spots, placed.domains, strict=True):
                _add(self._placed, spot, placed.amounts, sign * pods)
            for free_capacity in self.built.values():
                leaf_at = free_capacity.layout.leaf_at
                free_capacity.changed([leaf_at[spot] for spot in spots if spot in leaf_at])

    @contextmanager
    def trial(self) -> Iterator[list[Placed]]:
        """Whatever the caller has booked and put in the list is taken back at the end."""
        booked: list[Placed] = []
        try:
            yield booked
        finally:
            self.book(booked, -1)

    def has_room(self, placements: Iterable[Placed]) -> bool:
        """Whether all of them fit together, exactly where they are."""
        with self.trial() as booked:
            for placed in placements:
                if (free_capacity := self.free_capacity(placed.flavor)) is None:
                    return False
                for spot, (_, pods) in zip(_spots(placed), placed.domains, strict=True):
                    leaf = free_capacity.layout.leaf_at.get(spot)
                    if leaf is None or not free_capacity.fits(leaf, placed.amounts, pods):
                        return False
                self.book([placed])
                booked.append(placed)
        return True


class Capacity:
    def __init__(self, flavors: Mapping[str, ResourceFlavorSpec]) -> None:
        """`flavors` is a live view; call `flavor_changed` after each change to it."""
        self._flavors = flavors
        self._topologies: dict[str, tuple[str, ...]] = {}
        self._nodes: dict[str, NodeInfo] = {}
        self._layouts: dict[str, Layout] = {}
        self.foreign: dict[str, Used] = {}
        self.actual = NodeUsage(self)
        self.cleared = NodeUsage(self)
        """The nodes as they would be with every Workload evicted."""
        self.improved: set[str] = set()
        """The flavors in which a change of nodes or foreign pods may have made room. The reader empties it."""

    def copy_from(self, other: Capacity) -> None:
        """Before anything is asked of this one."""
        self._topologies, self._nodes = other._topologies.copy(), other._nodes.copy()
        self.foreign = {node: used.copy() for node, used in other.foreign.items()}
        self.actual._placed = {spot: used.copy() for spot, used in other.actual._placed.items()}

    def flavor_changed(self, name: str) -> None:
        for built in (self._layouts, self.actual.built, self.cleared.built):
            built.pop(name, None)

    def set_topology(self, name: str, levels: tuple[str, ...] | None) -> list[str]:
        """Returns the flavors that this changes."""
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
        if node is None:
            del self._nodes[name]
        else:
            self._nodes[name] = node
        # Only a flavor that was looked at since its last change has anything to forget, or anyone waiting on it.
        for flavor, layout in list(self._layouts.items()):
            if any(version and covers(layout.flavor, version) for version in (old, node)):
                self.improved.add(flavor)
                if old is None or node is None or (leaf := layout.swap(old, node)) is None:
                    self.flavor_changed(flavor)
                else:
                    for free_capacity in self._free_capacity_of(flavor):
                        free_capacity.node_changed(leaf)

    def add_foreign(self, node: str, change: Mapping[str, int]) -> None:
        """Pods that we did not place use so much more on that node, or with negative amounts less."""
        _add(self.foreign, node, change.items(), 1)
        for flavor, layout in self._layouts.items():
            if (leaf := layout.leaf_of_node.get(node)) is not None:
                for free_capacity in self._free_capacity_of(flavor):
                    free_capacity.changed([leaf])
                if any(amount < 0 for amount in change.values()):
                    self.improved.add(flavor)

    def flavors_at(self, placements: Iterable[Placed]) -> set[str]:
        """Those that have room in the same places, of the flavors that anyone may be waiting on."""
        spots = [spot for placed in placements for spot in _spots(placed)]
        return {name for name, layout in self._layouts.items() if not layout.leaf_at.keys().isdisjoint(spots)}

    def levels(self, flavor: str) -> tuple[str, ...]:
        """Empty for a flavor without a Topology, and while its Topology is not known."""
        spec = self._flavors.get(flavor)
        return self._topologies.get(spec.topology_name, ()) if spec else ()

    def layout(self, flavor: str) -> Layout | None:
        if flavor not in self._layouts and (levels := self.levels(flavor)):
            self._layouts[flavor] = Layout(flavor, self._flavors[flavor], levels, self._nodes.values())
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
