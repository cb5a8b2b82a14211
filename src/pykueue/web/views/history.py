"""A Workload's history, from its conditions and from the Events of it and its job."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from pykueue.api import keys, state
from pykueue.api.meta import Json
from pykueue.api.workload import Workload
from pykueue.queueing.messages import last_eviction, read_preemption, with_names

MAX_ENTRIES = 50

# In the order in which they happen, since timestamps cannot tell within a second.
_MILESTONES = (state.QUOTA_RESERVED, state.ADMITTED, state.PODS_READY, state.FINISHED)
_ROUTINE = ("SuccessfulCreate", "SuccessfulDelete", "Suspended", "Resumed", "Completed")  # the Job controller's echoes
_UID = re.compile(r"\(UID: ([^,)]+)")
_UNKNOWN = "a job that is gone, or of another namespace"


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    time: datetime
    reason: str
    message: str = ""
    warning: bool = False
    count: int = 1


def history(workload: Workload, events: Iterable[Json], name_of: Callable[[str], str]) -> list[HistoryEntry]:
    """The entries, latest first. A condition and Events with the same time and message make one.

    Messages give other Workloads by UID. `name_of` turns that into what the viewer may know, or "".
    """
    from_events = [_from_event(event) for event in events if event.get("reason") not in _ROUTINE]
    evictions = {each.message for each in from_events}
    entries: dict[tuple[datetime, str], HistoryEntry] = {}
    for entry in (*_from_conditions(workload, evictions), *from_events):
        entry = _in_plain_words(entry, name_of)
        entries.setdefault((entry.time, entry.message or entry.reason), entry)
    return sorted(entries.values(), key=lambda entry: entry.time)[::-1][:MAX_ENTRIES]


def _in_plain_words(entry: HistoryEntry, name_of: Callable[[str], str]) -> HistoryEntry:
    if entry.reason == "PreemptedWorkload" and (victim := _UID.search(entry.message)):
        return replace(entry, reason="Preempted another", message=f"It preempted {name_of(victim[1]) or _UNKNOWN}")
    if by := read_preemption(entry.message):
        reason = "Stopped" if entry.reason == "Stopped" else "Preempted"
        return replace(entry, reason=reason, message=by.sentence(name_of(by.uid) or by.name or _UNKNOWN), warning=True)
    if entry.reason.startswith("EvictedDueTo"):
        return replace(entry, reason="Evicted", warning=True)
    return replace(entry, message=with_names(entry.message, lambda uid: name_of(uid) or _UNKNOWN))


def _from_conditions(workload: Workload, told_by_events: set[str]) -> Iterator[HistoryEntry]:
    if created := workload.metadata.creation_timestamp:
        yield HistoryEntry(created, "Submitted", _submission(workload))
    last, requeued = last_eviction(workload), state.holds(workload, state.REQUEUED)
    if last and last.message not in told_by_events:
        if last.time:
            yield HistoryEntry(last.time, state.EVICTED, last.message, warning=True)
        elif requeued:
            message = f"{requeued.message}. Before that: {last.message}"
            yield HistoryEntry(requeued.last_transition_time, state.REQUEUED, message)
    for milestone in _MILESTONES:
        if condition := state.holds(workload, milestone):
            warning = condition.reason == "Failed"
            yield HistoryEntry(condition.last_transition_time, milestone, condition.message, warning)


def _submission(workload: Workload) -> str:
    meta, queue = workload.metadata, workload.spec.queue_name
    if (first := meta.annotations.get(keys.FIRST_QUEUE, queue)) != queue:
        return f"To {f'LocalQueue {first}' if first else 'no LocalQueue'}, and later moved to {queue}"
    moves_are_noted = keys.GUARDED in meta.annotations  # on the Workloads that pykueue makes
    return f"To LocalQueue {queue}" if queue and (moves_are_noted or meta.generation <= 1) else ""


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
