"""Keeps each job of one kind in step with its Workload: it runs exactly while that is admitted."""

from __future__ import annotations

from pykueue.api import keys, state
from pykueue.api.config import Configuration
from pykueue.api.meta import Untyped
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches, follow, owner_key
from pykueue.controller.clock import Clock
from pykueue.controller.events import Events
from pykueue.controller.finalizers import discard, drop_finalizer
from pykueue.controller.jobs import progress
from pykueue.controller.jobs.control import Control
from pykueue.controller.jobs.ownership import Ancestor, Ownership
from pykueue.controller.jobs.pairing import Pairing
from pykueue.controller.workloads.lifecycle import DEACTIVATED_BY_US
from pykueue.controller.workloads.reconciler import Workloads
from pykueue.controller.workqueue import WorkQueue
from pykueue.jobs import ConflictingAddition, Job, JobError, JobKind

WORKERS = 32


class JobReconciler:
    def __init__(
        self,
        kind: JobKind,
        caches: Caches,
        ownership: Ownership,
        workloads: Workloads,
        events: Events,
        config: Configuration,
        clock: Clock,
    ) -> None:
        self._kind, self._caches, self._ownership, self._workloads = kind, caches, ownership, workloads
        self._config, self._clock = config, clock
        self._store = caches.jobs[kind]
        self._control = Control(kind, caches, events)
        self._pairing = Pairing(kind, caches, self._control, workloads, config)
        self._work = WorkQueue(kind.resource.kind, self._reconcile, clock, workers=WORKERS)
        self._troubles: dict[str, str] = {}
        """The Warning that each job was last given, so that it is not repeated."""
        self._dependants = self._store.index(self._depends_on)

    async def run(self) -> None:
        caches = self._caches
        follow(self._store, lambda job: self._work.add(job.metadata.key))
        follow(caches.workloads, self._workload_changed)
        follow(caches.namespaces, lambda namespace: self._revisit(namespace.metadata.name), lambda n: n.metadata.labels)
        follow(caches.workload_priorities, lambda each: self._revisit(f"class:{each.metadata.name}"), lambda _: None)
        follow(caches.pod_priorities, lambda _: self._retry_troubled(), lambda _: None)
        follow(caches.flavors, lambda _: self._retry_troubled(), lambda _: None)
        await self._work.run()

    def owns(self, workload: Workload) -> bool:
        owner, resource = workload.metadata.controller, self._kind.resource
        return owner is not None and (owner.kind, owner.group) == (resource.kind, resource.group)

    def _depends_on(self, obj: Untyped) -> list[str]:
        meta, names = obj.metadata, [obj.metadata.namespace]
        if priority_class := meta.labels.get(keys.PRIORITY_CLASS):
            names.append(f"class:{priority_class}")
        if prebuilt := self._caches.view(self._kind, obj).prebuilt_workload:
            names.append(f"{meta.namespace}/{prebuilt}")
        if parent := meta.controller:
            names.append(f"parent:{parent.uid}")
        return names

    def _revisit(self, dependency: str) -> None:
        for job in self._dependants[dependency]:
            self._work.add(job.metadata.key)

    def _retry_troubled(self) -> None:
        for key in self._troubles:
            self._work.add(key)

    def _workload_changed(self, workload: Workload) -> None:
        self._revisit(workload.metadata.key)
        if owner := workload.metadata.controller:
            self._revisit(f"parent:{owner.uid}")
            if self.owns(workload):
                self._work.add(f"{workload.metadata.namespace}/{owner.name}")

    async def _reconcile(self, key: str) -> float | None:
        resource, obj = self._kind.resource, self._store.get(key)
        owned = self._caches.workloads_by_owner[owner_key(resource.group, resource.kind, key)]
        if any(_is_open(each) and not _belongs_to(each, obj) for each in owned):
            obj = await self._store.refresh(key)  # the Workload may be newer than our sight of its job
        if obj is None or obj.metadata.deleting:
            self._troubles.pop(key, None)
            for workload in owned:
                await self._abandon(workload)
            return None
        job = self._caches.view(self._kind, obj)
        try:
            again_at = await self._keep_in_step(job, owned)
        except JobError as error:
            if self._troubles.get(key) != str(error):
                self._control.announce(job, error.reason, str(error), warning=True)
            self._troubles[key] = str(error)
            return None
        self._troubles.pop(key, None)
        return again_at

    async def _abandon(self, workload: Workload) -> None:
        if not (workload.metadata.deleting or state.is_finished(workload)):
            workload = await self._finish(workload, "OwnerNotFound", "Its job is gone")
        await drop_finalizer(self._caches.workloads, workload)

    async def _finish(self, workload: Workload, reason: str, message: str) -> Workload:
        draft = self._workloads.draft(workload)
        draft.finish(reason, message)
        return await self._workloads.write(draft)

    async def _keep_in_step(self, job: Job, owned: list[Workload]) -> float | None:
        ownership = self._ownership
        if not owned and not await ownership.covers_namespace(job.metadata.namespace):
            return None
        if not owned and (ancestor := await ownership.managed_ancestor(job.metadata)):
            await self._follow_ancestor(job, ancestor)
            return None
        if not owned and not ownership.asks_to_queue(job.metadata):
            return None
        if (workload := await self._pairing.workload_of(job, owned)) is None:
            return None
        if state.is_finished(workload):
            await drop_finalizer(self._caches.workloads, workload)
        elif workload.metadata.deleting:
            if job.outcome or await self._control.stop(job, workload, "Workload is deleted"):
                await drop_finalizer(self._caches.workloads, workload)
        elif outcome := job.outcome:
            await self._finish(workload, "Succeeded" if outcome.succeeded else "Failed", outcome.message)
        elif await self._is_stopped_if_it_must_be(job, workload) and not await self._report(job, workload):
            return await self._proceed(job, workload)
        return None

    async def _follow_ancestor(self, job: Job, ancestor: Ancestor) -> None:
        """A child runs on its ancestor's admission. Its own parent resumes it; we only ever suspend it."""
        if job.suspended or job.outcome is not None:
            return
        reference = ancestor.reference
        theirs = self._caches.workloads_by_owner[owner_key(reference.group, reference.kind, ancestor.metadata.key)]
        if job.stopping or not any(state.is_admitted(each) and not state.is_finished(each) for each in theirs):
            why = f"{reference.kind} {reference.name}, which it belongs to, is not admitted"
            await self._control.stop(job, None, why, reason="Suspended")

    async def _is_stopped_if_it_must_be(self, job: Job, workload: Workload) -> bool:
        evicted = state.holds(workload, state.EVICTED)
        if evicted and state.is_reserved(workload):
            return await self._control.stop(job, workload, evicted.message)
        if job.stopping or not (job.suspended or state.is_admitted(workload)):
            return await self._control.stop(job, workload, "Not admitted by cluster queue")
        return True

    async def _report(self, job: Job, workload: Workload) -> bool:
        """Put the job's progress into the Workload's status. Returns whether there was any."""
        draft = self._workloads.draft(workload)
        if state.is_evicted(workload) and state.is_reserved(workload) and not job.active:
            draft.release()
        progress.note_reclaimable(draft, job)
        if self._config.wait_for_pods_ready is not None:
            progress.note_pods_ready(draft, job)
        if changed := draft.changed:
            await self._workloads.write(draft)
        return changed

    async def _proceed(self, job: Job, workload: Workload) -> float | None:
        if await self._pairing.follow_labels(job, workload):
            return None
        if not workload.spec.active:
            return await self._delete_when_due(job, workload)
        if not job.suspended or not state.is_admitted(workload) or state.is_evicted(workload):
            return None
        if not (
            self._ownership.asks_to_queue(job.metadata)
            and await self._ownership.covers_namespace(job.metadata.namespace)
        ):
            await discard(self._caches.workloads, workload)  # the job has left the queues, so its turn goes to others
        elif not state.holds(workload, state.DEACTIVATION_TARGET):
            try:
                await self._control.start(job, workload)
            except ConflictingAddition as conflict:
                await self._finish(workload, "FailedToStart", f"Its admission cannot be applied to its job: {conflict}")
        return None

    async def _delete_when_due(self, job: Job, workload: Workload) -> float | None:
        retention = self._config.object_retention_policies.workloads.after_deactivated_by_kueue
        evicted = state.holds(workload, state.EVICTED)
        if retention is None or evicted is None or not evicted.reason.startswith(DEACTIVATED_BY_US):
            return None
        if self._clock() < (due := evicted.last_transition_time.timestamp() + retention):
            return due
        await self._control.delete(job, f"It has been deactivated for {retention:g} s")
        return None


def _is_open(workload: Workload) -> bool:
    return keys.RESOURCE_IN_USE in workload.metadata.finalizers or not state.is_finished(workload)


def _belongs_to(workload: Workload, job: Untyped | None) -> bool:
    owner = workload.metadata.controller
    return job is not None and owner is not None and owner.uid == job.metadata.uid
