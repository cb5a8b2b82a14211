"""Requests to the API server, their JSON merge patches, and the `Transport` that carries them."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol
from urllib.parse import quote

import msgspec

from pykueue.api.meta import Json, Resource
from pykueue.kube.errors import Invalid

FIELD_MANAGER = "pykueue"

# By default the server parses each body twice, to warn of unknown fields. Nobody reads those warnings.
_AS_US = {"fieldManager": FIELD_MANAGER, "fieldValidation": "Ignore"}
_encode = msgspec.json.Encoder().encode


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    path: str  # already URL-quoted
    params: Mapping[str, str] = field(default_factory=dict)
    body: bytes = field(default=b"", repr=False)
    content_type: str = "application/json"
    fence: Callable[[Request], None] | None = field(default=None, repr=False, compare=False)
    """Raises `Fenced` if the request must not go out. A transport that waits before it sends calls this afterwards."""
    accept: str = "application/json"
    bearer: str = field(default="", repr=False)
    """Somebody else's token, which is sent in place of all of our own credentials."""

    @property
    def for_lease(self) -> bool:
        """Lease traffic decides who may write, so it waits for nothing else and is never fenced."""
        return self.path.startswith("/apis/coordination.k8s.io/")

    def __str__(self) -> str:
        return f"{self.method} {self.path}"


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    body: bytes = field(repr=False)
    retry_after: float | None = None  # seconds


class WebSocket(Protocol):
    async def send(self, data: bytes) -> None:
        """Send a binary message. Raises `ConnectionError` once the connection has closed."""

    async def receive(self) -> bytes:
        """The next message that is not empty, or an empty one once the connection has closed."""


OpenWebSocket = Callable[[str, Sequence[tuple[str, str]], str], AbstractAsyncContextManager[WebSocket]]
"""Takes a path, its parameters and a subprotocol. Raises `Unreachable` or the server's refusal."""


class Transport(Protocol):
    async def send(self, request: Request) -> Response:
        """The answer, whatever its status. Raises `Unreachable` when there is none."""

    def stream(self, request: Request) -> AsyncGenerator[bytes, None]:
        """Each line of a watch or a log, until the server ends it. Raises `Unreachable` or the server's refusal."""


def get(resource: Resource, key: str) -> Request:
    return Request("GET", _object_path(resource, key))


def collection(resource: Resource, namespace: str = "", **params: str) -> Request:
    """A list or a watch. Empty parameters are left out."""
    return Request("GET", _collection_path(resource, namespace), {name: text for name, text in params.items() if text})


def discovery(group: str, version: str) -> Request:
    return Request("GET", f"/apis/{quote(group, safe='')}/{quote(version, safe='')}" if group else "/api/v1")


def create(resource: Resource, body: Json) -> Request:
    path = _collection_path(resource, _metadata(body).get("namespace", ""))
    return Request("POST", path, _AS_US, _encode(_with_kind(resource, body)))


def replace(resource: Resource, body: Json) -> Request:
    return Request("PUT", _object_path(resource, key_of(resource, body)), _AS_US, _encode(_with_kind(resource, body)))


def patch(resource: Resource, key: str, changes: Json, subresource: str) -> Request:
    path = _object_path(resource, key, subresource)
    return Request("PATCH", path, _AS_US, _encode(changes), "application/merge-patch+json")


def apply(resource: Resource, key: str, body: Json, manager: str, subresource: str) -> Request:
    path = _object_path(resource, key, subresource)
    namespace, _, name = key.rpartition("/")
    named = with_metadata(body, name=name, namespace=namespace) if namespace else with_metadata(body, name=name)
    params = {**_AS_US, "fieldManager": manager, "force": "true"}
    return Request("PATCH", path, params, _encode(_with_kind(resource, named)), "application/apply-patch+yaml")


def delete(
    resource: Resource, key: str, uid: str, resource_version: str, dry_run: bool = False, force: bool = False
) -> Request:
    options: Json = {"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Background"}
    if preconditions := {name: text for name, text in (("uid", uid), ("resourceVersion", resource_version)) if text}:
        options["preconditions"] = preconditions
    if force:
        options["gracePeriodSeconds"] = 0
    if dry_run:
        options["dryRun"] = ["All"]  # not in the query, which the server ignores when there is a body
    return Request("DELETE", _object_path(resource, key), body=_encode(options))


def with_params(request: Request, **params: str) -> Request:
    """A request with more query parameters. Empty ones are left out."""
    return dataclasses.replace(
        request, params={**request.params, **{name: text for name, text in params.items() if text}}
    )


def field_equals(field: str, value: str) -> str:
    """A field selector, with the value escaped."""
    return f"{field}=" + re.sub(r"[\\,=]", r"\\\g<0>", value)


def key_of(resource: Resource, body: Json) -> str:
    """The key of the object in `body`, or nothing if the server is to choose its name."""
    metadata = _metadata(body)
    name: str = metadata.get("name", "")
    return f"{metadata.get('namespace', '')}/{name}" if name and resource.namespaced else name


def with_metadata(body: Json, **fields: str) -> Json:
    return {**body, "metadata": {**_metadata(body), **fields}}


def as_json(body: Any) -> Json:
    """A dict as it is, and a struct as a dict."""
    fields: Json = body if isinstance(body, dict) else msgspec.to_builtins(body)
    return fields


def _metadata(body: Json) -> Json:
    return as_json(body.get("metadata") or {})


def _with_kind(resource: Resource, body: Json) -> Json:
    return {"apiVersion": resource.api_version, "kind": resource.kind, **body}


def _collection_path(resource: Resource, namespace: str) -> str:
    root = f"/apis/{resource.group}/{resource.version}" if resource.group else f"/api/{resource.version}"
    scope = f"/namespaces/{_segment(namespace, 'Namespace')}" if namespace and resource.namespaced else ""
    return f"{root}{scope}/{resource.plural}"


def _object_path(resource: Resource, key: str, subresource: str = "") -> str:
    namespace, _, name = key.partition("/") if resource.namespaced else ("", "", key)
    if resource.namespaced and not (namespace and name):
        raise Invalid(400, "BadRequest", f"{key!r} does not identify a {resource.kind}: give namespace/name")
    path = f"{_collection_path(resource, namespace)}/{_segment(name, resource.kind)}"
    return f"{path}/{subresource}" if subresource else path


def _segment(name: str, kind: str) -> str:
    # Quoting cannot save these: the server unquotes before it routes, and would reach another object or all of them.
    if name in ("", ".", "..") or "/" in name:
        raise Invalid(400, "BadRequest", f"{name!r} cannot be the name of a {kind}")
    return quote(name, safe="")


def merge_patch(old: Json, new: Json) -> Json:
    """The smallest patch that turns `old` into `new`. As in the format itself, a null member counts as absent."""
    patch: Json = {name: None for name, value in old.items() if value is not None and new.get(name) is None}
    for name, value in new.items():
        before = old.get(name)
        if isinstance(before, dict) and isinstance(value, dict):
            if inner := merge_patch(before, value):
                patch[name] = inner
        elif value is not None and not _same(before, value):
            patch[name] = value
    return patch


def _same(left: object, right: object) -> bool:
    """Equality as JSON has it: `true` is not `1`, and a tuple is an array."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_same(value, right[name]) for name, value in left.items())
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return len(left) == len(right) and all(map(_same, left, right))
    return left == right and isinstance(left, bool) == isinstance(right, bool)
