"""The JSON that the page asks for. An object's route is that of its page, and no route changes anything."""

from collections.abc import Awaitable, Callable
from functools import partial
from inspect import isawaitable

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from pykueue.api.explanation import Subject
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Json, Object
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.api.workload import Workload
from pykueue.client.explaining import Explainer
from pykueue.kube import Client, KubeError
from pykueue.web import lookups
from pykueue.web.cache import ClusterCache
from pykueue.web.errors import Unavailable
from pykueue.web.history import history
from pykueue.web.views import flavors, overview, workers, workloads
from pykueue.web.views.queues import Queues

Answer = Callable[[web.Request], object | Awaitable[object]]

_PENDING_ROWS = 10
_WORKLOAD, _LOCAL_QUEUE = "workloads/{namespace}/{name}", "localqueues/{namespace}/{name}"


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
            "workers": lambda _: workers.listing(cache),
            "workloads": lambda request: workloads.search(cache, _query(request)),
            _WORKLOAD: lambda request: workloads.detail(cache, _key(request)),
            f"{_WORKLOAD}/explanation": lambda request: self._explainer.explain(_subject("workload", request)),
            f"{_WORKLOAD}/history": lambda request: self._history(cache.get(Workload, _key(request))),
            f"{_WORKLOAD}/pods": lambda request: lookups.pods(client, cache.get(Workload, _key(request))),
            "localqueues": lambda _: Queues(cache).local_queues(),
            _LOCAL_QUEUE: lambda request: Queues(cache).local_queue(_key(request)),
            f"{_LOCAL_QUEUE}/line": lambda request: self._pending(_subject("localqueue", request)),
            "clusterqueues": lambda _: Queues(cache).cluster_queues(),
            "clusterqueues/{name}": lambda request: Queues(cache).cluster_queue(_key(request)),
            "clusterqueues/{name}/line": lambda request: self._pending(_subject("clusterqueue", request)),
            "cohorts": lambda _: Queues(cache).cohorts(),
            "cohorts/{name}": lambda request: Queues(cache).cohort(_key(request)),
            "resourceflavors": lambda _: flavors.listing(cache),
            "resourceflavors/{name}": lambda request: flavors.detail(cache, _key(request)),
            "resourceflavors/{name}/nodes": lambda request: lookups.nodes(
                client, cache.get(ResourceFlavor, _key(request))
            ),
        }
        for kind in (Workload, LocalQueue, ClusterQueue, Cohort, ResourceFlavor):
            key = "{namespace}/{name}" if kind.resource.namespaced else "{name}"
            answers[f"{kind.resource.plural}/{key}/yaml"] = partial(self._yaml, kind)
        answers["{rest:.*}"] = _nothing
        return [web.get(f"{prefix}/{path}", _handler(answer)) for path, answer in answers.items()]

    async def _yaml(self, kind: type[Object], request: web.Request) -> Json:
        key = self._cache.get(kind, _key(request)).metadata.key
        return {"text": await lookups.as_yaml(self._client, kind.resource, key)}

    async def _history(self, workload: Workload) -> Json:
        try:
            events, gap = await lookups.events(self._client, workload), ""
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
