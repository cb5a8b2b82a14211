"""The record of one run. Times are whole seconds since 1970, like those in a Workload's conditions."""

from __future__ import annotations

import base64
import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from pykueue.api.clock import as_datetime
from pykueue.api.meta import Wire
from pykueue.api.usage import Outcome, RunSummary

HOUR = 3600
MAX_STEPS = 16

Held = dict[str, dict[str, float]]
"""Units by flavor and resource."""

T = TypeVar("T")


class Step(msgspec.Struct, frozen=True, array_like=True):
    """What a run held from one time on."""

    at: int
    held: Held


class Run(Wire, frozen=True):
    """One Workload's time from its admission until it gave its quota back, and all that is known of its job."""

    workload_uid: str
    namespace: str
    name: str
    steps: tuple[Step, ...]
    kind: str = "Job"
    uid: str = ""
    workload: str = ""
    user: str = ""
    local_queue: str = ""
    cluster_queue: str = ""
    labels: dict[str, str] = {}
    pods: int = 1
    priority: int = 0
    time_limit: int | None = None
    submitted: int = 0
    end: int | None = None
    outcome: Outcome = "Running"
    reason: str = ""
    origin: int = 0
    """While it runs: the time to which its Workload's accumulated execution time will have to be added for its end."""
    deleted_at: int = 0
    """While it runs: when the controller set out to delete its Workload, which leaves no trace of that time."""

    @property
    def start(self) -> int:
        return self.steps[0].at

    @property
    def id(self) -> str:
        return f"{self.workload_uid}/{self.start}"

    @property
    def held(self) -> Held:
        """What it holds now, or held last."""
        return self.steps[-1].held

    @property
    def is_lost(self) -> bool:
        return self.outcome == "Evicted"

    def until(self, now: float) -> float:
        return max(now, self.start) if self.end is None else self.end

    def stretches(self, now: float) -> Iterator[tuple[float, float, Held]]:
        """The start, end and amounts of each stretch of time in which it held the same."""
        end = self.until(now)
        for step, after in zip(self.steps, (*(each.at for each in self.steps[1:]), end), strict=True):
            if step.at < (until := min(after, end)):
                yield step.at, until, step.held

    def resized(self, at: int, held: Held) -> Run:
        """The run with other amounts from `at` on. Past `MAX_STEPS`, the two shortest neighbours become their mean.

        The first step tells the size of the job, so only a time before the start replaces it.
        """
        steps = list(self.steps)
        if at < steps[-1].at or (at == steps[-1].at and len(steps) > 1):
            at = steps.pop().at
        steps.append(Step(at, held))
        if len(steps) > MAX_STEPS:
            i = min(range(1, len(steps) - 2), key=lambda i: steps[i + 2].at - steps[i].at)
            steps[i : i + 2] = [_mean(steps[i], steps[i + 1], steps[i + 2].at)]
        return replace(self, steps=tuple(steps))

    def ended(self, at: float, outcome: Outcome, reason: str = "") -> Run:
        return replace(self, end=max(int(at), self.start), outcome=outcome, reason=reason, origin=0, deleted_at=0)

    def summary(self, now: float) -> RunSummary:
        most: dict[str, float] = {}
        hours: dict[str, float] = defaultdict(float)
        for step in self.steps:
            most |= {name: max(amount, most.get(name, 0)) for name, amount in _by_resource(step.held).items()}
        for start, end, held in self.stretches(now):
            for name, amount in _by_resource(held).items():
                hours[name] += amount * (end - start) / HOUR
        seconds = int(self.until(now) - self.start)
        return RunSummary(
            namespace=self.namespace,
            name=self.name,
            kind=self.kind,
            uid=self.uid or self.workload_uid,
            workload=self.workload,
            user=self.user,
            queue=self.local_queue,
            cluster_queue=self.cluster_queue,
            flavors=tuple(self.steps[0].held),
            resources=most,
            hours={name: round(hours[name], 6) for name in most},
            pods=self.pods,
            priority=self.priority,
            time_limit=self.time_limit,
            labels=self.labels,
            submitted=as_datetime(self.submitted or self.start),
            start=as_datetime(self.start),
            end=None if self.end is None else as_datetime(self.end),
            seconds=seconds,
            lost_seconds=seconds if self.is_lost else 0,
            outcome=self.outcome,
            reason=self.reason,
        )


def _by_resource(held: Held) -> dict[str, float]:
    total: dict[str, float] = defaultdict(float)
    for amounts in held.values():
        for name, amount in amounts.items():
            total[name] += amount
    return total


def _mean(first: Step, second: Step, end: int) -> Step:
    mean: Held = {}
    for step, seconds in ((first, second.at - first.at), (second, end - second.at)):
        for flavor, amounts in step.held.items():
            for name, amount in amounts.items():
                mean.setdefault(flavor, {}).setdefault(name, 0.0)
                mean[flavor][name] += amount * seconds / (end - first.at)
    return Step(first.at, mean)


def pack(value: object) -> str:
    """The `data` of a UsageRecord or UsageTotal. As one string, it costs the API server next to nothing to check."""
    return base64.b64encode(zlib.compress(msgspec.json.encode(value))).decode()


def unpack(data: str, type: type[T]) -> T:
    """Raises `ValueError`."""
    try:
        return msgspec.json.decode(zlib.decompress(base64.b64decode(data)), type=type)
    except (zlib.error, msgspec.DecodeError) as error:
        raise ValueError(str(error)) from None
