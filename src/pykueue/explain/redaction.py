"""Other Workloads, as far as the caller may see them. Every name of one in an explanation comes from here."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from pykueue.api import conditions, keys, state
from pykueue.api.explanation import Eviction, Peer, Subject
from pykueue.api.quantity import MAX_AMOUNT, format_amount
from pykueue.api.workload import Workload
from pykueue.kube import Store
from pykueue.queueing.messages import GROUNDS
from pykueue.scheduler import FlavorResource, Pending, Reserved

MAX_PEERS = 5
_PREEMPTOR = re.compile(r"\(UID: ([-0-9a-f]+)")  # in our message and in Kueue's


def job_of(workload: Workload) -> Subject:
    """The object that its owner knows and edits."""
    meta = workload.metadata
    parents = (each for each in meta.owner_references if each.name == meta.annotations.get(keys.JOB_OWNER_NAME))
    owner = meta.controller or next(parents, None)
    kind, name = (owner.kind, owner.name) if owner else ("Workload", meta.name)
    return Subject(kind, name, meta.namespace)


def amount(resource: str, value: int) -> str:
    return format_amount(resource, max(0, min(value, MAX_AMOUNT)))


@dataclass(frozen=True, slots=True)
class Viewer:
    workloads: Store[Workload]
    namespace: str
    sees_all: bool

    def sees(self, key: str) -> bool:
        return self.sees_all or key.partition("/")[0] == self.namespace

    def peer(self, record: Pending | Reserved, short: Collection[FlavorResource] = ()) -> Peer:
        held: Counter[str] = Counter()
        for pair, value in record.usage.items() if isinstance(record, Reserved) else ():
            held[pair.resource] += value * (pair in short)
        usage = {resource: amount(resource, value) for resource, value in held.items() if value}
        workload = self.workloads.get(record.key) if self.sees(record.key) else None
        if workload is None:
            return Peer(priority=record.priority, usage=usage)
        return Peer(job_of(workload), record.cluster_queue, record.priority, usage)

    def name(self, record: Pending | Reserved) -> str:
        return self.peer(record).title(self.namespace)

    def eviction(self, workload: Workload) -> Eviction | None:
        evicted = conditions.find(workload.status.conditions, state.EVICTED)
        if evicted is None:
            return None
        counts = workload.status.scheduling_stats.evictions if workload.status.scheduling_stats else ()
        count, text = sum(each.count for each in counts) or 1, evicted.message.removeprefix("Previously: ")
        reason, time = (evicted.reason, evicted.last_transition_time) if evicted.status == "True" else ("", None)
        if (preemptor := _PREEMPTOR.search(text)) is None:
            return Eviction(reason, text, time, None, count)
        by = self._by_uid(preemptor[1])
        preempted = state.holds(workload, state.PREEMPTED)
        ground = next((words for name, words in GROUNDS.items() if words in text or _is(preempted, name)), "")
        who = by.title(self.namespace) if by else "a Workload that is gone"
        return Eviction("Preempted", ", ".join(filter(None, [f"It made way for {who}", ground])), time, by, count)

    def _by_uid(self, uid: str) -> Peer | None:
        found = next((each for each in self.workloads.values() if each.metadata.uid == uid), None)
        if found is None:
            return None
        priority, admission = found.spec.priority or 0, found.status.admission
        if not self.sees(found.metadata.key):
            return Peer(priority=priority)
        return Peer(job_of(found), admission.cluster_queue if admission else "", priority)


def _is(condition: conditions.Condition | None, reason: str) -> bool:
    return condition is not None and condition.reason == reason
