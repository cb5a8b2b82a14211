"""One Budget's figures as time passes. Amounts are seconds of one device, core or GiB, with the flavors' weights."""

from __future__ import annotations

import copy
import math
from bisect import bisect_left, insort
from typing import NamedTuple

from pykueue.api.budgets import BudgetSpec
from pykueue.api.quantity import units
from pykueue.scheduler.records import Reserved

ROUNDING = 1e-3
"""More than sums of seconds can be off by."""


class Spender(NamedTuple):
    """A Workload that holds quota, as a Budget sees it."""

    rate: float
    ends_by: float
    awaited: float | None
    """Until it is admitted it spends nothing, and this is the time that it is promised."""
    evicted: bool


class BudgetAccount:
    """What one Budget has spent and promised at the time `at`. It owns the list of the Workloads that spend it."""

    def __init__(self, name: str, spec: BudgetSpec, now: float) -> None:
        self.name, self.spec, self.limit, self.weights = name, spec, spec.seconds, spec.weights
        self.at, self.renews_at = now, spec.period_at(now).end
        self.spent = self.promised = 0.0
        self.rate = 0.0
        """What is spent in each second."""
        self.open_rate = 0.0
        """The part of that which Workloads without a time limit spend."""
        self.spenders: dict[str, Spender] = {}
        self._ends: list[tuple[float, str]] = []

    @property
    def left(self) -> float:
        return self.limit - self.spent

    @property
    def available(self) -> float:
        """What is neither spent nor promised."""
        return self.limit - self.spent - self.promised

    @property
    def is_spent(self) -> bool:
        return self.left <= ROUNDING

    def copy(self) -> BudgetAccount:
        other = copy.copy(self)
        other.spenders, other._ends = self.spenders.copy(), self._ends.copy()
        for key in [key for key, each in self.spenders.items() if each.evicted]:
            other.discharge(key)
        return other

    def advance(self, now: float) -> None:
        """Move the clock. A Workload stops counting at its time limit."""
        while self._ends and self._ends[0][0] <= now:
            self._spend_until(self._ends[0][0])
            self.discharge(self._ends[0][1])
        self._spend_until(now)

    def set_spent(self, seconds: float, as_of: float) -> None:
        """Take in what the records show for the period of the time `as_of`."""
        if self.spec.period_at(as_of).end == self.renews_at:
            self.spent = seconds + self.rate * max(0.0, self.at - as_of)

    def charge(self, workload: Reserved) -> None:
        self.discharge(workload.key)
        resource = self.spec.resource
        held = ((pair.flavor, amount) for pair, amount in workload.usage.items() if pair.resource == resource)
        rate = sum(units(resource, amount) * self.weights.get(flavor, 1) for flavor, amount in held)
        awaited = None if workload.admitted else workload.ends_by - workload.since
        if rate and (workload.ends_by > self.at or awaited is not None):
            spender = self.spenders[workload.key] = Spender(rate, workload.ends_by, awaited, workload.evicted)
            self._count(spender, 1)
            if awaited is None and workload.ends_by < math.inf:
                insort(self._ends, (workload.ends_by, workload.key))

    def discharge(self, key: str) -> None:
        if (spender := self.spenders.pop(key, None)) is not None:
            self._count(spender, -1)
            if spender.awaited is None and spender.ends_by < math.inf:
                del self._ends[bisect_left(self._ends, (spender.ends_by, key))]
            if not self.spenders:  # so that rounding errors do not add up
                self.rate = self.open_rate = self.promised = 0.0

    def when_available_is(self, amount: float) -> float:
        """When the Workloads without a time limit will have brought `available` down to this."""
        return self.at + (self.available - amount) / self.open_rate if self.open_rate > ROUNDING**2 else math.inf

    def victims(self) -> list[str]:
        """The Workloads to evict. Those without a time limit go first, before they spend what is promised to others."""
        has_left, has_available = self._at_whole_second()
        if self.spec.when_spent != "Evict" or has_available:
            return []
        running = ((key, each) for key, each in self.spenders.items() if not each.evicted)
        return [key for key, each in running if not has_left or each.ends_by == math.inf]

    @property
    def evicts_at(self) -> float:
        """When there may next be `victims`, if nothing changes before."""
        has_left, has_available = self._at_whole_second()
        if self.spec.when_spent != "Evict" or not has_left:
            return math.inf
        is_overdrawn = self.available < -ROUNDING and self.rate > ROUNDING**2
        spent_at = self.at + self.left / self.rate if is_overdrawn else math.inf
        at = min(spent_at, self.when_available_is(0)) if has_available else spent_at
        return max(math.ceil(at - ROUNDING), self.at // 1 + 1) if at < math.inf else at

    def _at_whole_second(self) -> tuple[bool, bool]:
        """Whether anything was left, and available. The records have whole seconds, and must bear an eviction out."""
        has_left = self.left + self.rate * (self.at % 1) > ROUNDING
        return has_left, has_left and self.available + self.open_rate * (self.at % 1) > ROUNDING

    def _count(self, spender: Spender, sign: int) -> None:
        rate, is_open = sign * spender.rate, spender.ends_by == math.inf
        if spender.awaited is None:
            self.rate += rate
            self.open_rate += rate * is_open
        if not is_open:
            self.promised += rate * (spender.ends_by - self.at if spender.awaited is None else spender.awaited)

    def _spend_until(self, now: float) -> None:
        if now <= self.at:
            return
        self.promised -= (self.rate - self.open_rate) * (now - self.at)
        if now >= self.renews_at:
            self.spent, (self.at, self.renews_at) = 0.0, self.spec.period_at(now)
        self.spent += self.rate * (now - self.at)
        self.at = now
