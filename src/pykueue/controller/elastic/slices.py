"""Pairing an elastic job with its slices: shrink in place, grow by a replacement, and finish what was replaced."""

from __future__ import annotations

from pykueue.api import state
from pykueue.api.workload import PodSet, Workload
from pykueue.controller.elastic.ungating import Ungating
from pykueue.controller.finalizers import drop_finalizer
from pykueue.controller.jobs.base import Drafting, forget_reclaimable
from pykueue.controller.jobs.table import Table
from pykueue.jobs import Job, slices
from pykueue.kube import Store


class Slices:
    def __init__(self, store: Store[Workload], table: Table, drafting: Drafting, ungating: Ungating) -> None:
        self._store, self._table, self._drafting, self._ungating = store, table, drafting, ungating

    async def tidy(self, own: list[Workload]) -> bool:
        """Leave one slice with quota and one that waits, at most. Returns whether there was more."""
        chain = slices.classify(own)
        for workload in chain.replaced:
            await self._table.finish(workload, "WorkloadSliceReplaced", "A newer slice of its job took over")
        for workload in chain.stale:
            await self._table.finish(workload, "OutOfSync", "Its job has a newer slice")
        for workload in own:
            if state.is_finished(workload):
                await drop_finalizer(self._store, workload)
        return bool(chain.replaced or chain.stale)

    async def workload_of(self, job: Job, pod_sets: tuple[PodSet, ...], own: list[Workload]) -> Workload | None:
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
            return await self._add(job, pod_sets, holder, own)
        if (resized := slices.resized(current, sizes)) and resized != current.spec.pod_sets and not job.outcome:
            if current is waiting:
                current = await forget_reclaimable(self._store, current)
            await self._ungating.resize(current, resized)
            return None
        return current

    async def _add(
        self, job: Job, pod_sets: tuple[PodSet, ...], holder: Workload | None, own: list[Workload]
    ) -> Workload | None:
        if job.on_hold or job.metadata.deleting:
            return holder
        if holder is None and job.suspended and job.active:
            return None  # its pods name the old chain, so a new one would neither count them nor let them through
        composed = self._drafting.compose(job, pod_sets)
        if used := next((each for each in own if each.metadata.name == composed.metadata.name), None):
            return holder or used  # this revision has had its slice, so only an edit of the job brings another
        await self._drafting.create(slices.successor(composed, holder) if holder else composed)
        return None
