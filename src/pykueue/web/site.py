"""What both kinds of dashboard serve and how: the page's files, the headers that confine it, and the port."""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from pykueue.web.errors import DashboardError, Unavailable
from pykueue.web.routes import errors_as_json

LOOPBACK = "127.0.0.1"
LONGEST_HEADER = 2**16  # an ID token lists its owner's groups

# Not from `mimetypes`, which on Windows believes a registry that often has .js wrong.
_TYPES = {".css": "text/css", ".html": "text/html", ".js": "text/javascript", ".svg": "image/svg+xml"}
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


def application(
    routes: Iterable[web.RouteDef], own_origin: Callable[[web.Request], str], *checks: Middleware
) -> web.Application:
    """An application that no other site can make a browser write to."""

    @web.middleware
    async def refuse_forgeries(request: web.Request, handler: Handler) -> web.StreamResponse:
        origin, writes = request.headers.get("Origin"), request.method not in ("GET", "HEAD")
        # A browser sends a cookie by itself, and names the origin of every write. A token is sent only on purpose.
        if (origin or (writes and "Authorization" not in request.headers)) and origin != own_origin(request):
            raise Unavailable("Forbidden", f"The dashboard answers only its own page, at {own_origin(request)}.")
        if writes and request.content_type != "application/json":  # which a form cannot send
            raise Unavailable("BadRequest", "Send the request as application/json.")
        return await handler(request)

    async def add_headers(_request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    app = web.Application(middlewares=[errors_as_json, *checks, refuse_forgeries])
    app.on_response_prepare.append(add_headers)
    app.add_routes(routes)
    return app


def page_routes(prefix: str) -> list[web.RouteDef]:
    """A route for each file, so that no request ever names a path on disk."""
    static = Path(__file__).with_name("static")
    paths = [path for path in static.rglob("*") if path.suffix in _TYPES]
    return [
        web.get(f"{prefix}/", _file(static / "index.html")),
        *(web.get(f"{prefix}/{path.relative_to(static).as_posix()}", _file(path)) for path in paths),
    ]


def _file(path: Path) -> Handler:
    body = path.read_bytes()

    async def handle(_request: web.Request) -> web.Response:
        return web.Response(body=body, content_type=_TYPES[path.suffix], charset="utf-8")

    return handle


@asynccontextmanager
async def listening(
    app: web.Application, host: str, port: int, tls: ssl.SSLContext | None = None
) -> AsyncIterator[int]:
    """Serve while the block lasts, and give the port. No request is logged, since an address may hold a secret."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, max_field_size=LONGEST_HEADER)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, None if host == "*" else host, port, ssl_context=tls).start()
        except OSError as error:
            cause = os.strerror(error.errno).lower() if error.errno and error.errno > 0 else error.strerror
            raise DashboardError(f"cannot listen on {host}:{port}: {cause}; choose another --port") from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


@asynccontextmanager
async def in_background(work: Coroutine[None, None, None]) -> AsyncIterator[asyncio.Task[None]]:
    """Run `work` while the block lasts. Its failure is raised at the end."""
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()
