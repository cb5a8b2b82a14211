"""Making the Workload of a job, and testing whether an existing Workload is still equivalent to it."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from pykueue.api import dependencies, keys, quantity, state
from pykueue.api.arrays import POINT_LABELS
from pykueue.api.features import Features
from pykueue.api.meta import Json, ObjectMeta, OwnerReference, Resource
from pykueue.api.topology import TopologyRequest
from pykueue.api.validation.common import is_label_value
from pykueue.api.workload import MAX_POD_SETS, PodSet, PriorityClassRef, Workload, WorkloadSpec
from pykueue.jobs import sizing
from pykueue.jobs.fields import JobError, positive_integer
from pykueue.jobs.job import Job, is_stopped
from pykueue.jobs.templates import ADMISSION_KEYS, dig, put

_MAX_PREFIX, _SHORT_PREFIX = 247, 57
_PLACEMENT = (
    "affinity",
    "nodeSelector",
    "overhead",
    "resourceClaims",
    "runtimeClassName",
    "tolerations",
    "topologySpreadConstraints",
)


class Priority(NamedTuple):
    value: int = 0
    source: PriorityClassRef | None = None


def workload_name(resource: Resource, name: str, uid: str, *more: str, short: bool = False) -> str:
    identity = "\n".join((resource.kind, resource.group, name, uid, *more))
    digest = hashlib.sha1(identity.encode(), usedforsecurity=False).hexdigest()
    prefix = f"{resource.kind.lower()}-{name}"[: _SHORT_PREFIX if short else _MAX_PREFIX]
    return f"{prefix.removesuffix('.')}-{digest[:5]}"  # a cut that ends in a dot would not be a valid name


def name_for(resource: Resource, job: Job) -> str:
    revision = [job.revision] if job.elastic else []
    return workload_name(resource, job.metadata.name, job.metadata.uid, *revision, short=job.features.short_names)


def put_identifier(body: Json, key: str, name: str, features: Features) -> None:
    """Name an object's pod group or prebuilt Workload: in an annotation, or in the label that older Kueues read."""
    as_label = not features.identifier_annotations and is_label_value(name)
    put(body, ("metadata", "annotations", key), None if as_label else name)
    if as_label:
        put(body, ("metadata", "labels", key), name)


def owner_reference(resource: Resource, owner: ObjectMeta, *, controller: bool = True) -> OwnerReference:
    return OwnerReference(resource.api_version, resource.kind, owner.name, owner.uid, controller, controller)


def uid_label(owner: ObjectMeta) -> dict[str, str]:
    return {keys.JOB_UID: owner.uid} if is_label_value(owner.uid) else {}


def time_limit(job: Job) -> int | None:
    text = job.metadata.labels.get(keys.MAX_EXEC_TIME_SECONDS)
    return None if text is None else positive_integer(keys.MAX_EXEC_TIME_SECONDS, text)


def pod_priority_class(job: Job, pod_sets: Sequence[PodSet]) -> str:
    named = (dig(pod_set.template, "spec", "priorityClassName") for pod_set in pod_sets)
    return job.pod_priority_class or next(filter(None, named), "")


def workload_for(
    resource: Resource,
    job: Job,
    pod_sets: tuple[PodSet, ...],
    priority: Priority,
    copied_labels: Collection[str],
    copied_annotations: Collection[str] = (),
) -> Workload:
    if not 0 < len(pod_sets) <= MAX_POD_SETS:
        raise JobError(f"it has {len(pod_sets)} pod sets, and a Workload takes 1 to {MAX_POD_SETS}")
    meta, name = job.metadata, name_for(resource, job)
    gated_by = [keys.ADMISSION_GATED_BY] if job.features.admission_gates else []
    copied = keys.SUBMITTER, keys.SUBMITTED_AT, keys.RESUMED_AT, *gated_by
    annotations = {
        key: value
        for key, value in meta.annotations.items()
        if key.startswith(keys.PROVREQ_PREFIX) or (value and (key in copied or key in copied_annotations))
    }
    annotations |= dependencies.noted(meta.annotations)
    labels = {key: meta.labels[key] for key in (*copied_labels, *POINT_LABELS) if key in meta.labels}
    if stopped := is_stopped(meta):
        annotations[keys.STOPPED] = "true"
    if not job.features.partial_admission:
        pod_sets = tuple(replace(each, min_count=None) for each in pod_sets)
    if not job.features.topology:
        pod_sets = tuple(replace(each, topology_request=None) for each in pod_sets)
    annotations |= sizing.annotations_for(job)
    if job.elastic:
        # A job that already runs makes pods that name its earlier chain of slices.
        running = dig(pod_sets[0].template, "metadata", "annotations", keys.WORKLOAD_SLICE_NAME)
        annotations |= {keys.ELASTIC_JOB: "true", keys.WORKLOAD_SLICE_NAME: (not job.suspended and running) or name}
    return Workload(
        ObjectMeta(
            name=name,
            namespace=meta.namespace,
            labels=labels | uid_label(meta),
            annotations=annotations,
            finalizers=(keys.RESOURCE_IN_USE,),
            owner_references=(owner_reference(resource, meta),),
        ),
        WorkloadSpec(
            pod_sets,
            job.queue_name,
            priority.value,
            priority.source,
            active=not stopped,
            maximum_execution_time_seconds=time_limit(job),
        ),
    )


def is_equivalent(workload: Workload, job: Job, pod_sets: Sequence[PodSet]) -> bool:
    """Whether what the Workload asks for, or was given, is what the job would run."""
    spec, admission = workload.spec, workload.status.admission
    if spec.maximum_execution_time_seconds != time_limit(job) or len(spec.pod_sets) != len(pod_sets):
        return False
    granted = {each.name: each.count for each in admission.pod_set_assignments} if admission else {}
    for ours, theirs in zip(spec.pod_sets, pod_sets, strict=True):
        counts = [ours.count]
        if ours.min_count is not None and granted.get(ours.name) is not None:
            counts = [granted[ours.name] or 0, *(counts if job.suspended else ())]
        runs_whole = ours.min_count is None and not job.suspended  # perhaps since partial admission was off
        if theirs.count not in counts or (
            ours.min_count != theirs.min_count and job.features.partial_admission and not runs_whole
        ):
            return False
        if _differ_in(("containers", "initContainers"), ours, theirs):
            return False
    return has_started(workload, job) or not was_edited(workload, job, pod_sets)


def has_started(workload: Workload, job: Job) -> bool:
    """Whether the job's templates may hold what an admission adds. One that is being stopped still does."""
    return state.is_admitted(workload) or not job.suspended


def was_edited(workload: Workload, job: Job, pod_sets: Sequence[PodSet]) -> bool:
    """Whether a job that has not started differs from its Workload in what the scheduler reads, or a stop restores."""
    pairs = list(zip(workload.spec.pod_sets, pod_sets, strict=True))
    if job.prebuilt_workload:  # whoever built it need not have repeated the rest
        return any(_differ_in(["tolerations"], ours, theirs) for ours, theirs in pairs)
    source, named = workload.spec.priority_class_ref, pod_priority_class(job, pod_sets)
    if named and not job.metadata.labels.get(keys.PRIORITY_CLASS) and (source is None or source.name != named):
        return True
    return any(
        placed_differently(ours, theirs, job.features)
        or _differ_in(("containers", "initContainers", "resources", "schedulingGates"), ours, theirs)
        or _users_metadata(ours) != _users_metadata(theirs)
        for ours, theirs in pairs
    )


def placed_differently(ours: PodSet, theirs: PodSet, features: Features) -> bool:
    """Whether the pod sets differ in the flavors or nodes that they can have."""
    return _differ_in(_PLACEMENT, ours, theirs) or (features.topology and _topology(ours) != _topology(theirs))


def sized_differently(ours: PodSet, theirs: PodSet) -> bool:
    """Whether the templates differ in their requests or limits."""

    def resources(pod_set: PodSet) -> list[Any]:
        spec = pod_set.template.get("spec") or {}
        holders = (spec, *(spec.get("containers") or ()), *(spec.get("initContainers") or ()))
        return [dig(each, "resources") for each in holders]

    return differ(resources(ours), resources(theirs))


def placed_like(model: PodSet, pod_set: PodSet) -> PodSet:
    """The pod set with the `model`'s choice of flavors and nodes, and its own size."""
    spec = {field: value for field, value in pod_set.template["spec"].items() if field not in _PLACEMENT}
    spec |= {field: value for field, value in model.template["spec"].items() if field in _PLACEMENT}
    return replace(pod_set, template=pod_set.template | {"spec": spec}, topology_request=model.topology_request)


def _differ_in(fields: Sequence[str], ours: PodSet, theirs: PodSet) -> bool:
    left, right = ours.template.get("spec") or {}, theirs.template.get("spec") or {}
    return any(differ(left.get(field), right.get(field)) for field in fields)


def _topology(pod_set: PodSet) -> TopologyRequest:
    request = pod_set.topology_request or TopologyRequest()
    return replace(request, pod_index_label="", sub_group_index_label="", sub_group_count=None)


def _users_metadata(pod_set: PodSet) -> list[Json]:
    parts = (dig(pod_set.template, "metadata", part) or {} for part in ("labels", "annotations"))
    return [{key: value for key, value in part.items() if key not in ADMISSION_KEYS} for part in parts]


def differ(left: Any, right: Any) -> bool:
    """Whether two parts of a pod template mean different things."""
    return bool(left != right and _normalized(left) != _normalized(right))


def _normalized(value: Any, key: str = "") -> Any:
    """A value without what typed clients and schemas add or drop: empty fields, defaults, spelling of quantities."""
    if isinstance(value, list):
        return [_normalized(item) for item in value] or None
    if not isinstance(value, dict):
        return None if (key, value) == ("protocol", "TCP") else value or None
    if key in ("requests", "limits"):
        try:
            return {name: quantity.parse(amount) for name, amount in value.items()} or None
        except quantity.QuantityError:
            return value
    return {name: kept for name, item in value.items() if (kept := _normalized(item, name)) is not None} or None
