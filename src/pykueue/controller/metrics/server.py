"""Serving /metrics to callers whom the API server lets get that path."""

from __future__ import annotations

from aiohttp import web
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from pykueue.controller.delegated_auth import Access, DelegatedAuth
from pykueue.controller.metrics.meters import Meters

PATH = "/metrics"


def application(meters: Meters, delegation: DelegatedAuth) -> web.Application:
    async def scrape(request: web.Request) -> web.Response:
        await delegation.admit(request, Access("get", path=PATH))
        response = web.Response(body=await meters.exposition(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
        response.enable_compression()
        return response

    app = web.Application()
    app.router.add_get(PATH, scrape)
    return app
