"""The reconciler of ordinary jobs."""

from __future__ import annotations

from pykueue.api import keys, state
from pykueue.api.meta import Untyped
from pykueue.api.workload import Workload
from pykueue.controller.caches import follow, owner_key
from pykueue.controller.finalizers import drop_finalizer
from pykueue.controller.jobs.base import Dependents, KindReconciler, read_live
from pykueue.controller.jobs.matching import WorkloadMatcher
from pykueue.controller.jobs.ownership import Ancestor
from pykueue.controller.jobs.sync import JobSync
from pykueue.controller.jobs.ungating import ElasticUngater
from pykueue.jobs import Job, JobError
from pykueue.jobs.job import is_elastic
from pykueue.jobs.pods.pod import group_name


class JobReconciler(KindReconciler):
    """Reconciles the jobs of a kind in which a job is one object: its own, or a child that follows its ancestor."""

    def __init__(self, sync: JobSync, dependents: Dependents, ungater: ElasticUngater) -> None:
        super().__init__(sync, dependents)
        self._matcher = WorkloadMatcher(sync, self._factory, ungater)

    async def run(self) -> None:
        follow(self._store, self._job_changed)
        await self.work.run()

    def _job_changed(self, obj: Untyped) -> None:
        if not self._is_in_group(obj):
            self.work.add(obj.metadata.key)

    def _is_in_group(self, obj: Untyped) -> bool:
        return self._kind.bare_pods and bool(group_name(obj.metadata))

    async def _reconcile(self, key: str) -> float | None:
        resource, obj = self._kind.resource, self._store.get(key)
        owned = self._caches.workloads_by_owner[owner_key(resource.group, resource.kind, key)]
        if any(_is_open(each) and not _belongs_to(each, obj) for each in owned):
            obj = await read_live(self._store, key)  # the Workload may be newer than our sight of its job
        if obj is None or self._is_in_group(obj):
            await self._finish_orphans(owned)
            return None
        try:
            job = self._view(obj, key)
            exempt, stays = job.exempt, obj.metadata.deleting and job.outlives_deletion
        except JobError:
            await self._matcher.discard_all(owned)
            if self._ownership.asks_to_queue(obj.metadata):
                raise
            return None
        if obj.metadata.deleting and not (stays and owned):
            await self._finish_orphans(owned)
            await self._writer.write(job.remove_finalizer())
        elif exempt:
            await self._matcher.discard_all(owned)
        elif owned or await self._is_ours(job):
            return await self._sync_job(job, owned)
        elif self._kind.bare_pods and job.outcome:
            await self._writer.write(job.remove_finalizer())
        return None

    async def _sync_job(self, job: Job, owned: list[Workload]) -> float | None:
        if job.prebuilt_workload:
            self._wake_on(("Workload", f"{job.metadata.namespace}/{job.prebuilt_workload}"), job.metadata.key)
        if (workload := await self._matcher.ensure_workload(job, owned)) is not None:
            return await self._sync.sync(job, workload)
        if job.outcome:
            await self._writer.write(job.remove_finalizer())
        return None

    async def _finish_orphans(self, owned: list[Workload]) -> None:
        for workload in owned:
            if not (workload.metadata.deleting or state.is_finished(workload)):
                draft = self._sync.workloads.draft(workload)
                if self._kind.bare_pods and state.is_evicted(workload) and state.is_reserved(workload):
                    draft.release(can_restart=False)  # it was the eviction that deleted the pod
                draft.finish("OwnerNotFound", "Its job is gone")
                workload = await self._sync.workloads.write(draft)
            await drop_finalizer(self._workloads, workload)

    async def _is_ours(self, job: Job) -> bool:
        """Whether the job is to have a Workload of its own. For a pod, the webhook has looked at the owners already."""
        ownership, meta = self._ownership, job.metadata
        if not await ownership.covers_namespace(meta.namespace):
            return False
        if meta.controller and not self._kind.bare_pods:
            self._wake_on(("owner", meta.controller.uid), meta.key)
            if ancestor := await ownership.managed_ancestor(meta):
                await self._follow_ancestor(job, ancestor)
                return False
        return ownership.asks_to_queue(meta)

    async def _follow_ancestor(self, job: Job, ancestor: Ancestor) -> None:
        """Suspend a child job whose ancestor is not admitted. Resuming it is left to its parent."""
        if job.suspended or job.outcome is not None:
            return
        theirs = [each for each in self._workloads_of(ancestor, job.metadata.key) if not state.is_finished(each)]
        if job.elastic or is_elastic(ancestor.metadata):
            may_run = bool(theirs) and not any(state.is_evicted(each) for each in theirs)
        else:
            may_run = any(state.is_admitted(each) for each in theirs)
        if job.stopping or not may_run:
            why = f"{ancestor.reference.kind} {ancestor.reference.name}, which it belongs to, is not admitted"
            await self._writer.stop(job, None, "NotAdmitted", why, reason="Suspended")

    def _workloads_of(self, ancestor: Ancestor, child: str) -> list[Workload]:
        reference, meta = ancestor
        if reference.kind == "Pod" and (group := group_name(meta)):
            self._wake_on(("Workload", key := f"{meta.namespace}/{group}"), child)
            return list(filter(None, [self._workloads.get(key)]))
        self._wake_on(("owner", reference.uid), child)
        return self._caches.workloads_by_owner[owner_key(reference.group, reference.kind, meta.key)]


def _is_open(workload: Workload) -> bool:
    return keys.RESOURCE_IN_USE in workload.metadata.finalizers or not state.is_finished(workload)


def _belongs_to(workload: Workload, job: Untyped | None) -> bool:
    owner = workload.metadata.controller
    return job is not None and owner is not None and owner.uid == job.metadata.uid
