"""The numbers that sum up a group of jobs."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from pykueue.scheduler import FlavorResource
from pykueue.simulator.outcomes import Outcome

BIG = 0.5
"""A big job takes more than this share of its ClusterQueue's quota."""


@dataclass(frozen=True, slots=True)
class Figures:
    """Waits and slowdown are of the jobs that came to an end, and None if there are none."""

    jobs: int
    finished: int
    timed_out: int
    stuck: int
    mean_wait_seconds: float | None
    median_wait_seconds: float | None
    p95_wait_seconds: float | None
    max_wait_seconds: float | None
    big_jobs: int
    max_big_job_wait_seconds: float | None
    mean_bounded_slowdown: float | None
    utilisation: dict[str, float]
    """By resource: the mean use over the whole simulation, as a share of the nominal quota."""
    evictions: int
    lost_seconds: float
    lost_work: dict[str, float]
    """By resource: core-seconds, byte-seconds or device-seconds."""


def figures_of(outcomes: Sequence[Outcome], quota: Mapping[str, float], seconds: float) -> Figures:
    ended = [outcome for outcome in outcomes if outcome.state != "Stuck"]
    waits = sorted(outcome.wait for outcome in ended)
    big_waits = [outcome.wait for outcome in ended if outcome.size > BIG]
    runs = [run for outcome in outcomes for run in outcome.runs]
    evicted = [run for run in runs if run.eviction]
    used = by_resource((pair, amount * (run.end - run.start)) for run in runs for pair, amount in run.usage.items())
    lost = by_resource((pair, amount * run.lost_seconds) for run in evicted for pair, amount in run.usage.items())
    return Figures(
        jobs=len(outcomes),
        finished=sum(outcome.state == "Finished" for outcome in ended),
        timed_out=sum(outcome.state == "TimedOut" for outcome in ended),
        stuck=len(outcomes) - len(ended),
        mean_wait_seconds=fmean(waits) if waits else None,
        median_wait_seconds=percentile(waits, 0.5),
        p95_wait_seconds=percentile(waits, 0.95),
        max_wait_seconds=percentile(waits, 1),
        big_jobs=len(big_waits),
        max_big_job_wait_seconds=max(big_waits, default=None),
        mean_bounded_slowdown=fmean(outcome.slowdown for outcome in ended) if ended else None,
        utilisation={name: work / (quota[name] * seconds) for name, work in used.items() if work and quota.get(name)},
        evictions=len(evicted),
        lost_seconds=math.fsum(run.lost_seconds for run in evicted),
        lost_work=lost,
    )


def percentile(ordered: Sequence[float], share: float) -> float | None:
    """By nearest rank, so always one of the values."""
    return ordered[max(0, math.ceil(share * len(ordered)) - 1)] if ordered else None


def by_resource(amounts: Iterable[tuple[FlavorResource, float]]) -> dict[str, float]:
    """Sums over the flavors, with cpu in cores."""
    totals: defaultdict[str, float] = defaultdict(float)
    for pair, amount in amounts:
        totals[pair.resource] += amount
    return {name: totals[name] / (1000 if name == "cpu" else 1) for name in sorted(totals)}
