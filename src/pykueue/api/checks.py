"""AdmissionCheck, a condition for admission beyond quota, and the settings of the check that provisions nodes."""

from typing import Annotated, ClassVar, Literal

from pykueue.api.conditions import Conditions
from pykueue.api.fields import (
    DnsLabel,
    Doc,
    Int32,
    Listing,
    ObjectName,
    QualifiedName,
    Rule,
    Rules,
    always,
    kueue_resource,
)
from pykueue.api.meta import Object, Resource, Wire

PodSetMergePolicy = Literal["IdenticalPodTemplates", "IdenticalWorkloadSchedulingRequirements"]


class CheckParameters(Wire, frozen=True):
    """A cluster-scoped object that holds the check's settings."""

    api_group: Annotated[ObjectName, Doc("Its API group.", min=1)]
    kind: Annotated[str, Doc("Its kind.", min=1, max=63, pattern="^(?i)[a-z]([-a-z0-9]*[a-z0-9])?$")]
    name: Annotated[DnsLabel, Doc("Its name.", min=1)]


class AdmissionCheckSpec(Wire, frozen=True):
    """Who runs the check, and with what settings."""

    controller_name: Annotated[
        str, Doc("The controller that answers this check. It cannot change.", min=1, max=253, required=True)
    ] = always("")
    parameters: CheckParameters | None = None


class AdmissionCheckStatus(Wire, frozen=True):
    """Written by the check's controller."""

    conditions: Annotated[Conditions, Doc("Until Active is True, ClusterQueues that use the check admit nothing.")] = ()


class AdmissionCheck(Object, frozen=True):
    """Something that another controller must approve after a Workload has reserved quota and before it starts."""

    resource: ClassVar[Resource] = kueue_resource("AdmissionCheck", "admissionchecks")
    listing: ClassVar[Listing] = Listing(("ac",))
    spec: AdmissionCheckSpec = AdmissionCheckSpec()
    status: AdmissionCheckStatus = AdmissionCheckStatus()

    rules: ClassVar[Rules] = (
        Rule(
            "!has(oldSelf.spec) || has(self.spec) && self.spec.controllerName == oldSelf.spec.controllerName",
            "cannot change; create a new AdmissionCheck",
            ".spec.controllerName",
        ),
    )


class RetryStrategy(Wire, frozen=True):
    """How a failed ProvisioningRequest is tried again. The wait doubles each time."""

    backoff_limit_count: Annotated[Int32, Doc("Retries before the Workload is rejected.")] = always(3)
    backoff_base_seconds: Annotated[Int32, Doc("The wait before the first retry.")] = always(60)
    backoff_max_seconds: Annotated[Int32, Doc("The longest wait.")] = always(1800)


class NodeSelectorUpdate(Wire, frozen=True):
    """A node selector entry whose value the autoscaler supplies."""

    key: Annotated[QualifiedName, Doc("The node label to select on.", min=1, max=317)]
    value_from_provisioning_class_detail: Annotated[
        str, Doc("The entry of the request's status.provisioningClassDetails that holds the value.", min=1, max=32768)
    ]


class ProvisioningUpdates(Wire, frozen=True):
    """What steers the pods to the nodes that were provisioned for them."""

    node_selector: Annotated[
        tuple[NodeSelectorUpdate, ...], Doc("Added to the pods' node selector.", max=8, keys=("key",))
    ] = ()


class ProvisioningRequestConfigSpec(Wire, frozen=True):
    """What each ProvisioningRequest asks for."""

    provisioning_class_name: Annotated[
        ObjectName, Doc("The autoscaler's way of providing capacity.", min=1, required=True)
    ] = always("")
    parameters: Annotated[
        dict[str, Annotated[str, Doc(max=255)]], Doc("Passed on to the provisioning class.", max=100)
    ] = {}
    managed_resources: Annotated[
        tuple[str, ...],
        Doc("Provision only for pod sets that request one of these. Empty means all pod sets.", max=100, distinct=True),
    ] = ()
    retry_strategy: Annotated[RetryStrategy, Doc(defaulted=True)] = RetryStrategy()
    pod_set_updates: ProvisioningUpdates | None = None
    pod_set_merge_policy: Annotated[
        PodSetMergePolicy | None, Doc("Which pod sets are alike enough to be asked for as one. Absent means none.")
    ] = None


class ProvisioningRequestConfig(Object, frozen=True):
    """Settings for an AdmissionCheck that has the cluster autoscaler provide nodes before a Workload starts."""

    resource: ClassVar[Resource] = kueue_resource("ProvisioningRequestConfig", "provisioningrequestconfigs")
    listing: ClassVar[Listing] = Listing(("prc",))
    spec: ProvisioningRequestConfigSpec = ProvisioningRequestConfigSpec()
