"""Waiting Workloads, indexed by what they need. `assignment.screening` files them, and searches the index."""

import math
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from operator import le
from typing import NamedTuple

from pykueue.scheduler.queue.entry import PendingEntry
from pykueue.scheduler.queue.min_tree import Row
from pykueue.scheduler.queue.user_tree import Standing, UserTree
from pykueue.scheduler.quota import FlavorResource
from pykueue.scheduler.records import Pending

ORDER, RANK, STANDING, TIME_LEFT, AMOUNTS = range(5)
"""The columns of a row. The order ends in the Workload's key, and all columns from `AMOUNTS` on are amounts."""


class Lack(Enum):
    """What a Workload was last found to lack, which says when another attempt can end differently."""

    ROOM = auto()
    """Free quota, free nodes, or victims."""
    QUOTA = auto()
    """Quota, so the nodes that it needs as well have not been looked at."""
    NODES = auto()
    """Nodes that would do if they were empty."""
    SLACK = auto()
    """Quota that is free, but reserved for another."""
    UNKNOWN = auto()
    """Something that the index cannot tell."""


class Kind(NamedTuple):
    """What the Workloads of one tree of the index have in common: all that decides an attempt, but for amounts."""

    lack: Lack
    choices: tuple[tuple[tuple[tuple[int, FlavorResource], ...], ...], ...] = ()
    """For each pod set and resource group, the flavors that will do. Each gives the column and pair of its amounts."""
    totals: tuple[tuple[str, int], ...] = ()
    """The column of each resource, over all pod sets."""
    pod_sets: tuple[object, ...] = ()
    """The rest, which only tells kinds apart."""


class KindTree(UserTree):
    """The rows of one kind, with a Workload that stands for all that they have in common."""

    def __init__(self, kind: Kind, sample: Pending, standings: Mapping[str, Standing] | None) -> None:
        super().__init__(kind.totals, standings)
        self.kind, self.sample = kind, sample


class RuledOut(dict[KindTree, list[Row]]):
    """Rows for which an attempt has failed, without their order. One that is no lower in any column would fail too."""

    def add(self, tree: KindTree, row: Row, *, may_preempt: bool, has_ceiling: bool) -> None:
        rank, seconds = (row[RANK], row[TIME_LEFT]) if has_ceiling else (-math.inf, 0)
        standing = row[STANDING] if may_preempt or has_ceiling else ()
        self.setdefault(tree, []).append((rank, standing, seconds, *row[AMOUNTS:]))

    def covers(self, tree: KindTree, row: Row) -> bool:
        return any(all(map(le, failed, row[RANK:])) for failed in self.get(tree, ()))


class NeedsIndex:
    """A set of waiting Workloads, in which the first that asks for no more than some amounts is quickly found.

    Each kind has a tree. Rows of like size lie together in it, so the least of a range is close to all of that range.
    """

    def __init__(self, standings: Mapping[str, Standing] | None = None) -> None:
        """With `standings`, a search finds only what the limits of each user allow."""
        self._standings = standings
        self.trees: dict[Kind, KindTree] = {}
        self.unfiled: dict[str, tuple[PendingEntry, Lack]] = {}
        """The members that have no row yet. They must get one before a search."""
        self._filed: dict[str, tuple[PendingEntry, KindTree, Row]] = {}
        self.basis: object = None
        """What the kinds and rows were worked out from."""

    def __len__(self) -> int:
        return len(self._filed) + len(self.unfiled)

    def __iter__(self) -> Iterator[str]:
        yield from self._filed
        yield from self.unfiled

    def add(self, entry: PendingEntry, lack: Lack) -> None:
        """Add a Workload, or change what it lacks."""
        key = entry.workload.key
        if (filed := self._filed.get(key)) is None or filed[1].kind.lack is not lack:
            self.discard(key)
            self.unfiled[key] = entry, lack

    def discard(self, key: str) -> None:
        if self.unfiled.pop(key, None) is None and (filed := self._filed.pop(key, None)):
            entry, tree, row = filed
            tree.remove(_place(row), entry.workload.shape.user)
            if not tree:
                del self.trees[tree.kind]

    def file(self, entry: PendingEntry, kind: Kind, row: Row) -> None:
        """Give a row to a member that was taken from `unfiled`."""
        if (tree := self.trees.get(kind)) is None:
            tree = self.trees[kind] = KindTree(kind, entry.workload, self._standings)
        tree.add(_place(row), row, entry.workload.shape.user)
        self._filed[entry.workload.key] = entry, tree, row

    def unfile_all(self) -> None:
        self.unfiled |= {key: (entry, tree.kind.lack) for key, (entry, tree, _) in self._filed.items()}
        self.trees, self._filed = {}, {}

    def is_sound(self) -> bool:
        stored = {row[ORDER][-1]: (tree, row) for tree in self.trees.values() for row in tree}
        filed = {key: (tree, row) for key, (_, tree, row) in self._filed.items()}
        return stored == filed and all(tree and tree.is_sound() for tree in self.trees.values())


def _place(row: Row) -> tuple[bytes, object]:
    return bytes([amount.bit_length() for amount in row[AMOUNTS:]]), row[ORDER]
