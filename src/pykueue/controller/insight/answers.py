"""The questions that can be asked.

The scheduler is read in one go between its cycles. The plays that follow are on private copies, in a thread, one
question at a time.
"""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager

from msgspec.structs import replace

from pykueue.api import visibility
from pykueue.api.config import Configuration
from pykueue.api.explanation import Check, Explanation, FlavorFit, Need, Remedy, Subject, plural_of
from pykueue.api.meta import Json, ObjectMeta, OwnerReference
from pykueue.api.queues import LocalQueue
from pykueue.api.visibility import PendingWorkload, PendingWorkloadsSummary
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches
from pykueue.controller.clock import Clock, as_datetime
from pykueue.controller.insight.advice import counted
from pykueue.controller.insight.edits import JobEditor
from pykueue.controller.insight.finding import Finder, NotQueued, not_found, refused
from pykueue.controller.insight.peers import Viewer, amount, job_of
from pykueue.controller.insight.standing import Standing
from pykueue.controller.insight.waiting import MAX_PEERS, Case, placed_in_line
from pykueue.controller.scheduling import Scheduling
from pykueue.jobs import JobKind
from pykueue.jobs.templates import dig
from pykueue.kube import Client
from pykueue.scheduler import Pair, Running, Waiting
from pykueue.scheduler.estimates import estimate
from pykueue.scheduler.explain.order import in_order
from pykueue.scheduler.explain.stage import Stage, attempt_now

MAX_OTHER_QUEUES = 2
MOST_FORECAST_STEPS = 5000
"""Enough for several hundred jobs ahead, in a fraction of a second."""


class Insight:
    """Raises `NotFound` and `Invalid`. Without `sees_all`, an answer names nothing of other namespaces."""

    def __init__(
        self,
        client: Client,
        caches: Caches,
        scheduling: Scheduling,
        config: Configuration,
        kinds: Sequence[JobKind],
        clock: Clock,
        *,
        passive: bool = False,
    ) -> None:
        """`passive` says that nobody runs `scheduling`, so that it is ours to keep current."""
        self._caches, self._scheduling, self._scheduler = caches, scheduling, scheduling.scheduler
        self._kinds, self._clock, self._passive = kinds, clock, passive
        self._finder = Finder(client, caches, config, kinds, clock)
        self._standing = Standing(caches, scheduling.catalog, scheduling.demands)
        self._turn = asyncio.Lock()
        self._rested_at = 0.0

    async def catch_up(self) -> None:
        async with self._between_cycles():
            pass

    async def pending(self, subject: Subject, offset: int, limit: int) -> PendingWorkloadsSummary:
        async with self._one_at_a_time(), self._between_cycles():
            name, local = self._queues(subject)
            line = self._line(name)
        positions, items = Counter[str](), []
        wanted = range(max(offset, 0), max(offset, 0) + min(limit, visibility.MAX_LIMIT))
        for index, each in enumerate(line):
            in_local = positions[each.local_queue]
            positions[each.local_queue] += 1
            listed = in_local in wanted and each.local_queue == local.metadata.key if local else index in wanted
            if listed and (workload := self._caches.workloads.get(each.key)):
                meta, queue = _identity(workload.metadata), workload.spec.queue_name
                items.append(PendingWorkload(meta, each.priority, queue, index, in_local))
        meta = ObjectMeta(subject.name, subject.namespace, creation_timestamp=as_datetime(self._clock()))
        return PendingWorkloadsSummary(meta, tuple(items))

    async def explain(self, subject: Subject, *, sees_all: bool) -> Explanation:
        plural, viewer = plural_of(subject.kind), Viewer(self._caches.workloads, subject.namespace, sees_all)
        if plural in ("localqueues", "clusterqueues"):
            return await self._of_queue(subject, viewer)
        if plural == "workloads":
            if (workload := self._caches.workloads.get(f"{subject.namespace}/{subject.name}")) is None:
                raise not_found("Workload", subject)
            return await self._of_workload(job_of(workload), workload, viewer, exists=True)
        found = await self._finder.workloads_of(subject)
        if isinstance(found, tuple):
            answer = await self.preview(found[1], subject.namespace, sees_all=sees_all)
            return answer if answer.state == "NotQueued" else _noted(answer, "It has no Workload yet.")
        answer = await self._of_workload(job_of(found[0]), found[0], viewer, exists=True)
        return _noted(answer, f"This is one of its {len(found)} Workloads.") if len(found) > 1 else answer

    async def preview(self, manifest: Json, namespace: str, *, sees_all: bool) -> Explanation:
        if not isinstance(manifest.get("metadata", {}), dict) or not manifest.get("kind"):
            raise refused("this is not a Kubernetes object; give it an apiVersion, a kind and metadata")
        name = dig(manifest, "metadata", "name") or dig(manifest, "metadata", "generateName") or ""
        subject = Subject(str(manifest["kind"]), str(name), namespace)
        try:
            workload = await self._finder.draft(manifest, namespace)
        except NotQueued as why:
            remedies = (Remedy(why.remedy, "User"),) if why.remedy else ()
            return Explanation(subject, "NotQueued", why.reason, why.summary, remedies=remedies)
        try:
            viewer = Viewer(self._caches.workloads, namespace, sees_all)
            return await self._of_workload(subject, workload, viewer, exists=False)
        finally:
            self._scheduling.demands.forget(workload.metadata.key)

    async def _of_workload(self, subject: Subject, workload: Workload, viewer: Viewer, *, exists: bool) -> Explanation:
        async with self._one_at_a_time():
            async with self._between_cycles():
                workload = self._caches.workloads.get(workload.metadata.key) or workload
                known, case = self._read(subject, workload, viewer, JobEditor(workload, self._kinds, exists))
            return await asyncio.to_thread(case.explain, known) if case else known

    def _read(
        self, subject: Subject, workload: Workload, viewer: Viewer, editor: JobEditor
    ) -> tuple[Explanation, Case | None]:
        """All that can be said at once, and the case to go into if it is in line."""
        queue = self._scheduling.catalog.cluster_queue_name(workload)
        known = Explanation(
            subject,
            "Waiting",
            "",
            "",
            workload.metadata.name if editor.exists else "",
            workload.spec.queue_name,
            queue,
            workload.spec.priority or 0,
            eviction=viewer.eviction(workload),
            checks=tuple(Check(each.name, each.state, each.message) for each in workload.status.admission_checks),
        )
        told = self._scheduler.get(workload.metadata.key)
        if finding := self._standing.of(workload, editor):
            known = replace(known, **finding._asdict())
            if isinstance(told, Waiting):
                known = placed_in_line(known, self._line(told.cluster_queue), told, viewer)
            return known, None
        record = self._scheduling.verdicts.record(workload)
        if isinstance(told, Running) or not isinstance(record, Waiting):
            summary = f"It has been given quota in ClusterQueue {queue}"
            return replace(known, state="Starting", reason="Starting", summary=summary), None
        record, now = replace(record, dormant=False), self._clock()
        classes = {each.value: each.metadata.name for each in self._caches.workload_priorities.values()}
        others = [Stage(self._scheduler, moved, now) for moved in list(self._moved(record))[:MAX_OTHER_QUEUES]]
        stage = Stage(self._scheduler, record, now)
        forecast = estimate(self._scheduler, record, now, most_steps=MOST_FORECAST_STEPS)
        return known, Case(stage, editor, viewer, classes, others, self._unready(), forecast)

    def _moved(self, record: Waiting) -> Iterator[Waiting]:
        """As it would be in each other ClusterQueue that has room. Another LocalQueue would only evade a policy."""
        for local in self._standing.open_queues(record.key.partition("/")[0]):
            moved = replace(record, local_queue=local.metadata.key, cluster_queue=local.spec.cluster_queue)
            other = moved.cluster_queue != record.cluster_queue and not record.shape.replaces
            if other and attempt_now(self._scheduler, moved, self._clock()).fits:
                yield moved

    def _unready(self) -> list[Running]:
        if not self._scheduler.policy.block_admission:
            return []
        queues = self._scheduler.forest.queues.values()
        return [each for queue in queues for each in queue.running.values() if not each.pods_ready]

    async def _of_queue(self, subject: Subject, viewer: Viewer) -> Explanation:
        """How it stands, and why the first in line waits."""
        async with self._between_cycles():
            name, local = self._queues(subject)
            key = local.metadata.key if local else ""
            line = [each for each in self._line(name) if key in ("", each.local_queue)]
            tally, flavors = self._scheduler.tally(name, key), tuple(self._room(name))
            finding = self._standing.of_local_queue(local) if local else self._standing.of_cluster_queue(name)
        subject = replace(subject, kind="LocalQueue" if local else "ClusterQueue")
        summary = f"It has {counted(len(line), 'job')} waiting and {tally.reserving} holding quota"
        ahead = tuple(map(viewer.peer, line[:MAX_PEERS]))
        known = Explanation(
            subject, "Active", "Ready", summary, "", key.partition("/")[2], name, None, flavors, None, ahead
        )
        if finding:
            return replace(known, **finding._replace(state="Inactive")._asdict())
        first = next((each for each in line if not each.dormant), None)
        if first is None or not viewer.sees(first.key) or not (workload := self._caches.workloads.get(first.key)):
            return known
        head = await self._of_workload(subject, workload, viewer, exists=True)
        note = f"First in line is {viewer.name(first)}. {head.summary}."
        figures = {name: getattr(head, name) for name in ("holders", "holder_count", "remedies")}
        return replace(known, flavors=head.flavors or flavors, notes=(note,), **figures)

    def _room(self, name: str) -> Iterator[FlavorFit]:
        queue = self._scheduler.cluster_queue(name)
        for group in queue.spec.resource_groups if queue else ():
            for flavor in group.flavors:
                accounts = {each: queue.account(Pair(flavor.name, each)) for each in group.covered_resources if queue}
                needs = (Need(each, "0", amount(each, a.free()), amount(each, a.most)) for each, a in accounts.items())
                yield FlavorFit(flavor.name, needs=tuple(needs))

    def _queues(self, subject: Subject) -> tuple[str, LocalQueue | None]:
        """The name of the ClusterQueue, and the LocalQueue if it is one that is meant."""
        if plural_of(subject.kind) == "clusterqueues":
            if subject.name not in self._scheduling.catalog.cluster_queues:
                raise not_found("ClusterQueue", replace(subject, namespace=""))
            return subject.name, None
        if (local := self._caches.local_queues.get(f"{subject.namespace}/{subject.name}")) is None:
            raise not_found("LocalQueue", subject)
        return local.spec.cluster_queue, local

    def _line(self, name: str) -> list[Waiting]:
        queue = self._scheduler.cluster_queue(name)
        return in_order(queue, self._scheduler.history) if queue else []

    @asynccontextmanager
    async def _between_cycles(self) -> AsyncIterator[None]:
        async with self._scheduling.between_cycles:
            if self._passive:
                await self._scheduling.take_in()
            yield

    @asynccontextmanager
    async def _one_at_a_time(self) -> AsyncIterator[None]:
        """On the leader each question is followed by as long a rest, so that callers cannot starve admission."""
        async with self._turn:
            await asyncio.sleep(self._rested_at - time.monotonic())
            started = time.monotonic()
            try:
                yield
            finally:
                self._rested_at = 0.0 if self._passive else 2 * time.monotonic() - started


def _noted(explanation: Explanation, note: str) -> Explanation:
    return replace(explanation, notes=(*explanation.notes, note))


def _identity(meta: ObjectMeta) -> ObjectMeta:
    owners = tuple(OwnerReference(each.api_version, each.kind, each.name, each.uid) for each in meta.owner_references)
    return ObjectMeta(meta.name, meta.namespace, creation_timestamp=meta.creation_timestamp, owner_references=owners)
