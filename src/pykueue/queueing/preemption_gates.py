"""Preemption gates. A Workload preempts nobody until each gate in its spec is open in its status."""

from __future__ import annotations

from pykueue.api import conditions, state
from pykueue.api.workload import PreemptionGateState, Workload
from pykueue.queueing.draft import Draft


def is_open(workload: Workload, name: str) -> bool:
    return any(each.name == name and each.position == "Open" for each in workload.status.preemption_gates)


def has_closed_gate(workload: Workload) -> bool:
    return not all(is_open(workload, gate.name) for gate in workload.spec.preemption_gates)


def is_blocked(workload: Workload) -> bool:
    """Whether the Workload has found victims, and a gate still keeps it from them."""
    return has_closed_gate(workload) and state.holds(workload, state.BLOCKED_ON_PREEMPTION_GATES) is not None


def keep_current(draft: Draft, *, blocked: bool) -> None:
    """List each gate in the status, a new one as closed. `blocked` is the scheduler's latest word."""
    workload = draft.workload
    known = {each.name: each for each in workload.status.preemption_gates}
    if known.keys() != {gate.name for gate in workload.spec.preemption_gates}:
        names = (gate.name for gate in workload.spec.preemption_gates)
        listed = (known.get(name) or PreemptionGateState(name, "Closed", draft.timestamp) for name in names)
        draft.update(preemption_gates=tuple(listed))
    before = conditions.find(workload.status.conditions, state.BLOCKED_ON_PREEMPTION_GATES)
    if not state.is_reserved(workload):
        if blocked and has_closed_gate(workload):
            message = "It can start only by preempting, and a preemption gate is closed"
            draft.set(state.BLOCKED_ON_PREEMPTION_GATES, True, "PreemptionGated", message)
    elif before is not None and before.status == "True":
        draft.set(state.BLOCKED_ON_PREEMPTION_GATES, False, "QuotaReserved", "It holds quota")
