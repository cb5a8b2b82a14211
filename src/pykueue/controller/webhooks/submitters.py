"""Recording whose job it is, in an annotation that its author cannot choose or change."""

import msgspec
from msgspec.structs import replace

from pykueue.api import keys, state
from pykueue.api.config import Configuration
from pykueue.api.meta import Json, ObjectMeta, Untyped
from pykueue.api.resources import CRON_JOB
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches
from pykueue.controller.ownership import Ownership
from pykueue.controller.webhooks.review import Response, Review
from pykueue.jobs import JobError
from pykueue.jobs.job import is_dispatched
from pykueue.jobs.templates import copy_of, dig, put
from pykueue.kube import FIELD_MANAGER

LONGEST_NAME = 512
_SUBMITTER = ("metadata", "annotations", keys.SUBMITTER)
_TEMPLATE = ("spec", "jobTemplate")
_ALWAYS = (CRON_JOB.kind, Workload.resource.kind)
"""A CronJob can outlast the time in which its namespace had no queue."""
_SIGNS_OF_QUEUEING = (keys.QUEUE_NAME.encode(), keys.POD_SUSPENDING_PARENT.encode())


class Submitters:
    """Decides to whom an object belongs. One that has nothing to do with a queue is left without a submitter."""

    def __init__(self, caches: Caches, ownership: Ownership, config: Configuration, username: str) -> None:
        """`username` is the controller's own."""
        self._caches, self._ownership, self._username = caches, ownership, username
        self._trusted = config.trusted_front_ends

    async def admit(self, review: Review) -> Response:
        """The webhook for an object of any kind, which touches nothing but its submitter."""
        await self._caches.synced()
        body, given = copy_of(review.new), state.submitter(Untyped.of(review.new).metadata)
        user = await self.stamp(review, body)
        ignored = f"The annotation {keys.SUBMITTER} is set by pykueue, so your value was ignored"
        return Response(changed=body, warnings=[ignored] if given not in ("", user) else [])

    async def stamp(self, review: Review, body: Json) -> str:
        """Put the submitter into `body`, a copy of the new or edited object, and return it."""
        meta = replace(Untyped.of(body).metadata, namespace=review.namespace)
        user = "" if review.old is None else state.submitter(Untyped.of(review.old).metadata)
        if not user and (state.submitter(meta) or await self._is_submission(review, meta)):
            user = await self._of_new(review, body, meta)
        put(body, _SUBMITTER, user or None)
        return user

    async def _is_submission(self, review: Review, meta: ObjectMeta) -> bool:
        """False for a mere edit of what was queued before submitters were recorded. A new job template is more."""
        if review.old is None or not await self._may_queue(review, review.old):
            return True
        if review.old.get("kind") == CRON_JOB.kind and dig(review.old, *_TEMPLATE) != dig(review.new, *_TEMPLATE):
            return True
        return keys.QUEUE_NAME in meta.labels.keys() - Untyped.of(review.old).metadata.labels.keys()

    async def _of_new(self, review: Review, body: Json, meta: ObjectMeta) -> str:
        """The submitter of an object that is new, or that an edit is the first to queue or to name a user for."""
        if not await self._may_queue(review, body):  # an operator's child has its parent's submitter all the same
            inherits = review.old is None and body.get("kind") != "Pod"
            return await self._ownership.submitter_of_owner(review.author, meta) if inherits else ""
        if (named := state.submitter(meta)) and await self._may_name(review, meta):
            if len(named) > LONGEST_NAME or not named.isprintable():
                problem = f"is not a user's name; use at most {LONGEST_NAME} printable characters"
                raise JobError(problem, field=f"metadata.annotations[{keys.SUBMITTER}]")
            return named
        return await self._ownership.submitter_of_owner(review.author, meta) or review.author.username

    async def _may_queue(self, review: Review, body: Json) -> bool:
        """Whether the object, or something that is made from it, can come to wait in a queue."""
        ownership, namespace = self._ownership, review.namespace
        if body.get("kind") in _ALWAYS or body.get("apiVersion", "").startswith(f"{keys.OUR_GROUP}/"):
            return True
        if await ownership.has_default_queue(namespace) or await ownership.claims_unlabelled(namespace):
            return True
        text = msgspec.json.encode(body)
        return any(sign in text for sign in _SIGNS_OF_QUEUEING)

    async def _may_name(self, review: Review, meta: ObjectMeta) -> bool:
        """Whether the author is a trusted front end, this controller, or the MultiKueue manager that sends a copy."""
        author = review.author
        if author.username in self._trusted.users or not set(author.groups).isdisjoint(self._trusted.groups):
            return True
        if (author.username, review.field_manager) == (self._username, FIELD_MANAGER):
            return True
        return is_dispatched(meta) and await self._ownership.writes_status(author, Workload.resource, meta.namespace)
