"""Which jobs are ours to queue: by namespace, by label, and by whether an owner of theirs is queued already."""

from typing import NamedTuple

from pykueue.api import keys, selectors
from pykueue.api.config import Configuration
from pykueue.api.meta import ObjectMeta, OwnerReference, Resource, Untyped
from pykueue.controller.caches import Caches
from pykueue.jobs import JobError
from pykueue.jobs.known import KNOWN_OWNERS
from pykueue.kube import Client

MAX_NESTING = 10
DEFAULT_NAME = "default"
"""A LocalQueue or WorkloadPriorityClass of this name applies to jobs that name none."""


class Ancestor(NamedTuple):
    reference: OwnerReference
    metadata: ObjectMeta


class Ownership:
    """Tells the webhooks and reconcilers whether a job is ours to queue. It remembers the kinds of owners."""

    def __init__(self, client: Client, caches: Caches, config: Configuration) -> None:
        self._client, self._caches, self._config = client, caches, config
        self._stores = {(kind.resource.group, kind.resource.kind): store for kind, store in caches.jobs.items()}
        self._known = {(resource.group, resource.kind): resource for resource in KNOWN_OWNERS}
        external = (name.split(".", 2) for name in config.integrations.external_frameworks)
        self._external = {(group, kind): version for kind, version, group in external}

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

    async def managed_ancestor(self, job: ObjectMeta) -> Ancestor | None:
        """The highest owner that is queued itself. Raises `JobError` for a chain that is broken or too long."""
        ancestor, current = None, job
        for _ in range(MAX_NESTING + 1):
            reference = current.controller
            if reference is None or (resource := await self._resource_of(reference)) is None:
                return ancestor
            current = await self._read(resource, job.namespace, reference)
            if current.uid != reference.uid:
                return ancestor
            if self.is_queued_kind(reference) and self.asks_to_queue(current):
                ancestor = Ancestor(reference, current)
        problem = f"its owners form a cycle or a chain of more than {MAX_NESTING}; shorten it"
        raise JobError(problem, field="metadata.ownerReferences", reason="JobNestingTooDeep")

    async def _resource_of(self, owner: OwnerReference) -> Resource | None:
        kind = owner.group, owner.kind
        if kind in self._stores:
            return self._stores[kind].resource
        if kind in self._external and kind not in self._known:
            self._known[kind] = await self._client.discover(owner.group, self._external[kind], owner.kind)
        return self._known.get(kind)

    async def _read(self, resource: Resource, namespace: str, owner: OwnerReference) -> ObjectMeta:
        key = f"{namespace}/{owner.name}"
        store = self._stores.get((owner.group, owner.kind))
        if store is not None and (cached := store.get(key)) is not None and cached.metadata.uid == owner.uid:
            return cached.metadata
        if (found := await self._client.find(resource, key)) is None:
            raise JobError(f"its owner {owner.kind} {owner.name} does not exist", field="metadata.ownerReferences")
        return Untyped.of(found).metadata
