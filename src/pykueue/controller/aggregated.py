"""The visibility and explain APIs, which the API server proxies to us. Every replica serves them.

No route, discovery included, answers before the caller is authorized. Queueing does not depend on these APIs, so every
failure to serve them is only a warning.
"""

import asyncio
import contextlib
import functools
import logging
import ssl
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec.structs import replace

from pykueue.api import explanation, keys, visibility
from pykueue.api.access import Access, Caller
from pykueue.api.config import Configuration
from pykueue.api.config.settings import VisibilityServer
from pykueue.api.explanation import Subject
from pykueue.api.meta import Json, Wire
from pykueue.api.usage import RUNS, USAGE, HistoryQuery, Selection, UsageQuery
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches
from pykueue.controller.delegated_auth import DelegatedAuth, FrontProxy, refusal
from pykueue.controller.explain.outlines import encoded_outlines
from pykueue.controller.explain.service import ExplainService, observe
from pykueue.controller.explain.sharing import TooManyQuestions, Turns
from pykueue.controller.history import History
from pykueue.controller.listening import listening
from pykueue.controller.loop import SchedulerLoop
from pykueue.controller.multikueue.logs import WorkerLogs
from pykueue.controller.webhooks.certificates import Tls, serving_tls
from pykueue.controller.webhooks.port import WebhookPort
from pykueue.history import reading
from pykueue.install import addresses, api_services
from pykueue.install.api_services import VERSIONS
from pykueue.install.errors import StartError
from pykueue.jobs import JobKind
from pykueue.kube import ApiError, Client, Invalid, KubeError, NotFound, Store
from pykueue.kube.errors import ProblemLog

log = logging.getLogger(__name__)

KUEUE_CERTIFICATES = Path("/visibility")
LOOK_EVERY = 30.0
IDLE_SECONDS = 900.0
"""For how long after the last question a follower keeps the scheduler that it built to answer."""
MAX_MANIFEST_BYTES = 3 * 2**20
"""As much as the API server takes."""
MAX_QUESTIONS_EACH = 8
"""The explanations and previews that one caller may have open."""
MAX_LISTS_EACH = 64
"""The same for lists, which are cheap, and which a command asks of many queues at once."""
LONGEST_LIST = 10.0
"""Seconds for which a caller who reads slowly may keep others waiting."""
MAX_STREAMS = 1000
"""Of the logs of dispatched jobs, at once."""

Q = TypeVar("Q", bound=Selection)

_KINDS = {visibility.GROUP: "PendingWorkloadsSummary", explanation.GROUP: "Explanation"}
_SUBRESOURCES = {
    visibility.GROUP: ("pendingworkloads", ("clusterqueues", "localqueues")),
    explanation.GROUP: ("explanation", ("clusterqueues", "localqueues", "workloads", "jobs")),
}
_SEE_ALL = Access("list", group=keys.GROUP, resource="workloads")
_SEE_POSITIONS = Access("get", group=visibility.GROUP, resource="localqueues", subresource="pendingworkloads")


class AggregatedApis:
    """The server of the visibility and explain APIs. On a follower it owns a scheduler."""

    def __init__(
        self, client: Client, caches: Caches, config: Configuration, kinds: Sequence[JobKind], history: History
    ) -> None:
        self._client, self._caches, self._config, self._kinds = client, caches, config, kinds
        self._host = addresses.bind_host(config.visibility_server.bind_address)
        own = config.visibility_server
        self._shares_port = own == VisibilityServer() or own.bind_port == config.webhook.port
        """Whether the API server finds these APIs on the webhooks' port."""
        self._proxied: asyncio.Future[Tls] = asyncio.Future()
        """Set once we serve, and the API server can be told from other callers."""
        self._leading: ExplainService | None = None
        self._observing: ExplainService | None = None
        self._observer, self._loading = contextlib.AsyncExitStack(), asyncio.Lock()
        self._asked_at = 0.0
        self._logs, self._history = WorkerLogs(client, caches, config), history

    async def run(self, port: WebhookPort, tls: Tls) -> None:
        problems = ProblemLog(log, "serve the visibility and explain APIs")
        async with self._observer, contextlib.aclosing(self._logs):
            while True:
                try:
                    await self._serve(port, tls)
                    continue
                except KubeError as error:
                    problems.report(error)
                except (ssl.SSLError, StartError) as error:
                    problems.report(KubeError(str(error)))
                await asyncio.sleep(LOOK_EVERY)

    def answer_from(self, scheduling: SchedulerLoop) -> None:
        """Answer from the leader's scheduler, once that knows the whole cluster."""
        self._leading = ExplainService(self._client, self._caches, scheduling, self._config, self._kinds, time.time)

    async def register(self) -> None:
        """Install the APIServices. This waits for ever on an API server that is not set up for aggregation."""
        client, namespace, port = self._client, self._config.namespace, self._config.visibility_server.bind_port
        authority = (await asyncio.shield(self._proxied)).authority
        host = addresses.webhook_host(self._config)
        if self._shares_port:
            port = self._config.webhook.port
        elif self._host not in addresses.EVERYWHERE:
            host = self._host
        try:
            if not addresses.webhook_host(self._config):
                await api_services.register_in_pod(client, namespace, authority)
            elif addresses.is_loopback(host) and not addresses.is_loopback(urlsplit(client.server).hostname or ""):
                log.warning(
                    "the aggregated APIs are not registered: set visibilityServer.bindAddress, as %s is loopback", host
                )
            else:
                await api_services.register_outside(client, namespace, authority, host, port)
        except KubeError as error:
            log.warning("the aggregated APIs are not registered: %s", error)

    async def _serve(self, port: WebhookPort, tls: Tls) -> None:
        """Serve until the front proxy changes, since a TLS context cannot forget an authority."""
        proxy, config = await FrontProxy.of(self._client), self._config
        own_port, auth = config.visibility_server.bind_port, DelegatedAuth(self._client, proxy)

        def context(tls: Tls) -> ssl.SSLContext:
            return tls.context_trusting(proxy.authority) if proxy else tls.context

        def routed(app: web.Application) -> web.Application:
            _UsageRoutes(auth, self._client, self._history).add_to(app)
            return with_routes(app, auth, self._insight, self._logs, self._caches.workloads)

        async with contextlib.AsyncExitStack() as servers:
            if self._shares_port:
                app = routed(port.webhooks())
                await servers.enter_async_context(port.sharing(app, context(tls)))
            given = await self._kueues_certificate()
            if own_port != config.webhook.port:
                app = routed(web.Application())
                own = listening(app, self._host, own_port, context(given or tls), setting="visibilityServer.bindPort")
                # Beside the shared port, this one is only for Services that lead to where Kueue listens.
                with contextlib.suppress(StartError) if self._shares_port else contextlib.nullcontext():
                    await servers.enter_async_context(own)
            if proxy is not None and not self._proxied.done():
                self._proxied.set_result(tls if self._shares_port else given or tls)
            latest = proxy
            while latest == proxy:
                await asyncio.sleep(LOOK_EVERY)
                await self._drop_idle_observer()
                with contextlib.suppress(KubeError, StartError):  # what we have still works
                    latest = await FrontProxy.of(self._client)
                    if given:
                        await given.refresh()

    async def _kueues_certificate(self) -> Tls | None:
        """The certificate that Kueue's manifests mount for these APIs alone, if it is there."""
        config = self._config
        if config.internal_cert_management.enable or not (KUEUE_CERTIFICATES / "tls.crt").exists():
            return None
        config = replace(config, webhook=replace(config.webhook, cert_dir=str(KUEUE_CERTIFICATES)))
        return await serving_tls(self._client, config, [])

    async def _insight(self) -> ExplainService:
        """A follower builds a scheduler of its own when it is first asked."""
        if self._leading is not None:
            return self._leading
        self._asked_at = time.monotonic()
        return await asyncio.shield(self._observed())  # it goes on loading for the next caller, if this one hangs up

    async def _observed(self) -> ExplainService:
        async with self._loading:
            if self._observing is None:
                self._observing = await self._observer.enter_async_context(
                    observe(self._client, self._config, self._kinds, self._caches)
                )
            return self._observing

    async def _drop_idle_observer(self) -> None:
        async with self._loading:
            if self._leading or time.monotonic() > self._asked_at + IDLE_SECONDS:
                self._observing = None
                await self._observer.aclose()


def with_routes(
    app: web.Application,
    auth: DelegatedAuth,
    insight: Callable[[], Awaitable[ExplainService]],
    logs: WorkerLogs,
    workloads: Store[Workload],
) -> web.Application:
    """`app`, with the routes of these APIs after its own."""
    routes = _Routes(auth, insight, logs, workloads)
    app.middlewares.append(_as_status)
    for group, versions in VERSIONS.items():
        root = f"/apis/{{group:{group}}}/{{version:{'|'.join(versions)}}}"
        subresource, plurals = _SUBRESOURCES[group]
        for plural in plurals:
            scope = "" if plural == "clusterqueues" else "/namespaces/{namespace}"
            path = f"{root}{scope}/{{resource:{plural}}}/{{name}}/{{subresource:{subresource}}}"
            app.router.add_get(path, routes.pending if group == visibility.GROUP else routes.explain)
        if group == explanation.GROUP:
            app.router.add_post(f"{root}/namespaces/{{namespace}}/{{resource:previews}}", routes.preview)
            for scope in (
                "",
                "/namespaces/{namespace}",
            ):  # not in discovery, or backup tools would read it
                app.router.add_get(f"{root}{scope}/{{resource:{explanation.OUTLINES.plural}}}", routes.outlines)
            job = f"{root}/namespaces/{{namespace}}/{{resource:jobs}}/{{name}}"
            app.router.add_get(f"{job}/{{subresource:pods}}", routes.pods)
            app.router.add_get(f"{job}/{{subresource:log}}", routes.log)
    app.router.add_route("*", "/{path:.*}", routes.discover)
    return app


class _Routes:
    """The request handlers. Each authorizes its caller first."""

    def __init__(
        self,
        auth: DelegatedAuth,
        insight: Callable[[], Awaitable[ExplainService]],
        logs: WorkerLogs,
        workloads: Store[Workload],
    ) -> None:
        self._auth, self._insight, self._logs, self._workloads = auth, insight, logs, workloads
        self._questions, self._lists = Turns(MAX_QUESTIONS_EACH), Turns(MAX_LISTS_EACH)
        self._streams = asyncio.Semaphore(MAX_STREAMS)
        self._discovery = _discovery()

    async def pending(self, request: web.Request) -> web.Response:
        caller = await self._admit(request, "get")
        offset, limit = _number(request, "offset"), _number(request, "limit")
        async with self._turn(self._lists, caller) as insight:
            return _answer(request, await insight.pending(_subject(request), offset, limit))

    async def explain(self, request: web.Request) -> web.Response:
        sees_all = await self._auth.allows(caller := await self._admit(request, "get"), _SEE_ALL)
        async with self._turn(self._questions, caller) as insight:
            brief = request.query.get("brief") == "true"
            answer = await insight.explain(_subject(request), sees_all=sees_all, user=caller.username, brief=brief)
        return _answer(request, answer)

    async def preview(self, request: web.Request) -> web.Response:
        sees_all = await self._auth.allows(caller := await self._admit(request, "create"), _SEE_ALL)
        body = await request.clone(client_max_size=MAX_MANIFEST_BYTES).read()  # before the turn: it may come slowly
        async with self._turn(self._questions, caller) as insight:
            namespace = request.match_info["namespace"]
            answer = await insight.preview(_manifest(body), namespace, sees_all=sees_all, user=caller.username)
        return _answer(request, answer)

    async def outlines(self, request: web.Request) -> web.StreamResponse:
        """The caller needs the rights with which it could read the same from the API server and the visibility API."""
        caller, namespace = await self._admit(request, "list"), request.match_info.get("namespace", "")
        await self._auth.admit(request, replace(_SEE_ALL, namespace=namespace))
        if unknown := request.query.keys() - {"blocked", "positions", "timeout"}:
            raise refusal(web.HTTPBadRequest, "BadRequest", f"this list takes no {min(unknown)}; list the Workloads")
        in_line = replace(_SEE_POSITIONS, namespace=namespace)
        wanted = request.query.get("positions") == "true" and await self._auth.allows(caller, in_line)
        insight = await self._insight() if wanted else None
        async with self._lists.take(caller.username):
            positions = await insight.positions(namespace) if insight else None
            blocked = request.query.get("blocked") == "true"
            chunks = encoded_outlines(self._workloads, namespace, positions, only_blocked=blocked)
            return await _in_chunks(request, chunks)

    async def pods(self, request: web.Request) -> web.Response:
        await self._admit(request, "get")
        pods = await self._logs.pods(*_dispatched_job(request))
        return web.json_response({"apiVersion": "v1", "kind": "PodList", "metadata": {}, "items": pods})

    async def log(self, request: web.Request) -> web.StreamResponse:
        await self._admit(request, "get")
        if self._streams.locked():
            raise refusal(web.HTTPTooManyRequests, "TooManyRequests", "too many logs are being read; try again")
        async with self._streams:
            lines = self._logs.lines(*_dispatched_job(request), request.query.get("pod", ""), request.query)
            return await _stream(request, lines)

    async def discover(self, request: web.Request) -> web.Response:
        await self._auth.admit(request, Access(request.method.lower(), path=request.path))
        if request.method != "GET" or (document := self._discovery.get(request.path.rstrip("/"))) is None:
            raise refusal(web.HTTPNotFound, "NotFound", "the server could not find the requested resource")
        return web.json_response({"apiVersion": "v1", **document})

    @contextlib.asynccontextmanager
    async def _turn(self, turns: Turns, caller: Caller) -> AsyncIterator[ExplainService]:
        insight = await self._insight()
        async with turns.take(caller.username):
            yield insight

    async def _admit(self, request: web.Request, verb: str) -> Caller:
        return await self._auth.admit(request, Access(verb, **request.match_info))


class _UsageRoutes:
    """The handlers of usage and history. The namespace in the path, which is authorized, replaces the query's."""

    def __init__(self, auth: DelegatedAuth, client: Client, history: History) -> None:
        self._auth, self._client, self._history = auth, client, history
        self._turns = Turns(MAX_QUESTIONS_EACH)

    def add_to(self, app: web.Application) -> None:
        root = f"/apis/{{group:{explanation.GROUP}}}/{{version:{explanation.VERSION}}}"
        for scope in ("", "/namespaces/{namespace}"):  # not in discovery, or backup tools would read them
            app.router.add_get(f"{root}{scope}/{{resource:{USAGE.plural}}}", self._usage)
            app.router.add_get(f"{root}{scope}/{{resource:{RUNS.plural}}}", self._runs)

    async def _usage(self, request: web.Request) -> web.Response:
        return await self._respond(request, UsageQuery, functools.partial(reading.usage, self._client))

    async def _runs(self, request: web.Request) -> web.Response:
        return await self._respond(request, HistoryQuery, self._history.page)

    async def _respond(self, request: web.Request, kind: type[Q], ask: Callable[[Q], Awaitable[Wire]]) -> web.Response:
        caller = await self._auth.admit(request, Access("list", **request.match_info))
        try:
            query = msgspec.json.decode(request.query.get("query", "{}"), type=kind)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise refusal(web.HTTPBadRequest, "BadRequest", f"query: {error}") from None
        async with self._turns.take(caller.username):
            answer = await ask(replace(query, namespace=request.match_info.get("namespace", "")))
        return web.Response(body=msgspec.json.encode(answer), content_type="application/json")


@web.middleware
async def _as_status(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except TooManyQuestions as error:
        raise refusal(web.HTTPTooManyRequests, "TooManyRequests", str(error), error.retry_after) from None
    except NotFound as error:
        raise refusal(web.HTTPNotFound, "NotFound", error.message) from None
    except Invalid as error:
        raise refusal(web.HTTPBadRequest, "BadRequest", error.message) from None
    except KubeError as error:
        if isinstance(error, ApiError) and error.status == 400:
            raise refusal(web.HTTPBadRequest, "BadRequest", error.message) from None
        raise refusal(web.HTTPServiceUnavailable, "ServiceUnavailable", f"pykueue cannot answer: {error}") from None


async def _stream(request: web.Request, lines: AsyncGenerator[bytes, None]) -> web.StreamResponse:
    """Send the lines as they come, for as long as the caller listens. An error before the first is raised."""
    response = web.StreamResponse(headers={"Content-Type": "text/plain"})

    async def copy() -> None:
        async with contextlib.aclosing(lines):
            async for line in lines:
                await response.prepare(request)
                await response.write(line + b"\n")

    copying = asyncio.create_task(copy())
    try:
        while not copying.done() and request.transport is not None:  # a silent log writes nothing that could fail
            await asyncio.wait([copying], timeout=1)
        if copying.done():
            copying.result()
    except (KubeError, ConnectionError):
        if not response.prepared and request.transport is not None:
            raise
        if request.transport is not None:
            request.transport.close()  # without the last chunk, so that nobody takes a part for the whole
    finally:
        copying.cancel()
    return response


async def _in_chunks(request: web.Request, chunks: AsyncIterator[bytes]) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "application/json"})
    try:
        async with asyncio.timeout(LONGEST_LIST):
            await response.prepare(request)
            async for chunk in chunks:
                await response.write(chunk)
    except (ConnectionError, TimeoutError):
        if request.transport is not None:
            request.transport.abort()
    return response


def _manifest(body: bytes) -> Json:
    try:
        return msgspec.json.decode(body, type=Json)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise refusal(web.HTTPBadRequest, "BadRequest", f"send one manifest as JSON: {error}") from None


def _dispatched_job(request: web.Request) -> tuple[str, str]:
    return request.query.get("kind", "Job.batch"), "{namespace}/{name}".format_map(request.match_info)


def _subject(request: web.Request) -> Subject:
    plural = request.match_info["resource"]
    kind = request.query.get("kind", "job") if plural == "jobs" else plural
    if explanation.plural_of(kind) != plural:  # or the right to one resource would open the others
        raise refusal(web.HTTPBadRequest, "BadRequest", f"{kind!r} is not a kind of job")
    return Subject(kind, request.match_info["name"], request.match_info.get("namespace", ""))


def _number(request: web.Request, name: str) -> int:
    try:
        return int(request.query.get(name) or 0)
    except ValueError:
        raise refusal(web.HTTPBadRequest, "BadRequest", f"{name} must be a whole number") from None


def _answer(request: web.Request, answer: Wire) -> web.Response:
    group, version = request.match_info["group"], request.match_info["version"]
    body = {"apiVersion": f"{group}/{version}", "kind": _KINDS[group], **msgspec.to_builtins(answer)}
    return web.Response(body=msgspec.json.encode(body), content_type="application/json")


def _discovery() -> dict[str, Json]:
    """The discovery documents by path. No parent of a subresource is listed, so `kubectl get jobs` is unchanged."""
    documents: dict[str, Json] = {}
    groups = []
    for group, versions in VERSIONS.items():
        listed = [{"groupVersion": f"{group}/{version}", "version": version} for version in versions]
        groups.append({"name": group, "versions": listed, "preferredVersion": listed[0]})
        documents[f"/apis/{group}"] = {"kind": "APIGroup", **groups[-1]}
        subresource, plurals = _SUBRESOURCES[group]
        verbs = {f"{plural}/{subresource}": "get" for plural in plurals}
        if group == explanation.GROUP:
            verbs |= {explanation.PREVIEWS.plural: "create", "jobs/pods": "get", "jobs/log": "get"}
        resources = [
            {
                "name": name,
                "singularName": "",
                "namespaced": not name.startswith("clusterqueues"),
                "kind": _KINDS[group],
                "verbs": [verb],
            }
            for name, verb in verbs.items()
        ]
        for name in (each["groupVersion"] for each in listed):
            documents[f"/apis/{name}"] = {"kind": "APIResourceList", "groupVersion": name, "resources": resources}
    return documents | {"/apis": {"kind": "APIGroupList", "groups": groups}}
