"""Matching a job with its Workload."""

from __future__ import annotations

import contextlib

import msgspec
from msgspec.structs import replace

from pykueue.api import state
from pykueue.api.workload import PodSet, Workload
from pykueue.controller.finalizers import discard, drop_finalizer
from pykueue.controller.jobs.factory import WorkloadFactory
from pykueue.controller.jobs.sync import NO_MATCH, JobSync
from pykueue.controller.jobs.ungating import ElasticUngater
from pykueue.jobs import Job, JobError, compose, slices
from pykueue.jobs.job import is_dispatched
from pykueue.kube import Invalid, Store, merge_patch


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
        try:
            pod_sets = _checked_pod_sets(job)
        except JobError:
            await self._withdraw_malformed(job, own, owned)
            raise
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
        if all(slices.resized(each, pod_sets) for each in unfinished):
            return await self._current_slice(job, pod_sets, own)
        return await self._only_workload(job, pod_sets, unfinished, unfinished)

    async def _only_workload(
        self, job: Job, pod_sets: tuple[PodSet, ...], own: list[Workload], owned: list[Workload]
    ) -> Workload | None:
        match = next((each for each in own if compose.is_equivalent(each, job, pod_sets) and not job.elastic), None)
        if match is not None:
            await self.discard_all([each for each in owned if each is not match])
            return match
        if job.suspended and own and not (state.is_reserved(own[0]) or state.is_finished(own[0])):
            await self._rewrite(own[0], job, pod_sets)
        elif await self._withdraw(job, own, owned) and not (job.active or job.on_hold or job.metadata.deleting):
            await self._factory.create(self._factory.compose(job, pod_sets))
        return None

    async def _withdraw(self, job: Job, own: list[Workload], owned: list[Workload]) -> bool:
        """Stop the job, and only then free its quota. Returns whether both had been done before."""
        if not await self._writer.stop(job, _restorable(job, own), NO_MATCH, "No Workload matches it"):
            return False
        await self.discard_all(owned)
        return not own

    async def _withdraw_malformed(self, job: Job, own: list[Workload], owned: list[Workload]) -> None:
        """Free the quota of a job that cannot be read, even if it is too malformed to be stopped."""
        with contextlib.suppress(JobError):
            if not await self._writer.stop(job, _restorable(job, own), NO_MATCH, "It is not understood"):
                return
        for workload in owned:
            if workload.metadata.name != job.prebuilt_workload:
                await discard(self._store, workload)
            elif state.is_reserved(workload):
                await self._sync.finish(workload, "OutOfSync", "The job that names it is not understood")

    async def discard_all(self, workloads: list[Workload]) -> None:
        for workload in workloads:
            await discard(self._store, workload)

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
        if workload is None or (owner is not None and owner.uid != job.metadata.uid):
            if pod_sets is not None:
                await self._writer.stop(job, None, NO_MATCH, "missing workload")
        elif owner is None:
            others = [each for each in workload.metadata.owner_references if each.uid != job.metadata.uid]
            owners = [*others, compose.owner_reference(self._sync.kind.resource, job.metadata)]
            labels = compose.uid_label(job.metadata)
            await self._store.patch(workload, {"metadata": {"ownerReferences": owners, "labels": labels}})
        elif (
            pod_sets is None
            or state.is_finished(workload)
            or (job.elastic and (state.replaced_key(workload) or is_dispatched(job.metadata)))  # resized in two writes
            or compose.is_equivalent(workload, job, pod_sets)
        ):
            return workload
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
        if holder and (state.is_evicted(holder) or holder.metadata.deleting):
            return holder  # the job must stop before anything else happens
        if holder and waiting and waiting.metadata.deleting:
            await drop_finalizer(self._store, waiting)
            return holder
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


async def _forget_reclaimable(store: Store[Workload], workload: Workload) -> Workload:
    """Clear the reclaimable pods of a waiting Workload before a resize, since they could cancel out the new size."""
    if not workload.status.reclaimable_pods:
        return workload
    return await store.patch(workload, {"status": {"reclaimablePods": None}}, subresource="status")


def _restorable(job: Job, own: list[Workload]) -> Workload | None:
    """The Workload whose templates a stop restores. A job that never started keeps its user's edits."""
    return own[0] if len(own) == 1 and (not job.suspended or state.is_admitted(own[0])) else None


def _checked_pod_sets(job: Job) -> tuple[PodSet, ...] | None:
    """The job's pod sets, or None once it has finished. All that the rules read is read first, to fail early."""
    if job.outcome is not None:
        return None
    _ = job.suspended, job.stopping, job.active, job.pods_ready, job.on_hold, job.pod_priority_class
    _ = job.reclaimable_pods(), compose.time_limit(job), job.elastic and job.revision
    return job.pod_sets()
