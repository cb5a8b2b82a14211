"""The reconciler of ordinary jobs, and matching each with its Workload."""

import asyncio
import contextlib

import msgspec
from msgspec.structs import replace

from pykueue.api import keys, state
from pykueue.api.meta import Untyped
from pykueue.api.workload import PodSet, Workload
from pykueue.controller.caches import dispatch_check, follow, owner_key
from pykueue.controller.finalizers import discard, drop_finalizer
from pykueue.controller.jobs.base import Dependents, KindReconciler, read_live
from pykueue.controller.jobs.sync import NO_MATCH, JobSync, WorkloadFactory, restorable
from pykueue.controller.jobs.ungating import ElasticUngater
from pykueue.controller.ownership import Ancestor
from pykueue.controller.request_cache import costs_for
from pykueue.jobs import Job, JobError, compose, sizing, slices
from pykueue.jobs.children import clean_up_deadline
from pykueue.jobs.job import is_dispatched, is_elastic, is_stopped
from pykueue.jobs.pods.pod import group_name
from pykueue.kube import Invalid, Store, merge_patch
from pykueue.queueing import edits, giving_way


class JobReconciler(KindReconciler):
    """Reconciles the jobs of a kind in which a job is one object: its own, or a child that follows its ancestor."""

    def __init__(self, sync: JobSync, dependents: Dependents, ungater: ElasticUngater) -> None:
        super().__init__(sync, dependents)
        self._matcher = WorkloadMatcher(sync, self._factory, ungater)

    async def run(self) -> None:
        follow(self._store, self._job_changed, outlines=True)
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
            self._caches.unwatched.forget_snapshot(self._kind, key)
            await self._finish_orphans(owned)
            return None
        if owned or self._ownership.asks_to_queue(obj.metadata):
            await self._caches.unwatched.read_snapshot(self._kind, obj.metadata)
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
            await self._writer.write(job.let_go())
        elif exempt:
            await self._matcher.discard_all(owned)
        elif owned or await self._is_ours(job):
            return await self._sync_job(job, owned)
        elif self._kind.bare_pods and job.outcome:
            await self._writer.write(job.let_go())
        return None

    async def _sync_job(self, job: Job, owned: list[Workload]) -> float | None:
        if job.prebuilt_workload:
            self._wake_on(("Workload", f"{job.metadata.namespace}/{job.prebuilt_workload}"), job.metadata.key)
        if (workload := await self._matcher.ensure_workload(job, owned)) is not None:
            if self._has_outlived(job, workload):
                await self._matcher.replace_finished(job, workload)
                return None
            return await self._sync.sync(job, workload)
        if job.outcome:
            await self._writer.write(job.let_go())
        return None

    def _has_outlived(self, job: Job, workload: Workload) -> bool:
        """Whether the Workload is finished although its job is not. Across clusters, one of them hears first."""
        if not (finished := state.holds(workload, state.FINISHED)) or job.outcome:
            return False
        renamed_next = finished.reason == "WorkloadSliceReplaced" and is_dispatched(workload.metadata)
        return not (renamed_next or dispatch_check(workload, self._caches))

    async def _finish_orphans(self, owned: list[Workload]) -> None:
        for workload in owned:
            if await self._sync.pods.hold(workload):
                continue
            if not (workload.metadata.deleting or state.is_finished(workload)):
                draft = self._sync.workloads.draft(workload)
                if self._kind.bare_pods and state.is_evicted(workload) and state.is_reserved(workload):
                    draft.release(can_restart=False)  # it was the eviction that deleted the pod
                draft.finish("OwnerNotFound", "Its job is gone")
                workload = await self._sync.workloads.write(draft)
            if not self._sync.workloads.usage.hold(workload):
                await drop_finalizer(self._workloads, workload)

    async def _is_ours(self, job: Job) -> bool:
        """Whether the job is to have a Workload of its own. For a pod, the webhook has looked at the owners already."""
        ownership, meta = self._ownership, job.metadata
        if not await ownership.covers_namespace(meta.namespace):
            return False
        if meta.controller and not self._kind.bare_pods:
            self._wake_on(("owner", meta.controller.uid), meta.key)
            if ancestor := await ownership.managed_ancestor(meta, self._kind.resource):
                await self._follow_ancestor(job, ancestor)
                return False
        return ownership.asks_to_queue(meta)

    async def _follow_ancestor(self, job: Job, ancestor: Ancestor) -> None:
        """Suspend a child job whose ancestor is neither admitted nor at its end. Resuming it is left to its parent."""
        if job.suspended or job.outcome is not None or self._has_ended(ancestor):
            return
        if (left := clean_up_deadline(job) - self._sync.clock()) > 0:
            asyncio.get_running_loop().call_later(left, self.work.add, job.metadata.key)
            return
        theirs = [each for each in self._workloads_of(ancestor, job.metadata.key) if not state.is_finished(each)]
        if job.elastic or (job.features.elastic_jobs and is_elastic(ancestor.metadata)):
            may_run = bool(theirs) and not any(state.is_evicted(each) for each in theirs)
        else:
            may_run = any(state.is_admitted(each) for each in theirs)
        if job.stopping or not may_run:
            why = f"{ancestor.reference.kind} {ancestor.reference.name}, which it belongs to, is not admitted"
            await self._writer.stop(job, None, "NotAdmitted", why, reason="Suspended")

    def _has_ended(self, ancestor: Ancestor) -> bool:
        for kind, store in self._caches.jobs.items():
            if (found := store.get(ancestor.metadata.key)) and found.metadata.uid == ancestor.metadata.uid:
                return self._caches.view(kind, found).outcome is not None
        return False

    def _workloads_of(self, ancestor: Ancestor, child: str) -> list[Workload]:
        reference, meta = ancestor
        self._wake_on(("owner", reference.uid), child)
        return self._caches.workloads_by_owner[owner_key(reference.group, reference.kind, meta.key)]


def _is_open(workload: Workload) -> bool:
    return keys.RESOURCE_IN_USE in workload.metadata.finalizers or not state.is_finished(workload)


def _belongs_to(workload: Workload, job: Untyped | None) -> bool:
    owner = workload.metadata.controller
    return job is not None and owner is not None and owner.uid == job.metadata.uid


class WorkloadMatcher:
    """Finds, adopts or creates the Workload of a job that is one object, keeps its spec current, and removes any other.

    An elastic job has slices in its place: it shrinks in place, and grows by a slice that replaces the running one.
    """

    def __init__(self, sync: JobSync, factory: WorkloadFactory, ungater: ElasticUngater) -> None:
        self._sync, self._factory, self._ungater = sync, factory, ungater
        self._store, self._writer = sync.caches.workloads, sync.writer

    async def ensure_workload(self, job: Job, owned: list[Workload]) -> Workload | None:
        """The job's Workload. None means that a step was taken towards having one, or that none is due yet."""
        own = [each for each in owned if each.metadata.controller and each.metadata.controller.uid == job.metadata.uid]
        await self._require_active_kind(job, own)
        try:
            pod_sets = _checked_pod_sets(job, own)
        except JobError:
            await self._withdraw_malformed(job, own, owned)
            raise
        if pod_sets and not job.elastic and len(own) == 1:
            if sizing.is_unchecked(own[0], job):
                await self._check_size(job, own[0], pod_sets)
                return None
            pod_sets = own[0].spec.pod_sets if sizing.is_kept(own[0], pod_sets) else pod_sets
        if pod_sets is None or job.prebuilt_workload:  # nothing below clears away those of an earlier job of its name
            earlier = [each for each in owned if each not in own]
            await self.discard_all([each for each in earlier if each.metadata.name != job.prebuilt_workload])
        if job.elastic and await self._finish_old_slices(own):
            return None
        if job.prebuilt_workload:
            others = [each for each in own if each.metadata.name != job.prebuilt_workload]
            if others and not job.elastic and not await self._withdraw(job, others, others):
                return None
            return await self._prebuilt(job, pod_sets)
        if pod_sets is None:
            return next((each for each in own if not state.is_finished(each)), own[0] if own else None)
        if not job.elastic:
            return await self._only_workload(job, pod_sets, own, owned)
        await self.discard_all([each for each in owned if each not in own])
        unfinished = [each for each in own if not state.is_finished(each)]
        if all(slices.resized(each, pod_sets) for each in unfinished) and not _waits_edited(job, pod_sets, unfinished):
            return await self._current_slice(job, pod_sets, own)
        return await self._only_workload(job, pod_sets, unfinished, unfinished)

    async def _require_active_kind(self, job: Job, own: list[Workload]) -> None:
        """Raise `JobError` while the CRD lacks a field. A job that runs on its admission is left to run."""
        if (
            _running_on(job, own)
            or (inactive := await self._sync.caches.unwatched.why_inactive(self._sync.kind)) is None
        ):
            return
        if job.outcome is None:
            if inactive.can_suspend:
                await self._writer.stop(job, restorable(job, own), NO_MATCH, "Its kind is inactive")
            for workload in own:
                if workload.metadata.name == job.prebuilt_workload:
                    await self._sync.finish(workload, "OutOfSync", inactive.problem)
                elif not (job.active and state.is_admitted(workload)):
                    await self._sync.discard(workload)
            raise inactive.error()

    async def _check_size(self, job: Job, workload: Workload, pod_sets: tuple[PodSet, ...]) -> None:
        """Mark a Workload of Kueue or an earlier release, with the job's size if it runs on other pod sets."""
        keep = _running_on(job, [workload]) and not compose.is_equivalent(workload, job, pod_sets)
        mark = sizing.fingerprint(workload, pod_sets) if keep else sizing.CURRENT
        await self._store.patch(workload, {"metadata": {"annotations": {keys.POD_SETS: mark}}})

    async def _only_workload(
        self, job: Job, pod_sets: tuple[PodSet, ...], own: list[Workload], owned: list[Workload]
    ) -> Workload | None:
        match = next((each for each in own if not job.elastic and self._matches(each, job, pod_sets)), None)
        if match is not None:
            await self.discard_all([each for each in owned if each is not match])
            return await self._without_surplus(match, job, pod_sets)
        if len(own) == 1 and _must_outlast_edits(own[0]):
            return await self._sync.evict_for_edit(own[0])
        if job.suspended and own and not (state.is_reserved(own[0]) or state.is_finished(own[0])):
            await self._rewrite(own[0], job, pod_sets)
        elif await self._withdraw(job, own, owned) and not (job.active or job.on_hold or job.metadata.deleting):
            await self._factory.create(self._factory.compose(job, pod_sets))
        return None

    def _matches(self, workload: Workload, job: Job, pod_sets: tuple[PodSet, ...]) -> bool:
        """Whether the Workload stands for the job as it is, or holds all the quota that the job's edits need."""
        caches = self._sync.caches
        if edits.retakes_quota(workload, job, pod_sets):
            return False
        if compose.is_equivalent(workload, job, pod_sets):
            return True
        if dispatch_check(workload, caches) or (job.prebuilt_workload and job.suspended):
            return False  # an edit reaches a worker cluster only with a new dispatch
        return state.is_reserved(workload) and edits.covers(
            workload, job, pod_sets, costs_for(workload, caches, self._sync.config)
        )

    async def _without_surplus(self, workload: Workload, job: Job, pod_sets: tuple[PodSet, ...]) -> Workload:
        if job.elastic or state.is_finished(workload) or state.is_evicted(workload) or workload.metadata.deleting:
            return workload
        return await self._sync.give_back_surplus(job, pod_sets, workload)

    async def _withdraw(self, job: Job, own: list[Workload], owned: list[Workload]) -> bool:
        """Stop the job, and only then free its quota. Returns whether both had been done before."""
        if not await self._writer.stop(job, restorable(job, own), NO_MATCH, "No Workload matches it"):
            return False
        await self.discard_all(owned)
        return not own

    async def replace_finished(self, job: Job, workload: Workload) -> None:
        """Stop a job whose Workload is finished, and make way for a new one unless the job names its own."""
        if not await self._writer.stop(job, restorable(job, [workload]), NO_MATCH, "Its Workload has finished"):
            return
        if job.prebuilt_workload:
            await drop_finalizer(self._store, workload)
        else:
            await discard(self._store, workload)

    async def _withdraw_malformed(self, job: Job, own: list[Workload], owned: list[Workload]) -> None:
        """Free the quota of a job that cannot be read, even if it is too malformed to be stopped."""
        with contextlib.suppress(JobError):
            if not await self._writer.stop(job, restorable(job, own), NO_MATCH, "It is not understood"):
                return
        for workload in owned:
            if workload.metadata.name != job.prebuilt_workload:
                await self._sync.discard(workload)
            elif state.is_reserved(workload):
                await self._sync.finish(workload, "OutOfSync", "The job that names it is not understood")

    async def discard_all(self, workloads: list[Workload]) -> None:
        for workload in workloads:
            await self._sync.discard(workload)

    async def _rewrite(self, workload: Workload, job: Job, pod_sets: tuple[PodSet, ...]) -> None:
        spec = replace(self._factory.compose(job, pod_sets).spec, active=workload.spec.active)
        workload = await _forget_reclaimable(self._store, workload)
        try:
            await self._store.patch(workload, {"spec": merge_patch(*map(msgspec.to_builtins, (workload.spec, spec)))})
        except Invalid:
            await discard(self._store, workload)  # creating it anew then says what is wrong

    async def _prebuilt(self, job: Job, pod_sets: tuple[PodSet, ...] | None) -> Workload | None:
        workload = self._store.get(f"{job.metadata.namespace}/{job.prebuilt_workload}")
        owner = workload.metadata.controller if workload else None
        if workload is None or (owner.uid != job.metadata.uid if owner else _is_in_use(workload, job)):
            if pod_sets is not None:
                await self._writer.stop(job, None, NO_MATCH, "missing workload")
        elif owner is None:
            others = [each for each in workload.metadata.owner_references if each.uid != job.metadata.uid]
            owners = [*others, compose.owner_reference(self._sync.kind.resource, job.metadata)]
            labels, annotations = compose.uid_label(job.metadata), sizing.annotations_for(job)
            metadata = {"ownerReferences": owners, "labels": labels, "annotations": annotations}
            await self._store.patch(workload, {"metadata": metadata})
        elif (
            pod_sets is None
            or state.is_finished(workload)
            or (
                job.elastic and (state.replaced_key(workload) or is_dispatched(workload.metadata))
            )  # resized in two writes
        ):
            return workload
        elif self._matches(workload, job, pod_sets):
            return await self._without_surplus(workload, job, pod_sets)
        elif await self._writer.stop(job, workload, NO_MATCH, "Its prebuilt Workload does not match it"):
            await self._sync.finish(workload, "OutOfSync", "It does not match the job that names it")
        return None

    async def _finish_old_slices(self, own: list[Workload]) -> bool:
        """Leave one slice with quota and one that waits, at most. Returns whether there was more."""
        chain = slices.classify(own)
        for workload in chain.replaced:
            await self._sync.finish(workload, "WorkloadSliceReplaced", "A newer slice of its job took over")
        for workload in chain.stale:
            await self._sync.finish(workload, "OutOfSync", "Its job has a newer slice")
        for workload in own:
            if state.is_finished(workload):
                await drop_finalizer(self._store, workload)
        return bool(chain.replaced or chain.stale)

    async def _current_slice(self, job: Job, pod_sets: tuple[PodSet, ...], own: list[Workload]) -> Workload | None:
        """The slice that the job answers to. The unfinished ones must have the job's pod sets."""
        holder, waiting, *_ = slices.classify(own)
        if holder and (state.is_evicted(holder) or holder.metadata.deleting or is_stopped(job.metadata)):
            if waiting and not holder.spec.active and waiting.spec.active:
                await discard(self._store, waiting)  # or the job would start again under that
            return holder  # the job must stop before anything else happens
        if holder and waiting and giving_way.shrinks_to(holder):
            await discard(self._store, waiting)  # the pods are to come off the slice that holds their quota
            return None
        if await self._writer.shrink(job, holder):
            return None
        if holder and waiting and waiting.metadata.deleting:
            await drop_finalizer(self._store, waiting)
            return holder
        if holder and waiting and job.suspended and state.is_admitted(holder) and not holder.status.cluster_name:
            return holder  # it grew before it could start, and must not sit idle on the quota that it has
        current = waiting or holder
        sizes = slices.sized_for(holder, pod_sets, job.reclaimable_pods()) if holder and not waiting else pod_sets
        if current is None or (current is holder and slices.grows(current, sizes)):
            return await self._add_slice(job, pod_sets, holder, own)
        if (resized := slices.resized(current, sizes)) and resized != current.spec.pod_sets and not job.outcome:
            if current is waiting:
                current = await _forget_reclaimable(self._store, current)
            await self._ungater.resize(current, resized)
            return None
        return current

    async def _add_slice(
        self, job: Job, pod_sets: tuple[PodSet, ...], holder: Workload | None, own: list[Workload]
    ) -> Workload | None:
        if job.on_hold or job.metadata.deleting:
            return holder
        if holder is None and job.suspended and job.active:
            return None  # its pods name the old chain, so a new one would neither count them nor let them through
        composed = self._factory.compose(job, pod_sets)
        if used := next((each for each in own if each.metadata.name == composed.metadata.name), None):
            return holder or used  # this revision has had its slice, so only an edit of the job brings another
        await self._factory.create(slices.successor(composed, holder) if holder else composed)
        return None


def _waits_edited(job: Job, pod_sets: tuple[PodSet, ...], slices: list[Workload]) -> bool:
    """Whether an elastic job that has no quota was edited in more than its size."""
    waits = job.suspended and not job.active and len(slices) == 1 and not state.is_reserved(slices[0])
    return waits and compose.was_edited(slices[0], job, pod_sets)


def _is_in_use(workload: Workload, job: Job) -> bool:
    """Whether a Workload that no job controls pays for other pods: a group's, or the orphans of a deleted job."""
    meta = workload.metadata
    made_for_another = keys.GUARDED in meta.annotations and meta.labels.get(keys.JOB_UID) != job.metadata.uid
    return keys.IS_GROUP_WORKLOAD in meta.annotations or (made_for_another and not is_dispatched(meta))


async def _forget_reclaimable(store: Store[Workload], workload: Workload) -> Workload:
    """Clear the reclaimable pods of a waiting Workload before a resize, since they could cancel out the new size."""
    if not workload.status.reclaimable_pods:
        return workload
    return await store.patch(workload, {"status": {"reclaimablePods": None}}, subresource="status")


def _must_outlast_edits(workload: Workload) -> bool:
    """Whether a new Workload in this one's place would restart a time limit, or undo a deactivation."""
    return state.is_charged(workload) and (state.time_limit(workload) is not None or not workload.spec.active)


def _running_on(job: Job, own: list[Workload]) -> Workload | None:
    return None if job.suspended or job.stopping else next(filter(state.is_admitted, own), None)


def _checked_pod_sets(job: Job, own: list[Workload]) -> tuple[PodSet, ...] | None:
    """The job's pod sets, or None once it has finished. All that the rules read is read first, to fail early."""
    if job.outcome is not None:
        return None
    _ = job.suspended, job.stopping, job.active, job.pods_ready, job.on_hold, job.pod_priority_class
    _ = job.reclaimable_pods(), compose.time_limit(job), job.elastic and job.revision
    if job.pod_sets_fixed and (workload := _running_on(job, own)):
        return workload.spec.pod_sets
    return job.pod_sets()
