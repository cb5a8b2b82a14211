"""The borrowers of each cohort in the order in which fair sharing takes from them, kept from one search to the next."""

from bisect import bisect_left, insort
from collections.abc import Collection, Mapping
from typing import NamedTuple

from pykueue.scheduler.quota import QuotaNode, Share
from pykueue.scheduler.records import Reserved

VictimRank = tuple[float, bool, int, float, str]
"""Until when it is staying, whether it is the preemptor's neighbour in one ClusterQueue, its priority, age and UID."""


class Borrower(NamedTuple):
    """A child of a cohort. A lower one loses a Workload sooner: by a higher share, as a cohort, or by its victim."""

    has_weight: bool
    negated_share: float
    victim: VictimRank | tuple[()]
    """The rank of its next victim. A cohort has none."""
    name: str
    node: QuotaNode

    @classmethod
    def of(cls, node: QuotaNode, victim: VictimRank | tuple[()] = ()) -> "Borrower":
        weightless, size = node.share()
        return cls(not weightless, -size, victim, node.name, node)

    @property
    def share(self) -> Share:
        return not self.has_weight, -self.negated_share


class ShareRanking:
    """The borrowers of one tree, sorted under each cohort. Only those whose usage has changed are sorted anew.

    A ClusterQueue is listed with the first of all its Workloads as its victim, which a preemptor may have to pass over.
    """

    def __init__(self, running: Mapping[QuotaNode, Mapping[str, Reserved]]) -> None:
        """`running` has a live view for each ClusterQueue."""
        self._running = running
        self.changed = set(running)
        """The ClusterQueues add themselves to it whenever they book."""
        self.under: dict[QuotaNode, list[Borrower]] = {}
        self._listed: dict[QuotaNode, Borrower] = {}

    def update(self, gone: Collection[str]) -> None:
        """Take in the changes. `gone` are the Workloads that are booked out."""
        nodes = {node for queue in self.changed for node in queue.path()}
        self.changed.clear()
        for node in nodes:
            if node.parent is None:
                continue
            borrowers = self.under.setdefault(node.parent, [])
            if old := self._listed.pop(node, None):
                del borrowers[bisect_left(borrowers, old[:-1])]
            if node.borrows(node.accounts):
                running = self._running.get(node, {}).values()
                ranks = [
                    (not w.evicted, False, w.priority, -w.reserved_at, w.uid) for w in running if w.key not in gone
                ]
                if ranks or node.children:
                    self._listed[node] = new = Borrower.of(node, min(ranks) if ranks else ())
                    insort(borrowers, new)

    def is_sound(self) -> bool:
        """Whether it agrees with a new ranking, for all that has not changed since the last update."""
        anew = ShareRanking(self._running)
        anew.update(gone=())
        changed = {node for queue in self.changed for node in queue.path()}
        ours, theirs = ({n: each for n, each in r._listed.items() if n not in changed} for r in (self, anew))
        return ours == theirs and sum(map(len, self.under.values())) == len(self._listed)

    def highest_beside(self, node: QuotaNode, parent: QuotaNode) -> Share:
        """The highest share among a node's siblings."""
        for borrower in self.under.get(parent, ()):
            if borrower.node is not node:
                return borrower.share
        return False, 0.0
