"""Carrying out the plans for one worker."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from pykueue.api import conditions, keys, state
from pykueue.api.clock import Clock, as_datetime
from pykueue.api.meta import Json, Untyped
from pykueue.api.workload import Workload
from pykueue.clusters.credentials import REJOIN
from pykueue.controller.finalizers import discard
from pykueue.controller.multikueue.dispatcher import Dispatcher
from pykueue.controller.multikueue.local_jobs import LocalJob
from pykueue.controller.multikueue.remote_code import send_code
from pykueue.controller.multikueue.remote_pods import pods_of
from pykueue.controller.multikueue.worker_cache import Refusal, WorkerCache, view
from pykueue.controller.workqueue import WorkQueue, for_each, rest_after
from pykueue.jobs import Job, JobError, JobKind, remote
from pykueue.jobs.pods.pod import Pod
from pykueue.kube import ApiError, Conflict, Forbidden, Invalid, KubeError, NotFound, merge_patch
from pykueue.multikueue import copies
from pykueue.multikueue.dispatch_state import Action, DispatchState, plan_worker

WORKERS = 16
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 30.0
"""Seconds until a worker that refused a Workload is offered it again."""


class _Refused(Exception):
    """The worker will not take a copy or a job as things stand. The message says what to change."""


class WorkerReconciler:
    """The only writer of copies and remote jobs on one worker. It owns that worker's work queue."""

    def __init__(self, cache: WorkerCache, dispatcher: Dispatcher, clock: Clock) -> None:
        self._cache, self._dispatcher, self._clock = cache, dispatcher, clock
        self._work = WorkQueue(
            f"Workload in {cache.name}", self._reconcile, self._clock, workers=WORKERS, on_refusal=self._warn
        )
        self._deleted: set[str] = set()
        """The Workloads that we saw go. Their remains are removed even where garbage collection is off."""
        self._sent: set[str] = set()
        """The Workloads whose job we have seen run, and whose pods we have yet to look for."""
        self._kept: set[str] = set()
        """The Workloads whose ended job stays for its logs."""
        self._actions: dict[Action, Callable[[DispatchState, LocalJob], Awaitable[None]]] = {
            Action.OFFER: self._offer,
            Action.UPDATE: self._update,
            Action.OPEN_GATE: self._open_gate,
            Action.RUN: self._run,
            Action.WATCH: self._copy_status,
            Action.STOP: self._stop,
            Action.COLLECT: self._collect,
        }

    async def run(self) -> None:
        self._cache.changed.connect(self._remote_changed)
        for key in self._cache.workload_keys():
            self._remote_changed(key)
        with self._dispatcher.connected(self._cache, self._local_changed):
            await self._work.run()

    def _remote_changed(self, key: str) -> None:
        self._work.add(key)
        self._dispatcher.work.add(key)

    def _local_changed(self, key: str, workload: Workload | None) -> None:
        if workload is None:
            self._deleted.add(key)
        self._work.add(key, urgent=self._cache.copies.get(key) is not None)  # its quota there is idle until we act

    def _warn(self, key: str, error: ApiError) -> None:
        self._dispatcher.warn(key, f"Dispatching to worker cluster {self._cache.name}: {error.message}")

    async def _reconcile(self, key: str) -> float | None:
        (dispatch, local), cache = self._dispatcher.look_up(key), self._cache
        if dispatch is None:
            if self._dispatcher.collects_garbage or key in self._deleted or key in self._kept:
                await self._keep(key)
            self._deleted.discard(key)
            return None
        self._deleted.discard(key)  # a namesake has taken its place
        if (copy := cache.copy(key)) and not cache.manager.made(copy.metadata):  # from Kueue, or from pykueue 0.1
            await cache.copies.patch(copy, {"metadata": {"labels": cache.manager.labels}})
            return None
        action = plan_worker(dispatch, dispatch.workers.get(cache.name) or cache.view_of(key, None))
        refusal = cache.refusals.get(key)
        if action is Action.REMOVE:
            await self._remove(key)
        elif action is Action.KEEP:
            await self._keep(key)
        elif action is Action.OFFER and refusal and self._clock() < refusal.until:
            return refusal.until
        elif action is not Action.NOTHING and local is not None:
            try:
                await self._actions[action](dispatch, local)
            except (_Refused, JobError) as error:
                if self._dispatcher.look_up(key)[0] is None:
                    return None
                pause = min(2 * refusal.pause, LONGEST_PAUSE) if refusal else FIRST_PAUSE
                cache.refusals[key] = Refusal(str(error), pause, self._clock() + pause)
                self._remote_changed(key)
            if len(local.jobs) > 1:
                await rest_after(len(local.jobs))
        return None

    async def _offer(self, dispatch: DispatchState, local: LocalJob) -> None:
        cache, workload = self._cache, dispatch.workload
        key = workload.metadata.key
        try:
            if not (dispatch.replaces or dispatch.follower):  # whose job is there already
                await for_each(_to_send(local), lambda job: self._require_creatable(local, job, workload))
            gated = self._dispatcher.gates_preemption and not dispatch.pinned  # where no other worker competes
            await cache.copies.create(copies.copy_of(workload, cache.manager, dispatch.replaces, gated=gated))
        except ApiError as error:
            if cache.copy(key) is None:
                raise _Refused(_why_refused(error, "Workload", workload.metadata.name)) from None
        if cache.refusals.pop(key, None):
            self._remote_changed(key)
        self._dispatcher.note_offer(workload, cache.name)

    async def _require_creatable(self, local: LocalJob, job: Job, workload: Workload) -> None:
        """Refuse if the worker could not create the job. After one refusal, a dry run tests the whole job."""
        cache, resource = self._cache, local.kind.resource
        with suppress(NotFound):
            existing = Untyped.of(await cache.client.get(resource, job.metadata.key))
            if cache.is_ours(local.kind, existing):
                raise _Refused(f"an earlier {resource.kind} {job.metadata.name} is still being removed")
            raise _Refused(_name_taken(resource.kind, job.metadata.name))
        if workload.metadata.key in cache.refusals:
            await cache.client.create(resource, self._remote_job(local, job, workload), dry_run=True)

    async def _update(self, dispatch: DispatchState, local: LocalJob) -> None:
        copy = self._copy(dispatch)
        await self._cache.copies.patch(copy, copies.update_patch(copy, dispatch.workload))

    async def _open_gate(self, dispatch: DispatchState, local: LocalJob) -> None:
        copy = self._copy(dispatch)
        await self._cache.copies.patch(
            copy, copies.opening_patch(copy, as_datetime(self._clock())), subresource="status"
        )

    async def _run(self, dispatch: DispatchState, local: LocalJob) -> None:
        workload, store = dispatch.workload, self._cache.store(local.kind)
        self._sent.add(workload.metadata.key)
        members = {job.metadata.key for job in local.jobs}
        dropped = [sent for _, sent in self._cache.jobs_of(workload.metadata.key) if sent.metadata.key not in members]
        await for_each([sent for sent in dropped if not sent.metadata.deleting], store.delete)
        await for_each(_to_send(local), lambda job: self._send(dispatch, local, job))
        await self._copy_status(dispatch, local)

    async def _send(self, dispatch: DispatchState, local: LocalJob, job: Job) -> None:
        cache, kind, workload = self._cache, local.kind, dispatch.workload
        store = cache.store(kind)
        if (sent := cache.job(kind, job.metadata.key)) is not None:
            if kind.takes_edits:
                wanted = remote.updated_remote_job(job, view(kind, sent), workload)
                if patch := merge_patch(sent.body, wanted):
                    await store.patch(sent, patch)
        elif self._copy(dispatch).metadata.controller is None:  # or else it had a job, which someone has deleted
            if (unstarted := local.unstarted if remote.is_external(kind) else job) is None:
                raise _Refused("the manager restarted before it was sent")
            try:
                body = self._remote_job(local, unstarted, workload)
                await send_code(
                    self._dispatcher.client, cache.client, job.metadata, body, self._copy(dispatch).metadata
                )
                await store.create(body)
            except (Conflict, Forbidden, Invalid, NotFound) as error:
                if cache.job(kind, job.metadata.key) is None:
                    raise _Refused(_why_refused(error, kind.resource.kind, job.metadata.name)) from None

    async def _stop(self, dispatch: DispatchState, local: LocalJob) -> None:
        copy = self._copy(dispatch)
        if copy.spec.active and not state.holds(copy, state.DEACTIVATION_TARGET):
            why = "EvictedOnManagerCluster", "It was evicted in the manager cluster"
            await self._set_condition(copy, state.DEACTIVATION_TARGET, *why)
        elif not copies.is_stopped(copy):
            await self._copy_status(dispatch, local)
        else:
            try:
                await self._copy_last_status(dispatch, local)
            except KubeError:  # not `finally`, whose own error would swallow a cancellation
                await self._dispatcher.note_stop(copy.metadata.key, job_remains=True)
                raise
            await self._dispatcher.note_stop(copy.metadata.key, job_remains=True)

    async def _collect(self, dispatch: DispatchState, local: LocalJob) -> None:
        outcome = copies.outcome(self._copy(dispatch))
        assert outcome is not None
        key = dispatch.workload.metadata.key
        try:
            await self._copy_last_status(dispatch, local)
            if local.kind.bare_pods and (now := self._dispatcher.look_up(key)[1]):
                await now.write_status(partial(_ended_with_its_group, succeeded=outcome.reason == "Succeeded"))
        except (Invalid, NotFound) as error:  # no reason to keep its quota for ever
            self._dispatcher.warn(key, f"The last status of its job cannot be copied back: {error.message}")
        await self._dispatcher.finish(dispatch.workload, outcome.reason, outcome.message)

    async def _copy_last_status(self, dispatch: DispatchState, local: LocalJob) -> None:
        """Read the remote jobs afresh and copy their status, since the copy's watch can be ahead of theirs."""
        sent_jobs = list(self._cache.jobs_of(dispatch.workload.metadata.key))
        await for_each(sent_jobs, lambda each: self._cache.store(each[0]).refresh(each[1].metadata.key))
        await self._copy_status(dispatch, local)

    async def _copy_status(self, dispatch: DispatchState, local: LocalJob) -> None:
        sent_jobs = {sent.metadata.key: sent for _, sent in self._cache.jobs_of(dispatch.workload.metadata.key)}
        now = as_datetime(self._clock())
        await local.write_status(
            lambda job: job.status_from(sent, now) if (sent := sent_jobs.get(job.metadata.key)) else None
        )

    async def _keep(self, key: str) -> None:
        """Remove all but the ended jobs whose logs can still be asked for, and see to it that those hold no quota."""
        cache, copy = self._cache, self._cache.copy(key)
        sent_jobs = [(kind, sent) for kind, sent in cache.jobs_of(key) if not sent.metadata.deleting]
        kept = {sent.metadata.key: (kind, sent) for kind, sent in sent_jobs if self._is_wanted(kind, sent, copy)}
        if not kept or (key in self._sent and not await self._has_pods(*next(iter(kept.values())))):
            await self._remove(key)
            return
        self._sent.discard(key)
        self._kept.add(key)
        unwanted = [(kind, sent) for kind, sent in sent_jobs if sent.metadata.key not in kept]
        await for_each(unwanted, lambda each: cache.store(each[0]).delete(each[1]))
        if copy is not None and not state.is_finished(copy):
            outcome = view(*next(iter(kept.values()))).outcome
            reason = "Succeeded" if outcome and outcome.succeeded else "Failed"
            await self._set_condition(copy, state.FINISHED, reason, "It has finished in the manager cluster")

    def _is_wanted(self, kind: JobKind, sent: Untyped, copy: Workload | None) -> bool:
        original = self._dispatcher.local_jobs.original_of(kind, sent)
        if original is None or not self._dispatcher.is_listed(self._cache.name):
            return False
        with suppress(JobError):
            return bool(
                copies.outcome(copy) if remote.is_external(kind) else original.outcome and view(kind, sent).outcome
            )
        return False

    async def _has_pods(self, kind: JobKind, sent: Untyped) -> bool:
        """Whether the job has left any log. Without the right to ask, it may have."""
        try:
            return bool(await pods_of(self._cache.client, kind.resource, sent))
        except Forbidden:
            return True

    async def _set_condition(self, copy: Workload, type: str, reason: str, message: str) -> None:
        now = as_datetime(self._clock())
        marked = conditions.put(copy.status.conditions, type, True, reason, message, now=now, generation=0)
        await self._cache.copies.patch(copy, {"status": {"conditions": marked}}, subresource="status")

    async def _remove(self, key: str) -> None:
        cache = self._cache
        self._sent.discard(key)
        sent_jobs = [(kind, sent) for kind, sent in cache.jobs_of(key) if not sent.metadata.deleting]
        await for_each(sent_jobs, lambda each: self._copy_last_lines(*each))
        await for_each(sent_jobs, lambda each: cache.store(each[0]).delete(each[1]))
        if (copy := cache.copy(key)) is not None:
            await discard(cache.copies, copy)
        self._kept.discard(key)

    async def _copy_last_lines(self, kind: JobKind, sent: Untyped) -> None:
        """Bring back what the worker has kept of an evicted job's logs."""
        local_jobs, lines = self._dispatcher.local_jobs, sent.metadata.annotations.get(keys.LAST_LINES)
        original = local_jobs.original_of(kind, sent) if lines else None
        if original is not None and original.metadata.annotations.get(keys.LAST_LINES) != lines:
            with suppress(Forbidden, Invalid, NotFound):  # no reason to leave the job on the worker
                changes = {"metadata": {"annotations": {keys.LAST_LINES: lines}}}
                await local_jobs.stores[kind].patch(original.object, changes)

    def _copy(self, dispatch: DispatchState) -> Workload:
        copy = dispatch.workers[self._cache.name].copy
        assert copy is not None
        return copy

    def _remote_job(self, local: LocalJob, job: Job, workload: Workload) -> Json:
        return remote.remote_job(local.kind, job, copies.as_admitted(workload), self._cache.manager.labels)


def _to_send(local: LocalJob) -> list[Job]:
    """The objects to create on the worker. A failed member of a pod group only waits for its replacement."""
    return [job for job in local.jobs if not (isinstance(job, Pod) and job.phase == "Failed")]


def _ended_with_its_group(pod: Job, *, succeeded: bool) -> Json | None:
    """The last status of a pod that the worker deleted before we saw it end."""
    if pod.outcome or pod.metadata.deleting:
        return None
    return {"phase": "Succeeded" if succeeded else "Failed", "qosClass": pod.body.get("status", {}).get("qosClass")}


def _why_refused(error: ApiError, kind: str, name: str) -> str:
    if isinstance(error, Conflict):
        return _name_taken(kind, name)
    if isinstance(error, NotFound) and error.message.startswith("namespaces "):
        return f"{error.message}; create that namespace there, with a LocalQueue of the same name as here"
    if isinstance(error, Forbidden) and " cannot " in error.message:
        return f"the credential lacks a permission ({error.message.partition(' is forbidden')[0]}); {REJOIN}"
    if "failed calling webhook" in error.message:
        return "its webhook does not answer; check that its controller is running"
    return error.message


def _name_taken(kind: str, name: str) -> str:
    return f"it has a {kind} {name} that this manager did not make; delete that, or give the job another name"
