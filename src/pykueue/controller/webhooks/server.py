"""The admission and conversion webhooks: what each defaults and refuses, and their HTTP routes.

They change nothing and keep nothing, so every replica serves them. Conversions need no cache, so they work from the
moment that the port opens.
"""

from __future__ import annotations

import asyncio
import base64
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

import msgspec
from aiohttp import web
from pyjsonpatch import generate_patch

from pykueue.api import keys, state
from pykueue.api.clock import Clock
from pykueue.api.features import DEFAULT_FEATURES, Features
from pykueue.api.meta import Json, Object, ObjectMeta, Untyped, Wire
from pykueue.api.paths import fields
from pykueue.api.v1beta1 import V1BETA1, ConversionError, convert
from pykueue.api.v1beta1.definitions import CONVERT_PATH
from pykueue.api.validation import Violation, validators
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches, queue_dispatches
from pykueue.controller.jobs.ownership import DEFAULT_NAME, Ownership
from pykueue.install.webhooks import GIVEN_A_FINALIZER, PROBE_ANSWER, PROBE_PATH, path_of
from pykueue.jobs import Job, JobError, JobKind, remote, rules
from pykueue.jobs.pods.stateful_set import STILL_SCALING_DOWN, StatefulSet
from pykueue.jobs.templates import add_gates, dig, put
from pykueue.kube import KubeError

log = logging.getLogger(__name__)

MAX_REVIEW_BYTES = 8 * 1024 * 1024
"""An old and a new object of the 3 MiB that the API server accepts, and room to spare."""
MAX_REPORTED = 20
_QUOTA = "spec.resourceGroups[].flavors[].resources[]"
_AMOUNTS = (f"{_QUOTA}.nominalQuota", f"{_QUOTA}.borrowingLimit", f"{_QUOTA}.lendingLimit", "spec.fairSharing.weight")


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


def reviewers(
    caches: Caches, ownership: Ownership, clock: Clock = time.time, features: Features = DEFAULT_FEATURES
) -> dict[str, Reviewer]:
    """The reviewer for each path that is served."""
    found: dict[str, Reviewer] = {
        path_of("validate", kind.resource): partial(_validate, kind, check)
        for kind, check in validators(features).items()
    }
    found |= {path_of("mutate", kind.resource): _default for kind in GIVEN_A_FINALIZER}
    found[path_of("mutate", Workload.resource)] = partial(_admit_workload, caches, clock)
    for kind in caches.jobs:
        reviewer = _JobReviewer(kind, caches, ownership, clock)
        found[path_of("mutate", kind.resource)] = reviewer.admit
        found[path_of("validate", kind.resource)] = reviewer.validate
    return found


async def _validate(kind: type[Object], check: Callable[[Any, Any], list[Violation]], review: Review) -> Response:
    old = None if review.old is None else msgspec.convert(review.old, kind)
    return Response(check(msgspec.convert(review.new, kind), old))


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
        if waits and job.features.multikueue and queue_dispatches(local_queue, self.caches):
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
        has_default_class = self.kind.features.default_priority_class and self.caches.workload_priorities.get(
            DEFAULT_NAME
        )
        if has_default_class and not labels.get(keys.PRIORITY_CLASS):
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


class _Request(Wire, frozen=True):
    uid: str
    namespace: str = ""
    object: Json | None = None
    old_object: Json | None = None


class _AdmissionReview(Wire, frozen=True):
    request: _Request


_decode = msgspec.json.Decoder(_AdmissionReview).decode


def application(reviewers: Mapping[str, Reviewer]) -> web.Application:
    async def handle(http: web.Request) -> web.Response:
        try:
            request = _decode(await http.read())
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise web.HTTPBadRequest(text=f"not an AdmissionReview: {error}") from None
        if http.path == PROBE_PATH:
            response = _refusal(403, PROBE_ANSWER)
        else:
            response = await _respond(reviewers.get(http.path), request.request)
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        body = msgspec.json.encode({**review, "response": {"uid": request.request.uid, **response}})
        return web.Response(body=body, content_type="application/json")

    app = web.Application(client_max_size=MAX_REVIEW_BYTES)
    app.router.add_post(PROBE_PATH, handle)
    app.router.add_post(CONVERT_PATH, _Conversions().review)
    app.router.add_post("/{hook:(mutate|validate)-.+}", handle)
    return app


async def _respond(reviewer: Reviewer | None, request: _Request) -> Json:
    if reviewer is None or request.object is None:
        return {"allowed": True}  # a hook left behind for a kind that is not enabled must not block it
    try:
        answer = await reviewer(Review(request.namespace, request.object, request.old_object))
    except JobError as error:
        answer = Response([error.violation])
    except KubeError as error:
        return _refusal(503, f"pykueue could not look something up, so try again: {error}")
    except (msgspec.ValidationError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        # A mutating webhook sees objects before the API server has checked their shape.
        return _refusal(400, f"the object is malformed: {error}")
    if answer.violations:
        more = len(answer.violations) - MAX_REPORTED
        lines = [*map(str, answer.violations[:MAX_REPORTED]), *([f"and {more} more"] if more > 0 else [])]
        return _refusal(422, "\n".join(lines))
    operations = generate_patch(request.object, answer.changed) if answer.changed else []
    if not operations:
        return {"allowed": True}
    patch = base64.b64encode(msgspec.json.encode(operations)).decode()
    return {"allowed": True, "patchType": "JSONPatch", "patch": patch}


def _refusal(code: int, message: str) -> Json:
    return {"allowed": False, "status": {"code": code, "message": message}}


class _ConversionRequest(Wire, frozen=True):
    uid: str
    objects: list[Json]
    desired_api_version: str = msgspec.field(name="desiredAPIVersion")


class _ConversionReview(Wire, frozen=True):
    request: _ConversionRequest


_decode_conversion = msgspec.json.Decoder(_ConversionReview).decode


class _Conversions:
    """The conversion webhook. Anyone can send it megabytes, so it converts off the event loop, one review at a time."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()

    async def review(self, http: web.Request) -> web.Response:
        body = await http.read()
        async with self._lock:
            return web.Response(body=await asyncio.to_thread(_convert_review, body), content_type="application/json")


def _convert_review(body: bytes) -> bytes:
    try:
        request = _decode_conversion(body).request
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise web.HTTPBadRequest(text=f"not a ConversionReview: {error}") from None
    review = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview"}
    return msgspec.json.encode({**review, "response": {"uid": request.uid, **_conversion_response(request)}})


def _conversion_response(request: _ConversionRequest) -> Json:
    version = request.desired_api_version.rpartition("/")[2]
    try:
        converted = [_converted(obj, version) for obj in request.objects]
    except ConversionError as error:
        return {"result": {"status": "Failure", "message": str(error)}}
    except (AttributeError, LookupError, RecursionError, TypeError) as error:
        return {"result": {"status": "Failure", "message": f"the object is malformed: {error}"}}
    return {"result": {"status": "Success"}, "convertedObjects": converted}


def _converted(obj: Json, version: str) -> Json:
    """The object at `version`. Between v1 and v1beta2 nothing changes, whether or not v1beta1 is served."""
    converted = convert(obj, version)
    return with_quotas_as_text(converted) if V1BETA1 in (version, obj["apiVersion"].rpartition("/")[2]) else converted


def with_quotas_as_text(obj: Json) -> Json:
    """A copy whose quotas and weights are text, not numbers, which is what Kueue's clients expect."""
    copy: Json = msgspec.to_builtins(obj)
    for path in _AMOUNTS:
        for _, holder, name in fields(copy, path):
            if type(holder.get(name)) is int:
                holder[name] = str(holder[name])
    return copy
