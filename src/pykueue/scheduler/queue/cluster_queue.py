"""A ClusterQueue, and the cohort tree in which it is scheduled."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.api.policies import Backfill, ClusterQueuePolicySpec
from pykueue.api.queues import ClusterQueueSpec, ResourceGroup
from pykueue.scheduler.calendar import Calendar
from pykueue.scheduler.policy import Policy
from pykueue.scheduler.queue.charges import Charges
from pykueue.scheduler.queue.claims import Claims
from pykueue.scheduler.queue.entry import PendingEntry
from pykueue.scheduler.queue.limits import LimitCheck, LocalQueueLimits, QueuePolicies, Scope, UserRules
from pykueue.scheduler.queue.pending import PendingQueue
from pykueue.scheduler.queue.plan import BackfillPlan
from pykueue.scheduler.queue.shares import ShareRanking
from pykueue.scheduler.queue.topology import NO_TOPOLOGY
from pykueue.scheduler.queue.usage import FairSharingUsage
from pykueue.scheduler.quota import FlavorResource, QuotaNode, open_accounts
from pykueue.scheduler.records import Pending, Reserved
from pykueue.scheduler.topology import Capacity

NO_POLICY = ClusterQueuePolicySpec()
MOST_UNPARKED = 32
"""Where no more shapes wait in a tree, a wake-up makes them all ready. Otherwise it starts a search."""


@dataclass(slots=True)
class Context:
    """What all trees share, and every attempt reads."""

    policy: Policy
    fair_usage: FairSharingUsage
    flavors: dict[str, ResourceFlavorSpec]
    capacity: Capacity
    policies: QueuePolicies = field(default_factory=QueuePolicies)
    now: float = 0.0
    trying: str = ""
    """The key of the Workload that the cycle is at, for `CycleError`."""


class ClusterQueueState(QuotaNode):
    """A ClusterQueue: a leaf of the quota tree. It owns its spec, and joins its `pending`, `charges` and `limits`."""

    tree: Tree

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name)
        self.spec, self.policy = ClusterQueueSpec(), context.policies.cluster.get(name, NO_POLICY)
        self.active = self.strict = False
        self.backfills_for_overdue = False
        """Whether `policy.backfill` is set only because small jobs would keep an overdue one out for ever."""
        self.group_of: Mapping[str, ResourceGroup] = {}
        self.topology, self.node_usage = NO_TOPOLOGY, context.capacity.actual
        self.charges = charges = Charges()
        self.running: Mapping[str, Reserved] = charges.running
        self.counts = charges.counts
        self.limits = LimitCheck(context.policies, charges.usage_in)
        self.local_limits: Mapping[str, LocalQueueLimits] = context.policies.local
        self.pending = PendingQueue(name, self.limits, context.fair_usage, self.release_claim)
        self.highest: QuotaNode = self
        """Itself, or its copy with the highest quotas that its tree will have."""
        self.awaits_nodes = False
        """Whether its quota is a share of nodes that have yet to be counted. It admits nothing until they are."""
        self.named_owners: object = None
        """What the terms of its waiting Workloads were worked out from."""
        self.generation = 0
        """How often its tree has been built."""
        self.flavor_basis: object = None
        """All that decides which flavors a Workload may use. Quotas are not part of it."""
        self._capacity = context.capacity
        self.revision = 0
        """Rises whenever a flavor that was passed over may have gained room."""
        self.recomputations: Counter[str] = Counter()
        """For metrics: by outcome, how often its head wanted the victims of an earlier turn."""
        self._skipped_at = (0, 0)

    def configure(self, spec: ClusterQueueSpec) -> None:
        self.declare(spec.cohort_name, spec.resource_groups, spec.fair_sharing)
        self.spec = spec
        self.group_of = {resource: group for group in spec.resource_groups for resource in group.covered_resources}
        self.limits.covered = self.group_of
        self.set_policy(replace(self.policy, backfill=None) if self.backfills_for_overdue else self.policy)

    def set_policy(self, policy: ClusterQueuePolicySpec) -> None:
        self.policy, self.backfills_for_overdue = policy, False
        before = self.limits.per_user, self.strict
        self.strict = self.limits.strict = self.spec.queueing_strategy == "StrictFIFO" and policy.backfill is None
        self.limits.per_user = UserRules.of(Scope("ClusterQueue", self.name), policy.per_user)
        if before[0] != self.limits.per_user or (before[1] != self.strict and self.pending.has_limits):
            self.pending.unqueue_all()
        self.claim(self.claimant)

    def update_order(self) -> None:
        """Bring the order up to date with the policy and the quota. The tree must have been built."""
        capacity: dict[str, int] = {}
        for pair in self.quotas:
            account = self.account(pair)
            capacity[pair.resource] = capacity.get(pair.resource, 0) + (account.nominal or account.max_available)
        self.pending.set_order(self.policy, capacity)
        self.pending.users.quota = capacity
        for workload in self.running.values() if self.limits.per_user or self.local_limits else ():
            self.pending.users.note_charge(workload)  # the policy may be newer than the Workload

    def switch_backfill(self) -> bool:
        """Under aging, make BestEffortFIFO backfill while a Workload is overdue. Returns whether that changed."""
        ages = self.policy.aging is not None and self.policy.aging.priority_per_hour > 0
        if (
            not ages
            or self.strict
            or self.pending.unqueued
            or (self.policy.backfill and not self.backfills_for_overdue)
        ):
            return False
        if (wanted := self.pending.has_overdue) == self.backfills_for_overdue:
            return False
        self.set_policy(replace(self.policy, backfill=Backfill() if wanted else None))
        self.backfills_for_overdue = wanted
        return True

    def minimum_run_time(self, preemptor: Pending) -> int:
        """The seconds for which its Workloads are safe from this preemptor."""
        rules, own = self.policy.minimum_run_time, preemptor.cluster_queue == self.name
        return rules.within_cluster_queue_seconds if own else rules.reclaim_within_cohort_seconds

    def charge(self, workload: Reserved, sign: int) -> None:
        self.charges.charge(workload, sign)
        self.pending.users.note_charge(workload)
        self.book(workload.usage, sign)
        self.revision += sign < 0
        if self.tree.calendar:
            self.tree.calendar.book(workload, sign)

    def most(self, pair: FlavorResource) -> int:
        """What it could have if nothing else ran, at the best of times."""
        return self.highest.account(pair).max_available

    def mark_evicted(self, workload: Reserved) -> None:
        self.charges.mark_evicted(workload)
        self.changed.add(self)

    @property
    def claimant(self) -> str:
        return self.tree.claims.claimants.get(self.name, "")

    def claim(self, key: str) -> None:
        self.tree.claims.claim(self.name, key, sticks=not (self.strict or self.policy.backfill))

    def release_claim(self, key: str) -> None:
        self.tree.claims.release(self.name, key)

    def head(self) -> PendingEntry | None:
        """The Workload to try next: the first in the queue, unless the claimant is ready and might evict that."""
        claims = self.tree.claims
        entry = self.pending.head(claims.sticky.get(self.name, ""))
        if entry is None or self.name not in claims.claimants or not (entry.was_preempted or entry.workload.ranking):
            return entry
        claimant = self.pending.entries[self.claimant]
        yields = entry.workload.priority <= claimant.workload.priority and self.pending.is_ready(claimant)
        return claimant if yields else entry

    @property
    def can_admit(self) -> bool:
        return self.active and not self.awaits_nodes and (not self.topology.levels or self.topology.is_complete)

    @property
    def may_preempt(self) -> bool:
        rules = self.spec.preemption
        return rules.within_cluster_queue != "Never" or rules.reclaim_within_cohort != "Never"

    @property
    def has_preemptor_in_front(self) -> bool:
        sticky = self.tree.claims.sticky.get(self.name)
        return sticky is not None and not self.pending.per_local_queue and self.head() is self.pending.entries[sticky]

    @property
    def has_others_to_try(self) -> bool:
        """Whether it has a head to come that is not a preemptor, a victim, or one that blocks the queue."""
        return not (self.strict or self.policy.backfill) and self.pending.has_others_to_try(self.claimant)

    @property
    def reason_basis(self) -> tuple[int, int, float]:
        """Changes whenever a Workload that still has no room may have to be given another reason."""
        next_change = self.tree.calendar.next_change if self.tree.calendar else 0
        return self.generation, self._capacity.node_edits if self.topology.levels else 0, next_change

    def in_order(self, joining: Pending | None = None) -> list[Pending]:
        return self.pending.in_order(self.tree.claims.sticky.get(self.name, ""), joining)

    @property
    def skipped_preemption(self) -> bool:
        """For metrics: whether, in the last cycle, its head found victims but lost the room to an earlier turn."""
        return self._skipped_at == (self.generation, self.tree.cycles)

    def note_skipped_preemption(self) -> None:
        self._skipped_at = self.generation, self.tree.cycles


class Tree:
    """A root cohort with all below it, or a lone ClusterQueue. Trees share no quota, so each has its own cycles.

    An edit replaces a tree. Its preemptors' claims carry over; its plan and its memory of evictions do not.
    """

    def __init__(self, nodes: list[QuotaNode], fault: str = "", calendar: Calendar | None = None) -> None:
        """`nodes` are linked already, and list parents before their children."""
        self.root = nodes[0]
        self.queues = [node for node in nodes if isinstance(node, ClusterQueueState)]
        self.by_name = {queue.name: queue for queue in self.queues}
        self.calendar = calendar
        """Set only if it has Reservations."""
        self.valid_until = math.inf
        """When its quotas change, or its Reservations must be listed anew."""
        self.backfilling = [queue for queue in self.queues if queue.policy.backfill or (calendar and queue.strict)]
        """Under StrictFIFO, only a head that a Reservation holds up may be passed."""
        self.gives_notice = any(queue.charges.giving_way for queue in self.queues)
        """False as long as no Workload has had notice, which spares each cycle a look."""
        self.longest_notice = max((queue.policy.preemption.notice_seconds for queue in self.queues), default=0)
        self.notified: set[str] = set()
        """The keys of the Workloads whose notice is from a Reservation, and not from a preemptor."""
        self.next_displacement = math.inf
        """When a Reservation may next have to give notice or to stop a Workload, ahead of its start."""
        self.ranking: list[ClusterQueueState] = []
        """The ClusterQueues whose policy changes the order."""
        self.plan, self.claims = BackfillPlan(), Claims()
        self.shares = ShareRanking({queue: queue.running for queue in self.queues})
        self.fault = fault
        """Why nothing can be admitted here, if so."""
        self.cycles = 0
        open_accounts(nodes)
        for queue in self.queues:
            if queue.generation:
                self.claims.take_over(queue.tree.claims, queue.name, queue.pending.entries)
            queue.tree, queue.changed = self, self.shares.changed
            queue.generation += 1
            queue.revision += 1
            for workload in queue.running.values():
                queue.book(workload.usage)
                if calendar:
                    calendar.book(workload)
            queue.update_order()
            self.ranking += [queue] if queue.pending.ranker.is_on else []

    def wake(self, queues: Iterable[ClusterQueueState]) -> None:
        """Have the parked Workloads of these ClusterQueues looked at again, from the front.

        A few are all tried, as in Kueue, where a head that fails costs its ClusterQueue the turn of that cycle.
        """
        are_few = sum([queue.pending.shapes for queue in self.queues]) <= MOST_UNPARKED
        for queue in queues:
            if are_few:
                queue.pending.unpark_all()
            else:
                queue.pending.wake(self.claims.sticky.get(queue.name, ""))

    @property
    def holds_quota(self) -> bool:
        """Whether free quota may be kept from a Workload because of its time limit."""
        return self.plan.holds_quota or self.calendar is not None

    @property
    def next_change(self) -> float:
        """When the clock next changes its quotas, what is reserved of them, or who must make way."""
        return min(self.valid_until, self.next_displacement, self.calendar.next_change if self.calendar else math.inf)

    @property
    def awaits_victims(self) -> bool:
        """Whether some victims have stopped and others have not. They come back together, whichever stops first."""
        return self.claims.has_lost_a_victim and any(queue.charges.leaving for queue in self.queues)

    def under_notice(self) -> list[Reserved]:
        found = (queue.running[key] for queue in self.queues for key in sorted(queue.charges.giving_way))
        return [each for each in found if each.notice_until < math.inf]

    @property
    def is_current(self) -> bool:
        """False once an edit has replaced it."""
        return bool(self.queues) and self.queues[0].tree is self
