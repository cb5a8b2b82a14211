"""What became of each job."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from pykueue.scheduler import Usage
from pykueue.simulator.jobs import Job

SLOWDOWN_FLOOR = 10.0
"""Seconds. Shorter jobs count as this long, or their slowdowns would drown all others."""


@dataclass(slots=True)
class Run:
    """One stretch of holding quota."""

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
    """The largest share of its ClusterQueue's quota that it took, over all resources."""

    @property
    def ran(self) -> float:
        return sum(run.end - run.start for run in self.runs)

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
