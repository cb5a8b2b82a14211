"""Quota arithmetic: one account per (flavor, resource) pair at each node of a cohort tree.

An account is linked straight to its parent's, so a question costs one step a level. Amounts are Python integers and
cannot overflow.
"""

from __future__ import annotations

import math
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
    def over(self) -> bool:
        return self.used > self.quota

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

    def has_room(self, amount: int) -> bool:
        return amount <= self.free() or not amount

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


def _amount(resource: str, value: quantity.Quantity | None) -> int:
    amount = quantity.MAX_AMOUNT if value is None else quantity.to_amount(resource, quantity.parse(value))
    return UNLIMITED if amount == quantity.MAX_AMOUNT else amount


class QuotaNode:
    """A cohort, and what a ClusterQueue has in common with one."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.declared = False
        """False for a node that is named but has no object."""
        self.parent_name = ""
        self.limits: dict[FlavorResource, Limits] = {}
        self.weight = 1.0
        # The tree that this node is planted in fills in the rest.
        self.parent: QuotaNode | None = None
        self.children: list[QuotaNode] = []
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

    def path(self) -> Iterator[QuotaNode]:
        """This node, then its ancestors up to the root."""
        node: QuotaNode | None = self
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
