"""The server's HTTP face: paths, verbs, pages, label selectors and the events of a watch."""

import re
from functools import lru_cache
from typing import NamedTuple

import msgspec

from pykueue.kube import Response
from tests.faults.server import Refusal, with_version

US = "pykueue"

_PATH = re.compile(r"/(?:api|apis/[^/]+)/[^/]+(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?(?:/(status))?")
_REQUIREMENT = re.compile(r"(!?)([\w./-]+)(?:(!?=)=?([\w.-]*))?")


class Route(NamedTuple):
    plural: str
    key: str
    subresource: str


@lru_cache(maxsize=4096)
def route(path):
    namespace, plural, name, subresource = _PATH.fullmatch(path).groups("")
    return Route(plural, f"{namespace}/{name}" if namespace and name else name, subresource)


def selects(selector, obj):
    if obj is None:
        return False
    for requirement in selector.split(",") if selector else ():
        absent, name, operator, value = _REQUIREMENT.fullmatch(requirement).groups()
        label = obj["metadata"].get("labels", {}).get(name)
        if not ((label == value) == (operator == "=") if operator else (label is None) == bool(absent)):
            return False
    return True


def event(type, obj):
    return msgspec.json.encode({"type": type, "object": obj})


def event_for(write, selector):
    before, after = selects(selector, write.old), selects(selector, write.new)
    if after:
        return event("MODIFIED" if before else "ADDED", write.new)
    return event("DELETED", with_version(write.old, write.version)) if before else None


def expired():
    return Refusal(410, "Expired", "too old resource version")


def refused(refusal, retry_after=None):
    return Response(refusal.code, msgspec.json.encode(refusal.status()), retry_after)


class Rest:
    def __init__(self, server, rng):
        self._server, self._rng = server, rng
        self._continuations, self.author = [], US

    def handle(self, request):
        try:
            return Response(200, msgspec.json.encode(self._answer(request, *route(request.path))))
        except Refusal as refusal:
            return refused(refusal)

    def _answer(self, request, plural, key, subresource):
        server = self._server
        if request.method == "GET":
            return server.get(plural, key) if key else self._page(plural, request.params)
        body = msgspec.json.decode(request.body)
        match request.method, request.content_type, subresource:
            case "POST", _, "":
                return body if plural == "events" else server.create(self.author, plural, body)
            case "PATCH", "application/merge-patch+json", _:
                return server.patch(self.author, plural, key, body, subresource)
            case "PATCH", "application/apply-patch+yaml", "status":
                return server.apply_status(self.author, plural, key, body, request.params["fieldManager"])
            case "DELETE", _, "":
                before = server.get(plural, key)
                lingering = server.delete(self.author, plural, key, body.get("preconditions"))
                return lingering or self._rng.choice([before, {"kind": "Status", "status": "Success"}])
        raise NotImplementedError(f"the simulated server does not know {request}")

    def _page(self, plural, params):
        """A server may send fewer items than the limit, and this one often does."""
        if "continue" in params:
            version, items = self._continuations[int(params["continue"])]
            if version < self._server.compacted:
                raise expired()
        else:
            version, stored = self._server.version, sorted(self._server.objects[plural].items())
            items = [obj for _, obj in stored if selects(params.get("labelSelector"), obj)]
        size = min(int(params["limit"]), self._rng.choice([2, 500])) if "limit" in params else len(items)
        metadata = {"resourceVersion": str(version)}
        if items[size:]:
            metadata["continue"] = str(len(self._continuations))
            self._continuations.append((version, items[size:]))
        return {"metadata": metadata, "items": items[:size]}
