"""Whose a token is, and what they may read, as the API server says. Its answers are remembered for seconds."""

import asyncio
import hashlib
import logging
import math
import time
from collections.abc import Callable, Collection, Coroutine, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial

import msgspec

from pykueue.api.access import Access, Caller, review_spec
from pykueue.api.meta import Json, Resource
from pykueue.api.resources import ACCESS_REVIEW, TOKEN_REVIEW
from pykueue.kube import Client, KubeError, Unreachable, requests
from pykueue.kube.errors import ProblemLog
from pykueue.web.errors import Unavailable
from pykueue.web.rights import Rights, scope

log = logging.getLogger(__name__)

FRESH = 10.0
"""Seconds after which an answer is renewed in the background. One that is twice as old is never used."""
LONGEST_REFUSAL = 120.0
"""The same for a refusal at most. That of each namespace is renewed about once a second for each viewer."""
PATIENCE = 4.0
MAX_IN_FLIGHT = 4
"""Reviews for one viewer, and of unknown tokens, so that neither holds up anybody else."""
MAX_UNKNOWN_TOKENS = 256
"""Those that may wait for their review."""


class _Review:
    """The API server's last answer to one question, and the task that renews it."""

    __slots__ = ("asked_at", "status", "task")

    def __init__(self) -> None:
        self.status: Json = {}
        self.asked_at = -math.inf
        self.task: asyncio.Task[None] | None = None


@dataclass(slots=True)
class _Memory:
    reviews: dict[str, _Review] = field(default_factory=dict)
    slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_IN_FLIGHT))


class Reviews:
    """Makes TokenReviews and SubjectAccessReviews, and owns their answers. Raises `Unavailable` if it gets none."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._tokens, self._unknown_tokens = _Memory(), 0
        self._known_slots = asyncio.Semaphore(MAX_IN_FLIGHT)
        self._callers: dict[bytes, _Memory] = {}
        self._problems = ProblemLog(log, "check a viewer's rights")

    async def run(self) -> None:
        """Forget the answers that are too old to be used, until cancelled."""
        try:
            while True:
                await asyncio.sleep(2 * FRESH)
                self._forget(self._tokens, 2 * FRESH)
                self._callers = {
                    key: each for key, each in self._callers.items() if self._forget(each, 2 * LONGEST_REFUSAL)
                }
        finally:
            for memory in (self._tokens, *self._callers.values()):
                for task in filter(None, (review.task for review in memory.reviews.values())):
                    task.cancel()

    async def check_own_rights(self) -> None:
        """Raises `KubeError` if the dashboard's account may not ask for reviews."""
        await self._ask(TOKEN_REVIEW, {"token": "none"})
        await self._ask(ACCESS_REVIEW, review_spec(Caller("nobody"), Access("get", path="/")))

    async def caller(self, token: str) -> Caller | None:
        key = hashlib.sha256(token.encode()).hexdigest()  # so that no token is kept here
        is_known = key in self._tokens.reviews and bool(self._tokens.reviews[key].status.get("authenticated"))
        if not is_known and self._unknown_tokens >= MAX_UNKNOWN_TOKENS:
            raise Unavailable("Loading", "Too many tokens are being checked. Try again.")
        review = self._tokens.reviews.setdefault(key, _Review())
        slots = self._known_slots if is_known else self._tokens.slots
        self._unknown_tokens += not is_known
        try:
            if self._is_overdue(review, FRESH, lambda: self._renew(review, slots, TOKEN_REVIEW, {"token": token})):
                await self._wait_for([review])
        finally:
            self._unknown_tokens -= not is_known
        caller = msgspec.convert(review.status["user"], Caller) if review.status.get("authenticated") else None
        return caller if caller and caller.username != "system:anonymous" else None

    async def rights(
        self, caller: Caller, namespaces: Mapping[Resource, Collection[str]], about: tuple[Resource, str] | None
    ) -> Rights:
        """What the caller may list of each kind, in the whole cluster or in its `namespaces`, and of one object."""
        scopes = await self._allowed(caller, "list", [(resource, "", "") for resource in namespaces], FRESH)
        confined = []
        for resource, names in namespaces.items():
            if scope(resource) in scopes:
                scopes.update(scope(resource, name) for name in names)
            else:
                confined += [(resource, name, "") for name in names]
        scopes |= await self._allowed(caller, "list", confined, min(max(FRESH, len(confined)), LONGEST_REFUSAL))
        if about is None or Rights(frozenset(scopes)).may_get(*about):
            return Rights(frozenset(scopes))
        namespace, _, name = about[1].rpartition("/")
        scopes |= await self._allowed(caller, "list", [(about[0], namespace, "")], FRESH)
        gets = name and await self._allowed(caller, "get", [(about[0], namespace, name)], FRESH)
        return Rights(frozenset(scopes), frozenset([about] if gets else ()))

    async def namespaces(self, caller: Caller, verb: str, resource: Resource, names: Collection[str]) -> set[str]:
        """Those of the namespaces in which the caller may use a verb, with "" if they may in all."""
        if await self._allowed(caller, verb, [(resource, "", "")], FRESH):
            return {"", *names}
        refusal_lasts = min(max(FRESH, len(names)), LONGEST_REFUSAL)
        scopes = await self._allowed(caller, verb, [(resource, name, "") for name in names], refusal_lasts)
        return {name for name in names if scope(resource, name) in scopes}

    async def _allowed(
        self, caller: Caller, verb: str, questions: Iterable[tuple[Resource, str, str]], refusal_lasts: float
    ) -> set[str]:
        """The scopes of the questions, each a kind, a namespace and a name, to which the answer is yes."""
        if (memory := self._callers.get(who := msgspec.json.encode(caller))) is None:
            memory = self._callers[who] = _Memory()

        def renew(review: _Review, resource: Resource, namespace: str, name: str) -> Coroutine[None, None, None]:
            plural, _, part = resource.plural.partition("/")
            access = Access(
                verb, group=resource.group, resource=plural, subresource=part, namespace=namespace, name=name
            )
            return self._renew(review, memory.slots, ACCESS_REVIEW, review_spec(caller, access))

        asked, overdue = {}, []
        for resource, namespace, name in questions:
            where = scope(resource, namespace)
            review = asked[where] = memory.reviews.setdefault(f"{verb} {where}/{name}", _Review())
            fresh = FRESH if review.status.get("allowed") else refusal_lasts
            if self._is_overdue(review, fresh, partial(renew, review, resource, namespace, name)):
                overdue.append(review)
        await self._wait_for(overdue)
        return {where for where, review in asked.items() if review.status.get("allowed")}

    @staticmethod
    def _is_overdue(review: _Review, fresh: float, renew: Callable[[], Coroutine[None, None, None]]) -> bool:
        """Whether the answer must not be used. Its renewal is started if that is due."""
        age = time.monotonic() - review.asked_at
        if age > fresh and review.task is None:
            review.task = asyncio.create_task(renew())
        return age > 2 * fresh

    @staticmethod
    async def _wait_for(reviews: list[_Review]) -> None:
        if not reviews:
            return
        before = [review.asked_at for review in reviews]
        _, pending = await asyncio.wait([review.task for review in reviews if review.task], timeout=PATIENCE)
        unanswered = [review for review, at in zip(reviews, before, strict=True) if review.asked_at == at]
        if pending and len(unanswered) < len(reviews):
            raise Unavailable("Loading", "Checking your rights…")
        if unanswered:
            raise Unavailable("Failed", "The API server does not say what you may see.")

    async def _renew(self, review: _Review, slots: asyncio.Semaphore, resource: Resource, spec: Json) -> None:
        try:
            async with slots, asyncio.timeout(FRESH):
                asked_at = time.monotonic()
                review.status, review.asked_at = await self._ask(resource, spec), asked_at
            self._problems.clear()
        except (KubeError, TimeoutError) as error:
            self._problems.report(error if isinstance(error, KubeError) else Unreachable("no answer in time"))
        finally:
            review.task = None

    async def _ask(self, resource: Resource, spec: Json) -> Json:
        answer = await self._client.read(requests.create(resource, {"spec": spec}))
        return dict(msgspec.json.decode(answer).get("status", {}))

    @staticmethod
    def _forget(memory: _Memory, age: float) -> bool:
        """Returns whether anything is left."""
        oldest = time.monotonic() - age
        memory.reviews = {key: each for key, each in memory.reviews.items() if each.task or each.asked_at > oldest}
        return bool(memory.reviews)
