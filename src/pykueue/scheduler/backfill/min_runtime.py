"""Preemptors that wait for nothing but minimum run times.

Each newcomer would bring a fresh protection, and a stream of them could keep the preemptor out for ever. So a Workload
that it could evict may start only if it will have ended, or be unprotected, by the time that the others are.
"""

import math
from dataclasses import replace

from pykueue.scheduler.assignment.attempt import attempt
from pykueue.scheduler.assignment.flavors import FlavorAssigner
from pykueue.scheduler.preemption import outranked
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Context, Tree
from pykueue.scheduler.queue.plan import ProtectionExpiry
from pykueue.scheduler.quota import Usage
from pykueue.scheduler.records import Pending, queue_key, queue_order

MOST_EXPIRIES = 8
"""For so many preemptors of a ClusterQueue is the same quota kept. Those behind them have to move up first."""


def note_expiry(context: Context, queue: ClusterQueueState, workload: Pending, usage: Usage) -> None:
    """Record when a head that has met protected Workloads in `usage` will have the victims that it needs, if ever."""
    if sum(queue_key(each) < queue_key(workload) for each in _rivals(queue, usage)) >= MOST_EXPIRIES:
        return
    expiries, new = queue.tree.plan.expiries, _expiry_of(context, queue, workload)
    old = expiries.get(workload.key)
    if new is None or (old and old.preemptor == workload and context.now < old.until <= new.until):
        return  # to move to a flavor that is no sooner clear would give up the time already waited
    expiries[workload.key] = new
    if len(rivals := _rivals(queue, new.usage)) > MOST_EXPIRIES:
        del expiries[max(rivals, key=queue_key).key]


def wants_expiry(context: Context, queue: ClusterQueueState, workload: Pending) -> bool:
    """Whether a Workload waits only for protections, and that quota is not kept for anybody ahead of it."""
    new = _expiry_of(context, queue, workload)
    return new is not None and not any(queue_order(each) <= queue_order(workload) for each in _rivals(queue, new.usage))


def _expiry_of(context: Context, queue: ClusterQueueState, workload: Pending) -> ProtectionExpiry | None:
    later = attempt(
        FlavorAssigner(replace(context, now=math.inf), queue.limits.trimmed(workload), queue), reported=False
    )
    until = max((each.workload.since + each.queue.minimum_run_time(workload) for each in later.victims), default=0)
    return ProtectionExpiry(workload, until, later.usage) if until > context.now else None


def _rivals(queue: ClusterQueueState, usage: Usage) -> list[Pending]:
    """The preemptors of a ClusterQueue for which the same pairs are kept."""
    alike = (each for each in queue.tree.plan.expiries.values() if each.usage.keys() == usage.keys())
    return [each.preemptor for each in alike if each.preemptor.cluster_queue == queue.name]


def drop_outdated(tree: Tree, until: float) -> bool:
    """Drop the expiries up to `until`, and those whose preemptor has left. Returns whether there were any."""
    before = tree.plan.expiries
    tree.plan.expiries = {
        key: each
        for key, each in before.items()
        if each.until > until and key in tree.by_name[each.preemptor.cluster_queue].pending.entries
    }
    return len(tree.plan.expiries) < len(before)


def lower_ceiling(ceiling: Usage, queue: ClusterQueueState, workload: Pending, time_left: float, now: float) -> None:
    """Keep a Workload from the quota that a preemptor will need while the Workload would still be protected."""
    for preemptor, until, usage in queue.tree.plan.expiries.values():
        theirs, safe_for = (
            queue.tree.by_name[preemptor.cluster_queue],
            min(time_left, queue.minimum_run_time(preemptor)),
        )
        if safe_for and now // 1 + safe_for > until and outranked(preemptor, theirs, [workload], queue):
            for pair in (pair for pair, amount in usage.items() if amount):
                most = -1 if queue is theirs else queue.account(pair).unused  # below 0 it may not preempt its way in
                ceiling[pair] = min(most, ceiling.get(pair, most))
