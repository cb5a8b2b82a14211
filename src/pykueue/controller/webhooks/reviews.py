"""What each webhook does with an object: its defaults, and what it refuses."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import msgspec

from pykueue.api import keys, validation
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Json, Object, Resource, Untyped
from pykueue.api.queues import ClusterQueue, Cohort
from pykueue.api.validation import Violation
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches
from pykueue.controller.jobs.ownership import DEFAULT_NAME, Ownership
from pykueue.jobs import JobError, JobKind, rules
from pykueue.jobs.templates import put

VALIDATED: dict[type[Object], Callable[[Any, Any], list[Violation]]] = {
    ClusterQueue: validation.validate_cluster_queue,
    Cohort: validation.validate_cohort,
    ResourceFlavor: validation.validate_resource_flavor,
    Workload: validation.validate_workload,
}
GIVEN_A_FINALIZER = (ClusterQueue, ResourceFlavor)


class Review(NamedTuple):
    namespace: str
    new: Json
    old: Json | None


@dataclass(frozen=True, slots=True)
class Answer:
    violations: Sequence[Violation] = ()
    changed: Json | None = None


Reviewer = Callable[[Review], Awaitable[Answer]]


def path_of(verb: str, resource: Resource) -> str:
    return f"/{verb}-{resource.group.replace('.', '-')}-{resource.version}-{resource.kind.lower()}"


def reviewers(caches: Caches, ownership: Ownership) -> dict[str, Reviewer]:
    """By the path that each is served at."""
    found: dict[str, Reviewer] = {path_of("validate", kind.resource): partial(_validate, kind) for kind in VALIDATED}
    found |= {path_of("mutate", kind.resource): _add_finalizer for kind in GIVEN_A_FINALIZER}
    for kind in caches.jobs:
        reviewer = _JobReviewer(kind, caches, ownership)
        found[path_of("mutate", kind.resource)] = reviewer.admit
        found[path_of("validate", kind.resource)] = reviewer.validate
    return found


async def _validate(kind: type[Object], review: Review) -> Answer:
    old = None if review.old is None else msgspec.convert(review.old, kind)
    return Answer(VALIDATED[kind](msgspec.convert(review.new, kind), old))


async def _add_finalizer(review: Review) -> Answer:
    metadata = review.new.get("metadata", {})
    finalizers = list(dict.fromkeys([*metadata.get("finalizers", ()), keys.RESOURCE_IN_USE]))
    return Answer(changed={**review.new, "metadata": {**metadata, "finalizers": finalizers}})


@dataclass(frozen=True, slots=True)
class _JobReviewer:
    kind: JobKind
    caches: Caches
    ownership: Ownership

    async def admit(self, review: Review) -> Answer:
        """Default a new job and validate it too, which saves the API server a second call."""
        await self.caches.synced()
        job = self.caches.view(self.kind, Untyped.of(review.new))
        body = job.draft()
        for label in await self._defaulted_labels(job.object, review.namespace):
            put(body, ("metadata", "labels", label), DEFAULT_NAME)
        job = self.caches.view(self.kind, Untyped.of(body))
        try:
            if await self._must_wait(job.object, review.namespace):
                job.suspend(body)
        except JobError as error:
            return Answer([error.violation])
        return Answer(rules.violations(job, None, has_default_queue=False), body)

    async def validate(self, review: Review) -> Answer:
        await self.caches.synced()
        job = self.caches.view(self.kind, Untyped.of(review.new))
        old = None if review.old is None else self.caches.view(self.kind, Untyped.of(review.old))
        has_default_queue = await self.ownership.has_default_queue(review.namespace)
        return Answer(rules.violations(job, old, has_default_queue=has_default_queue))

    async def _defaulted_labels(self, job: Untyped, namespace: str) -> list[str]:
        labels = job.metadata.labels
        if self.ownership.is_queued_kind(job.metadata.controller):
            return []
        wanted = []
        if not labels.get(keys.QUEUE_NAME) and await self.ownership.has_default_queue(namespace):
            wanted.append(keys.QUEUE_NAME)
        if not labels.get(keys.PRIORITY_CLASS) and self.caches.workload_priorities.get(DEFAULT_NAME):
            wanted.append(keys.PRIORITY_CLASS)
        return wanted

    async def _must_wait(self, job: Untyped, namespace: str) -> bool:
        meta, ownership = msgspec.structs.replace(job.metadata, namespace=namespace), self.ownership
        if meta.deleting or not ownership.asks_to_queue(meta):
            return False
        if not meta.labels.get(keys.QUEUE_NAME) and not await ownership.covers_namespace(namespace):
            return False
        return await ownership.managed_ancestor(meta) is None
