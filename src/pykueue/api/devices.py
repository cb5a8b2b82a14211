"""Partial, read-only views of Kubernetes' kinds for dynamic resource allocation."""

from typing import ClassVar

import msgspec

from pykueue.api.meta import Json, Object, Resource, Wire
from pykueue.api.quantity import Quantity

GROUP = "resource.k8s.io"
CLASS_RESOURCE_PREFIX = "deviceclass.resource.kubernetes.io/"  # With its name, every class is an extended resource.


def has_shared_claim(template: Json) -> bool:
    """Whether a pod template names a ResourceClaim, which all its pods then share."""
    spec = template.get("spec")
    claims = spec.get("resourceClaims") if isinstance(spec, dict) else None
    return isinstance(claims, list) and any(isinstance(each, dict) and each.get("resourceClaimName") for each in claims)


class CelSelector(Wire, frozen=True):
    expression: str = ""


class DeviceSelector(Wire, frozen=True):
    cel: CelSelector = CelSelector()


class PodClaim(Wire, frozen=True):
    """An entry of a pod's `resourceClaims`. Inside a Workload no schema prunes a null."""

    name: str | None = None
    resource_claim_name: str | None = None
    resource_claim_template_name: str | None = None


class CapacityRequirements(Wire, frozen=True):
    requests: dict[str, Quantity] = {}


class ExactRequest(Wire, frozen=True):
    """A request's `exactly`, or one alternative of its `firstAvailable`."""

    name: str = ""
    device_class_name: str = ""
    selectors: tuple[DeviceSelector, ...] = ()
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool = False
    capacity: CapacityRequirements = msgspec.field(default_factory=CapacityRequirements)


class DeviceRequest(Wire, frozen=True):
    name: str = ""
    exactly: ExactRequest | None = None
    first_available: tuple[ExactRequest, ...] = ()


class DeviceClaim(Wire, frozen=True):
    requests: tuple[DeviceRequest, ...] | None = None


class ResourceClaimSpec(Wire, frozen=True):
    devices: DeviceClaim = DeviceClaim()


class ResourceClaim(Object, frozen=True):
    resource: ClassVar[Resource] = Resource(GROUP, "v1", "ResourceClaim", "resourceclaims", namespaced=True)
    spec: ResourceClaimSpec = ResourceClaimSpec()


class ResourceClaimTemplateSpec(Wire, frozen=True):
    spec: ResourceClaimSpec = ResourceClaimSpec()


class ResourceClaimTemplate(Object, frozen=True):
    resource: ClassVar[Resource] = Resource(
        GROUP, "v1", "ResourceClaimTemplate", "resourceclaimtemplates", namespaced=True
    )
    spec: ResourceClaimTemplateSpec = ResourceClaimTemplateSpec()


class DeviceClassSpec(Wire, frozen=True):
    selectors: tuple[DeviceSelector, ...] = ()
    extended_resource_name: str = ""


class DeviceClass(Object, frozen=True):
    resource: ClassVar[Resource] = Resource(GROUP, "v1", "DeviceClass", "deviceclasses", namespaced=False)
    spec: DeviceClassSpec = DeviceClassSpec()


class Attribute(Wire, frozen=True):
    """The value of a device's attribute. Exactly one field is set."""

    number: int | None = msgspec.field(default=None, name="int")
    flag: bool | None = msgspec.field(default=None, name="bool")
    string: str | None = None
    version: str | None = None


class ValidRange(Wire, frozen=True):
    min: Quantity = 0
    max: Quantity | None = None
    step: Quantity = 0


class RequestPolicy(Wire, frozen=True):
    default: Quantity | None = None
    valid_values: tuple[Quantity, ...] = ()
    valid_range: ValidRange | None = None


class Capacity(Wire, frozen=True):
    value: Quantity = 0
    request_policy: RequestPolicy = RequestPolicy()


class Counter(Wire, frozen=True):
    value: Quantity = 0


class CounterConsumption(Wire, frozen=True):
    """What a partition takes from one counter set, such as one physical device."""

    counters: dict[str, Counter] = {}


class Device(Wire, frozen=True):
    attributes: dict[str, Attribute] = {}
    capacity: dict[str, Capacity] = {}
    allow_multiple_allocations: bool = False
    consumes_counters: tuple[CounterConsumption, ...] = ()
    node_name: str = ""


class Pool(Wire, frozen=True):
    name: str = ""
    generation: int = 0
    resource_slice_count: int = 1


class ResourceSliceSpec(Wire, frozen=True):
    driver: str = ""
    pool: Pool = Pool()
    node_name: str = ""
    devices: tuple[Device, ...] = ()

    @property
    def pool_key(self) -> tuple[str, str]:
        return self.driver, self.pool.name


class ResourceSlice(Object, frozen=True):
    resource: ClassVar[Resource] = Resource(GROUP, "v1", "ResourceSlice", "resourceslices", namespaced=False)
    spec: ResourceSliceSpec = ResourceSliceSpec()
