"""All that an answer reads from the live scheduler, which must be between cycles."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count

from msgspec.structs import replace

from pykueue.api import state, visibility
from pykueue.api.explanation import Check, Explanation, FlavorFit, Need, Subject
from pykueue.api.meta import ObjectMeta, OwnerReference
from pykueue.api.quantity import format_clamped
from pykueue.api.queues import LocalQueue, checks_of
from pykueue.api.visibility import PendingWorkload
from pykueue.api.workload import Workload
from pykueue.explain.edits import JobEditor
from pykueue.explain.estimates import as_waiting, estimate
from pykueue.explain.moves import Moves
from pykueue.explain.preconditions import Findings
from pykueue.explain.redaction import MAX_PEERS, Viewer, Workloads
from pykueue.explain.remedies import counted
from pykueue.explain.waiting import Case, placed_in_line
from pykueue.explain.what_if import Pace, WhatIf, attempt_now
from pykueue.queueing.convert import WorkloadConverter
from pykueue.scheduler import FlavorResource, Pending, Reserved, Scheduler, WaitReason

MAX_OTHER_QUEUES = 4
MOST_FORECAST_STEPS = 5000
"""Enough for several hundred jobs ahead, in a fraction of a second."""


@dataclass(frozen=True, slots=True)
class SchedulerReader:
    """Reads queue positions and explanations from a scheduler, and takes the private copies that trials run on."""

    scheduler: Scheduler
    findings: Findings
    workloads: Workloads
    converter: WorkloadConverter
    record_of: Callable[[Workload], Pending | Reserved | None]

    def line(self, cluster_queue: str) -> list[Pending]:
        queue = self.scheduler.cluster_queue(cluster_queue)
        return queue.in_order() if queue else []

    def pending(self, name: str, local: LocalQueue | None, offset: int, limit: int) -> Iterator[PendingWorkload]:
        """A page of a queue. For a LocalQueue, `offset` and `limit` count only its own Workloads."""
        wanted = range(max(offset, 0), max(offset, 0) + min(limit or visibility.DEFAULT_LIMIT, visibility.MAX_LIMIT))
        positions = Counter[str]()
        for in_cluster, each in enumerate(self.line(name)):
            in_local = positions[each.local_queue]
            positions[each.local_queue] += 1
            if local and each.local_queue != local.metadata.key:
                continue
            if (in_local if local else in_cluster) in wanted and (workload := self.workloads.outline(each.key)):
                meta, queue = _identity(workload.metadata), workload.spec.queue_name
                yield PendingWorkload(meta, each.priority, queue, in_cluster, in_local)

    def local_positions(self, cluster_queue: str) -> Iterator[tuple[str, int]]:
        """The key of each Workload in a ClusterQueue's line, with its position in its LocalQueue."""
        counts: defaultdict[str, Iterator[int]] = defaultdict(count)
        return ((each.key, next(counts[each.local_queue])) for each in self.line(cluster_queue))

    def of_queue(
        self, name: str, local: LocalQueue | None, subject: Subject, viewer: Viewer
    ) -> tuple[Explanation, Pending | None]:
        """The state of a queue and, if it is active, the first in line."""
        key = local.metadata.key if local else ""
        line = [each for each in self.line(name) if key in ("", each.local_queue)]
        summary = (
            f"It has {counted(len(line), 'job')} waiting and {self.scheduler.counts(name, key).reserving} holding quota"
        )
        trouble = self.findings.of_queue(name, local)
        known = Explanation(
            Subject("LocalQueue" if local else "ClusterQueue", subject.name, subject.namespace),
            "Inactive" if trouble else "Active",
            trouble.reason if trouble else "Ready",
            trouble.summary if trouble else summary,
            local_queue=subject.name if local else "",
            cluster_queue=name,
            flavors=tuple(self._room(name)),
            ahead=tuple(map(viewer.peer, line[:MAX_PEERS])),
            remedies=trouble.remedies if trouble else (),
        )
        return known, None if trouble else next((each for each in line if not each.ineligible), None)

    def of_workload(
        self, subject: Subject, editor: JobEditor, viewer: Viewer, classes: Mapping[int, str], now: float, pace: Pace
    ) -> tuple[Explanation, Case | Moves | None]:
        """All that can be said of the editor's Workload at once, and what is left to trials."""
        workload = editor.workload
        queue = self.findings.preconditions.queues.cluster_queue_name(workload)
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
            user=state.submitter(workload.metadata),
            checks=tuple(Check(each.name, each.state, each.message) for each in workload.status.admission_checks),
        )
        held = self.scheduler.get(workload.metadata.key)
        if finding := self.findings.of(workload, editor):
            known = replace(known, **finding._replace(summary=viewer.with_names(finding.summary))._asdict())
            if isinstance(held, Pending):
                known = placed_in_line(known, self.line(held.cluster_queue), held, viewer)
            if finding.reason != WaitReason.LOCAL_QUEUE_NOT_FOUND:
                return known, None
            requests = self.findings.preconditions.requests_of(workload)
            return known, self._moves(self.converter.pending(workload, "", requests), editor, now, pace)
        record = self.record_of(workload)
        if isinstance(held, Reserved) or not isinstance(record, Pending):
            summary = f"It has been given quota in ClusterQueue {queue}"
            return replace(known, state="Starting", reason="Starting", summary=summary), None
        record = replace(record, ineligible=False)
        what_if = WhatIf(self.scheduler, record, now, self._requeue, pace)
        moves = self._moves(record, editor, now, pace)
        forecast = estimate(self.scheduler, record, now, most_steps=MOST_FORECAST_STEPS)
        return known, Case(what_if, editor, viewer, classes, moves, self._unready(), forecast)

    def _moves(self, record: Pending, editor: JobEditor, now: float, pace: Pace) -> Moves:
        """The most promising LocalQueues of other ClusterQueues. One of its own would only evade a policy.

        For a Workload that is in a line already, only those with room count.
        """
        workload, queues, ranked = editor.workload, self.findings.preconditions.queues, []
        for local in self.findings.open_queues(workload.metadata.namespace):
            name, renamed = local.spec.cluster_queue, replace(workload.spec, queue_name=local.metadata.name)
            if name == record.cluster_queue or record.shape.replaces or record.shape.invalid:
                continue
            moved = replace(record, local_queue=local.metadata.key, cluster_queue=name)
            is_full = not attempt_now(self.scheduler, moved, now).fits
            if not ((is_full and record.cluster_queue) or queues.refusals(replace(workload, spec=renamed))):
                is_checked = bool(checks_of(queues.cluster_queues[name].spec))
                ranked.append(((is_full, is_checked, self.scheduler.counts(name).pending), moved))
        ranked.sort(key=lambda each: each[0])
        best = (moved for _, moved in ranked[:MAX_OTHER_QUEUES])
        return Moves([WhatIf(self.scheduler, each, now, self._requeue, pace) for each in best], editor)

    def _requeue(self, running: Reserved) -> Pending:
        if (workload := self.workloads.get(running.key)) is None:
            return as_waiting(running)
        return self.converter.pending(
            workload, running.cluster_queue, self.findings.preconditions.requests_of(workload)
        )

    def _unready(self) -> list[Reserved]:
        return self.scheduler.unready() if self.scheduler.policy.block_admission else []

    def _room(self, name: str) -> Iterator[FlavorFit]:
        if (queue := self.scheduler.cluster_queue(name)) is None:
            return
        for group in queue.spec.resource_groups:
            for flavor in group.flavors:
                accounts = {each: queue.account(FlavorResource(flavor.name, each)) for each in group.covered_resources}
                needs = (
                    Need(each, "0", format_clamped(each, a.free()), format_clamped(each, a.max_available))
                    for each, a in accounts.items()
                )
                yield FlavorFit(flavor.name, needs=tuple(needs))


def _identity(meta: ObjectMeta) -> ObjectMeta:
    owners = tuple(OwnerReference(each.api_version, each.kind, each.name, each.uid) for each in meta.owner_references)
    return ObjectMeta(meta.name, meta.namespace, creation_timestamp=meta.creation_timestamp, owner_references=owners)
