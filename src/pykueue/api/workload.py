"""Workload, the unit that is queued and admitted, and WorkloadPriorityClass.

The rules here run on every write that the controller makes, so each starts with the cheap test that usually ends it.
"""

from datetime import datetime
from typing import Annotated, ClassVar, Literal

import msgspec

from pykueue.api.conditions import MAX_MESSAGE_BYTES, Conditions
from pykueue.api.core import Toleration
from pykueue.api.fields import (
    AGE,
    BY_NAME,
    Column,
    Count,
    DnsLabel,
    Doc,
    Int32,
    Listing,
    ObjectName,
    Positive,
    Rule,
    Rules,
    always,
    kueue_resource,
)
from pykueue.api.meta import Json, Object, Resource, Wire
from pykueue.api.multikueue import ClusterName
from pykueue.api.quantity import Quantity
from pykueue.api.topology import TopologyAssignment, TopologyRequest

MAX_POD_SETS = 18

CheckState = Literal["Pending", "Ready", "Retry", "Rejected"]
DelayedTopologyRequest = Literal["Pending", "Ready"]
GatePosition = Literal["Closed", "Open"]
PriorityClassGroup = Literal["kueue.x-k8s.io", "scheduling.k8s.io"]
PriorityClassKind = Literal["WorkloadPriorityClass", "PriorityClass"]

PodSetName = Annotated[DnsLabel, Doc("The name of the pod set.")]
_PER_POD_SET = Doc(max=MAX_POD_SETS, keys=BY_NAME)


class PodSet(Wire, frozen=True):
    """A number of identical pods."""

    name: PodSetName = always("main")
    template: Annotated[
        Json,
        # Atomic, so that the API server tracks one owner for it instead of one for each of its fields.
        Doc("The pod template, as in a Job. Its requests decide the quota that is needed.", required=True, atomic=True),
    ] = msgspec.field(default_factory=lambda: {"spec": {}})
    count: Annotated[Count, Doc("How many pods.")] = always(1)
    min_count: Annotated[Positive | None, Doc("The fewest pods worth starting with, if all do not fit.")] = None
    topology_request: TopologyRequest | None = None

    rules: ClassVar[Rules] = (
        Rule("!has(self.minCount) || self.minCount <= self.count", "exceeds count; lower it", ".minCount"),
    )


class PriorityClassRef(Wire, frozen=True):
    """The class that `priority` was taken from."""

    group: Annotated[PriorityClassGroup, Doc("The API group of the class.")]
    kind: Annotated[PriorityClassKind, Doc("A WorkloadPriorityClass affects queueing only, not the pods.")]
    name: Annotated[ObjectName, Doc("The name of the class.", min=1)]

    rules: ClassVar[Rules] = (
        Rule(
            "(self.group == 'scheduling.k8s.io') == (self.kind == 'PriorityClass')",
            "use scheduling.k8s.io with PriorityClass, and kueue.x-k8s.io with WorkloadPriorityClass",
            ".group",
        ),
    )


class PreemptionGate(Wire, frozen=True):
    """A hold on preempting others."""

    name: Annotated[str, Doc("The name of the gate.", min=1, max=63)]


class WorkloadSpec(Wire, frozen=True):
    """What is needed, where it queues, and how urgent it is."""

    pod_sets: Annotated[
        tuple[PodSet, ...], _PER_POD_SET, Doc("Admitted all together. While quota is held they can only shrink.", min=1)
    ] = ()
    queue_name: Annotated[ObjectName, Doc("The LocalQueue to wait in. It cannot change while quota is held.")] = ""
    priority: Annotated[Int32 | None, Doc("Higher goes first, and may preempt lower. Absent counts as 0.")] = None
    priority_class_ref: PriorityClassRef | None = None
    active: Annotated[bool, Doc("Set it to false to stop the Workload and keep it out of its queue.")] = True
    maximum_execution_time_seconds: Annotated[
        Positive | None, Doc("Deactivate the Workload once it has been admitted for this long, over all its runs.")
    ] = None
    preemption_gates: Annotated[
        tuple[PreemptionGate, ...],
        Doc("It preempts nobody until all are open. They need a feature gate.", max=8, keys=BY_NAME),
    ] = ()

    rules: ClassVar[Rules] = (
        Rule(
            "has(self.priority) || !has(self.priorityClassRef)",
            "is needed with priorityClassRef; set it to the value of the class",
            ".priority",
        ),
    )


class PodSetAssignment(Wire, frozen=True):
    """The quota given to one pod set."""

    name: PodSetName = always("main")
    flavors: Annotated[dict[str, ObjectName], Doc("The ResourceFlavor chosen for each resource.")] = {}
    resource_usage: Annotated[dict[str, Quantity], Doc("What all its pods were charged at admission.")] = {}
    count: Annotated[Count | None, Doc("How many pods were admitted. Absent means all.")] = None
    topology_assignment: TopologyAssignment | None = None
    delayed_topology_request: Annotated[
        DelayedTopologyRequest | None, Doc("Pending while placement waits for nodes to be provisioned.", max=7)
    ] = None


class Admission(Wire, frozen=True):
    """The quota that the Workload holds. It can be set and removed, but not edited."""

    cluster_queue: Annotated[ObjectName, Doc("The ClusterQueue that is charged.")] = ""
    pod_set_assignments: Annotated[tuple[PodSetAssignment, ...], _PER_POD_SET, Doc("One for each pod set.")] = ()


class PodSetUpdate(Wire, frozen=True):
    """What a check adds to the pods of one pod set. A key that already has another value fails the Workload."""

    name: PodSetName
    labels: Annotated[dict[str, str], Doc("Labels to add.")] = {}
    annotations: Annotated[dict[str, str], Doc("Annotations to add.")] = {}
    node_selector: Annotated[dict[str, str], Doc("Node selector entries to add.")] = {}
    tolerations: Annotated[tuple[Toleration, ...], Doc("Tolerations to add.", max=8)] = ()


class AdmissionCheckState(Wire, frozen=True):
    """The answer of one AdmissionCheck, written by its controller."""

    name: Annotated[str, Doc("The AdmissionCheck.", min=1, max=316)]
    state: Annotated[CheckState, Doc("Ready approves. Retry evicts and requeues. Rejected deactivates.")]
    last_transition_time: Annotated[datetime, Doc("When `state` last changed.")]
    message: Annotated[str, Doc("Why, for people.", max=MAX_MESSAGE_BYTES, required=True)] = always("")
    requeue_after_seconds: Annotated[Count | None, Doc("With Retry: how long to stay out of the queue.")] = None
    retry_count: Annotated[Count | None, Doc("How many times in a row the answer has been Retry.")] = None
    pod_set_updates: Annotated[
        tuple[PodSetUpdate, ...], Doc("Applied to the job when it starts. Fixed while Ready.", max=MAX_POD_SETS)
    ] = ()


class ReclaimablePods(Wire, frozen=True):
    """Pods of one pod set that the job will never need again."""

    name: PodSetName
    count: Annotated[Count, Doc("How many. It cannot fall while quota is held.")]


class RequeueState(Wire, frozen=True):
    """The back-off after an eviction."""

    count: Annotated[Count | None, Doc("How many times the pods failed to become ready in time.")] = None
    requeue_at: Annotated[datetime | None, Doc("When the Workload may queue again.")] = None


class PodSetRequest(Wire, frozen=True):
    """The quota that one pod set needs."""

    name: PodSetName
    resources: Annotated[dict[str, Quantity], Doc("For all its pods, after defaults and transformations.")] = {}


class EvictionCount(Wire, frozen=True):
    """How often the Workload was evicted for one cause."""

    reason: Annotated[str, Doc("The reason of the Evicted condition.", max=316)]
    underlying_cause: Annotated[str, Doc("A finer cause, or empty.", max=316)]
    count: Annotated[Count, Doc("How many times.")]


class SchedulingStats(Wire, frozen=True):
    """The Workload's history in numbers."""

    evictions: Annotated[
        tuple[EvictionCount, ...], Doc("Evictions, by cause.", max=256, keys=("reason", "underlyingCause"))
    ] = ()


class UnhealthyNode(Wire, frozen=True):
    """A failed node of the topology assignment."""

    name: Annotated[str, Doc("The name of the node.", max=63)]


class PreemptionGateState(Wire, frozen=True):
    """The position of one of spec.preemptionGates."""

    name: Annotated[str, Doc("The name of the gate.", min=1, max=63)]
    position: Annotated[GatePosition, Doc("Whether the gate is open.")]
    last_transition_time: Annotated[datetime, Doc("When `position` last changed.")]


class WorkloadStatus(Wire, frozen=True):
    """Where the Workload stands: pending, holding quota, admitted or finished."""

    conditions: Annotated[
        Conditions,
        Doc(
            "QuotaReserved: it holds quota, or why not. Admitted: every check has passed too, and the job may run."
            " PodsReady: its pods are up. Evicted and Preempted: why it was stopped. Requeued: it may queue again."
            " Finished: the job has ended."
        ),
    ] = ()
    admission: Admission | None = None
    admission_checks: Annotated[
        tuple[AdmissionCheckState, ...], Doc("The checks that must be Ready for admission.", max=8, keys=BY_NAME)
    ] = ()
    reclaimable_pods: Annotated[tuple[ReclaimablePods, ...], _PER_POD_SET, Doc("Pods that need no more quota.")] = ()
    requeue_state: RequeueState | None = None
    resource_requests: Annotated[tuple[PodSetRequest, ...], _PER_POD_SET, Doc("What it is waiting for.")] = ()
    accumulated_past_execution_time_seconds: Annotated[Int32 | None, Doc("Time admitted in earlier runs.")] = None
    scheduling_stats: SchedulingStats | None = None
    nominated_cluster_names: Annotated[
        tuple[ClusterName, ...], Doc("The worker clusters that MultiKueue is trying.", max=20)
    ] = ()
    cluster_name: Annotated[ClusterName, Doc("The worker cluster that MultiKueue chose.")] = ""
    unhealthy_nodes: Annotated[tuple[UnhealthyNode, ...], Doc("Nodes to be replaced.", max=8, keys=BY_NAME)] = ()
    preemption_gates: Annotated[
        tuple[PreemptionGateState, ...], Doc("The position of each preemption gate.", max=8, keys=BY_NAME)
    ] = ()

    rules: ClassVar[Rules] = (
        Rule(
            "!has(self.clusterName) || !has(oldSelf.clusterName) || self.clusterName == oldSelf.clusterName",
            "cannot be replaced; remove it first",
            ".clusterName",
        ),
        Rule(
            "!has(self.clusterName) || !has(self.nominatedClusterNames) || size(self.nominatedClusterNames) == 0",
            "a cluster has been chosen; clear the nominations when setting clusterName",
            ".nominatedClusterNames",
        ),
    )


def _has(workload: str, part: str, field: str) -> str:
    """A CEL test that a field is present. Optionals would be shorter, but their cost on lists cannot be bounded."""
    return f"has({workload}.{part}) && has({workload}.{part}.{field})"


def _holds(workload: str, condition: str) -> str:
    is_true = f"c.type == '{condition}' && c.status == 'True'"
    return f"({_has(workload, 'status', 'conditions')} && {workload}.status.conditions.exists(c, {is_true}))"


def _keeps(field: str, same: str = "{new} == {old}") -> str:
    """A CEL test that an optional field of the spec is unchanged."""
    had, equal = _has("oldSelf", "spec", field), same.format(new=f"self.spec.{field}", old=f"oldSelf.spec.{field}")
    return f"({_has('self', 'spec', field)} ? {had} && {equal} : !({had}))"


class Workload(Object, frozen=True):
    """A request for quota for some pods, granted all at once or not at all. One is created for each queued job."""

    resource: ClassVar[Resource] = kueue_resource("Workload", "workloads", namespaced=True)
    listing: ClassVar[Listing] = Listing(
        ("kwl", "kueueworkload", "kueueworkloads"),
        (
            Column("Queue", ".spec.queueName"),
            Column("Reserved in", ".status.admission.clusterQueue"),
            Column("Admitted", ".status.conditions[?(@.type=='Admitted')].status"),
            Column("Finished", ".status.conditions[?(@.type=='Finished')].status"),
            AGE,
        ),
        selectable=(".status.admission.clusterQueue",),
    )
    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()

    rules: ClassVar[Rules] = (
        Rule(
            f"!({_has('self', 'status', 'admission')})"
            f" || has(self.status.admission.podSetAssignments) && {_has('self', 'spec', 'podSets')}"
            " && size(self.status.admission.podSetAssignments) == size(self.spec.podSets)"
            f" || !{_holds('self', 'QuotaReserved')}",
            "give one assignment for each pod set",
            ".status.admission.podSetAssignments",
        ),
        Rule(
            _keeps(
                "priorityClassRef",
                "{new}.kind == {old}.kind && ({new}.name == {old}.name || {new}.kind == 'WorkloadPriorityClass')",
            )
            + f" || !{_holds('oldSelf', 'QuotaReserved')}",
            "while quota is held, only one WorkloadPriorityClass can replace another; deactivate the Workload first",
            ".spec.priorityClassRef",
        ),
        Rule(
            f"{_keeps('queueName')} || !{_holds('oldSelf', 'QuotaReserved')} || !{_holds('self', 'QuotaReserved')}",
            "cannot change while quota is held; deactivate the Workload first",
            ".spec.queueName",
        ),
        Rule(
            f"{_keeps('maximumExecutionTimeSeconds')}"
            f" || !{_holds('oldSelf', 'Admitted')} || !{_holds('self', 'Admitted')}",
            "cannot change while the Workload is admitted; deactivate it first",
            ".spec.maximumExecutionTimeSeconds",
        ),
    )


class WorkloadPriorityClass(Object, frozen=True):
    """A named priority for queueing and preemption that leaves pod priority alone.

    Jobs name it in the label kueue.x-k8s.io/priority-class.
    """

    resource: ClassVar[Resource] = kueue_resource("WorkloadPriorityClass", "workloadpriorityclasses")
    listing: ClassVar[Listing] = Listing(("wpc",), (Column("Value", ".value", "integer"),))
    value: Annotated[Int32, Doc("Higher goes first. A change reaches every Workload of the class.")] = always(0)
    description: Annotated[str, Doc("When to use this class, for people.", max=2048)] = ""
