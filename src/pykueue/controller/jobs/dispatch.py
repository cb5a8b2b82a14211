"""Every enabled kind's reconciler, and the routing of changes to them, at one cost for any number of kinds."""

from __future__ import annotations

import asyncio
from functools import partial

from pykueue.api import keys
from pykueue.api.clock import Clock
from pykueue.api.config import Configuration
from pykueue.api.meta import Resource, Untyped
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches, follow
from pykueue.controller.elastic.ungating import Ungating
from pykueue.controller.events import EventRecorder
from pykueue.controller.jobs.context import Context
from pykueue.controller.jobs.elsewhere import Elsewhere
from pykueue.controller.jobs.ownership import Ownership
from pykueue.controller.jobs.reconciler import JobReconciler
from pykueue.controller.jobs.wakeups import REMEDY, Wakeups
from pykueue.controller.pods.groups import GroupReconciler
from pykueue.controller.pods.parents import ParentReconciler
from pykueue.controller.workloads.reconciler import WorkloadReconciler
from pykueue.jobs.pods.serving import group_parent, type_name
from pykueue.kube import Client


class JobManager:
    def __init__(
        self,
        client: Client,
        caches: Caches,
        workloads: WorkloadReconciler,
        events: EventRecorder,
        config: Configuration,
        clock: Clock,
    ) -> None:
        self._caches, self._wakeups = caches, Wakeups()
        self.elsewhere = Elsewhere()
        self.ungating = Ungating(client, caches.workloads, clock, self._wake_owner)
        ownership = Ownership(client, caches, config)
        context = Context(
            caches, ownership, workloads, events, config, clock, self._wakeups, self.elsewhere, self.ungating
        )
        self._by_owner = {
            (kind.resource.group, kind.resource.kind): JobReconciler(kind, context)
            for kind in caches.jobs
            if not kind.serving
        }
        self._by_parent = {
            type_name(kind.resource): ParentReconciler(kind, parent, context)
            for kind in caches.jobs
            if (parent := group_parent(kind))
        }
        self._groups = next((GroupReconciler(kind, context) for kind in caches.jobs if kind.bare_pods), None)

    async def run(self) -> None:
        caches, wake = self._caches, self._wakeups.wake
        follow(caches.workloads, self.revisit)
        follow(caches.namespaces, lambda each: wake(("Namespace", each.metadata.name)), lambda n: n.metadata.labels)
        follow(caches.workload_priorities, lambda each: wake(("WorkloadPriorityClass", each.metadata.name)), _exists)
        follow(caches.pod_priorities, lambda _: wake(REMEDY), _exists)
        follow(caches.flavors, lambda _: wake(REMEDY), _exists)
        for resource in {resource for kind in caches.jobs for resource in kind.reads}:
            follow(caches.untyped[resource], partial(self._read_changed, resource))
        async with asyncio.TaskGroup() as tasks:
            for part in (*self._by_owner.values(), *self._by_parent.values(), self._groups, self.ungating):
                if part is not None:
                    tasks.create_task(part.run())

    def _read_changed(self, resource: Resource, obj: Untyped) -> None:
        self._wakeups.wake((resource.kind, obj.metadata.key))

    def revisit(self, workload: Workload) -> None:
        """Have the Workload's job looked at again."""
        meta = workload.metadata
        self._wakeups.wake(("Workload", meta.key))
        if owner := meta.controller:
            self._wakeups.wake(("owner", owner.uid))
            self._wake_owner(workload)
            self.ungating.slice_changed(workload)
        elif self._groups is not None and keys.IS_GROUP_WORKLOAD in meta.annotations:
            self._groups.work.add(meta.key)
            if parent := self._by_parent.get(meta.annotations.get(keys.JOB_OWNER_GVK, "")):
                parent.work.add(f"{meta.namespace}/{meta.annotations.get(keys.JOB_OWNER_NAME)}")

    def _wake_owner(self, workload: Workload) -> None:
        if (owner := workload.metadata.controller) and (reconciler := self._by_owner.get((owner.group, owner.kind))):
            reconciler.work.add(f"{workload.metadata.namespace}/{owner.name}")


def _exists(_: object) -> None:
    """A facet that never changes."""
