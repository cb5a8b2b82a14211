"""Which Workload is a job's: find it, adopt it or make it, keep its spec current, and remove every other."""

from __future__ import annotations

import contextlib

import msgspec
from msgspec.structs import replace

from pykueue.api import state
from pykueue.api.workload import PodSet, Workload
from pykueue.controller.elastic.slices import Slices
from pykueue.controller.finalizers import discard
from pykueue.controller.jobs.base import Drafting, forget_reclaimable
from pykueue.controller.jobs.context import Context
from pykueue.controller.jobs.control import Control
from pykueue.controller.jobs.table import Table
from pykueue.jobs import Job, JobError, JobKind, compose, slices
from pykueue.jobs.job import is_dispatched
from pykueue.kube import Invalid, merge_patch

NO_MATCH = "NoMatchingWorkload"


class Pairing:
    def __init__(self, kind: JobKind, control: Control, table: Table, drafting: Drafting, context: Context) -> None:
        self._kind, self._control, self._table, self._drafting = kind, control, table, drafting
        self._store = context.caches.workloads
        self._slices = Slices(self._store, table, drafting, context.ungating)

    async def workload_of(self, job: Job, owned: list[Workload]) -> Workload | None:
        """None means that a step was taken towards having one, or that there is nothing to do for now."""
        own = [each for each in owned if each.metadata.controller and each.metadata.controller.uid == job.metadata.uid]
        try:
            pod_sets = _read_through(job)
        except JobError:
            await self._give_up(job, own, owned)
            raise
        if job.elastic and await self._slices.tidy(own):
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
        await self._discard([each for each in owned if each not in own])
        unfinished = [each for each in own if not state.is_finished(each)]
        if all(slices.resized(each, pod_sets) for each in unfinished):
            return await self._slices.workload_of(job, pod_sets, own)
        return await self._only_workload(job, pod_sets, unfinished, unfinished)

    async def _only_workload(
        self, job: Job, pod_sets: tuple[PodSet, ...], own: list[Workload], owned: list[Workload]
    ) -> Workload | None:
        match = next((each for each in own if compose.is_equivalent(each, job, pod_sets) and not job.elastic), None)
        if match is not None:
            await self._discard([each for each in owned if each is not match])
            return match
        if job.suspended and own and not (state.is_reserved(own[0]) or state.is_finished(own[0])):
            await self._rewrite(own[0], job, pod_sets)
        elif await self._withdraw(job, own, owned) and not (job.active or job.on_hold or job.metadata.deleting):
            await self._drafting.create(self._drafting.compose(job, pod_sets))
        return None

    async def _withdraw(self, job: Job, own: list[Workload], owned: list[Workload]) -> bool:
        """Stop the job, and only then free its quota. Returns whether both had been done before."""
        if not await self._control.stop(job, _restorable(job, own), NO_MATCH, "No Workload matches it"):
            return False
        await self._discard(owned)
        return not own

    async def _give_up(self, job: Job, own: list[Workload], owned: list[Workload]) -> None:
        """A job that we cannot interpret holds no quota, even if it is too odd to be stopped."""
        with contextlib.suppress(JobError):
            if not await self._control.stop(job, _restorable(job, own), NO_MATCH, "It is not understood"):
                return
        for workload in owned:
            if workload.metadata.name != job.prebuilt_workload:
                await discard(self._store, workload)
            elif state.is_reserved(workload):
                await self._table.finish(workload, "OutOfSync", "The job that names it is not understood")

    async def _discard(self, workloads: list[Workload]) -> None:
        for workload in workloads:
            await discard(self._store, workload)

    async def _rewrite(self, workload: Workload, job: Job, pod_sets: tuple[PodSet, ...]) -> None:
        spec = replace(self._drafting.compose(job, pod_sets).spec, active=workload.spec.active)
        workload = await forget_reclaimable(self._store, workload)
        try:
            await self._store.patch(workload, {"spec": merge_patch(*map(msgspec.to_builtins, (workload.spec, spec)))})
        except Invalid:
            await discard(self._store, workload)  # creating it anew then says what is wrong

    async def _prebuilt(self, job: Job, pod_sets: tuple[PodSet, ...] | None) -> Workload | None:
        workload = self._store.get(f"{job.metadata.namespace}/{job.prebuilt_workload}")
        owner = workload.metadata.controller if workload else None
        if workload is None or (owner is not None and owner.uid != job.metadata.uid):
            if pod_sets is not None:
                await self._control.stop(job, None, NO_MATCH, "missing workload")
        elif owner is None:
            others = [each for each in workload.metadata.owner_references if each.uid != job.metadata.uid]
            owners = [*others, compose.owner_reference(self._kind.resource, job.metadata)]
            labels = compose.uid_label(job.metadata)
            await self._store.patch(workload, {"metadata": {"ownerReferences": owners, "labels": labels}})
        elif (
            pod_sets is None
            or state.is_finished(workload)
            or (job.elastic and (state.replaced_key(workload) or is_dispatched(job.metadata)))  # resized in two writes
            or compose.is_equivalent(workload, job, pod_sets)
        ):
            return workload
        elif await self._control.stop(job, workload, NO_MATCH, "Its prebuilt Workload does not match it"):
            await self._table.finish(workload, "OutOfSync", "It does not match the job that names it")
        return None


def _restorable(job: Job, own: list[Workload]) -> Workload | None:
    """The Workload whose templates a stop goes back to. What differs in a job that never started is its user's edit."""
    return own[0] if len(own) == 1 and (not job.suspended or state.is_admitted(own[0])) else None


def _read_through(job: Job) -> tuple[PodSet, ...] | None:
    """Its pod sets, or None once it has finished. All that the table will ask is asked here first, to fail early."""
    if job.outcome is not None:
        return None
    _ = job.suspended, job.stopping, job.active, job.pods_ready, job.on_hold, job.pod_priority_class
    _ = job.reclaimable_pods(), compose.time_limit(job), job.elastic and job.revision
    return job.pod_sets()
