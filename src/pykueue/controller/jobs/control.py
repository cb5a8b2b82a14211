"""The writes that start and stop a job."""

from __future__ import annotations

from collections.abc import Sequence

from pykueue.api.clock import as_datetime
from pykueue.api.meta import ObjectMeta, Untyped
from pykueue.api.workload import Workload
from pykueue.controller.jobs.batches import for_each
from pykueue.controller.jobs.context import Context
from pykueue.jobs import ConflictingAddition, Edit, Job, JobError, JobKind
from pykueue.jobs.additions import additions_for
from pykueue.jobs.job import Cause
from pykueue.kube import Store, merge_patch


class Control:
    def __init__(self, kind: JobKind, context: Context) -> None:
        self._kind, self._caches, self._events, self._clock = kind, context.caches, context.events, context.clock
        self._store: Store[Untyped] = context.caches.jobs[kind]

    async def start(self, job: Job, workload: Workload) -> None:
        """Take one step towards running. Raises `ConflictingAddition`."""
        assert workload.status.admission is not None
        additions = additions_for(workload, self._caches.flavors.get)
        try:
            edits = job.start(additions)
        except JobError as error:
            self.announce(job.metadata, error.reason, str(error), warning=True)
            raise ConflictingAddition(str(error)) from None
        await self.make(edits)
        after = self._store.get(edits[0].target.metadata.key) if edits else None
        if after is not None and not self._caches.view(self._kind, after).suspended:
            message = f"Admitted by clusterQueue {workload.status.admission.cluster_queue}"
            self.announce(after.metadata, "Started", message)

    async def stop(self, job: Job, workload: Workload | None, cause: str, why: str, *, reason: str = "Stopped") -> bool:
        """Take one step towards being stopped, with its templates as in `workload`. Returns whether none was left."""
        warnings = job.mark_for_termination(Cause(cause, why, as_datetime(self._clock())))
        edits = warnings or job.stop(workload.spec.pod_sets if workload else ())
        await self.make(edits)
        if warnings or (edits and not (job.suspended or job.stopping)):
            self.announce(edits[0].target.metadata, reason, why)
        return not edits

    async def delete(self, job: Job, why: str) -> None:
        await self.make([Edit(obj, {}) for obj in job.objects if not obj.metadata.deleting])
        self.announce(job.metadata, "Deleted", why)

    def announce(self, on: ObjectMeta, reason: str, message: str, *, warning: bool = False) -> None:
        self._events.record(self._kind.resource, on, reason, message, warning=warning)

    async def make(self, edits: Sequence[Edit]) -> None:
        await for_each(edits, self._make)

    async def _make(self, edit: Edit) -> None:
        target, body, subresource = edit
        if body:
            await self._store.patch(target, merge_patch(target.body, body), subresource=subresource)
        else:
            await self._store.delete(target)
