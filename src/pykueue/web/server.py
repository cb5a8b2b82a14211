"""The dashboard's HTTP server."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from pykueue.client.explaining import Explainer
from pykueue.kube import Client
from pykueue.web import guard
from pykueue.web.cache import ClusterCache, widest_scope
from pykueue.web.errors import DashboardError
from pykueue.web.routes import Api

LOOPBACK = "127.0.0.1"

# Not from `mimetypes`, which on Windows believes a registry that often has .js wrong.
_TYPES = {".css": "text/css", ".html": "text/html", ".js": "text/javascript", ".svg": "image/svg+xml"}


@asynccontextmanager
async def serving(client: Client, *, namespace: str = "", port: int = 0) -> AsyncIterator[str]:
    """Serve the dashboard while the block lasts, and give its address, which is a secret.

    Without a `namespace` it shows all of them, or the client's own if that is all that the client may read.
    """
    cache = ClusterCache(client, namespace or await widest_scope(client))
    token = secrets.token_hex(16)
    async with AsyncExitStack() as stack:
        explainer = await stack.enter_async_context(Explainer(client))
        app = web.Application(middlewares=[guard.access_check(token)])
        app.on_response_prepare.append(guard.add_headers)
        app.add_routes([*_page(f"/{token}"), *Api(client, cache, explainer).routes(f"/{token}/api")])
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        try:
            await web.TCPSite(runner, LOOPBACK, port).start()
        except OSError as error:
            cause = os.strerror(error.errno or 0).lower()
            raise DashboardError(f"cannot listen on {LOOPBACK}:{port}: {cause}; choose another --port") from None
        watching = asyncio.create_task(cache.run())
        stack.push_async_callback(_stop, watching)
        yield f"http://{LOOPBACK}:{runner.addresses[0][1]}/{token}/"


async def _stop(task: asyncio.Task[None]) -> None:
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task


def _page(prefix: str) -> list[web.RouteDef]:
    """A route for each file, so that no request ever names a path on disk."""

    async def add_slash(_request: web.Request) -> web.Response:
        raise web.HTTPFound(f"{prefix}/")

    static = Path(__file__).with_name("static")
    paths = [path for path in static.rglob("*") if path.suffix in _TYPES]
    return [
        web.get(prefix, add_slash),
        web.get(f"{prefix}/", _file(static / "index.html")),
        *(web.get(f"{prefix}/{path.relative_to(static).as_posix()}", _file(path)) for path in paths),
    ]


def _file(path: Path) -> Handler:
    body = path.read_bytes()

    async def handle(_request: web.Request) -> web.Response:
        return web.Response(body=body, content_type=_TYPES[path.suffix], charset="utf-8")

    return handle
