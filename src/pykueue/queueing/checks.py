"""Admission checks: which apply to a Workload, and what their answers do to it."""

from collections.abc import Callable

from msgspec.structs import replace

from pykueue.api import state
from pykueue.api.clock import as_datetime
from pykueue.api.queues import ClusterQueueSpec, flavors_of
from pykueue.api.workload import Admission, AdmissionCheckState, RequeueState, Workload
from pykueue.queueing.draft import Draft

LONGEST_BACK_OFF = 600.0


def applicable(queue: ClusterQueueSpec, admission: Admission | None) -> list[str]:
    """The checks on any flavor of the admission or, without one, the checks that apply to every flavor."""
    if queue.admission_checks_strategy is None:
        return []
    rules, offered = queue.admission_checks_strategy.admission_checks, set(flavors_of(queue))
    if admission is None:
        return sorted(rule.name for rule in rules if not rule.on_flavors or offered.issubset(rule.on_flavors))
    return on_flavors(queue, {flavor for each in admission.pod_set_assignments for flavor in each.flavors.values()})


def on_flavors(queue: ClusterQueueSpec, given: set[str]) -> list[str]:
    """The checks that apply to any of these flavors."""
    rules = queue.admission_checks_strategy.admission_checks if queue.admission_checks_strategy else ()
    return sorted(rule.name for rule in rules if not given.isdisjoint(rule.on_flavors or flavors_of(queue)))


def keep_listed(draft: Draft, queue: ClusterQueueSpec) -> None:
    status = draft.workload.status
    known = {check.name: check for check in status.admission_checks}
    if (wanted := applicable(queue, status.admission)) != list(known):
        listed = (known.get(name) or AdmissionCheckState(name, "Pending", draft.timestamp) for name in wanted)
        draft.update(admission_checks=tuple(listed))


def keep_retry_counts(draft: Draft, applies_to: Callable[[str], bool]) -> None:
    """Undo an eviction's clearing of these checks' counts, so that their retry limit holds for the Workload's life."""
    counts = {check.name: check.retry_count for check in draft.seen.status.admission_checks if check.retry_count}
    if counts := {name: count for name, count in counts.items() if applies_to(name)}:
        kept = (
            replace(check, retry_count=counts.get(check.name)) if check.retry_count is None else check
            for check in draft.workload.status.admission_checks
        )
        draft.update(admission_checks=tuple(kept))


def in_state(workload: Workload, *states: str) -> list[AdmissionCheckState]:
    return [check for check in workload.status.admission_checks if check.state in states]


def vetoes(workload: Workload) -> list[AdmissionCheckState]:
    return in_state(workload, "Retry", "Rejected")


def quote(checks: list[AdmissionCheckState]) -> str:
    return ", ".join(f"{check.name} ({check.message})" if check.message else check.name for check in checks)


def honour_retry_delays(draft: Draft) -> None:
    for check in in_state(draft.workload, "Retry"):
        if check.requeue_after_seconds:
            postpone(draft, check.last_transition_time.timestamp() + check.requeue_after_seconds)


def expire_retries(draft: Draft) -> None:
    """Ask again the checks that answered Retry for a Workload without quota. They answer only once it has some.

    A Retry that came just after an eviction counts as one before it. Any other may be meant to hold the Workload back.
    """
    late = state.is_evicted(draft.workload)
    for check in in_state(draft.workload, "Retry"):
        delay = check.requeue_after_seconds or (back_off(check.retry_count or 0) if late else LONGEST_BACK_OFF)
        if draft.is_due(check.last_transition_time.timestamp() + delay):
            draft.reset_check(check.name, "Reset once its delay was over")


def back_off(failures: int, first: float = 1) -> float:
    """The seconds to wait after so many earlier failures."""
    return min(first * 2.0 ** min(failures, 31), LONGEST_BACK_OFF)


def postpone(draft: Draft, until: float) -> None:
    """Keep the Workload out of its queue until then, unless it is kept out for longer already."""
    known = state.requeue_at(draft.workload)
    if int(until) > max(draft.now, known.timestamp() if known else 0):
        requeue = draft.workload.status.requeue_state or RequeueState()
        draft.update(requeue_state=replace(requeue, requeue_at=as_datetime(until)))


def update_admitted(draft: Draft) -> None:
    """Admit a Workload once it holds quota and every check is Ready. A check added later does not undo that."""
    workload, admission = draft.workload, draft.workload.status.admission
    if admission is None or not state.is_reserved(workload):
        if state.fails(workload, state.QUOTA_RESERVED) or state.is_admitted(workload):
            draft.deny_admitted("NoReservation", "It holds no quota")
    elif state.is_admitted(workload):
        return
    elif waiting := in_state(workload, "Pending", "Retry", "Rejected"):
        names = ", ".join(check.name for check in waiting)
        draft.deny_admitted("UnsatisfiedAdmissionChecks", f"It holds quota, and waits for these checks: {names}")
    elif any(each.delayed_topology_request == "Pending" for each in admission.pod_set_assignments):
        draft.deny_admitted("PendingDelayedTopologyRequests", "It holds quota, and waits to be placed on nodes")
    elif not state.is_evicted(workload):
        draft.set(state.ADMITTED, True, "Admitted", f"It is admitted by ClusterQueue {admission.cluster_queue}")
