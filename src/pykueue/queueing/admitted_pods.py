"""The pods that admitted jobs have made: a compact record of each, and for how long it keeps its job's quota.

Starting a job labels its pod templates, so a watch of that label finds these pods and no others.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar, cast

import msgspec
from msgspec.structs import replace

from pykueue.api import keys, state
from pykueue.api.core import Container, PodSpec, ResourceList, ResourceRequirements
from pykueue.api.meta import ObjectMeta, OwnerReference, Wire
from pykueue.api.workload import Workload
from pykueue.jobs.pods.pod import group_name
from pykueue.jobs.templates import dig

NOT_ENDED = "status.phase!=Succeeded,status.phase!=Failed"
DEFAULT_GRACE = 30
KUBELET_DELAY = 3.0
"""Seconds that a kubelet may take to report a pod that it has killed."""
OPERATOR_DELAY = 10.0
"""Seconds that an operator may take to delete the pods of a suspended job."""
_LIMIT_RANGER = "kubernetes.io/limit-ranger"

_Value = TypeVar("_Value")


class PodSize(NamedTuple):
    """What a pod requests. The pods of one template share one value."""

    spec: bytes
    """A `PodSpec` as JSON, with only its containers' names and resources and its overhead."""
    defaulted: str
    """The API server's note of the requests that it took from a LimitRange."""


class AdmittedPod(msgspec.Struct, frozen=True, gc=False):
    metadata: ObjectMeta
    """Without labels and owners. Only a gated pod keeps its annotations."""
    workloads: tuple[str, ...]
    """The keys of the Workload that it names and, for an elastic job, of the first slice."""
    elastic: bool
    pod_set: str
    owner: OwnerReference | None
    in_group: bool
    size: PodSize
    bound: bool
    ended: bool
    ready: bool = False
    """Whether each container is ready, or has finished its step."""
    past_a_step: bool = False
    """Whether a container has succeeded and will not run again. Kubernetes never calls such a pod ready."""
    gates: tuple[str, ...] = ()
    node_selector: dict[str, str] | None = None
    """Only for a gated pod."""

    @property
    def is_live(self) -> bool:
        """Whether the pod runs or is free to, and nobody has asked it to stop."""
        return not (self.ended or self.gates or self.metadata.deleting)

    @property
    def holds_until(self) -> float:
        """The time until which the pod keeps quota. On a dead node, a deleted pod never ends."""
        if self.ended or not self.bound:
            return -math.inf
        if (deadline := self.metadata.deletion_timestamp) is None:
            return math.inf
        margin = min(self.metadata.deletion_grace_period_seconds or 0, DEFAULT_GRACE)
        return deadline.timestamp() + margin + 2 * KUBELET_DELAY


def grace_period(workload: Workload) -> int:
    """The longest `terminationGracePeriodSeconds` of the Workload's pods."""
    given = (dig(each.template, "spec", "terminationGracePeriodSeconds") for each in workload.spec.pod_sets)
    return max((each if isinstance(each, int) else DEFAULT_GRACE for each in given), default=DEFAULT_GRACE)


def stop_deadline(workload: Workload, pods: Sequence[AdmittedPod]) -> float:
    """The time by which an evicted Workload's job, which has these pods left, should have stopped."""
    deadlines = [pod.metadata.deletion_timestamp for pod in pods]
    if deadlines and all(deadlines):
        return max(filter(None, deadlines)).timestamp() + KUBELET_DELAY
    evicted = state.holds(workload, state.EVICTED)
    assert evicted is not None
    return evicted.last_transition_time.timestamp() + grace_period(workload) + OPERATOR_DELAY


class _Gate(Wire, frozen=True):
    name: str


class _Spec(Wire, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: ResourceRequirements | None = None
    overhead: ResourceList = {}
    node_name: str = ""
    restart_policy: str = ""
    node_selector: dict[str, str] = {}
    scheduling_gates: tuple[_Gate, ...] = ()


class _Exit(Wire, frozen=True):
    exit_code: int = 0


class _State(Wire, frozen=True):
    terminated: _Exit | None = None


class _ContainerStatus(Wire, frozen=True):
    ready: bool = False
    state: _State = _State()


class _Status(Wire, frozen=True):
    phase: str = ""
    container_statuses: tuple[_ContainerStatus, ...] = ()


class _Pod(Wire, frozen=True):
    metadata: ObjectMeta
    spec: _Spec = _Spec()
    status: _Status = _Status()


decode_pod = msgspec.json.Decoder(_Pod).decode
"""Reads only the fields of a pod that say what it requests and where it stands."""
_NO_METADATA = ObjectMeta()


def read_admitted_pod(data: bytes | msgspec.Raw) -> AdmittedPod:
    pod = decode_pod(data)
    meta, spec, notes = pod.metadata, pod.spec, pod.metadata.annotations
    names = dict.fromkeys(filter(None, (notes.get(keys.WORKLOAD), notes.get(keys.WORKLOAD_SLICE_NAME))))
    sized = msgspec.json.encode(PodSpec(spec.containers, spec.init_containers, spec.resources, spec.overhead))
    gates = tuple(gate.name for gate in spec.scheduling_gates)
    containers = pod.status.container_statuses
    done = [spec.restart_policy != "Always" and each.state.terminated == _Exit(0) for each in containers]
    identity = replace(
        meta,
        namespace=_shared(meta.namespace),
        labels=_NO_METADATA.labels,
        annotations=notes if gates else _NO_METADATA.annotations,
        finalizers=_shared(meta.finalizers),
        owner_references=(),
    )
    return AdmittedPod(
        identity,
        _shared(tuple(f"{meta.namespace}/{name}" for name in names)),
        bool(notes.get(keys.WORKLOAD_SLICE_NAME)),
        _shared(meta.labels.get(keys.PODSET, "")),
        _shared(meta.controller),
        group_name(meta) in names,
        _shared(PodSize(sized, notes.get(_LIMIT_RANGER, ""))),
        bound=bool(spec.node_name),
        ended=pod.status.phase in ("Succeeded", "Failed"),
        ready=bool(containers) and all(each.ready or is_done for each, is_done in zip(containers, done, strict=True)),
        past_a_step=any(done),
        gates=gates,
        node_selector=spec.node_selector if gates else None,
    )


def _shared(value: _Value) -> _Value:
    """One copy of a value that many pods have."""
    return cast(_Value, _first_copy(value))


@lru_cache(maxsize=8192, typed=True)
def _first_copy(value: object) -> object:
    return value
