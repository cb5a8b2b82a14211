"""Finding each blocked head the earliest start that delays no other's."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import closing

from pykueue.scheduler.assignment.attempt import attempt
from pykueue.scheduler.assignment.flavors import FlavorAssigner
from pykueue.scheduler.backfill.ceilings import lowest
from pykueue.scheduler.backfill.timeline import Timeline, could_fit, room_in
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Tree
from pykueue.scheduler.queue.context import Context
from pykueue.scheduler.queue.reservations import Reservation
from pykueue.scheduler.queue.subqueue import PendingEntry, queue_key

MOST_ROUNDS = 3
"""One head's move can open an earlier start to a head that was planned before it."""


def plan(context: Context, tree: Tree, heads: Mapping[ClusterQueueState, PendingEntry]) -> None:
    """Bring the calendar up to date for these heads, which are those of the ClusterQueues that backfill."""
    plan, now = tree.plan, context.now // 1
    basis = (
        [(entry.workload, entry.time_left) for entry in heads.values()],
        [(queue.revision, len(queue.running), queue.leaving) for queue in tree.queues],
    )
    if basis == plan.basis and all(each.start >= now for each in plan.reservations.values()):
        return
    before = plan.reservations
    plan.basis, plan.hopeless, plan.slack, plan.slack_for_head = basis, set(), {}, {}
    plan.reservations = {q: each for q, each in before.items() if q in heads and each.key in q.pending.entries}
    if heads:
        _plan_all(context, tree, heads, Timeline(tree.queues, now))
    if any(_has_loosened(old, plan.reservations.get(queue), now) for queue, old in before.items()):
        for queue in tree.queues:
            if queue not in tree.backfilling:
                queue.pending.wake()


def _plan_all(
    context: Context, tree: Tree, heads: Mapping[ClusterQueueState, PendingEntry], timeline: Timeline
) -> None:
    plan, reservations = tree.plan, tree.plan.reservations
    for _ in range(MOST_ROUNDS):
        before = reservations.copy()
        for queue, entry in sorted(heads.items(), key=lambda item: queue_key(item[1].workload)):
            others, context.trying = _without(reservations, queue), entry.workload.key
            found = _earliest(context, timeline, queue, entry, others)
            if found is None:
                plan.hopeless.add(entry.workload.key)  # it will be parked, and the next keeps what it had
            elif found.start > timeline.now or plan.of(queue, found.key) or not queue.has_room(found.usage):
                reservations[queue] = found
            else:  # it is not blocked, so it takes its turn like any other
                reservations.pop(queue, None)
        if len(heads) == 1 or reservations == before:
            break
    plan.slack = timeline.slack(reservations, tree.queues)
    for queue in reservations:
        plan.slack_for_head |= timeline.slack(_without(reservations, queue), [queue])


def _earliest(
    context: Context,
    timeline: Timeline,
    queue: ClusterQueueState,
    entry: PendingEntry,
    others: Mapping[ClusterQueueState, Reservation],
) -> Reservation | None:
    """Within its own quota it has fewer reservations to respect than when it borrows, so both are tried."""
    if entry.workload.check_failed or entry.workload.shape.invalid:
        return None
    binding = {q: each for q, each in others.items() if each.rank <= (True, -entry.workload.priority)}
    found = _first_fit(context, timeline, queue, entry, binding, may_borrow=True)
    senior = {q: each for q, each in binding.items() if each.rank <= (False, -entry.workload.priority)}
    if found is not None and len(senior) < len(binding):
        entitled = _first_fit(context, timeline, queue, entry, senior, may_borrow=False)
        return entitled if entitled is not None and entitled.start < found.start else found
    return found


def _first_fit(
    context: Context,
    timeline: Timeline,
    queue: ClusterQueueState,
    entry: PendingEntry,
    others: Mapping[ClusterQueueState, Reservation],
    *,
    may_borrow: bool,
) -> Reservation | None:
    workload, slack = queue.allowed(entry.workload), timeline.slack(others, [queue])[queue]
    with closing(timeline.moments(others)) as moments:
        for at in moments:
            if not could_fit(workload.shape, room_in(queue)):
                continue
            ceiling = lowest((each for each in slack if each.reservation.start > at), at + entry.time_left)
            for pair in () if may_borrow else queue.limits:
                own = queue.accounts[pair].unused
                ceiling[pair] = min(own, ceiling.get(pair, own))
            found = attempt(
                FlavorAssigner(context, workload, queue, ceiling=ceiling, may_preempt=False, needs_nodes=False)
            )
            if found.fits:
                rank = found.borrow_height > 0, -workload.priority
                return Reservation(workload.key, rank, at, at + entry.time_left, found.usage)
    return None


def _without(
    reservations: Mapping[ClusterQueueState, Reservation], queue: ClusterQueueState
) -> dict[ClusterQueueState, Reservation]:
    return {other: each for other, each in reservations.items() if other is not queue and each.start < math.inf}


def _has_loosened(old: Reservation, new: Reservation | None, now: float) -> bool:
    """Whether a Workload that was parked for its sake might start now."""
    if new is None:
        return True
    return (new.key, new.rank, new.usage) != (old.key, old.rank, old.usage) or new.start > max(old.start, now)
