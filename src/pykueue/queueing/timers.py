"""What happens to an admitted Workload as time passes: its time limit, and the wait for its pods."""

from __future__ import annotations

from pykueue.api import conditions, state
from pykueue.api.config import WaitForPodsReady
from pykueue.api.workload import RequeueState
from pykueue.queueing.checks import postpone
from pykueue.queueing.draft import MAX_INT32, Draft


def enforce_time_limit(draft: Draft, admitted_at: float) -> None:
    workload, limit = draft.workload, state.time_limit(draft.workload)
    past = workload.status.accumulated_past_execution_time_seconds or 0
    if limit is not None and draft.is_due(admitted_at + limit - past):
        message = f"It ran for its maximum execution time of {limit} s"
        draft.set(state.DEACTIVATION_TARGET, True, "MaximumExecutionTimeExceeded", message)
        draft.update(accumulated_past_execution_time_seconds=None)
        draft.notify("MaximumExecutionTimeExceeded", message, warning=True)


def enforce_pods_ready(draft: Draft, admitted_at: float, rules: WaitForPodsReady) -> None:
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
    postpone(draft, draft.now + min(backoff, strategy.backoff_max_seconds or MAX_INT32))
