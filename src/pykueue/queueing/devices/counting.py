"""Adds each pod's devices to what a Workload asks for, under the resource names that their classes are mapped to."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from pykueue.api import quantity
from pykueue.api.config.settings import DeviceClassMapping
from pykueue.api.devices import DeviceRequest, ExactRequest, PodClaim, ResourceClaimTemplate
from pykueue.api.features import DEFAULT_FEATURES, Features
from pykueue.api.workload import Workload
from pykueue.queueing.devices.inventory import Expressions, Inventory
from pykueue.scheduler import PodSet

_MAPPINGS = "resources.deviceClassMappings"


class Source(NamedTuple):
    """Something that a count was made from, whether or not it existed."""

    kind: Literal["template", "class", "resource", "slices"]
    name: str = ""


@dataclass(slots=True)
class Count:
    pod_sets: list[PodSet] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    sources: set[Source] = field(default_factory=set)


class _Uncountable(Exception):
    pass


class DeviceCounter:
    """Counts the devices that a Workload's pods claim. It owns the mapping from DeviceClasses to resource names."""

    def __init__(
        self,
        mappings: Iterable[DeviceClassMapping],
        inventory: Inventory,
        template_at: Callable[[str], ResourceClaimTemplate | None],
        features: Features = DEFAULT_FEATURES,
    ) -> None:
        self._features = features
        self._mappings = {name: mapping for mapping in mappings for name in mapping.device_class_names}
        self._inventory, self._template_at = inventory, template_at

    def count(self, workload: Workload, pod_sets: Iterable[PodSet]) -> Count:
        """The readable `pod_sets` of a Workload, with their devices added to their ordinary requests."""
        count = Count()
        specs = {each.name: each.template.get("spec") for each in workload.spec.pod_sets}
        for pod_set in pod_sets:
            claims = (specs[pod_set.name] or {}).get("resourceClaims")
            if claims or self._mappings:
                try:
                    pod_set = self._with_devices(pod_set, workload.metadata.namespace, claims, count.sources)
                except _Uncountable as problem:
                    count.problems.append(f"pod set {pod_set.name}: {problem}")
            count.pod_sets.append(pod_set)
        return count

    def _with_devices(self, pod_set: PodSet, namespace: str, claims: object, sources: set[Source]) -> PodSet:
        if not self._features.devices:
            raise _Uncountable("it has resourceClaims, and quota for those is switched off in this cluster")
        amounts: Counter[str] = Counter()
        for resource, amount in pod_set.pod.requests:
            amounts[self._charged_as(resource, sources) if amount else resource] += amount
        selected: Counter[Expressions] = Counter()  # like requests compete for the same devices
        for subject, request in self._requests(namespace, claims, sources):
            try:
                if exact := _exact(request):
                    resource = self._resource_of(exact.device_class_name)
                    amounts[resource] += quantity.to_amount(resource, Fraction(exact.count))
                    if exact.selectors:
                        self._require_devices(exact, selected, sources)
            except _Uncountable as problem:
                raise _Uncountable(f"{subject}: {problem}") from None
        return replace(pod_set, pod=replace(pod_set.pod, requests=tuple(sorted(amounts.items()))))

    def _charged_as(self, resource: str, sources: set[Source]) -> str:
        if "/" not in resource or not self._features.extended_resources:
            return resource
        sources.add(Source("resource", resource))
        device_class = self._inventory.class_behind(resource)
        return self._resource_of(device_class) if device_class in self._mappings else resource

    def _requests(self, namespace: str, claims: object, sources: set[Source]) -> Iterator[tuple[str, DeviceRequest]]:
        try:
            listed = msgspec.convert(claims or (), tuple[PodClaim, ...])
        except msgspec.ValidationError as error:
            raise _Uncountable(f"its resourceClaims cannot be read: {error}") from None
        for claim in listed:
            name = claim.resource_claim_template_name
            if claim.resource_claim_name or not name:
                problem = "only a claim that each pod gets from a template can be counted"
                raise _Uncountable(f"claim {claim.name}: {problem}; use resourceClaimTemplateName")
            sources.add(Source("template", f"{namespace}/{name}"))
            if (template := self._template_at(f"{namespace}/{name}")) is None:
                raise _Uncountable(
                    f"ResourceClaimTemplate {name} (resource.k8s.io/v1) does not exist in this namespace"
                )
            for request in template.spec.spec.devices.requests or ():
                yield f"request {request.name} of ResourceClaimTemplate {name}", request

    def _resource_of(self, device_class: str) -> str:
        if (mapping := self._mappings.get(device_class)) is None:
            advice = f"an administrator must add it to {_MAPPINGS} in the Configuration"
            raise _Uncountable(f"DeviceClass {device_class} is not mapped to a quota resource; {advice}")
        if mapping.sources:
            advice = f"an administrator must remove sources from {mapping.name} in {_MAPPINGS} to count whole devices"
            raise _Uncountable(f"DeviceClass {device_class} is charged by counter, which is not supported; {advice}")
        return mapping.name

    def _require_devices(self, request: ExactRequest, selected: Counter[Expressions], sources: set[Source]) -> None:
        sources.update((Source("class", request.device_class_name), Source("slices")))
        if (device_class := self._inventory.classes.get(request.device_class_name)) is None:
            raise _Uncountable(f"DeviceClass {request.device_class_name} does not exist")
        expressions = tuple(each.cel.expression for each in (*device_class.spec.selectors, *request.selectors))
        selected[expressions] += request.count
        if problem := self._inventory.shortfall(expressions, selected[expressions]):
            raise _Uncountable(problem)


def _exact(request: DeviceRequest) -> ExactRequest | None:
    """The request to charge, or None if it is free: admin access takes no device away from anyone."""
    if request.exactly is None:
        raise _Uncountable("firstAvailable cannot be counted before the devices are chosen; use exactly")
    if request.exactly.admin_access:
        return None
    if (mode := request.exactly.allocation_mode) != "ExactCount":
        raise _Uncountable(f"allocationMode {mode} cannot be counted before the devices are chosen; use ExactCount")
    return request.exactly
