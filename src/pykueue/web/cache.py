"""Watched copies of the queueing objects, as far as the caller may read them. Pages are answered from memory."""

import asyncio
from collections import Counter, deque
from collections.abc import Collection
from contextlib import suppress
from typing import Any, Literal, Self, TypeVar

from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Object
from pykueue.api.multikueue import MultiKueueCluster, MultiKueueConfig
from pykueue.api.policies import ClusterQueuePolicy, LocalQueuePolicy
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.api.workload import Workload
from pykueue.client.outlines import long_list
from pykueue.kube import Client, Forbidden, KubeError, NotFound, Store, requests
from pykueue.web.rows import Row, State

KINDS = (
    *(Workload, LocalQueue, ClusterQueue, Cohort, ResourceFlavor),
    *(LocalQueuePolicy, ClusterQueuePolicy, MultiKueueCluster, MultiKueueConfig),
)
SAMPLE_SECONDS = 5
SAMPLES = 180

T = TypeVar("T", bound=Object)
Reason = Literal["BadRequest", "Forbidden", "NotFound", "NotInstalled", "Loading", "Failed"]
_STATUS: dict[Reason, int] = {
    "BadRequest": 400,
    "Forbidden": 403,
    "NotFound": 404,
    "NotInstalled": 404,
    "Failed": 502,
    "Loading": 503,
}


async def widest_scope(client: Client) -> str:
    """The namespace that the caller is confined to, or "" for all. Raises if the API server cannot be asked."""
    try:
        with suppress(NotFound):
            await client.read(requests.collection(Workload.resource, limit="1"))
    except Forbidden:
        return client.namespace
    return ""


class ClusterCache:
    """The objects that pages are made from. Owns a store for each kind, a row for each Workload, and their counts."""

    def __init__(self, client: Client, namespace: str) -> None:
        self._client, self.namespace = client, namespace
        self.counts: Counter[State] = Counter()
        self.trend: deque[Counter[State]] = deque(maxlen=SAMPLES)
        self._rows: dict[str, Row] = {}
        self._stores: dict[type[Object], Store[Any]] = {
            kind: Store.typed(client, kind, namespace=namespace, optional=True) for kind in KINDS
        }
        self._stores[Workload].subscribe(self._workload_changed)

    async def run(self) -> None:
        """Watch the cluster and sample the counts, until cancelled."""
        async with asyncio.TaskGroup() as tasks:
            for kind, store in self._stores.items():
                tasks.create_task(self._watch_workloads() if kind is Workload else store.run())
            await self._stores[Workload].synced.wait()
            while True:
                self.trend.append(self.counts.copy())
                await asyncio.sleep(SAMPLE_SECONDS)

    async def _watch_workloads(self) -> None:
        store = self._stores[Workload]
        if outlines := await long_list(self._client, self.namespace):
            await store.start_from(outlines.items, outlines.metadata.resource_version)
            del outlines  # or it would keep every Workload that has since changed
        await store.run()

    @property
    def lost(self) -> str:
        """Why the cache may be out of date, or "". A kind that was never allowed is empty, and does not count."""
        for store in self._stores.values():
            if store.problem and (store.synced.is_set() or not isinstance(store.problem, Forbidden)):
                return str(store.problem)
        return ""

    def has(self, kind: type[Object]) -> bool:
        return self._stores[kind].synced.is_set() and self._stores[kind].served

    def forbids(self, kind: type[Object]) -> bool:
        return not self.has(kind) and isinstance(self._stores[kind].problem, Forbidden)

    def known(self, kind: type[T]) -> Collection[T]:
        """The objects of a kind that have been read so far, for a page that can do without them."""
        return self._stores[kind].values()

    def find(self, kind: type[T], key: str) -> T | None:
        return self._stores[kind].get(key)

    def all(self, kind: type[T]) -> list[T]:
        """The objects of a kind, by key. Like the methods below, raises `Unavailable` until the kind has been read."""
        self._require(kind)
        return sorted(self.known(kind), key=lambda each: each.metadata.key)

    def get(self, kind: type[T], key: str) -> T:
        self._require(kind)
        if (found := self.find(kind, key)) is None:
            where = (
                f" Only the namespace {self.namespace} is shown." if self.namespace and kind.resource.namespaced else ""
            )
            raise Unavailable("NotFound", f"There is no {kind.resource.kind} {key}.{where}")
        return found

    def rows(self) -> Collection[Row]:
        self._require(Workload)
        return self._rows.values()

    def row(self, key: str) -> Row:
        return self._rows[self.get(Workload, key).metadata.key]

    def _require(self, kind: type[Object]) -> None:
        store, name = self._stores[kind], kind.resource.kind
        if not store.served:
            advice = "Install pykueue there, or choose another cluster with --context. This page will notice."
            raise Unavailable("NotInstalled", f"The API server knows no {name}s. {advice}")
        if kind.resource.namespaced and self.forbids(kind):
            advice = "Start the dashboard with -n and a namespace where you may."
            raise Unavailable(
                "Forbidden", f"You may not list {name}s in {self.namespace or 'all namespaces'}. {advice}"
            )
        if not store.synced.is_set():
            raise Unavailable.of(store.problem) if store.problem else Unavailable("Loading", f"Reading the {name}s…")

    def _workload_changed(self, old: Workload | None, new: Workload | None) -> None:
        if old is not None:
            self.counts[self._rows.pop(old.metadata.key).state] -= 1
        if new is not None:
            row = self._rows[new.metadata.key] = Row.of(new)
            self.counts[row.state] += 1


class DashboardError(Exception):
    """The dashboard cannot start. The message says what to do."""


class Unavailable(Exception):
    """Data that cannot be had. The page shows `message` in its place, under a heading that it chooses by `reason`."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.status = _STATUS[reason]

    @classmethod
    def of(cls, error: KubeError) -> Self:
        if isinstance(error, Forbidden | NotFound):
            return cls("Forbidden" if isinstance(error, Forbidden) else "NotFound", error.message)
        return cls("Failed", str(error))
