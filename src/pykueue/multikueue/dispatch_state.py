"""All that is known of one Workload, here and on the workers."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from pykueue.api import state
from pykueue.api.meta import ObjectMeta
from pykueue.api.workload import AdmissionCheckState, Workload


@dataclass(frozen=True, slots=True)
class Site:
    """One worker, as it concerns the Workload. Objects of another origin are not in it."""

    name: str
    connected: bool = True
    lost_at: float = math.inf
    """When a worker that is not connected is given up on. Never, while the first attempt to connect is under way."""
    trouble: str = ""
    """Why it can take no job of this kind."""
    refusal: str = ""
    """Why it did not take this one."""
    copy: Workload | None = None
    twins: tuple[ObjectMeta, ...] = ()

    @property
    def connecting(self) -> bool:
        return not self.connected and self.lost_at == math.inf

    @property
    def has_live_twins(self) -> bool:
        return any(not twin.deleting for twin in self.twins)


@dataclass(frozen=True, slots=True)
class Situation:
    workload: Workload
    check: AdmissionCheckState | None
    clusters: tuple[str, ...]
    """The workers that it may use, in the order of their MultiKueueConfig."""
    sites: Mapping[str, Site] = field(default_factory=dict)
    """Those, its host, the one it is pinned to, and any other that holds something of it."""
    host: str = ""
    """Still known after an eviction has cleared `clusterName`, unless we have restarted since."""
    job_found: bool = True
    obstacle: str = ""
    """Why its job can never be sent."""
    pinned: str = ""
    """The worker that runs its job already, under another of the job's Workloads."""
    follower: bool = False
    """Whether another of the job's Workloads chooses the worker, and brings the twin there."""
    superseded: bool = False
    """Whether a newer slice of its elastic job holds the quota now."""

    @property
    def is_open(self) -> bool:
        """Whether it is to be on any worker."""
        workload = self.workload
        ended = workload.metadata.deleting or state.is_finished(workload)
        return bool(self.check or self.host) and state.is_reserved(workload) and not (ended or self.superseded)

    @property
    def may_be_offered(self) -> bool:
        """A worker's quota is not asked for until nothing else stands in the way."""
        others = (each.state for each in self.workload.status.admission_checks if each is not self.check)
        waiting = self.check is not None and self.check.state == "Pending" and not state.is_admitted(self.workload)
        return waiting and self.job_found and not self.obstacle and all(each == "Ready" for each in others)
