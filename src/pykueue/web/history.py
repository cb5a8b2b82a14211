"""A Workload's story. Events tell most, but expire within hours, so its conditions fill in. Pure."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from pykueue.api import state
from pykueue.api.meta import Json
from pykueue.api.workload import Workload
from pykueue.queueing.messages import name_preemptor

MOST_MOMENTS = 50

# In the order in which they happen, since timestamps cannot tell within a second.
_MILESTONES = (state.EVICTED, state.QUOTA_RESERVED, state.ADMITTED, state.PODS_READY, state.FINISHED)
_ROUTINE = ("SuccessfulCreate", "SuccessfulDelete", "Suspended", "Resumed", "Completed")  # the Job controller's echoes


@dataclass(frozen=True, slots=True)
class Moment:
    time: datetime
    reason: str
    message: str = ""
    warning: bool = False
    count: int = 1


def history(workload: Workload, events: Iterable[Json], names: Mapping[str, str]) -> list[Moment]:
    """The latest first. What a condition and several Events say in the same words is told once.

    A message gives only the UID of a preemptor. `names` has, by UID, those Workloads that the caller may see.
    """
    reported = [_reported(event) for event in events if event.get("reason") not in _ROUTINE]
    told: dict[tuple[datetime, str], Moment] = {}
    for moment in (*_recorded(workload), *reported):
        message = name_preemptor(moment.message, names)
        told.setdefault((moment.time, message or moment.reason), replace(moment, message=message))
    return sorted(told.values(), key=lambda moment: moment.time)[::-1][:MOST_MOMENTS]


def _recorded(workload: Workload) -> Iterator[Moment]:
    if created := workload.metadata.creation_timestamp:
        yield Moment(created, "Submitted", f"To LocalQueue {workload.spec.queue_name}")
    for milestone in _MILESTONES:
        if condition := state.holds(workload, milestone):
            warning = milestone == state.EVICTED or condition.reason == "Failed"
            yield Moment(condition.last_transition_time, milestone, condition.message, warning)


def _reported(event: Json) -> Moment:
    """An Event has one set of fields or another, by the API that it was written through."""
    series = event.get("series") or {}
    time = series.get("lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime")
    return Moment(
        datetime.fromisoformat(time or event["metadata"]["creationTimestamp"]).replace(microsecond=0),
        event.get("reason", ""),
        event.get("message", ""),
        warning=event.get("type") == "Warning",
        count=series.get("count") or event.get("count") or 1,
    )
