"""From the server's bytes to objects. Each object is decoded alone, so that a bad one cannot spoil its neighbours."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

import msgspec

from pykueue.api.meta import Json, ObjectMeta, Untyped, Wire
from pykueue.kube.errors import KubeError

Encoded = bytes | msgspec.Raw


class HasMetadata(Protocol):
    @property
    def metadata(self) -> ObjectMeta: ...


T = TypeVar("T", bound=HasMetadata)
V = TypeVar("V")


@dataclass(frozen=True, slots=True)
class Unreadable:
    """An object of which we understand only the identity."""

    metadata: ObjectMeta
    problem: str


class ListMeta(Wire, frozen=True):
    resource_version: str = ""
    next_page: str = msgspec.field(name="continue", default="")
    remaining_item_count: int = 0


class Page(Wire, frozen=True):
    metadata: ListMeta
    items: list[msgspec.Raw] | None = None


class Event(Wire, frozen=True):
    type: str
    object: msgspec.Raw


class _Identity(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""


class _Identified(Wire, frozen=True):
    metadata: _Identity


class _TooDeep(KubeError):
    pass


_MALFORMED = (msgspec.DecodeError, UnicodeDecodeError)
_TOKEN = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"|(?P<open>[\[{])|(?P<close>[\]}])')
_json = msgspec.json.Decoder(Json).decode


def decode(data: Encoded, shape: type[V]) -> V:
    try:
        return msgspec.json.decode(data, type=shape)
    except RecursionError:
        raise _TooDeep("the API server sent an object that is nested too deeply to read") from None
    except _MALFORMED as error:
        raise _not_understood(error) from None


def page(data: bytes) -> Page:
    try:
        return decode(data, Page)
    except _TooDeep:
        outline, items = _cut(data, depth=3)
        return Page(decode(outline, Page).metadata, items)


def event(data: bytes) -> Event:
    try:
        return decode(data, Event)
    except _TooDeep:
        outline, (subject, *_) = _cut(data, depth=2)
        return Event(decode(outline, Event).type, subject)


def untyped(data: Encoded) -> Untyped:
    body = _json(data)
    # Items of a list may lack these two. Without them everywhere, an object is the same however it reached us.
    body.pop("apiVersion", None)
    body.pop("kind", None)
    body.get("metadata", {}).pop("managedFields", None)
    return Untyped.of(body)


def read(data: Encoded, decoder: Callable[[Encoded], T]) -> T | Unreadable:
    try:
        return decoder(data)
    except RecursionError:
        return Unreadable(identity(data), "it is nested too deeply")
    except _MALFORMED as error:
        return Unreadable(identity(data), str(error))


def identity(data: Encoded) -> ObjectMeta:
    try:
        identified = decode(data, _Identified)
    except _TooDeep:
        identified = decode(_cut(bytes(data), depth=3)[0], _Identified)
    return ObjectMeta(**msgspec.structs.asdict(identified.metadata))


def version(text: str) -> int:
    """A resourceVersion as a number. Within one resource, a later change has a greater one (KEP-5504)."""
    try:
        return int(text)
    except ValueError:
        raise _not_understood(f"resourceVersion {text!r} is not a number") from None


def _cut(data: bytes, depth: int) -> tuple[bytes, list[msgspec.Raw]]:
    """`data` with a null for each object or array that opens at `depth`, and the pieces that were cut out.

    The API server stores JSON that is nested ten times deeper than a recursive parser can follow, even to skip it.
    """
    outline, pieces = [], []
    level = start = 0
    for token in _TOKEN.finditer(data):
        if token.lastgroup == "open":
            level += 1
            if level == depth:
                outline.append(data[start : token.start()])
                start = token.start()
        elif token.lastgroup == "close":
            if level == depth:
                pieces.append(msgspec.Raw(data[start : token.end()]))
                start = token.end()
            level -= 1
    return b"null".join([*outline, data[start:]]), pieces


def _not_understood(problem: object) -> KubeError:
    return KubeError(f"the answer is not what a Kubernetes API server sends ({problem}); check the server's address")
