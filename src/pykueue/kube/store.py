"""A watched cache of one kind that also shows our own writes.

A write names the object as its author last saw it, and lands only if that is still its state. The server's answer
enters the cache before the write returns. When a write fails in a way that puts the cache in doubt, the object is read
again before the error is raised, so whoever catches the error can learn from the cache what happened.
"""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, ValuesView
from contextlib import asynccontextmanager
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

import msgspec

from pykueue.api.meta import Object, ObjectMeta, Resource, Untyped
from pykueue.kube import decoding, packing, requests
from pykueue.kube.cache import Cache, Index
from pykueue.kube.client import Body, Client
from pykueue.kube.decoding import Encoded, T, Unreadable
from pykueue.kube.errors import ApiError, Conflict, KubeError, NotFound, ProblemLog
from pykueue.kube.requests import Request, as_json, with_metadata
from pykueue.kube.watcher import Watcher, give_way

log = logging.getLogger(__name__)

REREAD_PAUSE = 1.0
LANDING_PAUSE = 3.0  # for how long a write that got no answer is taken to be still on its way

TypedObject = TypeVar("TypedObject", bound=Object)


class _DeleteAnswer(msgspec.Struct):
    kind: str = ""


class Store(Generic[T]):
    """The objects of one kind, in one namespace or all. Build it with `typed` or `untyped`, and keep `run` running.

    An `optional` kind may not be installed. It then counts as synced, and is picked up once it appears.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource,
        decoder: Callable[[Encoded], T],
        label_selector: str,
        field_selector: str,
        optional: bool,
        namespace: str = "",
        packed_by: packing.Packing[T] | None = None,
    ) -> None:
        selectors = {"namespace": namespace, "labelSelector": label_selector, "fieldSelector": field_selector}
        self.resource = resource
        self._client = client
        self._decoder = decoder
        self._cache: Cache[T] = Cache(resource.kind, selective=any(selectors.values()), packing=packed_by)
        self._watcher = Watcher(client, resource, decoder, self._cache, selectors, optional=optional)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._problems = ProblemLog(log, f"check the outcome of a write to {resource.plural}")
        self.synced = self._watcher.synced
        self.before_release: Callable[[T, bool], Awaitable[None]] | None = None
        """Awaited before we let an object go, with whether we do so by deleting it or by removing our finalizer."""

    @staticmethod
    def typed(
        client: Client,
        cls: type[TypedObject],
        *,
        label_selector: str = "",
        field_selector: str = "",
        optional: bool = False,
        namespace: str = "",
    ) -> Store[TypedObject]:
        decoder, packed_by = msgspec.json.Decoder(cls).decode, packing.of_type(cls)
        return Store(client, cls.resource, decoder, label_selector, field_selector, optional, namespace, packed_by)

    @staticmethod
    def untyped(
        client: Client,
        resource: Resource,
        *,
        label_selector: str = "",
        field_selector: str = "",
        optional: bool = False,
    ) -> Store[Untyped]:
        """Objects are kept as JSON, without `apiVersion`, `kind` and `metadata.managedFields`."""
        return Store(
            client, resource, decoding.untyped, label_selector, field_selector, optional, packed_by=packing.UNTYPED
        )

    async def run(self) -> None:
        """List and watch until cancelled. Problems are logged and waited out."""
        await self._watcher.run()

    async def start_from(self, items: Iterable[T], resource_version: str) -> None:
        """Before `run`, take a list from elsewhere in place of the first. The watch then goes on from its version."""
        await self._watcher.start_from(items, decoding.version(resource_version))

    async def mirror(self, source: Store[T]) -> None:
        """In place of `run`, keep up with another store until cancelled. Its subscribers end with it."""

        def changed(old: T | None, new: T | None) -> None:
            for item in filter(None, (old, new)):
                self._cache.copy_from(source._cache, item.metadata.key)

        await source.synced.wait()
        source._cache.subscribe(changed)
        try:
            for count, key in enumerate(list(source._cache.objects), 1):
                self._cache.copy_from(source._cache, key)
                await give_way(count)
            self.synced.set()
            await asyncio.Future()
        finally:
            source._cache.unsubscribe(changed)

    async def catch_up(self) -> None:
        """Have `run` list again, and return once the cache holds everything that was written before this call."""
        await self._watcher.catch_up()

    @property
    def served(self) -> bool:
        return self._watcher.served

    @property
    def problem(self) -> KubeError | None:
        """Why the cache is not keeping up, while that lasts."""
        return self._watcher.problem

    def complete_version(self) -> int:
        """The version up to which the cache holds every change. Raises `KubeError` while it is not keeping up."""
        if self.problem or self._cache.merging or not self.synced.is_set():
            raise KubeError(f"the cache of {self.resource.plural} is not up to date")
        return self._cache.position

    def get(self, key: str) -> T | None:
        """Two calls may return equal copies, so compare versions and never identities."""
        return self._cache.get(key)

    def values(self) -> ValuesView[T]:
        """A live view: copy it before awaiting anything in a loop over it."""
        return self._cache.objects.values()

    def outline(self, key: str) -> T | None:
        """The object without pod templates, long annotations or, if untyped, its body. Never write from an outline."""
        return packed.outline if (packed := self._cache.objects.packed.get(key)) else None

    def size(self, key: str) -> int:
        """About how many bytes of JSON the object's outline leaves out."""
        return packed.size if (packed := self._cache.objects.packed.get(key)) else 0

    def outlines(self) -> list[T]:
        """The outline of each object. A look at all of them costs far less this way than through `values`."""
        return [packed.outline for packed in self._cache.objects.packed.values()]

    def subscribe(self, handler: Callable[[T | None, T | None], None]) -> None:
        """Call `handler(old, new)` after each later change. A change of UID is a deletion and then an addition."""
        self._cache.subscribe(handler)

    def index(self, keys_of: Callable[[T], Iterable[str]], *, whole: bool = False) -> Index[T]:
        """An index that is up to date before handlers run.

        `keys_of` must depend on nothing but the object, of which it gets the outline unless `whole` is set.
        """
        return self._cache.index(keys_of, whole=whole)

    async def create(self, body: Body) -> T:
        fields = as_json(body)
        key = requests.key_of(self.resource, fields)
        request = requests.create(self.resource, fields)
        if not key:
            return self._accept(await self._client.write(request, repeatable=False))
        async with self._turn(key):
            return self._accept(await self._write(key, request))

    async def patch(self, seen: T, patch: Body, *, subresource: str = "") -> T:
        """Send a JSON merge patch."""
        metadata = seen.metadata
        changes = with_metadata(as_json(patch), resourceVersion=metadata.resource_version)
        async with self._turn_to_change(metadata):
            request = requests.patch(self.resource, metadata.key, changes, subresource)
            return self._accept(await self._write(metadata.key, request))

    async def apply(self, seen: T, body: Body, *, manager: str, subresource: str = "") -> T:
        """Server-side apply, taking over any field that another manager owns."""
        metadata = seen.metadata
        # It is the UID that stops an apply from creating the object anew.
        fields = with_metadata(as_json(body), resourceVersion=metadata.resource_version, uid=metadata.uid)
        async with self._turn_to_change(metadata):
            request = requests.apply(self.resource, metadata.key, fields, manager, subresource)
            return self._accept(await self._write(metadata.key, request))

    async def delete(self, seen: T) -> None:
        metadata = seen.metadata
        if self.before_release:
            await self.before_release(seen, True)
        async with self._turn_to_change(metadata):
            request = requests.delete(self.resource, metadata.key, metadata.uid, metadata.resource_version)
            answer = await self._write(metadata.key, request)
            if decoding.decode(answer, _DeleteAnswer).kind == "Status":
                self._cache.answered_gone(metadata)
            elif isinstance(item := decoding.read(answer, self._decoder), Unreadable) or self._lingers(item.metadata):
                self._cache.answered(item)
            else:
                self._cache.answered_gone(metadata)

    async def refresh(self, key: str) -> T | None:
        """Read one object from the server into the cache, and return what the cache then holds."""
        async with self._turn(key):
            await self._reread(key)
        return self.get(key)

    def _accept(self, answer: bytes) -> T:
        item = decoding.read(answer, self._decoder)
        if item.metadata.deleting and not self._lingers(item.metadata):
            self._cache.answered_gone(item.metadata)
        else:
            self._cache.answered(item)
        if isinstance(item, Unreadable):
            error = KubeError(f"{self.resource.kind} {item.metadata.key} was written but is unreadable: {item.problem}")
            error.may_have_landed = True
            raise error
        return item

    def _lingers(self, deleted: ObjectMeta) -> bool:
        """Whether an object that was asked to go is still stored. A Namespace has more finalizers in its spec."""
        is_namespace = (self.resource.group, self.resource.kind) == ("", "Namespace")
        return bool(deleted.finalizers or deleted.deletion_grace_period_seconds or is_namespace)

    async def _write(self, key: str, request: Request) -> bytes:
        before = self._version(key)
        try:
            return await self._client.write(request)
        except KubeError as error:
            if refused := isinstance(error, Conflict | NotFound):
                await self._reread_until_answered(key)
            # A 409 can have other causes, so only a new version proves that an earlier attempt cannot land any more.
            if error.may_have_landed and not (refused and self._version(key) != before):
                await asyncio.sleep(LANDING_PAUSE)
                await self._reread_until_answered(key)
            raise

    def _version(self, key: str) -> str:
        return cached.metadata.resource_version if (cached := self.outline(key)) else ""

    async def _reread(self, key: str) -> None:
        before = self.outline(key)  # a 404 says nothing about an object that the watch brings while we wait for it
        try:
            answer = await self._client.read(requests.get(self.resource, key))
        except NotFound as error:
            if error.kind_missing:
                raise
            if before is not None:
                self._cache.answered_gone(before.metadata)
        else:
            self._cache.answered(decoding.read(answer, self._decoder))

    async def _reread_until_answered(self, key: str) -> None:
        while True:
            try:
                await self._reread(key)
            except KubeError as error:
                if isinstance(error, ApiError) and error.status < 500 and error.status != 429:
                    log.warning("cannot check the outcome of a write to %s %s: %s", self.resource.kind, key, error)
                    return
                self._problems.report(error)
                await asyncio.sleep(REREAD_PAUSE)
            else:
                self._problems.clear()
                return

    @asynccontextmanager
    async def _turn_to_change(self, seen: ObjectMeta) -> AsyncIterator[None]:
        async with self._turn(seen.key):
            if self._cache.has_passed(seen):
                raise Conflict(409, "Conflict", f"{self.resource.kind} {seen.key} has changed since it was read")
            yield

    def _turn(self, key: str) -> asyncio.Lock:
        """The lock of one object. It lasts as long as somebody holds it or waits for it."""
        return self._turns.setdefault(key, asyncio.Lock())


class StoreGroup:
    """Stores that run and become ready together."""

    def __init__(self, stores: Iterable[Store[Any]]) -> None:
        self._stores = list(stores)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for store in self._stores:
                tasks.create_task(store.run())

    async def mirror(self, source: StoreGroup) -> None:
        """In place of `run`, keep up with a group whose first stores are of the same kinds as these."""
        async with asyncio.TaskGroup() as tasks:
            for store, original in zip(self._stores, source._stores, strict=False):
                assert store.resource == original.resource
                tasks.create_task(store.mirror(original))

    async def synced(self) -> None:
        for store in self._stores:
            await store.synced.wait()

    async def catch_up(self) -> None:
        """Return once the stores show all that was written before this call."""
        await asyncio.gather(*(store.catch_up() for store in self._stores))
