"""Who is whose parent. Edits are cheap: the trees they touch are planted anew when next needed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

from pykueue.api.policies import ClusterQueuePolicySpec, LocalQueuePolicySpec
from pykueue.api.queues import ClusterQueueSpec, CohortSpec
from pykueue.scheduler.decisions import Wait
from pykueue.scheduler.queue.cluster_queue import NO_POLICY, ClusterQueueState, Tree
from pykueue.scheduler.queue.limits import LocalQueueLimits, QueuePolicies
from pykueue.scheduler.quota import QuotaNode
from pykueue.scheduler.topology import NodeUsage

MAX_COHORT_DEPTH = 32

T = TypeVar("T")


class Hierarchy:
    def __init__(self, node_usage: NodeUsage) -> None:
        self._node_usage = node_usage
        self.queues: dict[str, ClusterQueueState] = {}
        self.cohorts: dict[str, QuotaNode] = {}
        self.cohort_specs: dict[str, CohortSpec] = {}
        self.policies = QueuePolicies()
        self._members: defaultdict[str, dict[QuotaNode, None]] = defaultdict(dict)
        self._edited: dict[QuotaNode, None] = {}

    def queue(self, name: str) -> ClusterQueueState:
        """The ClusterQueue of that name. Workloads can name one that does not exist, which then has no quota."""
        queue = self.queues.get(name)
        if queue is None:
            queue = self.queues[name] = ClusterQueueState(name, self._node_usage, self.policies)
            Tree([queue])
        return queue

    def set_queue(self, name: str, spec: ClusterQueueSpec | None) -> ClusterQueueState:
        queue = self.queue(name)
        before = queue.parent_name
        queue.configure(spec or ClusterQueueSpec())
        queue.declared = spec is not None
        self._move(queue, before)
        return queue

    def set_cohort(self, name: str, spec: CohortSpec | None) -> None:
        cohort = self._cohort(name)
        before = cohort.parent_name
        if spec is None:
            cohort.undeclare()
            self.cohort_specs.pop(name, None)
        else:
            cohort.declare(spec.parent_name, spec.resource_groups, spec.fair_sharing)
            self.cohort_specs[name] = spec
        self._move(cohort, before)

    def set_queue_policy(self, name: str, spec: ClusterQueuePolicySpec | None) -> None:
        if _assign(self.policies.cluster, name, spec) and (queue := self.queues.get(name)):
            queue.policy = spec or NO_POLICY
            queue.claim_for(queue.pending.claimant)
            self._edited[queue] = None

    def set_local_policy(self, key: str, spec: LocalQueuePolicySpec | None) -> list[Wait]:
        """Returns what to tell the LocalQueue's Workloads."""
        if not _assign(self.policies.local, key, None if spec is None else LocalQueueLimits.of(spec)):
            return []
        self.refresh(lambda queue: key in queue.local_counts)
        return [wait for queue in self.fed_by(key) for wait in queue.pending.follow_rules(key)]

    def set_awaited(self, key: str, submitted_at: float | None) -> list[Tree]:
        """Returns the trees that this concerns."""
        return [queue.tree for queue in self.fed_by(key)] if _assign(self.policies.awaited, key, submitted_at) else []

    def fed_by(self, local_queue: str) -> list[ClusterQueueState]:
        return [queue for queue in self.queues.values() if local_queue in queue.local_counts]

    def refresh(self, concerns: Callable[[ClusterQueueState], bool]) -> None:
        """Have the trees of these ClusterQueues planted anew, as something that they refer to has changed."""
        self._edited.update({queue: None for queue in self.queues.values() if concerns(queue)})

    def prune(self, queue: ClusterQueueState) -> None:
        if not (queue.declared or queue.running or queue.pending.entries):
            del self.queues[queue.name]

    def rebuild(self) -> list[Tree]:
        """Bring the trees up to date with the edits, and return the new ones."""
        trees: list[Tree] = []
        while self._edited:
            trees += self._build(next(iter(self._edited)))
        return trees

    def _cohort(self, name: str) -> QuotaNode:
        return self.cohorts.get(name) or self.cohorts.setdefault(name, QuotaNode(name))

    def _move(self, node: QuotaNode, old_parent: str) -> None:
        self._edited[node] = None
        if old_parent:
            del self._members[old_parent][node]
            self._edited[self._cohort(old_parent)] = None
        if node.parent_name:
            self._members[self._cohort(node.parent_name).name][node] = None

    def _build(self, start: QuotaNode) -> list[Tree]:
        top, cyclic = self._climb(start)
        depths = {top: 0}
        nodes = [top]
        for node in nodes:
            self._edited.pop(node, None)
            node.parent, node.children = None, []
            for member in () if isinstance(node, ClusterQueueState) else self._members[node.name]:
                if member not in depths:
                    depths[member] = depths[node] + 1
                    nodes.append(member)

        if cyclic:
            fault = f"its cohort's ancestry is a cycle through Cohort {top.name}; change one parentName in it"
            return [Tree([node], fault) for node in nodes]
        sound = [node for node in nodes if depths[node] <= MAX_COHORT_DEPTH]
        for node in sound[1:]:
            node.parent = self.cohorts[node.parent_name]
            node.parent.children.append(node)
        if not (isinstance(top, ClusterQueueState) or top.declared or top.children):
            del self.cohorts[top.name], self._members[top.name]
        fault = f"it lies more than {MAX_COHORT_DEPTH} cohorts below Cohort {top.name}; flatten the tree"
        return [Tree(sound), *(Tree([node], fault) for node in nodes[len(sound) :])]

    def _climb(self, node: QuotaNode) -> tuple[QuotaNode, bool]:
        """The root above `node`; or, with True, the first-named cohort of the cycle that is there instead."""
        seen: dict[QuotaNode, int] = {}
        while node.parent_name:
            if node in seen:
                return min(list(seen)[seen[node] :], key=lambda cohort: cohort.name), True
            seen[node] = len(seen)
            node = self.cohorts[node.parent_name]
        return node, False


def _assign(values: dict[str, T], key: str, value: T | None) -> bool:
    """None removes it. Returns whether anything changed."""
    old = values.pop(key, None)
    if value is not None:
        values[key] = value
    return old != value
