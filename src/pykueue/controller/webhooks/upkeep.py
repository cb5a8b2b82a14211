"""Keeping the webhook configurations true to this process and to the namespaces that have a default LocalQueue."""

from __future__ import annotations

import logging

from pykueue.api.queues import LocalQueue
from pykueue.controller.caches import Caches, follow
from pykueue.controller.clock import Clock
from pykueue.controller.install import put
from pykueue.controller.jobs.ownership import DEFAULT_NAME, Ownership
from pykueue.controller.webhooks.registration import NAMES, Registration
from pykueue.controller.workqueue import WorkQueue
from pykueue.kube import Client, NotFound

log = logging.getLogger(__name__)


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

        self._registered = None
        work = WorkQueue("webhook configuration", lambda _: self.register(), clock, workers=1)
        work.add("hooks")
        follow(self._caches.local_queues, queue_changed, lambda _: None)
        follow(self._caches.namespaces, lambda _: work.add("hooks"), lambda namespace: namespace.metadata.labels)
        await work.run()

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
