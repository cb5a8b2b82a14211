"""Admission fair sharing: a decaying record of what each LocalQueue has used."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction

from pykueue.scheduler.policy import UsageDecay
from pykueue.scheduler.quota import Usage
from pykueue.scheduler.records import Pending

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
    """The decaying usage of every LocalQueue, by which admission fair sharing orders them."""

    def __init__(self, decay: UsageDecay) -> None:
        self._decay = decay
        self.records: dict[str, Record] = {}

    def track(self, local_queue: str, weight: float, consumed: Mapping[str, Fraction], now: float) -> None:
        """Follow a LocalQueue. `consumed` is where a new record starts from; a known one keeps its own."""
        stored = Counter({resource: int(value * _NANO) for resource, value in consumed.items()})
        record = self.records.setdefault(local_queue, Record(now, consumed=stored))
        record.weight = weight
        self._total(record)

    def copy_from(self, other: FairSharingUsage) -> None:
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
