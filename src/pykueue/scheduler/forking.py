"""A private copy of one tree, in which to try what would happen."""

from __future__ import annotations

from pykueue.scheduler.engine import Scheduler
from pykueue.scheduler.policy import Policy
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Tree


def fork(scheduler: Scheduler, tree: Tree, now: float, policy: Policy | None = None) -> Scheduler:
    """The tree with its running Workloads, but none that wait."""
    copy = fork_empty(scheduler, tree, policy)
    for queue in tree.queues:
        for workload in queue.running.values():
            copy.put(workload, now)
    return copy


def fork_empty(scheduler: Scheduler, tree: Tree, policy: Policy | None = None) -> Scheduler:
    """The tree without any of its Workloads. What other trees have placed on its nodes stays there."""
    copy, hierarchy = Scheduler(policy or scheduler.policy), scheduler.hierarchy
    for name, flavor in scheduler.context.flavors.items():
        copy.set_flavor(name, flavor)
    copy.hierarchy.delays.update(hierarchy.delays)
    copy.hierarchy.policies.local.update(hierarchy.policies.local)
    copy.hierarchy.policies.cluster.update(hierarchy.policies.cluster)
    nodes = [tree.root]
    for node in nodes:  # a cohort with no ClusterQueue below it still lends
        nodes += node.children
        if not isinstance(node, ClusterQueueState):
            copy.set_cohort(node.name, hierarchy.cohort_specs.get(node.name))
    for queue in tree.queues:
        copy.set_cluster_queue(queue.name, queue.spec, active=queue.active and not tree.fault)
    copy.fair_usage.copy_from(scheduler.fair_usage)
    if any(queue.topology.levels for queue in tree.queues):
        copy.capacity.copy_from(scheduler.capacity)
        running = [workload.placed for queue in tree.queues for workload in queue.running.values()]
        reserved = [placed for queue, placed in scheduler.node_reservations.by_preemptor.values() if queue.tree is tree]
        for placed in running + reserved:
            copy.capacity.actual.book(placed, -1)
    copy.rebuild()
    return copy
