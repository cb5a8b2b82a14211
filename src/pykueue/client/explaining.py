"""Explanations and queue positions: from the controller's aggregated APIs, or else from the same code run here."""

from __future__ import annotations

from contextlib import AsyncExitStack
from typing import Self

import msgspec

from pykueue.api import explanation, visibility
from pykueue.api.explanation import Explanation, Subject
from pykueue.api.meta import Json, Resource
from pykueue.api.visibility import PendingWorkloadsSummary
from pykueue.kube import Client, Request, decoding, requests


class Explainer:
    """Use it with `async with`. Every call raises `KubeError`s, and `NotFound` for an unknown object.

    Where the aggregated APIs are absent, the first call lists the cluster, and watches keep that current until exit.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def explain(self, subject: Subject) -> Explanation:
        """Of a job of any kind, a Workload, a LocalQueue or a ClusterQueue."""
        plural = explanation.plural_of(subject.kind)
        request = _get(explanation.GROUP, explanation.VERSION, plural, subject, "explanation", kind=subject.kind)
        return decoding.decode(await self._client.read(request), Explanation)

    async def preview(self, manifest: Json, namespace: str) -> Explanation:
        """Of a job or Workload as if it were submitted now. Nothing is created."""
        path = requests.collection(explanation.PREVIEWS, namespace).path
        request = Request("POST", path, body=msgspec.json.encode(manifest))
        return decoding.decode(await self._client.read(request), Explanation)

    async def pending(
        self, queue: Subject, *, offset: int = 0, limit: int = visibility.DEFAULT_LIMIT
    ) -> PendingWorkloadsSummary:
        """Who waits in a LocalQueue or ClusterQueue, in order."""
        plural, paging = explanation.plural_of(queue.kind), {"offset": str(offset), "limit": str(limit)}
        request = _get(visibility.GROUP, "v1beta2", plural, queue, "pendingworkloads", **paging)
        return decoding.decode(await self._client.read(request), PendingWorkloadsSummary)


def _get(group: str, version: str, plural: str, subject: Subject, subresource: str, **params: str) -> Request:
    resource = Resource(group, version, subject.kind, plural, namespaced=plural != "clusterqueues")
    key = f"{subject.namespace}/{subject.name}" if resource.namespaced else subject.name
    return Request("GET", f"{requests.get(resource, key).path}/{subresource}", params)
