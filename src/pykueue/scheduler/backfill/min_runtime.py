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
from pykueue.scheduler.queue.reservations import ProtectionExpiry
from pykueue.scheduler.quota import Usage
from pykueue.scheduler.records import Pending


def note_expiry(context: Context, queue: ClusterQueueState, workload: Pending) -> None:
    """Record when a head that has met protected Workloads will have the victims that it needs, if ever."""
    later = attempt(FlavorAssigner(replace(context, now=math.inf), queue.limits.trimmed(workload), queue))
    until = max((each.workload.since + each.queue.minimum_run_time(workload) for each in later.victims), default=0)
    if until > context.now:
        queue.tree.plan.expiries[workload.key] = ProtectionExpiry(workload, until, later.usage)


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
                most = 0 if queue is theirs else max(0, queue.account(pair).unused)
                ceiling[pair] = min(most, ceiling.get(pair, most))
