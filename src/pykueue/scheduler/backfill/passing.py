"""Who may pass a blocked head."""

from __future__ import annotations

from collections.abc import Iterator

from pykueue.scheduler.assignment.attempt import attempt
from pykueue.scheduler.assignment.flavors import FlavorAssigner, Nomination
from pykueue.scheduler.backfill.ceilings import ceiling_for
from pykueue.scheduler.backfill.timeline import could_fit, room_in
from pykueue.scheduler.decisions import WaitReason
from pykueue.scheduler.queue.context import Context
from pykueue.scheduler.queue.subqueue import PendingEntry, QueueKey, queue_key


def backfill_candidates(context: Context, head: Nomination) -> Iterator[Nomination]:
    """An attempt for each Workload behind the head that may have room, in the order in which they are to pass."""
    queue, blocked = head.queue, head.entry.workload
    # A head has no reservation if the quota is there, and it lacks nodes or has lost its turn.
    closed = {} if queue.tree.plan.of(queue, blocked.key) else head.assignment.usage
    rules = queue.local_limits.get(blocked.local_queue)
    for entry in _candidates(context, head):
        workload, context.trying = entry.workload, entry.workload.key
        ceiling = ceiling_for(queue, workload, context.now) | {pair: 0 for pair, amount in closed.items() if amount}
        reported = entry.reported is not None and entry.reported[0] is WaitReason.WOULD_DELAY_RESERVED_START
        if reported and not could_fit(workload.shape, room_in(queue, ceiling)):
            continue
        found = attempt(FlavorAssigner(context, queue.allowed(workload), queue, ceiling=ceiling, may_preempt=False))
        if rules and workload.local_queue == blocked.local_queue and rules.hold(blocked, queue, found.usage):
            continue  # it would use up what their LocalQueue allows
        yield Nomination(queue, entry, found)


def _candidates(context: Context, head: Nomination) -> list[PendingEntry]:
    pending, room, backfill = head.queue.pending, room_in(head.queue), head.queue.policy.backfill
    shortest_first = backfill is not None and backfill.order == "ShortestFirst"

    def order(entry: PendingEntry) -> tuple[float, float, QueueKey]:
        usage = context.fair_usage.usage(entry.workload.local_queue) if pending.per_local_queue else 0.0
        return entry.time_left if shortest_first else 0.0, usage, queue_key(entry.workload)

    found = pending.contenders(lambda shape: could_fit(shape, room) and not (shape.invalid or pending.is_parked(shape)))
    return sorted((entry for entry in found if entry is not head.entry and not entry.workload.check_failed), key=order)
