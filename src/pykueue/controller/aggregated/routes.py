"""The HTTP side of the aggregated APIs. No route, discovery included, answers before the caller is authorized."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from pykueue.api import explanation, keys, visibility
from pykueue.api.explanation import Subject
from pykueue.api.meta import Json, Wire
from pykueue.controller.delegated_auth import Access, Caller, DelegatedAuth, refusal
from pykueue.controller.explain import ExplainService
from pykueue.install.api_services import VERSIONS
from pykueue.kube import Invalid, KubeError, NotFound

MAX_MANIFEST_BYTES = 3 * 2**20
"""As much as the API server takes."""

_KINDS = {visibility.GROUP: "PendingWorkloadsSummary", explanation.GROUP: "Explanation"}
_SUBRESOURCES = {
    visibility.GROUP: ("pendingworkloads", ("clusterqueues", "localqueues")),
    explanation.GROUP: ("explanation", ("clusterqueues", "localqueues", "workloads", "jobs")),
}
_SEE_ALL = Access("list", group=keys.GROUP, resource="workloads")


def application(auth: DelegatedAuth, insight: Callable[[], Awaitable[ExplainService]]) -> web.Application:
    routes = _Routes(auth, insight)
    app = web.Application(client_max_size=MAX_MANIFEST_BYTES, middlewares=[_as_status])
    for group, versions in VERSIONS.items():
        root = f"/apis/{{group:{group}}}/{{version:{'|'.join(versions)}}}"
        subresource, plurals = _SUBRESOURCES[group]
        for plural in plurals:
            scope = "" if plural == "clusterqueues" else "/namespaces/{namespace}"
            path = f"{root}{scope}/{{resource:{plural}}}/{{name}}/{{subresource:{subresource}}}"
            app.router.add_get(path, routes.pending if group == visibility.GROUP else routes.explain)
        if group == explanation.GROUP:
            app.router.add_post(f"{root}/namespaces/{{namespace}}/{{resource:previews}}", routes.preview)
    app.router.add_route("*", "/{path:.*}", routes.discover)
    return app


class _Routes:
    """The request handlers. Each authorizes its caller first."""

    def __init__(self, auth: DelegatedAuth, insight: Callable[[], Awaitable[ExplainService]]) -> None:
        self._auth, self._insight = auth, insight
        self._discovery = _discovery()

    async def pending(self, request: web.Request) -> web.Response:
        await self._admit(request, "get")
        offset, limit = _number(request, "offset"), _number(request, "limit")
        return _answer(request, await (await self._insight()).pending(_subject(request), offset, limit))

    async def explain(self, request: web.Request) -> web.Response:
        sees_all = await self._auth.allows(await self._admit(request, "get"), _SEE_ALL)
        return _answer(request, await (await self._insight()).explain(_subject(request), sees_all=sees_all))

    async def preview(self, request: web.Request) -> web.Response:
        sees_all = await self._auth.allows(await self._admit(request, "create"), _SEE_ALL)
        try:
            manifest = msgspec.json.decode(await request.read(), type=Json)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise refusal(web.HTTPBadRequest, "BadRequest", f"send one manifest as JSON: {error}") from None
        insight = await self._insight()
        return _answer(request, await insight.preview(manifest, request.match_info["namespace"], sees_all=sees_all))

    async def discover(self, request: web.Request) -> web.Response:
        await self._auth.admit(request, Access(request.method.lower(), path=request.path))
        if request.method != "GET" or (document := self._discovery.get(request.path.rstrip("/"))) is None:
            raise refusal(web.HTTPNotFound, "NotFound", "the server could not find the requested resource")
        return web.json_response({"apiVersion": "v1", **document})

    async def _admit(self, request: web.Request, verb: str) -> Caller:
        return await self._auth.admit(request, Access(verb, **request.match_info))


@web.middleware
async def _as_status(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except NotFound as error:
        raise refusal(web.HTTPNotFound, "NotFound", error.message) from None
    except Invalid as error:
        raise refusal(web.HTTPBadRequest, "BadRequest", error.message) from None
    except KubeError as error:
        raise refusal(web.HTTPServiceUnavailable, "ServiceUnavailable", f"pykueue cannot answer: {error}") from None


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
        verbs |= {explanation.PREVIEWS.plural: "create"} if group == explanation.GROUP else {}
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
