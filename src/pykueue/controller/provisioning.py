"""The I/O of the provisioning admission check, whose rules are in `pykueue.queueing.provisioning`.

Names follow from the Workload and every step is decided from what exists, so a pass can be cut short anywhere.
PodTemplates are read only when written, so they are not watched.
"""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from pykueue.api import conditions, keys, state
from pykueue.api.autoscaling import ProvisioningRequest
from pykueue.api.checks import AdmissionCheck, ProvisioningRequestConfig, ProvisioningRequestConfigSpec
from pykueue.api.clock import Clock, as_datetime
from pykueue.api.meta import Json, Object, ObjectMeta, Untyped
from pykueue.api.resources import POD_TEMPLATE
from pykueue.api.workload import AdmissionCheckState, Workload
from pykueue.controller.caches import Caches, follow
from pykueue.controller.events import EventRecorder
from pykueue.controller.workqueue import WorkQueue
from pykueue.kube import ApiError, Client, Conflict, NotFound, Store
from pykueue.queueing import provisioning
from pykueue.queueing.provisioning import CannotRequest, CheckUpdate, PodSetGroup, Settings, is_ours, template_name
from pykueue.queueing.registry import PROVISIONING_CONTROLLER, Problem

WORKERS = 8
SERVED_POLL = 1.0
"""Seconds between looks at whether the ProvisioningRequest CRD has come or gone. A look sends no request."""
REFUSAL_PAUSE = 5.0
"""Seconds after which a request that could not be made is tried again."""


class _Attempt(NamedTuple):
    number: int
    request: ProvisioningRequest | None


async def provision(client: Client, caches: Caches, events: EventRecorder, clock: Clock) -> None:
    """Run the provisioning check. It watches nothing until such an AdmissionCheck exists."""
    needed = asyncio.Event()
    follow(caches.checks, lambda check: needed.set() if is_ours(check) else None)
    await needed.wait()
    await ProvisioningReconciler(client, caches, events, clock).run()


class ProvisioningReconciler:
    """Keeps ProvisioningRequests, and Workloads' provisioning checks, in step with quota reservations.

    It owns the caches of requests and configs, and the Active condition of each provisioning AdmissionCheck.
    """

    def __init__(self, client: Client, caches: Caches, events: EventRecorder, clock: Clock) -> None:
        self._client, self._caches, self._events, self._clock = client, caches, events, clock
        self._configs = Store.typed(client, ProvisioningRequestConfig)
        self._requests = Store.typed(client, ProvisioningRequest, optional=True)
        self._requests_by_workload = self._requests.index(_workload_of)
        self._workloads_by_check = caches.workloads.index(_checks_at_work)
        self._workloads = WorkQueue("Workload", self._reconcile, clock, workers=WORKERS)
        self._checks = WorkQueue("AdmissionCheck", self._report_activity, clock, workers=1)
        self._handed_over: set[str] = set()
        """UIDs of the requests that are known to own their templates."""
        self._requests.subscribe(self._forget_if_gone)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for store in (self._configs, self._requests):
                tasks.create_task(store.run())
            await self._configs.synced.wait()
            await self._requests.synced.wait()
            follow(self._caches.checks, self._check_changed)
            follow(self._configs, lambda _: self._revisit_checks(), lambda config: config.spec)
            follow(self._requests, self._request_changed)
            follow(self._caches.workloads, self._workload_changed, outlines=True)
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
        return provisioning.settings_of(check, self._configs.get, served=self._requests.served)

    def _revisit_checks(self) -> None:
        for check in self._caches.checks.values():
            self._check_changed(check)

    def _check_changed(self, check: AdmissionCheck) -> None:
        if is_ours(check):
            self._checks.add(check.metadata.name)
            for workload in self._workloads_by_check[check.metadata.name]:
                self._workloads.add(workload.metadata.key)

    def _request_changed(self, request: ProvisioningRequest) -> None:
        for key in _workload_of(request):
            self._workloads.add(key)

    def _workload_changed(self, workload: Workload) -> None:
        key, checks = workload.metadata.key, self._caches.checks
        if any(is_ours(checks.get(name)) for name in _checks_at_work(workload)) or self._requests_by_workload[key]:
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

    async def _reconcile(self, key: str) -> float | None:
        if (workload := self._caches.workloads.get(key)) is None:
            return None  # its requests go with it
        checks = [
            (check, settings)
            for check in workload.status.admission_checks
            if (settings := self._settings_for(check.name)) is not None
        ]
        if not state.is_reserved(workload) or state.is_evicted(workload) or state.is_finished(workload):
            await self._withdraw(workload, [check for check, _ in checks])
            return None
        if not workload.spec.active or any(check.state in ("Retry", "Rejected") for check, _ in checks):
            return None  # its eviction is on the way
        attempts = {check.name: self._attempt(workload, check, settings) for check, settings in checks}
        await self._delete_others(workload, [attempt.request for attempt in attempts.values()])
        updates, refusals = {}, {}
        for check, settings in checks:
            try:
                updates[check.name] = await self._update_for(workload, check, settings, attempts[check.name])
            except (CannotRequest, ApiError) as error:
                if isinstance(error, Conflict):
                    raise
                why = error.message[:2000] if isinstance(error, ApiError) else str(error)
                refusals[check.name] = updates[check.name] = CheckUpdate("Pending", f"Nodes cannot be requested: {why}")
        await self._write(workload, updates)
        for check, _ in checks:
            if (refusal := refusals.get(check.name)) and refusal.message != check.message:
                self._events.record(Workload.resource, workload.metadata, "FailedCreate", refusal.message, warning=True)
        return self._clock() + REFUSAL_PAUSE if refusals else None

    async def _withdraw(self, workload: Workload, checks: list[AdmissionCheckState]) -> None:
        """Delete the Workload's requests, and reset a Ready check if the quota was lost without an eviction."""
        if not state.is_reserved(workload) and not state.is_finished(workload):
            reset = CheckUpdate("Pending", "It no longer holds the quota that nodes were requested for")
            await self._write(
                workload,
                {each.name: reset if each.state == "Ready" else CheckUpdate.unchanged(each) for each in checks},
            )
        await self._delete_others(workload, ())

    def _attempt(self, workload: Workload, check: AdmissionCheckState, settings: Settings) -> _Attempt:
        """The current attempt and its request. Kueue sometimes skips a number, so a request of its can be one ahead."""
        first, config = (check.retry_count or 0) + 1, None if isinstance(settings, Problem) else settings
        for number in (first + 1, first) if config is None or provisioning.managed_pod_sets(workload, config) else ():
            name = provisioning.request_name(workload, check.name, number)
            request = self._requests.get(f"{workload.metadata.namespace}/{name}")
            if request is not None and provisioning.is_current(request, workload, config):
                return _Attempt(number, request)
        return _Attempt(first, None)

    async def _delete_others(self, workload: Workload, kept: Iterable[ProvisioningRequest | None]) -> None:
        uids = {request.metadata.uid for request in kept if request is not None}
        for request in self._requests_by_workload[workload.metadata.key]:
            if request.metadata.uid not in uids and not request.metadata.deleting:
                await self._requests.delete(request)

    async def _update_for(
        self, workload: Workload, check: AdmissionCheckState, settings: Settings, attempt: _Attempt
    ) -> CheckUpdate:
        if isinstance(settings, Problem):
            return CheckUpdate("Pending", f"The check is not active: {settings.message}")
        admitted, request, ready = state.is_admitted(workload), attempt.request, check.state == "Ready"
        if not provisioning.managed_pod_sets(workload, settings):
            return (
                CheckUpdate.unchanged(check)
                if ready and admitted
                else CheckUpdate("Ready", "No pod set needs new nodes")
            )
        if request is None:
            if ready and admitted:
                return CheckUpdate.unchanged(check)
            name = provisioning.request_name(workload, check.name, attempt.number)
            request = await self._create_request(workload, name, settings)
        update = provisioning.update_from(request, attempt.number, check, settings.retry_strategy, admitted=admitted)
        if update.state == "Ready" and ready:
            return CheckUpdate.unchanged(check)
        if update.state in ("Pending", "Ready"):
            groups = self._pod_set_groups(workload, settings)
            if request.metadata.uid not in self._handed_over:
                await _hand_over_templates(self._client, workload, request, groups)
                self._handed_over.add(request.metadata.uid)
            if update.state == "Ready":
                return update._replace(pod_set_updates=provisioning.pod_set_updates_for(request, settings, groups))
        return update

    def _pod_set_groups(self, workload: Workload, config: ProvisioningRequestConfigSpec) -> list[PodSetGroup]:
        return provisioning.pod_set_groups(workload, config, self._caches.flavors.get, self._caches.runtime_classes.get)

    async def _create_request(
        self, workload: Workload, name: str, config: ProvisioningRequestConfigSpec
    ) -> ProvisioningRequest:
        if other := self._requests.get(f"{workload.metadata.namespace}/{name}"):
            why = "is still being deleted" if other.metadata.deleting else "belongs to something else; delete it"
            raise CannotRequest(f"ProvisioningRequest {name} {why}")
        groups = self._pod_set_groups(workload, config)
        await _create_templates(self._client, workload, name, groups)
        return await self._requests.create(provisioning.request_for(workload, name, config, groups))

    async def _write(self, workload: Workload, updates: dict[str, CheckUpdate]) -> None:
        """Apply all our checks in one write, since a field manager gives up whatever it leaves out."""
        checks = [check for check in workload.status.admission_checks if check.name in updates]
        if any(updates[check.name] != CheckUpdate.unchanged(check) for check in checks):
            body = {"status": {"admissionChecks": [self._entry(check, updates[check.name]) for check in checks]}}
            await self._caches.workloads.apply(workload, body, manager=PROVISIONING_CONTROLLER, subresource="status")

    def _entry(self, check: AdmissionCheckState, update: CheckUpdate) -> Json:
        since = check.last_transition_time if update.state == check.state else as_datetime(self._clock())
        entry: Json = {
            "name": check.name,
            "state": update.state,
            "message": update.message,
            "lastTransitionTime": since,
        }
        if update.pod_set_updates or check.pod_set_updates:  # leaving them out would not clear what others also own
            entry["podSetUpdates"] = update.pod_set_updates
        if update.requeue_after_seconds is not None:
            entry["requeueAfterSeconds"] = update.requeue_after_seconds
        return entry

    def _forget_if_gone(self, old: ProvisioningRequest | None, new: ProvisioningRequest | None) -> None:
        if old is not None and new is None:
            self._handed_over.discard(old.metadata.uid)


def _workload_of(request: ProvisioningRequest) -> list[str]:
    """The key of the Workload that the request was made for, if the request is ours."""
    meta, owner = request.metadata, request.metadata.controller
    if owner is None or (owner.group, owner.kind) != (keys.GROUP, "Workload") or keys.MANAGED not in meta.labels:
        return []
    return [f"{meta.namespace}/{owner.name}"]


def _checks_at_work(workload: Workload) -> list[str]:
    """The names of the Workload's checks that need a pass: all while it holds quota, or else those still Ready."""
    status = workload.status
    return [check.name for check in status.admission_checks if status.admission is not None or check.state == "Ready"]


async def _create_templates(client: Client, workload: Workload, request: str, groups: list[PodSetGroup]) -> None:
    """Create a request's PodTemplates. They must exist before the request does, so its Workload owns them at first."""
    for group in groups:
        name = template_name(request, group.pod_sets[0])
        try:
            await client.create(POD_TEMPLATE, _template_body(workload, name, group))
        except Conflict:
            # A leftover may be for other flavors, or about to be collected. A new UID is safe from both.
            with suppress(NotFound):
                old = await _read_template(client, workload, request, name)
                await client.delete(POD_TEMPLATE, old.key, uid=old.uid)
            await client.create(POD_TEMPLATE, _template_body(workload, name, group))


async def _hand_over_templates(
    client: Client, workload: Workload, request: ProvisioningRequest, groups: list[PodSetGroup]
) -> None:
    """Make the request own its PodTemplates, so that they are collected with it. Repeating this is safe."""
    by_name = {template_name(request.metadata.name, group.pod_sets[0]): group for group in groups}
    for name in (each.pod_template_ref.name for each in request.spec.pod_sets):
        try:
            found = await _read_template(client, workload, request.metadata.name, name)
        except NotFound:
            if name in by_name:
                await client.create(POD_TEMPLATE, _template_body(request, name, by_name[name]))
            continue
        if found.controller is None or found.controller.uid != request.metadata.uid:
            owners = provisioning.owned_by(request, name).owner_references
            change = {"metadata": {"ownerReferences": owners, "resourceVersion": found.resource_version}}
            await client.patch(POD_TEMPLATE, found.key, change)


async def _read_template(client: Client, workload: Workload, request: str, name: str) -> ObjectMeta:
    found = Untyped.of(await client.get(POD_TEMPLATE, f"{workload.metadata.namespace}/{name}")).metadata
    ours = (("Workload", workload.metadata.name), ("ProvisioningRequest", request))
    owner = found.controller
    if keys.MANAGED not in found.labels or (owner is not None and (owner.kind, owner.name) not in ours):
        raise CannotRequest(f"PodTemplate {name} belongs to something else; delete it, or rename the job")
    return found


def _template_body(owner: Object, name: str, group: PodSetGroup) -> Json:
    return {"metadata": provisioning.owned_by(owner, name), "template": group.template}
