"""Single requests to the API server, JSON in and out, with the retries that are safe.

A write that got no definite answer is repeated. If it carries a resourceVersion, the repeat either lands or conflicts,
and either way the first attempt can no longer land. All waiting (for a slot, the rate limit or a retry) comes before
`may_write` is asked.
"""

from __future__ import annotations

import asyncio
import copy
import dataclasses
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AbstractAsyncContextManager

import msgspec

from pykueue.api.meta import Json, Resource
from pykueue.api.resources import SELF_REVIEW
from pykueue.kube import decoding, requests
from pykueue.kube.errors import ApiError, Fenced, Gone, KubeError, NotFound, Unreachable, refusal
from pykueue.kube.requests import OpenWebSocket, Request, Response, Transport, WebSocket, as_json

Body = Json | msgspec.Struct

PAGE_SIZE = 500
FIRST_PAGE_SIZE = 100
PAGE_BYTES = 4 * 2**20
"""What a page should not exceed. The objects of one page tell how many to ask for in the next."""
MAX_IN_FLIGHT = 64
RETRY_DELAYS = (0.05, 0.2, 0.8, 2.0)
MAX_THROTTLED = 10
MAX_RETRY_AFTER = 60.0
_ALL_GROUPS_AT_ONCE = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class Client:
    """Talks to one API server. A `key` is `namespace/name`, or the name of a cluster-scoped object."""

    def __init__(
        self,
        transport: Transport,
        *,
        server: str = "",
        namespace: str = "default",
        qps: float | None = None,
        burst: int = 0,
        websockets: OpenWebSocket | None = None,
    ) -> None:
        self.server = server
        self.namespace = namespace  # the one that kubectl would work in; no request here assumes it
        self._fences: tuple[Callable[[], bool], ...] = ()
        self._transport = transport
        self._websockets = websockets
        self._slots = asyncio.Semaphore(MAX_IN_FLIGHT)
        self._rate_limit = _RateLimit(qps, burst) if qps is not None and qps > 0 else None

    def fenced(self, may_write: Callable[[], bool]) -> Client:
        """A client on the same connection and limits that writes only while `may_write` says so."""
        client = copy.copy(self)
        client._fences = *self._fences, may_write
        return client

    def on_behalf(self, token: str) -> Client:
        """A client of the same server that has the rights of a token's owner, and none of this one's."""
        if not token:
            raise ValueError("an empty token would stand for our own credentials")
        return Client(_Bearing(self._transport, token), server=self.server)

    def may_write(self) -> bool:
        return all(allows() for allows in self._fences)

    async def get(self, resource: Resource, key: str) -> Json:
        return _json(await self.read(requests.get(resource, key)))

    async def find(self, resource: Resource, key: str) -> Json | None:
        """The object, or None if it or its kind does not exist."""
        try:
            return await self.get(resource, key)
        except NotFound:
            return None

    async def create(self, resource: Resource, body: Body, *, dry_run: bool = False) -> Json:
        fields = as_json(body)
        request = requests.create(resource, fields)
        if dry_run:
            request = requests.with_params(request, dryRun="All")
        return _json(await self.write(request, repeatable=bool(requests.key_of(resource, fields))))

    async def replace(self, resource: Resource, body: Body) -> Json:
        return _json(await self.write(requests.replace(resource, as_json(body))))

    async def patch(self, resource: Resource, key: str, patch: Body, *, subresource: str = "") -> Json:
        """Send a JSON merge patch."""
        return _json(await self.write(requests.patch(resource, key, as_json(patch), subresource)))

    async def apply(self, resource: Resource, key: str, body: Body, *, manager: str, subresource: str = "") -> Json:
        """Server-side apply, taking over any field that another manager owns."""
        return _json(await self.write(requests.apply(resource, key, as_json(body), manager, subresource)))

    async def delete(self, resource: Resource, key: str, *, uid: str = "", resource_version: str = "") -> None:
        """Delete an object, and its dependents in the background."""
        await self.write(requests.delete(resource, key, uid, resource_version))

    async def discover(self, group: str, version: str, kind: str) -> Resource:
        """Look up a kind's plural and scope. Raises `NotFound` if it is not served."""
        for each in _json(await self.read(requests.discovery(group, version)))["resources"]:
            if each["kind"] == kind and "/" not in each["name"]:
                return Resource(group, version, kind, each["name"], each["namespaced"])
        raise NotFound(404, "NotFound", f"{group}/{version} has no kind {kind}; install its CustomResourceDefinition")

    async def username(self) -> str:
        """Who the API server takes us for."""
        review = _json(await self.read(requests.create(SELF_REVIEW, {})))
        return str(review["status"]["userInfo"]["username"])

    async def list(
        self, resource: Resource, namespace: str = "", *, label_selector: str = "", field_selector: str = ""
    ) -> list[Json]:
        request = requests.collection(resource, namespace, labelSelector=label_selector, fieldSelector=field_selector)
        try:
            return [_json(item) async for page in self.pages(request) for item in page.items or ()]
        except Gone:  # the snapshot was compacted away between two pages, which cannot happen to a list in one piece
            return [_json(item) for item in decoding.page(await self.read(request)).items or ()]

    # The rest works on bytes, for `Store`.

    async def pages(self, request: Request) -> AsyncGenerator[decoding.Page, None]:
        """One consistent snapshot of a collection, no older than this call."""
        params = {**request.params, "limit": str(min(FIRST_PAGE_SIZE, PAGE_SIZE))}
        while True:
            data = await self.read(dataclasses.replace(request, params=params))
            yield (page := decoding.page(data))
            if not page.metadata.next_page:
                return
            fitting = PAGE_BYTES * len(page.items) // len(data) if page.items else PAGE_SIZE
            params = {**params, "limit": str(max(1, min(fitting, PAGE_SIZE))), "continue": page.metadata.next_page}

    def watch(self, request: Request) -> AsyncGenerator[bytes, None]:
        return self._transport.stream(request)

    def websocket(
        self, path: str, params: Sequence[tuple[str, str]], protocol: str
    ) -> AbstractAsyncContextManager[WebSocket]:
        if self._websockets is None:
            raise KubeError(f"this client cannot open a WebSocket to {path}")
        return self._websockets(path, params, protocol)

    async def read(self, request: Request, *, repeatable: bool = True) -> bytes:
        """`repeatable` is false where the caller would sooner do without an answer than wait for retries."""
        return await self._call(request, repeatable=repeatable)

    async def write(self, request: Request, *, repeatable: bool = True) -> bytes:
        """`repeatable` is false where a second attempt could take effect beside the first, as with `generateName`."""
        if not request.for_lease:
            request = dataclasses.replace(request, fence=self._fence)
        return await self._call(request, repeatable=repeatable)

    def _fence(self, request: Request) -> None:
        if not self.may_write():
            raise Fenced(f"{request} was not sent: this process is not the leader")

    async def _call(self, request: Request, *, repeatable: bool) -> bytes:
        delays = iter(RETRY_DELAYS if repeatable else ())
        throttled = 0
        in_doubt = False
        while True:
            retry_after = delay = None
            try:
                response = await self._attempt(request)
                if 200 <= response.status < 300:
                    return response.body
                retry_after = response.retry_after
                raise refusal(response.status, response.body, str(request))
            except KubeError as error:
                if _leaves_doubt(error):
                    in_doubt = True
                    delay = next(delays, None)
                elif isinstance(error, ApiError) and error.status == 429 and throttled < MAX_THROTTLED:
                    throttled += 1
                    delay = 1.0 if retry_after is None else RETRY_DELAYS[0]
                if delay is None:
                    error.may_have_landed = in_doubt
                    raise
            await asyncio.sleep(max(delay, min(retry_after or 0, MAX_RETRY_AFTER)))

    async def _attempt(self, request: Request) -> Response:
        if request.for_lease:
            return await self._transport.send(request)
        async with self._slots:
            if self._rate_limit:
                await self._rate_limit.wait()
            if request.fence:
                request.fence(request)
            return await self._transport.send(request)


@dataclasses.dataclass(frozen=True, slots=True, repr=False)
class _Bearing:
    """A `Transport` that puts one token on every request."""

    transport: Transport
    token: str

    async def send(self, request: Request) -> Response:
        return await self.transport.send(dataclasses.replace(request, bearer=self.token))

    def stream(self, request: Request) -> AsyncGenerator[bytes, None]:
        return self.transport.stream(dataclasses.replace(request, bearer=self.token))


class _RateLimit:
    """A token bucket, kept as the time at which it will be full again."""

    def __init__(self, qps: float, burst: int) -> None:
        self._interval = 1 / qps
        self._allowance = max(burst, 1) / qps
        self._full_at = float("-inf")

    async def wait(self) -> None:
        now = asyncio.get_running_loop().time()
        self._full_at = max(self._full_at, now) + self._interval
        if (delay := self._full_at - self._allowance - now) > 1e-6:
            await asyncio.sleep(delay)


def _leaves_doubt(error: KubeError) -> bool:
    if isinstance(error, ApiError):
        # Admission comes before storage, so a webhook that failed has stopped the write for certain.
        return error.status >= 500 and "failed calling webhook" not in error.message
    return isinstance(error, Unreachable)


def _json(data: decoding.Encoded) -> Json:
    return decoding.decode(data, Json)


async def find_resource(client: Client, text: str) -> Resource:
    """The resource for a type as people write it (`job`, `sts`). Of several, the first listed, as in kubectl."""
    name, _, qualifier = text.lower().partition(".")
    for root in ("/api", "/apis"):
        listing = decoding.decode(await client.read(Request("GET", root, accept=_ALL_GROUPS_AT_ONCE)), Json)
        for entry in listing.get("items") or ():
            group = entry["metadata"].get("name", "")
            for served in entry.get("versions") or ():
                version = served["version"]
                if qualifier not in ("", group, f"{version}.{group}"):
                    continue
                for each in served.get("resources") or ():
                    kind = (each.get("responseKind") or {}).get("kind", "")
                    if kind and name in (kind.lower(), each["resource"], *each.get("shortNames", ())):
                        return Resource(group, version, kind, each["resource"], each["scope"] == "Namespaced")
    raise NotFound(404, "NotFound", f"the cluster has no type {text!r}; `kubectl api-resources` lists its types")
