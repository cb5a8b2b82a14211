"""The batch Job of one point of a JobArray."""

import msgspec

from pykueue.api import dependencies, keys, peers
from pykueue.api.arrays import INDEX_VARIABLE, POINT_LABELS, JobArray
from pykueue.api.meta import Json, ObjectMeta
from pykueue.jobs.compose import owner_reference
from pykueue.jobs.fields import Field
from pykueue.jobs.templates import copy_of, put

_OF_THE_ARRAY_ALONE = (keys.STOPPED, keys.RESUMED_AT, "kubectl.kubernetes.io/last-applied-configuration")


def point_name(array: ObjectMeta, index: int) -> str:
    return f"{array.name}-{index}"


def index_of(job: ObjectMeta, array: ObjectMeta) -> int | None:
    """The index of the point that a Job is, or None if the array did not make it. Labels can be edited; names not."""
    stem, _, index = job.name.rpartition("-")
    owned = job.controller is not None and job.controller.uid == array.uid
    return int(index) if owned and stem == array.name and index.isdecimal() else None


def queue_name(array: JobArray) -> str:
    return (array.metadata.labels | array.spec.job_template.metadata.labels).get(keys.QUEUE_NAME, "")


def point_job(array: JobArray, index: int) -> Json:
    """The Job to create. Raises `JobError` for a template whose containers cannot be given their index."""
    meta, template = array.metadata, array.spec.job_template
    marks = dict(zip(POINT_LABELS, (meta.name, meta.uid, str(index)), strict=True))
    inherited = {key: text for key, text in meta.annotations.items() if key not in _OF_THE_ARRAY_ALONE}
    job: Json = {
        "metadata": {
            "name": point_name(meta, index),
            "namespace": meta.namespace,
            "labels": meta.labels | template.metadata.labels | marks,
            "annotations": dependencies.without(inherited | template.metadata.annotations),
            "finalizers": [keys.ARRAY],
            "ownerReferences": [msgspec.to_builtins(owner_reference(JobArray.resource, meta))],
        },
        "spec": copy_of(template.spec) | {"suspend": True},
    }
    # The webhook believes the controller about this, so the template must have no say.
    put(job, ("metadata", "annotations", keys.SUBMITTER), meta.annotations.get(keys.SUBMITTER))
    pod = Field(job)["spec"]["template"].required()
    pod["metadata"]["labels"].set(pod["metadata"]["labels"].mapping() | marks)
    for container in (*pod["spec"]["initContainers"].items(), *pod["spec"]["containers"].items()):
        others = [each.value for each in container["env"].items() if each["name"].text() != INDEX_VARIABLE]
        container["env"].set([{"name": INDEX_VARIABLE, "value": str(index)}, *others])  # first, so others can use it
    if pod["spec"].present:
        peers.name_subdomain(job)
    return job
