"""Which jobs are ours to queue: by namespace, by label, and by whether an owner of theirs is queued already."""

import contextlib
from collections.abc import AsyncIterator
from typing import NamedTuple

from msgspec.structs import replace

from pykueue.api import keys, selectors, state
from pykueue.api.access import Access, Caller
from pykueue.api.config import Configuration
from pykueue.api.meta import ObjectMeta, OwnerReference, Resource, Untyped
from pykueue.api.resources import CRON_JOB, JOB, POD
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches
from pykueue.controller.delegated_auth import DelegatedAuth
from pykueue.jobs import JobError
from pykueue.jobs.known import KNOWN_OWNERS
from pykueue.kube import Client, Forbidden

MAX_NESTING = 10
_MAX_REMEMBERED = 8192
_CHILDREN = {
    ("", "Pod"): ("StatefulSet",),
    ("batch", "Job"): (),
    ("apps", "Deployment"): ("ReplicaSet",),
    ("apps", "ReplicaSet"): (),
    ("apps", "StatefulSet"): (),
}
"""What Kubernetes' own kinds make besides pods."""
_BUILT_IN = {(resource.group, resource.kind): resource for resource in KNOWN_OWNERS}
DEFAULT_NAME = "default"
"""A LocalQueue or WorkloadPriorityClass of this name applies to jobs that name none."""


def can_cover(owner: Resource, child: Resource) -> bool:
    """Whether an owner of one kind can pass its quota on to a child of another.

    A pod passes on its own owner's: a Spark driver to its executors, and the leader of a LeaderWorkerSet to the
    StatefulSet of its workers.
    """
    children = _CHILDREN.get((owner.group, owner.kind))
    return child == POD or children is None or child.kind in children


def job_uid(workload: Workload) -> str:
    owner = workload.metadata.controller
    return owner.uid if owner else workload.metadata.labels.get(keys.JOB_UID, "")


class Ancestor(NamedTuple):
    reference: OwnerReference
    metadata: ObjectMeta


class Ownership:
    """Tells the webhooks and reconcilers whether a job is ours to queue. It remembers the kinds of owners."""

    def __init__(self, client: Client, caches: Caches, config: Configuration) -> None:
        self._client, self._caches, self._config = client, caches, config
        self._stores = {(kind.resource.group, kind.resource.kind): store for kind, store in caches.jobs.items()}
        self._known, self._auth = dict(_BUILT_IN), DelegatedAuth(client)
        external = (name.split(".", 2) for name in config.integrations.external_frameworks)
        self._external = {(group, kind): version for kind, version, group in external}
        self._descent: dict[tuple[str, str], bool] = {}

    async def covers_namespace(self, name: str) -> bool:
        namespace = self._caches.namespaces.get(name) or await self._caches.namespaces.refresh(name)
        selector = self._config.managed_jobs_namespace_selector
        return namespace is not None and selectors.matches(selector, namespace.metadata.labels)

    async def has_default_queue(self, namespace: str) -> bool:
        exists = self._caches.local_queues.get(f"{namespace}/{DEFAULT_NAME}") is not None
        return exists and await self.covers_namespace(namespace)

    async def claims_unlabelled(self, namespace: str) -> bool:
        return self._config.manage_jobs_without_queue_name and await self.covers_namespace(namespace)

    def asks_to_queue(self, job: ObjectMeta) -> bool:
        return bool(job.labels.get(keys.QUEUE_NAME)) or self._config.manage_jobs_without_queue_name

    async def is_queued(self, job: ObjectMeta) -> bool:
        return self.asks_to_queue(job) and await self.covers_namespace(job.namespace)

    def is_queued_kind(self, owner: OwnerReference | None) -> bool:
        """Whether jobs of the owner's kind are queued, by us or by a controller of their own."""
        return owner is not None and (
            (owner.group, owner.kind) in self._stores or (owner.group, owner.kind) in self._external
        )

    async def managed_ancestor(self, job: ObjectMeta, kind: Resource) -> Ancestor | None:
        """The highest owner that is queued itself, and whose pod sets cover the job.

        Raises `JobError` for a chain that is broken or too long.
        """
        ancestor, current = None, job
        for _ in range(MAX_NESTING + 1):
            reference = current.controller
            if reference is None or (resource := await self._resource_of(reference)) is None:
                return ancestor
            if not can_cover(resource, kind) or (resource == JOB and current is not job):  # or by way of its pod
                return ancestor
            owner = await self._read(resource, job.namespace, reference)
            current, kind = owner.metadata, resource
            if current.uid != reference.uid or self._is_exempt(resource, owner):
                return ancestor
            if resource != POD and self.is_queued_kind(reference) and self.asks_to_queue(current):
                ancestor = Ancestor(reference, current)
        problem = f"its owners form a cycle or a chain of more than {MAX_NESTING}; shorten it"
        raise JobError(problem, field="metadata.ownerReferences", reason="JobNestingTooDeep")

    async def require_owner(self, job: ObjectMeta) -> None:
        """Raise `JobError` if the job names a controller of a known kind that does not exist."""
        if job.controller and (resource := await self._resource_of(job.controller)):
            await self._read(resource, job.namespace, job.controller)

    async def may_be_covered(self, job: ObjectMeta, kind: Resource) -> bool:
        """Whether the job's owner has pod sets that can hold the pods of such a child."""
        if job.controller is None or (resource := await self._resource_of(job.controller)) is None:
            return True
        if not can_cover(resource, kind):
            return False
        with contextlib.suppress(JobError):
            return not self._is_exempt(resource, await self._read(resource, job.namespace, job.controller))
        return True

    async def is_operator(self, author: Caller, job: ObjectMeta) -> bool:
        """Whether the author speaks for the job's owner, as shown by the right to write that one's status.

        A kind that is not built in may have no status, so any author counts as its operator.
        """
        resource = await self._resource_of(job.controller) if job.controller else None
        if resource is None or (resource.group, resource.kind) not in _BUILT_IN:
            return True
        return await self.writes_status(author, resource, job.namespace)

    async def writes_status(self, author: Caller, resource: Resource, namespace: str) -> bool:
        update = Access("update", "", resource.group, resource.version, resource.plural, "status", namespace)
        return await self._auth.allows(author, update) or await self._auth.allows(author, replace(update, verb="patch"))

    async def submitter_of_owner(self, author: Caller, job: ObjectMeta) -> str:
        """The submitter of the job's owner, if the author may write that one's status as its operator does; else ""."""
        if (owner := job.controller) is None:
            return ""
        is_cron_job = (owner.group, owner.kind) == (CRON_JOB.group, CRON_JOB.kind)
        resource = CRON_JOB if is_cron_job else await self._resource_of(owner)
        with contextlib.suppress(JobError, Forbidden):  # it is gone, or our role is older than this process
            meta = (await self._read(resource, job.namespace, owner)).metadata if resource else ObjectMeta()
            user = state.submitter(meta) if meta.uid == owner.uid else ""
            if resource and user and await self.writes_status(author, resource, job.namespace):
                return user
        return ""

    async def queue_of_owner(self, job: ObjectMeta) -> str:
        """The LocalQueue of the job's highest queued owner, or of the pod or Job that made it; "" if there is none."""
        queue = ""
        async for _, owner in self._owners(job.namespace, job.controller):
            if owner is not None:
                queue = owner.labels.get(keys.QUEUE_NAME) or owner.labels.get(keys.LOCAL_QUEUE_NAME) or queue
        return queue

    async def descends_from(self, owner: OwnerReference, workload: Workload) -> bool:
        """Whether `owner` is the Workload's job, or belongs to that.

        A chain of owners that cannot be followed to its end counts as the job's, unless it has another of that kind.
        """
        namespace, job, uid = workload.metadata.namespace, workload.metadata.controller, job_uid(workload)
        if owner.uid == uid:
            return True
        if (known := self._descent.get((owner.uid, uid))) is None:
            chain = [link async for link in self._owners(namespace, owner)]
            of_another = job is not None and any(each.kind == job.kind for each, _ in chain)
            known = any(each.uid == uid or (meta is None and not of_another) for each, meta in chain)
            if len(self._descent) >= _MAX_REMEMBERED:
                self._descent.clear()
            self._descent[owner.uid, uid] = known
        return known

    def cached(self, namespace: str, owner: OwnerReference) -> Untyped | None:
        """The owner, if it exists and is of a kind that we queue."""
        store = self._stores.get((owner.group, owner.kind))
        found = store.get(f"{namespace}/{owner.name}") if store else None
        return found if found and found.metadata.uid == owner.uid else None

    async def _owners(
        self, namespace: str, reference: OwnerReference | None
    ) -> AsyncIterator[tuple[OwnerReference, ObjectMeta | None]]:
        """The chain of controlling owners, upwards. It ends with None at one that is gone or of an unknown kind."""
        for _ in range(MAX_NESTING + 1):
            if reference is None:
                return
            resource, found = await self._resource_of(reference), None
            with contextlib.suppress(JobError):
                found = (await self._read(resource, namespace, reference)).metadata if resource else None
            found = found if found and found.uid == reference.uid else None
            yield reference, found
            reference = found.controller if found else None

    def _is_exempt(self, resource: Resource, owner: Untyped) -> bool:
        kinds = (kind for kind in self._caches.jobs if kind.resource == resource != POD)
        return any(self._caches.view(kind, owner).exempt for kind in kinds)

    async def _resource_of(self, owner: OwnerReference) -> Resource | None:
        kind = owner.group, owner.kind
        if kind in self._stores:
            return self._stores[kind].resource
        if kind in self._external and kind not in self._known:
            self._known[kind] = await self._client.discover(owner.group, self._external[kind], owner.kind)
        return self._known.get(kind)

    async def _read(self, resource: Resource, namespace: str, owner: OwnerReference) -> Untyped:
        key = f"{namespace}/{owner.name}"
        if cached := self.cached(namespace, owner):
            return cached
        if (found := await self._client.find(resource, key)) is None:
            raise JobError(f"its owner {owner.kind} {owner.name} does not exist", field="metadata.ownerReferences")
        return Untyped.of(found)
