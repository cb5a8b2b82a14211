"""The entry point of the job reconcilers."""

import asyncio
from collections.abc import Callable
from functools import partial

from pykueue.api import keys
from pykueue.api.clock import Clock
from pykueue.api.config import Configuration
from pykueue.api.meta import Resource, Untyped
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches, follow
from pykueue.controller.events import EventRecorder
from pykueue.controller.jobs.base import MISSING_OBJECT, Dependents
from pykueue.controller.jobs.pod_groups import PodGroupReconciler
from pykueue.controller.jobs.reconciler import JobReconciler
from pykueue.controller.jobs.serving import ServingReconciler
from pykueue.controller.jobs.sync import JobSync, JobWriter
from pykueue.controller.jobs.ungating import ElasticUngater
from pykueue.controller.ownership import Ownership
from pykueue.controller.remaining_pods import RemainingPods
from pykueue.controller.workloads import WorkloadReconciler
from pykueue.jobs.pods.serving import group_parent, type_name


class JobManager:
    """Owns the reconciler of every enabled job kind, and routes changes to them at one cost for any number of kinds."""

    def __init__(
        self,
        caches: Caches,
        ownership: Ownership,
        workloads: WorkloadReconciler,
        pods: RemainingPods,
        events: EventRecorder,
        has_stopped_remotely: Callable[[Workload], bool],
        config: Configuration,
        clock: Clock,
    ) -> None:
        self._caches, self._dependents = caches, Dependents()
        self.ungater = ElasticUngater(caches.admitted_pods, caches.workloads, clock, self._wake_owner)
        self._by_owner: dict[tuple[str, str], JobReconciler] = {}
        self._by_parent: dict[str, ServingReconciler] = {}
        self._groups: PodGroupReconciler | None = None
        pods.gone.connect(self.revisit)
        pods.progressed.connect(self.revisit)
        for kind in caches.jobs:
            resource, writer = kind.resource, JobWriter(kind, caches, events, clock)
            sync = JobSync(kind, writer, caches, workloads, pods, ownership, has_stopped_remotely, config, clock)
            if not kind.serving:
                self._by_owner[resource.group, resource.kind] = JobReconciler(sync, self._dependents, self.ungater)
            if parent := group_parent(kind):
                self._by_parent[type_name(resource)] = ServingReconciler(sync, self._dependents, parent)
            if kind.bare_pods:
                self._groups = PodGroupReconciler(sync, self._dependents)

    async def run(self) -> None:
        caches, wake = self._caches, self._dependents.wake
        follow(caches.workloads, self.revisit, outlines=True)
        follow(caches.namespaces, lambda each: wake(("Namespace", each.metadata.name)), lambda n: n.metadata.labels)
        follow(caches.workload_priorities, lambda each: wake(("WorkloadPriorityClass", each.metadata.name)), _exists)
        follow(caches.pod_priorities, lambda _: wake(MISSING_OBJECT), _exists)
        follow(caches.flavors, lambda _: wake(MISSING_OBJECT), _exists)
        for resource in {resource for kind in caches.jobs for resource in kind.reads}:
            follow(caches.untyped[resource], partial(self._read_changed, resource))
        async with asyncio.TaskGroup() as tasks:
            for part in (*self._by_owner.values(), *self._by_parent.values(), self._groups, self.ungater):
                if part is not None:
                    tasks.create_task(part.run())

    def _read_changed(self, resource: Resource, obj: Untyped) -> None:
        self._dependents.wake((resource.kind, obj.metadata.key))

    def revisit(self, workload: Workload) -> None:
        """Have the Workload's job looked at again."""
        meta = workload.metadata
        self._dependents.wake(("Workload", meta.key))
        if owner := meta.controller:
            self._dependents.wake(("owner", owner.uid))
            self._wake_owner(workload)
            self.ungater.slice_changed(workload)
        elif self._groups is not None and keys.IS_GROUP_WORKLOAD in meta.annotations:
            self._groups.work.add(meta.key)
            if parent := self._by_parent.get(meta.annotations.get(keys.JOB_OWNER_GVK, "")):
                parent.work.add(f"{meta.namespace}/{meta.annotations.get(keys.JOB_OWNER_NAME)}")

    def _wake_owner(self, workload: Workload) -> None:
        if (owner := workload.metadata.controller) and (reconciler := self._by_owner.get((owner.group, owner.kind))):
            reconciler.work.add(f"{workload.metadata.namespace}/{owner.name}")


def _exists(_: object) -> None:
    """A facet that never changes."""
