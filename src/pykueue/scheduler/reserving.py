"""What becomes of a head that gets its quota."""

from __future__ import annotations

from pykueue.scheduler.decisions import Reserve
from pykueue.scheduler.records import Reserved
from pykueue.scheduler.turns import Head


def reserved(head: Head, now: float) -> tuple[Reserved, Reserve]:
    queue, waiting, assignment = head.queue, head.entry.workload, head.assignment
    grants = tuple(grant for _, grant in sorted(assignment.grants.items()))
    placed = tuple([grant.placed for grant in grants if grant.placed])
    identity = waiting.key, waiting.uid, queue.name, waiting.local_queue, waiting.queued_at, waiting.priority
    usage = assignment.charges
    if replaced := assignment.replaced:  # what a smaller successor frees is not free until its admission is stored
        usage = usage | {pair: max(amount, usage.get(pair, 0)) for pair, amount in replaced.usage.items()}
    since = now // 1  # whole seconds, as the API stores them: the order of victims must be the same after a restart
    ends_by = since + head.entry.time_left
    running = Reserved(*identity, since, usage, replaces=waiting.shape.replaces, placed=placed, ends_by=ends_by)
    rules = None if waiting.time_limit else queue.local_rules.get(waiting.local_queue)
    return running, Reserve(waiting.key, queue.name, grants, rules.default_seconds if rules else None)
