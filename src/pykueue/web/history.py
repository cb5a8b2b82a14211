"""A Workload's history, from its Events and, since those expire within hours, its conditions. Pure."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from pykueue.api import state
from pykueue.api.meta import Json
from pykueue.api.workload import Workload
from pykueue.queueing.messages import name_preemptor

MAX_ENTRIES = 50

# In the order in which they happen, since timestamps cannot tell within a second.
_MILESTONES = (state.EVICTED, state.QUOTA_RESERVED, state.ADMITTED, state.PODS_READY, state.FINISHED)
_ROUTINE = ("SuccessfulCreate", "SuccessfulDelete", "Suspended", "Resumed", "Completed")  # the Job controller's echoes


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
        message = name_preemptor(entry.message, names)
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
