"""What one change of a Workload adds to the counters and histograms. Pure."""

from collections.abc import Iterator
from typing import NamedTuple

from pykueue.api import conditions, metrics, state
from pykueue.api.conditions import Condition
from pykueue.api.metrics import Metric
from pykueue.api.workload import Workload


class Milestone(NamedTuple):
    metric: Metric
    value: float = 1.0
    labels: tuple[str, ...] = ()
    """Those between the ClusterQueue and the priority class."""


def milestones(old: Workload, new: Workload, now: float) -> Iterator[Milestone]:
    before, after = _holding(old), _holding(new)
    reached = after.keys() - before.keys()
    if state.QUOTA_RESERVED in reached:
        yield Milestone(metrics.RESERVATIONS)
        yield Milestone(metrics.RESERVATION_WAIT, now - _queued_at(new))
    if state.ADMITTED in reached:
        yield Milestone(metrics.ADMISSIONS)
        yield Milestone(metrics.ADMISSION_WAIT, now - _queued_at(new))
        if reserved := before.get(state.QUOTA_RESERVED):
            yield Milestone(metrics.CHECKS_WAIT, _since(reserved, now))
    admitted = after.get(state.ADMITTED)
    if state.PODS_READY in reached and admitted and after[state.PODS_READY].reason != "Recovered":
        yield Milestone(metrics.READY_WAIT, now - _queued_at(new))
        yield Milestone(metrics.START_WAIT, _since(admitted, now))
    if old.status.admission is not None:
        yield from _evictions(old, new, now)
    if state.FINISHED in reached:
        yield from _finish(new, admitted, now)


def _evictions(old: Workload, new: Workload, now: float) -> Iterator[Milestone]:
    if old.status.scheduling_stats != new.status.scheduling_stats:
        earlier = _eviction_counts(old)
        for cause, count in _eviction_counts(new).items():
            if count > earlier.get(cause, 0):
                yield Milestone(metrics.EVICTIONS, labels=cause)
                if cause not in earlier:
                    yield Milestone(metrics.FIRST_EVICTIONS, labels=cause)
                if ready := state.holds(old, state.PODS_READY):
                    yield Milestone(metrics.READY_TO_EVICTED, _since(ready, now), cause)
    if new.status.admission is None and (evicted := state.holds(new, state.EVICTED)):
        reason = evicted.reason.partition("DueTo")[0]
        yield Milestone(metrics.EVICTION_LATENCY, _since(evicted, now), (reason,))


def _finish(workload: Workload, admitted: Condition | None, now: float) -> Iterator[Milestone]:
    yield Milestone(metrics.FINISHES)
    if admitted:
        past = workload.status.accumulated_past_execution_time_seconds or 0
        yield Milestone(metrics.EXECUTION_TIME, past + _since(admitted, now))
    if (finished := state.holds(workload, state.FINISHED)) and finished.reason == "WorkloadSliceReplaced":
        yield Milestone(metrics.REPLACED_SLICES)


def _holding(workload: Workload) -> dict[str, Condition]:
    return {each.type: each for each in workload.status.conditions if each.status == "True"}


def _eviction_counts(workload: Workload) -> dict[tuple[str, str], int]:
    stats = workload.status.scheduling_stats
    return {(each.reason, each.underlying_cause): each.count for each in (stats.evictions if stats else ())}


def _queued_at(workload: Workload) -> float:
    requeued = conditions.find(workload.status.conditions, state.REQUEUED)
    since = requeued.last_transition_time if requeued else workload.metadata.creation_timestamp
    return since.timestamp() if since else 0.0


def _since(condition: Condition, now: float) -> float:
    return now - condition.last_transition_time.timestamp()
