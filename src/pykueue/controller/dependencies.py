"""Telling jobs how their predecessors have ended.

A job, its Workloads and an array each note their predecessors in annotations, and each is told by itself. Until all
are, the predecessor has a finalizer, so that it cannot finish and vanish while no controller runs.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from pykueue.api import dependencies, keys, state
from pykueue.api.clock import Clock
from pykueue.api.dependencies import Ending, Predecessor
from pykueue.api.meta import ObjectMeta, Untyped
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches, follow
from pykueue.controller.endings import Endings, type_of
from pykueue.controller.finalizers import add_finalizer, drop_finalizer
from pykueue.controller.workqueue import WorkQueue, for_each
from pykueue.kube import Store
from pykueue.queueing import endings

WORKERS = 8
LAST_NEWS = 3.0
"""Seconds for which news of how a vanished job ended may still be on its way."""

_Successor = tuple[Store[Any], str]


class DependencyReconciler:
    """Reconciles each job that others wait for. It owns the index from such a job to those others."""

    def __init__(self, caches: Caches, endings: Endings, clock: Clock) -> None:
        self._client, self._workloads, self._endings, self._clock = caches.client, caches.workloads, endings, clock
        self._stores = {type_of(resource): store for resource, store in endings.stores.items()}
        self._successors: dict[str, dict[_Successor, None]] = {}
        """By the predecessor's `NAMESPACE/TYPE/NAME/UID`, which is also the key of the work."""
        self._missed_at: dict[str, float] = {}
        self._work = WorkQueue("predecessor", self._reconcile, clock, workers=WORKERS)

    async def run(self) -> None:
        stores: list[Store[Any]] = [*self._stores.values(), self._workloads]
        for store in stores:
            store.subscribe(partial(self._index, store))
            for each in store.outlines():
                self._index(store, None, each)
        for kind, store in self._stores.items():
            follow(store, partial(self._job_changed, kind), outlines=True)
        follow(self._workloads, self._workload_changed, outlines=True)
        await self._work.run()

    def _index(self, store: Store[Any], old: Untyped | Workload | None, new: Untyped | Workload | None) -> None:
        before, after = set(_awaited_by(old)), set(_awaited_by(new))
        for key in sorted(before ^ after):
            successor = store, (new or old or Workload()).metadata.key
            if key in after:
                self._successors.setdefault(key, {})[successor] = None
            else:
                del self._successors[key][successor]
                if not self._successors[key]:
                    del self._successors[key]
            self._work.add(key)

    def _job_changed(self, kind: str, job: Untyped) -> None:
        meta = job.metadata
        key = f"{meta.namespace}/{kind}/{meta.name}/{meta.uid}"
        if key in self._successors or keys.AWAITED in meta.finalizers:
            self._work.add(key)

    def _workload_changed(self, workload: Workload) -> None:
        for owner in workload.metadata.owner_references if self._successors else ():
            kind = f"{owner.kind.lower()}.{owner.group}".rstrip(".")
            if (key := f"{workload.metadata.namespace}/{kind}/{owner.name}/{owner.uid}") in self._successors:
                self._work.add(key)

    async def _reconcile(self, key: str) -> float | None:
        namespace, kind, name, uid = key.split("/", 3)
        if (store := self._stores.get(kind)) is None:
            return None  # until its kind is enabled again
        job = store.get(f"{namespace}/{name}")
        job = job if job and job.metadata.uid == uid else None
        if key not in self._successors:
            self._missed_at.pop(key, None)
        elif job is None:
            return await self._reconcile_missing(key, store, ObjectMeta(name, namespace, uid))
        elif ending := self._endings.of(store.resource, job):
            await self._tell(key, ending)
        elif not job.metadata.deleting:
            await add_finalizer(store, job, keys.AWAITED)
            return None
        if job is not None:
            await drop_finalizer(store, job, keys.AWAITED)
        return None

    async def _reconcile_missing(self, key: str, store: Store[Untyped], job: ObjectMeta) -> float | None:
        resource, now = store.resource, self._clock()
        if (live := await self._client.find(resource, job.key)) and live["metadata"]["uid"] == job.uid:
            return now + LAST_NEWS  # the watch has yet to bring it
        workloads = self._endings.workloads_of(resource, job)
        known = await self._endings.recall(job.namespace, f"{type_of(resource)}/{job.name}", job.uid)
        ending = known.ending if known and known.ending is not Ending.DELETED else endings.of_job(job, None, workloads)
        if ending is None:
            if any(map(state.is_charged, workloads)):
                return None  # its pods are still stopping
            if now < (until := self._missed_at.setdefault(key, now) + LAST_NEWS):
                return until
        await self._tell(key, ending or Ending.DELETED)
        return None

    async def _tell(self, key: str, ending: Ending) -> None:
        async def tell(successor: _Successor) -> None:
            store, name = successor
            if (obj := store.get(name)) is not None:
                meta = obj.metadata
                noted = [
                    each._replace(ending=ending) if each.ending is None and _key(meta, each) == key else each
                    for each in dependencies.predecessors(meta.annotations)
                ]
                if changes := dependencies.changes(meta.annotations, noted):
                    await store.patch(obj, {"metadata": {"annotations": changes}})

        await for_each(list(self._successors.get(key, ())), tell)


def _key(successor: ObjectMeta, predecessor: Predecessor) -> str:
    return f"{successor.namespace}/{predecessor.job}/{predecessor.uid}"


def _awaited_by(obj: Untyped | Workload | None) -> Iterator[str]:
    """The predecessors of which an object has yet to hear. A variant copies its parent's annotations."""
    if obj is None or not (noted := dependencies.predecessors(obj.metadata.annotations)):
        return
    if not (isinstance(obj, Workload) and (state.parent_key(obj) or state.is_finished(obj))):
        yield from (_key(obj.metadata, each) for each in noted if each.ending is None)
