"""Keeping the quota of a manager's ClusterQueues at that of their workers."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

import msgspec

from pykueue.api import conditions
from pykueue.api.clock import Clock, as_datetime
from pykueue.api.multikueue import MultiKueueConfig
from pykueue.api.queues import ClusterQueue, LocalQueue, checks_of
from pykueue.clusters.credentials import REJOIN, missing_rights
from pykueue.controller.caches import Caches, follow
from pykueue.controller.multikueue.worker_cache import RECHECK_DENIED
from pykueue.controller.workqueue import WorkQueue
from pykueue.kube import Client, Store
from pykueue.multikueue import quotas
from pykueue.multikueue.health import config_name, dispatches


class QuotaAutomation:
    """Writes the quota and the condition of each ClusterQueue with a MultiKueue check. It owns the workers' queues."""

    def __init__(
        self, caches: Caches, configs: Store[MultiKueueConfig], is_away: Callable[[str], bool], clock: Clock
    ) -> None:
        """`is_away` is false for a worker that is connected, and while the first attempt to connect is under way."""
        self._caches, self._configs, self._is_away, self._clock = caches, configs, is_away, clock
        self._work = WorkQueue("ClusterQueue", self._reconcile, clock, workers=4)
        self._workers: dict[str, tuple[Store[LocalQueue], Store[ClusterQueue]] | str] = {}
        """The queues of each connected worker, or why they cannot be read."""

    async def run(self) -> None:
        caches = self._caches
        follow(caches.cluster_queues, self._revisit, lambda queue: queue.spec)
        follow(caches.local_queues, lambda queue: self._work.add(queue.spec.cluster_queue), lambda queue: queue.spec)
        follow(caches.checks, lambda _: self.revisit_all(), lambda check: check.spec)
        follow(self._configs, lambda _: self.revisit_all())
        await self._work.run()

    async def follow_worker(self, name: str, worker: Client) -> None:
        """Watch a worker's queues, for as long as the connection to it lasts."""
        stores = local_queues, cluster_queues = Store.typed(worker, LocalQueue), Store.typed(worker, ClusterQueue)
        try:
            for store in stores:
                while denial := await missing_rights(worker, store.resource, ("list", "watch")):
                    self._workers[name] = denial
                    self.revisit_all()
                    await asyncio.sleep(RECHECK_DENIED)
            async with asyncio.TaskGroup() as tasks:
                for store in stores:
                    tasks.create_task(store.run())
                    await store.synced.wait()
                self._workers[name] = stores
                follow(local_queues, lambda _: self.revisit_all(), lambda queue: queue.spec)
                follow(cluster_queues, lambda _: self.revisit_all(), lambda queue: queue.spec)
                self.revisit_all()
        finally:
            self._workers.pop(name, None)

    def revisit_all(self) -> None:
        for queue in self._caches.cluster_queues.values():
            self._revisit(queue)

    def _revisit(self, queue: ClusterQueue) -> None:
        self._work.add(queue.metadata.name)

    async def _reconcile(self, name: str) -> None:
        store = self._caches.cluster_queues
        if (queue := store.get(name)) is None:
            return
        old = new = queue.status.conditions
        check = next((each for each in map(self._caches.checks.get, checks_of(queue.spec)) if dispatches(each)), None)
        if check is None:
            new = conditions.without(old, quotas.CONDITION)
        elif (plan := self._plan(queue, self._configs.get(config_name(check)))) is not None:
            if plan.groups:
                await store.patch(queue, {"spec": {"resourceGroups": msgspec.to_builtins(plan.groups)}})
                return
            now, generation = as_datetime(self._clock()), queue.metadata.generation
            new = conditions.put(old, quotas.CONDITION, plan.works, *plan[:2], now=now, generation=generation)
        if new != old:
            await store.patch(queue, {"status": {"conditions": new}}, subresource="status")

    def _plan(self, queue: ClusterQueue, config: MultiKueueConfig | None) -> quotas.Automation | None:
        """None while a worker has yet to answer, so that no restart takes the quota away."""
        if config is None or quotas.why_manual(queue, config):
            return quotas.why_manual(queue, config)
        fed_by = [each.metadata.key for each in self._caches.local_queues_by_cluster_queue[queue.metadata.name]]
        found: list[ClusterQueue] = []
        for name in (name for name in config.spec.clusters if not self._is_away(name)):
            if (stores := self._workers.get(name)) is None:
                return None
            if isinstance(stores, str):
                return quotas.unsupported(f"on {name}, {stores}; {REJOIN}")
            found += quotas.behind(fed_by, stores[0].get, stores[1].get)
        return quotas.automate(queue, found)
