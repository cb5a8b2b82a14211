"""The JSON that the page asks for. An object's route is that of its page, and no route changes anything.

Pods, Events, nodes and whole objects are not watched, but read only while a page shows them.
"""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from inspect import isawaitable

import msgspec
import yaml
from aiohttp import web
from aiohttp.typedefs import Handler

from pykueue.api import keys, quantity
from pykueue.api.core import Taint
from pykueue.api.explanation import Subject
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Json, Object, ObjectMeta, OwnerReference, Resource
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.api.resources import EVENT, NODE, POD
from pykueue.api.validation.common import is_label_value, is_qualified_name
from pykueue.api.workload import Workload
from pykueue.client.explaining import Explainer
from pykueue.kube import Client, KubeError
from pykueue.kube.requests import field_equals
from pykueue.web import wording
from pykueue.web.cache import ClusterCache, Unavailable
from pykueue.web.views import overview, queues, workloads
from pykueue.web.views.queues import Queues
from pykueue.web.views.workloads import history

Answer = Callable[[web.Request], object | Awaitable[object]]

_PENDING_ROWS = 10
_WORKLOAD, _LOCAL_QUEUE = "workloads/{namespace}/{name}", "localqueues/{namespace}/{name}"
MOST_ROWS = 100


class Api:
    """The dashboard's JSON routes and their handlers."""

    def __init__(self, client: Client, cache: ClusterCache, explainer: Explainer) -> None:
        self._client, self._cache, self._explainer = client, cache, explainer

    def routes(self, prefix: str) -> list[web.RouteDef]:
        client, cache = self._client, self._cache
        answers: dict[str, Answer] = {
            "status": lambda _: overview.status(cache, client.server),
            "overview": lambda _: overview.overview(cache),
            "activity": lambda _: workloads.activity(cache),
            "workers": lambda _: overview.workers(cache),
            "workloads": lambda request: workloads.search(cache, _query(request)),
            _WORKLOAD: lambda request: workloads.detail(cache, _key(request)),
            f"{_WORKLOAD}/explanation": lambda request: self._explainer.explain(_subject("workload", request)),
            f"{_WORKLOAD}/history": lambda request: self._history(cache.get(Workload, _key(request))),
            f"{_WORKLOAD}/pods": lambda request: _pods_of(client, cache.get(Workload, _key(request))),
            "localqueues": lambda _: Queues(cache).local_queues(),
            _LOCAL_QUEUE: lambda request: Queues(cache).local_queue(_key(request)),
            f"{_LOCAL_QUEUE}/line": lambda request: self._pending(_subject("localqueue", request)),
            "clusterqueues": lambda _: Queues(cache).cluster_queues(),
            "clusterqueues/{name}": lambda request: Queues(cache).cluster_queue(_key(request)),
            "clusterqueues/{name}/line": lambda request: self._pending(_subject("clusterqueue", request)),
            "cohorts": lambda _: Queues(cache).cohorts(),
            "cohorts/{name}": lambda request: Queues(cache).cohort(_key(request)),
            "resourceflavors": lambda _: queues.resource_flavors(cache),
            "resourceflavors/{name}": lambda request: queues.resource_flavor(cache, _key(request)),
            "resourceflavors/{name}/nodes": lambda request: _nodes_of(client, cache.get(ResourceFlavor, _key(request))),
        }
        for kind in (Workload, LocalQueue, ClusterQueue, Cohort, ResourceFlavor):
            key = "{namespace}/{name}" if kind.resource.namespaced else "{name}"
            answers[f"{kind.resource.plural}/{key}/yaml"] = partial(self._yaml, kind)
        answers["{rest:.*}"] = _nothing
        return [web.get(f"{prefix}/{path}", _handler(answer)) for path, answer in answers.items()]

    async def _yaml(self, kind: type[Object], request: web.Request) -> Json:
        key = self._cache.get(kind, _key(request)).metadata.key
        return {"text": await _as_yaml(self._client, kind.resource, key)}

    async def _history(self, workload: Workload) -> Json:
        try:
            events, gap = await _events_of(self._client, workload), ""
        except KubeError as error:
            events, gap = [], Unavailable.of(error).message
        names = {row.workload.metadata.uid: f"{row.summary.namespace}/{row.title}" for row in self._cache.rows()}
        return {"moments": history(workload, events, names), "gap": gap}

    async def _pending(self, queue: Subject) -> list[Json]:
        """The first pending Workloads of a queue, without any that the cache lacks."""
        line = (await self._explainer.pending(queue, limit=_PENDING_ROWS)).items
        return [
            workloads.shown(self._cache, self._cache.row(each.metadata.key)) | {"position": position}
            for position, each in enumerate(line)
            if self._cache.find(Workload, each.metadata.key)
        ]


def _handler(answer: Answer) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        try:
            result = answer(request)
            return _json(await result if isawaitable(result) else result)
        except (KubeError, Unavailable) as error:
            failure = Unavailable.of(error) if isinstance(error, KubeError) else error
            return _json({"reason": failure.reason, "message": failure.message}, failure.status)

    return handle


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")


def _nothing(_request: web.Request) -> object:
    raise Unavailable("NotFound", "The dashboard has no such page.")


def _key(request: web.Request) -> str:
    return "/".join(request.match_info.values())


def _subject(kind: str, request: web.Request) -> Subject:
    return Subject(kind, **request.match_info)


def _query(request: web.Request) -> workloads.Query:
    try:
        return msgspec.convert(dict(request.query), workloads.Query, strict=False)
    except msgspec.ValidationError as error:
        raise Unavailable("BadRequest", f"The address of this page is wrong: {error}") from None


async def _as_yaml(client: Client, resource: Resource, key: str) -> str:
    found = await client.get(resource, key)
    found["metadata"].pop("managedFields", None)
    return yaml.safe_dump(found, allow_unicode=True, width=120)


async def _events_of(client: Client, workload: Workload) -> list[Json]:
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


async def _pods_of(client: Client, workload: Workload) -> Json:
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


async def _nodes_of(client: Client, flavor: ResourceFlavor) -> Json:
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
