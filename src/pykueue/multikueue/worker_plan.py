"""The plan for one worker: what to create, update or delete there for one Workload."""

from __future__ import annotations

from enum import Enum

from pykueue.api import state
from pykueue.multikueue import copies
from pykueue.multikueue.dispatch_state import DispatchState, WorkerView


class Action(Enum):
    NOTHING = "leave things as they are"
    OFFER = "create the copy"
    UPDATE = "bring the copy's spec up to date"
    RUN = "create or update the remote job, and copy its status back"
    WATCH = "only copy the remote job's status back"
    STOP = "have the worker stop the remote job, and copy its status back"
    COLLECT = "copy the remote job's last status back, and finish the Workload"
    REMOVE = "delete the remote job and the copy"


def plan_worker(dispatch: DispatchState, worker: WorkerView) -> Action:
    """The next action on a connected worker."""
    if dispatch.superseded and worker.remote_jobs:
        return Action.WATCH  # the job runs on, until the newer slice has been admitted there too
    if not dispatch.belongs_on_workers:
        return Action.REMOVE
    if state.is_evicted(dispatch.workload):
        return _after_eviction(dispatch, worker)
    if dispatch.assigned:
        return _as_assigned(dispatch, worker) if worker.name == dispatch.assigned else Action.REMOVE
    return _as_candidate(dispatch, worker)


def is_leftover(dispatch: DispatchState, worker: WorkerView) -> bool:
    """Whether a worker that has not won holds what remains of an earlier run, or of an earlier spec."""
    if (copy := worker.copy) is None:
        return bool(worker.remote_jobs)
    used = bool(worker.remote_jobs) or (bool(copy.metadata.owner_references) and not dispatch.follower)
    ended = state.is_finished(copy) or copy.metadata.deleting
    return used or ended or not copies.is_compatible(copy, dispatch.workload)


def still_running(dispatch: DispatchState) -> list[WorkerView]:
    """The workers on which an evicted Workload's job may be running. A job is sent only after it is admitted here."""
    if dispatch.rejection or not state.is_admitted(dispatch.workload):
        return []
    workers = dispatch.workers.values()
    winners = [worker for worker in workers if _was_assigned(dispatch, worker)]
    return [
        worker
        for worker in winners or [worker for worker in workers if not worker.connected]
        if _may_run(dispatch, worker)
    ]


def _was_assigned(dispatch: DispatchState, worker: WorkerView) -> bool:
    return worker.name == dispatch.assigned if dispatch.assigned else bool(worker.remote_jobs)


def _may_run(dispatch: DispatchState, worker: WorkerView) -> bool:
    if not worker.connected:
        return worker.name in dispatch.clusters  # taking a lost worker off the list gives it up at once
    return worker.has_live_jobs if worker.copy is None else not copies.is_stopped(worker.copy)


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
    if not copies.is_running(copy) or not state.is_admitted(dispatch.workload) or worker.refusal:
        return Action.NOTHING
    if copies.is_outdated(copy, dispatch.workload):
        return Action.UPDATE
    return Action.NOTHING if dispatch.follower or worker.problem or not dispatch.job_found else Action.RUN


def _as_candidate(dispatch: DispatchState, worker: WorkerView) -> Action:
    nominated = worker.name in dispatch.workload.status.nominated_cluster_names and worker.name in dispatch.clusters
    if not nominated or is_leftover(dispatch, worker):
        return Action.REMOVE
    if worker.copy is not None:
        return Action.UPDATE if copies.is_outdated(worker.copy, dispatch.workload) else Action.NOTHING
    return Action.OFFER if dispatch.may_be_offered and not worker.problem else Action.NOTHING
