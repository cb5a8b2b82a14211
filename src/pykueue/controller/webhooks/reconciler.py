"""Keeping the webhook configurations true to this process and to the namespaces that have a default LocalQueue.

Which hooks there are depends on the cluster's state, so a chart cannot know. It ships both configurations empty and
marked as ours to fill. Any other is replaced only with `--install`, and otherwise gets just our authority.
"""

from __future__ import annotations

import dataclasses
import hashlib
import json
import logging

from pykueue.api import keys
from pykueue.api.clock import Clock
from pykueue.api.meta import Json, Resource
from pykueue.api.queues import LocalQueue
from pykueue.controller.caches import Caches, follow
from pykueue.controller.ownership import DEFAULT_NAME, Ownership
from pykueue.controller.webhooks.certificates import Tls
from pykueue.controller.workqueue import WorkQueue
from pykueue.install import addresses
from pykueue.install.api_services import share_authority
from pykueue.install.crds import route_conversions
from pykueue.install.webhooks import NAMES, Registration
from pykueue.kube import Client, Forbidden, NotFound

log = logging.getLogger(__name__)


LOOK_EVERY = 2.0
SHARE_EVERY = 60.0


class WebhookConfigReconciler:
    """Writes the two webhook configurations, and the CA bundles of the APIServices and CRDs that lead to us."""

    def __init__(
        self,
        client: Client,
        caches: Caches,
        ownership: Ownership,
        registration: Registration,
        tls: Tls,
        *,
        installs: bool,
    ) -> None:
        self._client, self._caches, self._ownership = client, caches, ownership
        self._registration, self._tls, self._installs = registration, tls, installs
        self._config = registration.config
        self._wanted: dict[Resource, Json] = {}
        self._missing: set[str] = set()

    async def register(self) -> None:
        """Write the configurations as a replica starts. A URL then names this replica, until the leader's next pass."""
        for resource, wanted in (await self._configurations()).items():
            await self._keep(resource, wanted["webhooks"], afresh=True)

    async def run(self, clock: Clock) -> None:
        """Keep the configurations current as the leader, undoing what other replicas and chart upgrades write."""

        def queue_changed(queue: LocalQueue) -> None:
            if queue.metadata.name == DEFAULT_NAME:
                work.add("hooks")

        async def reconcile(key: str) -> float:
            if key == "authority":
                await self._share_authority()
                return clock() + SHARE_EVERY
            wanted = await self._configurations()
            # Without an election there may be another leader, and the last to start must win.
            if wanted != self._wanted or self._config.leader_election.leader_elect:
                for resource in NAMES:
                    if await self._keep(resource, wanted[resource]["webhooks"]):
                        work.add("authority")
                self._wanted = wanted
            return clock() + LOOK_EVERY

        work = WorkQueue("webhook configuration", reconcile, clock, workers=1)
        work.add("hooks")
        work.add("authority")
        follow(self._caches.local_queues, queue_changed, lambda _: None)
        follow(self._caches.namespaces, lambda _: work.add("hooks"), lambda namespace: namespace.metadata.labels)
        await work.run()

    async def _share_authority(self) -> None:
        endpoint = self._registration.endpoint
        if self._installs and self._config.leader_election.leader_elect:  # it takes a URL back, as with the hooks
            await route_conversions(self._client, endpoint)
        if endpoint.authority:
            await share_authority(self._client, endpoint)

    async def _configurations(self) -> dict[Resource, Json]:
        endpoint = dataclasses.replace(self._registration.endpoint, authority=self._tls.authority)
        self._registration = dataclasses.replace(self._registration, endpoint=endpoint)
        queues = [queue.metadata for queue in self._caches.local_queues.values() if queue.metadata.name == DEFAULT_NAME]
        claimed = sorted([each.namespace for each in queues if await self._ownership.covers_namespace(each.namespace)])
        return self._registration.configurations(claimed)

    async def _keep(self, resource: Resource, hooks: list[Json], *, afresh: bool = False) -> bool:
        """Bring one configuration up to date, and return whether that took a write."""
        found = await self._read(resource)
        metadata, bundle = found["metadata"], self._registration.endpoint.bundle
        exists, annotations, old = "uid" in metadata, metadata.get("annotations", {}), found.get("webhooks", [])
        trusted = not bundle or all(hook["clientConfig"].get("caBundle") == bundle for hook in old)
        if self._installs or (
            annotations.get(keys.KEPT_BY_CONTROLLER) == "true" and addresses.is_deployed(self._config)
        ):
            digest = hashlib.sha256(json.dumps(hooks).encode()).hexdigest()[:16]
            if not afresh and trusted and annotations.get(keys.HOOKS_DIGEST) == digest and len(old) == len(hooks):
                return False
            metadata["annotations"] = {**annotations, keys.HOOKS_DIGEST: digest}
        elif not trusted and self._config.internal_cert_management.enable:
            hooks = [{**hook, "clientConfig": {**hook["clientConfig"], "caBundle": bundle}} for hook in old]
        else:
            return False
        await (self._client.replace if exists else self._client.create)(resource, {**found, "webhooks": hooks})
        return True

    async def _read(self, resource: Resource) -> Json:
        name = NAMES[resource]
        try:
            return await self._client.get(resource, name)
        except Forbidden:  # which does no harm if someone else sees to both hooks and certificates
            if self._installs or self._config.internal_cert_management.enable:
                raise
        except NotFound:
            if not self._installs and name not in self._missing:
                self._missing.add(name)
                log.warning("%s %s is missing, so jobs can start unqueued; install it again", resource.kind, name)
        return {"metadata": {"name": name}}
