"""The JSON that the page asks for. An object's route is that of its page.

A route is a function of a `Question`, which holds only the viewer's part of the cache and their own client.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from inspect import isawaitable
from typing import TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from pykueue.api.arrays import JobArray
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Json, Object, Resource
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.api.workload import Workload
from pykueue.kube import KubeError
from pykueue.web import actions, logs, lookups
from pykueue.web.downloads import Table
from pykueue.web.errors import Unavailable
from pykueue.web.kinds import KINDS
from pykueue.web.rows import Row
from pykueue.web.viewer import Viewer, Visible
from pykueue.web.views import flavors, jobs, overview, timeline, usage, workloads
from pykueue.web.views.queues import Queues
from pykueue.web.views.workloads import Paging, Query

T = TypeVar("T")
Stored = TypeVar("Stored", bound=Object)

PATIENCE = 20.0
"""Seconds that the API server and the controller get for one answer."""

Admit = Callable[[web.Request, tuple[Resource, str] | None], Awaitable[Viewer]]
"""Finds who asks, or raises `Unavailable`. It is told which object the route is about, if any."""


@dataclass(frozen=True, slots=True)
class Question:
    """One request. `key` is that of the object in its path."""

    viewer: Viewer
    key: str
    _request: web.Request

    @property
    def cache(self) -> Visible:
        return self.viewer.cache

    @property
    def row(self) -> Row:
        return self.cache.row(self.key)

    def get(self, kind: type[Stored]) -> Stored:
        return self.cache.get(kind, self.key)

    def params(self, shape: type[T]) -> T:
        try:
            return msgspec.convert(dict(self._request.query), shape, strict=False)
        except msgspec.ValidationError as error:
            raise Unavailable("BadRequest", f"The address of this page is wrong: {error}") from None

    async def body(self, shape: type[T]) -> T:
        return await read_body(self._request, shape)


Answer = Callable[[Question], object | Awaitable[object]]


async def _act(ask: Question) -> Json:
    confirmed = await ask.body(actions.Confirmed)
    return await actions.carry_out(ask.viewer, ask.row, confirmed)


async def _act_on_array(ask: Question) -> Json:
    confirmed = await ask.body(actions.Confirmed)
    return await actions.carry_out_on_array(ask.viewer, ask.get(JobArray), confirmed)


def _row_as_yaml(ask: Question) -> Awaitable[Json]:
    return lookups.as_yaml(ask.viewer, ask.row.resource, f"{ask.row.summary.namespace}/{ask.row.name}")


def _as_yaml(kind: type[Object], ask: Question) -> Awaitable[Json]:
    return lookups.as_yaml(ask.viewer, kind.resource, ask.get(kind).metadata.key)


def _nothing(_: Question) -> object:
    raise Unavailable("NotFound", "The dashboard has no such page.")


_WORKLOAD, _LOCAL_QUEUE = "workloads/{namespace}/{name}", "localqueues/{namespace}/{name}"
_ARRAY = "jobarrays/{namespace}/{name}"
READS: dict[str, Answer] = {
    "status": lambda ask: overview.status(ask.viewer),
    "overview": lambda ask: overview.overview(ask.cache),
    "activity": lambda ask: workloads.activity(ask.cache),
    "workers": lambda ask: overview.workers(ask.cache),
    "mine": lambda ask: jobs.mine(ask.cache, ask.params(jobs.Query), ask.viewer.name),
    "pipelines/{namespace}/{name}": lambda ask: jobs.pipeline(ask.cache, ask.key, ask.params(Paging).offset),
    _ARRAY: lambda ask: jobs.array(ask.cache, ask.get(JobArray), ask.params(jobs.Query)),
    f"{_ARRAY}/actions": lambda ask: actions.offered_for_array(ask.viewer, ask.get(JobArray)),
    f"{_ARRAY}/yaml": partial(_as_yaml, JobArray),
    "timeline": lambda ask: timeline.timeline(ask.cache, ask.params(timeline.Query)),
    "usage": lambda ask: usage.over_time(ask.cache, ask.params(usage.Query)),
    "budgets": lambda ask: usage.budgets(ask.cache, ask.params(Paging).offset),
    "workloads": lambda ask: workloads.search(ask.cache, ask.params(Query), ask.viewer.name),
    _WORKLOAD: lambda ask: workloads.detail(ask.cache, ask.row),
    f"{_WORKLOAD}/actions": lambda ask: actions.offered(ask.viewer, ask.row),
    f"{_WORKLOAD}/ending": lambda ask: logs.ending(ask.viewer, ask.row),
    f"{_WORKLOAD}/explanation": lambda ask: actions.explanation(ask.viewer, ask.row),
    f"{_WORKLOAD}/history": lambda ask: lookups.history_of(ask.viewer, ask.row),
    f"{_WORKLOAD}/pods": lambda ask: lookups.pods_of(ask.viewer, ask.row, ask.params(Paging).offset),
    f"{_WORKLOAD}/yaml": _row_as_yaml,
    "localqueues": lambda ask: Queues(ask.cache).local_queues(),
    _LOCAL_QUEUE: lambda ask: Queues(ask.cache).local_queue(ask.get(LocalQueue)),
    f"{_LOCAL_QUEUE}/allowance": lambda ask: lookups.allowance(ask.viewer, ask.get(LocalQueue)),
    f"{_LOCAL_QUEUE}/line": lambda ask: lookups.line(ask.viewer, ask.get(LocalQueue)),
    f"{_LOCAL_QUEUE}/yaml": partial(_as_yaml, LocalQueue),
    "clusterqueues": lambda ask: Queues(ask.cache).cluster_queues(),
    "clusterqueues/{name}": lambda ask: Queues(ask.cache).cluster_queue(ask.get(ClusterQueue)),
    "clusterqueues/{name}/line": lambda ask: lookups.line(ask.viewer, ask.get(ClusterQueue)),
    "clusterqueues/{name}/yaml": partial(_as_yaml, ClusterQueue),
    "cohorts": lambda ask: Queues(ask.cache).cohorts(),
    "cohorts/{name}": lambda ask: Queues(ask.cache).cohort(ask.key),
    "cohorts/{name}/yaml": partial(_as_yaml, Cohort),
    "resourceflavors": lambda ask: flavors.resource_flavors(ask.cache),
    "resourceflavors/{name}": lambda ask: flavors.resource_flavor(ask.cache, ask.get(ResourceFlavor)),
    "resourceflavors/{name}/nodes": lambda ask: flavors.nodes(
        ask.cache, ask.get(ResourceFlavor), ask.params(Paging).offset
    ),
    "resourceflavors/{name}/yaml": partial(_as_yaml, ResourceFlavor),
}
DOWNLOADS: dict[str, Answer] = {
    "timeline.csv": lambda ask: timeline.timeline_table(ask.cache, ask.params(timeline.Query)),
    "usage.csv": lambda ask: usage.usage_table(ask.cache, ask.params(usage.Query)),
    "budgets.csv": lambda ask: usage.budgets_table(ask.cache),
}
WRITES: dict[str, Answer] = {f"{_WORKLOAD}/actions": _act, f"{_ARRAY}/actions": _act_on_array}


def api_routes(prefix: str, admit: Admit) -> list[web.RouteDef]:
    reads = READS | DOWNLOADS | {"{rest:.*}": _nothing}
    return [
        web.get(f"{prefix}/{_WORKLOAD}/logs", _log_handler(admit), allow_head=False),
        *(web.post(f"{prefix}/{path}", _handler(path, answer, admit)) for path, answer in WRITES.items()),
        *(web.get(f"{prefix}/{path}", _handler(path, answer, admit)) for path, answer in reads.items()),
    ]


def _handler(path: str, answer: Answer, admit: Admit) -> Handler:
    resource = next((each.resource for each in KINDS if path.startswith(f"{each.resource.plural}/{{")), None)

    async def handle(request: web.Request) -> web.Response:
        key = _key(request, resource)
        result = answer(Question(await admit(request, (resource, key) if resource else None), key, request))
        try:
            async with asyncio.timeout(PATIENCE):
                result = await result if isawaitable(result) else result
        except TimeoutError:
            raise Unavailable("Failed", "The cluster did not answer in time.") from None
        if isinstance(result, Table):
            headers = {"Content-Disposition": f'attachment; filename="{path}"'}
            return web.Response(body=result.as_csv(), headers=headers, content_type="text/csv", charset="utf-8")
        return as_json(result)

    return handle


def _log_handler(admit: Admit) -> Handler:
    streams = logs.Streams()

    async def handle(request: web.Request) -> web.StreamResponse:
        find_viewer = partial(admit, request, (Workload.resource, key := _key(request, Workload.resource)))
        ask = Question(await find_viewer(), key, request)
        return await streams.send(request, ask.viewer, ask.row, ask.params(logs.Source).pod, find_viewer)

    return handle


def _key(request: web.Request, resource: Resource | None) -> str:
    key = "/".join(request.match_info.values())
    if resource and key.count("/") != resource.namespaced:
        raise Unavailable("NotFound", "No name has a slash in it.")
    return key


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Unavailable as error:
        failure = error
    except KubeError as error:
        failure = Unavailable.of(error)
    except ConnectionResetError:  # handlers are not cancelled when a reader leaves, so that no action is half done
        failure = Unavailable("BadRequest", "The connection was closed.")
    response = as_json({"reason": failure.reason, "message": failure.message}, failure.status)
    if failure.reason == "Unauthorized":
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def as_json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")


async def read_body(request: web.Request, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(await request.read(), type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Unavailable("BadRequest", f"The request is malformed: {error}") from None
