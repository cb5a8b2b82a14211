"""Keeping the webhook configurations true to this process and to the namespaces that have a default LocalQueue."""

from __future__ import annotations

import asyncio
import logging
from urllib.parse import urlsplit

from pykueue.api.queues import LocalQueue
from pykueue.controller.caches import Caches, follow
from pykueue.controller.clock import Clock
from pykueue.controller.install import put
from pykueue.controller.jobs.ownership import DEFAULT_NAME, Ownership
from pykueue.controller.webhooks.registration import MUTATING, NAMES, Registration
from pykueue.controller.workqueue import WorkQueue
from pykueue.kube import Client, NotFound

log = logging.getLogger(__name__)

LOOK_EVERY = 2.0


class Upkeep:
    def __init__(self, client: Client, caches: Caches, ownership: Ownership, registration: Registration) -> None:
        self._client, self._caches, self._ownership, self._registration = client, caches, ownership, registration
        self._registered: list[str] | None = None

    async def register(self) -> None:
        queues = [queue.metadata for queue in self._caches.local_queues.values() if queue.metadata.name == DEFAULT_NAME]
        claimed = sorted([each.namespace for each in queues if await self._ownership.covers_namespace(each.namespace)])
        if claimed != self._registered:
            for resource, configuration in self._registration.configurations(claimed).items():
                await put(self._client, resource, configuration)
            self._registered = claimed

    async def run(self, clock: Clock) -> None:
        """For the leader, which also points the hooks at itself if they are reached by URL."""

        def queue_changed(queue: LocalQueue) -> None:
            if queue.metadata.name == DEFAULT_NAME:
                work.add("hooks")

        async def reconcile(_: str) -> float | None:
            shared = self._registration.endpoint.url and self._registration.config.leader_election.leader_elect
            if shared and await self._point_at_a_dead_replica():
                self._registered = None
            await self.register()
            return clock() + LOOK_EVERY if shared else None

        self._registered = None
        work = WorkQueue("webhook configuration", reconcile, clock, workers=1)
        work.add("hooks")
        follow(self._caches.local_queues, queue_changed, lambda _: None)
        follow(self._caches.namespaces, lambda _: work.add("hooks"), lambda namespace: namespace.metadata.labels)
        await work.run()

    async def _point_at_a_dead_replica(self) -> bool:
        """A URL names one replica, the last to start. With no Service to route around it, its end is ours to notice."""
        try:
            hooks = (await self._client.get(MUTATING, NAMES[MUTATING]))["webhooks"]
            url = urlsplit(hooks[0]["clientConfig"]["url"])
            async with asyncio.timeout(LOOK_EVERY):
                _, connection = await asyncio.open_connection(url.hostname, url.port or 443)
        except (LookupError, NotFound, OSError):
            return True
        connection.close()
        return False

    async def share_authority(self) -> None:
        """Where someone else installed the configurations, only make them trust our certificate."""
        bundle = self._registration.endpoint.client_config("")["caBundle"]
        for resource, name in NAMES.items():
            try:
                configuration = await self._client.get(resource, name)
            except NotFound:
                log.warning(
                    "%s %s is missing, so jobs can start unqueued; run once with --install", resource.kind, name
                )
                continue
            for hook in configuration.get("webhooks", ()):
                hook["clientConfig"]["caBundle"] = bundle
            await self._client.replace(resource, configuration)
