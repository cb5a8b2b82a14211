"""Validation of a Workload's pod sets. Their templates have no schema, so this is the only check that they get."""

from collections.abc import Iterator
from typing import Any

import msgspec

from pykueue.api.core import PodSpec, PodTemplate, ResourceRequirements
from pykueue.api.meta import Json
from pykueue.api.topology import TopologyRequest
from pykueue.api.validation.common import Violation, check_annotations, check_labels, check_quantity, shown, value_of
from pykueue.api.workload import PodSet

_RESOURCE_LISTS = ("requests", "limits", "overhead")
_TEMPLATE_DEPTH = 16  # deeper than any field of a pod template

PodSets = tuple[PodSet, ...]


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
