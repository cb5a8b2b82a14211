"""What every reconciler of jobs has: a queue of keys, the table, and one Warning for each trouble."""

from __future__ import annotations

from abc import ABC, abstractmethod

from pykueue.api import keys, state
from pykueue.api.meta import ObjectMeta, Resource, Untyped
from pykueue.api.workload import PodSet, Workload
from pykueue.controller.finalizers import discard
from pykueue.controller.jobs.context import Context
from pykueue.controller.jobs.control import Control
from pykueue.controller.jobs.priority import priority_of
from pykueue.controller.jobs.table import Table
from pykueue.controller.jobs.wakeups import REMEDY, Topic
from pykueue.controller.workqueue import WorkQueue
from pykueue.jobs import Job, JobError, JobKind, compose
from pykueue.kube import ApiError, Invalid, NotFound, Store

WORKERS = 32


class Drafting:
    """Making the Workloads of one kind."""

    def __init__(self, kind: JobKind, context: Context) -> None:
        self._kind, self._caches = kind, context.caches
        self._copied_labels = context.config.integrations.label_keys_to_copy

    def compose(self, job: Job, pod_sets: tuple[PodSet, ...]) -> Workload:
        priority = priority_of(job, pod_sets, self._caches)
        return compose.workload_for(self._kind.resource, job, pod_sets, priority, self._copied_labels)

    async def create(self, workload: Workload) -> None:
        store = self._caches.workloads
        if (namesake := store.get(workload.metadata.key)) and _is_cast_off(namesake, workload.metadata):
            await discard(store, namesake)
        try:
            await store.create(workload)
        except Invalid as error:
            raise JobError(f"its Workload was refused: {error.message}") from None


def _is_cast_off(existing: Workload, wanted: ObjectMeta) -> bool:
    """Whether it is this very job's Workload, finished because someone removed its owner reference."""
    uid = existing.metadata.labels.get(keys.JOB_UID)
    same_job = uid is not None and uid == wanted.labels.get(keys.JOB_UID)
    return same_job and not existing.metadata.owner_references and state.is_finished(existing)


class Reconciler(ABC):
    def __init__(self, kind: JobKind, context: Context) -> None:
        self._kind, self._context, self._caches = kind, context, context.caches
        self._store = context.caches.jobs[kind]
        self._control = Control(kind, context)
        self._table = Table(kind, self._control, context)
        self._drafting = Drafting(kind, context)
        self._troubles: dict[str, str] = {}
        """The Warning that each job was last given, so that it is not repeated."""
        self.work = WorkQueue(
            kind.resource.kind, self._attempt, context.clock, workers=WORKERS, on_refusal=self._announce_refusal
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
        self._context.wakeups.forget(self.work, key)
        try:
            again_at = await self._reconcile(key)
        except JobError as error:
            if self._troubles.get(key) != str(error) and (subject := self._subject(key)):
                self._control.announce(subject.metadata, error.reason, str(error), warning=True)
            self._troubles[key] = str(error)
            self._wake_on(REMEDY, key)
            return None
        self._troubles.pop(key, None)
        return again_at

    def _announce_refusal(self, key: str, error: ApiError) -> None:
        if subject := self._subject(key):
            self._control.announce(subject.metadata, "WriteRefused", error.message, warning=True)

    def _wake_on(self, topic: Topic, key: str) -> None:
        self._context.wakeups.on(topic, self.work, key)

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
        return self._kind.view(obj, related)


async def ask_server(store: Store[Untyped], key: str) -> Untyped | None:
    """For when the cache's silence is no proof. An object whose CRD has been removed is gone too."""
    try:
        return await store.refresh(key)
    except NotFound:
        return None


async def forget_reclaimable(store: Store[Workload], workload: Workload) -> Workload:
    """Before a waiting Workload is resized: they were counted from the old size, and could cancel out the new one."""
    if not workload.status.reclaimable_pods:
        return workload
    return await store.patch(workload, {"status": {"reclaimablePods": None}}, subresource="status")
