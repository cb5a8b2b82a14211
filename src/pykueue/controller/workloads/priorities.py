"""A new or changed WorkloadPriorityClass reaches every Workload of the class."""

from __future__ import annotations

from pykueue.api.clock import Clock
from pykueue.api.state import class_name
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches, follow
from pykueue.controller.workqueue import WorkQueue


async def spread_priorities(caches: Caches, clock: Clock) -> None:
    """Copy a class's value to its Workloads when the class changes. Until then, a priority set by hand stays."""

    async def reconcile(key: str) -> None:
        workload = caches.workloads.get(key)
        source = workload and caches.workload_priorities.get(class_name(workload))
        if workload and source and workload.spec.priority != source.value:
            await caches.workloads.patch(workload, {"spec": {"priority": source.value}})

    def class_changed(name: str) -> None:
        for workload in members[name]:
            work.add(workload.metadata.key)

    def workload_changed(old: Workload | None, new: Workload | None) -> None:
        # The class may have changed while the Workload of a job was on its way here.
        if new and new.metadata.owner_references and class_name(new) not in ("", old and class_name(old)):
            work.add(new.metadata.key)

    work = WorkQueue("Workload", reconcile, clock, workers=4)
    members = caches.workloads.index(lambda workload: filter(None, [class_name(workload)]))
    follow(caches.workload_priorities, lambda source: class_changed(source.metadata.name), lambda source: source.value)
    caches.workloads.subscribe(workload_changed)
    await work.run()
