"""Workloads: the search, the detail page with its history, and recent activity."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Any, Literal, get_args

import msgspec

from pykueue.api import state
from pykueue.api.meta import Json, Wire
from pykueue.api.queues import LocalQueue
from pykueue.api.workload import PodSet, PodSetAssignment, Workload
from pykueue.queueing.messages import read_preemption
from pykueue.web import wording
from pykueue.web.cache import ClusterCache
from pykueue.web.rows import Row, State

Order = Literal["newest", "changed", "longest", "priority", "name"]

BRIEF_ROWS = 5
_ORDERS: dict[Order, tuple[Callable[[Row], Any], bool]] = {  # the key, and whether the greatest comes first
    "newest": (lambda row: (row.created, row.key), True),
    "changed": (lambda row: (row.since, row.key), True),
    "longest": (lambda row: (row.since, row.key), False),
    "priority": (lambda row: (-row.summary.priority, row.created, row.key), False),
    "name": (lambda row: (row.title, row.key), False),
}
MAX_ENTRIES = 50

# In the order in which they happen, since timestamps cannot tell within a second.
_MILESTONES = (state.EVICTED, state.QUOTA_RESERVED, state.ADMITTED, state.PODS_READY, state.FINISHED)
_ROUTINE = ("SuccessfulCreate", "SuccessfulDelete", "Suspended", "Resumed", "Completed")  # the Job controller's echoes


class Query(Wire, frozen=True):
    search: Annotated[str, msgspec.Meta(max_length=500)] = ""
    state: State | None = None
    namespace: str = ""
    local_queue: str = ""
    cluster_queue: str = ""
    worker: str = ""
    order: Order = "newest"
    offset: Annotated[int, msgspec.Meta(ge=0)] = 0
    page_size: Annotated[int, msgspec.Meta(ge=1, le=500)] = 50


def search(cache: ClusterCache, query: Query) -> Json:
    """One page of the matches. `counts` ignores the state asked for, to show what choosing another would give."""
    rows = _matching(cache, query)
    counts = Counter(row.state for row in rows)
    if query.state:
        rows = [row for row in rows if row.state == query.state]
    last_page = max(len(rows) - 1, 0) // query.page_size * query.page_size
    offset = query.offset if query.offset < len(rows) else last_page
    return {
        "rows": _first(cache, rows, query.order, offset + query.page_size, offset),
        "total": len(rows),
        "offset": offset,
        "pageSize": query.page_size,
        "counts": by_state(counts),
        "namespaces": sorted({row.summary.namespace for row in cache.rows()}),
    }


def activity(cache: ClusterCache) -> Json:
    rows = cache.rows()
    return {
        "latest": _first(cache, rows, "changed", BRIEF_ROWS),
        "longestWaiting": _first(cache, (row for row in rows if row.state == "Waiting"), "longest", BRIEF_ROWS),
        "pods": sum(row.summary.pods for row in rows if row.state == "Running"),
        "trend": {each: [sample[each] for sample in (*cache.trend, cache.counts)] for each in get_args(State)},
    }


def detail(cache: ClusterCache, key: str) -> Json:
    row = cache.row(key)
    spec, status = row.workload.spec, row.workload.status
    assignments = {each.name: each for each in status.admission.pod_set_assignments} if status.admission else {}
    return {
        "row": shown(cache, row),
        "version": row.workload.metadata.resource_version,
        "timeLimit": wording.duration(spec.maximum_execution_time_seconds),
        "podSets": [_pod_set(each, assignments.get(each.name, PodSetAssignment())) for each in spec.pod_sets],
        "checks": status.admission_checks,
        "nominated": status.nominated_cluster_names,
        "conditions": status.conditions,
    }


def shown(cache: ClusterCache, row: Row) -> Json:
    return row.as_json(_cluster_queue(cache, row))


def by_state(counts: Counter[State]) -> dict[State, int]:
    return {each: counts[each] for each in get_args(State)}


def _matching(cache: ClusterCache, query: Query) -> list[Row]:
    rows = list(cache.rows())
    if query.namespace:
        rows = [row for row in rows if row.summary.namespace == query.namespace]
    if query.local_queue:
        rows = [row for row in rows if row.summary.local_queue == query.local_queue]
    if query.cluster_queue:
        rows = [row for row in rows if _cluster_queue(cache, row) == query.cluster_queue]
    if query.worker:
        rows = [row for row in rows if row.summary.worker_cluster == query.worker]
    for word in set(query.search.casefold().split()):
        rows = [row for row in rows if word in row.text or word in _cluster_queue(cache, row)]
    return rows


def _first(cache: ClusterCache, rows: Iterable[Row], order: Order, count: int, skip: int = 0) -> list[Json]:
    key, greatest_first = _ORDERS[order]
    return [shown(cache, row) for row in sorted(rows, key=key, reverse=greatest_first)[skip:count]]


def _cluster_queue(cache: ClusterCache, row: Row) -> str:
    """The ClusterQueue in which a Workload holds quota, or else the one that its LocalQueue leads to."""
    if row.summary.cluster_queue:
        return row.summary.cluster_queue
    local = cache.find(LocalQueue, state.local_queue_key(row.workload))
    return local.spec.cluster_queue if local else ""


def _pod_set(pod_set: PodSet, assignment: PodSetAssignment) -> Json:
    return {
        "name": pod_set.name,
        "asked": pod_set.count,
        "count": pod_set.count if assignment.count is None else assignment.count,
        "flavors": sorted(set(assignment.flavors.values())),
    }


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    time: datetime
    reason: str
    message: str = ""
    warning: bool = False
    count: int = 1


def history(workload: Workload, events: Iterable[Json], names: Mapping[str, str]) -> list[HistoryEntry]:
    """A Workload's history, latest first. A condition and Events with the same time and message make one entry.

    A message gives only the UID of a preemptor. `names` has, by UID, those Workloads that the caller may see.
    """
    from_events = [_from_event(event) for event in events if event.get("reason") not in _ROUTINE]
    entries: dict[tuple[datetime, str], HistoryEntry] = {}
    for entry in (*_from_conditions(workload), *from_events):
        by = read_preemption(entry.message)
        message = by.sentence(names[by.uid]) if by and by.uid in names else entry.message
        entries.setdefault((entry.time, message or entry.reason), replace(entry, message=message))
    return sorted(entries.values(), key=lambda entry: entry.time)[::-1][:MAX_ENTRIES]


def _from_conditions(workload: Workload) -> Iterator[HistoryEntry]:
    if created := workload.metadata.creation_timestamp:
        yield HistoryEntry(created, "Submitted", f"To LocalQueue {workload.spec.queue_name}")
    for milestone in _MILESTONES:
        if condition := state.holds(workload, milestone):
            warning = milestone == state.EVICTED or condition.reason == "Failed"
            yield HistoryEntry(condition.last_transition_time, milestone, condition.message, warning)


def _from_event(event: Json) -> HistoryEntry:
    """The entry for an Event, whose fields depend on the API that it was written through."""
    series = event.get("series") or {}
    time = series.get("lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime")
    return HistoryEntry(
        datetime.fromisoformat(time or event["metadata"]["creationTimestamp"]).replace(microsecond=0),
        event.get("reason", ""),
        event.get("message", ""),
        warning=event.get("type") == "Warning",
        count=series.get("count") or event.get("count") or 1,
    )
