"""The one driver of a scheduler on a virtual clock, for the simulator, estimates, what-ifs, tests and benchmarks."""

from __future__ import annotations

import math
from collections.abc import Iterator
from heapq import heappop, heappush

from msgspec.structs import replace

from pykueue.scheduler.calendar.timetable import HORIZON
from pykueue.scheduler.decisions import Decision, Displace, Preempt, Reserve, Shrink
from pykueue.scheduler.engine import Scheduler
from pykueue.scheduler.records import Pending, Reserved

_TWO_YEARS = 2 * 366 * 86400
"""In which a Budget of any period renews twice."""


class VirtualCluster:
    """A stand-in for the controller and the cluster, which carries out a scheduler's decisions in memory.

    It owns the clock, the record with which each Workload was submitted, and the time at which each will end.
    Unless a subclass says otherwise, admission checks pass, pods start and victims stop at once, and a Workload runs
    until its time limit.
    """

    def __init__(self, scheduler: Scheduler, now: float) -> None:
        self.scheduler, self.now = scheduler, now
        self.submitted: dict[str, Pending] = {}
        self._end_of: dict[str, float] = {}
        self._ends: list[tuple[float, str]] = []
        """A heap. An item is stale unless `_end_of` agrees with it."""
        self._freed: set[str] = set()
        """The ClusterQueues in which `advance` has just ended a Workload."""
        self._busy_at = now
        """When anything but the calendar was last to come."""
        self._expected_at = now
        """The last event at which a Workload was yet to end or to arrive."""

    # Events

    def submit(self, workload: Pending) -> None:
        """Queue a new Workload. Quota that `advance` has just freed is offered to older ones first."""
        self.submitted[workload.key] = workload
        self.scheduler.put(workload, self.now)
        while self._freed:
            self.scheduler.wake(self._freed.pop())  # else a newcomer that heads a StrictFIFO queue would go first

    def start(self, workload: Reserved, until: float) -> None:
        """Admit a Workload that has quota, and have it finish at `until`."""
        self.scheduler.put(self.as_started(workload), self.now)
        if until < math.inf:
            self._end_of[workload.key] = until
            heappush(self._ends, (until, workload.key))

    def finish(self, key: str) -> None:
        """End or withdraw a Workload."""
        self.scheduler.remove(key, self.now)
        self.submitted.pop(key, None)
        self._end_of.pop(key, None)

    def requeue(self, victim: Pending) -> None:
        """Free the quota of a victim whose pods have stopped, and queue it again with this record."""
        self._end_of.pop(victim.key, None)
        self.scheduler.put(replace(victim, preempted=True, preempting=False), self.now)

    # What the cluster makes of a decision

    def carry_out(self, decision: Decision) -> None:
        if isinstance(workload := self.scheduler.get(decision.key), Reserved):
            if isinstance(decision, Reserve):
                self.start(workload, workload.ends_by)
            elif isinstance(decision, Preempt | Displace):
                self.evict(workload)
            elif isinstance(decision, Shrink):
                self.shrink(workload)

    def as_started(self, workload: Reserved) -> Reserved:
        """The record of a Workload once it has started."""
        return replace(workload, admitted=True, pods_ready=True)

    def evict(self, victim: Reserved) -> None:
        self.requeue(self.submitted[victim.key])

    def shrink(self, victim: Reserved) -> None:
        self.scheduler.put(victim.shrunk(), self.now)

    # The clock

    def decide(self) -> list[Decision]:
        """Run the cycles that are due, then carry out their decisions and return them."""
        return self._carry_out_all(self.scheduler.settle(self.now))

    @property
    def next_event(self) -> float:
        """When a Workload next ends or the scheduler next has something to do. Infinite if neither will."""
        while self._ends and self._end_of.get(self._ends[0][1]) != self._ends[0][0]:
            heappop(self._ends)
        return min(self._ends[0][0] if self._ends else math.inf, self.scheduler.next_wake)

    def advance(self, to: float) -> None:
        """Move the clock, which never goes back, and finish the Workloads whose time has come."""
        self.now = to = max(self.now, to)
        while self._ends and self._ends[0][0] <= to:
            at, key = heappop(self._ends)
            if self._end_of.get(key) == at and (workload := self.scheduler.get(key)):
                self._freed.add(workload.cluster_queue)
                self.finish(key)

    def run(self) -> Iterator[list[Decision] | None]:
        """Go from event to event until none is left, and at each decide all that can be decided.

        Yields None at each of the scheduler's pauses, and then the decisions of that cycle, not yet carried out.
        """
        decisions: list[Decision] = []
        while True:
            last = None
            for last in self.scheduler.cycle(self.now):  # noqa: B007 (the last item counts)
                yield None
            decisions += last or ()
            yield list(last or ())
            if last is not None:
                continue
            if self._carry_out_all(decisions):
                decisions = []
            elif (at := self.next_event) < math.inf and not (self._only_repeats(at) or self._only_renews(at)):
                self.advance(at)
            else:
                return

    @property
    def expects_workloads(self) -> bool:
        """Whether a Workload is yet to end or to arrive."""
        return bool(self._end_of)

    def _only_repeats(self, at: float) -> bool:
        """Whether nothing is left but a calendar that repeats, and has shown that it lets nobody start."""
        hierarchy = self.scheduler.hierarchy
        if self.expects_workloads or at != hierarchy.next_change:
            self._busy_at = at
        return at > self._busy_at + HORIZON and at > hierarchy.last_news(self._busy_at) + HORIZON

    def _only_renews(self, at: float) -> bool:
        """Whether nothing is left but Budgets that are spent and renewed for ever, by Workloads that have no end."""
        if self.expects_workloads:
            self._expected_at = at
        return at > self._expected_at + _TWO_YEARS and at == self.scheduler.budgets.next_wake

    def _carry_out_all(self, decisions: list[Decision]) -> list[Decision]:
        self._freed.clear()
        for decision in decisions:
            self.carry_out(decision)
        return decisions
