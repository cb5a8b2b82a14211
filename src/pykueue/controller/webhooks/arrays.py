"""The webhooks of JobArrays. The controller makes an array's Jobs with its own rights, so here the author's count."""

from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from pykueue.api import dependencies, keys
from pykueue.api.access import Access
from pykueue.api.arrays import JobArray, parse_indexes
from pykueue.api.meta import Json, Untyped
from pykueue.api.resources import JOB
from pykueue.api.validation import Violation
from pykueue.controller.caches import Caches
from pykueue.controller.delegated_auth import DelegatedAuth
from pykueue.controller.ownership import DEFAULT_NAME, Ownership
from pykueue.controller.webhooks.dependencies import Binder
from pykueue.controller.webhooks.review import Response, Review
from pykueue.controller.webhooks.submitters import Submitters
from pykueue.jobs import JobError
from pykueue.jobs.arrays import point_job, queue_name
from pykueue.jobs.batch import BATCH_JOB
from pykueue.jobs.templates import copy_of, dig, put
from pykueue.kube import Conflict, Forbidden, Invalid, requests

_TEMPLATE = "spec.jobTemplate"


@dataclass(frozen=True, slots=True)
class ArrayReviewer:
    """The mutating and validating webhooks of JobArrays. It only reads, and makes dry runs."""

    caches: Caches
    ownership: Ownership
    submitters: Submitters
    binder: Binder
    auth: DelegatedAuth

    async def admit(self, review: Review) -> Response:
        await self.caches.synced()
        body, old = copy_of(review.new), None if review.old is None else Untyped.of(review.old).metadata
        meta = replace(Untyped.of(review.new).metadata, namespace=review.namespace)
        labels = meta.labels | (dig(body, "spec", "jobTemplate", "metadata", "labels") or {})
        if not labels.get(keys.QUEUE_NAME) and await self.ownership.has_default_queue(review.namespace):
            put(body, ("metadata", "labels", keys.QUEUE_NAME), DEFAULT_NAME)
        await self.submitters.stamp(review, body)
        frozen = "cannot be added once the array has made Jobs" if dig(review.old, "status", "created") else ""
        await self.binder.bind(body, JobArray.resource, meta, old, frozen)
        return Response(changed=body)

    async def validate(self, review: Review) -> Response:
        await self.caches.synced()
        array = msgspec.convert(review.new, JobArray)
        old = None if review.old is None else msgspec.convert(review.old, JobArray)
        if old is not None and _inherited(array) == _inherited(old):
            return Response()  # as when the garbage collector takes off a finalizer
        create = Access("create", "", JOB.group, JOB.version, JOB.plural, "", review.namespace)
        if not await self.auth.allows(review.author, create):
            problem = f"{review.author.username} may not create Jobs in this namespace, and an array would"
            return Response(forbidden=f"{problem}; ask for the role kueue-batch-user-role")
        found = _changes(array, old) if old else await self._faults(array, review.namespace)
        if not (found or queue_name(array)):
            found = [Violation(f"metadata.labels[{keys.QUEUE_NAME}]", "is missing; name the LocalQueue for its Jobs")]
        if not found and (old is None or array.metadata.labels != old.metadata.labels):
            found = await self._try_point(array)
        return Response(found)

    async def _faults(self, array: JobArray, namespace: str) -> list[Violation]:
        if BATCH_JOB not in self.caches.jobs or not await self.ownership.covers_namespace(namespace):
            return [Violation("kind", f"needs batch Jobs to be queued in namespace {namespace}; ask an administrator")]
        try:
            parse_indexes(array.spec.indexes)
        except ValueError as error:
            return [Violation("spec.indexes", str(error))]
        annotations = array.spec.job_template.metadata.annotations
        return [
            Violation(f"{_TEMPLATE}.metadata.annotations[{key}]", "belongs on the array; move it to its metadata")
            for key in (*dependencies.RULES, keys.STOPPED)
            if key in annotations
        ]

    async def _try_point(self, array: JobArray) -> list[Violation]:
        """What the API server, with all its policies and webhooks, has against the Job with the longest name."""
        try:
            job: Json = point_job(array, parse_indexes(array.spec.indexes)[-1])
            request = requests.with_params(requests.create(JOB, job), dryRun="All", fieldValidation="Strict")
            await self.caches.client.read(request, repeatable=False)  # it stores nothing, so followers may too
        except JobError as error:
            return [Violation(_TEMPLATE, str(error))]
        except Conflict:
            pass  # as with the points of a deleted array of this name, which are about to go
        except (Forbidden, Invalid) as error:
            if "exceeded quota" not in error.message:  # which passes
                return [Violation(_TEMPLATE, f"its Jobs would be refused: {error.message}")]
        return []


def _inherited(array: JobArray) -> object:
    """All that decides which Jobs an array makes."""
    return array.spec, array.metadata.labels, array.metadata.annotations


def _changes(array: JobArray, old: JobArray) -> list[Violation]:
    fixed = {"spec.indexes": array.spec.indexes == old.spec.indexes}
    fixed[_TEMPLATE] = array.spec.job_template == old.spec.job_template
    return [Violation(field, "cannot change; submit another array") for field, same in fixed.items() if not same]
