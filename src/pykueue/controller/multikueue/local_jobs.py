"""Finding, in this cluster, the objects that make up a Workload's job, and writing their status."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from pykueue.api import keys
from pykueue.api.config import Configuration
from pykueue.api.meta import Json, Untyped
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches, follow, owner_key, pod_group_of
from pykueue.controller.signals import Signal
from pykueue.controller.workqueue import for_each
from pykueue.jobs import Job, JobError, JobKind, remote
from pykueue.jobs.pods.serving import type_name
from pykueue.kube import Client, KubeError, Store, merge_patch
from pykueue.kube.errors import ProblemLog

log = logging.getLogger(__name__)

DISCOVERY_PAUSE = 2.0


@dataclass(frozen=True, slots=True)
class LocalJob:
    """A Workload's job on the manager: one object, or the pods of a group. `jobs` is empty until the cache has any."""

    kind: JobKind
    store: Store[Untyped]
    jobs: tuple[Job, ...]
    unstarted: Job | None = None
    """A job of an external kind, as it was before its own controller started it on the manager."""

    @property
    def rejection(self) -> str:
        return next(filter(None, (remote.why_not_dispatchable(self.kind, job) for job in self.jobs)), "")

    @property
    def has_ended(self) -> bool:
        with suppress(JobError):
            return bool(self.jobs) and all(job.outcome for job in self.jobs)
        return False

    @property
    def is_idle(self) -> bool:
        return all(job.idle_status() is None for job in self.jobs)

    async def write_status(self, status_of: Callable[[Job], Json | None]) -> None:
        async def write(job: Job) -> None:
            status = status_of(job)
            if status is not None and (patch := merge_patch(job.body.get("status") or {}, status)):
                await self.store.patch(job.object, {"status": patch}, subresource="status")

        await for_each(self.jobs, write)


class LocalJobs:
    """The index from Workloads to their jobs on the manager. It owns the watches of external frameworks."""

    def __init__(self, client: Client, caches: Caches, config: Configuration, on_change: Callable[[str], None]) -> None:
        """`on_change` is given the key of a Workload whose job came, went or was edited."""
        self._client, self._caches, self._on_change = client, caches, on_change
        self.changed = Signal[JobKind, str]()
        """Carries the key of a job that came, went or was edited, with or without a Workload."""
        self.stores: dict[JobKind, Store[Untyped]] = {}
        self._kinds: dict[tuple[str, str], JobKind] = {}
        self._parents = {type_name(kind.resource): kind for kind in caches.jobs if kind.serving}
        self._by_job = caches.workloads.index(self._job_keys)
        pods = next((store for kind, store in caches.jobs.items() if kind.bare_pods), None)
        self._members = pods.index(pod_group_of) if pods is not None else None
        for kind, store in caches.jobs.items():
            self._add(kind, store)
        external = (each.name.split(".", 2) for each in config.multi_kueue.external_frameworks)
        self._external = {
            (group, kind): version for kind, version, group in external if (group, kind) not in self._kinds
        }

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for (group, kind), version in self._external.items():
                tasks.create_task(self._watch_external(group, version, kind))

    def find(self, workload: Workload) -> LocalJob | str | None:
        """The Workload's job, or the reason why it can have none. None for an external kind that is not watched yet."""
        if (owner := self._owner_of(workload)) is None:
            return "It has no job to send to a worker cluster; submit a job instead of a bare Workload"
        group, name, key = owner
        if (kind := self._kinds.get((group, name))) is None:
            fix = "enable it in integrations.frameworks, describe it with --job-kind, or list it in"
            unknown = f"A {name} cannot be sent to a worker cluster; {fix} multiKueue.externalFrameworks"
            return None if (group, name) in self._external else unknown
        store, controller = self.stores[kind], workload.metadata.controller
        if kind.bare_pods and controller is None and self._members is not None:
            found = [pod for pod in self._members[workload.metadata.key] if not pod.metadata.deleting]
        else:
            obj = store.get(key)
            found = [obj] if obj and (controller is None or controller.uid == obj.metadata.uid) else []
        return LocalJob(kind, store, tuple(self._caches.view(kind, obj) for obj in found))

    def original_of(self, kind: JobKind, sent: Untyped) -> Job | None:
        """The job that a remote job was sent for, unless it has been deleted."""
        obj = self.stores[kind].get(sent.metadata.key)
        exists = obj is not None and not obj.metadata.deleting and remote.stands_for(sent.metadata, obj.metadata)
        return self._caches.view(kind, obj) if obj is not None and exists else None

    def siblings(self, workload: Workload) -> list[Workload]:
        """The other slices of an elastic job, or the other groups of a LeaderWorkerSet."""
        all_of_them = (each for key in self._job_keys(workload) for each in self._by_job[key])
        return [each for each in all_of_them if each.metadata.name != workload.metadata.name]

    def _owner_of(self, workload: Workload) -> tuple[str, str, str] | None:
        """The group, kind and key of the Workload's job."""
        meta = workload.metadata
        if parent := self._parents.get(meta.annotations.get(keys.JOB_OWNER_GVK, "")):
            name = meta.annotations.get(keys.JOB_OWNER_NAME)
            return parent.resource.group, parent.resource.kind, f"{meta.namespace}/{name}"
        owner = meta.controller or next(iter(meta.owner_references), None)
        return (owner.group, owner.kind, f"{meta.namespace}/{owner.name}") if owner else None

    def _job_keys(self, workload: Workload) -> Iterator[str]:
        if owner := self._owner_of(workload):
            yield owner_key(*owner)

    def _add(self, kind: JobKind, store: Store[Untyped]) -> None:
        self.stores[kind], self._kinds[kind.resource.group, kind.resource.kind] = store, kind
        # Not at a change of status, or we would never stop contradicting an operator that writes it too.
        follow(store, partial(self._job_changed, kind), lambda obj: (obj.metadata.generation, obj.metadata.deleting))

    def _job_changed(self, kind: JobKind, obj: Untyped) -> None:
        self.changed.emit(kind, obj.metadata.key)
        for workload in self._by_job[owner_key(kind.resource.group, kind.resource.kind, obj.metadata.key)]:
            self._on_change(workload.metadata.key)
        for key in pod_group_of(obj) if kind.bare_pods else ():
            self._on_change(key)

    async def _watch_external(self, group: str, version: str, name: str) -> None:
        problems = ProblemLog(log, f"look up {name}.{version}.{group} of multiKueue.externalFrameworks")
        while True:
            try:
                resource = await self._client.discover(group, version, name)
                break
            except KubeError as error:
                problems.report(error)
                await asyncio.sleep(DISCOVERY_PAUSE)
        store = Store.untyped(self._client, resource, optional=True)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(store.run())
            await store.synced.wait()
            self._add(remote.external_kind(resource), store)
