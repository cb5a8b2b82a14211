"""What the state of a ProvisioningRequest means for its check. Pure."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from pykueue.api import autoscaling, conditions
from pykueue.api.autoscaling import ProvisioningRequest
from pykueue.api.checks import ProvisioningRequestConfigSpec, RetryStrategy
from pykueue.api.conditions import Condition
from pykueue.api.workload import AdmissionCheckState, CheckState, PodSetUpdate
from pykueue.queueing.provisioning.requests import Item, template_name

_LONGEST_QUOTE = 2000


class Answer(NamedTuple):
    state: CheckState
    message: str
    pod_set_updates: tuple[PodSetUpdate, ...] = ()
    requeue_after_seconds: int | None = None

    @classmethod
    def standing(cls, check: AdmissionCheckState) -> Answer:
        delay = check.requeue_after_seconds if check.state == "Retry" else None
        return cls(check.state, check.message, check.pod_set_updates, delay)


def answer_to(
    request: ProvisioningRequest, attempt: int, check: AdmissionCheckState, retries: RetryStrategy, *, admitted: bool
) -> Answer:
    """A Ready answer still lacks its `updates_for` the pod sets."""
    subject = f"ProvisioningRequest {request.metadata.name}"
    holding = {each.type: each for each in request.status.conditions if each.status == "True"}
    if failed := holding.get("Failed"):
        return _setback(_quote(f"{subject} failed", failed), attempt, check, retries)
    if revoked := holding.get("CapacityRevoked"):
        return Answer("Rejected", _quote(f"The nodes of {subject} were taken back", revoked))
    if expired := holding.get("BookingExpired"):
        if not admitted:
            return _setback(_quote(f"The booking of {subject} expired", expired), attempt, check, retries)
        if check.state == "Ready":
            return Answer.standing(check)
    if provisioned := holding.get("Provisioned"):
        return Answer("Ready", _quote(f"{subject} has its nodes", provisioned))
    if "Accepted" in holding:
        progress = conditions.find(request.status.conditions, "Provisioned")
        return Answer("Pending", _quote(f"{subject} was accepted, and waits for nodes", progress))
    return Answer("Pending", f"{subject} waits for an autoscaler to accept it")


def updates_for(
    request: ProvisioningRequest, config: ProvisioningRequestConfigSpec, items: Iterable[Item]
) -> tuple[PodSetUpdate, ...]:
    """What steers the pods of each pod set that was asked for, merged or not, to the request's nodes."""
    name, details = request.metadata.name, request.status.provisioning_class_details
    annotations = {autoscaling.CONSUME_REQUEST: name, autoscaling.CLASS_NAME: request.spec.provisioning_class_name}
    selector = {
        rule.key: details[rule.value_from_provisioning_class_detail]
        for rule in (config.pod_set_updates.node_selector if config.pod_set_updates else ())
        if rule.value_from_provisioning_class_detail in details
    }
    asked = {each.pod_template_ref.name for each in request.spec.pod_sets}
    return tuple(
        PodSetUpdate(pod_set, annotations=annotations, node_selector=selector)
        for item in items
        if template_name(name, item.pod_sets[0]) in asked
        for pod_set in item.pod_sets
    )


def _setback(message: str, attempt: int, check: AdmissionCheckState, retries: RetryStrategy) -> Answer:
    if attempt > retries.backoff_limit_count:
        return Answer("Rejected", f"{message}; no retries are left")
    delay = min(retries.backoff_base_seconds * 2 ** min(check.retry_count or 0, 31), retries.backoff_max_seconds)
    return Answer("Retry", message, requeue_after_seconds=max(delay, 0))


def _quote(fact: str, condition: Condition | None) -> str:
    return f"{fact}: {condition.message[:_LONGEST_QUOTE]}" if condition and condition.message else fact
