"""Opening a port, and the probes that the kubelet calls."""

from __future__ import annotations

import ssl
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from aiohttp import web

from pykueue.api.config.settings import Health
from pykueue.install.errors import StartError


@asynccontextmanager
async def listening(
    app: web.Application, host: str, port: int, tls: ssl.SSLContext | None, *, setting: str
) -> AsyncIterator[None]:
    """Raises `StartError`, which names the `setting` to change."""
    async with running(app) as runner:
        with binding(setting, host, port):
            await web.TCPSite(runner, host or None, port, ssl_context=tls).start()
        yield


@asynccontextmanager
async def running(app: web.Application) -> AsyncIterator[web.AppRunner]:
    """A handler is cancelled when its caller hangs up."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2, handler_cancellation=True)
    await runner.setup()
    try:
        yield runner
    finally:
        await runner.cleanup()


@contextmanager
def binding(setting: str, host: str, port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StartError(f"{setting}: cannot listen on {host}:{port} ({error.strerror}); choose another") from None


def probes(health: Health, is_ready: Callable[[], bool]) -> web.Application:
    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def ready(_: web.Request) -> web.Response:
        return web.Response(text="ok") if is_ready() else web.Response(status=503, text="starting")

    app = web.Application()
    app.router.add_get(f"/{health.liveness_endpoint_name.strip('/')}", alive)
    app.router.add_get(f"/{health.readiness_endpoint_name.strip('/')}", ready)
    return app
