"""What comes before the usual order of turns: a reserved start that is due, and a preemptor's claim."""

from __future__ import annotations

from collections.abc import Iterator

from pykueue.scheduler import backfill, turns
from pykueue.scheduler.context import Context
from pykueue.scheduler.tree import Tree
from pykueue.scheduler.turns import Head


def in_turn(context: Context, tree: Tree, heads: list[Head]) -> Iterator[Head]:
    """No preempted Workload gets back in ahead of a preemptor that still waits."""
    claimants = {head: None for head in heads if head.queue.line.claimant == head.entry.workload.key}
    if len(heads) > 1 and tree.backfilling and not claimants:
        yield from (due := backfill.due_first(heads, context.now))
        heads = [head for head in heads if head not in due]
    order = turns.by_share(heads) if context.policy.fair_strategies else turns.by_borrowing(heads)
    if not claimants:
        yield from order
        return
    everyone = set(claimants)
    put_off: list[Head] = []
    for head in order:
        if claimants and head.entry.displaced and head not in everyone:
            put_off.append(head)
            continue
        claimants.pop(head, None)
        yield head
        if not claimants:
            yield from put_off
            put_off.clear()
