"""Keeps one worker connected, and knows in plain words why it is not."""

from __future__ import annotations

import asyncio
import logging
import math
from collections.abc import Callable
from contextlib import aclosing

from pykueue.api.multikueue import ClusterSource
from pykueue.api.workload import Workload
from pykueue.clusters import credentials
from pykueue.clusters.access import ping, require_workloads
from pykueue.clusters.credentials import Kubeconfig, Lifetime, why_unusable
from pykueue.controller.multikueue.dispatcher import Dispatcher, Surroundings
from pykueue.controller.multikueue.worker_cache import Link
from pykueue.controller.multikueue.worker_reconciler import Courier
from pykueue.kube import Client, KubeError
from pykueue.kube.errors import ProblemLog
from pykueue.kube.kubeconfig import Target
from pykueue.kube.untrusted import DiscreetTransport, UnsafeKubeconfig, vet
from pykueue.queueing.queue_health import Problem

log = logging.getLogger(__name__)

ACTIVE = "Active"
SILENCE_SECONDS = (3.0, 15.0)
"""A worker counts as away after `workerLostTimeout` without an answer, but within these limits."""
FIRST_LIST_SECONDS = 120.0
SHORTEST_PAUSE = 0.5
LONGEST_PAUSE = 10.0
RENEWAL_PAUSE = 60.0


class Worker:
    def __init__(self, name: str, around: Surroundings, dispatcher: Dispatcher, on_change: Callable[[], None]) -> None:
        self.name, self._around, self._dispatcher, self._on_change = name, around, dispatcher, on_change
        self.report: Problem | None = None
        """The reason and message of its Active condition. None until an attempt to connect has had its outcome."""
        self.heard_at = around.clock()
        shortest, longest = SILENCE_SECONDS
        silence = min(max(around.config.multi_kueue.worker_lost_timeout, shortest), longest)
        self._pulse_pause, self._patience = silence / 3, silence * 2 / 3

    async def run(self, source: ClusterSource) -> None:
        around, current, connection = self._around, None, None
        async with asyncio.TaskGroup() as tasks:
            async for found in credentials.kubeconfigs(around.client, around.config.namespace, source):
                if found == current:
                    continue
                current = found
                if connection is not None:
                    connection.cancel()
                    await asyncio.wait([connection])
                if isinstance(found, Problem):
                    self._tell(found)
                else:
                    self.report, connection = None, tasks.create_task(self._stay_connected(found))

    @property
    def _is_active(self) -> bool:
        return self.report is not None and self.report.reason == ACTIVE

    def _tell(self, report: Problem) -> None:
        if report != self.report:
            self.report = report
            level = logging.INFO if report.reason == ACTIVE else logging.WARNING
            log.log(level, "%s", report.message, extra={"kind": "MultiKueueCluster", "key": self.name})
            self._on_change()

    async def _stay_connected(self, kubeconfig: Kubeconfig) -> None:
        try:
            target = await asyncio.to_thread(vet, kubeconfig.content)
        except UnsafeKubeconfig as error:
            self._tell(Problem("InsecureKubeConfig", f"its kubeconfig is refused: {error}"))
            return
        lifetime, pause = credentials.lifetime_of(target), SHORTEST_PAUSE
        while True:
            try:
                await self._connect(kubeconfig, target, lifetime)
            except* Exception as errors:
                cause = _first(errors)
                if not isinstance(cause, KubeError | TimeoutError):  # only this worker suffers from an odd answer
                    log.error("the connection to %s failed", self.name, exc_info=cause)
                pause = SHORTEST_PAUSE if self._is_active else min(2 * pause, LONGEST_PAUSE)
                self._tell(Problem("ClientConnectionFailed", why_unusable(cause, lifetime, self._around.clock())))
            await asyncio.sleep(pause)

    async def _connect(self, kubeconfig: Kubeconfig, target: Target, lifetime: Lifetime) -> None:
        """Raises once the connection is lost."""
        around = self._around
        async with aclosing(DiscreetTransport(target, "the worker")) as transport, asyncio.TaskGroup() as tasks:
            client, pulse = Client(transport), Client(transport)  # so that the pulse waits behind no backlog
            client.may_write = lambda: around.client.may_write()
            async with asyncio.timeout(self._patience):
                await require_workloads(pulse)
            link = Link(self.name, client, around.config.multi_kueue.origin, self._dispatcher.parcels.stores)
            tasks.create_task(self._feel_pulse(pulse))
            async with asyncio.timeout(FIRST_LIST_SECONDS):
                await link.open(tasks)
            self.heard_at = around.clock()
            tasks.create_task(Courier(link, self._dispatcher).run())
            if kubeconfig.renewable_in and lifetime.renew_at < math.inf:
                tasks.create_task(self._renew(client, kubeconfig.renewable_in, target, lifetime))
            while True:
                await asyncio.sleep(0)  # the courier is at work before anyone hears that it is
                link.watch_new_kinds(tasks)
                self._tell(Problem(ACTIVE, self._summary(link, lifetime, renewed=bool(kubeconfig.renewable_in))))
                await asyncio.sleep(1)

    async def _feel_pulse(self, pulse: Client) -> None:
        """A watch on a worker that hangs stays open and silent, so we ask."""
        while True:
            await asyncio.sleep(self._pulse_pause)
            async with asyncio.timeout(self._patience):
                await ping(pulse, Workload.resource)
            if self._is_active:
                self.heard_at = self._around.clock()

    async def _renew(self, worker: Client, secret_key: str, target: Target, lifetime: Lifetime) -> None:
        """The new token reaches us like any other change of the Secret."""
        problems = ProblemLog(log, f"renew the token for worker cluster {self.name}")
        while True:
            if self._around.clock() >= lifetime.renew_at:
                try:
                    await credentials.renew(self._around.client, worker, secret_key, target)
                except KubeError as error:
                    problems.report(error)
            await asyncio.sleep(RENEWAL_PAUSE)

    def _summary(self, link: Link, lifetime: Lifetime, *, renewed: bool) -> str:
        notes = ["Connected"]
        for kind, store in self._dispatcher.parcels.stores.items():
            if kind.dispatchable and store.served and (trouble := link.trouble_with(kind)):
                notes.append(f"It takes no {kind.resource.kind}: {trouble}")
        if warning := lifetime.warning(self._around.clock(), renewed=renewed):
            notes.append(f"Note that {warning}")
        return ". ".join(notes)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
