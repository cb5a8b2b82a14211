"""When a waiting Workload will start: its tree is played forward in a private copy of the scheduler."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush

from msgspec.structs import replace

from pykueue.scheduler.decisions import Decision, Obstacle, Preempt, Reserve, Wait, WaitReason
from pykueue.scheduler.engine import Scheduler
from pykueue.scheduler.forking import fork_empty
from pykueue.scheduler.records import Pending, Pod, PodSet, Reserved, Shape

MOST_STEPS = 15_000
"""A step is about the work of trying one head."""
_PUTS_PER_PAUSE = 100
_LASTING = {
    WaitReason.EXCEEDS_MAX_QUOTA,
    WaitReason.EXCEEDS_LOCAL_QUEUE_LIMIT,
    WaitReason.NO_MATCHING_FLAVOR,
    WaitReason.TOPOLOGY_PLACEMENT_FAILED,
}


@dataclass(frozen=True, slots=True)
class Starts:
    at: float
    assumptions: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Unknown:
    reason: str


@dataclass(frozen=True, slots=True)
class Never:
    """It would not start even if it were alone."""

    reason: WaitReason
    obstacles: tuple[Obstacle, ...]


Estimate = Starts | Unknown | Never


def estimate(
    scheduler: Scheduler, workload: Pending, now: float, *, most_steps: int = MOST_STEPS
) -> Generator[tuple[()], None, Estimate]:
    """The call reads `scheduler`, in which `workload` need not be. Iterating does not, and each item is a pause."""
    queue = scheduler.cluster_queue(workload.cluster_queue)
    if queue is None or not queue.active or queue.tree.fault:
        return _at_once(Unknown("Its ClusterQueue is not active"))
    if workload.ineligible or workload.check_failed or workload.shape.invalid:
        return _at_once(Unknown("It is not in line, as something other than quota holds it back"))
    running = [each for member in queue.tree.queues for each in member.running.values() if not each.evicted]
    waiting = [entry.workload for member in queue.tree.queues for entry in member.pending.entries.values()]
    return _Play(fork_empty(scheduler, queue.tree), workload, now, most_steps).run(running, waiting)


def _at_once(answer: Estimate) -> Generator[tuple[()], None, Estimate]:
    yield ()
    return answer


class _Play:
    def __init__(self, scheduler: Scheduler, target: Pending, now: float, steps: int) -> None:
        self._scheduler, self._target, self._now, self._steps = scheduler, target, now, steps
        self._waiting: dict[str, Pending] = {}
        self._ends: list[tuple[float, str]] = []
        self._unlimited: set[str] = set()
        self._has_preempted = False

    def run(self, running: list[Reserved], waiting: list[Pending]) -> Generator[tuple[()], None, Estimate]:
        if never := self._try_alone():
            return never
        yield from self._load(running, waiting)
        scheduler = self._scheduler
        backfills = any(queue.policy.backfill for queue in scheduler.hierarchy.queues.values())
        # A backfill cycle looks at all that run, and at each kind that waits.
        overhead = (len(running) + len({(each.shape, each.time_limit) for each in waiting})) // 25 if backfills else 0
        while self._steps > 0:
            decisions = None
            for decisions in scheduler.cycle(self._now):  # noqa: B007 (the last item counts)
                self._steps -= 1
                yield ()
            self._steps -= overhead
            if decisions is None:
                if not self._advance():
                    return self._stuck()
            elif self._carry_out(decisions):
                return Starts(self._now, tuple(self._assumptions()))
        return Unknown("Too many Workloads are ahead of it to play them all forward")

    def _try_alone(self) -> Never | None:
        self._scheduler.put(self._target, self._now)
        decisions = self._scheduler.settle(self._now)
        self._scheduler.remove(self._target.key, self._now)
        last = decisions[-1] if decisions else None
        return Never(last.reason, last.obstacles) if isinstance(last, Wait) and last.reason in _LASTING else None

    def _load(self, running: list[Reserved], waiting: list[Pending]) -> Iterator[tuple[()]]:
        self._waiting = {each.key: each for each in (*waiting, self._target) if not each.ineligible}
        workloads: list[Reserved | Pending] = [*running, *self._waiting.values()]
        for count, workload in enumerate(workloads, 1):
            if isinstance(workload, Reserved):
                self._start(workload)
            else:
                self._scheduler.put(workload, self._now)
            if count % _PUTS_PER_PAUSE == 0:
                yield ()

    def _carry_out(self, decisions: Sequence[Decision]) -> bool:
        """Returns whether the target is among those that start."""
        for decision in decisions:
            record = self._scheduler.get(decision.key)
            if isinstance(decision, Reserve) and decision.key == self._target.key:
                return True
            if isinstance(decision, Reserve) and isinstance(record, Reserved):
                self._start(record)
            elif isinstance(decision, Preempt) and isinstance(record, Reserved):
                self._requeue(record)
        return False

    def _start(self, workload: Reserved) -> None:
        self._scheduler.put(replace(workload, admitted=True, pods_ready=True, pending_placement=None), self._now)
        if workload.ends_by < math.inf:
            heappush(self._ends, (workload.ends_by, workload.key))
        else:
            self._unlimited.add(workload.key)

    def _requeue(self, victim: Reserved) -> None:
        self._has_preempted = True
        self._unlimited.discard(victim.key)
        left = None if victim.ends_by == math.inf else max(1, int(victim.ends_by - self._now))
        waiting = self._waiting.get(victim.key) or as_waiting(victim)
        self._scheduler.put(replace(waiting, preempted=True, preempting=False, time_limit=left, ran_for=0), self._now)

    def _advance(self) -> bool:
        """Go to the next time at which anything happens, if there is one."""
        at = min(self._ends[0][0] if self._ends else math.inf, self._scheduler.next_wake)
        if at == math.inf:
            return False
        self._now = max(self._now, at)
        while self._ends and self._ends[0][0] <= self._now:
            ends_by, key = heappop(self._ends)
            if isinstance(record := self._scheduler.get(key), Reserved) and record.ends_by == ends_by:
                self._scheduler.remove(key, self._now)
        return True

    def _stuck(self) -> Unknown:
        if self._unlimited:
            return Unknown("It waits for Workloads that have no time limit")
        return Unknown("It waits behind a Workload that cannot start, or for nodes that others use")

    def _assumptions(self) -> Iterator[str]:
        queue = self._scheduler.hierarchy.queues[self._target.cluster_queue]
        yield "No other Workload arrives, and no quota or policy changes"
        yield "Each Workload runs until its time limit"
        if self._unlimited:
            yield "Those without a time limit keep running"
        if self._has_preempted:
            yield "Preempted Workloads stop at once"
        if queue.spec.admission_checks_strategy:
            yield "Admission checks pass at once"
        if self._scheduler.policy.block_admission:
            yield "Pods are ready at once"
        if queue.pending.per_local_queue:
            yield "The LocalQueues' past usage does not fade"


def as_waiting(victim: Reserved) -> Pending:
    """Its pod sets are not on record, so it comes back as one pod that needs what it had."""
    requests: Counter[str] = Counter()
    for pair, amount in victim.usage.items():
        requests[pair.resource] += amount
    pod_set = PodSet("main", Pod(tuple(requests.items())), 1, 1)
    identity = victim.key, victim.uid, victim.cluster_queue, victim.local_queue, victim.queued_at
    return Pending(*identity, Shape(victim.priority, (pod_set,)), submitted_at=victim.queued_at)
