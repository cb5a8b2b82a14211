"""The transport to a real API server, on aiohttp.

No request waits here for a connection: `Client` bounds how many are in flight. Leases have a pool of their own, so a
renewal finds its connection warm however busy the others are.
"""

import asyncio
import dataclasses
import os
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from pykueue.kube.client import Client
from pykueue.kube.credentials import AuthMaterial, Credentials
from pykueue.kube.errors import CredentialsError, Unreachable, refusal
from pykueue.kube.kubeconfig import Overrides, Target, User, find_target
from pykueue.kube.proxies import http_url, proxy_from
from pykueue.kube.requests import Request, Response, WebSocket

CONNECT_SECONDS = 10.0
SERVER_SECONDS = 30  # how long the server may work on a request
GRACE_SECONDS = 5.0  # how much longer we wait than the server was told to, so that it gives up first
PING_SECONDS = 10.0
LONGEST_EVENT = 32 * 2**20  # etcd takes 1.5 MiB by default, and escaping for JSON can make that six times longer

_sending: ContextVar[Request] = ContextVar("sending")


@asynccontextmanager
async def connect(
    kubeconfig: Path | None = None,
    context: str | None = None,
    *,
    overrides: Overrides | None = None,
    request_seconds: float | None = None,
    qps: float | None = None,
    burst: int = 0,
) -> AsyncIterator[Client]:
    """A client for the cluster that kubectl would use, or the pod's own. Nothing is sent until it is asked to."""
    target = find_target(kubeconfig, context, overrides)
    async with aclosing(HttpTransport(target, request_seconds)) as transport:
        yield Client(
            transport,
            server=transport.server,
            namespace=target.namespace,
            qps=qps,
            burst=burst,
            websockets=transport.websocket,
        )


class _FencingConnector(aiohttp.TCPConnector):
    """Asks a write's fence once more when credentials and connection are ready, as either can take seconds."""

    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        connection = await super().connect(*args, **kwargs)
        request = _sending.get()
        try:
            if request.fence:
                request.fence(request)
        except BaseException:
            connection.release()
            raise
        return connection


class HttpTransport:
    """The `Transport` to one API server. Owns the connection pools and the credentials."""

    def __init__(self, target: Target, request_seconds: float | None = None) -> None:
        cluster = target.cluster
        self._server_timeout = urlencode({"timeout": f"{request_seconds or SERVER_SECONDS:g}s"})
        self._timeout = aiohttp.ClientTimeout(
            total=request_seconds or SERVER_SECONDS + GRACE_SECONDS, connect=CONNECT_SECONDS
        )
        self.server = str(_checked_url(cluster.server, "server", target).with_user(None)).rstrip("/")
        self._root = URL(self.server, encoded=True)
        self._prefix = self._root.raw_path.rstrip("/")
        if cluster.proxy_url:
            self._proxy: URL | None = _checked_url(cluster.proxy_url, "proxy-url", target)
        else:
            self._proxy = proxy_from(os.environ, URL(self.server))
        self._tls_name = cluster.tls_server_name
        if self.server.startswith("http:"):  # like kubectl, never send credentials in the clear
            target = dataclasses.replace(target, user=User())
        self._credentials = Credentials(target)
        self._session = _session()
        self._lease_session = _session()

    async def aclose(self) -> None:
        await self._session.close()
        await self._lease_session.close()
        await self._credentials.close()

    async def send(self, request: Request) -> Response:
        query = f"{_query(*request.params.items())}&{self._server_timeout}".removeprefix("&")
        try:
            async with await self._open(request, query, self._timeout) as answer:
                retry_after = answer.headers.get("Retry-After", "")
                return Response(
                    answer.status, await answer.read(), int(retry_after) if retry_after.isdecimal() else None
                )
        except (aiohttp.ClientError, OSError) as error:
            raise self._unreachable(error) from None

    async def stream(self, request: Request) -> AsyncGenerator[bytes, None]:
        is_watch = "timeoutSeconds" in request.params  # a log may be silent for ever, and may end in mid-line
        silence = int(request.params["timeoutSeconds"]) + GRACE_SECONDS if is_watch else None
        timeout = aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS, sock_read=silence)
        try:
            async with await self._open(request, urlencode(request.params), timeout) as answer:
                if answer.status != 200:
                    raise refusal(
                        answer.status, await answer.read(), f"a watch of {request.path}" if is_watch else str(request)
                    )
                unfinished = bytearray()
                async for chunk in answer.content.iter_any():
                    *lines, rest = chunk.split(b"\n")
                    for line in lines:
                        yield bytes(unfinished + line) if unfinished else line
                        unfinished.clear()
                    unfinished += rest
                    if len(unfinished) > LONGEST_EVENT:
                        raise Unreachable(f"{self.server} sent a line of over {LONGEST_EVENT >> 20} MiB")
                if unfinished and not is_watch:
                    yield bytes(unfinished)
        except (aiohttp.ClientError, OSError) as error:
            raise self._unreachable(error) from None

    @asynccontextmanager
    async def websocket(self, path: str, params: Sequence[tuple[str, str]], protocol: str) -> AsyncIterator[WebSocket]:
        async def check(answer: aiohttp.ClientResponse) -> None:  # aiohttp's own check would drop the server's words
            if answer.status != 101:
                raise refusal(answer.status, await answer.read(), f"GET {path}")

        auth = await self._credentials.current()
        async with aiohttp.ClientSession(raise_for_status=check, timeout=self._timeout) as session:
            try:
                socket = await session.ws_connect(
                    self._url(path, urlencode(params, errors="surrogateescape")),
                    protocols=[protocol],
                    headers=[*auth.headers, ("User-Agent", "pykueue")],
                    ssl=auth.tls,
                    server_hostname=self._tls_name,
                    proxy=self._proxy,
                )
            except (aiohttp.ClientError, OSError) as error:
                raise self._unreachable(error) from None
            pinging = asyncio.create_task(_ping(socket))
            try:
                yield _WebSocket(socket)
            finally:
                pinging.cancel()

    def _url(self, path: str, query: str) -> URL:
        root = self._root
        return URL.build(
            scheme=root.scheme, authority=root.raw_authority, path=self._prefix + path, query_string=query, encoded=True
        )

    async def _open(self, request: Request, query: str, timeout: aiohttp.ClientTimeout) -> aiohttp.ClientResponse:
        url = self._url(request.path, query)
        if request.bearer:
            if url.scheme != "https":  # what listens there, such as `kubectl proxy`, would add credentials of its own
                raise CredentialsError(f"a user's token is not sent to {self.server}; name the API server by https")
            return await self._ask(request, url, self._credentials.of_token(request.bearer), timeout)
        auth = await self._credentials.current()
        answer = await self._ask(request, url, auth, timeout)
        if answer.status == 401 and self._credentials.refused(auth):
            answer.release()
            answer = await self._ask(request, url, await self._credentials.current(), timeout)
        return answer

    async def _ask(
        self, request: Request, url: URL, auth: AuthMaterial, timeout: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        session = self._lease_session if request.for_lease else self._session
        token = _sending.set(request)
        try:
            return await session.request(
                request.method,
                url,
                data=request.body or None,
                headers=[*auth.headers, ("Content-Type", request.content_type), ("Accept", request.accept)],
                ssl=auth.tls,
                server_hostname=self._tls_name,
                proxy=self._proxy,
                timeout=timeout,
                allow_redirects=False,
            )
        finally:
            _sending.reset(token)

    def _unreachable(self, error: Exception) -> Unreachable:
        advice = "check that the cluster is running and that this is its address"
        if self._proxy:
            advice = f"check it and the proxy {self._proxy.origin()}, which proxy-url or HTTPS_PROXY and NO_PROXY chose"
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            cause, advice = str(error.certificate_error), "check certificate-authority and tls-server-name"
        elif isinstance(error, aiohttp.ClientConnectorError):
            cause = str(error.os_error) or type(error.os_error).__name__
        elif isinstance(error, aiohttp.ClientResponseError):  # its own text has the proxy's URL, password and all
            cause = f"{error.status} {error.message}"
        elif isinstance(error, TimeoutError):
            cause = "no answer in time"
        else:
            cause = "the connection broke"
        return Unreachable(f"cannot reach the API server at {self.server}: {cause}; {advice}")


class _WebSocket:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket

    async def send(self, data: bytes) -> None:
        await self._socket.send_bytes(data)

    async def receive(self) -> bytes:
        async for message in self._socket:
            if message.type is aiohttp.WSMsgType.BINARY and message.data:
                return bytes(message.data)
        return b""


async def _ping(socket: aiohttp.ClientWebSocketResponse) -> None:
    """Keep proxies from closing an idle connection. No answer is awaited, as a slow reader would hold it up."""
    with suppress(OSError):
        while True:
            await asyncio.sleep(PING_SECONDS)
            await socket.ping()


@lru_cache(maxsize=64)
def _query(*params: tuple[str, str]) -> str:
    """Writes come with the same few parameters, over and over."""
    return urlencode(params)


def _session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=_FencingConnector(limit=0),
        # Compression would cost the API server, which is the bottleneck, more than it saves.
        headers={"Accept-Encoding": "identity", "User-Agent": "pykueue"},
        cookie_jar=aiohttp.DummyCookieJar(),
    )


def _checked_url(text: str, field: str, target: Target) -> URL:
    if (url := http_url(text, default_scheme="https")) is None:
        raise CredentialsError(f"the cluster's {field} in {target.source} must be an http:// or https:// URL")
    return url
