"""Running the real scheduler on a private copy of one tree, to see what becomes of one Workload."""

import copy
import dataclasses
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import takewhile
from typing import TypeVar

from msgspec.structs import replace

from pykueue.explain.changes import Change
from pykueue.scheduler.assignment.attempt import attempt
from pykueue.scheduler.assignment.flavors import Assignment, FlavorAssigner
from pykueue.scheduler.backfill import ceiling_for
from pykueue.scheduler.decisions import Decision, GiveNotice, LimitReached, Preempt, Shrink, Wait
from pykueue.scheduler.engine import Scheduler
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Tree
from pykueue.scheduler.records import Pending, Reserved, queue_key
from pykueue.scheduler.run_queue import MAX_REQUEUE_DELAY
from pykueue.scheduler.virtual import VirtualCluster

MAX_ALIKE = 20
"""The most pending Workloads of one shape and LocalQueue that take part in a trial."""
MAX_PARTICIPANTS = 200
"""The most that take part from the Workload's own ClusterQueue. As many again come from the rest of the tree."""
_MAX_ROUNDS = 5
"""How often a trial waits for victims to stop."""


Result = TypeVar("Result")


class Pace:
    """How trials share their process with other work. This one has it to itself."""

    def pause(self) -> None:
        """Called after each small step. It may wait, or raise to end the trials."""

    def read(self, live: Callable[[], Result]) -> Result:
        """Call a function that reads live state."""
        return live()


UNHURRIED = Pace()


class Trial(VirtualCluster):
    """One run of a private scheduler, and what became in it of the Workload that is asked about."""

    def __init__(self, scheduler: Scheduler, workload: Pending, now: float, pace: Pace) -> None:
        super().__init__(scheduler, now)
        self.pace = pace
        self.workload = workload
        """With the trial's changes made."""
        self.admitted = False
        self.wait: Wait | None = None
        """Its last reason for waiting. None if its turn never came."""
        self.awaited: tuple[Reserved, ...] = ()
        """The Workloads that had to stop or shrink first."""
        self.preempts = 0

    def run_until_admitted(self, requeued: Callable[[str], Pending], stopping: float) -> None:
        """Victims take `stopping` seconds to stop, and come back as `requeued` says. Nothing else ends."""
        for _ in range(_MAX_ROUNDS):
            self._settle()
            if isinstance(self.scheduler.get(self.workload.key), Reserved):
                self.scheduler.put(self.workload, self.now)  # so that the trial shows the room that it took
                self.admitted = True
                return
            running = (each for queue in self.queue.tree.queues for each in queue.running.values())
            notified = self.queue.tree.notified  # a Reservation's victims run on for as long as they may
            leaving = [each for each in running if each.evicted or (each.is_giving_way and each.key not in notified)]
            if not leaving and self.scheduler.next_wake > self.now + MAX_REQUEUE_DELAY:
                return
            self.awaited += tuple(leaving)
            self.now += stopping if leaving else MAX_REQUEUE_DELAY
            for victim in leaving:
                if victim.evicted or victim.notice_until < math.inf:
                    self.requeue(requeued(victim.key))
                else:
                    self.shrink(victim)

    def _settle(self) -> None:
        """`decide`, with a pause wherever the scheduler has one."""
        while True:
            decisions = None
            for decisions in self.scheduler.cycle(self.now):  # noqa: B007 (the last item counts)
                self.pace.pause()
            if decisions is None:
                return
            for decision in decisions:
                self.carry_out(decision)

    def carry_out(self, decision: Decision) -> None:
        """Only take note: a trial ends at quota reservation, before anything would start."""
        if isinstance(decision, Wait) and decision.key == self.workload.key:
            self.wait = decision
        self.preempts += isinstance(decision, Preempt | GiveNotice | Shrink) and decision.preemptor == self.workload.key

    @property
    def queue(self) -> ClusterQueueState:
        return queue_of(self.scheduler, self.workload)

    @cached_property
    def assignment(self) -> Assignment:
        return self.attempt(self.workload)

    @property
    def hold(self) -> LimitReached | None:
        return self.queue.pending.limit_on(self.workload)

    @cached_property
    def ahead(self) -> list[Pending]:
        line = self.queue.in_order(self.workload)
        return [each for each in takewhile(lambda each: each.key != self.workload.key, line) if not each.ineligible]

    def attempt(self, workload: Pending) -> Assignment:
        return attempt_now(self.scheduler, workload, self.now)


class WhatIf:
    """A snapshot of one Workload's cohort tree, from which any number of trials can be run.

    It owns a copy of the tree with its running Workloads, and a sample of the pending ones, the participants.
    Only the constructor reads the live scheduler, which must be between cycles. It leaves all that it can for later.
    """

    def __init__(
        self,
        scheduler: Scheduler,
        workload: Pending,
        now: float,
        requeue: Callable[[Reserved], Pending],
        pace: Pace = UNHURRIED,
    ) -> None:
        """`requeue` says how a running Workload would wait after an eviction, which its own record does not."""
        queue = queue_of(scheduler, workload)
        self.workload, self.now, self.pace = workload, now, pace
        self.line = queue.in_order(workload)
        self._empty = scheduler.fork(queue.tree, dataclasses.replace(scheduler.policy, block_admission=False))
        self.work = 0
        """How many Workloads all trials so far have had in them."""
        self._neighbours = [each.in_order() for each in queue.tree.queues if each is not queue and each.pending.entries]
        self._running = {key: each for member in queue.tree.queues for key, each in member.running.items()}
        self._claims, self._is_queued = copy.deepcopy(queue.tree.claims), scheduler.get(workload.key) is not None
        self._requeue = requeue
        self._participants: list[Pending] = []
        self._left_out: list[tuple[Pending, str]] = []
        """For each shape that was cut short: the first Workload left out, and the key of the last that takes part."""
        self._requeued: dict[str, Pending] = {}

    @cached_property
    def scheduler(self) -> Scheduler:
        """The copy of the tree with its running Workloads. Making it also chooses the participants."""
        self._choose_participants(self.line, MAX_PARTICIPANTS)
        for line in self._neighbours:
            self._choose_participants(line, max(MAX_PARTICIPANTS // len(self._neighbours), 1))
        self._requeued = {each.key: each for each in self._participants}
        return _filled(self._empty, self._running.values(), self.now, self.pace)

    def run(self, changes: Sequence[Change] = ()) -> Trial:
        """A trial with these changes, in which nothing waits for pods to be ready.

        Who gets what evicted Workloads free can depend on whether they outlast `MAX_REQUEUE_DELAY`, so both are tried.
        """
        trial = self._run(changes, stopping=MAX_REQUEUE_DELAY)
        if trial.admitted and trial.awaited:
            trial.admitted = self._run(changes, stopping=0).admitted
        return trial

    def _run(self, changes: Sequence[Change], stopping: float) -> Trial:
        trial = self._set_up(changes)
        trial.run_until_admitted(self._as_requeued, stopping)
        trial.admitted = trial.admitted and self._is_conclusive(trial, changes)
        return trial

    def _as_requeued(self, key: str) -> Pending:
        if key not in self._requeued:
            self._requeued[key] = self.pace.read(partial(self._requeue, self._running[key]))
        return self._requeued[key]

    def _set_up(self, changes: Sequence[Change]) -> Trial:
        tree = queue_of(self.scheduler, self.workload).tree
        scheduler, now = fork_running(self.scheduler, tree, self.now, self.pace), self.now
        self.work += len(self._participants) + sum(len(queue.running) for queue in tree.queues)
        workload = replace(self.workload, stale_reason=True)
        for change in changes:
            workload = change.apply(scheduler, workload, now)
        _filled(scheduler, (*self._participants, workload), now, self.pace).rebuild()
        tree = queue_of(scheduler, workload).tree
        if self._is_queued and workload.priority == self.workload.priority and not any(c.makes_room for c in changes):
            tree.claims.copy_evictions(self._claims)  # they are not repeated until something arrives or changes
        for queue in tree.queues:
            tree.claims.take_over(self._claims, queue.name, queue.pending.entries)
        return Trial(scheduler, workload, now, self.pace)

    def _choose_participants(self, line: list[Pending], most: int) -> None:
        alike: defaultdict[object, list[Pending]] = defaultdict(list)
        for each in line:
            self.pace.pause()
            if each.key != self.workload.key and not each.ineligible:
                alike[each.shape, each.local_queue].append(each)
        for group in alike.values():
            taken = group[: min(MAX_ALIKE, most)]
            self._participants += taken
            most -= len(taken)
            if len(taken) < len(group) and line is self.line:
                self._left_out.append((group[len(taken)], taken[-1].key if taken else ""))

    def _is_conclusive(self, trial: Trial, changes: Sequence[Change]) -> bool:
        """Whether the admission owes nothing to luck, or to the Workloads that were left out."""
        makes_room, shape, queue = any(change.makes_room for change in changes), trial.workload.shape, trial.queue
        rivals = {each.shape: each for each in trial.ahead if not queue.pending.limit_on(each)}
        if makes_room and any(trial.attempt(each).fits for each in rivals.values()):
            return False
        if not makes_room and shape != self.workload.shape and not (queue.strict or queue.policy.backfill):
            others = (entry.workload for key, entry in queue.pending.entries.items() if key != trial.workload.key)
            if trial.preempts and any(each.shape == shape for each in others):
                return False  # it would join a shape that is parked, and not be tried until something wakes that
        return not any(
            isinstance(trial.scheduler.get(stand_in), Reserved) if stand_in else makes_room
            for first, stand_in in self._left_out
            if queue_key(first) < queue_key(queue.pending.ranked(trial.workload))
        )


def fork_running(scheduler: Scheduler, tree: Tree, now: float, pace: Pace) -> Scheduler:
    """A private copy of the tree with its running Workloads, but none that wait."""
    return _filled(scheduler.fork(tree), (each for queue in tree.queues for each in queue.running.values()), now, pace)


def _filled(scheduler: Scheduler, workloads: Iterable[Pending | Reserved], now: float, pace: Pace) -> Scheduler:
    for workload in workloads:
        scheduler.put(workload, now)
        pace.pause()
    return scheduler


def attempt_now(scheduler: Scheduler, workload: Pending, now: float) -> Assignment:
    """The assignment that a Workload would get if it were tried now, out of turn."""
    queue, scheduler.context.now = queue_of(scheduler, workload), now
    allowed = workload if queue.pending.limit_on(workload) else queue.limits.trimmed(workload)
    return attempt(FlavorAssigner(scheduler.context, allowed, queue, ceiling=ceiling_for(queue, workload, now)))


def queue_of(scheduler: Scheduler, workload: Pending) -> ClusterQueueState:
    queue = scheduler.cluster_queue(workload.cluster_queue)
    assert queue is not None
    return queue
