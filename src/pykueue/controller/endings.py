"""How jobs have ended, also those that are gone.

Each replica remembers the queued jobs that it has seen deleted. The leader saves them now and then, in one ConfigMap
for each namespace, so no job costs a write of its own. For a batch Job that came to its end while no controller
watched, there is the Event of Kubernetes' Job controller.
"""

import contextlib
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import msgspec

from pykueue.api import dependencies, keys
from pykueue.api.arrays import JobArray
from pykueue.api.clock import Clock
from pykueue.api.core import Namespace
from pykueue.api.dependencies import Ending
from pykueue.api.meta import Json, ObjectMeta, Resource, Untyped
from pykueue.api.resources import CONFIG_MAP, EVENT, JOB, POD
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches, owner_key
from pykueue.controller.signals import Signal
from pykueue.controller.workqueue import WorkQueue
from pykueue.jobs import JobError
from pykueue.jobs.batch import BATCH_JOB
from pykueue.jobs.compose import owner_reference
from pykueue.jobs.pods.pod import group_name
from pykueue.kube import Store
from pykueue.kube.requests import field_equals
from pykueue.queueing import endings

REMEMBERED = 1000
"""Deleted jobs, in each namespace."""
FIRST_SAVE, SAVE_EVERY = 2.0, 30.0
_PREFIX, _DATA_KEY = "pykueue-deleted-jobs-", "jobs"


class DeletedJob(NamedTuple):
    job: str
    """As kubectl prints it, such as `job.batch/prepare`."""
    uid: str
    ending: Ending


def type_of(resource: Resource) -> str:
    return f"{resource.kind.lower()}.{resource.group}".rstrip(".")


class Endings:
    """Tells how a job or an array has ended. It owns the list of those that this process has seen deleted."""

    def __init__(self, caches: Caches, own_namespace: str) -> None:
        self._client, self._caches, self._own_namespace = caches.client, caches, own_namespace
        self._kinds = {kind.resource: kind for kind in caches.jobs if not kind.serving}
        self.stores: dict[Resource, Store[Untyped]] = {each: caches.jobs[kind] for each, kind in self._kinds.items()}
        """Of every kind that can end."""
        if BATCH_JOB in caches.jobs:
            self.stores[JobArray.resource] = caches.arrays
        self._deleted: dict[str, dict[str, DeletedJob]] = {}
        """By namespace and UID, the oldest first."""
        self._noted = Signal[str]()
        for resource, store in self.stores.items():
            store.subscribe(partial(self._note_deletion, resource))
        caches.namespaces.subscribe(self._forget_namespace)

    def workloads_of(self, resource: Resource, job: ObjectMeta) -> list[Workload]:
        """The outlines of a job's Workloads. A pod's may be that of its group."""
        caches = self._caches
        found = caches.workloads_by_owner.keys(owner_key(resource.group, resource.kind, job.key))
        if resource == POD and (group := group_name(job)):
            found = [f"{job.namespace}/{group}"]
        outlines = filter(None, map(caches.workloads.outline, found))
        return [each for each in outlines if any(owner.uid == job.uid for owner in each.metadata.owner_references)]

    def of(self, resource: Resource, obj: Untyped) -> Ending | None:
        """The ending of an object that exists, or None while it may yet run. A pod of a group ends with the group."""
        if resource == JobArray.resource:
            return endings.of_array(msgspec.convert(obj.body, JobArray))
        workloads, outcome = self.workloads_of(resource, obj.metadata), None
        if not (workloads and resource == POD and group_name(obj.metadata)):
            with contextlib.suppress(JobError):
                outcome = self._caches.view(self._kinds[resource], obj).outcome
        return endings.of_job(obj.metadata, outcome, workloads)

    async def recall(self, namespace: str, job: str, uid: str = "") -> DeletedJob | None:
        """What is known of a job that is gone: the one with this UID, or else the last of its name."""

        def last(known: Iterable[DeletedJob]) -> DeletedJob | None:
            return next((each for each in reversed([*known]) if each.job == job and uid in ("", each.uid)), None)

        found = last(self._deleted.get(namespace, {}).values())
        if found is None or found.ending is Ending.DELETED:
            stored = last(self._entries(namespace, await self._client.find(CONFIG_MAP, self._key(namespace))))
            # A later job of the name may have come and gone unseen, and a cache may miss a job's last state.
            reported = await self._reported(namespace, job, uid := found.uid if found else uid)
            found = reported or found
            if stored and (found is None or (found.uid == stored.uid and found.ending is Ending.DELETED)):
                return stored
        return found

    async def keep_saved(self, clock: Clock) -> None:
        """Save the deleted jobs as the leader, until cancelled."""
        due: set[str] = set()
        saved_at: dict[str, float] = {}

        def noted(namespace: str) -> None:
            if namespace not in due:
                due.add(namespace)
                work.add_after(namespace, max(FIRST_SAVE, saved_at.pop(namespace, 0) + SAVE_EVERY - clock()))

        async def save(namespace: str) -> None:
            due.discard(namespace)
            saved_at[namespace] = clock()
            await self._save(namespace)

        work = WorkQueue("deleted jobs", save, clock, workers=1)
        self._noted.connect(noted)
        await work.run()

    def _note_deletion(self, resource: Resource, old: Untyped | None, new: Untyped | None) -> None:
        if old is None or new is not None or not self._is_worth_noting(resource, old.metadata):
            return
        meta = old.metadata
        known = self._deleted.setdefault(meta.namespace, {})
        ending = self.of(resource, old) or Ending.DELETED
        known[meta.uid] = DeletedJob(f"{type_of(resource)}/{meta.name}", meta.uid, ending)
        if len(known) > REMEMBERED:
            del known[next(iter(known))]
        self._noted.emit(meta.namespace)

    def _is_worth_noting(self, resource: Resource, job: ObjectMeta) -> bool:
        """Whether a job was queued in its own right. Points and served pods would crowd out the rest."""
        if keys.ARRAY in job.labels or keys.POD_SUSPENDING_PARENT in job.annotations:
            return False
        return keys.QUEUE_NAME in job.labels or resource == JobArray.resource or bool(self.workloads_of(resource, job))

    def _forget_namespace(self, old: Namespace | None, new: Namespace | None) -> None:
        if old is not None and new is None:
            self._deleted.pop(old.metadata.name, None)

    async def _reported(self, namespace: str, job: str, uid: str) -> DeletedJob | None:
        """The last ending that Kubernetes has reported for a batch Job of this name."""
        kind, _, name = job.partition("/")
        if kind != type_of(JOB):
            return None
        about = f"involvedObject.kind={JOB.kind},{field_equals('involvedObject.name', name)}"
        events = await self._client.list(EVENT, namespace, field_selector=about)
        events = [each for each in events if each["involvedObject"].get("name") == name]
        events.sort(key=lambda each: (each.get("lastTimestamp") or "", int(each["metadata"]["resourceVersion"])))
        uid = uid or (events[-1]["involvedObject"].get("uid", "") if events else "")
        own = (each for each in events if each["involvedObject"].get("uid") == uid)
        return DeletedJob(job, uid, next(filter(None, map(endings.of_event, own)), Ending.DELETED)) if events else None

    def _key(self, namespace: str) -> str:
        return f"{self._own_namespace}/{_PREFIX}{namespace}"

    def _entries(self, namespace: str, stored: Json | None) -> list[DeletedJob]:
        """The jobs in a ConfigMap, unless it is of an earlier namespace of this name."""
        owner, found = self._caches.namespaces.get(namespace), Untyped.of(stored or {})
        if owner is None or all(each.uid != owner.metadata.uid for each in found.metadata.owner_references):
            return []
        lines = map(str.split, (found.body.get("data") or {}).get(_DATA_KEY, "").splitlines())
        known = {each.value: each for each in Ending}
        return [DeletedJob(line[0], line[1], known[line[2]]) for line in lines if len(line) == 3 and line[2] in known]

    async def _save(self, namespace: str) -> None:
        if (owner := self._caches.namespaces.get(namespace)) is None or owner.metadata.deleting:
            return
        stored = await self._client.find(CONFIG_MAP, self._key(namespace))
        seen = self._deleted.get(namespace, {})
        entries = [*(each for each in self._entries(namespace, stored) if each.uid not in seen), *seen.values()]
        needed = self._named_by_serving_kinds(namespace)
        entries = [*(each for each in entries[:-REMEMBERED] if each.uid in needed), *entries[-REMEMBERED:]]
        owners = [owner_reference(Namespace.resource, owner.metadata, controller=False)]  # so that it goes with that
        metadata = {"name": _PREFIX + namespace, "namespace": self._own_namespace, "ownerReferences": owners}
        body = {"metadata": metadata, "data": {_DATA_KEY: "\n".join(map(" ".join, entries))}}
        if stored is None:
            await self._client.create(CONFIG_MAP, body)
        else:
            metadata["resourceVersion"] = stored["metadata"]["resourceVersion"]
            await self._client.patch(CONFIG_MAP, self._key(namespace), body)

    def _named_by_serving_kinds(self, namespace: str) -> set[str]:
        """The UIDs that Deployments and their like wait for. Each of their new pods asks again."""
        stores = (store for kind, store in self._caches.jobs.items() if kind.serving)
        parents = (each.metadata for store in stores for each in store.outlines())
        nearby = (each.annotations for each in parents if each.namespace == namespace)
        return {each.uid for annotations in nearby for each in dependencies.predecessors(annotations)}
