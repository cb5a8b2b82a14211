"""Runs the provisioning check. It watches nothing and looks at no Workload until such an AdmissionCheck exists."""

from __future__ import annotations

import asyncio

from pykueue.api import conditions
from pykueue.api.autoscaling import ProvisioningRequest
from pykueue.api.checks import AdmissionCheck, ProvisioningRequestConfig
from pykueue.api.clock import Clock, as_datetime
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches, follow
from pykueue.controller.events import EventRecorder
from pykueue.controller.provisioning.reconciler import Provisioner, workload_of
from pykueue.controller.workqueue import WorkQueue
from pykueue.kube import Client, Store
from pykueue.queueing.provisioning.settings import Settings, is_ours, settings_of
from pykueue.queueing.registry import Problem

WORKERS = 8
SERVED_POLL = 1.0
"""Seconds between looks at whether the ProvisioningRequest CRD has come or gone. A look sends no request."""


async def provision(client: Client, caches: Caches, events: EventRecorder, clock: Clock) -> None:
    needed = asyncio.Event()
    follow(caches.checks, lambda check: needed.set() if is_ours(check) else None)
    await needed.wait()
    await _Service(client, caches, events, clock).run()


class _Service:
    def __init__(self, client: Client, caches: Caches, events: EventRecorder, clock: Clock) -> None:
        self._caches, self._clock = caches, clock
        self._configs = Store.typed(client, ProvisioningRequestConfig)
        self._requests = Store.typed(client, ProvisioningRequest, optional=True)
        self._provisioner = Provisioner(client, caches, self._requests, self._settings_for, events, clock)
        self._workloads = WorkQueue("Workload", self._provisioner.reconcile, clock, workers=WORKERS)
        self._checks = WorkQueue("AdmissionCheck", self._report_activity, clock, workers=1)
        self._workloads_by_check = caches.workloads.index(_checks_at_work)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for store in (self._configs, self._requests):
                tasks.create_task(store.run())
            await self._configs.synced.wait()
            await self._requests.synced.wait()
            follow(self._caches.checks, self._check_changed)
            follow(self._configs, lambda _: self._revisit_checks(), lambda config: config.spec)
            follow(self._requests, self._request_changed)
            follow(self._caches.workloads, self._workload_changed)
            tasks.create_task(self._checks.run())
            tasks.create_task(self._workloads.run())
            await self._notice_crd()

    async def _notice_crd(self) -> None:
        while True:
            served = self._requests.served
            await asyncio.sleep(SERVED_POLL)
            if self._requests.served != served:
                self._revisit_checks()

    def _settings_for(self, name: str) -> Settings | None:
        check = self._caches.checks.get(name)
        if check is None or not is_ours(check):
            return None
        return settings_of(check, self._configs.get, served=self._requests.served)

    def _revisit_checks(self) -> None:
        for check in self._caches.checks.values():
            self._check_changed(check)

    def _check_changed(self, check: AdmissionCheck) -> None:
        if is_ours(check):
            self._checks.add(check.metadata.name)
            for workload in self._workloads_by_check[check.metadata.name]:
                self._workloads.add(workload.metadata.key)

    def _request_changed(self, request: ProvisioningRequest) -> None:
        for key in workload_of(request):
            self._workloads.add(key)

    def _workload_changed(self, workload: Workload) -> None:
        key, checks = workload.metadata.key, self._caches.checks
        if (
            any(is_ours(checks.get(name)) for name in _checks_at_work(workload))
            or (self._provisioner.requests_by_workload[key])
        ):
            self._workloads.add(key)

    async def _report_activity(self, name: str) -> None:
        check, settings = self._caches.checks.get(name), self._settings_for(name)
        if check is None or settings is None:
            return
        problem = settings if isinstance(settings, Problem) else None
        reason, message = problem or ("Active", "It requests nodes for Workloads that hold quota")
        old, now = check.status.conditions, as_datetime(self._clock())
        new = conditions.put(old, "Active", not problem, reason, message, now=now, generation=check.metadata.generation)
        if new is not old:
            await self._caches.checks.patch(check, {"status": {"conditions": new}}, subresource="status")


def _checks_at_work(workload: Workload) -> list[str]:
    """A waiting Workload's checks have nothing to do, unless one is still Ready."""
    status = workload.status
    return [check.name for check in status.admission_checks if status.admission is not None or check.state == "Ready"]
