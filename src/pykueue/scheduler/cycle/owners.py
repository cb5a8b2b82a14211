"""The owners of the Reservations that are in force, whom no head of a queue may keep from their quota."""

from collections.abc import Iterator
from functools import partial
from heapq import merge
from itertools import islice

from pykueue.api.reasons import WaitReason
from pykueue.api.schedule import Span
from pykueue.scheduler.assignment import screening
from pykueue.scheduler.assignment.attempt import attempt
from pykueue.scheduler.assignment.flavors import FlavorAssigner, Nomination
from pykueue.scheduler.calendar import Calendar
from pykueue.scheduler.journal import Paused
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Context, Tree
from pykueue.scheduler.queue.entry import PendingEntry
from pykueue.scheduler.queue.index import ORDER, TIME_LEFT, KindTree
from pykueue.scheduler.queue.min_tree import Row, search
from pykueue.scheduler.queue.subqueue import SubQueue
from pykueue.scheduler.quota import Usage

MOST_ATTEMPTS = 32
"""For one ClusterQueue in one cycle. Only what the sums cannot tell, such as a lack of nodes, makes one fail."""


def nominate(context: Context, tree: Tree, calendar: Calendar) -> Paused[list[Nomination]]:
    """For each ClusterQueue, the first Workload that fits by drawing on reserved quota that is idle."""
    found: list[Nomination] = []
    claimants = ((tree.by_name[name], key) for name, key in tree.claims.claimants.items())
    for queue, key in claimants:
        if calendar.reserved_now(calendar.holders_of(queue, queue.pending.entries[key].workload))[0]:
            return found  # what an owner's victims free is not for another owner
    for queue in tree.queues:
        if queue.pending.entries and queue.can_admit and (first := (yield from _first(context, queue, calendar))):
            found.append(first)
    return found


def _first(context: Context, queue: ClusterQueueState, calendar: Calendar) -> Paused[Nomination | None]:
    """The first owner of a ClusterQueue that can start.

    Where the queue goes strictly in order or backfills, an owner that waits for other owners' jobs is not passed.
    """
    in_order, lines = queue.strict or queue.policy.backfill is not None, []
    by_time = queue.policy.backfill is not None and queue.policy.backfill.order == "ShortestFirst"
    for subqueue in queue.pending.subqueues.values():
        yield from screening.file_all(context, queue, subqueue.index_passers(), by_time=by_time)
        lines.append(_candidates(context, queue, subqueue, calendar, in_order=in_order))
    for entry in islice(merge(*lines, key=partial(screening.position_of, queue, by_time=by_time)), MOST_ATTEMPTS):
        workload, context.trying = entry.workload, entry.workload.key
        idle = calendar.reserved_now(calendar.holders_of(queue, workload))[1]
        resources = {pair.resource for pair in idle}
        elsewhere = {pair: 0 for pair in queue.quotas if pair.resource in resources and pair not in idle}
        found = attempt(
            FlavorAssigner(context, queue.limits.trimmed(workload), queue, ceiling=elsewhere, may_preempt=False),
            reported=False,
        )
        if found.fits and any(found.usage.get(pair) for pair in idle):
            return Nomination(queue, entry, found)
        if in_order and not found.fits and found.failure in (None, WaitReason.WAITING_FOR_QUOTA):
            break
        yield ()
    return None


def _candidates(
    context: Context, queue: ClusterQueueState, subqueue: SubQueue, calendar: Calendar, *, in_order: bool
) -> Iterator[PendingEntry]:
    """The owners in a sub-queue that the sums do not rule out, in order."""
    assert calendar.present is not None
    searches, caps_left, later = [], subqueue.caps_left(), calendar.present.end

    def passes(tree: KindTree, room: Usage, row: Row, _: bool) -> bool:
        if not (screening.is_within(tree, row, room) and screening.is_within_caps(tree, row, caps_left)):
            return False
        run = Span(later, context.now // 1 + row[TIME_LEFT])
        holders = calendar.holders_of(queue, tree.sample)
        return screening.is_within(tree, row, calendar.ceiling(queue, holders, room, run))

    for tree in subqueue.index_passers().trees.values():
        reserved, idle = calendar.reserved_now(calendar.holders_of(queue, tree.sample))
        usable = {pair for flavors in tree.kind.choices for amounts in flavors for _, pair in amounts}
        if idle and not (usable and usable.isdisjoint(idle)):
            room = {p: max(queue.accounts[p].free(), reserved.get(p, 0) if in_order else 0) for p in queue.quotas}
            searches.append((tree, partial(passes, tree, room)))
    for row in filter(None, search(searches)) if searches else ():
        entry = queue.pending.entries[row[ORDER][-1]]
        if not (entry.workload.check_failed or entry.workload.shape.invalid or subqueue.limit_on(entry.workload)):
            yield entry
