"""Who may pass a blocked head."""

from __future__ import annotations

from collections.abc import Iterator

from pykueue.scheduler.attempt import attempt
from pykueue.scheduler.backfill.ceilings import ceiling_for
from pykueue.scheduler.backfill.timeline import could_fit, room_in
from pykueue.scheduler.context import Context
from pykueue.scheduler.decisions import WaitReason
from pykueue.scheduler.flavors import Scan
from pykueue.scheduler.line import Entry, Place, place_of
from pykueue.scheduler.turns import Head


def passers(context: Context, head: Head) -> Iterator[Head]:
    """An attempt for each Workload behind the head that may have room, in the order in which they are to pass."""
    queue, blocked = head.queue, head.entry.workload
    # A head has no reservation if the quota is there, and it lacks nodes or has lost its turn.
    closed = {} if queue.tree.calendar.of(queue, blocked.key) else head.assignment.usage
    rules = queue.local_rules.get(blocked.local_queue)
    for entry in _candidates(context, head):
        workload = entry.workload
        ceiling = ceiling_for(queue, workload, context.now) | {pair: 0 for pair, amount in closed.items() if amount}
        told = entry.told is not None and entry.told[0] is WaitReason.WOULD_DELAY_RESERVED_START
        if told and not could_fit(workload.shape, room_in(queue, ceiling)):
            continue
        found = attempt(Scan(context, queue.allowed(workload), queue, ceiling=ceiling, may_preempt=False))
        if rules and workload.local_queue == blocked.local_queue and rules.hold(blocked, queue, found.usage):
            continue  # it would use up what their LocalQueue allows
        yield Head(queue, entry, found)


def _candidates(context: Context, head: Head) -> list[Entry]:
    line, room, backfill = head.queue.line, room_in(head.queue), head.queue.policy.backfill
    shortest_first = backfill is not None and backfill.order == "ShortestFirst"

    def order(entry: Entry) -> tuple[float, float, Place]:
        usage = context.history.usage(entry.workload.local_queue) if line.per_local_queue else 0.0
        return entry.time_left if shortest_first else 0.0, usage, place_of(entry.workload)

    found = line.contenders(lambda shape: could_fit(shape, room) and not (shape.obstructed or line.is_parked(shape)))
    return sorted((entry for entry in found if entry is not head.entry and not entry.workload.vetoed), key=order)
