"""Adds devices to what a Workload asks for, under the resource names that their classes are mapped to."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from pykueue.api import quantity
from pykueue.api.config.settings import DeviceClassMapping
from pykueue.api.devices import (
    DeviceRequest,
    ExactRequest,
    PodClaim,
    ResourceClaim,
    ResourceClaimSpec,
    ResourceClaimTemplate,
)
from pykueue.api.features import DEFAULT_FEATURES, Features
from pykueue.api.workload import Workload
from pykueue.queueing.devices.inventory import Expressions, Inventory
from pykueue.queueing.devices.sizing import Demand, Sizer, TooFewDevices, Uncountable
from pykueue.scheduler import PodSet

_MAP_IT = "an administrator must add it to resources.deviceClassMappings in the Configuration"


class Source(NamedTuple):
    """Something that a count was made from, whether or not it existed."""

    kind: Literal["template", "claim", "class", "resource", "slices"]
    name: str = ""


@dataclass(slots=True)
class Count:
    pod_sets: list[PodSet] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    sources: set[Source] = field(default_factory=set)
    shared_claims: set[str] = field(default_factory=set)
    """The names of the ResourceClaims that some pod set is charged for."""


class DeviceCounter:
    """Counts the devices that a Workload's pods claim. It owns the mapping from DeviceClasses to resource names."""

    def __init__(
        self,
        mappings: Iterable[DeviceClassMapping],
        inventory: Inventory,
        template_at: Callable[[str], ResourceClaimTemplate | None],
        claim_at: Callable[[str], ResourceClaim | None],
        features: Features = DEFAULT_FEATURES,
    ) -> None:
        self._features, self._template_at, self._claim_at = features, template_at, claim_at
        self._inventory, self._sizer = inventory, Sizer(inventory)
        self._mappings: dict[str, list[DeviceClassMapping]] = {}
        for mapping in mappings:
            for name in mapping.device_class_names:
                self._mappings.setdefault(name, []).append(mapping)

    def count(self, workload: Workload, pod_sets: Iterable[PodSet]) -> Count:
        """The readable `pod_sets` of a Workload, with their devices added to their ordinary requests."""
        count = Count()
        specs = {each.name: each.template.get("spec") for each in workload.spec.pod_sets}
        for pod_set in pod_sets:
            claims = (specs[pod_set.name] or {}).get("resourceClaims")
            if claims or self._mappings:
                try:
                    pod_set = self._with_devices(pod_set, workload.metadata.namespace, claims, count)
                except Uncountable as problem:
                    count.problems.append(f"pod set {pod_set.name}: {problem}")
            count.pod_sets.append(pod_set)
        return count

    def _with_devices(self, pod_set: PodSet, namespace: str, claims: object, count: Count) -> PodSet:
        if not self._features.devices:
            raise Uncountable("it has resourceClaims, and quota for those is switched off in this cluster")
        each_pod, shared = Counter[str](), Counter[str]()
        for resource, amount in pod_set.pod.requests:
            each_pod[self._charged_as(resource, count.sources) if amount else resource] += amount
        selected = Counter[Expressions]()  # like requests compete for the same devices
        for claim in _pod_claims(claims):
            name = claim.resource_claim_name
            if name in count.shared_claims:
                continue
            subject, spec = self._spec_of(claim, namespace, count.sources)
            for request in spec.devices.requests or ():
                with _about(f"request {request.name} of {subject}"):
                    (shared if name else each_pod).update(self._charge(request, selected, count.sources))
            if name and pod_set.count:
                count.shared_claims.add(name)
        each_pod.update(dict.fromkeys(shared, 0))
        pod = replace(pod_set.pod, requests=tuple(sorted(each_pod.items())))
        return replace(pod_set, pod=pod, shared=tuple(sorted(shared.items())))

    def _charged_as(self, resource: str, sources: set[Source]) -> str:
        if "/" not in resource or not self._features.extended_resources:
            return resource
        sources.add(Source("resource", resource))
        device_class = self._inventory.class_behind(resource)
        if (mappings := self._mappings.get(device_class)) is None:
            return resource
        if mappings[0].sources:
            problem = f"{resource} is DeviceClass {device_class}, which is charged by counter or capacity"
            raise Uncountable(f"{problem}; ask for it with a ResourceClaimTemplate")
        return mappings[0].name

    def _spec_of(self, claim: PodClaim, namespace: str, sources: set[Source]) -> tuple[str, ResourceClaimSpec]:
        """The kind and name of what a pod's claim refers to, and its spec."""
        if name := claim.resource_claim_name:
            if not self._mappings:  # so claims are not watched
                raise Uncountable(f"the DeviceClass of ResourceClaim {name} is not mapped; {_MAP_IT}")
            sources.add(Source("claim", key := f"{namespace}/{name}"))
            shared = self._claim_at(key)
            subject, spec = f"ResourceClaim {name}", shared.spec if shared else None
        elif name := claim.resource_claim_template_name:
            sources.add(Source("template", key := f"{namespace}/{name}"))
            template = self._template_at(key)
            subject, spec = f"ResourceClaimTemplate {name}", template.spec.spec if template else None
        else:
            raise Uncountable(f"claim {claim.name} names nothing; set resourceClaimTemplateName or resourceClaimName")
        if spec is None:
            raise Uncountable(f"{subject} (resource.k8s.io/v1) does not exist in this namespace")
        return subject, spec

    def _charge(self, request: DeviceRequest, selected: Counter[Expressions], sources: set[Source]) -> Counter[str]:
        """What a request is charged. With alternatives, that is the most of each resource that any of them takes."""
        if exact := request.exactly:
            if exact.admin_access:  # it takes no device away from anyone
                return Counter()
            amounts = self._amounts(exact, sources)
            self._require_devices(exact, selected, sources)
            return amounts
        if not request.first_available:
            raise Uncountable("it has neither exactly nor firstAvailable")
        most, shortages = Counter[str](), list[TooFewDevices]()
        for alternative in request.first_available:
            with _about(f"alternative {alternative.name}"):
                most |= self._amounts(alternative, sources)
                try:
                    self._require_devices(alternative, selected.copy(), sources)
                except TooFewDevices as shortage:  # still charged, since its devices may be published later
                    shortages.append(shortage)
        if len(shortages) == len(request.first_available):
            raise Uncountable(f"no alternative has its devices; as for the first, {shortages[0]}")
        return most

    def _amounts(self, request: ExactRequest, sources: set[Source]) -> Counter[str]:
        if (mappings := self._mappings.get(request.device_class_name)) is None:
            raise Uncountable(f"DeviceClass {request.device_class_name} is not mapped to a quota resource; {_MAP_IT}")
        if request.allocation_mode not in ("ExactCount", "All"):
            raise Uncountable(f"allocationMode {request.allocation_mode} is unknown; use ExactCount or All")
        devices = None if request.allocation_mode == "All" else request.count
        amounts = Counter[str]()
        for mapping in mappings:
            size = Fraction(request.count)
            if mapping.sources or devices is None:
                expressions, capacity = self._expressions(request, sources), tuple(request.capacity.requests.items())
                demands = (Demand(expressions, devices, source, capacity) for source in mapping.sources or (None,))
                size = sum(map(self._sizer.size_of, demands), Fraction())
            amounts[mapping.name] = quantity.to_amount(mapping.name, size)
        return amounts

    def _require_devices(self, request: ExactRequest, selected: Counter[Expressions], sources: set[Source]) -> None:
        if request.selectors and request.allocation_mode == "ExactCount":
            expressions = self._expressions(request, sources)
            selected[expressions] += request.count
            self._sizer.size_of(Demand(expressions, selected[expressions]))

    def _expressions(self, request: ExactRequest, sources: set[Source]) -> Expressions:
        sources.update((Source("class", request.device_class_name), Source("slices")))
        if (device_class := self._inventory.classes.get(request.device_class_name)) is None:
            raise TooFewDevices(f"DeviceClass {request.device_class_name} does not exist")
        return tuple(each.cel.expression for each in (*device_class.spec.selectors, *request.selectors))


def _pod_claims(claims: object) -> tuple[PodClaim, ...]:
    try:
        return msgspec.convert(claims or (), tuple[PodClaim, ...])
    except msgspec.ValidationError as error:
        raise Uncountable(f"its resourceClaims cannot be read: {error}") from None


@contextmanager
def _about(subject: str) -> Iterator[None]:
    try:
        yield
    except Uncountable as problem:
        raise Uncountable(f"{subject}: {problem}") from None
