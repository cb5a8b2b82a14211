"""The dashboard's HTTP server: who may use it, and what its page may load.

It acts with the caller's credentials, and loopback is open to the machine's other users and to any page in the caller's
browser. So every path starts with a random token. A cookie would not do: browsers send it to all ports of a host.
"""

import asyncio
import os
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from pykueue.client.explaining import Explainer
from pykueue.kube import Client
from pykueue.web.cache import ClusterCache, DashboardError, widest_scope
from pykueue.web.routes import Api

LOOPBACK = "127.0.0.1"

# Not from `mimetypes`, which on Windows believes a registry that often has .js wrong.
_TYPES = {".css": "text/css", ".html": "text/html", ".js": "text/javascript", ".svg": "image/svg+xml"}
# Any port, since `ssh -L` may change it. Any other name could be a stranger's that now resolves to loopback.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?")
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # with the next, the browser refuses to parse any string as markup
    "trusted-types 'none'",
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


@asynccontextmanager
async def serving(client: Client, *, namespace: str = "", port: int = 0) -> AsyncIterator[str]:
    """Serve the dashboard while the block lasts, and give its address, which is a secret.

    Without a `namespace` it shows all of them, or the client's own if that is all that the client may read.
    """
    cache = ClusterCache(client, namespace or await widest_scope(client))
    token = secrets.token_hex(16)
    async with AsyncExitStack() as stack:
        explainer = await stack.enter_async_context(Explainer(client))
        app = web.Application(middlewares=[access_check(token)])
        app.on_response_prepare.append(add_headers)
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


def access_check(token: str) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        if not _OWN_HOST.fullmatch(host):
            raise web.HTTPForbidden(text="The dashboard answers only as 127.0.0.1 or localhost.\n")
        if request.headers.get("Origin") not in (None, f"http://{host}"):
            raise web.HTTPForbidden(text="The dashboard answers only its own page.\n")
        given = request.rel_url.raw_path.removeprefix("/").partition("/")[0]
        if not (given.isascii() and secrets.compare_digest(given, token)):
            raise web.HTTPForbidden(text="Open the whole address that pykueue printed. It is new at each start.\n")
        return await handler(request)

    return check


async def add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
