"""Watched copies of the queueing objects, read with the dashboard's credentials. Pages get them through `Visible`."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from pykueue.api.explanation import Explanation, Subject
from pykueue.api.meta import Object, Resource
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.api.usage import UsageQuery, UsageRow
from pykueue.api.workload import Workload
from pykueue.client import usage
from pykueue.client.explaining import Explainer
from pykueue.client.outlines import long_list
from pykueue.client.pulse import Pulse, Staleness
from pykueue.kube import Client, Forbidden, NotFound, Store, requests
from pykueue.web.answers import Answers, UsageQuestion
from pykueue.web.errors import Unavailable
from pykueue.web.kinds import KINDS, Node
from pykueue.web.row_index import Line, RowIndex
from pykueue.web.rows import State
from pykueue.web.unqueued import UnqueuedJobs

SAMPLE_SECONDS = 5
SAMPLES = 180

T = TypeVar("T", bound=Object)


async def widest_scope(client: Client) -> str:
    """The namespace that the caller is confined to, or "" for all. Raises if the API server cannot be asked."""
    try:
        with suppress(NotFound):
            await client.read(requests.collection(Workload.resource, limit="1"))
    except Forbidden:
        return client.namespace
    return ""


class ClusterCache:
    """The objects of all viewers. Owns a store for each kind, the rows, the trend of their counts, and answers."""

    def __init__(self, client: Client, namespace: str, explainer: Explainer) -> None:
        self._client, self.namespace = client, namespace
        self.index = RowIndex()
        self.trend: deque[dict[str, Counter[State]]] = deque(maxlen=SAMPLES)
        """Samples of the counts by scope. Under "" is their sum."""
        self.usage = Answers(self._read_usage)
        self.explanations: Answers[tuple[str, str], Explanation] = Answers(partial(_explain, explainer))
        """By a Workload's key and UID. They are made with the dashboard's rights, so only their times may be shown."""
        self._pulse, self._unqueued = Pulse(client, namespace), UnqueuedJobs(client, namespace, self.index, explainer)
        self._stores: dict[type[Object], Store[Any]] = {
            kind: Store.typed(client, kind, namespace=namespace, optional=True) for kind in KINDS
        }
        self._namespaces: dict[Resource, Counter[str]] = {}
        self._nodes_wanted, self._lines_changed = asyncio.Event(), asyncio.Event()
        self._current_at = time.monotonic()
        for kind, store in self._stores.items():
            if kind.resource.namespaced:
                store.subscribe(partial(_count_by_namespace, self._namespaces.setdefault(kind.resource, Counter())))
        self._stores[Workload].subscribe(self.index.workload_changed)
        self._stores[LocalQueue].subscribe(self._queue_changed)
        self._stores[ClusterQueue].subscribe(self._queue_changed)

    async def run(self) -> None:
        """Watch the cluster and sample the counts, until cancelled."""
        async with asyncio.TaskGroup() as tasks:
            for kind, store in self._stores.items():
                watch = {Workload: self._watch_workloads, Node: self._watch_nodes}.get(kind, store.run)
                tasks.create_task(watch())
            for task in (self._pulse.run(), self._follow_lines(), self._note_currency()):
                tasks.create_task(task)
            for answers in (self.usage, self.explanations):
                tasks.create_task(answers.run())
            await self._stores[Workload].synced.wait()
            tasks.create_task(self._unqueued.run())
            while True:
                self._sample()
                await asyncio.sleep(SAMPLE_SECONDS)

    def store(self, kind: type[T]) -> Store[T]:
        return self._stores[kind]

    def want_nodes(self) -> None:
        """Start to watch the nodes, which are many and large, and which only some viewers may see."""
        self._nodes_wanted.set()

    def namespaces(self) -> dict[Resource, Collection[str]]:
        """For each kind that the cache holds, the namespaces that have any of it."""
        held: dict[Resource, Collection[str]] = {kind.resource: () for kind in KINDS}
        return held | self._namespaces | self._unqueued.namespaces

    @property
    def stale(self) -> Staleness | None:
        if lost := self._lost():
            return Staleness(lost, int(time.monotonic() - self._current_at))
        return self._pulse.silence

    def _lost(self) -> str:
        """Why a watch is not keeping up, or "". A kind that was never allowed is empty, and does not count."""
        for kind, store in self._stores.items():
            if isinstance(store.problem, Forbidden) and store.synced.is_set():
                return f"The dashboard may no longer watch {kind.resource.kind}s"
            if store.problem and not isinstance(store.problem, Forbidden):
                return Unavailable.of(store.problem).message.rstrip(".")
        return ""

    async def _note_currency(self) -> None:
        while True:
            if not self._lost():
                self._current_at = time.monotonic() - (silence.seconds if (silence := self._pulse.silence) else 0)
            await asyncio.sleep(1)

    async def _read_usage(self, query: UsageQuestion) -> dict[str, list[UsageRow]]:
        """The rows by namespace, which is what rights go by."""
        found: dict[str, list[UsageRow]] = {}
        asked = UsageQuery(namespace=self.namespace, **query._replace(by=(*query.by, "namespace"))._asdict())
        for row in (await usage.report(self._client, asked)).items:
            found.setdefault(row.namespace or "", []).append(row)
        return found

    async def _watch_workloads(self) -> None:
        store = self._stores[Workload]
        if outlines := await long_list(self._client, self.namespace):
            await store.start_from(outlines.items, outlines.metadata.resource_version)
            del outlines  # or it would keep every Workload that has since changed
        await store.run()

    async def _watch_nodes(self) -> None:
        await self._nodes_wanted.wait()
        await self._stores[Node].run()

    def _queue_changed(self, old: LocalQueue | ClusterQueue | None, new: LocalQueue | ClusterQueue | None) -> None:
        if old is None or new is None or old.spec != new.spec:
            self._lines_changed.set()

    async def _follow_lines(self) -> None:
        while await self._lines_changed.wait():
            self._lines_changed.clear()
            queues = self.store(ClusterQueue).values()
            strict = {each.metadata.name for each in queues if each.spec.queueing_strategy == "StrictFIFO"}
            fed = {each.metadata.key: each.spec.cluster_queue for each in self.store(LocalQueue).values()}
            self.index.set_lines({key: Line(name, name in strict) for key, name in fed.items()})

    def _sample(self) -> None:
        last, sample = self.trend[-1] if self.trend else {}, {}
        for scope, counts in self.index.counts.items():
            sample[scope] = last[scope] if last.get(scope) == counts else counts.copy()
        self.trend.append(sample | {"": sum(sample.values(), Counter[State]())})


async def _explain(explainer: Explainer, workload: tuple[str, str]) -> Explanation:
    namespace, _, name = workload[0].partition("/")
    return await explainer.explain(Subject("workload", name, namespace))


def _count_by_namespace(counts: Counter[str], old: Object | None, new: Object | None) -> None:
    if old is None and new is not None:
        counts[new.metadata.namespace] += 1
    elif new is None and old is not None:
        counts[old.metadata.namespace] -= 1
        if not counts[old.metadata.namespace]:
            del counts[old.metadata.namespace]
