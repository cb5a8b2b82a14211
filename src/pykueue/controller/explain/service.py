"""The questions that can be asked.

The scheduler is read in one go between its cycles. The trials that follow are on private copies, in a thread, one
question at a time.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager

from msgspec.structs import replace

from pykueue.api.clock import Clock, as_datetime
from pykueue.api.config import Configuration
from pykueue.api.explanation import Check, Explanation, Subject, plural_of
from pykueue.api.meta import Json, ObjectMeta
from pykueue.api.visibility import PendingWorkloadsSummary
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches
from pykueue.controller.explain.lookup import Finder, NotQueued, not_found, refused
from pykueue.controller.explain.queues import Queues
from pykueue.controller.loop import SchedulerLoop
from pykueue.explain.edits import JobEditor
from pykueue.explain.estimates import as_waiting, estimate
from pykueue.explain.preconditions import Findings
from pykueue.explain.redaction import Viewer, job_of
from pykueue.explain.waiting import Case, placed_in_line
from pykueue.explain.what_if import WhatIf, attempt_now
from pykueue.jobs import JobKind
from pykueue.jobs.templates import dig
from pykueue.kube import Client
from pykueue.scheduler import Pending, Reserved

MAX_OTHER_QUEUES = 2
MOST_FORECAST_STEPS = 5000
"""Enough for several hundred jobs ahead, in a fraction of a second."""


class ExplainService:
    """Raises `NotFound` and `Invalid`. Without `sees_all`, an answer names nothing of other namespaces."""

    def __init__(
        self,
        client: Client,
        caches: Caches,
        scheduling: SchedulerLoop,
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
        self._findings = Findings(scheduling.assumed.preconditions, caches.local_queues_by_namespace.__getitem__)
        self._queues = Queues(caches, self._scheduler, self._findings)
        self._turn = asyncio.Lock()
        self._rested_at = 0.0

    async def catch_up(self) -> None:
        async with self._between_cycles():
            pass

    async def pending(self, subject: Subject, offset: int, limit: int) -> PendingWorkloadsSummary:
        async with self._one_at_a_time(), self._between_cycles():
            items = tuple(self._queues.pending(subject, offset, limit))
        meta = ObjectMeta(subject.name, subject.namespace, creation_timestamp=as_datetime(self._clock()))
        return PendingWorkloadsSummary(meta, items)

    async def explain(self, subject: Subject, *, sees_all: bool) -> Explanation:
        plural, viewer = plural_of(subject.kind), Viewer(self._caches.workloads, subject.namespace, sees_all)
        if plural in ("localqueues", "clusterqueues"):
            return await self._of_queue(subject, viewer)
        if plural == "workloads":
            if (workload := self._caches.workloads.get(f"{subject.namespace}/{subject.name}")) is None:
                raise not_found("Workload", subject)
            return await self._of_workload(job_of(workload), workload, viewer, exists=True)
        try:
            found = await self._finder.workloads_of(subject)
        except NotQueued as why:
            return why.explain(subject)
        if isinstance(found, dict):
            return await self._of_manifest(found, viewer, submitted=True)
        answer = await self._of_workload(job_of(found[0]), found[0], viewer, exists=True)
        return _noted(answer, f"This is one of its {len(found)} Workloads.") if len(found) > 1 else answer

    async def preview(self, manifest: Json, namespace: str, *, sees_all: bool) -> Explanation:
        if not isinstance(manifest.get("metadata", {}), dict) or not manifest.get("kind"):
            raise refused("this is not a Kubernetes object; give it an apiVersion, a kind and metadata")
        return await self._of_manifest(manifest, Viewer(self._caches.workloads, namespace, sees_all), submitted=False)

    async def _of_manifest(self, manifest: Json, viewer: Viewer, *, submitted: bool) -> Explanation:
        name = dig(manifest, "metadata", "name") or dig(manifest, "metadata", "generateName") or ""
        subject = Subject(str(manifest["kind"]), str(name), viewer.namespace)
        try:
            workload = await self._finder.draft(manifest, viewer.namespace, submitted=submitted)
        except NotQueued as why:
            return why.explain(subject)
        try:
            answer = await self._of_workload(subject, workload, viewer, exists=False)
        finally:
            self._scheduling.requests.forget(workload.metadata.key)
        return _noted(answer, "It has no Workload yet." if submitted else "This is as if it were submitted now.")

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
        queue = self._scheduling.queues.cluster_queue_name(workload)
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
        if finding := self._findings.of(workload, editor):
            known = replace(known, **finding._asdict())
            if isinstance(told, Pending):
                known = placed_in_line(known, self._queues.line(told.cluster_queue), told, viewer)
            return known, None
        record = self._scheduling.assumed.record(workload)
        if isinstance(told, Reserved) or not isinstance(record, Pending):
            summary = f"It has been given quota in ClusterQueue {queue}"
            return replace(known, state="Starting", reason="Starting", summary=summary), None
        record, now = replace(record, ineligible=False), self._clock()
        classes = {each.value: each.metadata.name for each in self._caches.workload_priorities.values()}
        others = list(self._moved(record))[:MAX_OTHER_QUEUES]
        what_if, *elsewhere = (WhatIf(self._scheduler, each, now, self._requeue) for each in (record, *others))
        forecast = estimate(self._scheduler, record, now, most_steps=MOST_FORECAST_STEPS)
        return known, Case(what_if, editor, viewer, classes, elsewhere, self._unready(), forecast)

    def _moved(self, record: Pending) -> Iterator[Pending]:
        """As it would be in each other ClusterQueue that has room. Another LocalQueue would only evade a policy."""
        for local in self._findings.open_queues(record.key.partition("/")[0]):
            moved = replace(record, local_queue=local.metadata.key, cluster_queue=local.spec.cluster_queue)
            other = moved.cluster_queue != record.cluster_queue and not record.shape.replaces
            if other and attempt_now(self._scheduler, moved, self._clock()).fits:
                yield moved

    def _requeue(self, running: Reserved) -> Pending:
        if (workload := self._caches.workloads.get(running.key)) is None:
            return as_waiting(running)
        return self._scheduling.converter.pending(
            workload, running.cluster_queue, self._scheduling.requests.of(workload)
        )

    def _unready(self) -> list[Reserved]:
        if not self._scheduler.policy.block_admission:
            return []
        queues = self._scheduler.hierarchy.queues.values()
        return [each for queue in queues for each in queue.running.values() if not each.pods_ready]

    async def _of_queue(self, subject: Subject, viewer: Viewer) -> Explanation:
        """How it stands, and why the first in line waits."""
        async with self._one_at_a_time(), self._between_cycles():
            known, first = self._queues.explain(subject, viewer)
        if first is None or not viewer.sees(first.key) or not (workload := self._caches.workloads.get(first.key)):
            return known
        head = await self._of_workload(subject, workload, viewer, exists=True)
        note = f"First in line is {viewer.name(first)}. {head.summary}."
        known = replace(known, holders=head.holders, holder_count=head.holder_count, remedies=head.remedies)
        return _noted(replace(known, flavors=head.flavors or known.flavors), note)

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
