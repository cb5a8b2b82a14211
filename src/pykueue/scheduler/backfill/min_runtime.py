"""Preemptors that wait for nothing but minimum run times.

Each newcomer would bring a fresh protection, and a stream of them could keep the preemptor out for ever. So a Workload
that it could evict may start only if it will have ended, or be unprotected, by the time that the others are.
"""

from __future__ import annotations

import math
from dataclasses import replace

from pykueue.scheduler.assignment.attempt import attempt
from pykueue.scheduler.assignment.flavors import FlavorAssigner
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Tree
from pykueue.scheduler.queue.context import Context
from pykueue.scheduler.queue.reservations import ProtectionExpiry
from pykueue.scheduler.quota import Usage
from pykueue.scheduler.records import Pending


def note(context: Context, queue: ClusterQueueState, workload: Pending) -> None:
    """After a head has met protected Workloads, and failed."""
    later = attempt(FlavorAssigner(replace(context, now=math.inf), queue.allowed(workload), queue))
    until = max((each.workload.since + each.queue.minimum_run_time(queue) for each in later.victims), default=0)
    if until > context.now:
        queue.tree.plan.lapses[workload.key] = ProtectionExpiry(queue, workload, until, later.usage)


def drop_outdated(tree: Tree, now: float) -> bool:
    """Once the tree has settled, so that the preemptors have had their turn. Returns whether that woke it."""
    outdated = [
        key
        for key, lapse in tree.plan.lapses.items()
        if key not in lapse.queue.pending.entries or (lapse.until <= now and tree.wake_by is None)
    ]
    for key in outdated:
        del tree.plan.lapses[key]
    for queue in tree.queues if outdated else ():
        queue.pending.wake()
    return bool(outdated)


def lower(ceiling: Usage, queue: ClusterQueueState, workload: Pending, time_left: float, now: float) -> None:
    for lapse in queue.tree.plan.lapses.values():
        safe_for = min(time_left, queue.minimum_run_time(lapse.queue))
        if safe_for and now // 1 + safe_for > lapse.until and _could_evict(lapse, queue, workload):
            for pair in (pair for pair, amount in lapse.usage.items() if amount):
                most = 0 if queue is lapse.queue else max(0, queue.account(pair).unused)
                ceiling[pair] = min(most, ceiling.get(pair, most))


def _could_evict(lapse: ProtectionExpiry, queue: ClusterQueueState, workload: Pending) -> bool:
    rules, preemptor = lapse.queue.spec.preemption, lapse.preemptor
    policy = rules.within_cluster_queue if queue is lapse.queue else rules.reclaim_within_cohort
    if policy == "LowerOrNewerEqualPriority":
        return (workload.priority, preemptor.queued_at) < (preemptor.priority, workload.queued_at)
    return policy == "Any" or (policy == "LowerPriority" and workload.priority < preemptor.priority)
