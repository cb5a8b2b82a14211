"""Explanations and queue positions: from the controller's aggregated APIs, or else from the same code run here."""

from __future__ import annotations

import asyncio
import time
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Self

import msgspec
from msgspec.structs import replace

from pykueue.api import explanation, visibility
from pykueue.api.explanation import Allowance, Explanation, Subject
from pykueue.api.meta import Json, Resource
from pykueue.api.visibility import PendingWorkloadsSummary
from pykueue.kube import ApiError, Client, Forbidden, NotFound, Request, decoding, requests

if TYPE_CHECKING:
    from pykueue.client.snapshot import Snapshot

ASK_AGAIN_AFTER = 60.0


class Explainer:
    """The source of explanations and queue positions, used with `async with`. Calls raise `KubeError`s.

    Where the aggregated APIs are absent, it owns a `Snapshot`: listed at the first call, and watched until exit.
    """

    def __init__(self, client: Client, *, may_watch: bool = True) -> None:
        """Without `may_watch` it takes no snapshot, and raises the aggregated API's refusal instead."""
        self._client, self._may_watch = client, may_watch
        self._stack, self._loading = AsyncExitStack(), asyncio.Lock()
        self._snapshot: Snapshot | None = None
        self._absent_until: dict[str, float] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._snapshot = None
        await self._stack.aclose()

    async def explain(self, subject: Subject) -> Explanation:
        """The explanation of a job of any kind, a Workload, a LocalQueue or a ClusterQueue."""
        request = _get(explanation.GROUP, explanation.VERSION, subject, "explanation", kind=subject.kind)
        if isinstance(answer := await self._ask(explanation.GROUP, request), bytes):
            return decoding.decode(answer, Explanation)
        user = await self._client.username() if explanation.plural_of(subject.kind) == "localqueues" else ""
        return _with_notes(await answer.insight.explain(_scoped(subject), sees_all=True, user=user), answer)

    async def allowance(self, namespace: str, local_queue: str) -> Allowance:
        """What is left to the caller in a LocalQueue. Unlike its explanation, this takes no run of the scheduler."""
        queue = Subject("localqueue", local_queue, namespace)
        request = _get(explanation.GROUP, explanation.VERSION, queue, "explanation", brief="true")
        if isinstance(answer := await self._ask(explanation.GROUP, request), bytes):
            told = decoding.decode(answer, Explanation)
        else:
            told = await answer.insight.explain(queue, sees_all=True, user=await self._client.username(), brief=True)
        return told.allowance or Allowance()

    async def preview(self, manifest: Json, namespace: str) -> Explanation:
        """The explanation of a job or Workload as if it were submitted now. Nothing is created."""
        request = Request(
            "POST", requests.collection(explanation.PREVIEWS, namespace).path, {}, msgspec.json.encode(manifest)
        )
        if isinstance(answer := await self._ask(explanation.GROUP, request), bytes):
            return decoding.decode(answer, Explanation)
        body, user = msgspec.json.decode(request.body), await self._client.username()
        return _with_notes(await answer.insight.preview(body, namespace, sees_all=True, user=user), answer)

    async def pending(
        self, queue: Subject, *, offset: int = 0, limit: int = visibility.DEFAULT_LIMIT
    ) -> PendingWorkloadsSummary:
        """The pending Workloads of a LocalQueue or ClusterQueue, in order."""
        request = _get(visibility.GROUP, "v1beta2", queue, "pendingworkloads", offset=str(offset), limit=str(limit))
        if isinstance(answer := await self._ask(visibility.GROUP, request), bytes):
            return decoding.decode(answer, PendingWorkloadsSummary)
        return await answer.insight.pending(_scoped(queue), offset, limit)

    async def _ask(self, group: str, request: Request) -> bytes | Snapshot:
        """The aggregated API's answer, or the snapshot if that API is absent, which a 403 can also mean."""
        if self._snapshot and time.monotonic() < self._absent_until.get(group, 0):
            return self._snapshot
        try:
            return await self._client.read(request)
        except ApiError as error:
            if not (error.status in (403, 503) or (isinstance(error, NotFound) and error.kind_missing)):
                error.request = ""  # the message is ours, and names the object
                raise
            if not self._may_watch:
                raise
            refusal = error
        try:
            snapshot = await self._load()
        except Forbidden:
            if isinstance(refusal, Forbidden):
                raise refusal from None
            problem = f"the API {group} is not available, and doing without it takes the right to list everything"
            raise Forbidden(403, "Forbidden", f"{problem}; ask an administrator to run `pykueue doctor`") from None
        self._absent_until[group] = time.monotonic() + ASK_AGAIN_AFTER
        return snapshot

    async def _load(self) -> Snapshot:
        from pykueue.client.snapshot import take_snapshot  # it imports the whole scheduler

        async with self._loading:
            if self._snapshot is None:
                self._snapshot = await self._stack.enter_async_context(take_snapshot(self._client))
            return self._snapshot


def _scoped(subject: Subject) -> Subject:
    return replace(subject, namespace="") if explanation.plural_of(subject.kind) == "clusterqueues" else subject


def _get(group: str, version: str, subject: Subject, subresource: str, **params: str) -> Request:
    plural = explanation.plural_of(subject.kind)
    resource = Resource(group, version, subject.kind, plural, namespaced=plural != "clusterqueues")
    key = f"{subject.namespace}/{subject.name}" if resource.namespaced else subject.name
    return Request("GET", f"{requests.get(resource, key).path}/{subresource}", params)


def _with_notes(answer: Explanation, snapshot: Snapshot) -> Explanation:
    return replace(answer, notes=answer.notes + snapshot.notes)
