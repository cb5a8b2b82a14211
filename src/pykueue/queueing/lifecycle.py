"""The rules of a Workload's life, applied to a draft of its status. They read the catalog, and write nothing.

All that is due goes into one draft, so one write carries what would otherwise be several.
"""

from __future__ import annotations

from dataclasses import dataclass

from pykueue.api import conditions, keys, state
from pykueue.api.config import WaitForPodsReady
from pykueue.api.workload import RequeueState, Workload
from pykueue.controller.assumed import Eviction, Verdict
from pykueue.controller.request_cache import RequestCache
from pykueue.queueing import checks, messages, timers
from pykueue.queueing.convert import admission_of
from pykueue.queueing.draft import Draft, Notice
from pykueue.queueing.placements import with_placements
from pykueue.queueing.queue_health import Problem
from pykueue.queueing.registry import QueueRegistry
from pykueue.scheduler import AssignNodes, PlacementFailed, Reserve, Wait, WaitReason
from pykueue.scheduler.decisions import ATTEMPT_REASONS, LOCAL_REASONS

DEACTIVATED = "Deactivated"
DEACTIVATED_BY_US = "DeactivatedDueTo"
_INADMISSIBLE = "Inadmissible"
_UNREMARKABLE = ("", "PendingEvaluation", "OnHold", "AdmissionGated", DEACTIVATED)


@dataclass(frozen=True, slots=True)
class Lifecycle:
    catalog: QueueRegistry
    demands: RequestCache
    pods_ready: WaitForPodsReady | None

    def advance(self, draft: Draft, verdict: Verdict | None) -> None:
        if state.is_finished(draft.workload):
            return
        if draft.workload.spec.active:
            self._carry_out(draft, verdict)
        self._list_checks(draft)
        if not draft.workload.spec.active:
            _deactivate(draft)
        elif not state.holds(draft.workload, state.DEACTIVATION_TARGET):
            checks.honour_retry_delays(draft)
            if state.is_reserved(draft.workload) and not state.is_evicted(draft.workload):
                self._watch_over(draft)
            self._requeue(draft)
        if not state.is_reserved(draft.workload):
            self._explain(draft, verdict if isinstance(verdict, Wait) else None)
            self._list_checks(draft)
        checks.update_admitted(draft)
        self._run_timers(draft)
        checks.keep_retry_counts(draft, self.catalog.is_provisioning)

    def _carry_out(self, draft: Draft, verdict: Verdict | None) -> None:
        reserved = state.is_reserved(draft.workload)
        if isinstance(verdict, Reserve) and not reserved and not state.is_on_hold(draft.workload):
            draft.reserve(admission_of(verdict), verdict.default_time_limit)
        elif isinstance(verdict, Eviction) and reserved and not state.is_evicted(draft.workload):
            message = messages.why_preempted(verdict)
            draft.evict("Preempted", message)
            draft.set(state.PREEMPTED, True, verdict.decision.reason.value, message)
            draft.notify("Preempted", message)
            victim = f"a Workload (UID: {draft.workload.metadata.uid}) in {verdict.victim_path}"
            draft.notices.append(Notice(verdict.preemptor, "PreemptedWorkload", f"It preempted {victim}"))
        elif isinstance(verdict, AssignNodes | PlacementFailed) and reserved and not state.is_evicted(draft.workload):
            _end_second_pass(draft, verdict)

    def _list_checks(self, draft: Draft) -> None:
        if queue := self.catalog.cluster_queues.get(self.catalog.cluster_queue_name(draft.workload)):
            checks.keep_listed(draft, queue.spec)

    def _watch_over(self, draft: Draft) -> None:
        """What can cost a Workload the quota that it holds."""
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
        local, name = self.catalog.local_queue(draft.workload), self.catalog.cluster_queue_name(draft.workload)
        queue = self.catalog.cluster_queues.get(name)
        if local is not None and local.spec.stop_policy == "HoldAndDrain":
            draft.evict("LocalQueueStopped", f"LocalQueue {local.metadata.name} is being drained")
        elif queue is not None and queue.spec.stop_policy == "HoldAndDrain":
            draft.evict("ClusterQueueStopped", f"ClusterQueue {name} is being drained")

    def _loses_reservation(self, draft: Draft) -> Problem | None:
        local, name = self.catalog.local_queue(draft.workload), self.catalog.cluster_queue_name(draft.workload)
        queue = self.catalog.cluster_queues.get(name)
        if local is None or queue is None or queue.deleting:
            return Problem("Misconfigured", "Its queue is gone")
        if local.spec.stop_policy != "None" or queue.spec.stop_policy != "None":
            return Problem("Suspended", "Its queue is stopped")
        return None

    def _run_timers(self, draft: Draft) -> None:
        def goes_on() -> bool:
            return draft.workload.spec.active and not state.holds(draft.workload, state.DEACTIVATION_TARGET)

        if (admitted := state.holds(draft.workload, state.ADMITTED)) and goes_on():
            timers.enforce_time_limit(draft, admitted.last_transition_time.timestamp())
            if self.pods_ready is not None and goes_on() and not state.is_evicted(draft.workload):
                timers.enforce_pods_ready(draft, admitted.last_transition_time.timestamp(), self.pods_ready)

    def _requeue(self, draft: Draft) -> None:
        """Let an evicted Workload back into its queue, once what kept it out is over."""
        requeue = draft.workload.status.requeue_state
        if requeue is not None and requeue.requeue_at is not None:
            if not draft.is_due(requeue.requeue_at.timestamp()):
                return
            draft.update(requeue_state=None if requeue.count is None else RequeueState(requeue.count))
        if (kept_out := state.fails(draft.workload, state.REQUEUED)) is None:
            return
        local = self.catalog.local_queue(draft.workload)
        queue = self.catalog.cluster_queues.get(local.spec.cluster_queue) if local else None
        if kept_out.reason.startswith(DEACTIVATED):
            draft.set(state.REQUEUED, True, "Reactivated", "It is active again")
        elif kept_out.reason in ("PodsReadyTimeout", "AdmissionCheck"):
            draft.set(state.REQUEUED, True, "BackoffFinished", "It has waited out its back-off")
        elif kept_out.reason == _INADMISSIBLE and self.demands.is_countable(draft.workload):
            draft.set(state.REQUEUED, True, "Admissible", "Its devices can be counted now")
        elif kept_out.reason == "LocalQueueStopped" and local is not None and local.spec.stop_policy == "None":
            draft.set(state.REQUEUED, True, "LocalQueueRestarted", "Its LocalQueue runs again")
        elif kept_out.reason == "ClusterQueueStopped" and queue is not None and queue.spec.stop_policy == "None":
            draft.set(state.REQUEUED, True, "ClusterQueueRestarted", "Its ClusterQueue runs again")

    def _explain(self, draft: Draft, wait: Wait | None) -> None:
        """Keep the reason for having no quota current."""
        workload, before = draft.workload, state.waiting_reason(draft.seen)
        if workload.spec.active and state.is_on_hold(workload):
            return
        problem = self._obstacle(draft)
        if problem is None and wait is not None and wait.reason is not WaitReason.VETOED:
            problem = Problem(wait.reason.value, messages.why_waiting(wait))
            if wait.tried:
                draft.update(resource_requests=self.demands.of(workload).as_requests())
        elif problem is None and (wait or self._has_outlived_its_reason(workload)):
            problem = Problem("PendingEvaluation", _why_untried(workload))
        if problem is not None:
            draft.set(state.QUOTA_RESERVED, False, *problem)
            if problem.reason != before and problem.reason not in _UNREMARKABLE:
                draft.notify(*problem, warning=True)

    def _has_outlived_its_reason(self, workload: Workload) -> bool:
        reason = state.waiting_reason(workload)
        if reason in LOCAL_REASONS:
            return not self.catalog.has_local_policy(workload)
        return bool(reason) and reason not in ATTEMPT_REASONS

    def _obstacle(self, draft: Draft) -> Problem | None:
        """What keeps it from a scheduling attempt."""
        workload, meta = draft.workload, draft.workload.metadata
        if not workload.spec.active:
            return Problem(DEACTIVATED, "It is deactivated; set spec.active to true to queue it again")
        if problem := self.catalog.obstacle(workload):
            return problem
        demand, queue = self.demands.of(workload), self.catalog.cluster_queue_name(workload)
        faults = list(demand.problems)
        if not self.catalog.is_open_to(queue, meta.namespace):
            faults.insert(0, f"the namespaceSelector of ClusterQueue {queue} does not match namespace {meta.namespace}")
        if faults:
            problem = Problem("Misconfigured", f"It cannot be admitted: {'; '.join(faults)}")
            if self.demands.is_countable(workload):
                draft.update(resource_requests=demand.as_requests())
            else:  # out of the queue, so that under StrictFIFO it holds up nobody
                draft.set(state.REQUEUED, False, _INADMISSIBLE, problem.message)
            return problem
        if state.is_gated(workload):
            return Problem("AdmissionGated", f"It is gated by {meta.annotations[keys.ADMISSION_GATED_BY]}")
        return None


def _why_untried(workload: Workload) -> str:
    if vetoes := checks.in_state(workload, "Retry", "Rejected"):
        return f"These admission checks hold it back: {checks.quote(vetoes)}"
    evicted = state.holds(workload, state.EVICTED)
    return evicted.message if evicted else "It waits for its turn"


def _end_second_pass(draft: Draft, verdict: AssignNodes | PlacementFailed) -> None:
    status, seen = draft.workload.status, draft.seen.status
    if status.admission is None or status.unhealthy_nodes != seen.unhealthy_nodes:
        return  # this very write outdates the verdict
    if isinstance(verdict, AssignNodes):
        draft.update(admission=with_placements(status.admission, verdict.placed), unhealthy_nodes=())
    elif verdict.failed:
        draft.evict("NodeFailures", messages.why_stranded(verdict))
    else:
        draft.notify("SecondPassFailed", messages.why_stranded(verdict), warning=True)


def _carries_a_running_job(draft: Draft) -> bool:
    """A slice that has taken over from another pays for that one's pods, even while it awaits its checks."""
    never_evicted = conditions.find(draft.workload.status.conditions, state.EVICTED) is None
    return never_evicted and bool(state.replaced_key(draft.workload))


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
