"""Reading a Workload's state from its conditions."""

from __future__ import annotations

from datetime import datetime
from typing import Final

from pykueue.api import keys
from pykueue.api.conditions import Condition, find, is_true
from pykueue.api.workload import Workload

QUOTA_RESERVED: Final = "QuotaReserved"
ADMITTED: Final = "Admitted"
PODS_READY: Final = "PodsReady"
EVICTED: Final = "Evicted"
PREEMPTED: Final = "Preempted"
REQUEUED: Final = "Requeued"
DEACTIVATION_TARGET: Final = "DeactivationTarget"
WAITING_FOR_REPLACEMENT_PODS: Final = "WaitingForReplacementPods"
FINISHED: Final = "Finished"


def holds(workload: Workload, condition: str) -> Condition | None:
    """The condition of that type, if it is True."""
    found = find(workload.status.conditions, condition)
    return found if found is not None and found.status == "True" else None


def fails(workload: Workload, condition: str) -> Condition | None:
    """The condition of that type, if it is False."""
    found = find(workload.status.conditions, condition)
    return found if found is not None and found.status == "False" else None


def is_finished(workload: Workload) -> bool:
    return is_true(workload.status.conditions, FINISHED)


def is_admitted(workload: Workload) -> bool:
    return is_true(workload.status.conditions, ADMITTED)


def is_reserved(workload: Workload) -> bool:
    return workload.status.admission is not None and is_true(workload.status.conditions, QUOTA_RESERVED)


def is_evicted(workload: Workload) -> bool:
    return is_true(workload.status.conditions, EVICTED)


def is_charged(workload: Workload) -> bool:
    """A deactivated Workload counts until its eviction is stored. Before that, reactivating it would let it run on."""
    return is_reserved(workload) and not is_finished(workload) and (workload.spec.active or not is_evicted(workload))


def is_gated(workload: Workload) -> bool:
    return bool(workload.metadata.annotations.get(keys.ADMISSION_GATED_BY))


def waiting_reason(workload: Workload) -> str:
    """Why it has no quota; "" if it has, or has not been told yet."""
    condition = fails(workload, QUOTA_RESERVED)
    return condition.reason if condition else ""


def is_on_hold(workload: Workload) -> bool:
    return waiting_reason(workload) == "OnHold"


def requeue_at(workload: Workload) -> datetime | None:
    return workload.status.requeue_state.requeue_at if workload.status.requeue_state else None


def local_queue_key(workload: Workload) -> str:
    return f"{workload.metadata.namespace}/{workload.spec.queue_name}"


def replaced_key(workload: Workload) -> str:
    """The slice of an elastic job that this one is to replace, or "". Only one of its own namespace counts."""
    key = workload.metadata.annotations.get(keys.WORKLOAD_SLICE_REPLACEMENT_FOR, "")
    return key if key.startswith(f"{workload.metadata.namespace}/") and key != workload.metadata.key else ""
