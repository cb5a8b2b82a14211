"""The input of MultiKueue's plans: what is known of one Workload and its siblings, on the manager and the workers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pykueue.api import keys, state
from pykueue.api.meta import ObjectMeta
from pykueue.api.workload import AdmissionCheckState, Workload
from pykueue.jobs.job import is_elastic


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


class SiblingState(NamedTuple):
    """The fields of `DispatchState` that follow from the job's other Workloads."""

    pinned: str = ""
    follower: bool = False
    superseded: bool = False
    replaces: str = ""


def may_have_siblings(workload: Workload) -> bool:
    """Whether the job may have several Workloads, all for one worker: it is elastic or a LeaderWorkerSet."""
    return is_elastic(workload.metadata) or keys.COMPONENT_WORKLOAD_INDEX in workload.metadata.annotations


def sibling_facet(workload: Workload) -> object:
    """The part of a sibling that `sibling_state` reads."""
    return workload.status.cluster_name, _keeps_quota(workload)


def sibling_state(workload: Workload, siblings: Sequence[Workload]) -> SiblingState:
    if not is_elastic(workload.metadata):
        hosts = (each.status.cluster_name for each in siblings if each.status.cluster_name and _keeps_quota(each))
        follower = workload.metadata.annotations.get(keys.COMPONENT_WORKLOAD_INDEX, "0") != "0"
        return SiblingState(pinned=next(hosts, ""), follower=follower)
    key, finished = workload.metadata.key, state.is_finished(workload)
    superseded = any(_keeps_quota(each) and (finished or state.replaced_key(each) == key) for each in siblings)
    running = _running_predecessor(workload, siblings)
    if running is None:
        return SiblingState(superseded=superseded)
    return SiblingState(running.status.cluster_name, superseded=superseded, replaces=running.metadata.key)


def _running_predecessor(workload: Workload, siblings: Sequence[Workload]) -> Workload | None:
    """The nearest earlier slice that has a worker, unless an eviction has ended that run."""
    unvisited = {each.metadata.key: each for each in siblings}
    current: Workload | None = workload
    while current is not None and not (state.is_evicted(current) or state.fails(current, state.EVICTED)):
        current = unvisited.pop(state.replaced_key(current), None)
        if current is not None and current.status.cluster_name:
            return current
    return None


def _keeps_quota(workload: Workload) -> bool:
    gone = state.is_evicted(workload) or state.is_finished(workload) or workload.metadata.deleting
    return state.is_reserved(workload) and not gone
