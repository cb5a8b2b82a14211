"""Partial, read-only views of Kubernetes' kinds for dynamic resource allocation."""

from typing import ClassVar

import msgspec

from pykueue.api.meta import Object, Resource, Wire
from pykueue.api.quantity import Quantity

GROUP = "resource.k8s.io"
CLASS_RESOURCE_PREFIX = "deviceclass.resource.kubernetes.io/"  # With its name, every class is an extended resource.


class CelSelector(Wire, frozen=True):
    expression: str = ""


class DeviceSelector(Wire, frozen=True):
    cel: CelSelector = CelSelector()


class PodClaim(Wire, frozen=True):
    """An entry of a pod's `resourceClaims`. Inside a Workload no schema prunes a null."""

    name: str | None = None
    resource_claim_name: str | None = None
    resource_claim_template_name: str | None = None


class ExactRequest(Wire, frozen=True):
    device_class_name: str = ""
    selectors: tuple[DeviceSelector, ...] = ()
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool = False


class DeviceRequest(Wire, frozen=True):
    name: str = ""
    exactly: ExactRequest | None = None


class DeviceClaim(Wire, frozen=True):
    requests: tuple[DeviceRequest, ...] | None = None


class ResourceClaimSpec(Wire, frozen=True):
    devices: DeviceClaim = DeviceClaim()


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


class Capacity(Wire, frozen=True):
    value: Quantity = 0


class Device(Wire, frozen=True):
    attributes: dict[str, Attribute] = {}
    capacity: dict[str, Capacity] = {}
    allow_multiple_allocations: bool = False


class Pool(Wire, frozen=True):
    name: str = ""
    generation: int = 0


class ResourceSliceSpec(Wire, frozen=True):
    driver: str = ""
    pool: Pool = Pool()
    devices: tuple[Device, ...] = ()


class ResourceSlice(Object, frozen=True):
    resource: ClassVar[Resource] = Resource(GROUP, "v1", "ResourceSlice", "resourceslices", namespaced=False)
    spec: ResourceSliceSpec = ResourceSliceSpec()
