"""What a ProvisioningRequest asks for, given a Workload's reservation and the check's config. Pure."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from pykueue.api import keys, state
from pykueue.api.autoscaling import ProvisioningRequest, ProvisioningRequestSpec, RequestedPods, TemplateReference
from pykueue.api.checks import PodSetMergePolicy, ProvisioningRequestConfigSpec
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Json, Object, ObjectMeta, OwnerReference
from pykueue.api.workload import PodSet, PodSetAssignment, Workload
from pykueue.jobs.templates import Additions, ConflictingAddition, add_to, dig, merged, put

_LONGEST_STEM = 247
_SCHEDULING_FIELDS = ("resources", "nodeSelector", "tolerations", "affinity", "resourceClaims")


class CannotOrder(Exception):
    """The request cannot be made as things stand. The message says what to change."""


@dataclass(slots=True)
class Item:
    """Pods that are asked for with one template. It is named after the first of its pod sets."""

    pod_sets: list[str]
    template: Json
    count: int


def request_name(workload: Workload, check: str, attempt: int) -> str:
    return _shortened(f"{workload.metadata.name}-{check}-{attempt}")


def template_name(request: str, pod_set: str) -> str:
    return _shortened(f"ppt-{request}-{pod_set}")


def relevant(workload: Workload, config: ProvisioningRequestConfigSpec) -> list[tuple[PodSet, PodSetAssignment]]:
    assert workload.status.admission is not None
    assignments = {each.name: each for each in workload.status.admission.pod_set_assignments}
    return [
        (pod_set, assignment)
        for pod_set in workload.spec.pod_sets
        if (assignment := assignments.get(pod_set.name)) and _count(pod_set, assignment) > 0
        if not config.managed_resources or _uses_any(pod_set.template, config.managed_resources)
    ]


def items_for(
    workload: Workload, config: ProvisioningRequestConfigSpec, flavor_named: Callable[[str], ResourceFlavor | None]
) -> list[Item]:
    """Pod sets are compared with their flavors applied, so those that need different nodes are never merged."""
    items: list[Item] = []
    for pod_set, assignment in relevant(workload, config):
        template, count = _template(pod_set, assignment, flavor_named), _count(pod_set, assignment)
        if same := next((each for each in items if _alike(each.template, template, config.pod_set_merge_policy)), None):
            same.pod_sets.append(pod_set.name)
            same.count += count
        else:
            items.append(Item([pod_set.name], template, count))
    return items


def request_for(
    workload: Workload, name: str, config: ProvisioningRequestConfigSpec, items: list[Item]
) -> ProvisioningRequest:
    pods = tuple(RequestedPods(TemplateReference(template_name(name, item.pod_sets[0])), item.count) for item in items)
    metadata = msgspec.structs.replace(owned_by(workload, name), annotations={keys.RESERVATION: _reservation(workload)})
    return ProvisioningRequest(
        metadata, ProvisioningRequestSpec(config.provisioning_class_name, _parameters(workload, config), pods)
    )


def owned_by(owner: Object, name: str) -> ObjectMeta:
    resource, meta = owner.resource, owner.metadata
    reference = OwnerReference(resource.api_version, resource.kind, meta.name, meta.uid, True, True)
    return ObjectMeta(name, meta.namespace, labels={keys.MANAGED: "true"}, owner_references=(reference,))


def is_current(request: ProvisioningRequest, workload: Workload, config: ProvisioningRequestConfigSpec | None) -> bool:
    """Whether it was made for this reservation and these settings. One that Kueue made names no reservation."""
    owner, reservation = request.metadata.controller, _reservation(workload)
    if owner is None or owner.uid != workload.metadata.uid or request.metadata.deleting:
        return False
    if request.metadata.annotations.get(keys.RESERVATION, reservation) != reservation:
        return False
    if config is None:
        return True
    wanted = _parameters(workload, config)
    return request.spec.provisioning_class_name == config.provisioning_class_name and all(
        request.spec.parameters.get(name) == wanted[name] for name in config.parameters
    )


def _reservation(workload: Workload) -> str:
    """A Workload can lose its quota and regain it while we are not looking. Its old request is then of no use."""
    reserved, stats = state.holds(workload, state.QUOTA_RESERVED), workload.status.scheduling_stats
    assert reserved is not None
    evictions = sum(each.count for each in stats.evictions) if stats else 0
    return f"{int(reserved.last_transition_time.timestamp())}-{evictions}"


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
                raise CannotOrder(f"ResourceFlavor {name} does not exist; create it again")
            additions.node_selector = merged("node selector", additions.node_selector, flavor.spec.node_labels)
            additions.tolerations += flavor.spec.tolerations
        add_to(template, additions)
    except ConflictingAddition as conflict:
        raise CannotOrder(f"pod set {pod_set.name} contradicts its flavors: {conflict}") from None
    for holder in (*_containers(template), template.get("spec") or {}):
        if limits := dig(holder, "resources", "limits"):
            put(holder, ("resources", "requests"), limits | (dig(holder, "resources", "requests") or {}))
    return template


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
