"""The whole line of a ClusterQueue, in order. Ready and parked Workloads are mixed, so the first need not be next."""

from __future__ import annotations

from collections import defaultdict

from pykueue.scheduler.queue.cluster_queue import ClusterQueueState
from pykueue.scheduler.queue.subqueue import queue_key
from pykueue.scheduler.queue.usage import FairSharingUsage
from pykueue.scheduler.records import Pending


def in_order(queue: ClusterQueueState, history: FairSharingUsage, joining: Pending | None = None) -> list[Pending]:
    """`joining` need not be in the line yet."""
    line = queue.pending
    waiting = {key: entry.workload for key, entry in line.entries.items()}
    if joining is not None:
        waiting[joining.key] = joining
    ordered = sorted(waiting.values(), key=queue_key)
    by_submission = {name for name, rules in queue.local_limits.items() if rules.by_submission}
    if by_submission:  # each such LocalQueue keeps its places, but fills them in its own order
        turns: defaultdict[str, list[Pending]] = defaultdict(list)
        for each in sorted(ordered, key=submission_of, reverse=True):
            turns[each.local_queue].append(each)
        ordered = [turns[each.local_queue].pop() if each.local_queue in by_submission else each for each in ordered]
    if line.sticky:
        ordered.sort(key=lambda each: each.key != line.sticky)
    if line.per_local_queue:
        ordered.sort(key=lambda each: history.usage(each.local_queue))
    return ordered


def submission_of(workload: Pending) -> tuple[float, float, str]:
    return workload.submitted_at, workload.queued_at, workload.uid
