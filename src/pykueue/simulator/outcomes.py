"""What became of each job, and the figures that sum up a group of jobs."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

from pykueue.accounting.runs import HOUR
from pykueue.api.quantity import GIB, is_in_bytes
from pykueue.scheduler import FlavorResource, Usage
from pykueue.simulator.jobs import Job

BIG = 0.5
"""A big job takes more than this share of its ClusterQueue's quota."""
SLOWDOWN_FLOOR = 10.0
"""Seconds. Shorter jobs count as this long, or their slowdowns would drown all others."""


@dataclass(slots=True)
class Run:
    """One stretch of holding quota, at one size."""

    start: float
    end: float
    pods: int
    usage: Usage
    """By (flavor, resource): millicores of cpu, and whole units of all else."""
    eviction: str = ""
    """Why it was preempted, if it was."""
    lost_seconds: float = 0.0


@dataclass(slots=True)
class Outcome:
    """What became of one job: its queues, each of its runs, and how it ended."""

    job: Job
    local_queue: str
    cluster_queue: str = ""
    time_limit: int | None = None
    """The job's own, or else that of its LocalQueue's policy."""
    state: Literal["Finished", "TimedOut", "Stuck"] = "Stuck"
    reason: str = ""
    """Why it is stuck."""
    runs: list[Run] = field(default_factory=list)
    size: float = 0.0
    """The largest share of its ClusterQueue's quota that it took or asked for, over all resources."""

    @property
    def ran(self) -> float:
        return sum(run.end - run.start for run in self.runs)

    @property
    def worked(self) -> float:
        """The seconds of its duration that its runs have covered, lost or not."""
        if self.job.min_parallelism is None:
            return self.ran
        return sum((run.end - run.start) * run.pods for run in self.runs) / self.job.pods

    @property
    def lost(self) -> float:
        """Seconds of running that evictions undid."""
        return sum(run.lost_seconds for run in self.runs)

    @property
    def wait(self) -> float:
        """Seconds in the queue until its last start, also those after an eviction."""
        since = [self.job.submit, *(run.end for run in self.runs)]
        return sum(run.start - queued for run, queued in zip(self.runs, since, strict=False))

    @property
    def slowdown(self) -> float:
        """How many times longer it took than it would have in an empty cluster. It must have run."""
        alone = min(self.job.duration, self.time_limit or self.job.duration)
        return max(1.0, (self.runs[-1].end - self.job.submit) / max(alone, SLOWDOWN_FLOOR))


@dataclass(frozen=True, slots=True)
class Figures:
    """Statistics of a group of jobs. Waits and slowdown are of the jobs that ended, and None if none did."""

    jobs: int
    finished: int
    timed_out: int
    stuck: int
    mean_wait_seconds: float | None
    median_wait_seconds: float | None
    p95_wait_seconds: float | None
    max_wait_seconds: float | None
    big_jobs: int
    stuck_big_jobs: int
    max_big_job_wait_seconds: float | None
    mean_bounded_slowdown: float | None
    utilisation: dict[str, float]
    """By resource: the mean use over the whole simulation, as a share of the nominal quota."""
    evictions: int
    lost_seconds: float
    lost_work: dict[str, float]
    """By resource: core-seconds, byte-seconds or device-seconds."""
    hours: dict[str, float]
    """By resource, as `pykueue usage` counts them: hours of a core, a GiB or a device."""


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
        stuck_big_jobs=sum(outcome.state == "Stuck" and outcome.size > BIG for outcome in outcomes),
        max_big_job_wait_seconds=max(big_waits, default=None),
        mean_bounded_slowdown=fmean(outcome.slowdown for outcome in ended) if ended else None,
        utilisation={name: work / (quota[name] * seconds) for name, work in used.items() if work and quota.get(name)},
        evictions=len(evicted),
        lost_seconds=math.fsum(run.lost_seconds for run in evicted),
        lost_work=lost,
        hours={name: work / (GIB if is_in_bytes(name) else 1) / HOUR for name, work in used.items()},
    )


def percentile(ordered: Sequence[float], share: float) -> float | None:
    """The percentile by nearest rank, so always one of the values."""
    return ordered[max(0, math.ceil(share * len(ordered)) - 1)] if ordered else None


def by_resource(amounts: Iterable[tuple[FlavorResource, float]]) -> dict[str, float]:
    """Sums over the flavors, with cpu in cores."""
    totals: defaultdict[str, float] = defaultdict(float)
    for pair, amount in amounts:
        totals[pair.resource] += amount
    return {name: totals[name] / (1000 if name == "cpu" else 1) for name in sorted(totals)}
