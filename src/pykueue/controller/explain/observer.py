"""The controller's own caches and scheduler, told of the cluster but never asked to decide."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial

from pykueue.api import keys, quantity
from pykueue.api.config import Configuration
from pykueue.api.queues import LocalQueue
from pykueue.controller.caches import Caches, follow
from pykueue.controller.device_cache import DeviceCache
from pykueue.controller.explain.service import ExplainService
from pykueue.controller.loop import SchedulerLoop
from pykueue.controller.node_cache import NodeCache
from pykueue.jobs import JobKind
from pykueue.kube import Client, Forbidden, KubeError, NotFound, Request, Response
from pykueue.scheduler import Scheduler, weight_of

LOOK_EVERY = 5.0


@asynccontextmanager
async def observe(client: Client, config: Configuration, kinds: Sequence[JobKind]) -> AsyncIterator[ExplainService]:
    """Lists the cluster, then watches it. Raises the `KubeError` of the first list that fails.

    Any task may leave the block.
    """
    loaded: asyncio.Future[ExplainService] = asyncio.get_running_loop().create_future()
    watching = asyncio.create_task(_watch(Client(_Reader(client, loaded)), config, kinds, loaded))
    try:
        await asyncio.wait([loaded, watching], return_when=asyncio.FIRST_COMPLETED)
        yield loaded.result() if loaded.done() else watching.result()
    finally:
        watching.cancel()
        await asyncio.wait([watching])


async def _watch(
    client: Client, config: Configuration, kinds: Sequence[JobKind], loaded: asyncio.Future[ExplainService]
) -> ExplainService:
    """Load the cluster, resolve `loaded`, and keep the scheduler current for ever."""
    caches, devices = Caches(client, ()), DeviceCache(client, config)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(caches.run())
        tasks.create_task(devices.run())
        await caches.synced()
        nodes = NodeCache(client, caches.topologies)
        tasks.create_task(nodes.run())
        loop = SchedulerLoop(caches, devices, nodes, config, time.time)
        await devices.synced()
        await loop.load()
        follow(caches.local_queues, partial(_recall, caches, loop.scheduler), lambda queue: queue.status.fair_sharing)
        service = ExplainService(client, caches, loop, config, kinds, time.time, passive=True)
        if not loaded.done():
            loaded.set_result(service)
        while True:
            await asyncio.sleep(LOOK_EVERY)
            await service.catch_up()


def _recall(caches: Caches, scheduler: Scheduler, version: LocalQueue) -> None:
    """Take a LocalQueue's fair-sharing usage from its status, since only the leader samples it."""
    queue = caches.local_queues.get(version.metadata.key)
    stored = queue and queue.status.fair_sharing and queue.status.fair_sharing.admission_fair_sharing_status
    if queue and stored and scheduler.policy.usage_decay:
        consumed = {name: quantity.parse(value) for name, value in stored.consumed_resources.items()}
        scheduler.fair_usage.forget(queue.metadata.key)
        scheduler.fair_usage.track(queue.metadata.key, weight_of(queue.spec.fair_sharing), consumed, time.time())


class _Reader:
    """A transport that only reads, and ends the first load at a failure that a `Store` would wait out."""

    def __init__(self, client: Client, loaded: asyncio.Future[ExplainService]) -> None:
        self._client, self._loaded = client, loaded

    async def send(self, request: Request) -> Response:
        assert request.method == "GET", request
        try:
            return Response(200, await self._read(request))
        except KubeError as error:
            optional = isinstance(error, NotFound) and not request.path.startswith(f"/apis/{keys.GROUP}/")
            if optional or self._loaded.done():
                raise
            self._loaded.set_exception(error)
            return await asyncio.Future()  # until cancelled, so that the failure is not logged as well

    async def _read(self, request: Request) -> bytes:
        try:
            return await self._client.read(request)
        except Forbidden:  # nobody has rights to a group that is not installed, and this then raises `NotFound`
            await self._client.read(Request("GET", "/".join(request.path.split("/")[:4])))
            raise

    def stream(self, request: Request) -> AsyncGenerator[bytes, None]:
        return self._client.watch(request)
