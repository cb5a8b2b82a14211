"""Queues as people ask about them: who waits in them, and how much room they have. Read it between cycles."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from pykueue.api import visibility
from pykueue.api.explanation import Explanation, FlavorFit, Need, Subject, plural_of
from pykueue.api.meta import ObjectMeta, OwnerReference
from pykueue.api.quantity import format_clamped
from pykueue.api.queues import LocalQueue
from pykueue.api.visibility import PendingWorkload
from pykueue.controller.caches import Caches
from pykueue.controller.explain.lookup import not_found
from pykueue.explain.order import in_order
from pykueue.explain.preconditions import Findings
from pykueue.explain.redaction import MAX_PEERS, Viewer
from pykueue.explain.remedies import counted
from pykueue.scheduler import FlavorResource, Pending, Scheduler


@dataclass(frozen=True, slots=True)
class Queues:
    caches: Caches
    scheduler: Scheduler
    findings: Findings

    def line(self, cluster_queue: str) -> list[Pending]:
        queue = self.scheduler.cluster_queue(cluster_queue)
        return in_order(queue, self.scheduler.fair_usage) if queue else []

    def pending(self, subject: Subject, offset: int, limit: int) -> Iterator[PendingWorkload]:
        """For a LocalQueue, `offset` and `limit` count only its own Workloads."""
        name, local = self._find(subject)
        wanted = range(max(offset, 0), max(offset, 0) + min(limit or visibility.DEFAULT_LIMIT, visibility.MAX_LIMIT))
        positions = Counter[str]()
        for in_cluster, each in enumerate(self.line(name)):
            in_local = positions[each.local_queue]
            positions[each.local_queue] += 1
            if local and each.local_queue != local.metadata.key:
                continue
            if (in_local if local else in_cluster) in wanted and (workload := self.caches.workloads.get(each.key)):
                meta, queue = _identity(workload.metadata), workload.spec.queue_name
                yield PendingWorkload(meta, each.priority, queue, in_cluster, in_local)

    def explain(self, subject: Subject, viewer: Viewer) -> tuple[Explanation, Pending | None]:
        """How it stands and, if it is active, who is first in line."""
        name, local = self._find(subject)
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

    def _find(self, subject: Subject) -> tuple[str, LocalQueue | None]:
        """The name of the ClusterQueue, and the LocalQueue if it is one that is meant."""
        if plural_of(subject.kind) == "clusterqueues":
            if subject.name not in self.findings.preconditions.queues.cluster_queues:
                raise not_found("ClusterQueue", subject)
            return subject.name, None
        if (local := self.caches.local_queues.get(f"{subject.namespace}/{subject.name}")) is None:
            raise not_found("LocalQueue", subject)
        return local.spec.cluster_queue, local


def _identity(meta: ObjectMeta) -> ObjectMeta:
    owners = tuple(OwnerReference(each.api_version, each.kind, each.name, each.uid) for each in meta.owner_references)
    return ObjectMeta(meta.name, meta.namespace, creation_timestamp=meta.creation_timestamp, owner_references=owners)
