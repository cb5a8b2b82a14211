"""The rules of a Workload's life, applied to a draft of its status. They read the queues, and write nothing.

All that is due goes into one draft, so one write carries what would otherwise be several.
"""

from __future__ import annotations

from pykueue.api import conditions, keys, state
from pykueue.api.config.settings import WaitForPodsReady
from pykueue.api.reasons import SCHEDULER_REASONS, WaitReason
from pykueue.api.workload import RequeueState, Workload
from pykueue.queueing import checks, giving_way, messages, preemption_gates
from pykueue.queueing.convert import admission_of
from pykueue.queueing.draft import MAX_INT32, Draft, Notice
from pykueue.queueing.messages import Preemption
from pykueue.queueing.placements import with_placements
from pykueue.queueing.preconditions import Blocker, Preconditions
from pykueue.queueing.registry import PROVISIONING_CONTROLLER, Problem
from pykueue.scheduler import AssignNodes, Displace, GiveNotice, PlacementFailed, Reserve, Shrink, Wait, WithdrawNotice

DEACTIVATED = "Deactivated"
DEACTIVATED_BY_US = "DeactivatedDueTo"
TIMED_OUT = f"{DEACTIVATED_BY_US}MaximumExecutionTimeExceeded"
FAILED_TO_START = "FailedToStart"
_INADMISSIBLE = "Inadmissible"
_OLDER_REASONS = {name: "Pending" for name, reason in SCHEDULER_REASONS.items() if not reason.traits.policy} | {
    "PendingEvaluation": "Pending",
    "Deactivated": _INADMISSIBLE,
    "WaitingForPodsReady": "Waiting",
    "Misconfigured": _INADMISSIBLE,
    "Suspended": _INADMISSIBLE,
    "UnsatisfiedAdmissionChecks": "UnsatisfiedChecks",
}
"""How Kueue spelt the reasons before it told them apart."""

AssumedDecision = (
    Reserve | Wait | Preemption | Displace | GiveNotice | Shrink | WithdrawNotice | AssignNodes | PlacementFailed
)
"""A decision of the scheduler that the Workload's status has yet to show."""


class Lifecycle:
    """The rules that take a Workload from one status to the next. It owns no state."""

    def __init__(self, preconditions: Preconditions, pods_ready: WaitForPodsReady | None) -> None:
        self._preconditions, self._pods_ready = preconditions, pods_ready
        self._queues, self._requests_of = preconditions.queues, preconditions.requests_of
        self._gates = preconditions.features.preemption_gates
        self._explicit = preconditions.features.explicit_status
        self._spelling = {} if preconditions.features.unadmitted_reasons else _OLDER_REASONS

    def advance(self, draft: Draft, decision: AssumedDecision | None, replaced: Workload | None = None) -> None:
        """`replaced` is the slice of an elastic job that the Workload is to take over from."""
        if state.is_finished(draft.workload):
            return
        if draft.workload.spec.active:
            self._apply(draft, decision)
        if replaced is not None and not state.is_reserved(draft.seen):
            draft.take_over(replaced)
        self._list_checks(draft)
        if not draft.workload.spec.active:
            _deactivate(draft)
        elif not state.holds(draft.workload, state.DEACTIVATION_TARGET):
            checks.honour_retry_delays(draft)
            if state.is_reserved(draft.workload) and not state.is_evicted(draft.workload):
                self._check_reservation(draft)
            elif not state.is_reserved(draft.workload):
                checks.expire_retries(draft)
            self._requeue(draft)
        if not state.is_reserved(draft.workload):
            self._update_reason(draft, decision if isinstance(decision, Wait) else None)
            self._list_checks(draft)
        if self._gates:
            blocked = isinstance(decision, Wait) and decision.reason is WaitReason.PREEMPTION_GATED
            preemption_gates.keep_current(draft, blocked=blocked)
        _update_admitted(draft)
        if not state.parent_key(draft.workload):  # a job's timers run on its parent
            self._run_timers(draft)
        checks.keep_retry_counts(draft, lambda check: self._queues.controller_of(check) == PROVISIONING_CONTROLLER)
        if self._spelling:
            self._respell(draft)

    def _respell(self, draft: Draft) -> None:
        for type in (state.QUOTA_RESERVED, state.ADMITTED):
            if (denial := state.fails(draft.workload, type)) and denial.reason in self._spelling:
                draft.set(type, False, self._spelling[denial.reason], denial.message)

    def _apply(self, draft: Draft, decision: AssumedDecision | None) -> None:
        reserved = state.is_reserved(draft.workload)
        if isinstance(decision, Reserve) and not reserved and not state.is_on_hold(draft.workload):
            draft.reserve(admission_of(decision), decision.default_time_limit)
        elif (
            isinstance(decision, Preemption | GiveNotice | Shrink) and reserved and not state.is_evicted(draft.workload)
        ):
            _make_way(draft, decision)
        elif isinstance(decision, WithdrawNotice) and state.holds(draft.workload, state.PREEMPTION_NOTICE):
            draft.unset(state.PREEMPTION_NOTICE)
            draft.notify("NoticeWithdrawn", "Its quota is no longer needed, so it runs on")
        elif isinstance(decision, Displace) and reserved and not state.is_evicted(draft.workload):
            draft.evict(decision.reason, decision.message)
        elif isinstance(decision, AssignNodes | PlacementFailed) and reserved and not state.is_evicted(draft.workload):
            _end_second_pass(draft, decision)

    def _list_checks(self, draft: Draft) -> None:
        if self._preconditions.has_variants(draft.workload):
            return  # each variant has the checks of its flavor
        if queue := self._queues.cluster_queues.get(self._queues.cluster_queue_name(draft.workload)):
            checks.keep_listed(draft, queue.spec)

    def _check_reservation(self, draft: Draft) -> None:
        """Take the quota back if an admission check or a stopped queue demands it."""
        if rejected := checks.in_state(draft.workload, "Rejected"):
            message = f"It was rejected by these admission checks: {checks.quote(rejected)}"
            draft.set(state.DEACTIVATION_TARGET, True, "AdmissionCheck", message)
            draft.notify("AdmissionCheckRejected", message, warning=True)
        elif retried := checks.in_state(draft.workload, "Retry"):
            draft.evict("AdmissionCheck", f"These admission checks asked for a retry: {checks.quote(retried)}")
        elif state.is_admitted(draft.workload) or _carries_a_running_job(draft):
            self._drain(draft)
        elif problem := self._loses_reservation(draft):
            draft.unreserve(*problem)

    def _drain(self, draft: Draft) -> None:
        local, name = self._queues.local_queue(draft.workload), self._queues.cluster_queue_name(draft.workload)
        queue = self._queues.cluster_queues.get(name)
        if local is not None and local.spec.stop_policy == "HoldAndDrain":
            draft.evict("LocalQueueStopped", f"LocalQueue {local.metadata.name} is being drained")
        elif queue is not None and queue.spec.stop_policy == "HoldAndDrain":
            draft.evict("ClusterQueueStopped", f"ClusterQueue {name} is being drained")

    def _loses_reservation(self, draft: Draft) -> Problem | None:
        local, name = self._queues.local_queue(draft.workload), self._queues.cluster_queue_name(draft.workload)
        queue = self._queues.cluster_queues.get(name)
        if local is None or queue is None or queue.deleting:
            return Problem("Misconfigured", "Its queue is gone")
        if local.spec.stop_policy != "None" or queue.spec.stop_policy != "None":
            return Problem("Suspended", "Its queue is stopped")
        return None

    def _run_timers(self, draft: Draft) -> None:
        def goes_on() -> bool:
            return draft.workload.spec.active and not state.holds(draft.workload, state.DEACTIVATION_TARGET)

        if (since := state.running_since(draft.workload)) is not None and goes_on():
            _enforce_time_limit(draft, since)
            giving_way.enforce_shrink(draft)
            admitted = state.holds(draft.workload, state.ADMITTED)
            if admitted and self._pods_ready is not None and goes_on() and not state.is_evicted(draft.workload):
                _enforce_pods_ready(draft, admitted.last_transition_time.timestamp(), self._pods_ready)

    def _requeue(self, draft: Draft) -> None:
        """Let an evicted Workload back into its queue, once what kept it out is over."""
        requeue = draft.workload.status.requeue_state
        if requeue is not None and requeue.requeue_at is not None:
            if not draft.is_due(requeue.requeue_at.timestamp()):
                return
            draft.update(requeue_state=None if requeue.count is None else RequeueState(requeue.count))
        if (kept_out := state.fails(draft.workload, state.REQUEUED)) is None:
            return
        local = self._queues.local_queue(draft.workload)
        queue = self._queues.cluster_queues.get(local.spec.cluster_queue) if local else None
        if kept_out.reason.startswith(DEACTIVATED):
            draft.set(state.REQUEUED, True, "Reactivated", "It is active again")
            if kept_out.reason == TIMED_OUT:  # the run that used up its time would end the next one at once
                draft.update(accumulated_past_execution_time_seconds=None)
        elif kept_out.reason in ("PodsReadyTimeout", "AdmissionCheck", FAILED_TO_START):
            draft.set(state.REQUEUED, True, "BackoffFinished", "It has waited out its back-off")
        elif kept_out.reason == _INADMISSIBLE and self._requests_of(draft.workload).countable:
            draft.set(state.REQUEUED, True, "Admissible", "Its devices can be counted now")
        elif kept_out.reason == "LocalQueueStopped" and local is not None and local.spec.stop_policy == "None":
            draft.set(state.REQUEUED, True, "LocalQueueRestarted", "Its LocalQueue runs again")
        elif kept_out.reason == "ClusterQueueStopped" and queue is not None and queue.spec.stop_policy == "None":
            draft.set(state.REQUEUED, True, "ClusterQueueRestarted", "Its ClusterQueue runs again")

    def _update_reason(self, draft: Draft, wait: Wait | None) -> None:
        """Keep the reason for having no quota current: a failed precondition's, or else the scheduler's."""
        workload = draft.workload
        blockers = list(self._preconditions.blockers(workload))
        if shown := next((each for each in blockers if each.message is not None), None):
            reason, message = shown.reason, shown.message or ""
            if reason in (WaitReason.NAMESPACE_NOT_ALLOWED, WaitReason.INVALID_REQUEST):
                self._note_inadmissible(draft, message)
        elif wait is not None and wait.reason is not WaitReason.VETOED:
            reason, message = wait.reason, messages.why_waiting(wait)
            if wait.tried:
                draft.update(resource_requests=self._requests_of(workload).as_requests())
        elif wait is not None or self._has_outlived_its_reason(workload):
            reason, message = WaitReason.VETOED, _why_untried(workload, blockers)
        else:
            return
        spelt = self._spelling.get(reason.condition, reason.condition)
        draft.set(state.QUOTA_RESERVED, False, spelt, message)
        if spelt != state.waiting_reason(draft.seen) and not reason.traits.routine:
            draft.notify(spelt, message, warning=True)

    def _note_inadmissible(self, draft: Draft, message: str) -> None:
        if (requests := self._requests_of(draft.workload)).countable:
            draft.update(resource_requests=requests.as_requests())
        else:  # out of the queue, so that under StrictFIFO it holds up nobody
            draft.set(state.REQUEUED, False, _INADMISSIBLE, message)

    def _has_outlived_its_reason(self, workload: Workload) -> bool:
        shown = state.waiting_reason(workload)
        if self._spelling and shown in ("Pending", "Waiting"):  # they may be the scheduler's
            return False
        if shown == WaitReason.PREEMPTION_GATED.condition and self._gates and preemption_gates.is_blocked(workload):
            return False
        if (reason := SCHEDULER_REASONS.get(shown)) is None:
            return bool(shown) or self._explicit
        return reason.traits.limit and not self._queues.has_limits(workload)


def _why_untried(workload: Workload, blockers: list[Blocker]) -> str:
    for blocker in blockers:
        if blocker.reason is WaitReason.HELD_BY_ADMISSION_CHECK:
            return blocker.summary
    evicted = state.holds(workload, state.EVICTED)
    return evicted.message if evicted else "It waits for its turn"


def _make_way(draft: Draft, decision: Preemption | GiveNotice | Shrink) -> None:
    until, pods = giving_way.terms_of(decision)
    beneficiary = decision.beneficiary if isinstance(decision, Preemption) else f"Reservation {decision.preemptor}"
    if until is not None:
        giving_way.give_notice(draft, until, beneficiary)
    elif pods is not None:
        giving_way.shrink(draft, pods, beneficiary)
    elif isinstance(decision, Preemption):
        message = decision.message(draft.workload.metadata.namespace)
        draft.evict("Preempted", message)
        draft.set(state.PREEMPTED, True, decision.reason.value, message)
        draft.notify("Preempted", message)
        victim = f"a Workload (UID: {draft.workload.metadata.uid}) in {decision.victim_path}"
        draft.notices.append(Notice(decision.preemptor, "PreemptedWorkload", f"It preempted {victim}"))


def _end_second_pass(draft: Draft, decision: AssignNodes | PlacementFailed) -> None:
    status, seen = draft.workload.status, draft.seen.status
    if status.admission is None or status.unhealthy_nodes != seen.unhealthy_nodes:
        return  # this very write outdates the decision
    if isinstance(decision, AssignNodes):
        draft.update(admission=with_placements(status.admission, decision.placed), unhealthy_nodes=())
    elif decision.evicts:
        draft.evict("NodeFailures", messages.why_stranded(decision))
    else:
        draft.notify("SecondPassFailed", messages.why_stranded(decision), warning=True)


def _carries_a_running_job(draft: Draft) -> bool:
    """A slice that has taken over from another pays for that one's pods, even while it awaits its checks."""
    never_evicted = conditions.find(draft.workload.status.conditions, state.EVICTED) is None
    continued = state.holds(draft.workload, state.CONTINUED) is not None
    return continued or (never_evicted and bool(state.replaced_key(draft.workload)))


def _update_admitted(draft: Draft) -> None:
    """A deleted Workload that only others' finalizers keep will start no job, so it does not become admitted."""
    meta = draft.workload.metadata
    if not meta.deleting or keys.RESOURCE_IN_USE in meta.finalizers or state.is_admitted(draft.workload):
        checks.update_admitted(draft)


def _deactivate(draft: Draft) -> None:
    cause = conditions.find(draft.workload.status.conditions, state.DEACTIVATION_TARGET)
    if not state.is_evicted(draft.workload):
        if cause is None:
            draft.evict(DEACTIVATED, "It was deactivated")
        else:
            draft.evict(DEACTIVATED_BY_US + cause.reason, cause.message, counted_as=(DEACTIVATED, cause.reason))
    draft.unset(state.DEACTIVATION_TARGET)
    if draft.workload.status.requeue_state is not None:
        draft.update(requeue_state=None)


def _enforce_time_limit(draft: Draft, admitted_at: float) -> None:
    workload, limit = draft.workload, state.time_limit(draft.workload)
    past = workload.status.accumulated_past_execution_time_seconds or 0
    if limit is not None and draft.is_due(admitted_at + limit - past):
        message = f"It ran for its maximum execution time of {limit} s"
        draft.set(state.DEACTIVATION_TARGET, True, "MaximumExecutionTimeExceeded", message)
        draft.update(accumulated_past_execution_time_seconds=None)
        draft.notify("MaximumExecutionTimeExceeded", message, warning=True)


def _enforce_pods_ready(draft: Draft, admitted_at: float, rules: WaitForPodsReady) -> None:
    ready = conditions.find(draft.workload.status.conditions, state.PODS_READY)
    if ready is None or (ready.status == "False" and ready.reason in ("WaitForStart", "PodsReady")):
        if draft.is_due(admitted_at + rules.timeout):
            _time_out(draft, rules, "WaitForStart", f"Its pods were not all ready within {rules.timeout:g} s")
    elif ready.reason == "WaitForRecovery" and rules.recovery_timeout:  # noqa: SIM102
        if draft.is_due(ready.last_transition_time.timestamp() + rules.recovery_timeout):
            _time_out(draft, rules, "WaitForRecovery", f"Its pods did not recover within {rules.recovery_timeout:g} s")


def _time_out(draft: Draft, rules: WaitForPodsReady, cause: str, message: str) -> None:
    strategy, requeue = rules.requeuing_strategy, draft.workload.status.requeue_state or RequeueState()
    attempt = min((requeue.count or 0) + 1, MAX_INT32)
    if strategy.backoff_limit_count is not None and attempt > strategy.backoff_limit_count:
        message += f", and it has been retried {strategy.backoff_limit_count} times, which is the limit"
        draft.set(state.DEACTIVATION_TARGET, True, "RequeuingLimitExceeded", message)
        return
    draft.evict("PodsReadyTimeout", message, counted_as=("PodsReadyTimeout", cause))
    draft.update(requeue_state=RequeueState(attempt, requeue.requeue_at))
    backoff = strategy.backoff_base_seconds * 2 ** min(attempt - 1, 31)
    checks.postpone(draft, draft.now + min(backoff, strategy.backoff_max_seconds or MAX_INT32))
