"""Quota arithmetic: one account per (flavor, resource) pair at each node of a cohort tree.

An account is linked straight to its parent's, so a question costs one step a level. Amounts are Python integers and
cannot overflow.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pykueue.api import quantity
from pykueue.api.queues import FairSharing, ResourceGroup

UNLIMITED = 2**126


class Limits(NamedTuple):
    nominal: int = 0
    borrowing: int = UNLIMITED
    lending: int = UNLIMITED


class Account:
    """The quota and usage of one pair at one node of a tree."""

    __slots__ = ("guaranteed", "height", "limits", "max_available", "nominal", "parent", "quota", "used")

    def __init__(self, limits: Limits, lent_by_children: int, height: int) -> None:
        self.limits = limits
        self.nominal = limits.nominal
        self.quota = limits.nominal + lent_by_children
        self.guaranteed = 0 if limits.lending == UNLIMITED else max(0, self.quota - limits.lending)
        """The part of the quota that is never lent."""
        self.max_available = self.quota
        """What could be used here if nothing were used elsewhere."""
        self.height = height
        self.parent: Account | None = None
        self.used = 0

    def attach(self, parent: Account) -> None:
        self.parent = parent
        self.max_available = min(self.guaranteed + parent.max_available, self.quota + self.limits.borrowing)

    def add(self, amount: int) -> None:
        """Change the usage. Ancestors see only the part beyond what each child keeps."""
        account: Account | None = self
        while account is not None and amount:
            before, guaranteed = account.used, account.guaranteed
            account.used = after = before + amount
            if guaranteed:
                amount = max(after, guaranteed) - max(before, guaranteed)
            account = account.parent

    @property
    def unused(self) -> int:
        """What is left of the nominal quota, whether or not it is lent."""
        return self.nominal - self.used

    @property
    def local(self) -> int:
        """What is left of the part that is never lent."""
        return self.guaranteed - self.used if self.guaranteed > self.used else 0

    def free(self) -> int:
        """What can be added now, borrowing included. Negative where quota was lowered under running work."""
        if self.parent is None:
            return self.quota - self.used
        shared = self.parent.free()
        if self.guaranteed > self.used:
            shared += self.guaranteed - self.used
        allowed = self.quota - self.used + self.limits.borrowing
        return shared if shared < allowed else allowed

    def is_ample(self, amount: int) -> bool:
        """Whether this account and all above it would stay within their quotas with `amount` more."""
        return self.used + amount <= self.quota and (self.parent is None or self.parent.is_ample(amount))

    def covering_ancestor(self, amount: int) -> Account:
        """The nearest account, this one included, whose own quota would cover `amount`; failing that, the root."""
        account = self
        while account.parent is not None and account.used + amount > account.quota:
            amount -= account.local
            account = account.parent
        return account


class FlavorResource(NamedTuple):
    """What quota is counted in."""

    flavor: str
    resource: str


Usage = dict[FlavorResource, int]


Share = tuple[bool, float]
"""Whether the weight is zero, then the size: every weightless borrower ranks above every other."""


def amount_of(resource: str, value: quantity.Quantity | None) -> int:
    amount = quantity.MAX_AMOUNT if value is None else quantity.to_amount(resource, quantity.parse(value))
    return UNLIMITED if amount == quantity.MAX_AMOUNT else amount


class QuotaNode:
    """A Cohort or ClusterQueue as a node of a quota tree. It owns its quotas, its accounts and its share."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.declared = False
        """False for a node that is named but has no object."""
        self.parent_name = ""
        self.declared_quotas: dict[FlavorResource, Limits] = {}
        self.quotas = self.declared_quotas
        """Those in force, which a policy can override."""
        self.weight = 1.0
        # The tree that this node is built into fills in the rest.
        self.parent: QuotaNode | None = None
        self.children: list[QuotaNode] = []
        self.height = 0
        self.accounts: dict[FlavorResource, Account] = {}
        self.changed: set[QuotaNode] = set()
        """Shared by a tree: the nodes that have booked since its `ShareRanking` was updated."""
        self.share_terms: list[tuple[list[Account], int]] = []
        """Per resource: the accounts in which it can be borrowed, and how much of it the parent could lend."""

    def declare(self, parent: str, groups: Iterable[ResourceGroup], sharing: FairSharing | None) -> None:
        self.quotas = self.declared_quotas = {
            FlavorResource(flavor.name, quota.name): Limits(
                amount_of(quota.name, quota.nominal_quota),
                amount_of(quota.name, quota.borrowing_limit),
                amount_of(quota.name, quota.lending_limit),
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
        """The account of a pair. For a pair that has none, it is an empty one that is not kept."""
        account = self.accounts.get(pair)
        if account is None:
            account = Account(Limits(), 0, self.height)
            if self.parent is not None:
                account.attach(self.parent.account(pair))
        return account

    def book(self, usage: Usage, sign: int = 1) -> None:
        self.changed.add(self)
        for pair, amount in usage.items():
            if pair not in self.accounts:  # a Workload can hold a flavor that has since lost its quota
                for node in reversed(list(self.path())):
                    node.accounts[pair] = node.account(pair)
            self.accounts[pair].add(sign * amount)

    def has_room(self, usage: Usage) -> bool:
        for pair, amount in usage.items():
            if amount and amount > self.account(pair).free():
                return False
        return True

    def within_nominal(self, usage: Usage) -> bool:
        for pair, amount in usage.items():
            account = self.account(pair)
            if account.used + amount > account.nominal:
                return False
        return True

    def path(self) -> Iterator[QuotaNode]:
        """This node, then its ancestors up to the root."""
        node: QuotaNode | None = self
        while node is not None:
            yield node
            node = node.parent

    def borrows(self, pairs: Iterable[FlavorResource]) -> bool:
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


def open_accounts(nodes: list[QuotaNode]) -> None:
    """Give the nodes of a tree empty accounts. The nodes are linked, and list parents before their children."""
    for node in reversed(nodes):
        lent: Counter[FlavorResource] = Counter()
        for child in node.children:
            for pair, account in child.accounts.items():
                lent[pair] += account.quota - account.guaranteed
        node.height = max((child.height + 1 for child in node.children), default=0)
        pairs = (*node.quotas, *lent)
        node.accounts = {pair: Account(node.quotas.get(pair, Limits()), lent[pair], node.height) for pair in pairs}
    nodes[0].share_terms = []
    for parent in (node for node in nodes if node.children):
        lendable: Counter[str] = Counter()
        for pair in nodes[0].accounts:
            lendable[pair.resource] += parent.account(pair).max_available
        for child in parent.children:
            by_resource = defaultdict(list)
            for pair, account in child.accounts.items():
                account.attach(parent.accounts[pair])
                by_resource[pair.resource].append(account)
            child.share_terms = [(each, lendable[name]) for name, each in by_resource.items() if lendable[name]]


def weight_of(sharing: FairSharing | None) -> float:
    return 1.0 if sharing is None or sharing.weight is None else float(quantity.parse(sharing.weight))
