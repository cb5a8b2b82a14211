"""Finding the pods of a remote job."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from pykueue.api import keys
from pykueue.api.meta import Json, Resource, Untyped
from pykueue.api.resources import JOB_NAME_LABELS, POD
from pykueue.api.workload import Workload
from pykueue.kube import Client, NotFound
from pykueue.kube.requests import field_equals

_DISPATCHED = f"{keys.MULTIKUEUE_WORKER_WORKLOAD_POD}=true"


async def pods_of(worker: Client, resource: Resource, job: Untyped, only: str = "") -> list[Json]:
    """The job's pods on the worker, or the one named `only`. No pod of the worker's own users is among them."""
    meta = job.metadata
    listing = partial(worker.list, POD, meta.namespace, field_selector=only and field_equals("metadata.name", only))
    if resource == POD:
        return [job.body] if only in ("", meta.name) else []
    if label := JOB_NAME_LABELS.get(resource.group):
        return await listing(label_selector=f"{_DISPATCHED},{label}={meta.name}")
    name = first_slice = (meta.labels | meta.annotations).get(keys.PREBUILT_WORKLOAD_NAME, "")
    with suppress(NotFound):
        copy = Untyped.of(await worker.get(Workload.resource, f"{meta.namespace}/{name}"))
        first_slice = copy.metadata.annotations.get(keys.WORKLOAD_SLICE_NAME, name)
    return [
        pod
        for pod in await listing(label_selector=_DISPATCHED)
        if (annotations := pod["metadata"].get("annotations", {})).get(keys.WORKLOAD) == name
        or annotations.get(keys.WORKLOAD_SLICE_NAME) == first_slice
    ]
