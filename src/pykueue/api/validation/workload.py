"""Validation of a Workload: its pod sets, its status, and the annotation by which others hold up its admission.

The templates of pod sets have no schema, so this is the only check that they get.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from pykueue.api.conditions import is_true
from pykueue.api.core import PodSpec, PodTemplate, ResourceRequirements
from pykueue.api.devices import has_shared_claim
from pykueue.api.features import DEFAULT_FEATURES, Features
from pykueue.api.keys import ADMISSION_GATED_BY, ELASTIC_JOB, PRIORITY_BOOST
from pykueue.api.meta import Json
from pykueue.api.quantity import to_amount
from pykueue.api.state import priority_boost
from pykueue.api.topology import TopologyRequest
from pykueue.api.validation.common import (
    Violation,
    check_annotations,
    check_labels,
    check_qualified_name,
    check_quantity,
    check_toleration_keys,
    is_dns_subdomain,
    quoted,
    shown,
    value_of,
)
from pykueue.api.workload import Admission, PodSet, Workload, WorkloadStatus

Counts = dict[str, int]  # pods, by the name of their pod set
MAX_GATE_LENGTH = 63

_GATES_PATH = f"metadata.annotations[{ADMISSION_GATED_BY}]"
_URL_PATH = re.compile(r"[-A-Za-z0-9/._~%!$&'()*+;=:]+")
_RESOURCE_LISTS = ("requests", "limits", "overhead")
_TEMPLATE_DEPTH = 16  # deeper than any field of a pod template

PodSets = tuple[PodSet, ...]


def validate_workload(
    new: Workload, old: Workload | None = None, features: Features = DEFAULT_FEATURES
) -> list[Violation]:
    annotations, before = new.metadata.annotations, old.metadata.annotations if old else None
    violations = validate_gates(annotations, before) if features.admission_gates else []
    new_boost = features.priority_boost and annotations.get(PRIORITY_BOOST) != (before or {}).get(PRIORITY_BOOST)
    if new_boost and priority_boost(new.metadata) is None:
        problem = f"{quoted(annotations[PRIORITY_BOOST])} is not an integer of 32 bits; write one like 10 or -5"
        violations.append(Violation(f"metadata.annotations[{PRIORITY_BOOST}]", problem))
    new_pod_sets = old is None or old.spec.pod_sets != new.spec.pod_sets
    if new_pod_sets:
        violations += check_pod_sets(new.spec.pod_sets)
    if new_pod_sets or (old and _elastic(old) != _elastic(new)):
        violations += check_min_counts(new.spec.pod_sets, elastic=_elastic(new))
    if new_pod_sets or (old and old.status != new.status):
        violations += _check_status(new, old)
    if old is not None:
        if new_pod_sets and _reserved(old):
            violations += check_only_shrunk(new.spec.pod_sets, old.spec.pod_sets)
        violations += _check_status_update(new, old)
    return violations


def _reserved(workload: Workload) -> bool:
    return is_true(workload.status.conditions, "QuotaReserved")


def _elastic(workload: Workload) -> bool:
    return workload.metadata.annotations.get(ELASTIC_JOB) == "true"


def _counts(workload: Workload) -> Counts:
    return {pod_set.name: pod_set.count for pod_set in workload.spec.pod_sets}


def _check_status(new: Workload, old: Workload | None) -> Iterator[Violation]:
    status, counts = new.status, _counts(new)
    for index, condition in enumerate(status.conditions):
        yield from check_qualified_name(f"status.conditions[{index}].type", condition.type)
    if _reserved(new) and status.admission is not None:
        yield from _check_admission(status.admission, new, counts)
    elif _reserved(new) and not (old and _reserved(old) and old.status.admission is None):
        yield Violation("status.admission", "is missing although QuotaReserved is True; set or clear both together")
    for index, reclaimable in enumerate(status.reclaimable_pods):
        path = f"status.reclaimablePods[{index}]"
        yield from _check_pod_set_name(path, reclaimable.name, counts)
        if reclaimable.count > counts.get(reclaimable.name, reclaimable.count):
            yield Violation(f"{path}.count", f"is more than the pod set has; use at most {counts[reclaimable.name]}")
    yield from _check_pod_set_updates(status, counts)


def _check_pod_set_name(path: str, name: str, counts: Counts) -> Iterator[Violation]:
    if name not in counts:
        yield Violation(f"{path}.name", f"there is no pod set {quoted(name)}; name one from spec.podSets")


def _check_admission(admission: Admission, workload: Workload, counts: Counts) -> Iterator[Violation]:
    sharing = {each.name for each in workload.spec.pod_sets if has_shared_claim(each.template)}
    for index, assignment in enumerate(admission.pod_set_assignments):
        path = f"status.admission.podSetAssignments[{index}]"
        yield from _check_pod_set_name(path, assignment.name, counts)
        for resource, quantity in assignment.resource_usage.items():
            at, value = f"{path}.resourceUsage[{shown(resource)}]", value_of(quantity)
            yield from check_quantity(at, quantity)
            pods = None if assignment.name in sharing else assignment.count  # a shared claim is charged once
            if value and pods and to_amount(resource, value) % pods:
                problem = f"{quantity} does not divide among {assignment.count} pods"
                yield Violation(at, f"{problem}; use one pod's request times the count")


def _check_pod_set_updates(status: WorkloadStatus, counts: Counts) -> Iterator[Violation]:
    for index, check in enumerate(status.admission_checks):
        for position, update in enumerate(check.pod_set_updates):
            path = f"status.admissionChecks[{index}].podSetUpdates[{position}]"
            yield from _check_pod_set_name(path, update.name, counts)
            yield from check_labels(f"{path}.labels", update.labels)
            yield from check_annotations(f"{path}.annotations", update.annotations)
            yield from check_labels(f"{path}.nodeSelector", update.node_selector)
            yield from check_toleration_keys(f"{path}.tolerations", update.tolerations)


def _check_status_update(new: Workload, old: Workload) -> Iterator[Violation]:
    after, before = new.status, old.status
    if after.admission and before.admission and _grant(after.admission) != _grant(before.admission):
        yield Violation("status.admission", "cannot be edited, apart from its topology; remove it, then set a new one")
    if _reserved(new) and _reserved(old):
        yield from _check_reclaimable_update(new, old)
    ready = {check.name: check.pod_set_updates for check in before.admission_checks if check.state == "Ready"}
    for index, check in enumerate(after.admission_checks):
        if check.state == "Ready" and check.pod_set_updates != ready.get(check.name, check.pod_set_updates):
            path = f"status.admissionChecks[{index}].podSetUpdates"
            yield Violation(path, "cannot change while the check is Ready; set its state to Pending or Retry first")
    if after.cluster_name and not before.cluster_name and after.cluster_name not in before.nominated_cluster_names:
        problem = f"{quoted(after.cluster_name)} was not nominated"
        yield Violation("status.clusterName", f"{problem}; add it to status.nominatedClusterNames first")


def _grant(admission: Admission) -> object:
    """An admission without its topology fields, and with its quantities as values."""
    return admission.cluster_queue, [
        (given.name, given.count, given.flavors, {name: value_of(used) for name, used in given.resource_usage.items()})
        for given in admission.pod_set_assignments
    ]


def _check_reclaimable_update(new: Workload, old: Workload) -> Iterator[Violation]:
    now = {reclaimable.name: reclaimable.count for reclaimable in new.status.reclaimable_pods}
    for before in old.status.reclaimable_pods:
        if now.get(before.name, -1) < before.count and not _scaled_down(new, old, before.name):
            problem = f"the count of pod set {quoted(before.name)} cannot fall or vanish while quota is held"
            yield Violation("status.reclaimablePods", f"{problem}; keep it at {before.count} or more")


def _scaled_down(new: Workload, old: Workload, pod_set: str) -> bool:
    """Whether an elastic Workload has fewer pods than it had, or than it was admitted with."""
    assignments = new.status.admission.pod_set_assignments if new.status.admission else ()
    admitted = next((assignment.count or 0 for assignment in assignments if assignment.name == pod_set), 0)
    return _elastic(new) and _counts(new).get(pod_set, 0) < max(admitted, _counts(old).get(pod_set, 0))


def validate_gates(new: Mapping[str, str], old: Mapping[str, str] | None = None) -> list[Violation]:
    """The violations in an object's admission gates, given its annotations and, on an update, the old ones."""
    gates = Counter(_gates(new))
    before = gates if old is None else Counter(_gates(old))
    if old is not None and gates <= before:
        return []
    problems = {
        gate: _gate_problem(gate, repeated=count > 1, added=gate not in before) for gate, count in gates.items()
    }
    return [Violation(_GATES_PATH, f"{quoted(gate)} {problem}") for gate, problem in problems.items() if problem]


def _gates(annotations: Mapping[str, str]) -> list[str]:
    text = annotations.get(ADMISSION_GATED_BY, "")
    return [gate.strip() for gate in text.split(",")] if text else []


def _gate_problem(gate: str, *, repeated: bool, added: bool) -> str:
    domain, _, path = gate.partition("/")
    if not gate:
        return "is an empty entry; remove the extra comma"
    if len(gate) > MAX_GATE_LENGTH:
        return f"is too long; use at most {MAX_GATE_LENGTH} characters"
    if not (is_dns_subdomain(domain) and _URL_PATH.fullmatch(path)):
        return "is not a controller's name; write a domain and a path, like example.com/budget"
    if added:
        return "was not there before; after creation, gates can only be removed"
    return "is repeated; list each gate once" if repeated else ""


def check_pod_sets(pod_sets: PodSets) -> Iterator[Violation]:
    for index, pod_set in enumerate(pod_sets):
        yield from _check_template(f"spec.podSets[{index}].template", pod_set.template)
        yield from _check_slices(f"spec.podSets[{index}].topologyRequest", pod_set.topology_request)


def check_min_counts(pod_sets: PodSets, *, elastic: bool) -> Iterator[Violation]:
    flexible = [index for index, pod_set in enumerate(pod_sets) if pod_set.min_count is not None]
    problem = "an elastic Workload cannot have one" if elastic else "only one pod set can have one"
    for index in flexible[0 if elastic else 1 :]:
        yield Violation(f"spec.podSets[{index}].minCount", f"{problem}; remove it")


def check_only_shrunk(new: PodSets, old: PodSets) -> Iterator[Violation]:
    """The violations in an update to the pod sets of a Workload that holds quota, which may only shrink."""
    fix = "while quota is held; deactivate the Workload first"
    if len(new) != len(old):
        yield Violation("spec.podSets", f"none can be added or removed {fix}")
        return
    for index, (after, before) in enumerate(zip(new, old, strict=True)):
        if after.count > before.count:
            yield Violation(f"spec.podSets[{index}].count", f"cannot grow {fix}")
        if _without_count(after) != _without_count(before):
            yield Violation(f"spec.podSets[{index}]", f"only its count can change {fix}")


def _without_count(pod_set: PodSet) -> PodSet:
    return msgspec.structs.replace(pod_set, count=0, template=_canonical(pod_set.template))


def _canonical(value: Any, key: str = "", depth: int = _TEMPLATE_DEPTH) -> Any:
    """A template in canonical form. A typed client that writes one back adds empty fields and rewrites quantities."""
    if depth and isinstance(value, list):
        return [_canonical(item, "", depth - 1) for item in value]
    if not (depth and isinstance(value, dict)):
        return value
    if key in _RESOURCE_LISTS:
        return {name: value_of(str(quantity)) for name, quantity in value.items() if quantity is not None}
    fields = {name: _canonical(item, name, depth - 1) for name, item in value.items()}
    return {name: item for name, item in fields.items() if item not in (None, {}, [])}


def _check_template(path: str, body: Json) -> Iterator[Violation]:
    try:
        template = PodTemplate.of(body)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$")
        yield Violation(path + where.rstrip("`"), f"{problem}; write this field as in a Pod")
        return
    yield from check_labels(f"{path}.metadata.labels", template.metadata.labels)
    yield from check_annotations(f"{path}.metadata.annotations", template.metadata.annotations)
    for name, quantity in template.spec.overhead.items():
        yield from check_quantity(f"{path}.spec.overhead[{shown(name)}]", quantity)
    for at, requirements in _requirements(f"{path}.spec", template.spec):
        for field, quantities in (("requests", requirements.requests), ("limits", requirements.limits)):
            for name, quantity in quantities.items():
                yield from check_quantity(f"{at}.{field}[{shown(name)}]", quantity)
            if "pods" in quantities:
                yield Violation(f"{at}.{field}[pods]", "pods are counted from the pod set's count; remove this entry")


def _requirements(path: str, spec: PodSpec) -> Iterator[tuple[str, ResourceRequirements]]:
    for field, containers in (("initContainers", spec.init_containers), ("containers", spec.containers)):
        for index, container in enumerate(containers):
            yield f"{path}.{field}[{index}].resources", container.resources
    if spec.resources is not None:
        yield f"{path}.resources", spec.resources


def _check_slices(path: str, request: TopologyRequest | None) -> Iterator[Violation]:
    if request and bool(request.pod_set_slice_required_topology) != (request.pod_set_slice_size is not None):
        yield Violation(
            path, "slices need a level and a size; set both podSetSliceRequiredTopology and podSetSliceSize"
        )
