"""The connection to one worker."""

import asyncio
import logging
import math
from contextlib import aclosing
from typing import NoReturn

from pykueue.api.clock import Clock
from pykueue.api.config import Configuration
from pykueue.api.multikueue import ClusterSource
from pykueue.api.workload import Workload
from pykueue.clusters import credentials
from pykueue.clusters.credentials import CONNECTED, Access, Lifetime, ping, require_workloads, why_unusable
from pykueue.controller.multikueue.dispatcher import Dispatcher
from pykueue.controller.multikueue.quota_automation import QuotaAutomation
from pykueue.controller.multikueue.worker_cache import WorkerCache
from pykueue.controller.multikueue.worker_reconciler import WorkerReconciler
from pykueue.controller.signals import Signal
from pykueue.kube import Client, CredentialsError, KubeError
from pykueue.kube.errors import ProblemLog, first_error
from pykueue.kube.kubeconfig import Target
from pykueue.kube.untrusted import RedactingTransport
from pykueue.queueing.registry import Problem

log = logging.getLogger(__name__)

ACTIVE = "Active"
SILENCE_SECONDS = (3.0, 15.0)
"""A worker counts as away after `workerLostTimeout` without an answer, but within these limits."""
FIRST_LIST_SECONDS = 120.0
SHORTEST_PAUSE = 0.5
LONGEST_PAUSE = 10.0
RENEWAL_PAUSE = 60.0


class WorkerConnection:
    """Keeps one worker connected, with a `WorkerCache` and a `WorkerReconciler` for each connection.

    It owns the heartbeat, the renewal of the token, and the content of the worker's Active condition.
    """

    def __init__(
        self,
        name: str,
        manager: Client,
        dispatcher: Dispatcher,
        quotas: QuotaAutomation | None,
        config: Configuration,
        clock: Clock,
    ) -> None:
        self.name, self._manager, self._dispatcher, self._config, self._clock = name, manager, dispatcher, config, clock
        self._quotas = quotas
        self.changed = Signal[()]()
        self.status: Problem | None = None
        """The reason and message of its Active condition. None until an attempt to connect has had its outcome."""
        self.last_heartbeat = self._clock()
        shortest, longest = SILENCE_SECONDS
        silence = min(max(self._config.multi_kueue.worker_lost_timeout, shortest), longest)
        self._heartbeat_interval, self._timeout = silence / 3, silence * 2 / 3

    async def run(self, source: ClusterSource) -> None:
        current, connection = None, None
        async with asyncio.TaskGroup() as tasks:
            async for found in credentials.kubeconfigs(self._manager, self._config, source):
                if found == current:
                    continue
                current = found
                if connection is not None:
                    connection.cancel()
                    await asyncio.wait([connection])
                if isinstance(found, Problem):
                    self._report(found)
                else:
                    self.status, connection = None, tasks.create_task(self._stay_connected(found))

    @property
    def _is_active(self) -> bool:
        return self.status is not None and self.status.reason == ACTIVE

    def _report(self, status: Problem) -> None:
        if status != self.status:
            self.status = status
            level = logging.INFO if status.reason == ACTIVE else logging.WARNING
            log.log(level, "%s", status.message, extra={"kind": "MultiKueueCluster", "key": self.name})
            self.changed.emit()

    async def _stay_connected(self, kubeconfig: Access) -> None:
        if isinstance(target := await asyncio.to_thread(kubeconfig.target), Problem):
            self._report(target)
            return
        lifetime, pause = credentials.lifetime_of(target), SHORTEST_PAUSE
        while True:
            # In a task of its own, since a TaskGroup that fails while it is cancelled raises only the failure.
            [error] = await asyncio.gather(self._connect(kubeconfig, target, lifetime), return_exceptions=True)
            cause = first_error(error)
            if not isinstance(cause, KubeError | TimeoutError):  # only this worker suffers from an odd answer
                log.error("the connection to %s failed", self.name, exc_info=cause)
            pause = SHORTEST_PAUSE if self._is_active else min(2 * pause, LONGEST_PAUSE)
            of_plugin = target.user.exec and isinstance(cause, CredentialsError)
            why = str(cause) if of_plugin else why_unusable(cause, lifetime, self._clock())
            self._report(Problem("ClientConnectionFailed", why))
            await asyncio.sleep(pause)

    async def _connect(self, kubeconfig: Access, target: Target, lifetime: Lifetime) -> NoReturn:
        """Run one connection, and raise once it is lost."""
        async with aclosing(RedactingTransport(target, "the worker")) as transport, asyncio.TaskGroup() as tasks:
            client = Client(transport).fenced(self._manager.may_write)
            heartbeat = Client(transport)  # it waits behind no backlog
            async with asyncio.timeout(self._timeout):
                await require_workloads(heartbeat)
            cache = self._dispatcher.cache_for(self.name, client)
            tasks.create_task(self._heartbeat(heartbeat))
            async with asyncio.timeout(FIRST_LIST_SECONDS):
                await cache.open(tasks)
            self.last_heartbeat = self._clock()
            tasks.create_task(WorkerReconciler(cache, self._dispatcher, self._clock).run())
            if self._quotas is not None:
                tasks.create_task(self._quotas.follow_worker(self.name, client))
            if kubeconfig.renewable_in and lifetime.renew_at < math.inf:
                tasks.create_task(self._renew(client, kubeconfig.renewable_in, target, lifetime))
            while True:
                await asyncio.sleep(0)  # the reconciler starts before the worker is reported active
                cache.watch_new_kinds(tasks)
                self._report(Problem(ACTIVE, self._summary(cache, lifetime, renewed=bool(kubeconfig.renewable_in))))
                await asyncio.sleep(1)

    async def _heartbeat(self, heartbeat: Client) -> None:
        """Ping the worker regularly, since a watch on a worker that hangs stays open and silent."""
        while True:
            await asyncio.sleep(self._heartbeat_interval)
            async with asyncio.timeout(self._timeout):
                await ping(heartbeat, Workload.resource)
            if self._is_active:
                self.last_heartbeat = self._clock()

    async def _renew(self, worker: Client, secret_key: str, target: Target, lifetime: Lifetime) -> None:
        """Renew the token when it is due. The new one arrives like any other change of the Secret."""
        problems = ProblemLog(log, f"renew the token for worker cluster {self.name}")
        while True:
            if self._clock() >= lifetime.renew_at:
                try:
                    await credentials.renew(self._manager, worker, secret_key, target)
                except KubeError as error:
                    problems.report(error)
            await asyncio.sleep(RENEWAL_PAUSE)

    def _summary(self, cache: WorkerCache, lifetime: Lifetime, *, renewed: bool) -> str:
        notes = [CONNECTED]
        for kind, store in self._dispatcher.local_jobs.stores.items():
            if kind.dispatchable and store.served and (problem := cache.problem_with(kind)):
                notes.append(f"It takes no {kind.resource.kind}: {problem}")
        if unrecognised := cache.unrecognised():
            notes.append(
                f"It has Workloads with this manager's origin that this manager does not know, such as"
                f" {min(unrecognised)}. If another manager made them, it will delete this one's jobs: give each its own"
                " multiKueue.origin. Otherwise delete them there, with their jobs"
            )
        if warning := lifetime.warning(self._clock(), renewed=renewed):
            notes.append(f"Note that {warning}")
        return ". ".join(notes)
