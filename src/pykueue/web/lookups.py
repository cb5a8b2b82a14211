"""What is not worth watching, and is read with the viewer's own credentials while a page shows it."""

import msgspec
import yaml

from pykueue.api import keys
from pykueue.api.explanation import Explanation, Subject
from pykueue.api.meta import Json, Object, ObjectMeta, OwnerReference, Resource
from pykueue.api.quantity import parse
from pykueue.api.queues import LocalQueue
from pykueue.api.resources import EVENT, JOB, POD
from pykueue.api.validation.common import is_label_value
from pykueue.api.workload import Workload
from pykueue.kube import KubeError
from pykueue.kube.requests import field_equals
from pykueue.web.errors import Unavailable
from pykueue.web.rows import Row
from pykueue.web.viewer import Viewer
from pykueue.web.views import paging, workloads
from pykueue.web.views.history import history

LINE_ROWS = 10


async def explanation(viewer: Viewer, row: Row) -> Explanation:
    return await viewer.explainer.explain(Subject(row.reference.partition("/")[0], row.name, row.summary.namespace))


async def allowance(viewer: Viewer, queue: LocalQueue) -> Json:
    """What is left to the viewer in a queue. Each limit comes with the share of it that is used."""
    left = await viewer.explainer.allowance(queue.metadata.namespace, queue.metadata.name)
    limits = [
        msgspec.to_builtins(each) | {"share": float(parse(each.used) / most) if (most := parse(each.most)) else 1}
        for each in left.limits
    ]
    return {"limits": limits, "budgets": left.budgets}


async def line(viewer: Viewer, queue: Object) -> list[Json]:
    """The first Workloads that wait in a queue. Those that an inactive LocalQueue holds back have no position."""
    cache, meta = viewer.cache, queue.metadata
    pending = await viewer.explainer.pending(Subject(queue.resource.kind, meta.name, meta.namespace), limit=LINE_ROWS)
    if isinstance(queue, LocalQueue) and not pending.items:
        query = workloads.Query(state="Waiting", namespace=meta.namespace, local_queue=meta.name, order="priority")
        return list(workloads.search(cache, query)["rows"][:LINE_ROWS])
    return [
        (workloads.shown(cache, cache.row(key)) if cache.find(Workload, key) else {}) | {"position": position}
        for position, key in enumerate(each.metadata.key for each in pending.items)
    ]


async def as_yaml(viewer: Viewer, resource: Resource, key: str) -> Json:
    found = await viewer.client.get(resource, key)
    found["metadata"].pop("managedFields", None)
    return {"text": yaml.safe_dump(found, allow_unicode=True, width=120)}


async def history_of(viewer: Viewer, row: Row) -> Json:
    """For a pod group, only the first pod's Events are read."""
    meta, events, gap = row.workload.metadata, [], ""
    try:
        for uid in dict.fromkeys([meta.uid, *(owner.uid for owner in meta.owner_references[:1])]):
            selector = field_equals("involvedObject.uid", uid)
            events += await viewer.client.list(EVENT, meta.namespace, field_selector=selector)
    except KubeError as error:
        gap = Unavailable.of(error).message
    moments = history(row.workload, events, lambda uid: viewer.cache.job_name(uid, meta.namespace))
    return {"moments": moments, "gap": gap}


async def pods_of(viewer: Viewer, row: Row, offset: int) -> Json:
    """A Workload's pods: those that name it in an annotation, and plain pods that own it."""
    meta = row.workload.metadata
    owners = {owner.uid for owner in meta.owner_references if owner.kind == "Pod"}
    own = [
        pod
        for pod in await viewer.client.list(POD, meta.namespace, label_selector=_pod_selector(meta))
        if row.resource == JOB  # whose Workload, if it had one, is gone
        or pod["metadata"]["uid"] in owners
        or pod["metadata"].get("annotations", {}).get(keys.WORKLOAD) == meta.name
    ]
    return paging.page(own, _pod, offset)


def _pod_selector(workload: ObjectMeta) -> str:
    """The narrowest label selector that matches all of a Workload's pods."""
    match workload.owner_references:
        case [OwnerReference(api_version="batch/v1", kind="Job", uid=uid)] if is_label_value(uid):
            return f"batch.kubernetes.io/controller-uid={uid}"
        case owners if any(owner.kind == "Pod" for owner in owners):
            return keys.MANAGED
    return keys.PODSET


def _pod(pod: Json) -> Json:
    metadata, status = pod["metadata"], pod.get("status", {})
    states = [state for each in status.get("containerStatuses", ()) for state in each.get("state", {}).values()]
    unscheduled = [
        each for each in status.get("conditions", ()) if (each["type"], each["status"]) == ("PodScheduled", "False")
    ]
    cause: Json = next((each for each in (status, *unscheduled, *states) if each.get("reason")), {})
    return {
        "key": metadata["name"],
        "created": metadata["creationTimestamp"],
        "phase": "Terminating" if "deletionTimestamp" in metadata else status.get("phase", "Pending"),
        "reason": cause.get("message") or cause.get("reason", ""),
        "node": pod["spec"].get("nodeName", ""),
    }
