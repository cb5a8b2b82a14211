"""The tree of one flavor's domains, as flat lists.

Each level lists its domains in the order of their paths, so a domain is a number, the smaller number has the earlier
path, and the children of a domain are a range of the next level. A node that is out of service keeps its leaf, so that
failing and recovering rebuild nothing.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import chain

from pykueue.api.domains import HOSTNAME, Path
from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.scheduler.placement import Cause, Exclusion, NodeInfo
from pykueue.scheduler.topology.suitability import out_of_service

Spot = str | Path
"""What placed usage is kept by: a hostname, which all flavors share, or else the flavor and a leaf's path."""


def spot_of(flavor: str, path: Path, *, on_nodes: bool) -> Spot:
    return path[-1] if on_nodes else (flavor, *path)


def covers(flavor: ResourceFlavorSpec, node: NodeInfo) -> bool:
    return flavor.node_labels.items() <= node.labels.items()


class Layout:
    """The domains of one flavor. A leaf is one node if the last level is the hostname, or else a pool of nodes."""

    def __init__(
        self,
        name: str,
        flavor: ResourceFlavorSpec,
        levels: tuple[str, ...],
        nodes: Iterable[NodeInfo],
        others: Iterable[tuple[str, ResourceFlavorSpec, tuple[str, ...]]] = (),
    ) -> None:
        """`others` are the other flavors that have a Topology, each with its name and levels."""
        self.flavor, self.levels = flavor, levels
        self.on_nodes = levels[-1] == HOSTNAME
        self.unlabelled: Counter[Exclusion] = Counter()
        """The nodes that have the flavor's labels, but not every level's."""
        leaves = self._gather(node for node in nodes if covers(flavor, node))
        self._has_duplicates = self.on_nodes and len({path[-1] for path in leaves}) < sum(map(len, leaves.values()))
        if self._has_duplicates:
            leaves = self._without_duplicates(leaves)
        paths = sorted(leaves)
        self.nodes = [leaves[path] for path in paths]
        self.spots = [spot_of(name, path, on_nodes=self.on_nodes) for path in paths]
        self.leaf_at = {spot: leaf for leaf, spot in enumerate(self.spots)}
        self.leaf_of_node = {node.name: leaf for leaf, members in enumerate(self.nodes) for node in members}
        self._others = [other for other in others if not (self.on_nodes and other[2][-1] == HOSTNAME)]
        self.shared: dict[int, dict[Spot, list[str]]] = {}
        """For a leaf, the other flavors' spots that have some of its nodes, with the names of those."""
        self.leaves_at: dict[Spot, list[int]] = {spot: [leaf] for spot, leaf in self.leaf_at.items()}
        """The leaves whose room depends on what is placed at a spot."""
        self._find_shared()
        self.paths = [paths]
        """By level, then by domain."""
        self.bounds: list[list[int]] = []
        """By level: the children of domain i are those from `bounds[i]` up to `bounds[i + 1]`."""
        while len(self.paths) < len(levels):
            parents = [path[:-1] for path in self.paths[0]]
            firsts = [child for child, parent in enumerate(parents) if not child or parent != parents[child - 1]]
            self.paths.insert(0, [parents[child] for child in firsts])
            self.bounds.insert(0, [*firsts, len(parents)])

    def leaves_in(self, domain: Path) -> range:
        def ancestor(path: Path) -> Path:
            return path[: len(domain)]

        leaves = self.paths[-1]
        return range(bisect_left(leaves, domain, key=ancestor), bisect_right(leaves, domain, key=ancestor))

    def serves(self, spot: Spot) -> bool:
        return spot in self.leaf_at and not all(map(out_of_service, self.nodes[self.leaf_at[spot]]))

    def swap(self, old: NodeInfo, new: NodeInfo) -> int | None:
        """Take in a change that leaves the node in its leaf, and return that. After any other, build a new layout."""
        leaf = self.leaf_of_node.get(old.name)
        if (
            leaf is None
            or self._has_duplicates
            or (self._others and old.labels != new.labels)
            or not covers(self.flavor, new)
            or self._path(new) != self.paths[-1][leaf]
        ):
            return None
        self.nodes[leaf] = [new if node is old else node for node in self.nodes[leaf]]
        return leaf

    def _find_shared(self) -> None:
        for name, flavor, levels in self._others:
            for leaf, members in enumerate(self.nodes):
                for node in members:
                    if covers(flavor, node) and all(level in node.labels for level in levels):
                        path = tuple(node.labels[level] for level in levels)
                        spot = spot_of(name, path, on_nodes=levels[-1] == HOSTNAME)
                        names = self.shared.setdefault(leaf, {}).setdefault(spot, [])
                        if not names:
                            self.leaves_at.setdefault(spot, []).append(leaf)
                        if node.name not in names:
                            names.append(node.name)

    def _gather(self, nodes: Iterable[NodeInfo]) -> dict[Path, list[NodeInfo]]:
        leaves: dict[Path, list[NodeInfo]] = {}
        for node in nodes:
            if len(path := self._path(node)) == len(self.levels):
                leaves.setdefault(path, []).append(node)
            else:
                missing = next(level for level in self.levels if level not in node.labels)
                self.unlabelled[Exclusion(Cause.UNLABELLED, missing)] += 1
        return leaves

    def _without_duplicates(self, leaves: dict[Path, list[NodeInfo]]) -> dict[Path, list[NodeInfo]]:
        """The leaves with one node for each hostname, a working one if any: no selector could tell the rest apart."""
        nodes = sorted(chain(*leaves.values()), key=lambda node: (not out_of_service(node), node.name))
        return {self._path(node): [node] for node in {node.labels[HOSTNAME]: node for node in nodes}.values()}

    def _path(self, node: NodeInfo) -> Path:
        labels = node.labels
        return tuple([labels[level] for level in self.levels if level in labels])
