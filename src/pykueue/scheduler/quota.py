"""Quota arithmetic: one account per (flavor, resource) pair at each node of a cohort tree.

An account is linked straight to its parent's, so a question costs one step a level. Amounts are Python integers and
cannot overflow.
"""

from __future__ import annotations

from typing import NamedTuple

UNLIMITED = 2**126


class Limits(NamedTuple):
    nominal: int = 0
    borrowing: int = UNLIMITED
    lending: int = UNLIMITED


class Account:
    __slots__ = ("height", "keep", "limits", "most", "nominal", "parent", "quota", "used")

    def __init__(self, limits: Limits, lent_by_children: int, height: int) -> None:
        self.limits = limits
        self.nominal = limits.nominal
        self.quota = limits.nominal + lent_by_children
        self.keep = 0 if limits.lending == UNLIMITED else max(0, self.quota - limits.lending)
        """The part of the quota that is never lent."""
        self.most = self.quota
        """What could be used here if nothing were used elsewhere."""
        self.height = height
        self.parent: Account | None = None
        self.used = 0

    def attach(self, parent: Account) -> None:
        self.parent = parent
        self.most = min(self.keep + parent.most, self.quota + self.limits.borrowing)

    def add(self, amount: int) -> None:
        """Change the usage. Ancestors see only the part beyond what each child keeps."""
        account: Account | None = self
        while account is not None and amount:
            before, keep = account.used, account.keep
            account.used = after = before + amount
            if keep:
                amount = max(after, keep) - max(before, keep)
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
        return self.keep - self.used if self.keep > self.used else 0

    def free(self) -> int:
        """What can be added now, borrowing included. Negative where quota was lowered under running work."""
        if self.parent is None:
            return self.quota - self.used
        shared = self.parent.free()
        if self.keep > self.used:
            shared += self.keep - self.used
        allowed = self.quota - self.used + self.limits.borrowing
        return shared if shared < allowed else allowed

    def has_room(self, amount: int) -> bool:
        return amount <= self.free() or not amount

    def cover(self, amount: int) -> Account:
        """The nearest account, this one included, whose own quota would cover `amount`; failing that, the root."""
        account = self
        while account.parent is not None and account.used + amount > account.quota:
            amount -= account.local
            account = account.parent
        return account
