"""Keeps a `Cache` up with the API server: list, then watch from the list's version, for ever and through any fault."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from contextlib import aclosing, suppress
from typing import Generic

from pykueue.api.meta import Resource
from pykueue.kube import decoding, requests
from pykueue.kube.cache import Cache
from pykueue.kube.client import Client
from pykueue.kube.decoding import Encoded, T, Unreadable
from pykueue.kube.errors import Forbidden, Gone, KubeError, NotFound, ProblemLog, Status
from pykueue.kube.packing import Packed

log = logging.getLogger(__name__)

WATCH_SECONDS = 45  # a quiet watch and a dead connection look alike until the server fails to end it on time
SHORTEST_PAUSE = 0.05
LONGEST_PAUSE = 5.0
HEALTHY_AFTER = 1.0  # seconds that a watch must last before we stop backing off
BATCH = 100  # objects handled before other tasks get a turn


class Watcher(Generic[T]):
    """The list and watch behind one `Store`. It owns the back-off, and knows whether the kind is served."""

    def __init__(
        self,
        client: Client,
        resource: Resource,
        decoder: Callable[[Encoded], T],
        cache: Cache[T],
        selectors: dict[str, str],
        *,
        optional: bool,
    ) -> None:
        self.synced = asyncio.Event()
        self.served = True
        self.problem: KubeError | None = None
        self._optional = optional
        self._client = client
        self._resource = resource
        self._decoder = decoder
        self._cache = cache
        self._selectors = selectors
        self._problems = ProblemLog(log, f"watch {resource.plural} ({resource.api_version})")
        self._must_list = True
        self._pause = 0.0
        self._awaiting_list: list[asyncio.Event] = []
        self._interruption: asyncio.Timeout | None = None

    async def run(self) -> None:
        while True:
            try:
                await self._prepare()
                await self._watch_until_interrupted()
                if self._awaiting_list:
                    continue
            except KubeError as error:
                self._must_list |= isinstance(error, Gone | NotFound)
                if self._optional and await self._means_not_served(error):
                    self._do_without()
                elif not isinstance(error, Gone):
                    self.problem = error
                    self._problems.report(error)
            await self._rest()
            self._pause = min(max(2 * self._pause, SHORTEST_PAUSE), LONGEST_PAUSE)

    async def start_from(self, items: Iterable[T], version: int) -> None:
        await self._merge({item.metadata.key: Packed(item) for item in items}, version)
        self._must_list = False
        self._announce_list(0)

    async def catch_up(self) -> None:
        listed = asyncio.Event()
        self._awaiting_list.append(listed)
        if self._interruption is not None and not self._interruption.expired():
            self._interruption.reschedule(asyncio.get_running_loop().time())
        await listed.wait()

    async def _rest(self) -> None:
        """Back off. A kind that is not served is asked for so rarely that `catch_up` must cut the wait short."""
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as interruption:
                self._interruption = None if self.served else interruption
                await asyncio.sleep(self._pause)
        self._interruption = None

    async def _prepare(self) -> None:
        """Bring the cache to a position from which a watch can go on."""
        self._must_list = self._must_list or bool(self._awaiting_list) or await self._history_was_rewound()
        while self._must_list or self._awaiting_list:
            waiting = len(self._awaiting_list)  # whoever asks after this point needs a later list
            await self._list()
            if not self.served:
                log.info("%s (%s) is served now", self._resource.kind, self._resource.api_version)
            self._must_list, self.served = False, True
            self._announce_list(waiting)

    def _announce_list(self, waiting: int) -> None:
        self.synced.set()
        for listed in self._awaiting_list[:waiting]:
            listed.set()
        del self._awaiting_list[:waiting]

    async def _means_not_served(self, error: KubeError) -> bool:
        """RBAC answers before the path is looked up, and nobody has rights to a kind that was never installed."""
        if isinstance(error, Forbidden):
            try:
                await self._client.discover(self._resource.group, self._resource.version, self._resource.kind)
            except KubeError as answer:
                error = answer
        return isinstance(error, NotFound)

    def _do_without(self) -> None:
        if self.served:
            log.info(
                "%s (%s) is not served, and is skipped until it is", self._resource.kind, self._resource.api_version
            )
        self.served, self.problem = False, None
        for _ in self._cache.merge_list({}, self._cache.position):
            pass  # its objects went with its CRD, whether or not the watch lived to say so
        self._announce_list(len(self._awaiting_list))

    async def _history_was_rewound(self) -> bool:
        """After etcd is restored from a backup, a watch from our position would not fail but stay silent."""
        request = requests.collection(self._resource, self._selectors.get("namespace", ""), limit="1")
        page = decoding.page(await self._client.read(request))
        return decoding.version(page.metadata.resource_version) < self._cache.position

    async def _list(self) -> None:
        items: dict[str, Packed[T] | Unreadable] = {}
        self._cache.list_started()
        try:
            async for page in self._client.pages(requests.collection(self._resource, **self._selectors)):
                version = decoding.version(page.metadata.resource_version)
                for count, data in enumerate(page.items or (), 1):
                    item = decoding.read(bytes(data), self._decoder)  # a copy, or a Raw field would pin the page
                    items[item.metadata.key] = self._cache.listed(item)
                    await give_way(count)
        except BaseException:
            self._cache.list_failed()
            raise
        await self._merge(items, version)

    async def _merge(self, items: dict[str, Packed[T] | Unreadable], version: int) -> None:
        for count, _ in enumerate(self._cache.merge_list(items, version), 1):
            await give_way(count)

    async def _watch_until_interrupted(self) -> None:
        recovery = asyncio.get_running_loop().call_later(HEALTHY_AFTER, self._recovered)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as self._interruption:
                    await self._watch()
        finally:
            self._interruption = None
            recovery.cancel()

    def _recovered(self) -> None:
        self._pause, self.problem = 0.0, None
        self._problems.clear()

    async def _watch(self) -> None:
        request = requests.collection(
            self._resource,
            watch="true",
            resourceVersion=str(self._cache.position),
            allowWatchBookmarks="true",
            timeoutSeconds=str(WATCH_SECONDS),
            **self._selectors,
        )
        count = 0
        async with aclosing(self._client.watch(request)) as lines:
            async for line in lines:
                self._handle(decoding.event(line))
                count += 1
                await give_way(count)

    def _handle(self, event: decoding.Event) -> None:
        if event.type == "ERROR":
            raise decoding.decode(event.object, Status).error(f"a watch of {self._resource.plural}")
        if event.type == "BOOKMARK":
            self._cache.advance(decoding.version(decoding.identity(event.object).resource_version))
        elif event.type == "DELETED":
            self._cache.watched_deletion(decoding.read(event.object, self._decoder).metadata)
        else:
            self._cache.watched(decoding.read(event.object, self._decoder))


async def give_way(count: int) -> None:
    if count % BATCH == 0:
        await asyncio.sleep(0)
