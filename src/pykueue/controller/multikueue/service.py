"""Running MultiKueue, and reconciling its MultiKueueClusters and AdmissionChecks."""

import asyncio
import math
from functools import cached_property
from typing import TypeVar

from pykueue.api import conditions, state
from pykueue.api.checks import AdmissionCheck
from pykueue.api.clock import Clock, as_datetime
from pykueue.api.config import Configuration
from pykueue.api.multikueue import MultiKueueCluster, MultiKueueConfig
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches, follow
from pykueue.controller.events import EventRecorder
from pykueue.controller.multikueue.connection import ACTIVE, WorkerConnection
from pykueue.controller.multikueue.dispatcher import Dispatcher
from pykueue.controller.multikueue.quota_automation import QuotaAutomation
from pykueue.controller.signals import Signal
from pykueue.controller.workloads import WorkloadReconciler
from pykueue.controller.workqueue import WorkQueue
from pykueue.kube import Client, Store
from pykueue.multikueue.dispatch_state import WorkerView
from pykueue.multikueue.health import config_name, dispatches, health_of

Reported = TypeVar("Reported", MultiKueueCluster, AdmissionCheck)


class MultiKueue:
    """Owns the `Dispatcher`, a `WorkerConnection` for each worker, and the Active conditions of clusters and checks.

    Until a MultiKueueCluster or a MultiKueue check exists, it is one idle watch.
    """

    def __init__(
        self,
        client: Client,
        caches: Caches,
        workloads: WorkloadReconciler,
        events: EventRecorder,
        config: Configuration,
        clock: Clock,
    ) -> None:
        self._client, self._caches, self._checks, self._workloads = client, caches, caches.checks, workloads
        self._events, self._config, self._clock = events, config, clock
        self._clusters = Store.typed(client, MultiKueueCluster, optional=True)
        self._configs = Store.typed(client, MultiKueueConfig)
        self._workers: dict[str, WorkerConnection] = {}
        self._connections: dict[str, tuple[object, asyncio.Task[None]]] = {}
        self._cluster_work = WorkQueue("MultiKueueCluster", self._reconcile_cluster, clock, workers=4)
        self._check_work = WorkQueue("AdmissionCheck", self._reconcile_check, clock, workers=1)
        self._quotas = None
        if config.features.quota_automation:
            self._quotas = QuotaAutomation(caches, self._configs, self._is_away, clock)
        self._connecting, self._started = asyncio.TaskGroup(), False
        self.stopped = Signal[Workload]()
        """Carries an evicted or deleted Workload whose job no worker runs any more."""
        self.dispatched, self.admitted = Signal[str, str](), Signal[str, str]()
        """Each carries the names of a Workload's ClusterQueue and of a worker."""

    def has_stopped(self, workload: Workload) -> bool:
        """Whether an evicted or deleted Workload's job is known to run on no worker."""
        return self._started and self._dispatcher.has_stopped(workload)

    async def run(self) -> None:
        needed = asyncio.Event()
        follow(self._clusters, lambda _: needed.set())
        if any(each.status.cluster_name and not state.is_finished(each) for each in self._caches.workloads.outlines()):
            needed.set()  # or nobody would ever give up on its worker
        follow(self._checks, lambda check: needed.set() if dispatches(check) else None)
        async with self._connecting, asyncio.TaskGroup() as tasks:  # what starts connections must end before they do
            tasks.create_task(self._clusters.run())
            if self._quotas is None:  # which also takes its condition off a queue that has lost its check
                await needed.wait()
            await self._clusters.synced.wait()
            tasks.create_task(self._configs.run())
            await self._configs.synced.wait()
            dispatcher, self._started = self._dispatcher, True
            follow(self._clusters, self._cluster_changed)
            follow(self._configs, lambda _: self._revisit(), lambda config: config.spec)
            follow(self._checks, self._check_changed)
            follow(self._checks, lambda _: dispatcher.revisit_all(), lambda check: check.spec)
            for part in (dispatcher.local_jobs, dispatcher, self._cluster_work, self._check_work):
                tasks.create_task(part.run())
            if self._quotas is not None:
                tasks.create_task(self._quotas.run())

    @cached_property
    def _dispatcher(self) -> Dispatcher:
        """Made on first use, since it indexes every Workload and follows every job."""
        dispatcher = Dispatcher(
            self._client,
            self._caches,
            self._workloads,
            self._events,
            self._config,
            self._clock,
            clusters_of=self._clusters_of,
            is_listed=lambda name: any(name in config.spec.clusters for config in self._configs.values()),
            disconnected_view=self._disconnected_view,
        )
        dispatcher.stopped.connect(self.stopped.emit)
        dispatcher.dispatched.connect(self.dispatched.emit)
        dispatcher.admitted.connect(self.admitted.emit)
        return dispatcher

    def _clusters_of(self, check_name: str) -> tuple[str, ...] | None:
        check = self._checks.get(check_name)
        config = self._configs.get(config_name(check)) if check else None
        return config.spec.clusters if config else None

    def _disconnected_view(self, name: str) -> WorkerView:
        worker = self._worker(name)
        if self._clusters.get(name) is None:
            problem = "its MultiKueueCluster does not exist; create it with `pykueue cluster join`"
        elif worker.status is None or worker.status.reason == ACTIVE:
            return WorkerView(name, connected=False, lost_at=math.inf, problem="the manager is connecting to it")
        else:
            problem = worker.status.message
        lost_at = worker.last_heartbeat + self._config.multi_kueue.worker_lost_timeout
        return WorkerView(name, connected=False, lost_at=lost_at, problem=problem)

    def _is_away(self, name: str) -> bool:
        return not self._disconnected_view(name).connecting

    def _revisit_worker(self) -> None:
        self._dispatcher.revisit_all()
        if self._quotas is not None:
            self._quotas.revisit_all()

    def _worker(self, name: str) -> WorkerConnection:
        if name not in self._workers:
            worker = WorkerConnection(name, self._client, self._dispatcher, self._quotas, self._config, self._clock)
            self._workers[name] = worker
            worker.changed.connect(lambda: self._cluster_work.add(name))
            worker.changed.connect(self._revisit_worker)
            cluster = self._clusters.get(name)
            active = conditions.find(cluster.status.conditions, ACTIVE) if cluster else None
            if active is not None and active.status == "False":  # so that a restart does not begin the wait anew
                worker.last_heartbeat = min(worker.last_heartbeat, active.last_transition_time.timestamp())
        return self._workers[name]

    def _revisit(self) -> None:
        self._dispatcher.revisit_workers()
        self._dispatcher.revisit_all()
        for check in self._checks.values():
            self._check_changed(check)

    def _cluster_changed(self, cluster: MultiKueueCluster) -> None:
        self._cluster_work.add(cluster.metadata.name)
        for check in self._checks.values():
            self._check_changed(check)

    def _check_changed(self, check: AdmissionCheck) -> None:
        if dispatches(check):
            self._check_work.add(check.metadata.name)

    async def _reconcile_cluster(self, name: str) -> None:
        cluster, worker = self._clusters.get(name), self._worker(name)
        wanted = (cluster.metadata.uid, cluster.spec) if cluster else None
        running_for, task = self._connections.get(name, (None, None))
        if wanted != running_for:
            if task is not None:
                del self._connections[name]
                task.cancel()
                await asyncio.wait([task])
            worker.status = None
            if cluster is not None:
                self._connections[name] = wanted, self._connecting.create_task(worker.run(cluster.spec.cluster_source))
            self._revisit_worker()
        elif cluster is not None and worker.status is not None:
            await self._set_active(self._clusters, cluster, worker.status.reason == ACTIVE, *worker.status)

    async def _reconcile_check(self, name: str) -> None:
        if (check := self._checks.get(name)) is not None and dispatches(check):
            await self._set_active(self._checks, check, *health_of(check, self._configs.get, self._clusters.get))

    async def _set_active(self, store: Store[Reported], obj: Reported, status: bool, reason: str, message: str) -> None:
        old, now = obj.status.conditions, as_datetime(self._clock())
        sentence = message[:1].upper() + message[1:]
        new = conditions.put(old, ACTIVE, status, reason, sentence, now=now, generation=obj.metadata.generation)
        if new is not old:
            await store.patch(obj, {"status": {"conditions": new}}, subresource="status")
