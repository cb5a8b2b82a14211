"""The webhooks' port, which the aggregated APIs share, since a firewall often lets the API server reach no other.

The aggregated APIs ask each caller for a certificate of the front proxy, and TLS fails for a caller that shows any
other. An API server may be set up to show another to webhooks. So a connection that names the webhooks' Service gets a
server that asks for none. The `ssl` module cannot decide that within a handshake, so the name is read beforehand.
"""

from __future__ import annotations

import asyncio
import contextlib
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple, cast

from aiohttp import web

from pykueue.controller.listening import binding, running

HELLO_SECONDS = 10.0
_HANDSHAKE, _HEADER_BYTES, _RECORD_BYTES = 22, 5, 2**14


class _Server(NamedTuple):
    http: web.Server
    tls: ssl.SSLContext


class WebhookPort:
    """Owns the listening socket, and hands each connection to the webhooks' own server or to the shared one."""

    def __init__(self, webhooks: Callable[[], web.Application], service_host: str) -> None:
        self.webhooks = webhooks
        """Makes an application with the webhooks' routes."""
        self._server_name = b"\0" + len(service_host).to_bytes(2) + service_host.encode()  # as a ClientHello has it
        self._shared: _Server | None = None
        self._arriving: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def listening(self, host: str, port: int, tls: ssl.SSLContext) -> AsyncIterator[None]:
        """Serve the webhooks. Raises `StartError`."""

        def accepted(connection: socket.socket) -> None:
            self._arriving.add(task := asyncio.create_task(self._hand_over(connection, own)))
            task.add_done_callback(self._arriving.discard)

        (app := self.webhooks()).router.add_route("*", "/{path:.*}", _not_here)
        async with running(app) as runner:
            own = _Server(cast(web.Server, runner.server), tls)
            with binding("webhook.port", host, port):
                listener = await asyncio.get_running_loop().create_server(
                    lambda: _Unread(accepted), host or None, port, backlog=128
                )
            try:
                yield
            finally:
                listener.close()
                for task in self._arriving:
                    task.cancel()

    @contextlib.asynccontextmanager
    async def sharing(self, app: web.Application, tls: ssl.SSLContext) -> AsyncIterator[None]:
        """Give `app`, which must come from `webhooks`, the connections that do not name the webhooks' Service."""
        async with running(app) as runner:
            self._shared = _Server(cast(web.Server, runner.server), tls)
            try:
                yield
            finally:
                self._shared = None

    async def _hand_over(self, connection: socket.socket, own: _Server) -> None:
        with contextlib.ExitStack() as failed, contextlib.suppress(OSError):  # such as a timeout, or failed TLS
            failed.enter_context(connection)
            async with asyncio.timeout(HELLO_SECONDS):
                hello = await _peek_at_hello(connection)
            server = own if self._server_name in hello else self._shared or own
            await asyncio.get_running_loop().connect_accepted_socket(server.http, connection, ssl=server.tls)
            failed.pop_all()


class _Unread(asyncio.Protocol):
    """Takes an accepted socket away from the event loop before anything is read from it."""

    def __init__(self, accepted: Callable[[socket.socket], None]) -> None:
        self._accepted = accepted

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        with contextlib.closing(transport):
            self._accepted(transport.get_extra_info("socket").dup())


async def _peek_at_hello(connection: socket.socket) -> bytes:
    """The first TLS record, or the start of whatever else was sent. It stays unread."""
    connection.setblocking(False)
    pause = 0.001
    while True:
        with contextlib.suppress(BlockingIOError):
            data = connection.recv(_HEADER_BYTES + _RECORD_BYTES, socket.MSG_PEEK)
            if not data or data[0] != _HANDSHAKE or len(data) >= _HEADER_BYTES + int.from_bytes(data[3:5]):
                return data
        await asyncio.sleep(pause)  # a socket with part of a record is always readable, so that cannot be awaited
        pause *= 1.5


async def _not_here(_: web.Request) -> web.Response:
    """Answer 404 and hang up, so that a caller who came before the aggregated APIs were served connects again."""
    response = web.Response(status=404)
    response.force_close()
    return response
