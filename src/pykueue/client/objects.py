"""Finding, creating and changing objects that people name as `TYPE/NAME`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from pykueue.api.arrays import JobArray
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Json, Object, ObjectMeta, Resource, Untyped
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.api.reservations import Reservation
from pykueue.api.resources import JOB, POD
from pykueue.api.workload import Workload
from pykueue.client.summary import type_name
from pykueue.kube import Client, Conflict, KubeError, NotFound, Request, decoding, requests
from pykueue.kube.client import find_resource

Typed = TypeVar("Typed", bound=Object)


# These need no discovery. It also keeps `workload` ours, whatever else a cluster calls that.
_WELL_KNOWN = {
    f"{name}{suffix}": resource
    for resource, short_names in (
        (JOB, ()),
        (POD, ("po",)),
        (Workload.resource, (*Workload.listing.short_names, "wl")),
        *((kind.resource, kind.listing.short_names) for kind in (ClusterQueue, Cohort, LocalQueue, ResourceFlavor)),
        (Reservation.resource, Reservation.listing.short_names),
        (JobArray.resource, JobArray.listing.short_names),
    )
    for name in (resource.kind.lower(), resource.plural, *short_names)
    for suffix in ("", f".{resource.group}")
}


class BadArgument(KubeError, ValueError):
    """An argument makes no sense, or names an object that cannot do what was asked."""


class TimedOut(KubeError, TimeoutError):
    """A wait ran out of time."""


@dataclass(frozen=True, slots=True)
class Target:
    """One object, which may not exist."""

    resource: Resource
    name: str
    namespace: str = ""
    uid: str = ""  # if known, a deletion spares any successor of the same name

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.resource.namespaced else self.name

    @property
    def place(self) -> str:
        return f" in namespace {self.namespace}" if self.resource.namespaced else ""

    def __str__(self) -> str:
        return f"{type_name(self.resource.kind, self.resource.group)}/{self.name}"


def split(reference: str) -> tuple[str, str]:
    """The type and the name. A name alone is a Job's."""
    kind, slash, name = reference.rpartition("/")
    if not name or (slash and not kind) or "/" in kind:
        raise BadArgument(f"{reference!r} names no object; write TYPE/NAME, such as job/train")
    return kind or "job", name


def reference_of(body: Json) -> str:
    name = body["metadata"].get("name") or body["metadata"].get("generateName", "")
    return f"{type_name(body['kind'], body['apiVersion'].rpartition('/')[0])}/{name}"


async def resource_named(client: Client, kind: str) -> Resource:
    return _WELL_KNOWN.get(kind.lower()) or await find_resource(client, kind)


async def resource_of(client: Client, api_version: str, kind: str) -> Resource:
    group, _, version = api_version.rpartition("/")
    known = _WELL_KNOWN.get(f"{kind.lower()}.{group}")
    if known and (known.version, known.kind) == (version, kind):
        return known
    return await client.discover(group, version, kind)


async def resource_for(client: Client, manifest: Json) -> Resource:
    if not (manifest.get("apiVersion") and manifest.get("kind")):
        raise BadArgument("the manifest does not say what it is; give it an apiVersion and a kind")
    return await resource_of(client, manifest["apiVersion"], manifest["kind"])


async def locate(client: Client, reference: str, namespace: str) -> Target:
    kind, name = split(reference)
    return Target(await resource_named(client, kind), name, namespace)


async def read(client: Client, target: Target) -> Untyped:
    with _named(target):
        return Untyped.of(await client.get(target.resource, target.key))


async def create(client: Client, manifest: Json, namespace: str, *, dry_run: bool) -> Json:
    resource = await resource_for(client, manifest)
    metadata = manifest.get("metadata") or {}
    target = Target(resource, metadata.get("name", ""), metadata.get("namespace") or namespace)
    body = requests.with_metadata(manifest, namespace=target.namespace) if resource.namespaced else manifest
    try:
        return await _write(client, requests.create(resource, body), dry_run, repeatable=False)
    except Conflict:
        advice = "choose another name, or delete it first"
        raise Conflict(409, "AlreadyExists", f"{target} exists already{target.place}; {advice}") from None


async def patch(client: Client, target: Target, changes: Json, *, dry_run: bool) -> Json:
    with _named(target):
        return await _write(client, requests.patch(target.resource, target.key, changes, ""), dry_run, repeatable=True)


async def delete(client: Client, target: Target, *, dry_run: bool) -> None:
    with _named(target):
        await client.write(requests.delete(target.resource, target.key, target.uid, "", dry_run))


def typed(body: Json, kind: type[Typed]) -> Typed:
    """An object as its wire type. One that cannot be decoded keeps its metadata, so that it is still listed."""
    try:
        return msgspec.convert(body, kind)
    except msgspec.ValidationError:
        return kind(msgspec.convert(body["metadata"], ObjectMeta))


async def _write(client: Client, request: Request, dry_run: bool, *, repeatable: bool) -> Json:
    """Send a write and return the object. People write these bodies, so an unknown field is refused, not dropped."""
    request = requests.with_params(request, fieldValidation="Strict", dryRun="All" if dry_run else "")
    return decoding.decode(await client.write(request, repeatable=repeatable), Json)


@contextmanager
def _named(target: Target) -> Iterator[None]:
    try:
        yield
    except NotFound as error:
        if error.kind_missing:
            raise
        check = "the name and the namespace" if target.resource.namespaced else "the name"
        raise NotFound(404, "NotFound", f"there is no {target}{target.place}; check {check}") from None


async def chosen_user(client: Client, user: str, *, mine: bool) -> str:
    """The submitter by which a list is to be filtered, or "" for all."""
    if user and mine:
        raise BadArgument("--user and --mine contradict each other; give one of them")
    return await client.username() if mine else user
