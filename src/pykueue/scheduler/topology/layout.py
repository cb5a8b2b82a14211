"""The tree of one flavor's domains, as flat lists.

Each level lists its domains in the order of their paths, so a domain is a number, the smaller number has the earlier
path, and the children of a domain are a range of the next level.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable

from pykueue.api.domains import HOSTNAME, Path
from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.scheduler.topology.records import Exclusion, Host
from pykueue.scheduler.topology.suitability import unusable

Spot = str | Path
"""What placed usage is kept by: a hostname, which all flavors share, or else the flavor and a leaf's path."""


def spot_of(flavor: str, path: Path, *, on_nodes: bool) -> Spot:
    return path[-1] if on_nodes else (flavor, *path)


def covers(flavor: ResourceFlavorSpec, host: Host) -> bool:
    return flavor.node_labels.items() <= host.labels.items()


class Layout:
    def __init__(self, name: str, flavor: ResourceFlavorSpec, levels: tuple[str, ...], hosts: Iterable[Host]) -> None:
        self.flavor, self.levels = flavor, levels
        self.on_nodes = levels[-1] == HOSTNAME
        self.left_out: Counter[Exclusion] = Counter()
        """The nodes that have the flavor's labels, but take no pods at all."""
        leaves = self._gather(host for host in hosts if covers(flavor, host))
        paths = sorted(leaves)
        self.hosts = [leaves[path] for path in paths]
        self.spots = [spot_of(name, path, on_nodes=self.on_nodes) for path in paths]
        self.leaf_at = {spot: leaf for leaf, spot in enumerate(self.spots)}
        self.leaf_of_host = {host.name: leaf for leaf, members in enumerate(self.hosts) for host in members}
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

    def _gather(self, hosts: Iterable[Host]) -> dict[Path, list[Host]]:
        leaves: dict[Path, list[Host]] = {}
        by_hostname: dict[str, Host] = {}
        for host in hosts:
            if exclusion := unusable(host, self.levels):
                self.left_out[exclusion] += 1
            elif not self.on_nodes:
                leaves.setdefault(self._path(host), []).append(host)
            elif host.name < by_hostname.setdefault(host.labels[HOSTNAME], host).name:
                by_hostname[host.labels[HOSTNAME]] = host  # a selector cannot tell such twins apart, so one counts
        return leaves or {self._path(host): [host] for host in by_hostname.values()}

    def _path(self, host: Host) -> Path:
        return tuple(map(host.labels.__getitem__, self.levels))
