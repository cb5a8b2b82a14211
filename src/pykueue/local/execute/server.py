"""The kubelet's port, through which the API server reads logs and reaches into containers."""

import ssl
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import datetime

from aiohttp import web

from pykueue.local.execute import streams
from pykueue.local.execute.container import Container
from pykueue.local.sandbox import LOOPBACK


class Server:
    """The kubelet's HTTPS server. `tls` admits the API server alone, which has checked each request and its caller."""

    def __init__(self, find: Callable[[str, str], Container | None], port: int, tls: ssl.SSLContext) -> None:
        self._find, self._port, self._tls = find, port, tls

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        app = web.Application()
        app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", self._logs)
        app.router.add_route("*", "/{action:exec|attach}/{namespace}/{pod}/{container}", self._converse)
        app.router.add_route("*", "/portForward/{namespace}/{pod}", self._forward)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, LOOPBACK, self._port, ssl_context=self._tls).start()
            yield
        finally:
            await runner.cleanup()

    def _container(self, request: web.Request) -> Container:
        namespace, pod, name = (request.match_info[part] for part in ("namespace", "pod", "container"))
        if container := self._find(f"{namespace}/{pod}", name):
            return container
        raise web.HTTPBadRequest(text=f'container "{name}" in pod "{pod}" is not available')

    async def _converse(self, request: web.Request) -> web.StreamResponse:
        container = self._container(request)
        if not (shim := container.shim):
            raise web.HTTPBadRequest(text=f'container "{container.name}" is not running')
        stdin, tty = (request.query.get(flag) == "1" for flag in ("input", "tty"))
        is_exec, argv = request.match_info["action"] == "exec", request.query.getall("command", [])
        if is_exec and not argv:
            raise web.HTTPBadRequest(text="exec needs a command")
        socket = web.WebSocketResponse(protocols=("v5.channel.k8s.io", "v4.channel.k8s.io"), compress=False)
        async with streams.channels_of(request, socket) as channels:
            if is_exec:
                await streams.execute(channels, shim, argv, stdin=stdin, tty=tty)
            else:
                await streams.attach(channels, container, shim.main, stdin=stdin)
        return socket if socket.prepared else web.Response()

    async def _forward(self, request: web.Request) -> web.StreamResponse:
        async with streams.upgraded(request, "portforward.k8s.io") as connection:
            await streams.Forwarder(connection).run()
        return web.Response()

    async def _logs(self, request: web.Request) -> web.StreamResponse:
        container, query = self._container(request), request.query
        which = f'container "{container.name}" in pod "{request.match_info["pod"]}"'
        state, logs = container.state, container.logs
        if query.get("previous") == "true":
            if not state.last:
                raise web.HTTPBadRequest(text=f"previous terminated {which} not found")
            log = logs[-1] if "waiting" in state.state else logs[0]
        elif state.starts:
            log = logs[-1]
        else:
            raise web.HTTPBadRequest(text=f"{which} is waiting to start: {state.state['waiting']['reason']}")
        since = datetime.fromisoformat(query["sinceTime"]).timestamp() if "sinceTime" in query else 0
        pieces = log.read(
            follow=query.get("follow") == "true",
            tail=int(query["tailLines"]) if "tailLines" in query else None,
            since=time.time() - int(query["sinceSeconds"]) if "sinceSeconds" in query else since,
            timestamps=query.get("timestamps") == "true",
        )
        left = int(query.get("limitBytes", 2**63))
        response = web.StreamResponse(headers={"Content-Type": "text/plain"})
        with suppress(ConnectionError):
            await response.prepare(request)
            async with aclosing(pieces):
                async for piece in pieces:
                    await response.write(piece[:left])
                    if (left := left - len(piece)) <= 0:
                        break
        return response
