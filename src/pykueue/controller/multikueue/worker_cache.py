"""The caches of what the manager has created on one worker."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from pykueue.api import keys
from pykueue.api.meta import Untyped
from pykueue.api.workload import Workload
from pykueue.clusters.credentials import REJOIN, missing_crd, missing_rights
from pykueue.controller.caches import follow
from pykueue.controller.signals import Signal
from pykueue.jobs import Job, JobKind, remote
from pykueue.jobs.pods.pod import TERMINATION_TARGET, Pod
from pykueue.kube import Client, Index, Store
from pykueue.multikueue.dispatch_state import WorkerView
from pykueue.multikueue.ownership import Manager, was_sent

SETTLING_SECONDS = 10.0
"""How long the first look at one kind may hold up the others."""
RECHECK_DENIED = 5.0
RECHECK_ALLOWED = 300.0


class Refusal(NamedTuple):
    """A worker's refusal of one Workload, and the back-off until the next offer."""

    why: str
    pause: float
    until: float


@dataclass(slots=True)
class _KindCache:
    store: Store[Untyped]
    by_workload: Index[Untyped]
    checked: asyncio.Event
    denial: str = ""


class WorkerCache:
    """The copies and remote jobs on one worker, and the worker's refusals, for as long as one connection lasts.

    Each kind of job has its own watch, so a kind that fails there fails alone.
    """

    def __init__(
        self,
        name: str,
        client: Client,
        manager: Manager,
        kinds: Mapping[JobKind, object],
        original_of: Callable[[str], Workload | None],
    ) -> None:
        """`kinds` grows as external frameworks are discovered. `original_of` looks a key up on the manager."""
        self.name, self.client, self.manager, self._kinds, self._original_of = name, client, manager, kinds, original_of
        self._selector = f"{keys.MULTIKUEUE_ORIGIN}={manager.origin}"
        self.copies = Store.typed(client, Workload, label_selector=self._selector)
        self._without_id = self.copies.index(lambda copy: () if keys.MANAGER_ID in copy.metadata.labels else [""])
        self._by_kind: dict[JobKind, _KindCache] = {}
        self.refusals: dict[str, Refusal] = {}
        self.changed = Signal[str]()
        """Carries the key of a Workload whose copy or remote job changed."""
        follow(self.copies, lambda copy: self.changed.emit(copy.metadata.key))

    async def open(self, tasks: asyncio.TaskGroup) -> None:
        """Start the watches in `tasks`, and return once the caches can be relied on."""
        tasks.create_task(self.copies.run())
        self.watch_new_kinds(tasks)
        await self.copies.synced.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(SETTLING_SECONDS):
                for cached in list(self._by_kind.values()):
                    await cached.checked.wait()

    def watch_new_kinds(self, tasks: asyncio.TaskGroup) -> None:
        for kind in self._kinds:
            if kind.dispatchable and kind not in self._by_kind:
                tasks.create_task(self._watch(kind, self._add(kind)))

    def workload_keys(self) -> Iterator[str]:
        """The keys of the Workloads whose copy or job the worker holds."""
        yield from (copy.metadata.key for copy in self.copies.values())
        for kind, cached in self._by_kind.items():
            for job in cached.store.values():
                yield from self._sent_for(kind, job)

    def revisit_all(self) -> None:
        for key in self.workload_keys():
            self.changed.emit(key)

    def revisit_job(self, kind: JobKind, key: str) -> None:
        if kind in self._by_kind and (job := self.store(kind).get(key)):
            self._job_changed(kind, job)

    def view_of(self, key: str, kind: JobKind | None, replaces: str = "") -> WorkerView:
        refusal, sent = self.refusals.get(key), list(self.jobs_of(key))
        pods = (view(kind, job) for kind, job in sent if kind.bare_pods)
        evicted = (pod.metadata.name for pod in pods if isinstance(pod, Pod) and pod.is_true(TERMINATION_TARGET))
        return WorkerView(
            self.name,
            problem=self.problem_with(kind) if kind else "",
            refusal=refusal.why if refusal else "",
            copy=self.copy(key),
            remote_jobs=tuple(job.metadata for _, job in sent),
            runs_older_slice=any(not job.metadata.deleting for _, job in self.jobs_of(replaces)),
            evicted_pod=min(evicted, default=""),
        )

    def copy(self, key: str) -> Workload | None:
        """The copy, if it is ours. The stores also hold other managers' objects, and any that a write collided with."""
        if (copy := self.copies.get(key)) is None or not self.manager.may_have_made(copy.metadata):
            return None
        return copy if self.manager.made(copy.metadata) or was_sent(self._original_of(key), self.name, copy) else None

    def job(self, kind: JobKind, key: str) -> Untyped | None:
        """The remote job, if it is ours."""
        job = self.store(kind).get(key)
        return job if job is not None and self.is_ours(kind, job) else None

    def is_ours(self, kind: JobKind, job: Untyped) -> bool:
        """Whether the job has our ID. One without any, which we may have no right to patch, goes by its copy."""
        return self.manager.made(job.metadata) or any(
            self.copy(key) if self.copies.get(key) else was_sent(self._original_of(key), self.name, None)
            for key in self._sent_for(kind, job)
        )

    def unrecognised(self) -> list[str]:
        """The keys of the copies that have our origin and no ID, and stand for none of our Workloads."""
        return [copy.metadata.key for copy in self._without_id[""] if self.copy(copy.metadata.key) is None]

    def store(self, kind: JobKind) -> Store[Untyped]:
        return self._by_kind[kind].store

    def jobs_of(self, key: str) -> Iterator[tuple[JobKind, Untyped]]:
        for kind, cached in self._by_kind.items():
            yield from ((kind, job) for job in cached.by_workload[key] if self.is_ours(kind, job))

    def problem_with(self, kind: JobKind) -> str:
        cached, resource = self._by_kind.get(kind), kind.resource
        if cached is not None and cached.denial:
            flag = f" with --kind {resource.kind}.{resource.version}.{resource.group}" * remote.is_external(kind)
            return f"{cached.denial}; {REJOIN}{flag}"
        if cached is None or not cached.store.synced.is_set():
            return f"its {resource.plural} have not been listed yet"
        return "" if cached.store.served else f"{missing_crd(resource)}; install its operator there"

    def _add(self, kind: JobKind) -> _KindCache:
        store = Store.untyped(self.client, kind.resource, label_selector=self._selector, optional=True)
        by_workload = store.index(partial(self._sent_for, kind), whole=True)
        cached = self._by_kind[kind] = _KindCache(store, by_workload, asyncio.Event())
        follow(store, partial(self._job_changed, kind))
        return cached

    async def _watch(self, kind: JobKind, cached: _KindCache) -> None:
        async with asyncio.TaskGroup() as tasks:
            watching = None
            while True:
                cached.denial = await missing_rights(self.client, kind.resource, ("list", "watch"))
                if not cached.denial and watching is None:
                    watching = tasks.create_task(cached.store.run())
                    await cached.store.synced.wait()
                cached.checked.set()
                await asyncio.sleep(RECHECK_DENIED if cached.denial else RECHECK_ALLOWED)

    def _job_changed(self, kind: JobKind, job: Untyped) -> None:
        for key in self._sent_for(kind, job):
            self.changed.emit(key)

    def _sent_for(self, kind: JobKind, job: Untyped) -> Iterator[str]:
        """The key of a remote job's Workload. The job's children may inherit its labels, but have an owner."""
        meta = job.metadata
        if self.manager.may_have_made(meta) and not meta.controller and (name := remote.workload_name(view(kind, job))):
            yield f"{meta.namespace}/{name}"


def view(kind: JobKind, job: Untyped) -> Job:
    return kind.read(job, lambda resource, key: None)
