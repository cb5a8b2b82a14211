"""The lane of a LocalQueue that has a policy. What it holds is never a head, so it blocks and preempts nobody."""

from __future__ import annotations

import math
from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from pykueue.scheduler.decisions import Hold, OutOfTurn
from pykueue.scheduler.lanes import Entry, Lane, Place, place_of
from pykueue.scheduler.local_rules import LocalRules
from pykueue.scheduler.records import Pending, Shape

if TYPE_CHECKING:
    from pykueue.scheduler.nodes import Queue

_Ticket = tuple[float, float, str, str]


def _ticket_of(workload: Pending) -> _Ticket:
    return workload.submitted_at, workload.queued_at, workload.uid, workload.key


class Gate(Lane):
    __slots__ = ("_entries", "_queue", "_rules", "_slices", "_tickets", "_untold")

    def __init__(self, name: str, rules: LocalRules, queue: Queue) -> None:
        super().__init__(name)
        self._rules, self._queue, self._entries = rules, queue, queue.line.entries
        self._tickets: list[_Ticket] = []
        """Sorted, and kept only where the order is by submission."""
        self._slices: dict[str, None] = {}
        """Those that resize a job which runs already. Only the caps can hold them."""
        self._untold: dict[Shape, dict[str, None]] = {}
        """Those that may not know when they are held."""

    def add(self, workload: Pending, *, parked: bool) -> None:
        super().add(workload, parked=parked)
        self.may_tell(workload)
        if workload.shape.replaces:
            self._slices[workload.key] = None
        elif self._rules.by_submission:
            insort(self._tickets, _ticket_of(workload))

    def remove(self, workload: Pending, *, parked: bool) -> None:
        super().remove(workload, parked=parked)
        self._told(workload)
        if workload.shape.replaces:
            del self._slices[workload.key]
        elif self._rules.by_submission:
            del self._tickets[bisect_left(self._tickets, _ticket_of(workload))]

    def hold_on(self, workload: Pending) -> Hold | None:
        rules, queue = self._rules, self._queue
        if (hold := rules.hold(workload, queue)) or workload.shape.replaces:
            return hold
        if rules.by_submission:
            behind = bool(self._tickets) and self._tickets[0] < _ticket_of(workload)
            behind = behind or queue.policies.awaited.get(self.name, math.inf) < workload.submitted_at
        else:
            leader = self.leaders[0]
            behind = queue.strict and leader < place_of(workload) and bool(rules.hold(self._at(leader[3]), queue))
        return OutOfTurn(self.name) if behind else None

    def front(self) -> Place | None:
        is_parked = self._queue.line.is_parked
        return next((place_of(each) for each in self.let_through() if not is_parked(each.shape)), None)

    def contenders(self, entries: Mapping[str, Entry], wanted: Callable[[Shape], bool]) -> Iterator[Entry]:
        for each in self.let_through():
            if wanted(each.shape):
                yield from [entries[each.key]] if self._rules.by_submission else self._ever_shorter(each.shape, entries)

    def let_through(self) -> Iterator[Pending]:
        """The first of each shape that is not held, in the order of the line."""
        keys: Iterable[str] = (place[3] for place in self.leaders)
        if self._rules.by_submission or self._rules.is_full(self.name, self._queue):
            few = [*self._slices, *(ticket[3] for ticket in self._tickets[:1])]
            keys = sorted(few, key=lambda key: place_of(self._at(key)))
        return (workload for workload in map(self._at, keys) if self.hold_on(workload) is None)

    def may_tell(self, workload: Pending) -> None:
        self._untold.setdefault(workload.shape, {})[workload.key] = None

    def newly_held(self) -> Iterator[tuple[Entry, Hold]]:
        for keys in list(self._untold.values()):
            if self._rules.by_submission or self.hold_on(self._at(next(iter(keys)))):  # else one speaks for all
                for entry in [self._entries[key] for key in keys]:
                    if hold := self.hold_on(entry.workload):
                        self._told(entry.workload)
                        yield entry, hold

    def _told(self, workload: Pending) -> None:
        if (keys := self._untold.get(workload.shape)) is not None:
            keys.pop(workload.key, None)
            if not keys:
                del self._untold[workload.shape]

    def _at(self, key: str) -> Pending:
        return self._entries[key].workload
