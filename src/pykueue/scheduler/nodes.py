"""The nodes of a cohort tree: ClusterQueues are its leaves, cohorts its inner nodes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pykueue.api import quantity
from pykueue.api.policies import ClusterQueuePolicySpec
from pykueue.api.queues import ClusterQueueSpec, FairSharing, ResourceGroup
from pykueue.scheduler.line import Line
from pykueue.scheduler.policy import QueuePolicies
from pykueue.scheduler.quota import UNLIMITED, Account, Limits
from pykueue.scheduler.records import FlavorResource, Pending, Reserved, Usage
from pykueue.scheduler.siting import NO_TOPOLOGY
from pykueue.scheduler.topology import Ledger

if TYPE_CHECKING:
    from pykueue.scheduler.tree import Tree

NO_POLICY = ClusterQueuePolicySpec()

Share = tuple[bool, float]
"""Whether the weight is zero, then the size: every weightless borrower ranks above every other."""


def _amount(resource: str, value: quantity.Quantity | None) -> int:
    amount = quantity.MAX_AMOUNT if value is None else quantity.to_amount(resource, quantity.parse(value))
    return UNLIMITED if amount == quantity.MAX_AMOUNT else amount


class Node:
    """A cohort, and what a ClusterQueue has in common with one."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.declared = False
        """False for a node that is named but has no object."""
        self.parent_name = ""
        self.limits: dict[FlavorResource, Limits] = {}
        self.weight = 1.0
        # The tree that this node is planted in fills in the rest.
        self.parent: Node | None = None
        self.children: list[Node] = []
        self.height = 0
        self.accounts: dict[FlavorResource, Account] = {}
        self.share_terms: list[tuple[list[Account], int]] = []
        """Per resource: the accounts in which it can be borrowed, and how much of it the parent could lend."""

    def declare(self, parent: str, groups: Iterable[ResourceGroup], sharing: FairSharing | None) -> None:
        self.limits = {
            FlavorResource(flavor.name, quota.name): Limits(
                _amount(quota.name, quota.nominal_quota),
                _amount(quota.name, quota.borrowing_limit),
                _amount(quota.name, quota.lending_limit),
            )
            for group in groups
            for flavor in group.flavors
            for quota in flavor.resources
        }
        self.weight = weight_of(sharing)
        self.parent_name = parent
        self.declared = True

    def undeclare(self) -> None:
        self.declare("", (), None)
        self.declared = False

    def account(self, pair: FlavorResource) -> Account:
        account = self.accounts.get(pair)
        if account is None:
            account = self.accounts[pair] = Account(Limits(), 0, self.height)
            if self.parent is not None:
                account.attach(self.parent.account(pair))
        return account

    def path(self) -> Iterator[Node]:
        """This node, then its ancestors up to the root."""
        node: Node | None = self
        while node is not None:
            yield node
            node = node.parent

    def over_on(self, pairs: Iterable[FlavorResource]) -> bool:
        for pair in pairs:
            account = self.accounts.get(pair)
            if account is not None and account.used > account.quota:
                return True
        return False

    def share(self) -> Share:
        """The dominant resource share: thousandths of what the parent could lend, over the weight."""
        ratio = 0.0
        for accounts, lendable in self.share_terms:
            borrowed = 0
            for account in accounts:
                if account.used > account.quota:
                    borrowed += account.used - account.quota
            if borrowed:
                ratio = max(ratio, borrowed * 1000 / lendable)
        if not ratio:
            return False, 0.0
        return (False, ratio / self.weight) if self.weight else (True, ratio)

    def weighted_share(self) -> int:
        """The share as status shows it."""
        infinite, size = self.share()
        return quantity.MAX_AMOUNT if infinite else min(math.ceil(size), quantity.MAX_AMOUNT)


def weight_of(sharing: FairSharing | None) -> float:
    return 1.0 if sharing is None or sharing.weight is None else float(quantity.parse(sharing.weight))


@dataclass(slots=True)
class Tally:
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


class Queue(Node):
    """A ClusterQueue, with the Workloads that wait in it and those that are charged to it."""

    tree: Tree

    def __init__(self, name: str, ledger: Ledger, policies: QueuePolicies) -> None:
        super().__init__(name)
        self.ledger = ledger
        """What is placed on the nodes. All ClusterQueues share it."""
        self.siting = NO_TOPOLOGY
        self.spec = ClusterQueueSpec()
        self.active = False
        self.group_of: Mapping[str, ResourceGroup] = {}
        self.policies, self.local_rules = policies, policies.local
        self.policy = policies.cluster.get(name, NO_POLICY)
        self.line = Line(self)
        self.running: dict[str, Reserved] = {}
        self.leaving = 0
        """How many of those are evicted."""
        self.tally = Tally()
        self.local_tallies: dict[str, Tally] = {}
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
        self.line.claimant = key
        self.line.sticky = "" if self.strict or self.policy.backfill else key

    def minimum_run_time(self, preemptors: Queue) -> int:
        rules = self.policy.minimum_run_time
        return rules.within_cluster_queue_seconds if preemptors is self else rules.reclaim_within_cohort_seconds

    def allowed(self, workload: Pending) -> Pending:
        """As much of it as its LocalQueue lets start."""
        rules = self.local_rules.get(workload.local_queue)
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
        local = self.local_tallies.get(local_queue) or self.local_tallies.setdefault(local_queue, Tally())
        for tally in (self.tally, local):
            tally.pending += pending
            if running is not None:
                tally.count(running, sign)
        if not (local.pending or local.reserving):
            del self.local_tallies[local_queue]
