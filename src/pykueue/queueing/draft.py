"""A Workload's next status, and the transitions that lead there."""

import math
from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from pykueue.api import conditions, state
from pykueue.api.clock import as_datetime
from pykueue.api.meta import ObjectMeta
from pykueue.api.workload import (
    Admission,
    AdmissionCheckState,
    EvictionCount,
    PreemptionGateState,
    SchedulingStats,
    Workload,
)

MAX_INT32 = 2**31 - 1
PREVIOUSLY = "Previously: "
"""Opens the message of an eviction that is over, as in Kueue."""
VARIANT_EVICTED, PARENT_EVICTED = "VariantEvicted", "ParentEvicted"
_REQUEUED_AT_ONCE = (
    "Preempted",
    "NodeFailures",
    state.EXCEEDED_QUOTA,
    state.RESERVATION,
    state.BUDGET_SPENT,
    VARIANT_EVICTED,
    PARENT_EVICTED,
)


class Notice(NamedTuple):
    """An Event to record once the status is written."""

    on: ObjectMeta
    reason: str
    message: str
    warning: bool = False


class Draft:
    """One status write in the making. It owns the edited Workload, the Events to record and the next deadline."""

    def __init__(self, seen: Workload, now: float) -> None:
        self.seen = self.workload = seen
        self.now = now
        self.notices: list[Notice] = []
        self.again_at = math.inf
        """The time at which the next timer runs out."""

    @property
    def changed(self) -> bool:
        return self.workload is not self.seen and self.workload.status != self.seen.status

    @property
    def timestamp(self) -> datetime:
        return as_datetime(self.now)

    def is_due(self, at: float) -> bool:
        if at > self.now:
            self.again_at = min(self.again_at, at)
        return at <= self.now

    def update(self, **fields: Any) -> None:
        self.workload = replace(self.workload, status=replace(self.workload.status, **fields))

    def set(self, type: str, status: bool, reason: str, message: str) -> None:
        old, generation = self.workload.status.conditions, self.workload.metadata.generation
        new = conditions.put(old, type, status, reason, message, now=self.timestamp, generation=generation)
        if new is not old:
            self.update(conditions=new)

    def unset(self, type: str) -> None:
        if conditions.find(self.workload.status.conditions, type):
            self.update(conditions=conditions.without(self.workload.status.conditions, type))

    def notify(self, reason: str, message: str, *, warning: bool = False) -> None:
        self.notices.append(Notice(self.workload.metadata, reason, message, warning))

    def reserve(self, admission: Admission, default_time_limit: int | None = None) -> None:
        self.update(admission=admission, resource_requests=())
        self.set(
            state.QUOTA_RESERVED, True, "QuotaReserved", f"It holds quota in ClusterQueue {admission.cluster_queue}"
        )
        self.unset(state.EXCEEDS_QUOTA)
        if default_time_limit is not None:
            self.set(state.TIME_LIMIT, True, "LocalQueuePolicy", state.time_limit_message(default_time_limit))
        for type in (state.EVICTED, state.PREEMPTED):
            if before := state.holds(self.workload, type):
                self.set(type, False, "QuotaReserved", PREVIOUSLY + before.message)

    def unreserve(self, reason: str, message: str) -> None:
        self.update(admission=None)
        self.unset(state.TIME_LIMIT)
        self.unset(state.PREEMPTION_NOTICE)
        self.unset(state.SHRUNK)
        self.unset(state.PODS_REMAIN)
        self.set(state.QUOTA_RESERVED, False, reason, message)
        self.deny_admitted("NoReservation", "It holds no quota")

    def take_over(self, replaced: Workload) -> None:
        """Carry the time that a job has run, its default limit and any notice from the slice that this one replaces."""
        past = replaced.status.accumulated_past_execution_time_seconds
        if (past or 0) > (self.workload.status.accumulated_past_execution_time_seconds or 0):
            self.update(accumulated_past_execution_time_seconds=past)
        began = state.holds(replaced, state.CONTINUED) or state.holds(replaced, state.ADMITTED)
        if began and state.is_reserved(self.workload) and not state.is_finished(replaced):
            continued = replace(began, type=state.CONTINUED, reason="SliceReplaced", message="Its job was running")
            self.update(conditions=(*self.workload.status.conditions, continued))
            for type in (state.TIME_LIMIT, state.PREEMPTION_NOTICE):
                if carried := state.holds(replaced, type):
                    self.set(type, True, carried.reason, carried.message)

    def deny_admitted(self, reason: str, message: str) -> None:
        goes_on = state.holds(self.workload, state.CONTINUED) and state.is_reserved(self.workload)
        if (since := state.running_since(self.workload)) is not None and not goes_on:
            self.unset(state.CONTINUED)
            past = self.workload.status.accumulated_past_execution_time_seconds or 0
            ran = max(0, int(self.now - since))
            self.update(accumulated_past_execution_time_seconds=min(past + ran, MAX_INT32))
        self.set(state.ADMITTED, False, reason, message)

    def evict(self, reason: str, message: str, *, counted_as: tuple[str, str] | None = None) -> None:
        """Ask the job to stop. The quota stays charged until `release`. `counted_as` is (reason, underlying cause)."""
        status = self.workload.status
        self.set(state.EVICTED, True, reason, message)
        self.unset(state.PREEMPTION_NOTICE)
        self.unset(state.SHRUNK)
        self.update(
            admission_checks=tuple(self._reset(check) for check in status.admission_checks),
            scheduling_stats=_counted(status.scheduling_stats, *(counted_as or (reason, ""))),
            cluster_name="",
            nominated_cluster_names=(),
            unhealthy_nodes=(),
            preemption_gates=tuple(map(self._closed, status.preemption_gates)),
        )
        if state.holds(self.workload, state.BLOCKED_ON_PREEMPTION_GATES):
            self.set(state.BLOCKED_ON_PREEMPTION_GATES, False, reason, message)
        if status.admission is not None:
            self.notify(f"EvictedDueTo{reason}", message)

    def release(self, *, can_restart: bool = True) -> None:
        """Give the quota back, now that the evicted job has no pods left."""
        evicted = state.holds(self.workload, state.EVICTED)
        assert evicted is not None
        self.unreserve("PendingEvaluation", evicted.message)
        at_once = can_restart and evicted.reason in _REQUEUED_AT_ONCE
        if at_once:
            self.unset(state.REQUEUED)  # or it would keep the time of an earlier eviction
        self.set(state.REQUEUED, at_once, evicted.reason, evicted.message)

    def reset_check(self, name: str, why: str) -> None:
        listed = self.workload.status.admission_checks
        self.update(admission_checks=tuple(self._reset(each, why) if each.name == name else each for each in listed))

    def finish(self, reason: str, message: str) -> None:
        if not state.is_finished(self.workload):
            self.unset(state.PODS_REMAIN)
            self.set(state.FINISHED, True, reason, message)

    def _closed(self, gate: PreemptionGateState) -> PreemptionGateState:
        return gate if gate.position == "Closed" else PreemptionGateState(gate.name, "Closed", self.timestamp)

    def _reset(self, check: AdmissionCheckState, why: str = "Reset after an eviction") -> AdmissionCheckState:
        if check.state == "Pending":
            return check
        retries = min((check.retry_count or 0) + 1, MAX_INT32) if check.state == "Retry" else None
        message = f"{why}; it was {check.state}"
        return AdmissionCheckState(check.name, "Pending", self.timestamp, message, check.requeue_after_seconds, retries)


def _counted(stats: SchedulingStats | None, reason: str, cause: str) -> SchedulingStats:
    counts = {(each.reason, each.underlying_cause): each.count for each in (stats.evictions if stats else ())}
    counts[reason, cause] = min(counts.get((reason, cause), 0) + 1, MAX_INT32)
    return SchedulingStats(tuple(EvictionCount(*key, count) for key, count in counts.items()))
