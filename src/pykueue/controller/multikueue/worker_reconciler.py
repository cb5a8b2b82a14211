"""Carries out the duties on one worker. Nothing else writes there."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress

from pykueue.api import conditions, state
from pykueue.api.clock import as_datetime
from pykueue.api.meta import Json, Untyped
from pykueue.api.workload import Workload
from pykueue.clusters.access import REJOIN
from pykueue.controller.finalizers import discard
from pykueue.controller.jobs.batches import for_each, rest_after
from pykueue.controller.multikueue.dispatcher import Case, Dispatcher
from pykueue.controller.multikueue.local_jobs import Parcel
from pykueue.controller.multikueue.worker_cache import Link, Refusal, view
from pykueue.controller.workqueue import WorkQueue
from pykueue.jobs import Job, JobError, remote
from pykueue.jobs.pods.pod import Pod
from pykueue.kube import ApiError, Conflict, Forbidden, Invalid, NotFound, merge_patch
from pykueue.multikueue import remote_workloads
from pykueue.multikueue.worker_plan import Duty, duty

WORKERS = 16
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 30.0
"""Seconds until a worker that refused a Workload is offered it again."""


class _Refused(Exception):
    """The worker will not take a copy or a twin as things stand. The message says what to change."""


class Courier:
    def __init__(self, link: Link, dispatcher: Dispatcher) -> None:
        self._link, self._dispatcher, self._clock = link, dispatcher, dispatcher.clock
        self._work = WorkQueue(
            f"Workload in {link.name}", self._reconcile, self._clock, workers=WORKERS, on_refusal=self._announce
        )
        self._deleted: set[str] = set()
        """The Workloads that we saw go. Their remains are removed even where garbage collection is off."""
        self._actions: dict[Duty, Callable[[Case, Parcel], Awaitable[None]]] = {
            Duty.OFFER: self._offer,
            Duty.UPDATE: self._update,
            Duty.RUN: self._run,
            Duty.WATCH: self._copy_status,
            Duty.STOP: self._stop,
            Duty.COLLECT: self._collect,
        }

    async def run(self) -> None:
        self._link.follow(self._remote_changed)
        with self._dispatcher.connected(self._link, self._local_changed):
            await self._work.run()

    def _remote_changed(self, key: str) -> None:
        self._work.add(key)
        self._dispatcher.work.add(key)

    def _local_changed(self, key: str, workload: Workload | None) -> None:
        if workload is None:
            self._deleted.add(key)
        self._work.add(key, urgent=self._link.copies.get(key) is not None)  # its quota there is idle until we act

    def _announce(self, key: str, error: ApiError) -> None:
        self._dispatcher.warn(key, f"Dispatching to worker cluster {self._link.name}: {error.message}")

    async def _reconcile(self, key: str) -> float | None:
        case, link = self._dispatcher.case(key), self._link
        if case is None or state.is_finished(case.situation.workload):
            link.refusals.pop(key, None)
        if case is None:
            if self._dispatcher.collects_garbage or key in self._deleted:
                await self._remove(key)
            self._deleted.discard(key)
            return None
        due = duty(case.situation, case.situation.sites.get(link.name) or link.site(key, None))
        refusal = link.refusals.get(key)
        if due is Duty.REMOVE:
            await self._remove(key)
        elif due is Duty.OFFER and refusal and self._clock() < refusal.until:
            return refusal.until
        elif due is not Duty.NOTHING and case.parcel is not None:
            try:
                await self._actions[due](case, case.parcel)
            except (_Refused, JobError) as error:
                pause = min(2 * refusal.pause, LONGEST_PAUSE) if refusal else FIRST_PAUSE
                link.refusals[key] = Refusal(str(error), pause, self._clock() + pause)
                self._remote_changed(key)
            if len(case.parcel.jobs) > 1:
                await rest_after(len(case.parcel.jobs))
        return None

    async def _offer(self, case: Case, parcel: Parcel) -> None:
        link, workload = self._link, case.situation.workload
        key = workload.metadata.key
        try:
            if not (case.replaces or case.situation.follower):  # whose twin is there already
                await for_each(_to_send(parcel), lambda job: self._require_room(parcel, job, workload))
            await link.copies.create(remote_workloads.copy_of(workload, link.origin, case.replaces))
        except ApiError as error:
            if link.ours(link.copies.get(key)) is None:
                raise _Refused(_why_refused(error, "Workload", workload.metadata.name)) from None
        if link.refusals.pop(key, None):
            self._remote_changed(key)
        self._dispatcher.note_offer(workload, link.name)

    async def _require_room(self, parcel: Parcel, job: Job, workload: Workload) -> None:
        """A worker that could not create the twin must not win. After one refusal, the whole twin is put to it."""
        link, resource = self._link, parcel.kind.resource
        with suppress(NotFound):
            existing = Untyped.of(await link.client.get(resource, job.metadata.key))
            if link.ours(existing):
                raise _Refused(f"an earlier {resource.kind} {job.metadata.name} is still being removed")
            raise _Refused(_name_taken(resource.kind, job.metadata.name))
        if workload.metadata.key in link.refusals:
            await link.client.create(resource, self._twin_of(parcel, job, workload), dry_run=True)

    async def _update(self, case: Case, parcel: Parcel) -> None:
        copy = self._copy(case)
        await self._link.copies.patch(copy, remote_workloads.catching_up(copy, case.situation.workload))

    async def _run(self, case: Case, parcel: Parcel) -> None:
        workload, store = case.situation.workload, self._link.store(parcel.kind)
        members = {job.metadata.key for job in parcel.jobs}
        dropped = [twin for _, twin in self._link.twins_of(workload.metadata.key) if twin.metadata.key not in members]
        await for_each([twin for twin in dropped if not twin.metadata.deleting], store.delete)
        await for_each(_to_send(parcel), lambda job: self._send(case, parcel, job))
        await self._copy_status(case, parcel)

    async def _send(self, case: Case, parcel: Parcel, job: Job) -> None:
        link, kind, workload = self._link, parcel.kind, case.situation.workload
        store = link.store(kind)
        if (twin := link.ours(store.get(job.metadata.key))) is not None:
            if kind.takes_edits:
                wanted = remote.updated_remote_job(job, view(kind, twin), workload)
                if patch := merge_patch(twin.body, wanted):
                    await store.patch(twin, patch)
        elif self._copy(case).metadata.controller is None:  # or else it had a twin, which someone has deleted
            if (unstarted := case.unstarted if remote.is_external(kind) else job) is None:
                raise _Refused("the manager restarted before it was sent")
            try:
                await store.create(self._twin_of(parcel, unstarted, workload))
            except (Conflict, Forbidden, Invalid, NotFound) as error:
                if link.ours(store.get(job.metadata.key)) is None:
                    raise _Refused(_why_refused(error, kind.resource.kind, job.metadata.name)) from None

    async def _stop(self, case: Case, parcel: Parcel) -> None:
        copy = self._copy(case)
        if copy.spec.active and not state.holds(copy, state.DEACTIVATION_TARGET):
            why = "EvictedOnManagerCluster", "It was evicted in the manager cluster"
            now = as_datetime(self._clock())
            marked = conditions.put(
                copy.status.conditions, state.DEACTIVATION_TARGET, True, *why, now=now, generation=0
            )
            await self._link.copies.patch(copy, {"status": {"conditions": marked}}, subresource="status")
        elif not remote_workloads.is_halted(copy):
            await self._copy_status(case, parcel)
        else:
            try:
                await self._copy_last_status(case, parcel)
            finally:
                await self._dispatcher.note_stop(copy.metadata.key, twin_remains=True)

    async def _collect(self, case: Case, parcel: Parcel) -> None:
        outcome = remote_workloads.outcome(self._copy(case))
        assert outcome is not None
        key = case.situation.workload.metadata.key
        try:
            await self._copy_last_status(case, parcel)
        except (Invalid, NotFound) as error:  # no reason to keep its quota for ever
            self._dispatcher.warn(key, f"The last status of its job cannot be copied back: {error.message}")
        await self._dispatcher.finish(case.situation.workload, outcome.reason, outcome.message)

    async def _copy_last_status(self, case: Case, parcel: Parcel) -> None:
        """The copy's news can reach us ahead of the twin's."""
        twins = list(self._link.twins_of(case.situation.workload.metadata.key))
        await for_each(twins, lambda each: self._link.store(each[0]).refresh(each[1].metadata.key))
        await self._copy_status(case, parcel)

    async def _copy_status(self, case: Case, parcel: Parcel) -> None:
        twins = {twin.metadata.key: twin for _, twin in self._link.twins_of(case.situation.workload.metadata.key)}
        now = as_datetime(self._clock())
        await parcel.show(lambda job: job.status_from(twin, now) if (twin := twins.get(job.metadata.key)) else None)

    async def _remove(self, key: str) -> None:
        link = self._link
        twins = [(kind, twin) for kind, twin in link.twins_of(key) if not twin.metadata.deleting]
        await for_each(twins, lambda each: link.store(each[0]).delete(each[1]))
        if (copy := link.ours(link.copies.get(key))) is not None:
            await discard(link.copies, copy)

    def _copy(self, case: Case) -> Workload:
        copy = case.situation.sites[self._link.name].copy
        assert copy is not None
        return copy

    def _twin_of(self, parcel: Parcel, job: Job, workload: Workload) -> Json:
        return remote.remote_job(parcel.kind, job, workload, self._link.origin)


def _to_send(parcel: Parcel) -> list[Job]:
    """A failed member of a pod group only waits for its replacement."""
    return [job for job in parcel.jobs if not (isinstance(job, Pod) and job.phase == "Failed")]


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
