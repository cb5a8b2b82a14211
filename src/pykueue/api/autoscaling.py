"""The cluster autoscaler's ProvisioningRequest, as far as we write and read it."""

from typing import ClassVar

from pykueue.api.conditions import Conditions
from pykueue.api.meta import Object, Resource, Wire

GROUP = "autoscaling.x-k8s.io"
CONSUME_REQUEST = f"{GROUP}/consume-provisioning-request"  # Pod annotation: the request whose nodes it takes.
CLASS_NAME = f"{GROUP}/provisioning-class-name"  # Pod annotation: the class of that request.


class TemplateReference(Wire, frozen=True):
    name: str


class RequestedPods(Wire, frozen=True):
    pod_template_ref: TemplateReference
    count: int


class ProvisioningRequestSpec(Wire, frozen=True):
    provisioning_class_name: str = ""
    parameters: dict[str, str] = {}
    pod_sets: tuple[RequestedPods, ...] = ()


class ProvisioningRequestStatus(Wire, frozen=True):
    conditions: Conditions = ()
    provisioning_class_details: dict[str, str] = {}


class ProvisioningRequest(Object, frozen=True):
    resource: ClassVar[Resource] = Resource(GROUP, "v1", "ProvisioningRequest", "provisioningrequests", namespaced=True)
    spec: ProvisioningRequestSpec = ProvisioningRequestSpec()
    status: ProvisioningRequestStatus = ProvisioningRequestStatus()
