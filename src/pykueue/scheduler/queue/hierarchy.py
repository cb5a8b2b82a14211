"""The ClusterQueues and Cohorts, and who is whose parent."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.api.policies import ClusterQueuePolicySpec, LocalQueuePolicySpec, NodeTotal
from pykueue.api.queues import ClusterQueueSpec, CohortSpec
from pykueue.api.reservations import QuotaSource
from pykueue.scheduler.calendar import Calendar, Override, QuotaSchedule, ReservationRule, overrides_of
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
        self.overrides: dict[str, tuple[Override, ...]] = {}
        """By ClusterQueue, the quotas of its policy."""
        self.reservations: dict[str, ReservationRule] = {}
        self._reservations_from: defaultdict[QuotaSource, dict[str, ReservationRule]] = defaultdict(dict)
        self.dated: dict[QuotaNode, Tree] = {}
        """By root, the trees that have Reservations or quota overrides."""
        self.next_change = math.inf
        """When the clock next changes one of those."""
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
        self.overrides.update(other.overrides)
        self.context.now, nodes = other.context.now, [tree.root]
        for node in nodes:  # a cohort with no ClusterQueue below it still lends
            nodes += node.children
            for rule in other._reservations_from.get(_source(node), {}).values():
                self.set_reservation(rule.name, rule)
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

    def set_reservation(self, name: str, rule: ReservationRule | None) -> None:
        old = self.reservations.get(name)
        if old and rule and (old.spec, old.precedence) == (rule.spec, rule.precedence):
            return
        _assign(self.reservations, name, rule)
        for each, value in ((old, None), (rule, rule)):
            if each is not None:
                _assign(self._reservations_from[each.spec.from_], name, value)
                if not self._reservations_from[each.spec.from_]:
                    del self._reservations_from[each.spec.from_]
                self._edited.update({node: None for node in [self._node_of(each.spec.from_)] if node})

    def calendar_of(self, source: QuotaSource) -> Calendar | None:
        """The calendar of the tree that a ClusterQueue or Cohort is in, if it exists and the tree has one."""
        node = self._node_of(source)
        tree = self.dated.get([*node.path()][-1]) if node and (node.declared or node.children) else None
        return tree.calendar if tree else None

    def _node_of(self, source: QuotaSource) -> QuotaNode | None:
        return self.cohorts.get(source.cohort) if source.cohort else self.queues.get(source.cluster_queue)

    def set_queue_policy(self, name: str, spec: ClusterQueuePolicySpec | None, nodes: Iterable[NodeTotal]) -> None:
        overridden = _assign(self.overrides, name, overrides_of(spec.quotas, nodes) or None if spec else None)
        if (_assign(self.policies.cluster, name, spec) or overridden) and (queue := self.queues.get(name)):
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

    def advance(self) -> list[Tree]:
        """Catch up with the clock. Marks the trees whose quotas have changed, and returns those to look at anew."""
        now, moved = self.context.now, []
        for root, tree in self.dated.items():
            if now >= tree.valid_until:
                self._edited[root] = None
            elif tree.calendar and now >= tree.next_change:
                tree.next_displacement = math.inf
                tree.calendar.advance(now)
                moved.append(tree)
                for queue in tree.backfilling:  # a head that had no start between the Reservations may have one now
                    queue.pending.forget_failures()
        self.note_next_change()
        return moved

    def last_news(self, since: float) -> float:
        """The time by which, from `since` on, each Reservation and override has come and gone, or has repeated."""
        reserved = (span for rule in self.reservations.values() for span in islice(rule.occurrences(since), 2))
        dates = (time for entries in self.overrides.values() for each in entries for time in each.dates)
        return max([since, *(span.end for span in reserved), *(time for time in dates if time < math.inf)])

    def note_next_change(self) -> None:
        self.next_change = min((tree.next_change for tree in self.dated.values()), default=math.inf)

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
        self.note_next_change()
        return trees

    def _tree(self, nodes: list[QuotaNode], fault: str = "") -> Tree:
        """A tree of linked nodes, with the quotas that are in force and its Reservations."""
        queues, now = [node for node in nodes if isinstance(node, ClusterQueueState)], self.context.now
        quotas = QuotaSchedule(nodes, {queue: self.overrides.get(queue.name, ()) for queue in queues})
        sources = [node for node in nodes if node.declared or node.children] if self.reservations else []
        rules = [(node, rule) for node in sources for rule in self._reservations_from.get(_source(node), {}).values()]
        applying, until = quotas.at(now)
        for node, in_force in quotas.quotas(applying).items():
            node.quotas = in_force
        highest = quotas.highest(now) if quotas.overrides else {}
        for queue in queues:
            queue.highest = highest.get(queue, queue)
            queue.awaits_nodes = any(node is queue and each.awaits_nodes for node, each in applying)
        tree = Tree(nodes, fault, calendar := Calendar(quotas, rules, now) if rules else None)
        tree.valid_until = min(until, calendar.timetable.valid_until if calendar else math.inf)
        if calendar or quotas.overrides:
            self.dated[tree.root] = tree
        return tree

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
            self.dated.pop(node, None)
            node.parent, node.children = None, []
            for member in () if isinstance(node, ClusterQueueState) else self._members[node.name]:
                if member not in depths:
                    depths[member] = depths[node] + 1
                    nodes.append(member)

        if cyclic:
            fault = f"its cohort's ancestry is a cycle through Cohort {top.name}; change one parentName in it"
            return [self._tree([node], fault) for node in nodes]
        sound = [node for node in nodes if depths[node] <= MAX_COHORT_DEPTH]
        for node in sound[1:]:
            node.parent = self.cohorts[node.parent_name]
            node.parent.children.append(node)
        if not (isinstance(top, ClusterQueueState) or top.declared or top.children):
            del self.cohorts[top.name], self._members[top.name]
        fault = f"it lies more than {MAX_COHORT_DEPTH} cohorts below Cohort {top.name}; flatten the tree"
        return [self._tree(sound), *(self._tree([node], fault) for node in nodes[len(sound) :])]

    def _climb(self, node: QuotaNode) -> tuple[QuotaNode, bool]:
        """The root above `node`; or, with True, the first-named cohort of the cycle that is there instead."""
        seen: dict[QuotaNode, int] = {}
        while node.parent_name:
            if node in seen:
                return min(list(seen)[seen[node] :], key=lambda cohort: cohort.name), True
            seen[node] = len(seen)
            node = self.cohorts[node.parent_name]
        return node, False


def _source(node: QuotaNode) -> QuotaSource:
    return QuotaSource(node.name) if isinstance(node, ClusterQueueState) else QuotaSource(cohort=node.name)


def _assign(values: dict[str, T], key: str, value: T | None) -> bool:
    """Set a value, or remove it with None. Returns whether anything changed."""
    old = values.pop(key, None)
    if value is not None:
        values[key] = value
    return old != value
