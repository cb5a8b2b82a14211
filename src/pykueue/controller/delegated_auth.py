"""Who is calling one of our servers, and whether they may. The API server answers both, and we remember briefly.

A caller shows a bearer token, or comes through the API server, which shows its front-proxy certificate and names the
user in headers. Refusals are raised as HTTP errors with a Kubernetes Status.
"""

from __future__ import annotations

import asyncio
import hashlib
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import unquote

import msgspec
from aiohttp import web

from pykueue.api.access import Access, Caller, review_spec
from pykueue.api.meta import Json, Resource
from pykueue.api.resources import ACCESS_REVIEW, CONFIG_MAP, TOKEN_REVIEW
from pykueue.kube import Client, KubeError, requests
from pykueue.kube.errors import ProblemLog

log = logging.getLogger(__name__)

MEMORY_SECONDS = 10.0
MAX_REMEMBERED = 4096
MAX_REVIEWS = 4
"""Of each kind in flight at once, so that made-up tokens crowd out neither admissions nor known callers."""
MAX_WAITING = 64

_AUTHENTICATED = "system:authenticated"
_PUBLISHED = "kube-system/extension-apiserver-authentication"


class FrontProxy(msgspec.Struct, frozen=True):
    """How the API server identifies itself and its users to aggregated APIs."""

    authority: str
    names: list[str]
    """The common names that its certificate may have. Any will do if there are none."""
    username_headers: list[str]
    uid_headers: list[str]
    group_headers: list[str]
    extra_prefixes: list[str]

    @staticmethod
    async def of(client: Client) -> FrontProxy | None:
        """The API server's front proxy, or None if it is not set up for aggregation."""
        data = (await client.find(CONFIG_MAP, _PUBLISHED) or {}).get("data") or {}
        lists = ("allowed-names", "username-headers", "uid-headers", "group-headers", "extra-headers-prefix")
        proxy = FrontProxy(
            data.get("requestheader-client-ca-file", ""),
            *(msgspec.json.decode(data.get(f"requestheader-{each}") or "[]") or [] for each in lists),
        )
        return proxy if proxy.authority and proxy.username_headers else None

    def caller(self, request: web.Request) -> Caller | None:
        """The user that the proxy names, if it sent the request. The TLS context must trust only its authority."""
        certificate, headers = request.get_extra_info("peercert"), request.headers
        if not certificate:
            return None
        names = [value for part in certificate["subject"] for key, value in part if key == "commonName"]
        if self.names and not (names and names[-1] in self.names):
            return None
        extra: dict[str, list[str]] = {}
        for header, value in headers.items():
            for prefix in self.extra_prefixes:
                if header.lower().startswith(prefix.lower()):
                    extra.setdefault(unquote(header[len(prefix) :].lower()), []).append(value)
        username = next(filter(None, map(headers.get, self.username_headers)), "")
        uid = next(filter(None, map(headers.get, self.uid_headers)), "")
        groups = tuple(group for header in self.group_headers for group in headers.getall(header, ()))
        # The API server reads our discovery under a name without groups, and has that right only as one of these.
        implied = () if _AUTHENTICATED in groups else (_AUTHENTICATED,)
        return Caller(username, uid, groups + implied, extra) if username else None


class _Limiter:
    """A limit on the reviews of one kind that are in flight, and on those that wait."""

    def __init__(self) -> None:
        self._slots, self._waiting = asyncio.Semaphore(MAX_REVIEWS), 0

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        if self._waiting >= MAX_WAITING:
            raise refusal(web.HTTPTooManyRequests, "TooManyRequests", "too many callers are being checked; try again")
        self._waiting += 1
        try:
            async with self._slots:
                yield
        finally:
            self._waiting -= 1


class DelegatedAuth:
    """Authenticates and authorizes callers by TokenReview and SubjectAccessReview. It owns a short cache of both."""

    def __init__(self, client: Client, front_proxy: FrontProxy | None = None) -> None:
        self._client, self._front_proxy = client, front_proxy
        self._cache: dict[bytes, tuple[float, Json]] = {}
        self._limiters = {TOKEN_REVIEW: _Limiter(), ACCESS_REVIEW: _Limiter()}
        self._problems = ProblemLog(log, "check a caller's rights")

    async def admit(self, request: web.Request, access: Access) -> Caller:
        """The caller, if allowed `access`. Raises 401, 403, 429, or 503 if the API server cannot be asked."""
        caller = (self._front_proxy and self._front_proxy.caller(request)) or await self._bearer(request)
        if caller is None or caller.username == "system:anonymous":
            raise refusal(web.HTTPUnauthorized, "Unauthorized", "Unauthorized")
        if not await self.allows(caller, access):
            raise refusal(web.HTTPForbidden, "Forbidden", f'User "{caller.username}" cannot {access}')
        return caller

    async def allows(self, caller: Caller, access: Access) -> bool:
        if "system:masters" in caller.groups:  # as in the API server, which checks our health as one of them
            return True
        return bool((await self._review(ACCESS_REVIEW, review_spec(caller, access))).get("allowed"))

    async def _bearer(self, request: web.Request) -> Caller | None:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip() or not token.isascii():
            return None
        status = await self._review(TOKEN_REVIEW, {"token": token.strip()})
        return msgspec.convert(status["user"], Caller) if status.get("authenticated") else None

    async def _review(self, resource: Resource, spec: dict[str, Any]) -> Json:
        request = requests.create(resource, {"spec": spec})
        key = hashlib.sha256(request.body).digest()  # so that no token is kept
        if (known := self._cache.get(key)) and known[0] > time.monotonic():
            return known[1]
        try:
            async with self._limiters[resource].slot():  # a review stores nothing, so followers may make it too
                status: Json = msgspec.json.decode(await self._client.read(request)).get("status", {})
        except KubeError as error:
            self._problems.report(error)
            message = "pykueue cannot check your rights; see its log"
            raise refusal(web.HTTPServiceUnavailable, "ServiceUnavailable", message) from None
        self._problems.clear()
        self._cache.pop(key, None)
        self._cache[key] = time.monotonic() + MEMORY_SECONDS, status
        if len(self._cache) > MAX_REMEMBERED:
            del self._cache[next(iter(self._cache))]
        return status


def refusal(kind: type[web.HTTPError], reason: str, message: str, retry_after: int = 1) -> web.HTTPError:
    """A `Status` to raise. `retry_after` is the seconds that a 429 asks its caller to wait."""
    status: Json = {"status": "Failure", "message": message, "reason": reason, "code": kind.status_code}
    headers = {}
    if kind is web.HTTPTooManyRequests:
        status["details"], headers["Retry-After"] = {"retryAfterSeconds": retry_after}, str(retry_after)
    body = msgspec.json.encode({"apiVersion": "v1", "kind": "Status", "metadata": {}, **status})
    return kind(text=body.decode(), content_type="application/json", headers=headers)
