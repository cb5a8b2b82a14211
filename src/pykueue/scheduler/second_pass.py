"""Nodes for Workloads that hold quota already: once they are provisioned, or in place of one that failed."""

from __future__ import annotations

import math
from dataclasses import dataclass

from msgspec.structs import replace

from pykueue.scheduler.context import Context
from pykueue.scheduler.decisions import Place, PlacementFailed
from pykueue.scheduler.housing import Housing
from pykueue.scheduler.nodes import Queue
from pykueue.scheduler.preemption import Search, Victim, evicted, find_victims
from pykueue.scheduler.records import Pending, PendingPlacement, Reserved, Shape
from pykueue.scheduler.topology import Unplaced, can_place, joined, place

FIRST_DELAY = 1.0
"""Seconds in which the news of other nodes, new or failed with this one, can arrive."""
LONGEST_DELAY = 30.0


@dataclass(slots=True)
class _Turn:
    at: float
    delay: float = FIRST_DELAY
    told: Unplaced | None = None


class SecondPasses:
    def __init__(self, context: Context, housing: Housing) -> None:
        self._context, self._housing, self._ledger = context, housing, context.capacity.actual
        self.turns: dict[str, _Turn] = {}

    @property
    def next_at(self) -> float:
        return min((turn.at for turn in self.turns.values()), default=math.inf)

    def follow(self, key: str, old: Reserved | None, new: Reserved | None, now: float) -> None:
        before, after = (each.owed if each and not each.evicted else None for each in (old, new))
        if after is None or after != before:
            if self.turns.pop(key, None):
                self._housing.drop_hold(key)
            if after is not None:
                self.turns[key] = _Turn(now + FIRST_DELAY)
        if old is not None and old.evicted and new is None:  # perhaps the last victim that one of them waits for
            for waiting in self.turns.keys() & self._housing.holds.keys():
                self.turns[waiting].at = now

    def due(self, now: float) -> list[str]:
        return [key for key, turn in self.turns.items() if turn.at <= now]

    def run(self, queue: Queue, workload: Reserved, now: float) -> Place | PlacementFailed | list[Victim]:
        """What there is to tell, or else who must leave first, which may be nobody."""
        turn, owed = self.turns[workload.key], workload.owed
        assert owed is not None
        turn.delay = min(2 * turn.delay, LONGEST_DELAY)
        turn.at = now + turn.delay
        self._housing.drop_hold(workload.key)
        if queue.siting.dispatched or not all(self._context.capacity.levels(ask.flavor) for ask in owed.asks):
            return []
        outcome = self._replace(workload, owed) if owed.failed else self._place_delayed(queue, workload, owed)
        if not isinstance(outcome, Unplaced):
            return outcome
        if owed.failed:
            turn.at = math.inf
        told, turn.told = turn.told, outcome.gist
        return [] if told == turn.told else PlacementFailed(workload.key, outcome, owed.failed)

    def _replace(self, workload: Reserved, owed: PendingPlacement) -> Place | Unplaced:
        """Nobody is preempted for a replacement."""
        affected = {ask.pod_set for ask in owed.asks}
        kept = {
            placed.pod_set: replace(placed, domains=tuple(d for d in placed.domains if d[0][-1] not in owed.failed))
            for placed in workload.placed
            if placed.pod_set in affected
        }
        outcome = place(self._ledger, owed.asks, kept, owed.failed)
        if isinstance(outcome, Unplaced):
            return outcome
        mended = {new.pod_set: joined(self._ledger, kept[new.pod_set], new) for new in outcome}
        return Place(workload.key, tuple(mended.get(placed.pod_set, placed) for placed in workload.placed))

    def _place_delayed(
        self, queue: Queue, workload: Reserved, owed: PendingPlacement
    ) -> Place | Unplaced | list[Victim]:
        outcome = place(self._ledger, owed.asks)
        if not isinstance(outcome, Unplaced):
            return Place(workload.key, workload.placed + outcome)
        if isinstance(hopeless := place(self._context.capacity.cleared, owed.asks), Unplaced):
            return hopeless
        if not (victims := self._find_victims(queue, workload, owed)):
            return outcome
        with evicted(victims):
            cleared = place(self._ledger, owed.asks)
        assert not isinstance(cleared, Unplaced)
        self._housing.hold(workload.key, queue, cleared)
        return victims

    def _find_victims(self, queue: Queue, workload: Reserved, owed: PendingPlacement) -> list[Victim]:
        flavors = {ask.flavor for ask in owed.asks}
        contested = {pair for pair in workload.usage if pair.flavor in flavors}
        identity = workload.key, workload.uid, queue.name, workload.local_queue, workload.queued_at
        preemptor = Pending(*identity, Shape(workload.priority, ()))
        search = Search(self._context, preemptor, queue, dict.fromkeys(contested, 0), contested)  # it has its quota
        search.has_nodes = lambda: can_place(self._ledger, owed.asks)
        return find_victims(search)
