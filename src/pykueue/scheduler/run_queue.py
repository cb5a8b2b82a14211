"""Which tree has the next cycle, and when the parked Workloads of each are tried again."""

from __future__ import annotations

import math

from pykueue.scheduler.queue.cluster_queue import Tree

MAX_REQUEUE_DELAY = 1.0
"""Seconds for which a preemptor and its victims may keep parked Workloads from a wake-up."""


class RunQueue:
    def __init__(self) -> None:
        self._due: dict[Tree, None] = {}
        self._waking: dict[Tree, None] = {}
        self._alarms: dict[Tree, float] = {}

    @property
    def next_wake(self) -> float:
        patience = (tree.wake_by for tree in self._waking if tree.wake_by is not None)
        return min((*patience, *self._alarms.values()), default=math.inf)

    def next_due(self, now: float) -> Tree | None:
        for ringing in [tree for tree, at in self._alarms.items() if at <= now] if self._alarms else ():
            del self._alarms[ringing]
            self.request_wake(ringing, now)
        for waking in list(self._waking):
            self._consider_waking(waking, now)
        tree = next(iter(self._due), None)
        if tree is not None:
            del self._due[tree]
        return tree

    def make_due(self, tree: Tree) -> None:
        """Something has changed in it."""
        tree.seen_states.clear()
        self._due[tree] = None

    def go_on(self, tree: Tree) -> None:
        """Its last cycle left something to decide."""
        self._due[tree] = None

    def request_wake(self, tree: Tree, now: float) -> None:
        self.make_due(tree)
        if tree.wake_by is None:
            tree.wake_by = now + MAX_REQUEUE_DELAY
            self._waking[tree] = None

    def wake_at(self, tree: Tree, at: float) -> None:
        """For a change that no event will announce."""
        self._alarms[tree] = min(at, self._alarms.get(tree, at))

    def wake(self, tree: Tree) -> None:
        for queue in tree.queues:
            queue.pending.wake()
        self.make_due(tree)

    def _consider_waking(self, tree: Tree, now: float) -> None:
        """Parked Workloads are tried after the ready ones, which include the victims that are on their way back."""
        assert tree.wake_by is not None
        # A backfill cycle is dear, so none is spent on a wake-up that has nobody to wake.
        needless = bool(tree.backfilling) and not any(queue.pending.has_parked for queue in tree.queues)
        if now < tree.wake_by and (
            (tree in self._due and not needless)
            or tree.awaits_victims
            or any(queue.pending.claimant for queue in tree.queues)
        ):
            return
        tree.wake_by, tree.has_lost_a_victim = None, False
        del self._waking[tree]
        self.wake(tree)
