"""The rules of the provisioning admission check: its config, the request to make, and what the reply means."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from pykueue.api import autoscaling, conditions, keys, quantity, state
from pykueue.api.autoscaling import ProvisioningRequest, ProvisioningRequestSpec, RequestedPods, TemplateReference
from pykueue.api.checks import (
    AdmissionCheck,
    PodSetMergePolicy,
    ProvisioningRequestConfig,
    ProvisioningRequestConfigSpec,
    RetryStrategy,
)
from pykueue.api.conditions import Condition
from pykueue.api.core import PodTemplate, RuntimeClass
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Json, Object, ObjectMeta, OwnerReference
from pykueue.api.workload import AdmissionCheckState, CheckState, PodSet, PodSetAssignment, PodSetUpdate, Workload
from pykueue.jobs.templates import Additions, ConflictingAddition, add_to, dig, merged, put
from pykueue.queueing.registry import PROVISIONING_CONTROLLER, Problem
from pykueue.queueing.requests import pod_level_requests

_LONGEST_QUOTE = 2000
_LONGEST_STEM = 247
_SCHEDULING_FIELDS = ("resources", "nodeSelector", "tolerations", "affinity", "resourceClaims")

Settings = ProvisioningRequestConfigSpec | Problem


def is_ours(check: AdmissionCheck | None) -> bool:
    return check is not None and check.spec.controller_name == PROVISIONING_CONTROLLER


def settings_of(
    check: AdmissionCheck, config_named: Callable[[str], ProvisioningRequestConfig | None], *, served: bool
) -> Settings:
    """The config that a provisioning check names, or why the check is inactive."""
    reference, kind = check.spec.parameters, ProvisioningRequestConfig.resource.kind
    if reference is None or (reference.api_group, reference.kind) != (keys.GROUP, kind):
        found = f"names a {reference.kind} of {reference.api_group}" if reference else "is missing"
        advice = f"set apiGroup {keys.GROUP}, kind {kind} and the name of one"
        return Problem("BadParametersRef", f"spec.parameters {found}; {advice}")
    if (config := config_named(reference.name)) is None:
        return Problem("BadParametersRef", f"{kind} {reference.name} does not exist; create it")
    if not served:
        missing = f"this cluster does not serve ProvisioningRequest ({ProvisioningRequest.resource.api_version})"
        return Problem("ProvisioningRequestNotServed", f"{missing}; install the cluster autoscaler's CRD for it")
    return config.spec


class CannotRequest(Exception):
    """The request cannot be made as things stand. The message says what to change."""


@dataclass(slots=True)
class PodSetGroup:
    """Pod sets that are requested with one PodTemplate, which is named after the first of them."""

    pod_sets: list[str]
    template: Json
    count: int


def request_name(workload: Workload, check: str, attempt: int) -> str:
    return _shortened(f"{workload.metadata.name}-{check}-{attempt}")


def template_name(request: str, pod_set: str) -> str:
    return _shortened(f"ppt-{request}-{pod_set}")


def managed_pod_sets(
    workload: Workload, config: ProvisioningRequestConfigSpec
) -> list[tuple[PodSet, PodSetAssignment]]:
    assert workload.status.admission is not None
    assignments = {each.name: each for each in workload.status.admission.pod_set_assignments}
    return [
        (pod_set, assignment)
        for pod_set in workload.spec.pod_sets
        if (assignment := assignments.get(pod_set.name)) and _count(pod_set, assignment) > 0
        if not config.managed_resources or _uses_any(pod_set.template, config.managed_resources)
    ]


def pod_set_groups(
    workload: Workload,
    config: ProvisioningRequestConfigSpec,
    flavor_named: Callable[[str], ResourceFlavor | None],
    runtime_named: Callable[[str], RuntimeClass | None] = lambda _: None,
) -> list[PodSetGroup]:
    """The pods to request. Pod sets are compared with their flavors applied, so only those for like nodes merge."""
    groups: list[PodSetGroup] = []
    for pod_set, assignment in managed_pod_sets(workload, config):
        template, count = _template(pod_set, assignment, flavor_named), _count(pod_set, assignment)
        _apply_runtime(template, runtime_named(dig(template, "spec", "runtimeClassName") or ""))
        if same := next(
            (each for each in groups if _alike(each.template, template, config.pod_set_merge_policy)), None
        ):
            same.pod_sets.append(pod_set.name)
            same.count += count
        else:
            groups.append(PodSetGroup([pod_set.name], template, count))
    return groups


def request_for(
    workload: Workload, name: str, config: ProvisioningRequestConfigSpec, groups: list[PodSetGroup]
) -> ProvisioningRequest:
    pods = tuple(
        RequestedPods(TemplateReference(template_name(name, group.pod_sets[0])), group.count) for group in groups
    )
    metadata = msgspec.structs.replace(owned_by(workload, name), annotations=_reservation(workload))
    return ProvisioningRequest(
        metadata, ProvisioningRequestSpec(config.provisioning_class_name, _parameters(workload, config), pods)
    )


def owned_by(owner: Object, name: str) -> ObjectMeta:
    resource, meta = owner.resource, owner.metadata
    reference = OwnerReference(resource.api_version, resource.kind, meta.name, meta.uid, True, True)
    return ObjectMeta(name, meta.namespace, labels={keys.MANAGED: "true"}, owner_references=(reference,))


def is_current(request: ProvisioningRequest, workload: Workload, config: ProvisioningRequestConfigSpec | None) -> bool:
    """Whether the request was made for this reservation and config. One that Kueue made names no reservation."""
    owner, annotations = request.metadata.controller, request.metadata.annotations
    if owner is None or owner.uid != workload.metadata.uid or request.metadata.deleting:
        return False
    if any(annotations.get(key, value) != value for key, value in _reservation(workload).items()):
        return False
    if config is None:
        return True
    wanted = _parameters(workload, config)
    return request.spec.provisioning_class_name == config.provisioning_class_name and all(
        request.spec.parameters.get(name) == wanted[name] for name in config.parameters
    )


def _reservation(workload: Workload) -> dict[str, str]:
    """Annotations that identify the quota reservation. A Workload can lose its quota and regain it within a second."""
    reserved, stats = state.holds(workload, state.QUOTA_RESERVED), workload.status.scheduling_stats
    assert reserved is not None and workload.status.admission is not None
    evictions = sum(each.count for each in stats.evictions) if stats else 0
    assigned = [(each.name, each.count, each.flavors) for each in workload.status.admission.pod_set_assignments]
    return {
        keys.RESERVATION: f"{int(reserved.last_transition_time.timestamp())}-{evictions}",
        keys.ASSIGNMENT: hashlib.sha256(msgspec.json.encode(assigned, order="sorted")).hexdigest()[:10],
    }


def _parameters(workload: Workload, config: ProvisioningRequestConfigSpec) -> dict[str, str]:
    annotations, prefix = workload.metadata.annotations, keys.PROVREQ_PREFIX
    return config.parameters | {
        key[len(prefix) :]: value for key, value in annotations.items() if key.startswith(prefix)
    }


def _template(
    pod_set: PodSet, assignment: PodSetAssignment, flavor_named: Callable[[str], ResourceFlavor | None]
) -> Json:
    template, additions = copy.deepcopy(pod_set.template), Additions(pod_set.count)
    try:
        for name in sorted(set(assignment.flavors.values())):
            if (flavor := flavor_named(name)) is None:
                raise CannotRequest(f"ResourceFlavor {name} does not exist; create it again")
            additions.node_selector = merged("node selector", additions.node_selector, flavor.spec.node_labels)
            additions.tolerations += flavor.spec.tolerations
        add_to(template, additions)
    except ConflictingAddition as conflict:
        raise CannotRequest(f"pod set {pod_set.name} contradicts its flavors: {conflict}") from None
    if dig(template, "spec", "resources", "limits"):
        defaults = pod_level_requests(PodTemplate.of(template).spec)
        texts = {name: quantity.format_amount(name, quantity.to_amount(name, n)) for name, n in defaults.items()}
        put(template, ("spec", "resources", "requests"), texts | (dig(template, "spec", "resources", "requests") or {}))
    for container in _containers(template):  # one that an operator adds has no image here, which a PodTemplate needs
        container["image"] = container.get("image") or "unspecified"
    for holder in _containers(template):
        if limits := dig(holder, "resources", "limits"):
            put(holder, ("resources", "requests"), limits | (dig(holder, "resources", "requests") or {}))
    return template


def _apply_runtime(template: Json, runtime: RuntimeClass | None) -> None:
    """Add what the API server adds to a pod of the RuntimeClass, but not to a PodTemplate."""
    if runtime and (added := runtime.scheduling):
        selector = added.node_selector | (dig(template, "spec", "nodeSelector") or {})
        add_to(template, Additions(0, node_selector=selector, tolerations=list(added.tolerations)))
    if runtime and runtime.overhead:
        put(template, ("spec", "overhead"), dict(runtime.overhead.pod_fixed))


def _alike(left: Json, right: Json, policy: PodSetMergePolicy | None) -> bool:
    if policy == "IdenticalWorkloadSchedulingRequirements":
        return _requirements(left) == _requirements(right)
    return policy == "IdenticalPodTemplates" and left == right


def _requirements(template: Json) -> list[object]:
    requests = [
        [dig(each, "resources", "requests") or None for each in dig(template, "spec", kind) or ()]
        for kind in ("containers", "initContainers")
    ]
    return [requests, *(dig(template, "spec", field) or None for field in _SCHEDULING_FIELDS)]


def _uses_any(template: Json, resources: tuple[str, ...]) -> bool:
    amounts = [dig(each, "resources", side) or {} for each in _containers(template) for side in ("requests", "limits")]
    return any(resource in each for each in amounts for resource in resources)


def _containers(template: Json) -> list[Json]:
    return [each for kind in ("containers", "initContainers") for each in dig(template, "spec", kind) or ()]


def _count(pod_set: PodSet, assignment: PodSetAssignment) -> int:
    return pod_set.count if assignment.count is None else assignment.count


def _shortened(name: str) -> str:
    if len(name) <= _LONGEST_STEM:
        return name
    digest = hashlib.sha1(name.encode(), usedforsecurity=False).hexdigest()
    return f"{name[:_LONGEST_STEM].rstrip('.')}-{digest[:5]}"


class CheckUpdate(NamedTuple):
    """The fields of a Workload's check that the provisioning controller sets."""

    state: CheckState
    message: str
    pod_set_updates: tuple[PodSetUpdate, ...] = ()
    requeue_after_seconds: int | None = None

    @classmethod
    def unchanged(cls, check: AdmissionCheckState) -> CheckUpdate:
        delay = check.requeue_after_seconds if check.state == "Retry" else None
        return cls(check.state, check.message, check.pod_set_updates, delay)


def update_from(
    request: ProvisioningRequest, attempt: int, check: AdmissionCheckState, retries: RetryStrategy, *, admitted: bool
) -> CheckUpdate:
    """The check's state as the request's conditions imply it. A Ready one still lacks `pod_set_updates_for`."""
    subject = f"ProvisioningRequest {request.metadata.name}"
    holding = {each.type: each for each in request.status.conditions if each.status == "True"}
    if failed := holding.get("Failed"):
        return _retry_or_reject(_quote(f"{subject} failed", failed), attempt, check, retries)
    if revoked := holding.get("CapacityRevoked"):
        return CheckUpdate("Rejected", _quote(f"The nodes of {subject} were taken back", revoked))
    if expired := holding.get("BookingExpired"):
        if not admitted:
            return _retry_or_reject(_quote(f"The booking of {subject} expired", expired), attempt, check, retries)
        if check.state == "Ready":
            return CheckUpdate.unchanged(check)
    if provisioned := holding.get("Provisioned"):
        return CheckUpdate("Ready", _quote(f"{subject} has its nodes", provisioned))
    if "Accepted" in holding:
        progress = conditions.find(request.status.conditions, "Provisioned")
        return CheckUpdate("Pending", _quote(f"{subject} was accepted, and waits for nodes", progress))
    return CheckUpdate("Pending", f"{subject} waits for an autoscaler to accept it")


def pod_set_updates_for(
    request: ProvisioningRequest, config: ProvisioningRequestConfigSpec, groups: Iterable[PodSetGroup]
) -> tuple[PodSetUpdate, ...]:
    """The annotations and node selectors that steer each requested pod set to the request's nodes."""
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
        for group in groups
        if template_name(name, group.pod_sets[0]) in asked
        for pod_set in group.pod_sets
    )


def _retry_or_reject(message: str, attempt: int, check: AdmissionCheckState, retries: RetryStrategy) -> CheckUpdate:
    if attempt > retries.backoff_limit_count:
        return CheckUpdate("Rejected", f"{message}; no retries are left")
    delay = min(retries.backoff_base_seconds * 2 ** min(check.retry_count or 0, 31), retries.backoff_max_seconds)
    return CheckUpdate("Retry", message, requeue_after_seconds=max(delay, 0))


def _quote(fact: str, condition: Condition | None) -> str:
    return f"{fact}: {condition.message[:_LONGEST_QUOTE]}" if condition and condition.message else fact
