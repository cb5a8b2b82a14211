"""Nodes and pods, cut down as they are read to the little that placement needs.

There may be hundreds of thousands. Pods of one template share their amounts, and a heartbeat leaves a node's `NodeInfo`
equal to the one before.
"""

from datetime import datetime
from functools import lru_cache

import msgspec

from pykueue.api import keys, quantity
from pykueue.api.core import PodSpec, ResourceList, Taint
from pykueue.api.domains import HOSTNAME
from pykueue.api.meta import ObjectMeta, Wire
from pykueue.queueing.admitted_pods import decode_pod
from pykueue.queueing.requests import pod_requests
from pykueue.scheduler import Amounts, NodeInfo, footprint

_ASKS_FOR_TOPOLOGY = frozenset(
    {
        keys.PODSET_REQUIRED_TOPOLOGY,
        keys.PODSET_PREFERRED_TOPOLOGY,
        keys.PODSET_UNCONSTRAINED_TOPOLOGY,
        keys.PODSET_SLICE_REQUIRED_TOPOLOGY,
        keys.PODSET_SLICE_REQUIRED_TOPOLOGY_CONSTRAINTS,
    }
)


class Node(msgspec.Struct, frozen=True):
    metadata: ObjectMeta
    host: NodeInfo

    @property
    def hostname(self) -> str:
        """The node's name in a topology assignment. On several clouds it differs from the object's name."""
        return self.host.labels.get(HOSTNAME, self.host.name)


class WorkloadPod(msgspec.Struct, frozen=True):
    """The fields by which a pod of a Workload is ungated and its node is judged."""

    workload: str
    """Its key; for an elastic job, that of the first slice."""
    labels: dict[str, str]
    index_offset: str
    gates: tuple[str, ...]
    node_selector: dict[str, str]
    node_name: str
    deleting: bool


class Pod(msgspec.Struct, frozen=True):
    metadata: ObjectMeta
    foreign: tuple[str, Amounts] | None = None
    """Its node and what it takes there, unless a placement accounts for that."""
    owned: WorkloadPod | None = None


class _Condition(Wire, frozen=True):
    type: str
    status: str
    last_transition_time: datetime | None = None


class _NodeSpec(Wire, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class _NodeStatus(Wire, frozen=True):
    allocatable: ResourceList = {}
    conditions: tuple[_Condition, ...] = ()


class _Node(Wire, frozen=True):
    metadata: ObjectMeta
    spec: _NodeSpec = _NodeSpec()
    status: _NodeStatus = _NodeStatus()


_decode_node = msgspec.json.Decoder(_Node).decode


def read_node(data: bytes | msgspec.Raw) -> Node:
    node = _decode_node(data)
    ready = next((each for each in node.status.conditions if each.type == "Ready"), None)
    unready_since = ready.last_transition_time if ready and ready.status != "True" else None
    host = NodeInfo(
        node.metadata.name,
        node.metadata.labels,
        {name: _amount(name, value) for name, value in node.status.allocatable.items()},
        tuple(taint for taint in node.spec.taints if taint.effect != "PreferNoSchedule"),
        ready.status == "True" if ready else None,
        node.spec.unschedulable,
        unready_since.timestamp() if unready_since else 0.0,
    )
    return Node(_identity(node.metadata), host)


def read_pod(data: bytes | msgspec.Raw) -> Pod:
    pod = decode_pod(data)
    meta, spec = pod.metadata, pod.spec
    if pod.status.phase in ("Succeeded", "Failed"):
        return Pod(_identity(meta))
    foreign = owned = None
    if workload := chain_key(meta, meta.annotations.get(keys.WORKLOAD, "")):
        gates = tuple(gate.name for gate in spec.scheduling_gates)
        offset = meta.annotations.get(keys.POD_INDEX_OFFSET, "")
        owned = WorkloadPod(workload, meta.labels, offset, gates, spec.node_selector, spec.node_name, meta.deleting)
    if spec.node_name and (not workload or _ASKS_FOR_TOPOLOGY.isdisjoint(meta.annotations)):
        sized = PodSpec(spec.containers, spec.init_containers, spec.resources, spec.overhead)
        foreign = spec.node_name, _footprint(msgspec.json.encode(sized))
    return Pod(_identity(meta), foreign, owned)


def chain_key(meta: ObjectMeta, workload_name: str) -> str:
    """The key by which pods know their Workload. All slices of an elastic job go by the first one's name."""
    name = meta.annotations.get(keys.WORKLOAD_SLICE_NAME) or workload_name
    return name and f"{meta.namespace}/{name}"


def _identity(meta: ObjectMeta) -> ObjectMeta:
    return ObjectMeta(
        meta.name,
        meta.namespace,
        meta.uid,
        meta.resource_version,
        deletion_timestamp=meta.deletion_timestamp,
        deletion_grace_period_seconds=meta.deletion_grace_period_seconds,
        finalizers=meta.finalizers,
    )


@lru_cache(maxsize=4096)
def _amount(resource: str, value: quantity.Quantity | float) -> int:
    try:
        return quantity.to_amount(resource, quantity.parse(value))
    except quantity.QuantityError as error:
        raise msgspec.ValidationError(f"allocatable {resource}: {error}") from None


@lru_cache(maxsize=4096)
def _footprint(spec: bytes) -> Amounts:
    try:
        return footprint(pod_requests(msgspec.json.decode(spec, type=PodSpec), (), {})[0])
    except quantity.QuantityError as error:
        raise msgspec.ValidationError(str(error)) from None
