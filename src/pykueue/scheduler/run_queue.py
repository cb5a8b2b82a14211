"""Which tree has the next cycle, and when the parked Workloads of each are tried again."""

import math
from collections.abc import Hashable, Iterable

from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Tree
from pykueue.scheduler.quota import Usage

MAX_REQUEUE_DELAY = 1.0
"""Seconds for which a preemptor and its victims may keep parked Workloads from a wake-up."""

SeenStates = frozenset[Hashable]
"""Where a tree's heads stood in their flavors, in each cycle since the last change. A repeat means going in circles."""
_NONE_SEEN: SeenStates = frozenset()


class RunQueue:
    """The trees that are due a cycle, in order. It owns every wake-up, and when it is carried out."""

    def __init__(self) -> None:
        self._due: dict[Tree, SeenStates] = {}
        self._wake_by: dict[Tree, float] = {}
        """The latest time for each wake-up that has been requested."""
        self._alarms: dict[Tree, float] = {}
        self._lost_race: dict[Tree, dict[str, tuple[ClusterQueueState, Usage]]] = {}

    def __contains__(self, tree: Tree) -> bool:
        return tree in self._due

    @property
    def next_wake(self) -> float:
        return min((*self._wake_by.values(), *self._alarms.values()), default=math.inf)

    def pop(self, now: float) -> tuple[Tree, SeenStates] | None:
        """Carry out the wake-ups whose time has come, and take the first tree that is due."""
        for tree in [tree for tree, at in self._alarms.items() if at <= now] if self._alarms else ():
            del self._alarms[tree]
            self.request_wake(tree, now)
        for tree, at in list(self._wake_by.items()):
            if now >= at or not self._defers_wake(tree):
                del self._wake_by[tree]
                tree.claims.note_wake()
                self.wake(tree)
        first = next(iter(self._due), None)
        return None if first is None else (first, self._due.pop(first))

    def make_due(self, tree: Tree, seen: SeenStates = _NONE_SEEN) -> None:
        """Give a tree a cycle: because it has changed or, with `seen`, because its last left something to decide."""
        self._due[tree] = seen

    def request_wake(self, tree: Tree, now: float) -> None:
        self._due[tree] = _NONE_SEEN
        self._wake_by.setdefault(tree, now + MAX_REQUEUE_DELAY)

    def is_waking(self, tree: Tree) -> bool:
        return tree in self._wake_by

    def wake_at(self, tree: Tree, at: float) -> None:
        """Set an alarm, for an obstacle that expires without any event."""
        self._alarms[tree] = min(at, self._alarms.get(tree, at))

    def wake(self, tree: Tree) -> None:
        tree.wake(tree.queues)
        self._due[tree] = _NONE_SEEN

    def keep_order(self, tree: Tree, queues: Iterable[ClusterQueueState]) -> None:
        """Put off a wake-up no longer, if somebody in these ClusterQueues would otherwise pass the parked."""
        if tree not in self._wake_by or not (busy := [queue for queue in queues if queue.has_others_to_try]):
            return
        if tree.claims.has_lost_a_victim:  # the other ClusterQueues still wait for the preemptor
            tree.wake(busy)
        else:
            del self._wake_by[tree]
            self.wake(tree)

    def note_lost_race(self, queue: ClusterQueueState, key: str, usage: Usage) -> None:
        """Remember a head that lost quota or nodes to an earlier turn, as they may be free by the time it is parked."""
        self._lost_race.setdefault(queue.tree, {})[key] = queue, usage

    def unpark_race_losers(self, tree: Tree) -> bool:
        """Unpark the heads that lost a race and have room now. Returns whether there were any."""
        losers = self._lost_race.pop(tree, {})
        return sum(queue.pending.unpark(key) for key, (queue, usage) in losers.items() if queue.has_room(usage)) > 0

    def forget(self, tree: Tree, key: str) -> None:
        """Drop what is remembered of a Workload that no longer waits."""
        if (losers := self._lost_race.get(tree)) and losers.pop(key, None) and not losers:
            del self._lost_race[tree]

    def forget_replaced_trees(self) -> None:
        self._lost_race = {tree: losers for tree, losers in self._lost_race.items() if tree.is_current}

    def _defers_wake(self, tree: Tree) -> bool:
        """Whether others go before the parked: heads that block their queues, a preemptor, or returning victims."""
        # A backfill cycle is dear, so none is spent on a wake-up that has nobody to wake.
        needless = bool(tree.backfilling) and not any(queue.pending.parked_shapes for queue in tree.queues)
        return (tree in self._due and not needless) or tree.awaits_victims or bool(tree.claims.claimants)
