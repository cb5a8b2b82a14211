"""The nodes of a cohort tree: ClusterQueues are its leaves, cohorts its inner nodes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from pykueue.api.policies import ClusterQueuePolicySpec
from pykueue.api.queues import ClusterQueueSpec, ResourceGroup
from pykueue.scheduler.queue.limits import QueuePolicies
from pykueue.scheduler.queue.pending import PendingQueue
from pykueue.scheduler.queue.reservations import BackfillPlan
from pykueue.scheduler.queue.topology import NO_TOPOLOGY
from pykueue.scheduler.quota import Account, FlavorResource, Limits, QuotaNode, Usage
from pykueue.scheduler.records import Pending, Reserved
from pykueue.scheduler.topology import NodeUsage

NO_POLICY = ClusterQueuePolicySpec()


@dataclass(slots=True)
class QueueCounts:
    """The figures of a ClusterQueue's or LocalQueue's status."""

    pending: int = 0
    reserving: int = 0
    admitted: int = 0
    reserved_usage: Counter[FlavorResource] = field(default_factory=Counter)
    admitted_usage: Counter[FlavorResource] = field(default_factory=Counter)

    def count(self, workload: Reserved, sign: int) -> None:
        self.reserving += sign
        self.admitted += sign * workload.admitted
        for pair, amount in workload.usage.items():
            self.reserved_usage[pair] += sign * amount
            if workload.admitted:
                self.admitted_usage[pair] += sign * amount


@dataclass(slots=True)
class Overlaps:
    """How often a ClusterQueue's preemptors wanted what an earlier turn had taken. Only metrics read it."""

    recomputed: Counter[str] = field(default_factory=Counter)
    skipped_in_cycle: tuple[Tree, int] | None = None


class ClusterQueueState(QuotaNode):
    """A ClusterQueue, with the Workloads that wait in it and those that are charged to it."""

    tree: Tree

    def __init__(self, name: str, node_usage: NodeUsage, policies: QueuePolicies) -> None:
        super().__init__(name)
        self.node_usage = node_usage
        """What is placed on the nodes. All ClusterQueues share it."""
        self.topology = NO_TOPOLOGY
        self.spec = ClusterQueueSpec()
        self.active = False
        self.group_of: Mapping[str, ResourceGroup] = {}
        self.policies, self.local_limits = policies, policies.local
        self.policy = policies.cluster.get(name, NO_POLICY)
        self.pending = PendingQueue(self)
        self.running: dict[str, Reserved] = {}
        self.leaving = 0
        """How many of those are evicted."""
        self.counts = QueueCounts()
        self.local_counts: dict[str, QueueCounts] = {}
        self.overlaps = Overlaps()
        self.revision = 0
        """Rises whenever a flavor that was passed over may have gained room."""

    def configure(self, spec: ClusterQueueSpec) -> None:
        self.declare(spec.cohort_name, spec.resource_groups, spec.fair_sharing)
        self.spec = spec
        self.group_of = {resource: group for group in spec.resource_groups for resource in group.covered_resources}

    @property
    def strict(self) -> bool:
        return self.spec.queueing_strategy == "StrictFIFO" and self.policy.backfill is None

    def claim_for(self, key: str) -> None:
        self.pending.claimant = key
        self.pending.sticky = "" if self.strict or self.policy.backfill else key

    def minimum_run_time(self, preemptors: ClusterQueueState) -> int:
        rules = self.policy.minimum_run_time
        return rules.within_cluster_queue_seconds if preemptors is self else rules.reclaim_within_cohort_seconds

    def allowed(self, workload: Pending) -> Pending:
        """As much of it as its LocalQueue lets start."""
        rules = self.local_limits.get(workload.local_queue)
        return workload if rules is None else rules.trimmed(workload, self)

    def book(self, usage: Usage, sign: int = 1) -> None:
        for pair, amount in usage.items():
            self.account(pair).add(sign * amount)

    def has_room(self, usage: Usage) -> bool:
        for pair, amount in usage.items():
            if not self.account(pair).has_room(amount):
                return False
        return True

    def within_nominal(self, usage: Usage) -> bool:
        for pair, amount in usage.items():
            account = self.account(pair)
            if account.used + amount > account.nominal:
                return False
        return True

    def count(self, local_queue: str, *, pending: int = 0, running: Reserved | None = None, sign: int = 1) -> None:
        local = self.local_counts.get(local_queue) or self.local_counts.setdefault(local_queue, QueueCounts())
        for counts in (self.counts, local):
            counts.pending += pending
            if running is not None:
                counts.count(running, sign)
        if not (local.pending or local.reserving):
            del self.local_counts[local_queue]


Eviction = tuple[str, tuple[FlavorResource, ...]]


def eviction_of(victim: Reserved) -> Eviction:
    """Who is evicted, and from which pairs."""
    return victim.uid, tuple(sorted(victim.usage))


class Tree:
    def __init__(self, nodes: list[QuotaNode], fault: str = "") -> None:
        """Work out every account of `nodes`, which are linked already and list parents before their children."""
        self.root = nodes[0]
        self.queues = [node for node in nodes if isinstance(node, ClusterQueueState)]
        self.backfilling = [queue for queue in self.queues if queue.policy.backfill]
        self.plan = BackfillPlan()
        self.fault = fault
        """Why nothing can be admitted here, if so."""
        self.cycles = 0
        self.wake_by: float | None = None
        """Set while parked Workloads are owed another try: the latest time for it."""
        self.has_lost_a_victim = False
        """Whether an evicted Workload has been released since the last wake-up."""
        self.evictions: defaultdict[str, set[Eviction]] = defaultdict(set)
        """Each preemptor's victims since the last outside change. None is repeated, so evictions cannot loop."""
        self.lost_race: dict[str, tuple[ClusterQueueState, Usage]] = {}
        """Heads that lost a flavor or nodes with room to an earlier turn, and may be parked for it."""
        self.seen_states: set[object] = set()
        """Where the heads stood in each cycle since the last one that changed something."""

        for node in reversed(nodes):
            _open_accounts(node)
        declared = {node: dict(node.accounts) for node in nodes}
        for node in nodes:
            if node.parent is not None:
                for pair, account in declared[node].items():
                    account.attach(node.parent.accounts[pair])
        self.root.share_terms = []
        for node in nodes:
            if node.children:
                _set_share_terms(node, declared[self.root], declared)
        for queue in self.queues:
            queue.tree = self
            queue.revision += 1
            for workload in queue.running.values():
                queue.book(workload.usage)

    @property
    def awaits_victims(self) -> bool:
        """Victims that stop within moments of each other come back together, so it does not matter which is first."""
        return self.has_lost_a_victim and any(queue.leaving for queue in self.queues)

    @property
    def is_current(self) -> bool:
        """False once an edit has replaced it."""
        return bool(self.queues) and self.queues[0].tree is self


def _open_accounts(node: QuotaNode) -> None:
    lent: Counter[FlavorResource] = Counter()
    for child in node.children:
        for pair, account in child.accounts.items():
            lent[pair] += account.quota - account.guaranteed
    node.height = max((child.height + 1 for child in node.children), default=0)
    node.accounts = {
        pair: Account(node.limits.get(pair, Limits()), lent[pair], node.height) for pair in (*node.limits, *lent)
    }


def _set_share_terms(
    parent: QuotaNode, pairs: dict[FlavorResource, Account], declared: dict[QuotaNode, dict[FlavorResource, Account]]
) -> None:
    lendable: Counter[str] = Counter()
    for pair in pairs:
        lendable[pair.resource] += parent.account(pair).max_available
    for child in parent.children:
        accounts = defaultdict(list)
        for pair, account in declared[child].items():
            accounts[pair.resource].append(account)
        child.share_terms = [(each, lendable[resource]) for resource, each in accounts.items() if lendable[resource]]
