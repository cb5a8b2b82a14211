"""The state of one dispatched Workload, and the plan for each worker: what to create, update or delete there."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from pykueue.api import conditions, keys, state
from pykueue.api.meta import ObjectMeta
from pykueue.api.workload import AdmissionCheckState, Workload
from pykueue.jobs.job import is_elastic
from pykueue.multikueue import copies

PREEMPTION_TURN_SECONDS = 300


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
    runs_older_slice: bool = False
    """Whether it has the job under the slice that this Workload replaces."""
    evicted_pod: str = ""
    """A bare pod that the worker has ended. Only the manager can replace it, even if the copy is admitted again."""

    @property
    def connecting(self) -> bool:
        return not self.connected and self.lost_at == math.inf

    @property
    def has_live_jobs(self) -> bool:
        return any(not remote_job.deleting for remote_job in self.remote_jobs)


class Turn(NamedTuple):
    """A worker's turn to preempt."""

    worker: str = ""
    at: float = -math.inf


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
    preemptor: Turn = Turn()  # noqa: RUF009 (immutable)
    """The worker that was last chosen to preempt for it. Each copy's gate stays open, and outlasts a restart."""
    job_ended: bool = False
    predates_check: bool = False
    """Whether its job was submitted before its queue sent jobs to workers."""

    @property
    def runs_here(self) -> bool:
        return bool(self.rejection) and self.predates_check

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
    while current is not None and not _was_released(current):
        if current is not workload and state.is_evicted(current) and state.is_reserved(current):
            break
        current = unvisited.pop(state.replaced_key(current), None)
        if current is not None and current.status.cluster_name:
            return current
    return None


def _was_released(workload: Workload) -> bool:
    """Whether an eviction has ever freed the Workload's quota. Deactivating a slice that waits stops nothing."""
    requeued = conditions.find(workload.status.conditions, state.REQUEUED)
    return requeued is not None and requeued.reason not in ("Admissible", "Inadmissible")


def may_locate_job(siblings: Sequence[Workload], settled_by: float) -> bool:
    """Whether a replaced slice may be the only record of its job's worker: a newer one has not long been admitted."""
    admissions = (state.holds(each, state.ADMITTED) for each in siblings if not state.is_finished(each))
    return any(each is None or each.last_transition_time.timestamp() > settled_by for each in admissions)


def _keeps_quota(workload: Workload) -> bool:
    gone = state.is_evicted(workload) or state.is_finished(workload) or workload.metadata.deleting
    return state.is_reserved(workload) and not gone


class Action(Enum):
    NOTHING = "leave things as they are"
    OFFER = "create the copy"
    UPDATE = "bring the copy's spec up to date"
    OPEN_GATE = "let the copy preempt"
    RUN = "create or update the remote job, and copy its status back"
    WATCH = "only copy the remote job's status back"
    STOP = "have the worker stop the remote job, and copy its status back"
    COLLECT = "copy the remote job's last status back, and finish the Workload"
    KEEP = "keep the remote job for its logs, if it has ended and its original exists, or else remove it"
    REMOVE = "delete the remote job and the copy"


def plan_worker(dispatch: DispatchState, worker: WorkerView) -> Action:
    """The next action on a connected worker."""
    if dispatch.superseded and worker.remote_jobs and worker.name == dispatch.workload.status.cluster_name:
        return Action.WATCH  # the job runs on, until the newer slice has been admitted there too
    unheard = dispatch.job_ended and not (dispatch.belongs_on_workers and dispatch.assigned)  # by its Workload
    if (unheard or state.is_finished(dispatch.workload)) and dispatch.workload.status.cluster_name in ("", worker.name):
        return Action.KEEP
    if not dispatch.belongs_on_workers:
        return Action.REMOVE
    if state.is_evicted(dispatch.workload):
        return _after_eviction(dispatch, worker)
    if dispatch.assigned:
        return _as_assigned(dispatch, worker) if worker.name == dispatch.assigned else Action.REMOVE
    return _as_candidate(dispatch, worker)


def next_preemptor(dispatch: DispatchState) -> Turn | None:
    """The worker whose copy has waited longest to preempt, and when the last one's turn is over."""
    workers, nominated = dispatch.workers, dispatch.workload.status.nominated_cluster_names
    blocked = [
        (since, name)
        for name in nominated
        if name in workers and name != dispatch.preemptor.worker
        if (since := copies.blocked_since(workers[name].copy)) is not None
    ]
    if not blocked or any(worker.connecting for worker in workers.values()):  # whose gate may be open
        return None
    last = max(dispatch.preemptor.at, *(copies.opened_at(worker.copy) for worker in workers.values()))
    return Turn(min(blocked)[1], last + PREEMPTION_TURN_SECONDS)


def is_leftover(dispatch: DispatchState, worker: WorkerView) -> bool:
    """Whether a worker that has not won holds what remains of an earlier run, or of an earlier spec."""
    if (copy := worker.copy) is None:
        return bool(worker.remote_jobs)
    used = bool(worker.remote_jobs) or (bool(copy.metadata.owner_references) and not dispatch.follower)
    stuck = state.is_evicted(copy) and state.is_reserved(copy)  # only a job would give its quota back
    ended = stuck or state.is_finished(copy) or copy.metadata.deleting
    return used or ended or not copies.is_compatible(copy, dispatch.workload)


def still_running(dispatch: DispatchState) -> list[WorkerView]:
    """The workers on which an evicted Workload's job may be running: none, unless it or its older slice was sent."""
    if dispatch.rejection or dispatch.job_ended or not (state.is_admitted(dispatch.workload) or dispatch.replaces):
        return []
    workers = dispatch.workers.values()
    winners = [worker for worker in workers if _was_assigned(dispatch, worker)]
    return [
        worker
        for worker in winners or [worker for worker in workers if not worker.connected]
        if _may_run(dispatch, worker)
    ]


def _was_assigned(dispatch: DispatchState, worker: WorkerView) -> bool:
    host = dispatch.assigned or (dispatch.pinned if dispatch.replaces else "")
    return worker.name == host if host else bool(worker.remote_jobs)


def _may_run(dispatch: DispatchState, worker: WorkerView) -> bool:
    if not worker.connected:
        return worker.name in dispatch.clusters  # taking a lost worker off the list gives it up at once
    runs = worker.has_live_jobs if worker.copy is None else not copies.is_stopped(worker.copy)
    return runs or worker.runs_older_slice


def _after_eviction(dispatch: DispatchState, worker: WorkerView) -> Action:
    copy = worker.copy
    if copy is None or not (_was_assigned(dispatch, worker) and state.is_admitted(dispatch.workload)):
        return Action.REMOVE
    if copies.outcome(copy):
        return Action.COLLECT
    # The worker stops a job, and says when it has, only through a copy that the job has adopted.
    adopted = worker.remote_jobs and copy.metadata.owner_references
    return Action.STOP if adopted and not state.is_finished(copy) else Action.REMOVE


def _as_assigned(dispatch: DispatchState, worker: WorkerView) -> Action:
    if (copy := worker.copy) is None:
        return Action.REMOVE
    if copies.outcome(copy):
        return Action.COLLECT
    if not copies.is_running(copy) or not state.is_admitted(dispatch.workload) or worker.refusal or worker.evicted_pod:
        return Action.NOTHING
    if copies.is_outdated(copy, dispatch.workload):
        return Action.UPDATE
    return Action.NOTHING if dispatch.follower or worker.problem or not dispatch.job_found else Action.RUN


def _as_candidate(dispatch: DispatchState, worker: WorkerView) -> Action:
    nominated = worker.name in dispatch.workload.status.nominated_cluster_names and worker.name in dispatch.clusters
    if not nominated or is_leftover(dispatch, worker):
        return Action.REMOVE
    if worker.name == dispatch.preemptor.worker and copies.blocked_since(worker.copy) is not None:
        return Action.OPEN_GATE
    if worker.copy is not None:
        return Action.UPDATE if copies.is_outdated(worker.copy, dispatch.workload) else Action.NOTHING
    return Action.OFFER if dispatch.may_be_offered and not worker.problem else Action.NOTHING
