"""Making the Workload of a job, and testing whether an existing Workload is still equivalent to it."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from pykueue.api import keys, quantity, state
from pykueue.api.features import Features
from pykueue.api.meta import Json, ObjectMeta, OwnerReference, Resource
from pykueue.api.validation.common import is_label_value
from pykueue.api.workload import MAX_POD_SETS, PodSet, PriorityClassRef, Workload, WorkloadSpec
from pykueue.jobs import sizing
from pykueue.jobs.fields import JobError, positive_integer
from pykueue.jobs.job import Job
from pykueue.jobs.templates import dig, put

_MAX_PREFIX, _SHORT_PREFIX = 247, 57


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
    copied = keys.SUBMITTED_AT, *([keys.ADMISSION_GATED_BY] if job.features.admission_gates else ())
    annotations = {
        key: value
        for key, value in meta.annotations.items()
        if key.startswith(keys.PROVREQ_PREFIX) or (value and (key in copied or key in copied_annotations))
    }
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
            labels={key: meta.labels[key] for key in copied_labels if key in meta.labels} | uid_label(meta),
            annotations=annotations,
            finalizers=(keys.RESOURCE_IN_USE,),
            owner_references=(owner_reference(resource, meta),),
        ),
        WorkloadSpec(
            pod_sets, job.queue_name, priority.value, priority.source, maximum_execution_time_seconds=time_limit(job)
        ),
    )


def is_equivalent(workload: Workload, job: Job, pod_sets: Sequence[PodSet]) -> bool:
    """Whether what the Workload asks for, or was given, is what the job would run."""
    spec, admission = workload.spec, workload.status.admission
    if spec.maximum_execution_time_seconds != time_limit(job) or len(spec.pod_sets) != len(pod_sets):
        return False
    granted = {each.name: each.count for each in admission.pod_set_assignments} if admission else {}
    # Starting adds tolerations, and a job that is being stopped may not have lost them yet.
    started = state.is_admitted(workload) or not job.suspended
    fields = ("containers", "initContainers") if started else ("containers", "initContainers", "tolerations")
    for ours, theirs in zip(spec.pod_sets, pod_sets, strict=True):
        counts = [ours.count]
        if ours.min_count is not None and granted.get(ours.name) is not None:
            counts = [granted[ours.name] or 0, *(counts if job.suspended else ())]
        if theirs.count not in counts or (ours.min_count != theirs.min_count and job.features.partial_admission):
            return False
        for field in fields:
            if differ(dig(ours.template, "spec", field), dig(theirs.template, "spec", field)):
                return False
    return True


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
