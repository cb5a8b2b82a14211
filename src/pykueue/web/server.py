"""The dashboard of one person, which reads and acts with the credentials that it was started with.

Loopback is open to the machine's other users and to any page in that person's browser. So every path starts with a
random token. A cookie would not do: browsers send it to all ports of a host.
"""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from pykueue.client.explaining import Explainer
from pykueue.kube import Client, KubeError
from pykueue.web.cache import ClusterCache, widest_scope
from pykueue.web.rights import Rights
from pykueue.web.routes import api_routes
from pykueue.web.site import LOOPBACK, application, in_background, listening, page_routes
from pykueue.web.viewer import Viewer, Visible

# Any port, since `ssh -L` may change it. Any other name could be a stranger's that now resolves to loopback.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?")


@asynccontextmanager
async def serving(client: Client, *, namespace: str = "", port: int = 0) -> AsyncIterator[str]:
    """Serve the dashboard while the block lasts, and give its address, which is a secret.

    Without a `namespace` it shows all of them, or the client's own if that is all that the client may read.
    """
    token, name = secrets.token_hex(16), ""

    async def learn_name() -> None:
        nonlocal name
        while not name:
            with suppress(KubeError):
                name = await client.username()
            await asyncio.sleep(5)

    async def admit(*_: object) -> Viewer:
        return Viewer(name, Visible(cache, Rights(owns_cache=True)), client, explainer)

    async def add_slash(_request: web.Request) -> web.Response:
        raise web.HTTPFound(f"/{token}/")

    routes = [web.get(f"/{token}", add_slash), *page_routes(f"/{token}"), *api_routes(f"/{token}/api", admit)]
    app = application(routes, lambda request: f"http://{request.host}", _access_check(token))
    async with Explainer(client) as explainer:
        cache = ClusterCache(client, namespace or await widest_scope(client), explainer)
        async with listening(app, LOOPBACK, port) as port, in_background(cache.run()), in_background(learn_name()):
            yield f"http://{LOOPBACK}:{port}/{token}/"


def _access_check(token: str) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not _OWN_HOST.fullmatch(request.headers.get("Host", "")):
            raise web.HTTPForbidden(text="The dashboard answers only as 127.0.0.1 or localhost.\n")
        given = request.rel_url.raw_path.removeprefix("/").partition("/")[0]
        if not (given.isascii() and secrets.compare_digest(given, token)):
            raise web.HTTPForbidden(text="Open the whole address that pykueue printed. It is new at each start.\n")
        return await handler(request)

    return check
