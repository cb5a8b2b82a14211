"""The admission and conversion webhooks: what each defaults and refuses, and their HTTP routes.

They write nothing, so every replica serves them. Conversions need no cache, so they work from the
moment that the port opens.
"""

from __future__ import annotations

import asyncio
import base64
import logging
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import msgspec
from aiohttp import web
from pyjsonpatch import generate_patch

from pykueue.api import keys
from pykueue.api.access import Caller
from pykueue.api.arrays import JobArray
from pykueue.api.clock import Clock
from pykueue.api.config import Configuration
from pykueue.api.meta import Json, Object, Untyped, Wire
from pykueue.api.paths import fields
from pykueue.api.v1beta1 import V1BETA1, ConversionError, convert
from pykueue.api.v1beta1.definitions import CONVERT_PATH
from pykueue.api.validation import Violation, validators
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches
from pykueue.controller.delegated_auth import DelegatedAuth
from pykueue.controller.endings import Endings
from pykueue.controller.ownership import Ownership
from pykueue.controller.webhooks.arrays import ArrayReviewer
from pykueue.controller.webhooks.dependencies import Binder
from pykueue.controller.webhooks.jobs import JobReviewer
from pykueue.controller.webhooks.resize import ResizeReviewer
from pykueue.controller.webhooks.review import Response, Review, Reviewer
from pykueue.controller.webhooks.submitters import Submitters
from pykueue.controller.webhooks.waiting import WaitingJobs
from pykueue.install.webhooks import GIVEN_A_FINALIZER, PROBE_ANSWER, PROBE_PATH, RESIZE_PATH, SUBMITTER_PATH, path_of
from pykueue.jobs import JobError
from pykueue.jobs.templates import copy_of, dig
from pykueue.kube import KubeError

log = logging.getLogger(__name__)

MAX_REVIEW_BYTES = 8 * 1024 * 1024
"""An old and a new object of the 3 MiB that the API server accepts, and room to spare."""
MAX_REPORTED = 20
_QUOTA = "spec.resourceGroups[].flavors[].resources[]"
_AMOUNTS = (f"{_QUOTA}.nominalQuota", f"{_QUOTA}.borrowingLimit", f"{_QUOTA}.lendingLimit", "spec.fairSharing.weight")


def reviewers(
    caches: Caches,
    ownership: Ownership,
    clock: Clock = time.time,
    config: Configuration | None = None,
    username: str = "",
) -> dict[str, Reviewer]:
    """The reviewer for each path that is served. `username` is the controller's own."""
    config = config or Configuration()
    submitters, waiting = Submitters(caches, ownership, config, username), WaitingJobs(caches, clock)
    found: dict[str, Reviewer] = {
        path_of("validate", kind.resource): partial(_validate, kind, check)
        for kind, check in validators(config.features).items()
    }
    found |= {path_of("mutate", kind.resource): _default for kind in GIVEN_A_FINALIZER}
    binder = Binder(caches.client, Endings(caches, config.namespace))
    arrays = ArrayReviewer(caches, ownership, submitters, binder, DelegatedAuth(caches.client))
    found[path_of("mutate", JobArray.resource)] = arrays.admit
    found[path_of("validate", JobArray.resource)] = arrays.validate
    found[path_of("mutate", Workload.resource)] = partial(_admit_workload, caches, submitters, waiting, binder)
    found[SUBMITTER_PATH] = submitters.admit
    found[RESIZE_PATH] = ResizeReviewer(caches, ownership, config).validate
    for kind in caches.jobs:
        reviewer = JobReviewer(kind, caches, ownership, submitters, waiting, binder)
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


async def _admit_workload(
    caches: Caches, submitters: Submitters, waiting: WaitingJobs, binder: Binder, review: Review
) -> Response:
    await caches.synced()
    body = copy_of(review.new)
    meta = msgspec.structs.replace(Untyped.of(review.new).metadata, namespace=review.namespace)
    await binder.bind(body, Workload.resource, meta, None, "")
    user, local_queue = await submitters.stamp(review, body), f"{review.namespace}/{dig(body, 'spec', 'queueName')}"
    return Response(changed=body, forbidden=await waiting.enter(body, user, local_queue, dry_run=review.dry_run))


class _Options(Wire, frozen=True):
    field_manager: str = ""


class _Request(Wire, frozen=True):
    uid: str
    namespace: str = ""
    object: Json | None = None
    old_object: Json | None = None
    user_info: Caller = Caller()
    options: _Options | None = None
    dry_run: bool = False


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
    asker = request.user_info, request.options.field_manager if request.options else "", request.dry_run
    try:
        answer = await reviewer(Review(request.namespace, request.object, request.old_object, *asker))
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
    if answer.forbidden:
        return _refusal(403, answer.forbidden)
    operations = generate_patch(request.object, answer.changed) if answer.changed else []
    if not operations:
        return {"allowed": True}
    patch = base64.b64encode(msgspec.json.encode(operations)).decode()
    return {"allowed": True, "patchType": "JSONPatch", "patch": patch, "warnings": answer.warnings}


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
