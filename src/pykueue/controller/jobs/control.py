"""The writes that start and stop a job."""

from __future__ import annotations

from collections.abc import Sequence

from pykueue.api.meta import Untyped
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches
from pykueue.controller.events import Events
from pykueue.jobs import Edit, Job, JobKind
from pykueue.jobs.additions import additions_for
from pykueue.kube import Store, merge_patch


class Control:
    def __init__(self, kind: JobKind, caches: Caches, events: Events) -> None:
        self._kind, self._caches, self._events = kind, caches, events
        self._store: Store[Untyped] = caches.jobs[kind]

    async def start(self, job: Job, workload: Workload) -> None:
        assert workload.status.admission is not None
        after = await self._make(job.start(additions_for(workload, self._caches.flavors.get)))
        if after is not None and not after.suspended:
            self.announce(job, "Started", f"Admitted by clusterQueue {workload.status.admission.cluster_queue}")

    async def stop(self, job: Job, workload: Workload | None, why: str, *, reason: str = "Stopped") -> bool:
        """Take one step towards being stopped, with its templates as in `workload`. Returns whether none was left."""
        edits = job.stop(workload.spec.pod_sets if workload else ())
        await self._make(edits)
        if edits and not (job.suspended or job.stopping):
            self.announce(job, reason, why)
        return not edits

    async def delete(self, job: Job, why: str) -> None:
        await self._store.delete(job.object)
        self.announce(job, "Deleted", why)

    def announce(self, job: Job, reason: str, message: str, *, warning: bool = False) -> None:
        self._events.record(self._kind.resource, job.metadata, reason, message, warning=warning)

    async def _make(self, edits: Sequence[Edit]) -> Job | None:
        written = None
        for target, body, subresource in edits:
            written = await self._store.patch(target, merge_patch(target.body, body), subresource=subresource)
        return None if written is None else self._caches.view(self._kind, written)
