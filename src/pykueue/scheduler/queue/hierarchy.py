"""The ClusterQueues and Cohorts, and who is whose parent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.api.policies import ClusterQueuePolicySpec, LocalQueuePolicySpec
from pykueue.api.queues import ClusterQueueSpec, CohortSpec
from pykueue.scheduler.decisions import Wait
from pykueue.scheduler.queue.cluster_queue import NO_POLICY, ClusterQueueState, Context, Tree
from pykueue.scheduler.queue.limits import LocalQueueLimits
from pykueue.scheduler.queue.topology import PlacementDelay, topology_of
from pykueue.scheduler.quota import QuotaNode

MAX_COHORT_DEPTH = 32

T = TypeVar("T")


class Hierarchy:
    """Every ClusterQueue and Cohort, and the trees that they form. An edit is cheap: it marks trees for `rebuild`."""

    def __init__(self, context: Context) -> None:
        self.context, self.policies = context, context.policies
        self.queues: dict[str, ClusterQueueState] = {}
        self.cohorts: dict[str, QuotaNode] = {}
        self.cohort_specs: dict[str, CohortSpec] = {}
        self.delays: dict[str, PlacementDelay] = {}
        """The admission checks for which placement waits, by name."""
        self._members: defaultdict[str, dict[QuotaNode, None]] = defaultdict(dict)
        self._edited: dict[QuotaNode, None] = {}

    @property
    def has_edits(self) -> bool:
        return bool(self._edited)

    def copy_from(self, other: Hierarchy, tree: Tree) -> None:
        """Fill an empty hierarchy with one of another's trees, and all that it refers to."""
        self.context.flavors.update(other.context.flavors)
        self.delays.update(other.delays)
        self.policies.copy_from(other.policies)
        nodes = [tree.root]
        for node in nodes:  # a cohort with no ClusterQueue below it still lends
            nodes += node.children
            if not isinstance(node, ClusterQueueState):
                self.set_cohort(node.name, other.cohort_specs.get(node.name))
        for queue in tree.queues:
            self.set_queue(queue.name, queue.spec, active=queue.active and not tree.fault)
            self.queues[queue.name].pending.ranker.history.copy_from(queue.pending.ranker.history)

    def ensure_queue(self, name: str) -> ClusterQueueState:
        """The ClusterQueue of that name. Workloads can name one that does not exist, which then has no quota."""
        queue = self.queues.get(name)
        if queue is None:
            queue = self.queues[name] = ClusterQueueState(name, self.context)
            Tree([queue])
        return queue

    def set_queue(self, name: str, spec: ClusterQueueSpec | None, *, active: bool) -> None:
        queue = self.ensure_queue(name)
        before = queue.parent_name
        queue.configure(spec or ClusterQueueSpec())
        queue.declared, queue.active = spec is not None, active and spec is not None
        scope = queue.spec.admission_scope
        by_usage = scope is not None and scope.admission_mode == "UsageBasedAdmissionFairSharing"
        queue.pending.split_by_local_queue(by_usage and self.context.policy.usage_decay is not None)
        self._move(queue, before)
        self.prune(queue)

    def set_flavor(self, name: str, spec: ResourceFlavorSpec | None) -> None:
        if _assign(self.context.flavors, name, spec):
            self.context.capacity.flavor_changed(name)
            self._mark(lambda queue: any(pair.flavor == name for pair in queue.quotas))

    def set_topology(self, name: str, levels: tuple[str, ...] | None) -> None:
        if flavors := self.context.capacity.set_topology(name, levels):
            self._mark(lambda queue: any(pair.flavor in flavors for pair in queue.quotas))

    def set_check(self, name: str, delay: PlacementDelay | None) -> None:
        if _assign(self.delays, name, delay):
            self._mark(lambda queue: bool(queue.topology.levels))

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
            queue.set_policy(spec or NO_POLICY)
            self._edited[queue] = None

    def switch_backfill(self, tree: Tree) -> None:
        """Mark a tree for rebuilding if an overdue Workload has begun or ceased to make its queue backfill."""
        self._edited.update({queue: None for queue in tree.ranking if queue.switch_backfill()})

    def set_local_policy(self, key: str, spec: LocalQueuePolicySpec | None) -> list[Wait]:
        """Set a LocalQueue's policy. Returns what to tell its Workloads."""
        if not _assign(self.policies.local, key, None if spec is None else LocalQueueLimits.of(key, spec)):
            return []
        self._mark(lambda queue: key in queue.charges.local_counts)
        return [wait for queue in self._fed_by(key) for wait in queue.pending.apply_policy(key)]

    def set_awaited(self, key: str, submitted_at: float | None) -> list[Tree]:
        """Note a LocalQueue's awaited submission. Returns the trees that this concerns."""
        return [queue.tree for queue in self._fed_by(key)] if _assign(self.policies.awaited, key, submitted_at) else []

    def _fed_by(self, local_queue: str) -> list[ClusterQueueState]:
        return [queue for queue in self.queues.values() if local_queue in queue.charges.local_counts]

    def _mark(self, concerns: Callable[[ClusterQueueState], bool]) -> None:
        """Mark the trees of these ClusterQueues for rebuilding, as something that they refer to has changed."""
        self._edited.update({queue: None for queue in self.queues.values() if concerns(queue)})

    def prune(self, queue: ClusterQueueState) -> None:
        if not (queue.declared or queue.running or queue.pending.entries):
            del self.queues[queue.name]

    def rebuild(self) -> list[Tree]:
        """Bring the trees up to date with the edits, and return the new ones."""
        trees: list[Tree] = []
        while self._edited:
            trees += self._build(next(iter(self._edited)))
        for queue in (queue for tree in trees for queue in tree.queues):
            queue.topology = topology_of(queue.spec, self.context.flavors, self.context.capacity, self.delays)
            flavors = [(pair, self.context.flavors.get(pair.flavor)) for pair in queue.quotas]
            queue.flavor_basis = (
                flavors,
                [each.covered_resources for each in queue.spec.resource_groups],
                queue.topology,
            )
            if queue.strict or queue.policy.backfill:  # there a Workload is the head even if it has no room
                queue.pending.forget_failures()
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
    """Set a value, or remove it with None. Returns whether anything changed."""
    old = values.pop(key, None)
    if value is not None:
        values[key] = value
    return old != value
