"""What the usage records say that each Budget, and each user of a queue, has used."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from pykueue.accounting import Charge, Run
from pykueue.accounting.periods import DAY
from pykueue.api.budgets import BudgetSpec
from pykueue.api.clock import Clock
from pykueue.api.quantity import units
from pykueue.controller.caches import Caches
from pykueue.controller.usage import Accountant
from pykueue.scheduler import Scheduler

PACE_DAYS = 7
_FRESH_SECONDS = 0.5
_HALF_LIVES, _MOST_DAYS = 6, 90
"""How far back the usage by which users are ordered is read."""

_Sums = dict[tuple[str, str, str], dict[str, float]]
"""Seconds by flavor, for each kind of scope, name and resource."""


class Reading(NamedTuple):
    seconds: float
    as_of: float


class Spending:
    """Sums up the `Accountant`'s figures by scope. It owns the last sums, which all Budgets of one period share."""

    def __init__(self, usage: Accountant, caches: Caches, scheduler: Scheduler, clock: Clock) -> None:
        self._usage, self._caches, self._scheduler, self._clock = usage, caches, scheduler, clock
        self._sums: dict[float, _Sums] = {}
        self._days: dict[float, list[tuple[float, dict[Charge, float]]]] = {}
        self._read_at = -math.inf
        usage.changed.connect(self._forget)

    def spent(self, spec: BudgetSpec) -> Reading | None:
        """What a Budget has spent in this period, or None until the records have been read."""
        now = self._now()
        return Reading(self._since(spec.period_at(now).start, spec), now) if self._usage.loaded.is_set() else None

    def pace(self, spec: BudgetSpec) -> float:
        """What a Budget has spent in each second, over the last week."""
        since = _week_before(now := self._now())
        return self._since(since, spec) / (now - since) if self._usage.loaded.is_set() else 0.0

    def of_users(self, kind: str, name: str, half_life: float) -> dict[str, dict[str, float]] | None:
        """The amounts times seconds that each user of a queue has used, decayed to now. None as for `spent`."""
        if not self._usage.loaded.is_set():
            return None
        now = self._now()
        since = now - min(_HALF_LIVES * half_life, _MOST_DAYS * DAY)
        if since not in self._days:
            self._days[since] = self._usage.by_day(since, now)
        found: defaultdict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for start, charges in self._days[since]:
            kept = _mean_decay(now - min(start + DAY, now), now - start, half_life)
            for charge, seconds in charges.items():
                if (kind, name) in _scopes(charge):
                    found[charge.user][charge.resource] += seconds * kept / units(charge.resource, 1)
        return found

    def keep_exact(self) -> None:
        """Have the totals cut where the period of any Budget begins."""
        now, specs = self._now(), [each.spec for each in self._caches.budgets.values() if not each.spec.fault]
        starts = {spec.period_at(now).start for spec in specs}
        self._usage.set_period_starts(starts | {_week_before(now)} if specs else ())

    def _now(self) -> float:
        """The time of the sums, which are dropped if they are old."""
        if self._clock() > self._read_at + _FRESH_SECONDS:
            self._sums, self._days, self._read_at = {}, {}, self._clock()
        return self._read_at

    def _forget(self, _: Run) -> None:
        self._read_at = -math.inf

    def _since(self, since: float, spec: BudgetSpec) -> float:
        if (sums := self._sums.get(since)) is None:
            sums = self._sums[since] = defaultdict(lambda: defaultdict(float))
            for charge, seconds in self._usage.seconds(since, self._read_at).items():
                for scope in _scopes(charge):
                    sums[(*scope, charge.resource)][charge.flavor] += seconds
        weights = spec.weights
        by_flavor = (sums.get((*scope, spec.resource), {}) for scope in self._parts(spec))
        return sum(seconds * weights.get(flavor, 1) for each in by_flavor for flavor, seconds in each.items())

    def _parts(self, spec: BudgetSpec) -> Iterator[tuple[str, str]]:
        """The Budget's scope, or for a cohort the ClusterQueues that are below it now."""
        if not spec.scope.cohort:
            yield spec.scope.key
            return
        for queue in self._scheduler.hierarchy.queues.values():
            if any(node.name == spec.scope.cohort for node in queue.path() if node is not queue):
                yield "ClusterQueue", queue.name


def _scopes(charge: Charge) -> tuple[tuple[str, str], ...]:
    local_queue = f"{charge.namespace}/{charge.local_queue}"
    return ("ClusterQueue", charge.cluster_queue), ("LocalQueue", local_queue), ("User", charge.user)


def _week_before(now: float) -> float:
    return (now // DAY - PACE_DAYS) * DAY


def _mean_decay(youngest: float, oldest: float, half_life: float) -> float:
    """What is left of usage that was spread evenly between two ages."""
    left: float = 0.5 ** (youngest / half_life)
    half_lives = (oldest - youngest) / half_life
    return left * (1 - 0.5**half_lives) / (half_lives * math.log(2)) if half_lives > 0 else left
