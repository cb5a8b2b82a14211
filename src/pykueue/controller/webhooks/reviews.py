"""What each webhook does with an object: its defaults, and what it refuses."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

import msgspec

from pykueue.api import keys, state
from pykueue.api.clock import Clock
from pykueue.api.meta import Json, Object, ObjectMeta, Untyped
from pykueue.api.quotas import with_quotas_as_text
from pykueue.api.validation import VALIDATED, Violation
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches, queue_dispatches
from pykueue.controller.jobs.ownership import DEFAULT_NAME, Ownership
from pykueue.install.webhooks import GIVEN_A_FINALIZER, path_of
from pykueue.jobs import Job, JobKind, remote, rules
from pykueue.jobs.pods.stateful_set import STILL_SCALING_DOWN, StatefulSet
from pykueue.jobs.templates import add_gates, dig, put


class Review(NamedTuple):
    namespace: str
    new: Json
    old: Json | None


@dataclass(frozen=True, slots=True)
class Response:
    """What a webhook decides: the violations for which it refuses an object, or the object with its defaults."""

    violations: Sequence[Violation] = ()
    changed: Json | None = None


Reviewer = Callable[[Review], Awaitable[Response]]


def reviewers(caches: Caches, ownership: Ownership, clock: Clock = time.time) -> dict[str, Reviewer]:
    """The reviewer for each path that is served."""
    found: dict[str, Reviewer] = {path_of("validate", kind.resource): partial(_validate, kind) for kind in VALIDATED}
    found |= {path_of("mutate", kind.resource): _default for kind in GIVEN_A_FINALIZER}
    found[path_of("mutate", Workload.resource)] = partial(_admit_workload, caches, clock)
    for kind in caches.jobs:
        reviewer = _JobReviewer(kind, caches, ownership, clock)
        found[path_of("mutate", kind.resource)] = reviewer.admit
        found[path_of("validate", kind.resource)] = reviewer.validate
    return found


async def _validate(kind: type[Object], review: Review) -> Response:
    old = None if review.old is None else msgspec.convert(review.old, kind)
    return Response(VALIDATED[kind](msgspec.convert(review.new, kind), old))


async def _default(review: Review) -> Response:
    metadata = review.new.get("metadata", {})
    finalizers = list(dict.fromkeys([*metadata.get("finalizers", ()), keys.RESOURCE_IN_USE]))
    return Response(changed={**with_quotas_as_text(review.new), "metadata": {**metadata, "finalizers": finalizers}})


async def _admit_workload(caches: Caches, clock: Clock, review: Review) -> Response:
    await caches.synced()
    local_queue = f"{review.namespace}/{dig(review.new, 'spec', 'queueName')}"
    return Response(changed=_with_submission_time(review.new, local_queue, caches, clock))


def _with_submission_time(body: Json, local_queue: str, caches: Caches, clock: Clock) -> Json:
    """The object, with its submission time if its queue is ordered by that: a creationTimestamp has whole seconds."""
    policy = caches.local_policies.get(local_queue)
    if policy is None or policy.spec.order != "Submission":
        return body
    metadata = body.get("metadata", {})
    stamp = {keys.SUBMITTED_AT: datetime.fromtimestamp(clock(), UTC).isoformat(timespec="microseconds")}
    return {**body, "metadata": {**metadata, "annotations": (metadata.get("annotations") or {}) | stamp}}


@dataclass(frozen=True, slots=True)
class _JobReviewer:
    """The mutating and validating webhooks of one kind of job. It only reads the caches."""

    kind: JobKind
    caches: Caches
    ownership: Ownership
    clock: Clock

    async def admit(self, review: Review) -> Response:
        """Default a job. A new one is validated too, which saves the API server a second call."""
        await self.caches.synced()
        body = await self._defaulted(review)
        if review.old is not None:
            return Response(changed=body)
        job, claimed = self._view(body), await self.ownership.claims_unlabelled(review.namespace)
        return Response(rules.violations(job, None, has_default_queue=False, kind=self.kind, claimed=claimed), body)

    async def validate(self, review: Review) -> Response:
        await self.caches.synced()
        job, old = self._view(review.new), None if review.old is None else self._view(review.old)
        has_default_queue = await self.ownership.has_default_queue(review.namespace)
        claimed = await self.ownership.claims_unlabelled(review.namespace)
        found = rules.violations(job, old, has_default_queue=has_default_queue, kind=self.kind, claimed=claimed)
        return Response(found or ([STILL_SCALING_DOWN] if self._scales_up_too_soon(job, old) else []))

    def _view(self, body: Json) -> Job:
        return self.caches.view(self.kind, Untyped.of(body))

    async def _defaulted(self, review: Review) -> Json:
        job = self._view(review.new)
        if job.exempt or await self._is_unmanaged_pod(job, review.namespace):
            return review.new
        body = job.draft()
        # A default that came while a Deployment serves would be refused, and the user's own edit with it.
        if review.old is None or self._view(review.old).suspended:
            for label in await self._defaulted_labels(job.object, review.namespace):
                put(body, ("metadata", "labels", label), DEFAULT_NAME)
        job = self._view(body)
        meta = msgspec.structs.replace(job.metadata, namespace=review.namespace)
        waits = self._is_served(meta) or await self._must_wait(meta)
        body = _suspended_and_gated(job, suspend=waits)
        local_queue = f"{review.namespace}/{job.queue_name}"
        if waits and queue_dispatches(local_queue, self.caches):
            remote.set_managed_by(self.kind, body)
        return (
            _with_submission_time(body, local_queue, self.caches, self.clock) if waits and review.old is None else body
        )

    def _is_served(self, meta: ObjectMeta) -> bool:
        """Whether the object is a pod whose serving parent has decided for it."""
        return self.kind.bare_pods and keys.POD_SUSPENDING_PARENT in meta.annotations

    async def _is_unmanaged_pod(self, job: Job, namespace: str) -> bool:
        plain_pod = self.kind.bare_pods and not self._is_served(job.metadata)
        return plain_pod and not await self.ownership.covers_namespace(namespace)

    async def _defaulted_labels(self, job: Untyped, namespace: str) -> list[str]:
        labels = job.metadata.labels
        if self.ownership.is_queued_kind(job.metadata.controller) or self._is_served(job.metadata):
            return []
        wanted = []
        if not labels.get(keys.QUEUE_NAME) and await self.ownership.has_default_queue(namespace):
            wanted.append(keys.QUEUE_NAME)
        if not labels.get(keys.PRIORITY_CLASS) and self.caches.workload_priorities.get(DEFAULT_NAME):
            wanted.append(keys.PRIORITY_CLASS)
        if wanted and self.kind.bare_pods:
            meta = msgspec.structs.replace(job.metadata, namespace=namespace)
            return [] if await self.ownership.managed_ancestor(meta) else wanted
        return wanted

    async def _must_wait(self, meta: ObjectMeta) -> bool:
        if meta.deleting or not self.ownership.asks_to_queue(meta):
            return False
        if not meta.labels.get(keys.QUEUE_NAME) and not await self.ownership.covers_namespace(meta.namespace):
            return False
        return await self.ownership.managed_ancestor(meta) is None

    def _scales_up_too_soon(self, job: Job, old: Job | None) -> bool:
        """Whether a StatefulSet rises from 0 replicas before its Workload has given up the quota of the old size."""
        if not (isinstance(job, StatefulSet) and old is not None and old.on_hold and not job.on_hold):
            return False
        named = (self.caches.workloads.get(f"{job.metadata.namespace}/{name}") for name in job.workload_names(0))
        return any(each and each.spec.active and not state.is_on_hold(each) for each in named)


def _suspended_and_gated(job: Job, *, suspend: bool) -> Json:
    body = job.draft()
    if suspend:
        job.suspend(body)
    for template in job.templates_in(body) if job.elastic else ():
        add_gates(template, keys.ELASTIC_JOB)
    return body
