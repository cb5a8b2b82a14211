"""Finding each blocked head the earliest start that delays no other's."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import closing

from pykueue.scheduler.attempt import attempt
from pykueue.scheduler.backfill.ceilings import lowest
from pykueue.scheduler.backfill.timeline import Timeline, could_fit, room_in
from pykueue.scheduler.calendar import Reservation
from pykueue.scheduler.context import Context
from pykueue.scheduler.flavors import Scan
from pykueue.scheduler.line import Entry, place_of
from pykueue.scheduler.nodes import Queue
from pykueue.scheduler.tree import Tree

MOST_ROUNDS = 3
"""One head's move can open an earlier start to a head that was planned before it."""


def plan(context: Context, tree: Tree, heads: Mapping[Queue, Entry]) -> None:
    """Bring the calendar up to date for these heads, which are those of the ClusterQueues that backfill."""
    calendar, now = tree.calendar, context.now // 1
    basis = (
        [(entry.workload, entry.time_left) for entry in heads.values()],
        [(queue.revision, len(queue.running), queue.leaving) for queue in tree.queues],
    )
    if basis == calendar.basis and all(each.start >= now for each in calendar.reservations.values()):
        return
    before = calendar.reservations
    calendar.basis, calendar.hopeless, calendar.spares, calendar.spares_for_head = basis, set(), {}, {}
    calendar.reservations = {q: each for q, each in before.items() if q in heads and each.key in q.line.entries}
    if heads:
        _plan_all(context, tree, heads, Timeline(tree.queues, now))
    if any(_has_loosened(old, calendar.reservations.get(queue), now) for queue, old in before.items()):
        for queue in tree.queues:
            if queue not in tree.backfilling:
                queue.line.wake()


def _plan_all(context: Context, tree: Tree, heads: Mapping[Queue, Entry], timeline: Timeline) -> None:
    calendar, reservations = tree.calendar, tree.calendar.reservations
    for _ in range(MOST_ROUNDS):
        before = reservations.copy()
        for queue, entry in sorted(heads.items(), key=lambda item: place_of(item[1].workload)):
            others = _without(reservations, queue)
            found = _earliest(context, timeline, queue, entry, others)
            if found is None:
                calendar.hopeless.add(entry.workload.key)  # it will be parked, and the next keeps what it had
            elif found.start > timeline.now or calendar.of(queue, found.key) or not queue.has_room(found.usage):
                reservations[queue] = found
            else:  # it is not blocked, so it takes its turn like any other
                reservations.pop(queue, None)
        if len(heads) == 1 or reservations == before:
            break
    calendar.spares = timeline.spares(reservations, tree.queues)
    for queue in reservations:
        calendar.spares_for_head |= timeline.spares(_without(reservations, queue), [queue])


def _earliest(
    context: Context, timeline: Timeline, queue: Queue, entry: Entry, others: Mapping[Queue, Reservation]
) -> Reservation | None:
    """Within its own quota it has fewer reservations to respect than when it borrows, so both are tried."""
    if entry.workload.vetoed or entry.workload.shape.obstructed:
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
    queue: Queue,
    entry: Entry,
    others: Mapping[Queue, Reservation],
    *,
    may_borrow: bool,
) -> Reservation | None:
    workload, spares = queue.allowed(entry.workload), timeline.spares(others, [queue])[queue]
    with closing(timeline.moments(others)) as moments:
        for at in moments:
            if not could_fit(workload.shape, room_in(queue)):
                continue
            ceiling = lowest((each for each in spares if each.reservation.start > at), at + entry.time_left)
            for pair in () if may_borrow else queue.limits:
                own = queue.accounts[pair].unused
                ceiling[pair] = min(own, ceiling.get(pair, own))
            found = attempt(Scan(context, workload, queue, ceiling=ceiling, may_preempt=False, needs_nodes=False))
            if found.fits:
                rank = found.level > 0, -workload.priority
                return Reservation(workload.key, rank, at, at + entry.time_left, found.usage)
    return None


def _without(reservations: Mapping[Queue, Reservation], queue: Queue) -> dict[Queue, Reservation]:
    return {other: each for other, each in reservations.items() if other is not queue and each.start < math.inf}


def _has_loosened(old: Reservation, new: Reservation | None, now: float) -> bool:
    """Whether a Workload that was parked for its sake might start now."""
    if new is None:
        return True
    return (new.key, new.rank, new.usage) != (old.key, old.rank, old.usage) or new.start > max(old.start, now)
