"""What the reconcilers of all job kinds have in common: a queue of keys, what wakes each, and its Warnings."""

from __future__ import annotations

from abc import ABC, abstractmethod

from pykueue.api import keys
from pykueue.api.meta import ObjectMeta, Resource, Untyped
from pykueue.controller.jobs.sync import JobSync, WorkloadFactory
from pykueue.controller.unwatched import CRD_RECHECK
from pykueue.controller.workqueue import WorkQueue
from pykueue.jobs import Job, JobError
from pykueue.jobs.definitions import KIND_INACTIVE
from pykueue.kube import ApiError, NotFound, Store

WORKERS = 32
RECENT_VIEWS, LARGEST_KEPT = 48, 2**15
"""A job is reconciled at each step of its Workload, and a view that is kept remembers what it has read."""

Topic = tuple[str, str]
"""A kind of object, and which one."""
MISSING_OBJECT: Topic = ("missing", "")
"""A PriorityClass or ResourceFlavor came or went, which may be what a job with a Warning lacks."""

_Dependent = tuple[WorkQueue, str]


class Dependents:
    """An index from objects to the jobs that must be reconciled when they change.

    A job names what it depends on each time it is reconciled. A change then costs one look-up for all kinds.
    """

    def __init__(self) -> None:
        self._dependents: dict[Topic, dict[_Dependent, None]] = {}
        self._topics: dict[_Dependent, set[Topic]] = {}

    def add(self, topic: Topic, work: WorkQueue, key: str) -> None:
        self._dependents.setdefault(topic, {})[work, key] = None
        self._topics.setdefault((work, key), set()).add(topic)

    def forget(self, work: WorkQueue, key: str) -> None:
        for topic in self._topics.pop((work, key), ()):
            del self._dependents[topic][work, key]
            if not self._dependents[topic]:
                del self._dependents[topic]

    def wake(self, topic: Topic) -> None:
        for work, key in self._dependents.get(topic, ()):
            work.add(key)


class KindReconciler(ABC):
    """The base of one job kind's reconciler. It owns the work queue, and the Warning that each job was last given."""

    def __init__(self, sync: JobSync, dependents: Dependents) -> None:
        self._sync, self._dependents = sync, dependents
        self._kind, self._caches, self._writer, self._ownership = sync.kind, sync.caches, sync.writer, sync.ownership
        self._store, self._workloads = sync.caches.jobs[sync.kind], sync.caches.workloads
        self._factory = WorkloadFactory(sync.kind.resource, sync.caches, sync.config)
        self._warnings: dict[str, str] = {}
        self._views: dict[str, Job] = {}
        self.work = WorkQueue(
            sync.kind.resource.kind, self._attempt, sync.clock, workers=WORKERS, on_refusal=self._record_refusal
        )

    @abstractmethod
    async def run(self) -> None: ...

    @abstractmethod
    async def _reconcile(self, key: str) -> float | None:
        """Raises `JobError`."""

    def _subject(self, key: str) -> Untyped | None:
        """The object that gets the Warnings."""
        return self._store.get(key)

    async def _attempt(self, key: str) -> float | None:
        self._dependents.forget(self.work, key)
        if self._store.outline(key) is None:
            self._views.pop(key, None)
        try:
            again_at = await self._reconcile(key)
        except JobError as error:
            if self._warnings.get(key) != str(error) and (subject := self._subject(key)):
                self._writer.record(subject.metadata, error.reason, str(error), warning=True)
            self._warnings[key] = str(error)
            self._wake_on(MISSING_OBJECT, key)
            return self._sync.clock() + CRD_RECHECK if error.reason == KIND_INACTIVE else None
        self._warnings.pop(key, None)
        return again_at

    def _record_refusal(self, key: str, error: ApiError) -> None:
        if subject := self._subject(key):
            self._writer.record(subject.metadata, "WriteRefused", error.message, warning=True)

    def _wake_on(self, topic: Topic, key: str) -> None:
        self._dependents.add(topic, self.work, key)

    def _wake_on_labels(self, meta: ObjectMeta, key: str) -> None:
        self._wake_on(("Namespace", meta.namespace), key)
        if priority_class := meta.labels.get(keys.PRIORITY_CLASS):
            self._wake_on(("WorkloadPriorityClass", priority_class), key)

    def _view(self, obj: Untyped, key: str) -> Job:
        """A view that has `key` reconciled again when anything that it looks up changes."""

        def related(resource: Resource, name: str) -> Untyped | None:
            self._wake_on((resource.kind, name), key)
            return self._caches.related(resource, name)

        self._wake_on_labels(obj.metadata, key)
        if self._kind.reads or self._kind.snapshot_suffix or self._store.size(key) > LARGEST_KEPT:
            return self._kind.read(obj, related)
        if (view := self._views.pop(key, None)) is None or view.object is not obj:
            view = self._kind.read(obj, related)
        self._views[key] = view
        if len(self._views) > RECENT_VIEWS:
            del self._views[next(iter(self._views))]
        return view


async def read_live(store: Store[Untyped], key: str) -> Untyped | None:
    """The object as the API server has it, for when the cache may lag. One whose CRD has been removed is gone too."""
    try:
        return await store.refresh(key)
    except NotFound:
        return None
