"""When a waiting Workload will start: a private copy of its cohort tree is run forward on a virtual clock."""

import math
from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from pykueue.scheduler.budgets import NotCovered
from pykueue.scheduler.decisions import Decision, Obstacle, Reserve, Wait, WaitReason
from pykueue.scheduler.engine import Scheduler
from pykueue.scheduler.records import Pending, Pod, PodSet, Reserved, Shape
from pykueue.scheduler.virtual import VirtualCluster

MOST_STEPS = 15_000
"""A step is about the work of trying one head."""
_PUTS_PER_PAUSE = 100


@dataclass(frozen=True, slots=True)
class Starts:
    """The time at which the Workload starts, and what that rests on."""

    at: float
    assumptions: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Unknown:
    reason: str


@dataclass(frozen=True, slots=True)
class Never:
    """The Workload would not start even if it were alone."""

    reason: WaitReason
    obstacles: tuple[Obstacle, ...]


Estimate = Starts | Unknown | Never


def estimate(
    scheduler: Scheduler, workload: Pending, now: float, *, most_steps: int = MOST_STEPS
) -> Generator[tuple[()], None, Estimate]:
    """A generator that returns the estimate, and yields wherever its caller may pause.

    Only this call reads `scheduler`, in which `workload` need not be.
    """
    queue = scheduler.cluster_queue(workload.cluster_queue)
    if queue is None or not queue.active or queue.tree.fault:
        return _at_once(Unknown("Its ClusterQueue is not active"))
    if workload.ineligible or workload.check_failed or workload.shape.invalid:
        return _at_once(Unknown("It is not in line, as something other than quota holds it back"))
    running = [each.shrunk() for member in queue.tree.queues for each in member.running.values() if not each.evicted]
    waiting = [entry.workload for member in queue.tree.queues for entry in member.pending.entries.values()]
    return _Forecast(scheduler.fork(queue.tree), workload, now).estimate(running, waiting, most_steps)


def _at_once(answer: Estimate) -> Generator[tuple[()], None, Estimate]:
    yield ()
    return answer


class _Forecast(VirtualCluster):
    """A virtual cluster in which nothing arrives, and which runs until one Workload, the target, starts."""

    def __init__(self, scheduler: Scheduler, target: Pending, now: float) -> None:
        super().__init__(scheduler, now)
        self._target = target
        self._is_held = False
        self._unlimited: set[str] = set()
        self._has_preempted = self._has_predicted = False

    def estimate(
        self, running: list[Reserved], waiting: list[Pending], steps: int
    ) -> Generator[tuple[()], None, Estimate]:
        if never := self._try_alone():
            return never
        yield from self._load(running, waiting)
        queues = self.scheduler.hierarchy.queues
        backfills = any(queue.policy.backfill for queue in queues.values())
        # A backfill cycle looks at all that run, and at each kind that waits.
        overhead = (len(running) + len({(each.shape, each.time_limit) for each in waiting})) // 25 if backfills else 0
        for decisions in self.run():
            if decisions is None:
                steps -= 1
                yield ()
            elif any(isinstance(each, Reserve) and each.key == self._target.key for each in decisions):
                return Starts(self.now, tuple(self._assumptions()))
            elif (steps := steps - overhead) <= 0:
                return Unknown("Too many Workloads are ahead of it to play them all forward")
        if isinstance(hold := queues[self._target.cluster_queue].pending.limit_on(self._target), NotCovered):
            return Unknown(f"Budget {hold.budget} will not cover it, unless that is raised")
        if self._is_held:
            return Unknown("It would run into a Reservation whenever it started, unless its time limit were shorter")
        if self._unlimited:
            return Unknown("It waits for Workloads that have no time limit")
        return Unknown("It waits behind a Workload that cannot start, or for nodes that others use")

    def carry_out(self, decision: Decision) -> None:
        if isinstance(decision, Wait) and decision.key == self._target.key:
            self._is_held = decision.reason is WaitReason.HELD_BY_RESERVATION
        super().carry_out(decision)

    def start(self, workload: Reserved, until: float) -> None:
        ranker = self.scheduler.hierarchy.queues[workload.cluster_queue].pending.ranker
        predicted = workload.since + ranker.run_time(workload.user or workload.local_queue, until - workload.since)
        if self.now < predicted < until:  # one that has outlasted its prediction runs to its limit
            until, self._has_predicted = predicted, True
        super().start(replace(workload, pending_placement=None), until)
        if until == math.inf:
            self._unlimited.add(workload.key)

    def evict(self, victim: Reserved) -> None:
        self._has_preempted = True
        self._unlimited.discard(victim.key)
        left = None if victim.ends_by == math.inf else max(1, int(victim.ends_by - self.now))
        self.requeue(replace(self.submitted.get(victim.key) or as_waiting(victim), time_limit=left, ran_for=0))

    def _try_alone(self) -> Never | None:
        self.scheduler.put(self._target, self.now)
        decisions = self.scheduler.settle(self.now)
        self.scheduler.remove(self._target.key, self.now)
        last = decisions[-1] if decisions else None
        return Never(last.reason, last.obstacles) if isinstance(last, Wait) and last.reason.traits.permanent else None

    def _load(self, running: list[Reserved], waiting: list[Pending]) -> Iterator[tuple[()]]:
        pending = {each.key: each for each in (*waiting, self._target) if not each.ineligible}
        workloads: list[Reserved | Pending] = [*running, *pending.values()]
        for count, workload in enumerate(workloads, 1):
            if isinstance(workload, Reserved):
                self.start(workload, workload.ends_by)
            else:
                self.submit(workload)
            if count % _PUTS_PER_PAUSE == 0:
                yield ()

    def _assumptions(self) -> Iterator[str]:
        queue = self.scheduler.hierarchy.queues[self._target.cluster_queue]
        yield "No other Workload arrives, and no quota or policy changes"
        if self._has_predicted:
            yield "Each Workload runs as long as its user's recent jobs suggest, so the start may be later"
        else:
            yield "Each Workload runs until its time limit"
        if self._unlimited:
            yield "Those without a time limit keep running"
        if self._has_preempted:
            yield "Preempted Workloads stop as soon as any notice is over"
        if queue.spec.admission_checks_strategy:
            yield "Admission checks pass at once"
        if self.scheduler.policy.block_admission:
            yield "Pods are ready at once"
        if queue.pending.per_local_queue:
            yield "The LocalQueues' past usage does not fade"


def as_waiting(victim: Reserved) -> Pending:
    """A pending record for a victim whose pod sets are not known: one pod that needs all that it had."""
    requests: Counter[str] = Counter()
    for pair, amount in victim.usage.items():
        requests[pair.resource] += amount
    pod_set = PodSet("main", Pod(tuple(requests.items())), 1, 1)
    identity = victim.key, victim.uid, victim.cluster_queue, victim.local_queue, victim.queued_at
    return Pending(*identity, Shape(victim.priority, (pod_set,)), submitted_at=victim.queued_at, user=victim.user)
