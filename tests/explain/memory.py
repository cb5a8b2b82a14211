"""The real leader and its mutating webhooks on the in-memory API server of `tests.faults`, with no faults."""

import asyncio
import random
import time
from contextlib import asynccontextmanager
from copy import deepcopy
from dataclasses import replace

import msgspec
import pyjsonpatch

from pykueue.api.access import Caller
from pykueue.api.config import settings
from pykueue.api.meta import Resource
from pykueue.controller.caches import Caches
from pykueue.controller.explain.service import ExplainService
from pykueue.controller.leader import Leader
from pykueue.controller.ownership import Ownership
from pykueue.controller.webhooks.review import Review
from pykueue.controller.webhooks.server import reviewers
from pykueue.install.webhooks import path_of
from pykueue.jobs.registry import enabled_kinds
from pykueue.kube import Client, Response
from pykueue.kube.requests import merge_patch
from tests.faults import rest
from tests.faults.fields import merged
from tests.faults.server import Server, key_of


class _WallClock:
    time = staticmethod(time.time)

    @staticmethod
    def timestamp(ahead=0):
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + ahead))


class _Transport:
    def __init__(self):
        self.webhooks = {}
        self._server = Server(_WallClock, {})
        self._rest, self._written = rest.Rest(self._server, random.Random(0)), asyncio.Event()
        self._server.observers.append(self._wake_watches)

    async def send(self, request):
        await asyncio.sleep(0)
        plural, key, subresource = rest.route(request.path)
        if request.method == "POST" and plural != "events":
            return await self._create(request, plural)
        if request.content_type == "application/json-patch+json":
            old = self._server.get(plural, key)
            new = pyjsonpatch.apply_patch(deepcopy(old), msgspec.json.decode(request.body)).obj
            return _ok(self._server.patch("user", plural, key, merge_patch(old, new), subresource))
        return self._rest.handle(request)

    async def stream(self, request):
        if request.path.endswith("/log"):  # no pod prints anything
            return
        history = self._server.history[rest.route(request.path).plural]
        position = sum(write.version <= int(request.params["resourceVersion"]) for write in history)
        while True:
            while position == len(history):
                await self._written.wait()
            if line := rest.event_for(history[position], request.params.get("labelSelector")):
                yield line
            position += 1

    async def _create(self, request, plural):
        body = merged({}, msgspec.json.decode(request.body))  # without nulls
        group, _, version = body["apiVersion"].rpartition("/")
        namespace = body["metadata"].get("namespace", "")
        resource = Resource(group, version, body["kind"], plural, bool(namespace))
        if webhook := self.webhooks.get(path_of("mutate", resource)):
            answer = await webhook(Review(namespace, body, None, Caller("admin"), request.params.get("fieldManager")))
            assert not answer.violations
            body = answer.changed
        response = self._rest.handle(replace(request, body=msgspec.json.encode(body)))
        if plural in ("nodes", "jobs"):  # a Node keeps the status that it is given, and a Job gets an empty one
            return _ok(self._server.patch("user", plural, key_of(body), {"status": body.get("status", {})}, "status"))
        return response

    def _wake_watches(self, _write):
        self._written.set()
        self._written = asyncio.Event()


def _ok(obj):
    return Response(200, msgspec.json.encode(obj))


class _Explainer:
    """In place of the SDK's, which asks through the aggregated API."""

    def __init__(self, insight):
        self._insight = insight

    async def explain(self, subject):
        return await self._insight.explain(subject, sees_all=True)

    async def preview(self, manifest, namespace):
        return await self._insight.preview(manifest, namespace, sees_all=True)


@asynccontextmanager
async def cluster_in_memory(frameworks):
    """Yields a client and an explainer."""
    configuration = settings.Configuration(integrations=settings.Integrations(tuple(frameworks)))
    transport, kinds = _Transport(), enabled_kinds(configuration.integrations)
    client = Client(transport)
    caches = Caches(client, kinds)
    tasks = [asyncio.create_task(caches.run())]
    await caches.synced()
    transport.webhooks = reviewers(caches, Ownership(client, caches, configuration), username="admin")
    leader, loaded = Leader(client, caches, configuration, time.time), asyncio.Queue()
    leader.loaded.connect(loaded.put_nowait)
    tasks.append(asyncio.create_task(leader.run()))
    try:
        yield client, _Explainer(ExplainService(client, caches, await loaded.get(), configuration, kinds, time.time))
    finally:
        for task in tasks:
            task.cancel()
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
    assert all(isinstance(each, asyncio.CancelledError) for each in outcomes), outcomes
