"""The manager's side of MultiKueue."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from pykueue.api import state
from pykueue.api.clock import Clock
from pykueue.api.config import Configuration
from pykueue.api.workload import Workload, WorkloadStatus
from pykueue.controller.caches import Caches, cluster_id, dispatch_check
from pykueue.controller.events import EventRecorder
from pykueue.controller.multikueue.local_jobs import LocalJob, LocalJobs
from pykueue.controller.multikueue.worker_cache import WorkerCache
from pykueue.controller.signals import Signal
from pykueue.controller.workloads import WorkloadReconciler
from pykueue.controller.workqueue import WorkQueue
from pykueue.jobs import Job, JobKind, remote
from pykueue.kube import Client
from pykueue.multikueue.dispatch_state import (
    Action,
    DispatchState,
    SiblingState,
    Turn,
    WorkerView,
    may_have_siblings,
    next_preemptor,
    plan_worker,
    sibling_facet,
    sibling_state,
    still_running,
)
from pykueue.multikueue.health import dispatching_since
from pykueue.multikueue.ownership import Manager
from pykueue.multikueue.status_plan import StatusPlanner, set_check
from pykueue.queueing.draft import Draft

WORKERS = 16
MESSAGE_PAUSE = 1.0
"""Seconds for which a new reason for waiting is held back. Most are overtaken by an admission before that."""

Listener = Callable[[str, Workload | None], None]


class Dispatcher:
    """Gathers each Workload's `DispatchState` and writes its status on the manager, without waiting for any worker.

    It owns the set of connected workers, and remembers which worker won each Workload.
    """

    def __init__(
        self,
        client: Client,
        caches: Caches,
        workloads: WorkloadReconciler,
        events: EventRecorder,
        config: Configuration,
        clock: Clock,
        *,
        clusters_of: Callable[[str], tuple[str, ...] | None],
        is_listed: Callable[[str], bool],
        disconnected_view: Callable[[str], WorkerView],
    ) -> None:
        """`clusters_of` gives the workers of a check, or None if the check has no MultiKueueConfig.

        `is_listed` says whether any MultiKueueConfig has a worker.
        """
        self._caches, self._store, self._workloads = caches, caches.workloads, workloads
        self._events, self._clock = events, clock
        self._clusters_of, self.is_listed, self._disconnected_view = clusters_of, is_listed, disconnected_view
        self._origin = config.multi_kueue.origin
        self.stopped, self.dispatched, self.admitted = Signal[Workload](), Signal[str, str](), Signal[str, str]()
        self._planner = StatusPlanner(
            config.multi_kueue, config.wait_for_pods_ready is not None, config.features.dispatch_in_listed_order
        )
        self.gates_preemption = config.features.orchestrated_preemption
        self.collects_garbage = config.multi_kueue.gc_interval > 0
        self.work = WorkQueue("Workload", self._reconcile, clock, workers=WORKERS)
        self._connected: dict[str, tuple[WorkerCache, Listener]] = {}
        self._assigned: dict[str, str] = {}
        """The winner, or "", of each dispatched Workload that holds quota. It outlives `clusterName`."""
        self._unstarted: dict[str, Job] = {}
        self._preemptors: dict[str, Turn] = {}
        self._message_due: dict[str, float] = {}
        self.client = client
        """Of the manager cluster."""
        self.local_jobs = LocalJobs(client, caches, config, self._revisit)
        self.local_jobs.changed.connect(self._revisit_remote_job)

    async def run(self) -> None:
        self._workloads.before_write.connect(self._before_write)
        self._store.subscribe(self._workload_changed)
        self.revisit_all()
        await self.work.run()

    def cache_for(self, worker: str, client: Client) -> WorkerCache:
        manager = Manager(self._origin, cluster_id(self._caches))
        return WorkerCache(worker, client, manager, self.local_jobs.stores, self._store.get)

    @contextmanager
    def connected(self, cache: WorkerCache, listener: Listener) -> Iterator[None]:
        self._connected[cache.name] = cache, listener
        try:
            self.revisit_all()
            yield
        finally:
            del self._connected[cache.name]

    def revisit_all(self) -> None:
        for workload in self._store.values():
            self._workload_changed(None, workload)

    def revisit_workers(self) -> None:
        for cache, _ in self._connected.values():
            cache.revisit_all()

    def look_up(self, key: str) -> tuple[DispatchState | None, LocalJob | None]:
        """The state of a Workload and its job, each None if it does not exist."""
        return (None, None) if (workload := self._store.get(key)) is None else self._gather(workload)

    def warn(self, key: str, message: str) -> None:
        if workload := self._store.get(key):
            self._events.record(Workload.resource, workload.metadata, "MultiKueue", message, warning=True)

    def note_offer(self, workload: Workload, worker: str) -> None:
        self.dispatched.emit(_cluster_queue(workload), worker)

    async def note_stop(self, key: str, *, job_remains: bool) -> None:
        """Set the status of a job that runs nowhere to idle, so that its reconciler releases the quota."""
        dispatch, local = self.look_up(key)
        if dispatch is None:
            return
        was_sent = state.is_admitted(dispatch.workload) or state.replaced_key(dispatch.workload)
        if local and was_sent and not dispatch.rejection and not (job_remains and remote.is_external(local.kind)):
            await local.write_status(lambda job: job.idle_status())
        self.stopped.emit(dispatch.workload)

    async def finish(self, seen: Workload, reason: str, message: str) -> None:
        workload = self._store.get(seen.metadata.key)
        if workload is not None and workload.metadata.uid == seen.metadata.uid:
            draft = self._workloads.draft(workload)
            draft.finish(reason, message)
            await self._workloads.write(draft)

    def _workload_changed(self, old: Workload | None, new: Workload | None) -> None:
        workload = new or old
        assert workload is not None
        key, was_ours = workload.metadata.key, workload.metadata.key in self._assigned
        assigned = self._assigned_worker(workload)
        if new and _holds_quota(new) and (assigned or dispatch_check(new, self._caches)):
            self._assigned[key] = assigned
        else:
            self._assigned.pop(key, None)
            self._unstarted.pop(key, None)
            self._preemptors.pop(key, None)
            self._message_due.pop(key, None)
        if new is None or state.is_finished(new):
            for cache, _ in self._connected.values():
                cache.refusals.pop(key, None)
        if new is None:
            for cache, listener in self._connected.values():
                if cache.copy(key) or any(cache.jobs_of(key)):
                    listener(key, None)
        if was_ours or key in self._assigned or (assigned and may_have_siblings(workload)):
            self._wake(key)
            unchanged = old is not None and new is not None and sibling_facet(old) == sibling_facet(new)
            if not unchanged and may_have_siblings(workload):
                for sibling in self.local_jobs.siblings(workload):
                    self._wake(sibling.metadata.key)

    def _assigned_worker(self, workload: Workload) -> str:
        remembered = self._assigned.get(workload.metadata.key, "") if state.is_evicted(workload) else ""
        return workload.status.cluster_name or remembered

    def _revisit(self, key: str) -> None:
        if key in self._assigned:
            self._wake(key)

    def _revisit_remote_job(self, kind: JobKind, key: str) -> None:
        for cache, _ in self._connected.values():
            cache.revisit_job(kind, key)

    def _wake(self, key: str) -> None:
        self.work.add(key)
        for _, listener in self._connected.values():
            listener(key, self._store.get(key))

    def _gather(self, workload: Workload) -> tuple[DispatchState, LocalJob | None]:
        key = workload.metadata.key
        check, found = dispatch_check(workload, self._caches), self.local_jobs.find(workload)
        local = dataclasses.replace(found, unstarted=self._unstarted.get(key)) if isinstance(found, LocalJob) else None
        assigned = self._assigned_worker(workload)
        # A check or a MultiKueueConfig that goes missing stops no job.
        listed = self._clusters_of(check.name) if check else None
        clusters = tuple(filter(None, [workload.status.cluster_name])) if listed is None else listed
        related = SiblingState()
        if may_have_siblings(workload):
            related = sibling_state(workload, self.local_jobs.siblings(workload))
        kind = local.kind if local else None
        views = {name: cache.view_of(key, kind, related.replaces) for name, (cache, _) in self._connected.items()}
        named = dict.fromkeys(filter(None, (*clusters, assigned, related.pinned)))
        workers = {name: views.get(name) or self._disconnected_view(name) for name in named}
        workers |= {name: view for name, view in views.items() if view.copy or view.remote_jobs}
        rejection = local.rejection if local else found if isinstance(found, str) else ""
        job_found = bool(local and local.jobs)
        dispatch = DispatchState(
            workload,
            check,
            clusters,
            workers,
            assigned,
            job_found,
            rejection,
            *related,
            self._preemptors.get(key, Turn()),
        )
        if local and local.has_ended:
            dispatch = dataclasses.replace(dispatch, job_ended=True)
        if rejection and check:
            dispatch = dataclasses.replace(dispatch, predates_check=self._predates(check.name, workload, local))
        return dispatch, local

    def _predates(self, check_name: str, workload: Workload, local: LocalJob | None) -> bool:
        queue, check = self._caches.cluster_queues.get(_cluster_queue(workload)), self._caches.checks.get(check_name)
        created = (local.jobs[0] if local and local.jobs else workload).metadata.creation_timestamp
        return check is not None and created is not None and created.timestamp() <= dispatching_since(queue, check)

    def _runs_nowhere(self, dispatch: DispatchState) -> bool:
        return all(worker.lost_at <= self._clock() for worker in still_running(dispatch))

    def has_stopped(self, workload: Workload) -> bool:
        dispatch, local = self._gather(workload)
        shows_it = local is None or local.is_idle or bool(dispatch.rejection)
        return shows_it and self._runs_nowhere(dispatch)

    def _before_write(self, draft: Draft) -> None:
        """Nominate in the write that reserves quota, and reset the check's message in the one that frees it."""
        reserved = state.is_reserved(draft.workload)
        if reserved == state.is_reserved(draft.seen) or dispatch_check(draft.workload, self._caches) is None:
            return
        dispatch, _ = self._gather(draft.workload)
        if dispatch.check is not None and dispatch.check.state == "Pending":
            if not reserved:
                set_check(draft, dispatch, "Pending", "It is offered to the worker clusters once it holds quota here")
            elif dispatch.job_found and not (dispatch.rejection or dispatch.pinned):
                self._planner.nominate(draft, dispatch)

    async def _reconcile(self, key: str) -> float | None:
        if (workload := self._store.get(key)) is None:
            return None
        if key not in self._assigned:
            for sibling in self.local_jobs.siblings(workload) if may_have_siblings(workload) else ():
                if sibling.metadata.key in self._assigned:  # it may wait for this one's job to go
                    self.work.add(sibling.metadata.key)
            return None
        dispatch, local = self._gather(workload)
        draft = self._workloads.draft(workload)
        self._planner.advance(draft, dispatch)
        if (
            draft.workload.status.nominated_cluster_names
            and (turn := next_preemptor(dispatch))
            and draft.is_due(turn.at)
        ):
            self._preemptors[key] = turn._replace(at=draft.now)
            self._wake(key)
        due = self._message_due.pop(key, draft.now + MESSAGE_PAUSE)
        if draft.changed and _only_rewords(draft) and not draft.is_due(due):
            self._message_due[key] = due
        elif draft.changed:
            await self._write(draft, local)
        elif workload.metadata.deleting:  # its finalizer stays until its job has stopped
            if all(draft.is_due(worker.lost_at) for worker in still_running(dispatch)):
                await self.note_stop(key, job_remains=False)
        elif dispatch.belongs_on_workers and state.is_evicted(workload):
            # A WorkerReconciler that is stopping the job reports that itself, once it has fetched the last status.
            actions = (plan_worker(dispatch, worker) for worker in dispatch.workers.values() if worker.connected)
            if Action.STOP not in actions and self._runs_nowhere(dispatch):
                await self.note_stop(key, job_remains=False)
        return None if draft.again_at == math.inf else draft.again_at

    async def _write(self, draft: Draft, local: LocalJob | None) -> None:
        workload, status = draft.seen, draft.workload.status
        winner = "" if workload.status.cluster_name else status.cluster_name
        if winner and local and remote.is_external(local.kind):
            self._unstarted[workload.metadata.key] = local.jobs[0]
        if winner and not self._planner.nominates:
            # An apply cannot remove a list that the external dispatcher owns. The next pass writes the rest.
            choice = {"clusterName": winner, "nominatedClusterNames": None}
            await self._store.patch(workload, {"status": choice}, subresource="status")
        else:
            await self._workloads.write(draft)
        if winner:
            self.admitted.emit(_cluster_queue(workload), winner)


def _only_rewords(draft: Draft) -> bool:
    def wordless(workload: Workload) -> WorkloadStatus:
        checks = tuple(replace(check, message="") for check in workload.status.admission_checks)
        return replace(workload.status, admission_checks=checks)

    return wordless(draft.seen) == wordless(draft.workload)


def _cluster_queue(workload: Workload) -> str:
    return workload.status.admission.cluster_queue if workload.status.admission else ""


def _holds_quota(workload: Workload) -> bool:
    return state.is_reserved(workload) and not state.is_finished(workload)
