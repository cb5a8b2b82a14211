"""Runs MultiKueue. Until one of its objects exists, that is one idle watch of MultiKueueClusters."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable
from typing import TypeVar

from pykueue.api import conditions
from pykueue.api.checks import AdmissionCheck
from pykueue.api.clock import as_datetime
from pykueue.api.multikueue import MultiKueueCluster, MultiKueueConfig
from pykueue.controller.caches import follow
from pykueue.controller.multikueue.connection import ACTIVE, Worker
from pykueue.controller.multikueue.dispatcher import Dispatcher, Surroundings
from pykueue.controller.workqueue import WorkQueue
from pykueue.kube import Store
from pykueue.multikueue.dispatch_state import Site
from pykueue.multikueue.health import config_name, dispatches, health_of

__all__ = ["Surroundings", "dispatch"]

Reported = TypeVar("Reported", MultiKueueCluster, AdmissionCheck)


async def dispatch(around: Surroundings) -> None:
    needed = asyncio.Event()
    clusters = Store.typed(around.client, MultiKueueCluster, optional=True)
    follow(clusters, lambda _: needed.set())
    follow(around.caches.checks, lambda check: needed.set() if dispatches(check) else None)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(clusters.run())
        await needed.wait()
        await clusters.synced.wait()
        await _Service(around, clusters, tasks).run()


class _Service:
    def __init__(self, around: Surroundings, clusters: Store[MultiKueueCluster], tasks: asyncio.TaskGroup) -> None:
        self._around, self._clusters, self._tasks, self._clock = around, clusters, tasks, around.clock
        self._configs = Store.typed(around.client, MultiKueueConfig)
        self._dispatcher = Dispatcher(around, self._clusters_of, self._absent)
        self._workers: dict[str, Worker] = {}
        self._connections: dict[str, tuple[object, asyncio.Task[None]]] = {}
        self._cluster_work = WorkQueue("MultiKueueCluster", self._keep_cluster, around.clock, workers=4)
        self._check_work = WorkQueue("AdmissionCheck", self._report_check, around.clock, workers=1)

    async def run(self) -> None:
        tasks, dispatcher = self._tasks, self._dispatcher
        tasks.create_task(self._configs.run())
        await self._configs.synced.wait()
        follow(self._clusters, self._cluster_changed)
        follow(self._configs, lambda _: self._revisit(), lambda config: config.spec)
        follow(self._around.caches.checks, self._check_changed)
        follow(self._around.caches.checks, lambda _: dispatcher.revisit_all(), lambda check: check.spec)
        for work in (dispatcher.parcels.run(), dispatcher.run(), self._cluster_work.run(), self._check_work.run()):
            tasks.create_task(work)

    def _clusters_of(self, check_name: str) -> tuple[str, ...] | None:
        check = self._around.caches.checks.get(check_name)
        config = self._configs.get(config_name(check)) if check else None
        return config.spec.clusters if config else None

    def _absent(self, name: str) -> Site:
        worker = self._worker(name)
        if self._clusters.get(name) is None:
            trouble = "its MultiKueueCluster does not exist; create it with `pykueue cluster join`"
        elif worker.report is None or worker.report.reason == ACTIVE:
            return Site(name, connected=False, lost_at=math.inf, trouble="the manager is connecting to it")
        else:
            trouble = worker.report.message
        lost_at = worker.heard_at + self._around.config.multi_kueue.worker_lost_timeout
        return Site(name, connected=False, lost_at=lost_at, trouble=trouble)

    def _worker(self, name: str) -> Worker:
        if name not in self._workers:
            worker = self._workers[name] = Worker(name, self._around, self._dispatcher, self._on_change_of(name))
            cluster = self._clusters.get(name)
            active = conditions.find(cluster.status.conditions, ACTIVE) if cluster else None
            if active is not None and active.status == "False":  # so that a restart does not begin the wait anew
                worker.heard_at = min(worker.heard_at, active.last_transition_time.timestamp())
        return self._workers[name]

    def _on_change_of(self, name: str) -> Callable[[], None]:
        def changed() -> None:
            self._cluster_work.add(name)
            self._dispatcher.revisit_all()

        return changed

    def _revisit(self) -> None:
        self._dispatcher.revisit_all()
        for check in self._around.caches.checks.values():
            self._check_changed(check)

    def _cluster_changed(self, cluster: MultiKueueCluster) -> None:
        self._cluster_work.add(cluster.metadata.name)
        for check in self._around.caches.checks.values():
            self._check_changed(check)

    def _check_changed(self, check: AdmissionCheck) -> None:
        if dispatches(check):
            self._check_work.add(check.metadata.name)

    async def _keep_cluster(self, name: str) -> None:
        cluster, worker = self._clusters.get(name), self._worker(name)
        wanted = (cluster.metadata.uid, cluster.spec) if cluster else None
        running_for, task = self._connections.get(name, (None, None))
        if wanted != running_for:
            if task is not None:
                del self._connections[name]
                task.cancel()
                await asyncio.wait([task])
            worker.report = None
            if cluster is not None:
                self._connections[name] = wanted, self._tasks.create_task(worker.run(cluster.spec.cluster_source))
            self._dispatcher.revisit_all()
        elif cluster is not None and worker.report is not None:
            await self._set_active(self._clusters, cluster, worker.report.reason == ACTIVE, *worker.report)

    async def _report_check(self, name: str) -> None:
        checks = self._around.caches.checks
        if (check := checks.get(name)) is not None and dispatches(check):
            await self._set_active(checks, check, *health_of(check, self._configs.get, self._clusters.get))

    async def _set_active(self, store: Store[Reported], obj: Reported, status: bool, reason: str, message: str) -> None:
        old, now = obj.status.conditions, as_datetime(self._clock())
        sentence = message[:1].upper() + message[1:]
        new = conditions.put(old, ACTIVE, status, reason, sentence, now=now, generation=obj.metadata.generation)
        if new is not old:
            await store.patch(obj, {"status": {"conditions": new}}, subresource="status")
