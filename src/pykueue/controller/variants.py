"""The I/O of concurrent admission, whose rules are in `pykueue.queueing.variants`."""

import math

from pykueue.api import keys, state
from pykueue.api.clock import Clock
from pykueue.api.features import Features
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches, follow, owner_key
from pykueue.controller.loop import SchedulerLoop
from pykueue.controller.workloads import WorkloadReconciler
from pykueue.controller.workqueue import WorkQueue
from pykueue.queueing.draft import Draft
from pykueue.queueing.variants import Create, Delete, Family, Patch

WORKERS = 8


def variants_of(parent: Workload, caches: Caches) -> list[Workload]:
    owned = caches.workloads_by_owner[owner_key(keys.GROUP, "Workload", parent.metadata.key)]
    return [each for each in owned if (owner := each.metadata.controller) and owner.uid == parent.metadata.uid]


class VariantReconciler:
    """Keeps each parent Workload in step with its variants. With the feature off, it only winds up those that exist."""

    def __init__(
        self, caches: Caches, loop: SchedulerLoop, workloads: WorkloadReconciler, features: Features, clock: Clock
    ) -> None:
        self._caches, self._loop, self._workloads, self._clock = caches, loop, workloads, clock
        self._enabled = features.concurrent_admission
        self._work = WorkQueue("Workload", self._reconcile, clock, workers=WORKERS)

    async def run(self) -> None:
        store = self._caches.workloads
        if self._enabled or any(state.is_parent(each) or state.parent_key(each) for each in store.outlines()):
            follow(store, lambda workload: self._work.add(state.parent_key(workload) or workload.metadata.key))
            self._loop.status_due.connect(lambda key, urgent: self._work.add(key))  # its queue may have changed
            await self._work.run()

    async def _reconcile(self, key: str) -> float | None:
        store = self._caches.workloads
        if (parent := store.get(key)) is None or state.parent_key(parent):
            return None
        variants, queue = variants_of(parent, self._caches), self._loop.assumed.preconditions.concurrent_queue(parent)
        if not (variants or queue or state.is_parent(parent)):
            return None
        family = Family(parent, variants, queue, self._clock())
        for write in family.writes():
            match write:
                case Create(variant):
                    await store.create({"metadata": variant.metadata, "spec": variant.spec})
                case Delete(variant):
                    await store.delete(variant)
                case Patch(workload, patch):
                    await store.patch(workload, patch)
                case Draft():
                    await self._workloads.write(write)
        return None if family.again_at == math.inf else family.again_at
