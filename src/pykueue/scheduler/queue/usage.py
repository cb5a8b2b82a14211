"""Decaying records of what each LocalQueue and each user has used, by which fair orders go."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import takewhile
from typing import NamedTuple

from pykueue.scheduler.policy import UsageDecay
from pykueue.scheduler.queue.limits import LimitCheck, Scope, UserRules
from pykueue.scheduler.quota import Usage
from pykueue.scheduler.records import Pending, Reserved

_NANO = 10**9  # amounts are kept in billionths of a core, a byte or a device


def _nanos(resource: str, amount: int) -> int:
    return amount * (_NANO // 1000 if resource == "cpu" else _NANO)


def _scaled(nanos: int, factor: float) -> int:
    numerator, denominator = factor.as_integer_ratio()
    return nanos * numerator // denominator


@dataclass(slots=True)
class Record:
    """What one LocalQueue has used."""

    sampled_at: float
    weight: float = 1.0
    consumed: Counter[str] = field(default_factory=Counter)
    penalties: dict[str, Counter[str]] = field(default_factory=dict)
    """Charged in advance for each reservation, so that the very next head already sees it."""
    usage: float = 0.0

    @property
    def consumed_resources(self) -> dict[str, Fraction]:
        return {resource: Fraction(nanos, _NANO) for resource, nanos in sorted(self.consumed.items())}


class FairSharingUsage:
    """The decaying usage of every LocalQueue, by which admission fair sharing orders them, and of their users."""

    def __init__(self, decay: UsageDecay) -> None:
        self._decay = decay
        self.records: dict[str, Record] = {}
        self.of_users: dict[Scope, UserUsage] = {}
        """For each queue that orders its users."""

    def track(self, local_queue: str, weight: float, consumed: Mapping[str, Fraction], now: float) -> None:
        """Follow a LocalQueue. `consumed` is where a new record starts from; a known one keeps its own."""
        stored = Counter({resource: int(value * _NANO) for resource, value in consumed.items()})
        record = self.records.setdefault(local_queue, Record(now, consumed=stored))
        record.weight = weight
        self._total(record)

    def users_of(self, rules: UserRules) -> UserUsage:
        """The record for a queue's users. Another half-life starts it anew."""
        if (found := self.of_users.get(rules.scope)) is None or found.half_life != rules.half_life:
            found = self.of_users[rules.scope] = UserUsage(rules.half_life)
        return found

    def copy_from(self, other: FairSharingUsage) -> None:
        self.of_users |= {scope: each.copy() for scope, each in other.of_users.items()}
        for key, record in other.records.items():
            self.records[key] = replace(record, consumed=record.consumed.copy(), penalties=record.penalties.copy())

    def forget(self, local_queue: str) -> None:
        self.records.pop(local_queue, None)

    def usage(self, local_queue: str) -> float:
        record = self.records.get(local_queue)
        return record.usage if record else 0.0

    def sample(self, local_queue: str, admitted: Usage, now: float) -> None:
        record = self.records[local_queue]
        alpha = self._alpha(max(0.0, now - record.sampled_at))
        kept = record.consumed if self._decay.half_life else {}
        record.consumed = Counter({resource: _scaled(nanos, 1 - alpha) for resource, nanos in kept.items()})
        for (_, resource), amount in admitted.items():
            if amount and self._decay.half_life:
                record.consumed[resource] += _scaled(_nanos(resource, amount), alpha)
        record.sampled_at = now
        self._total(record)

    def reserve(self, workload: Pending) -> None:
        if record := self.records.get(workload.local_queue):
            alpha = self._alpha(self._decay.interval)
            penalty = record.penalties[workload.key] = Counter[str]()
            for pod_set in workload.shape.pod_sets:
                for resource, amount in pod_set.amounts(pod_set.count).items():
                    penalty[resource] += _scaled(_nanos(resource, amount), alpha)
            self._total(record)

    def admit(self, local_queue: str, key: str, admitted: Usage, now: float) -> None:
        """Move the Workload's penalty, if it has one, into the record."""
        record = self.records.get(local_queue)
        if record and key in record.penalties:
            self.sample(local_queue, admitted, now)
            record.consumed.update(record.penalties.pop(key))
            self._total(record)

    def drop_penalty(self, local_queue: str, key: str) -> None:
        record = self.records.get(local_queue)
        if record and record.penalties.pop(key, None) is not None:
            self._total(record)

    def _alpha(self, seconds: float) -> float:
        return 1 - math.pow(0.5, seconds / self._decay.half_life) if self._decay.half_life else 0.0

    def _total(self, record: Record) -> None:
        amounts = record.consumed.copy()
        for penalty in record.penalties.values():
            amounts.update(penalty)
        weights = self._decay.resource_weights
        total = math.fsum(weights.get(resource, 1.0) * nanos / _NANO for resource, nanos in amounts.items())
        record.usage = total / record.weight if record.weight else math.inf


class _Past(NamedTuple):
    """What one user had used by the time `at`, decayed, and what they have held since."""

    at: float
    seconds: Mapping[str, float]
    held: Mapping[str, int]


class UserUsage:
    """The decaying usage of each user of one queue, by which they are ordered.

    All usage decays alike, so the order changes only for users who hold something. Only their records are renewed.
    """

    def __init__(self, half_life: int) -> None:
        self.half_life, self.interval = half_life, half_life / 100
        self._past: dict[str, _Past] = {}
        self._holders: dict[str, None] = {}
        """The users who hold something, the one with the oldest record first."""

    def copy(self) -> UserUsage:
        other = UserUsage(self.half_life)
        other._past, other._holders = self._past.copy(), self._holders.copy()
        return other

    def recall(self, seconds: Mapping[str, Mapping[str, float]], now: float) -> None:
        """Replace the past of these users. `seconds` is amount times seconds by resource, decayed to `now`."""
        for user, used in seconds.items():
            self._past[user] = _Past(now, used, self._past[user].held if user in self._past else {})

    def note(self, user: str, held: Mapping[str, int], now: float) -> None:
        """Take in what a user holds from now on."""
        at, before, had = self._past.get(user) or _Past(now, {}, {})
        kept = 0.5 ** (max(0.0, now - at) / self.half_life)
        lasted = (1 - kept) * self.half_life / math.log(2)
        seconds = {name: before.get(name, 0) * kept + had.get(name, 0) * lasted for name in (*before, *had)}
        self._past[user] = _Past(max(at, now), seconds, held)
        self._holders.pop(user, None)
        if any(held.values()):
            self._holders[user] = None

    def outdated(self, now: float) -> list[str]:
        """The users whose records are due to be renewed."""
        return list(takewhile(lambda user: self._past[user].at + self.interval <= now, self._holders))

    def of(self, user: str, quota: Mapping[str, int]) -> float:
        """A user's largest share of any resource, on a scale on which it does not decay.

        What they hold is charged one `interval` in advance, so that the very next turn goes to somebody else.
        """
        at, seconds, held = self._past.get(user) or _Past(0, {}, {})
        shares = ((seconds.get(name, 0) + held.get(name, 0) * self.interval) / n for name, n in quota.items() if n)
        share = max(shares, default=0)
        return math.log2(share) + at / self.half_life if share > 0 else -math.inf


class Users:
    """The users of one ClusterQueue. It owns the list of those whose charges have changed since the last cycle."""

    def __init__(self, limits: LimitCheck, past: FairSharingUsage) -> None:
        self._limits, self._past = limits, past
        self._changed: dict[tuple[str, str], None] = {}
        self._ordered: dict[str, None] = {}
        """The LocalQueues for which usage has been noted."""
        self.quota: Mapping[str, int] = {}
        """Of each resource, over all flavors."""

    def note_charge(self, workload: Reserved) -> None:
        if workload.user and self._limits.user_rules(workload.local_queue):
            self._changed[workload.local_queue, workload.user] = None

    def usage(self, local_queue: str, user: str) -> float | None:
        """The recent usage by which a user is ordered in a LocalQueue, or with "" in all. None if they are not."""
        rules = self._ordering(local_queue)
        return self._past.users_of(rules).of(user, self.quota) if rules else None

    def update(self, now: float) -> list[tuple[str, str]]:
        """Bring the records up to date. Returns each LocalQueue and user whose limits or place may have changed."""
        changed, self._changed = self._changed, {}
        for name in self._ordered:
            if rules := self._ordering(name):
                changed |= {(name, user): None for user in self._past.users_of(rules).outdated(now)}
        for name, user in changed:
            if rules := self._ordering(name):
                held = self._limits.usage_in(rules.scope._replace(user=user), "", None).resources
                self._past.users_of(rules).note(user, held, now)
                self._ordered[name if rules.scope.kind == "LocalQueue" else ""] = None
        return list(changed)

    def _ordering(self, local_queue: str) -> UserRules | None:
        return next((each for each in self._limits.user_rules(local_queue) if each.half_life), None)
