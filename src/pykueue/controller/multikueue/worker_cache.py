"""One connection to a worker, with caches of what we have put there. A kind that fails there fails alone."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from pykueue.api import keys
from pykueue.api.meta import Resource, Untyped
from pykueue.api.workload import Workload
from pykueue.clusters.access import REJOIN, missing_crd, missing_rights
from pykueue.controller.caches import follow
from pykueue.jobs import Job, JobKind, remote
from pykueue.kube import Client, Index, Store
from pykueue.multikueue.dispatch_state import Site

Remote = TypeVar("Remote", Workload, Untyped)

SETTLING_SECONDS = 10.0
"""How long the first look at one kind may hold up the others."""
RECHECK_DENIED = 5.0
RECHECK_ALLOWED = 300.0


class Refusal(NamedTuple):
    why: str
    pause: float
    until: float


@dataclass(slots=True)
class _Twins:
    store: Store[Untyped]
    by_workload: Index[Untyped]
    looked_at: asyncio.Event
    denial: str = ""


class Link:
    def __init__(self, name: str, client: Client, origin: str, kinds: Mapping[JobKind, object]) -> None:
        """`kinds` may grow."""
        self.name, self.client, self.origin, self._kinds = name, client, origin, kinds
        self._selector = f"{keys.MULTIKUEUE_ORIGIN}={origin}"
        self.copies = Store.typed(client, Workload, label_selector=self._selector)
        self._twins: dict[JobKind, _Twins] = {}
        self.refusals: dict[str, Refusal] = {}
        self._on_change: Callable[[str], None] = lambda key: None

    async def open(self, tasks: asyncio.TaskGroup) -> None:
        """Start the watches in `tasks`, and return once the caches can be relied on."""
        tasks.create_task(self.copies.run())
        self.watch_new_kinds(tasks)
        await self.copies.synced.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(SETTLING_SECONDS):
                for twins in list(self._twins.values()):
                    await twins.looked_at.wait()

    def watch_new_kinds(self, tasks: asyncio.TaskGroup) -> None:
        for kind in self._kinds:
            if kind.dispatchable and kind not in self._twins:
                tasks.create_task(self._watch(kind, self._add(kind)))

    def follow(self, on_change: Callable[[str], None]) -> None:
        """Call it with the key of each Workload of which the worker holds something, now and at each change."""
        self._on_change = on_change
        follow(self.copies, lambda copy: on_change(copy.metadata.key))
        for kind, twins in self._twins.items():
            for twin in twins.store.values():
                self._twin_changed(kind, twin)

    def site(self, key: str, kind: JobKind | None) -> Site:
        refusal = self.refusals.get(key)
        return Site(
            self.name,
            trouble=self.trouble_with(kind) if kind else "",
            refusal=refusal.why if refusal else "",
            copy=self.ours(self.copies.get(key)),
            twins=tuple(twin.metadata for _, twin in self.twins_of(key)),
        )

    def ours(self, obj: Remote | None) -> Remote | None:
        """A write that collides with another's object brings that into the cache, in spite of the selector."""
        return obj if obj is not None and obj.metadata.labels.get(keys.MULTIKUEUE_ORIGIN) == self.origin else None

    def store(self, kind: JobKind) -> Store[Untyped]:
        return self._twins[kind].store

    def twins_of(self, key: str) -> Iterator[tuple[JobKind, Untyped]]:
        return ((kind, twin) for kind, twins in self._twins.items() for twin in twins.by_workload[key])

    def trouble_with(self, kind: JobKind) -> str:
        twins, resource = self._twins.get(kind), kind.resource
        if twins is not None and twins.denial:
            flag = f" with --kind {resource.kind}.{resource.version}.{resource.group}" * remote.is_external(kind)
            return f"{twins.denial}; {REJOIN}{flag}"
        if twins is None or not twins.store.synced.is_set():
            return f"its {resource.plural} have not been listed yet"
        return "" if twins.store.served else f"{missing_crd(resource)}; install its operator there"

    def _add(self, kind: JobKind) -> _Twins:
        store = Store.untyped(self.client, kind.resource, label_selector=self._selector, optional=True)
        twins = self._twins[kind] = _Twins(store, store.index(lambda twin: self._sent_for(kind, twin)), asyncio.Event())
        follow(store, lambda twin: self._twin_changed(kind, twin))
        return twins

    async def _watch(self, kind: JobKind, twins: _Twins) -> None:
        async with asyncio.TaskGroup() as tasks:
            watching = None
            while True:
                twins.denial = await missing_rights(self.client, kind.resource, ("list", "watch"))
                if not twins.denial and watching is None:
                    watching = tasks.create_task(twins.store.run())
                    await twins.store.synced.wait()
                twins.looked_at.set()
                await asyncio.sleep(RECHECK_DENIED if twins.denial else RECHECK_ALLOWED)

    def _twin_changed(self, kind: JobKind, twin: Untyped) -> None:
        for key in self._sent_for(kind, twin):
            self._on_change(key)

    def _sent_for(self, kind: JobKind, twin: Untyped) -> Iterator[str]:
        """What an operator makes of a twin may inherit its labels, but has an owner."""
        if self.ours(twin) and not twin.metadata.controller and (name := remote.workload_name(view(kind, twin))):
            yield f"{twin.metadata.namespace}/{name}"


def view(kind: JobKind, twin: Untyped) -> Job:
    return kind.view(twin, _nothing_related)


def _nothing_related(resource: Resource, key: str) -> None:
    return None
