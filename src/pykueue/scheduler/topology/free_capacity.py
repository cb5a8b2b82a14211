"""How many pods of a kind each leaf of one layout has room for.

The answer is kept for each kind of pod that was asked about lately. A change only notes its leaf in a log, and an
answer catches up with the log when it is next wanted, so the cost follows what changed and not the cluster's size.
"""

from collections import Counter
from collections.abc import Iterable, Mapping

from pykueue.scheduler.placement import Amounts, Cause, Exclusion, Needs
from pykueue.scheduler.topology.layout import Layout, Spot
from pykueue.scheduler.topology.suitability import out_of_service, score, unsuitable

MAX_KINDS = 256
NO_LEADER = -1

Used = dict[str, int]


class Count:
    """The room for one kind of pod. With a leader, it is the room beside it, or `NO_LEADER` where that does not fit."""

    __slots__ = ("barred", "full", "pods", "read_to")

    def __init__(self, barred: list[Exclusion | None], nothing: int) -> None:
        self.barred = barred
        self.pods = [nothing] * len(barred)
        self.full = [""] * len(barred)
        """The resource that a leaf lacks for even one pod."""
        self.read_to = -1


class FreeCapacity:
    """What is free in each leaf of one flavor, and the counts of pods that follow from it."""

    def __init__(self, layout: Layout, foreign: Mapping[str, Used], placed: Mapping[Spot, Used]) -> None:
        self.layout = layout
        self._foreign, self._placed = foreign, placed
        self._counts: dict[tuple[Needs, Amounts], Count] = {}
        self._log: list[int] = []
        self._log_start = 0
        self._free = [self._measure(leaf) for leaf in range(len(layout.spots))]
        self._outdated: set[int] = set()

    def changed(self, leaves: Iterable[int]) -> None:
        self._outdated.update(leaves)

    def node_changed(self, leaf: int) -> None:
        self._free[leaf] = self._measure(leaf)
        self._log.append(leaf)
        for (needs, leader), count in self._counts.items():
            count.barred[leaf] = self._barred(leaf, needs)
            count.pods[leaf], count.full[leaf] = NO_LEADER if leader else 0, ""

    def count(self, needs: Needs, leader: Amounts = ()) -> Count:
        """The room for one kind of pod. The caller must not change it, nor keep it across a change."""
        self._catch_up()
        count = self._counts.pop((needs, leader), None) or self._begin(needs, leader)
        self._counts[needs, leader] = count
        unread = count.read_to - self._log_start
        self._recount(count, range(len(self._free)) if unread < 0 else set(self._log[unread:]), needs, leader)
        count.read_to = self._log_start + len(self._log)
        return count

    def scores(self, needs: Needs) -> list[int] | None:
        """How much a pod prefers each leaf, or None if it has no preference. A pool has no score."""
        if not (needs.preferred_affinity and self.layout.on_nodes):
            return None
        barred = self.count(needs).barred
        return [0 if barred[leaf] else score(nodes[0], needs) for leaf, nodes in enumerate(self.layout.nodes)]

    def fits(self, leaf: int, amounts: Amounts, pods: int) -> bool:
        self._catch_up()
        return all(self._free[leaf].get(resource, 0) >= amount * pods for resource, amount in amounts)

    def ruled_out(self, needs: Needs) -> tuple[tuple[Exclusion, int], ...]:
        count, layout = self.count(needs), self.layout
        barred, full = count.barred, count.full
        if not layout.on_nodes:
            barred = [out_of_service(node) for nodes in layout.nodes for node in nodes]
            full = [full[leaf] for leaf, nodes in enumerate(layout.nodes) for node in nodes if not out_of_service(node)]
        lacking = {Exclusion(Cause.FULL, resource): nodes for resource, nodes in Counter(filter(None, full)).items()}
        return tuple(sorted({**layout.unlabelled, **Counter(filter(None, barred)), **lacking}.items()))

    def _catch_up(self) -> None:
        if len(self._log) > len(self._free):  # starting afresh is cheaper by now
            self._log_start += len(self._log)
            self._log.clear()
        for leaf in self._outdated:
            if (free := self._measure(leaf)) != self._free[leaf]:
                self._free[leaf] = free
                self._log.append(leaf)
        self._outdated.clear()

    def _measure(self, leaf: int) -> Used:
        free: Used = {}
        for node in self.layout.nodes[leaf]:
            if not out_of_service(node):
                free = _plus(free, node.allocatable, 1) if free else node.allocatable.copy()
                if foreign := self._foreign.get(node.name):
                    _plus(free, foreign, -1)
        for spot, names in self.layout.shared.get(leaf, {}).items():
            if placed := self._placed.get(spot):  # as many of those pods as the shared nodes hold may be on them
                nodes = [node for node in self.layout.nodes[leaf] if node.name in names and not out_of_service(node)]
                for resource, amount in placed.items():
                    most = sum(node.allocatable.get(resource, 0) for node in nodes)
                    free[resource] = free.get(resource, 0) - min(amount, most)
        placed = self._placed.get(self.layout.spots[leaf])
        return _plus(free, placed, -1) if placed else free

    def _barred(self, leaf: int, needs: Needs) -> Exclusion | None:
        layout = self.layout
        return unsuitable(layout.nodes[leaf][0], needs, layout.flavor.tolerations) if layout.on_nodes else None

    def _begin(self, needs: Needs, leader: Amounts) -> Count:
        if len(self._counts) >= MAX_KINDS:
            del self._counts[next(iter(self._counts))]
        return Count([self._barred(leaf, needs) for leaf in range(len(self._free))], NO_LEADER if leader else 0)

    def _recount(self, count: Count, leaves: Iterable[int], needs: Needs, leader: Amounts) -> None:
        barred, pods, full, amounts, beside = count.barred, count.pods, count.full, needs.amounts, dict(leader)
        for leaf in leaves:
            if barred[leaf]:
                continue
            free = self._free[leaf]
            if leader:
                if any(free.get(resource, 0) < amount for resource, amount in leader):
                    pods[leaf] = NO_LEADER
                    continue
                free = {resource: amount - beside.get(resource, 0) for resource, amount in free.items()}
            least, scarcest = 0, ""
            for resource, amount in amounts:
                fit = free.get(resource, 0) // amount
                if fit < least or not scarcest:
                    least, scarcest = fit, resource
            pods[leaf], full[leaf] = (least, "") if least > 0 else (0, scarcest)


def _plus(total: Used, more: Used, sign: int) -> Used:
    for resource, amount in more.items():
        total[resource] = total.get(resource, 0) + sign * amount
    return total
