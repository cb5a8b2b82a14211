"""Other Workloads, as far as the caller may see them. Every name of one in an explanation comes from here."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Protocol

from pykueue.api import keys, state
from pykueue.api.explanation import Eviction, Peer, Subject
from pykueue.api.quantity import format_clamped
from pykueue.api.reasons import PreemptionReason
from pykueue.api.workload import Workload
from pykueue.queueing.messages import last_eviction, read_preemption, with_names
from pykueue.scheduler import FlavorResource, Pending, Reserved

MAX_PEERS = 5
_GONE = "a Workload that is gone"


def job_of(workload: Workload) -> Subject:
    """The object that the owner of a Workload knows and edits: its job, or else itself."""
    meta = workload.metadata
    parents = (each for each in meta.owner_references if each.name == meta.annotations.get(keys.JOB_OWNER_NAME))
    owner = meta.controller or next(parents, None)
    kind, name = (owner.kind, owner.name) if owner else ("Workload", meta.name)
    return Subject(kind, name, meta.namespace)


class Workloads(Protocol):
    def get(self, key: str, /) -> Workload | None: ...
    def outline(self, key: str, /) -> Workload | None: ...
    def outlines(self) -> Iterable[Workload]: ...


@dataclass(frozen=True, slots=True)
class Viewer:
    """The caller of an explanation, who may see the Workloads of one namespace or of all.

    Trials use it from their thread, so it reads only outlines, which changes nothing in the cache.
    """

    workloads: Workloads
    namespace: str
    sees_all: bool

    def sees(self, key: str) -> bool:
        return self.sees_all or key.partition("/")[0] == self.namespace

    def peer(self, record: Pending | Reserved, short: Collection[FlavorResource] = ()) -> Peer:
        held: Counter[str] = Counter()
        for pair, value in record.usage.items() if isinstance(record, Reserved) else ():
            held[pair.resource] += value * (pair in short)
        usage = {resource: format_clamped(resource, value) for resource, value in held.items() if value}
        workload = self.workloads.outline(record.key) if self.sees(record.key) else None
        if workload is None:
            return Peer(priority=record.priority, usage=usage)
        return Peer(job_of(workload), record.cluster_queue, record.priority, usage)

    def name(self, record: Pending | Reserved) -> str:
        return self.peer(record).title(self.namespace)

    def overdue(self, record: Reserved) -> str:
        """The sentence that a victim has not stopped within its grace period, or "" while it is not late."""
        workload = self.workloads.outline(record.key)
        remain = state.holds(workload, state.PODS_REMAIN) if workload else None
        if remain is None or remain.reason != state.NOT_STOPPED:
            return ""
        return remain.message if self.sees(record.key) else "A job of another namespace has not stopped in time"

    def with_names(self, summary: str) -> str:
        """A summary that names the job for which this one has notice or was cut."""
        return with_names(summary, lambda uid: by.title(self.namespace) if (by := self._by_uid(uid)) else _GONE)

    def eviction(self, workload: Workload) -> Eviction | None:
        if (last := last_eviction(workload)) is None:
            return None
        counts = workload.status.scheduling_stats.evictions if workload.status.scheduling_stats else ()
        count = sum(each.count for each in counts) or 1
        if (preemptor := read_preemption(last.message)) is None:
            return Eviction(last.reason, last.message, last.time, None, count)
        by, preempted = self._by_uid(preemptor.uid), state.holds(workload, state.PREEMPTED)
        cause = next((each for each in PreemptionReason if preempted and each == preempted.reason), preemptor.reason)
        who = by.title(self.namespace) if by else preemptor.name or _GONE
        return Eviction("Preempted", preemptor._replace(reason=cause).sentence(who), last.time, by, count)

    def _by_uid(self, uid: str) -> Peer | None:
        found = next((each for each in self.workloads.outlines() if each.metadata.uid == uid), None)
        if found is None:
            return None
        priority, admission = found.spec.priority or 0, found.status.admission
        if not self.sees(found.metadata.key):
            return Peer(priority=priority)
        return Peer(job_of(found), admission.cluster_queue if admission else "", priority)
