"""The virtual clock. It jumps from one event to the next, and at each lets the scheduler decide all that it can."""

from __future__ import annotations

import heapq
import math
from collections import deque
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from pykueue.queueing.messages import why_waiting
from pykueue.scheduler import Pending, Preempt, Reserve, Reserved, Wait
from pykueue.scheduler.decisions import LOCAL_REASONS
from pykueue.simulator.cluster import Cluster
from pykueue.simulator.outcomes import Outcome, Run

Progress = Callable[[int], None]
"""Is given the number of jobs that have ended so far."""

_BLOCKED = "It waits behind a job that can never start"


class Playback:
    """Fills in `outcomes`. In the scheduler, a job goes by its position in them."""

    def __init__(self, cluster: Cluster, outcomes: Sequence[Outcome]) -> None:
        self._cluster, self._scheduler, self._outcomes = cluster, cluster.scheduler, outcomes
        self._arrivals = deque(sorted((outcome.job.submit, number) for number, outcome in enumerate(outcomes)))
        self._ends: list[tuple[float, int]] = []
        self._records: dict[str, Pending] = {}
        self._waits: dict[str, Wait] = {}
        self._ended = 0

    def play(self, progress: Progress) -> None:
        decay = self._scheduler.policy.usage_decay
        sample_at = 0.0 if decay else math.inf
        while (now := self._next_event()) < math.inf:
            if decay and sample_at <= now:
                # With nobody there, one sample at the end of the gap gives what all those within it would.
                now = sample_at if self._records else now - (now - sample_at) % decay.interval
                self._cluster.sample_usage(now)
                sample_at = now + decay.interval
            self._take_in(now)
            self._decide(now)
            progress(self._ended)
        self._explain_the_stuck()

    def _next_event(self) -> float:
        arrival = self._arrivals[0][0] if self._arrivals else math.inf
        return min(arrival, self._ends[0][0] if self._ends else math.inf, self._scheduler.next_wake)

    def _take_in(self, now: float) -> None:
        freed = set()
        while self._ends and self._ends[0][0] <= now:
            number = heapq.heappop(self._ends)[1]
            self._end(number, now)
            freed.add(self._outcomes[number].cluster_queue)
        while self._arrivals and self._arrivals[0][0] <= now:
            self._submit(self._arrivals.popleft()[1], now)
            while freed:  # or a newcomer would be tried before the parked, and take what has just come free
                self._cluster.wake(freed.pop())

    def _submit(self, number: int, now: float) -> None:
        outcome = self._outcomes[number]
        record, outcome.reason = self._cluster.entrant(outcome.job, outcome.local_queue)
        if record is not None:
            key = f"{number:09}"  # also its UID, so that ties go in the order of the file
            self._queue(replace(record, key=key, uid=key, queued_at=now, submitted_at=now), outcome, now)

    def _queue(self, record: Pending, outcome: Outcome, now: float) -> None:
        record = replace(record, time_limit=outcome.time_limit, ran_for=int(outcome.ran), preempted=bool(outcome.runs))
        self._records[record.key] = record
        self._scheduler.put(record, now)

    def _decide(self, now: float) -> None:
        while decisions := self._scheduler.settle(now):
            for decision in decisions:
                if isinstance(decision, Wait):
                    self._waits[decision.key] = decision
                elif isinstance(decision, Reserve):
                    self._start(decision, now)
                elif isinstance(decision, Preempt):
                    self._evict(decision, now)

    def _start(self, decision: Reserve, now: float) -> None:
        outcome, record = self._outcomes[int(decision.key)], self._scheduler.get(decision.key)
        assert isinstance(record, Reserved)
        if self._scheduler.policy.usage_decay or self._scheduler.policy.block_admission:  # nothing else asks
            self._scheduler.put(replace(record, admitted=True, pods_ready=True), now)
        outcome.time_limit = outcome.time_limit or decision.default_time_limit
        end = now + min(outcome.job.duration + outcome.lost, outcome.time_limit or math.inf) - outcome.ran
        outcome.runs.append(Run(now, end, decision.grants[0].pods, record.usage))
        heapq.heappush(self._ends, (end, int(decision.key)))

    def _evict(self, decision: Preempt, now: float) -> None:
        outcome = self._outcomes[int(decision.key)]
        run, checkpoint = outcome.runs[-1], outcome.job.checkpoint
        self._ends.remove((run.end, int(decision.key)))
        heapq.heapify(self._ends)
        run.end, run.eviction = now, decision.reason.value
        run.lost_seconds = (now - run.start) % (checkpoint or math.inf)
        self._queue(self._records[decision.key], outcome, now)

    def _end(self, number: int, now: float) -> None:
        outcome, key = self._outcomes[number], f"{number:09}"
        needed = outcome.job.duration + outcome.lost
        outcome.state = "TimedOut" if needed > (outcome.time_limit or math.inf) else "Finished"
        self._scheduler.remove(key, now)
        del self._records[key]
        self._waits.pop(key, None)
        self._ended += 1

    def _explain_the_stuck(self) -> None:
        """Of the jobs that a ClusterQueue turns away, only one of each shape is told why."""
        kinds = {key: (record.cluster_queue, record.shape) for key, record in self._records.items()}
        shared = {kinds[key]: wait for key, wait in self._waits.items() if wait.reason not in LOCAL_REASONS}
        for key, kind in kinds.items():
            outcome, wait = self._outcomes[int(key)], self._waits.get(key) or shared.get(kind)
            outcome.reason = outcome.reason or (why_waiting(wait) if wait else _BLOCKED)
