"""Aging and smallest first: what a ClusterQueue's policy makes of a Workload's place in line."""

import math
from bisect import bisect_left, insort
from collections.abc import Mapping

from msgspec.structs import replace

from pykueue.api.policies import ClusterQueuePolicySpec
from pykueue.scheduler.queue.prediction import RunHistory
from pykueue.scheduler.records import HOUR, Pending, Ranking, needs_of

_NO_LIMIT = 1e30
"""Stands for the run time of a job without a limit, so that such jobs go last, and by size among themselves."""


class Ranker:
    """Gives the waiting Workloads of one ClusterQueue their `Ranking`. It owns their deadlines, and the past runs.

    A ranking is fixed, but for one change when the Workload becomes overdue.
    """

    def __init__(self) -> None:
        self.history = RunHistory()
        self.overdue: dict[str, None] = {}
        """The keys of the Workloads that have waited for longer than the policy's `overdueAfterSeconds`."""
        self.is_on = False
        self._aging, self._by_size, self._overdue_after, self._recent = 0.0, False, math.inf, 0
        self._capacity: Mapping[str, int] = {}
        self._deadlines: list[tuple[float, str]] = []
        """Sorted, for the Workloads that are not overdue yet."""
        self._now = -math.inf

    def configure(self, policy: ClusterQueuePolicySpec, capacity: Mapping[str, int]) -> bool:
        """Take in the policy and the quota of each resource. Returns whether every Workload must be ranked anew."""
        before = self._settings
        self._aging = policy.aging.priority_per_hour if policy.aging else 0
        self._by_size = policy.order.by == "SmallestFirst"
        self._overdue_after = policy.order.overdue_after_seconds if self._aging or self._by_size else math.inf
        self._recent = policy.prediction.recent_jobs if policy.prediction else 0
        self._capacity = capacity if self._by_size else {}
        self.is_on = bool(self._aging or self._by_size or self._recent)
        if changed := self._settings != before:
            self._deadlines, self.overdue = [], {}
        return changed

    @property
    def _settings(self) -> object:
        return self._aging, self._by_size, self._overdue_after, self._recent, self._capacity

    def ranked(self, workload: Pending, time_left: float) -> Pending:
        """The record with its ranking, or with none if the policy leaves the order alone."""
        if not self.is_on:
            return replace(workload, ranking=None) if workload.ranking else workload
        seconds = self.run_time(workload.user or workload.local_queue, time_left, workload.queued_at)
        size, arrival = 0.0, _waiting_since(workload)
        if self._by_size and self._now < arrival + self._overdue_after:
            needs, run = needs_of(workload.shape), min(seconds, _NO_LIMIT)
            size = max((needs.get(name, 0) * run / quota for name, quota in self._capacity.items() if quota), default=0)
            arrival += min(size, self._overdue_after)  # aging leaves no ties for the size to break
        elif self._by_size:
            size = -1
        rank = (self._aging * arrival - workload.priority * HOUR) / HOUR  # divided last, so that ties are exact
        return replace(workload, ranking=Ranking(rank, size, self._aging, seconds))

    def run_time(self, user: str, time_left: float, as_of: float = math.inf) -> float:
        """The seconds that a job is expected to run: its limit, unless the policy asks for predictions."""
        return self.history.predict(user, time_left, self._recent, as_of) if self._recent else time_left

    # Deadlines

    def track(self, workload: Pending) -> None:
        if (deadline := _waiting_since(workload) + self._overdue_after) <= self._now:
            self.overdue[workload.key] = None
        elif deadline < math.inf:
            insort(self._deadlines, (deadline, workload.key))

    def forget(self, workload: Pending) -> None:
        self.overdue.pop(workload.key, None)
        item = _waiting_since(workload) + self._overdue_after, workload.key
        at = bisect_left(self._deadlines, item)
        if self._deadlines[at : at + 1] == [item]:
            del self._deadlines[at]

    @property
    def next_deadline(self) -> float:
        return self._deadlines[0][0] if self._deadlines else math.inf

    def advance(self, now: float) -> list[str]:
        """Move the clock. Returns the keys of the Workloads that have become overdue."""
        self._now = max(self._now, now)
        end = bisect_left(self._deadlines, True, key=lambda each: each[0] > self._now)
        due, self._deadlines[:end] = [key for _, key in self._deadlines[:end]], []
        return due


def _waiting_since(workload: Pending) -> float:
    """Its arrival, put off by the time for which it ran before it was evicted."""
    return max(workload.queued_at, workload.submitted_at + workload.ran_for) if workload.ran_for else workload.queued_at
