"""The input of MultiKueue's plans: what is known of one Workload, on the manager and on the workers."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from pykueue.api import state
from pykueue.api.meta import ObjectMeta
from pykueue.api.workload import AdmissionCheckState, Workload


@dataclass(frozen=True, slots=True)
class WorkerView:
    """What one worker holds of the Workload, and whether it can take it. Objects of another origin are left out."""

    name: str
    connected: bool = True
    lost_at: float = math.inf
    """When a worker that is not connected is given up on. Never, while the first attempt to connect is under way."""
    problem: str = ""
    """Why the worker can take no job of this kind."""
    refusal: str = ""
    """Why the worker did not take this job."""
    copy: Workload | None = None
    remote_jobs: tuple[ObjectMeta, ...] = ()

    @property
    def connecting(self) -> bool:
        return not self.connected and self.lost_at == math.inf

    @property
    def has_live_jobs(self) -> bool:
        return any(not remote_job.deleting for remote_job in self.remote_jobs)


@dataclass(frozen=True, slots=True)
class DispatchState:
    """One Workload on the manager, with its MultiKueue check and a view of each worker that concerns it."""

    workload: Workload
    check: AdmissionCheckState | None
    clusters: tuple[str, ...]
    """The workers that the Workload may use, in the order of their MultiKueueConfig."""
    workers: Mapping[str, WorkerView] = field(default_factory=dict)
    """The `clusters`, the `assigned` and `pinned` workers, and any other that holds its copy or its job."""
    assigned: str = ""
    """The worker that won. It is remembered after an eviction clears `clusterName`, until the controller restarts."""
    job_found: bool = True
    rejection: str = ""
    """Why its job can never be sent."""
    pinned: str = ""
    """The worker that runs its job already, under another of the job's Workloads."""
    follower: bool = False
    """Whether another of the job's Workloads chooses the worker, and sends the job there."""
    superseded: bool = False
    """Whether a newer slice of its elastic job holds the quota now."""
    replaces: str = ""
    """The key of the older slice that the `pinned` worker runs."""

    @property
    def belongs_on_workers(self) -> bool:
        workload = self.workload
        ended = workload.metadata.deleting or state.is_finished(workload)
        return bool(self.check or self.assigned) and state.is_reserved(workload) and not (ended or self.superseded)

    @property
    def may_be_offered(self) -> bool:
        """Whether the workers may get a copy. Their quota is asked for only once every other check is Ready."""
        others = (each.state for each in self.workload.status.admission_checks if each is not self.check)
        waiting = self.check is not None and self.check.state == "Pending" and not state.is_admitted(self.workload)
        return waiting and self.job_found and not self.rejection and all(each == "Ready" for each in others)
