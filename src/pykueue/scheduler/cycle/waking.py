"""What a wake-up does: it finds the parked Workloads that are worth an attempt, one for each cycle."""

import math
from collections.abc import Iterator
from functools import partial

from pykueue.api.reasons import WaitReason
from pykueue.scheduler import backfill
from pykueue.scheduler.assignment import screening
from pykueue.scheduler.assignment.flavors import Assignment, FlavorAssigner, Nomination
from pykueue.scheduler.assignment.room import Borrowers, Room
from pykueue.scheduler.backfill import min_runtime
from pykueue.scheduler.journal import Paused
from pykueue.scheduler.queue.cluster_queue import MOST_UNPARKED, ClusterQueueState, Context, Tree
from pykueue.scheduler.queue.entry import RUNS_TOO_LONG, PendingEntry
from pykueue.scheduler.queue.index import ORDER, STANDING, KindTree, Lack
from pykueue.scheduler.queue.min_tree import Row, search
from pykueue.scheduler.queue.subqueue import SubQueue
from pykueue.scheduler.records import Pending


def lack_of(head: Nomination) -> Lack:
    """What a head that has failed must wait for."""
    assignment, queue = head.assignment, head.queue
    if assignment.failure is WaitReason.TOPOLOGY_PLACEMENT_FAILED:
        return Lack.UNKNOWN if queue.policy.backfill else Lack.NODES  # with nodes it is the head again, quota or not
    if assignment.failure in RUNS_TOO_LONG:
        return Lack.SLACK
    if assignment.victims:
        return Lack.UNKNOWN
    return Lack.QUOTA if assignment.failure is WaitReason.WAITING_FOR_QUOTA and queue.topology.levels else Lack.ROOM


def put_forward(context: Context, tree: Tree) -> Paused[float]:
    """Choose the candidates among a tree's parked Workloads. Returns when a protection that ruled some out lapses."""
    borrowers, recheck_at = Borrowers(tree), math.inf
    for queue in tree.queues:
        has_unexplained = False
        for subqueue in queue.pending.subqueues.values():
            parked = subqueue.parked
            if not parked.failures:
                parked.explained_for = queue.reason_basis
            elif parked.is_searching and queue.can_admit and not queue.has_preemptor_in_front:
                if parked.index.unfiled or parked.explained_for != queue.reason_basis:
                    yield from screening.file_all(context, queue, parked.index, by_time=False)
                finder = _Search(context, queue, subqueue, borrowers)
                yield from finder.run()
                recheck_at = min(recheck_at, finder.protected_until)
            elif len(parked.index.unfiled) > MOST_UNPARKED:
                yield from screening.file_all(context, queue, parked.index, by_time=False)
            has_unexplained = has_unexplained or (parked.is_awake and not parked.is_searching)
        if has_unexplained and queue.can_admit:
            yield from _explain_next(queue)
    return recheck_at


def _explain_next(queue: ClusterQueueState) -> Iterator[tuple[()]]:
    """Put forward a shape whose reason may be out of date, if nobody else is to be tried."""
    for subqueue in queue.pending.subqueues.values():
        parked = subqueue.parked
        if not parked.is_awake or parked.is_searching:
            continue
        parked.candidate = None
        while parked.unexplained and queue.head() is None:
            first = subqueue.first_of(shape := next(iter(parked.unexplained)))
            if subqueue.limit_on(first.workload) or parked.failures[shape].wait is None:
                subqueue.unpark(shape)  # it is tried when the limit allows
                yield ()
            else:
                parked.candidate = first
        parked.is_awake = bool(parked.unexplained)


class _Search:
    """One search of a sub-queue's index, for the first Workload whose attempt could end differently now."""

    def __init__(self, context: Context, queue: ClusterQueueState, subqueue: SubQueue, borrowers: Borrowers) -> None:
        self._context, self._queue, self._subqueue = context, queue, subqueue
        self._parked = parked = subqueue.parked
        self._may_preempt = parked.outbid < screening.MOST_MISSES
        """If not, the victims are all taken. The next wake-up, which comes when they have stopped, looks again."""
        self._room = Room(context, queue, borrowers, may_preempt=self._may_preempt)
        self._caps_left = subqueue.caps_left()
        self._attempts_ranges = parked.misses >= screening.MOST_MISSES
        self.protected_until = math.inf

    def run(self) -> Iterator[tuple[()]]:
        parked, subqueue = self._parked, self._subqueue
        if (few := subqueue.in_turn()) is not None:
            self._wake_in_turn(few)
            return
        shown = (tree for tree in parked.index.trees.values() if tree.root.rows)
        trees = [tree for tree in shown if self._has_room(tree, tree.root.least)]
        for row in search([(tree, partial(self._passes, tree)) for tree in trees]) if trees else ():
            if row is not None:
                entry = self._queue.pending.entries[row[ORDER][-1]]
                if not subqueue.limit_on(entry.workload):
                    parked.candidate = entry
                    return
            elif self._attempts_ranges:
                yield ()
        self._end()

    def _wake_in_turn(self, few: list[PendingEntry]) -> None:
        """Make ready the few that limits may let through. The search stays open for whoever has the next turn."""
        for entry in few:
            if not (entry.workload.shape in self._parked.tried or entry.workload.shape.invalid):
                self._subqueue.unpark(entry.workload.shape)

    def _end(self) -> None:
        parked, queue = self._parked, self._queue
        if parked.explained_for != queue.reason_basis:
            parked.explained_for = queue.reason_basis
            parked.unexplained.update(dict.fromkeys(shape for shape in parked.failures if shape not in parked.tried))
        for kind, tree in parked.index.trees.items():
            if kind.lack is Lack.SLACK and not queue.tree.holds_quota:
                parked.unexplained.update({queue.pending.entries[row[ORDER][-1]].workload.shape: None for row in tree})
        parked.end_search()

    def _has_room(self, tree: KindTree, row: Row) -> bool:
        if self._caps_left and not screening.is_within_caps(tree, row, self._caps_left):
            return False
        room, queue = self._room.of(row[STANDING]), self._queue
        if not screening.is_within(tree, row, room):
            return False
        # One that lacked something else is tried, to be told its new reason.
        is_known = tree.kind.lack is Lack.SLACK and not (queue.may_preempt and queue.parent)
        return not is_known or screening.is_clear_of_reservations(queue, tree, row, room, self._context.now)

    def _passes(self, tree: KindTree, row: Row, is_range: bool) -> bool:
        queue, lack, ruled_out = self._queue, tree.kind.lack, self._parked.ruled_out
        if row is not tree.root.least and not self._has_room(tree, row):
            return False
        if not self._attempts_ranges or lack is Lack.UNKNOWN:
            return True
        if ruled_out.covers(tree, row):
            return False
        if is_range and not all(self._gets_further(each, lack) for each in screening.least_of(queue, tree, row)):
            ruled_out.add(tree, row, may_preempt=queue.may_preempt, has_ceiling=queue.tree.holds_quota)
            return False
        return True

    def _gets_further(self, least: Pending, lack: Lack) -> bool:
        context, queue = self._context, self._queue
        ceiling = backfill.ceiling_for(queue, least, context.now)
        assigner = FlavorAssigner(context, least, queue, ceiling=ceiling, may_preempt=self._may_preempt)
        assigner.needs_nodes = lack is not Lack.QUOTA
        if any(_overcomes(each, lack) for each in screening.attempts(assigner)):
            return True
        self.protected_until = min(self.protected_until, assigner.protected_until)
        return assigner.protected_until < math.inf and min_runtime.wants_expiry(context, queue, least)


def _overcomes(assignment: Assignment, lack: Lack) -> bool:
    if lack in (Lack.QUOTA, Lack.NODES):
        return assignment.failure is None
    return assignment.fits or bool(assignment.victims)
