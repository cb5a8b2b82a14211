"""Reads that are made only while a page shows their result: pods, Events, nodes and whole objects."""

from collections.abc import Iterable

import msgspec
import yaml

from pykueue.api import keys, quantity
from pykueue.api.core import Taint
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Json, ObjectMeta, OwnerReference, Resource
from pykueue.api.resources import EVENT, NODE, POD
from pykueue.api.validation.names import is_label_value, is_qualified_name
from pykueue.api.workload import Workload
from pykueue.kube import Client
from pykueue.kube.requests import field_equals
from pykueue.web import wording

MOST_ROWS = 100


async def as_yaml(client: Client, resource: Resource, key: str) -> str:
    found = await client.get(resource, key)
    found["metadata"].pop("managedFields", None)
    return yaml.safe_dump(found, allow_unicode=True, width=120)


async def events(client: Client, workload: Workload) -> list[Json]:
    """The Events of a Workload and its job. For a pod group, only the first pod's are read."""
    metadata = workload.metadata
    uids = [metadata.uid, *(owner.uid for owner in metadata.owner_references[:1])]
    return [
        event
        for uid in uids
        for event in await client.list(
            EVENT, metadata.namespace, field_selector=field_equals("involvedObject.uid", uid)
        )
    ]


async def pods(client: Client, workload: Workload) -> Json:
    """A Workload's pods: those that name it in an annotation, and plain pods that own it."""
    metadata = workload.metadata
    owners = {owner.uid for owner in metadata.owner_references if owner.kind == "Pod"}
    found = await client.list(POD, metadata.namespace, label_selector=_pod_selector(metadata))
    return _first(
        _pod(pod)
        for pod in found
        if pod["metadata"]["uid"] in owners
        or pod["metadata"].get("annotations", {}).get(keys.WORKLOAD) == metadata.name
    )


async def nodes(client: Client, flavor: ResourceFlavor) -> Json:
    labels = flavor.spec.node_labels
    if not all(is_qualified_name(key) and is_label_value(value) for key, value in labels.items()):
        return _first(())  # no node can have such a label, and a selector would misread it
    selector = ",".join(wording.labels(labels))
    return _first(map(_node, await client.list(NODE, label_selector=selector)))


def _pod_selector(workload: ObjectMeta) -> str:
    """The narrowest label selector that matches all of a Workload's pods."""
    match workload.owner_references:
        case [OwnerReference(api_version="batch/v1", kind="Job", uid=uid)] if is_label_value(uid):
            return f"batch.kubernetes.io/controller-uid={uid}"
        case owners if any(owner.kind == "Pod" for owner in owners):
            return keys.MANAGED
    return keys.PODSET


def _first(rows: Iterable[Json]) -> Json:
    every = list(rows)
    return {"rows": every[:MOST_ROWS], "total": len(every)}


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


def _node(node: Json) -> Json:
    spec, status = node.get("spec", {}), node.get("status", {})
    ready = any((each["type"], each["status"]) == ("Ready", "True") for each in status.get("conditions", ()))
    amounts = {
        name: quantity.to_amount(name, quantity.parse(text)) for name, text in status.get("allocatable", {}).items()
    }
    return {
        "key": node["metadata"]["name"],
        "state": "Not ready" if not ready else "Cordoned" if spec.get("unschedulable") else "Ready",
        "allocatable": {name: amount for name, amount in amounts.items() if amount},
        "taints": [wording.taint(taint) for taint in msgspec.convert(spec.get("taints", ()), list[Taint])],
    }
