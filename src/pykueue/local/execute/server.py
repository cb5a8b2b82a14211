"""The kubelet's port, through which the API server reads logs."""

import ssl
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import datetime

from aiohttp import web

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
