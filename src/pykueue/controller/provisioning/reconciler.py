"""Keeps one Workload's ProvisioningRequests, and the states of its provisioning checks, in step with its reservation.

Names follow from the Workload and every step is decided from what exists, so a pass can be cut short anywhere.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from pykueue.api import keys, state
from pykueue.api.autoscaling import ProvisioningRequest
from pykueue.api.checks import ProvisioningRequestConfigSpec
from pykueue.api.clock import Clock, as_datetime
from pykueue.api.meta import Json
from pykueue.api.workload import AdmissionCheckState, Workload
from pykueue.controller.caches import Caches
from pykueue.controller.events import EventRecorder
from pykueue.controller.provisioning import pod_templates
from pykueue.kube import ApiError, Client, Conflict, Store
from pykueue.queueing.provisioning import requests
from pykueue.queueing.provisioning.check_state import Answer, answer_to, updates_for
from pykueue.queueing.provisioning.requests import CannotOrder
from pykueue.queueing.provisioning.settings import Settings
from pykueue.queueing.registry import PROVISIONING_CONTROLLER, Problem

REFUSAL_PAUSE = 5.0
"""Seconds after which a request that could not be made is tried again."""


class _Attempt(NamedTuple):
    number: int
    request: ProvisioningRequest | None


class Provisioner:
    def __init__(
        self,
        client: Client,
        caches: Caches,
        requests: Store[ProvisioningRequest],
        settings_for: Callable[[str], Settings | None],
        events: EventRecorder,
        clock: Clock,
    ) -> None:
        """`settings_for` takes the name of a check, and gives None if that is not a provisioning check."""
        self._client, self._caches, self._requests, self._settings_for = client, caches, requests, settings_for
        self._events, self._clock = events, clock
        self.requests_by_workload = requests.index(workload_of)
        self._handed_over: set[str] = set()
        """UIDs of the requests that are known to own their templates."""
        requests.subscribe(self._forget_if_gone)

    async def reconcile(self, key: str) -> float | None:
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
        answers, refusals = {}, {}
        for check, settings in checks:
            try:
                answers[check.name] = await self._answer(workload, check, settings, attempts[check.name])
            except (CannotOrder, ApiError) as error:
                if isinstance(error, Conflict):
                    raise
                why = error.message[:2000] if isinstance(error, ApiError) else str(error)
                refusals[check.name] = answers[check.name] = Answer("Pending", f"Nodes cannot be requested: {why}")
        await self._write(workload, answers)
        for check, _ in checks:
            if (refusal := refusals.get(check.name)) and refusal.message != check.message:
                self._events.record(Workload.resource, workload.metadata, "FailedCreate", refusal.message, warning=True)
        return self._clock() + REFUSAL_PAUSE if refusals else None

    async def _withdraw(self, workload: Workload, checks: list[AdmissionCheckState]) -> None:
        """Quota can also be lost without an eviction, and then nothing else takes back a Ready."""
        if not state.is_reserved(workload) and not state.is_finished(workload):
            reset = Answer("Pending", "It no longer holds the quota that nodes were requested for")
            await self._write(
                workload, {each.name: reset if each.state == "Ready" else Answer.standing(each) for each in checks}
            )
        await self._delete_others(workload, ())

    def _attempt(self, workload: Workload, check: AdmissionCheckState, settings: Settings) -> _Attempt:
        """Kueue sometimes skips a number, so a request that it left can be one ahead."""
        first, config = (check.retry_count or 0) + 1, None if isinstance(settings, Problem) else settings
        for number in (first + 1, first) if config is None or requests.relevant(workload, config) else ():
            name = requests.request_name(workload, check.name, number)
            request = self._requests.get(f"{workload.metadata.namespace}/{name}")
            if request is not None and requests.is_current(request, workload, config):
                return _Attempt(number, request)
        return _Attempt(first, None)

    async def _delete_others(self, workload: Workload, kept: Iterable[ProvisioningRequest | None]) -> None:
        uids = {request.metadata.uid for request in kept if request is not None}
        for request in self.requests_by_workload[workload.metadata.key]:
            if request.metadata.uid not in uids and not request.metadata.deleting:
                await self._requests.delete(request)

    async def _answer(
        self, workload: Workload, check: AdmissionCheckState, settings: Settings, attempt: _Attempt
    ) -> Answer:
        if isinstance(settings, Problem):
            return Answer("Pending", f"The check is not active: {settings.message}")
        admitted, request, ready = state.is_admitted(workload), attempt.request, check.state == "Ready"
        if not requests.relevant(workload, settings):
            return Answer.standing(check) if ready and admitted else Answer("Ready", "No pod set needs new nodes")
        if request is None:
            if ready and admitted:
                return Answer.standing(check)
            name = requests.request_name(workload, check.name, attempt.number)
            request = await self._order(workload, name, settings)
        answer = answer_to(request, attempt.number, check, settings.retry_strategy, admitted=admitted)
        if answer.state == "Ready" and ready:
            return Answer.standing(check)
        if answer.state in ("Pending", "Ready"):
            items = requests.items_for(workload, settings, self._caches.flavors.get)
            if request.metadata.uid not in self._handed_over:
                await pod_templates.hand_over(self._client, workload, request, items)
                self._handed_over.add(request.metadata.uid)
            if answer.state == "Ready":
                return answer._replace(pod_set_updates=updates_for(request, settings, items))
        return answer

    async def _order(self, workload: Workload, name: str, config: ProvisioningRequestConfigSpec) -> ProvisioningRequest:
        if other := self._requests.get(f"{workload.metadata.namespace}/{name}"):
            why = "is still being deleted" if other.metadata.deleting else "belongs to something else; delete it"
            raise CannotOrder(f"ProvisioningRequest {name} {why}")
        items = requests.items_for(workload, config, self._caches.flavors.get)
        await pod_templates.prepare(self._client, workload, name, items)
        return await self._requests.create(requests.request_for(workload, name, config, items))

    async def _write(self, workload: Workload, answers: dict[str, Answer]) -> None:
        """One apply holds all our checks, since a field manager gives up whatever it leaves out."""
        checks = [check for check in workload.status.admission_checks if check.name in answers]
        if any(answers[check.name] != Answer.standing(check) for check in checks):
            body = {"status": {"admissionChecks": [self._entry(check, answers[check.name]) for check in checks]}}
            await self._caches.workloads.apply(workload, body, manager=PROVISIONING_CONTROLLER, subresource="status")

    def _entry(self, check: AdmissionCheckState, answer: Answer) -> Json:
        since = check.last_transition_time if answer.state == check.state else as_datetime(self._clock())
        entry: Json = {
            "name": check.name,
            "state": answer.state,
            "message": answer.message,
            "lastTransitionTime": since,
        }
        if answer.pod_set_updates or check.pod_set_updates:  # leaving them out would not clear what others also own
            entry["podSetUpdates"] = answer.pod_set_updates
        if answer.requeue_after_seconds is not None:
            entry["requeueAfterSeconds"] = answer.requeue_after_seconds
        return entry

    def _forget_if_gone(self, old: ProvisioningRequest | None, new: ProvisioningRequest | None) -> None:
        if old is not None and new is None:
            self._handed_over.discard(old.metadata.uid)


def workload_of(request: ProvisioningRequest) -> list[str]:
    """The key of the Workload that it was made for, if it is one of ours."""
    meta, owner = request.metadata, request.metadata.controller
    if owner is None or (owner.group, owner.kind) != (keys.GROUP, "Workload") or keys.MANAGED not in meta.labels:
        return []
    return [f"{meta.namespace}/{owner.name}"]
