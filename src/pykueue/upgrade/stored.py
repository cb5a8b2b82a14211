"""Rewriting the objects of a cluster in the storage version, after which older versions can be dropped.

The API server stores whatever it is asked to write in the storage version, so an empty patch is enough. After each
page the CRD is annotated with how far we have come, and a later run goes on from there.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field

import msgspec

from pykueue.api import keys
from pykueue.api.fields import STORED_VERSION
from pykueue.api.meta import Json, Resource
from pykueue.api.resources import CRD
from pykueue.api.v1beta1.definitions import stored_versions
from pykueue.install.crds import installed_crds
from pykueue.kube import Client, Conflict, Forbidden, Gone, Invalid, KubeError, NotFound, requests
from pykueue.upgrade.managed_fields import named_versions, restated

WRITERS = 8


class MigrationError(KubeError):
    """The migration cannot go on. The message says what to do."""


@dataclass(slots=True)
class Progress:
    kind: str
    storage: str
    older: list[str]
    """The other versions that objects may be stored in, as the migration began."""
    seen: int = 0
    rewritten: int = 0
    refused: list[str] = field(default_factory=list)


async def migrate(client: Client, progress: Callable[[Progress], None], *, dry_run: bool = False) -> list[Progress]:
    """Migrate every kind, calling `progress` after each page. With `dry_run`, objects are only counted."""
    crds = await installed_crds(client)
    if not crds:
        raise MigrationError(f"{client.server} has no CRDs of Kueue or pykueue; check the context, or name files")
    return [await _Migration(client, crd, dry_run=dry_run).run(progress) for crd in crds]


def resource_of(crd: Json) -> Resource:
    """The CRD's resource, at its storage version."""
    spec = crd["spec"]
    storage = next(version["name"] for version in spec["versions"] if version["storage"])
    return Resource(spec["group"], storage, spec["names"]["kind"], spec["names"]["plural"], spec["scope"] != "Cluster")


async def pages_of(client: Client, resource: Resource) -> AsyncIterator[list[Json]]:
    """The objects in pages, by key. A listing that has expired is begun again, less what has been seen."""
    after = ""
    while True:
        with contextlib.suppress(Gone):
            async for page in client.pages(requests.collection(resource)):
                objects = map(msgspec.json.decode, page.items or ())
                if fresh := [obj for obj in objects if requests.key_of(resource, obj) > after]:
                    after = requests.key_of(resource, fresh[-1])
                    yield fresh
            return


class _Migration:
    """The migration of one CRD's objects. It owns the progress, and the checkpoint in the CRD's annotation."""

    def __init__(self, client: Client, crd: Json, *, dry_run: bool) -> None:
        self._client, self._dry_run, self._resource = client, dry_run, resource_of(crd)
        self._name, self._generation = crd["metadata"]["name"], crd["metadata"]["generation"]
        generation, _, key = crd["metadata"].get("annotations", {}).get(keys.MIGRATED_UP_TO, "").partition(" ")
        self._done_up_to = key if generation == str(self._generation) else ""
        storage = self._resource.version
        self._counts = Progress(
            self._resource.kind, storage, [each for each in stored_versions(crd) if each != storage]
        )
        self._writers = asyncio.Semaphore(WRITERS)

    async def run(self, progress: Callable[[Progress], None]) -> Progress:
        counts = self._counts
        async for objects in pages_of(self._client, self._resource):
            async with asyncio.TaskGroup() as tasks:
                for obj in objects:
                    tasks.create_task(self._rewrite(obj))
            counts.seen += len(objects)
            if self._advancing and (last := requests.key_of(self._resource, objects[-1])) > self._done_up_to:
                await self._note(f"{self._generation} {last}")
            progress(counts)
        if self._advancing:
            await self._trim()
        return counts

    @property
    def _advancing(self) -> bool:
        return bool(self._counts.older and not self._counts.refused and not self._dry_run)

    async def _rewrite(self, obj: Json) -> None:
        key = requests.key_of(self._resource, obj)
        if not (self._patch(obj) or (self._counts.older and key > self._done_up_to)):
            return
        try:
            async with self._writers:
                while not self._dry_run:
                    with contextlib.suppress(Conflict):
                        await self._client.patch(self._resource, key, self._patch(obj))
                        break
                    obj = await self._client.get(self._resource, key)
            self._counts.rewritten += 1
        except NotFound:
            pass
        except (Forbidden, Invalid) as error:
            if isinstance(error, Forbidden) and "denied" not in error.message:
                raise  # not a webhook or policy but our rights, which would fail for every object
            self._counts.refused.append(f"{self._resource.kind} {key}: {error.message}")

    def _patch(self, obj: Json) -> Json:
        if self._resource.version != STORED_VERSION or named_versions(obj) <= {STORED_VERSION}:
            return {}
        return {"metadata": {"resourceVersion": obj["metadata"]["resourceVersion"], "managedFields": restated(obj)}}

    async def _note(self, position: str | None) -> Json:
        return await self._client.patch(CRD, self._name, {"metadata": {"annotations": {keys.MIGRATED_UP_TO: position}}})

    async def _trim(self) -> None:
        metadata = (await self._note(None))["metadata"]
        if metadata["generation"] != self._generation:
            raise MigrationError(f"CustomResourceDefinition {self._name} changed meanwhile; run this again")
        patch = {
            "metadata": {"resourceVersion": metadata["resourceVersion"]},
            "status": {"storedVersions": [self._counts.storage]},
        }
        await self._client.patch(CRD, self._name, patch, subresource="status")
