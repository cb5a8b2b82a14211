"""Reading a Workload's state from its conditions."""

import re
from datetime import datetime
from typing import Final, Literal

from pykueue.api import keys
from pykueue.api.conditions import Condition, find, is_true
from pykueue.api.meta import ObjectMeta
from pykueue.api.workload import Workload

ADMISSION_MANAGER: Final = "kueue-admission"
"""The field manager of a Workload's admission, as in Kueue."""

QUOTA_RESERVED: Final = "QuotaReserved"
ADMITTED: Final = "Admitted"
PODS_READY: Final = "PodsReady"
EVICTED: Final = "Evicted"
PREEMPTED: Final = "Preempted"
REQUEUED: Final = "Requeued"
DEACTIVATION_TARGET: Final = "DeactivationTarget"
WAITING_FOR_REPLACEMENT_PODS: Final = "WaitingForReplacementPods"
BLOCKED_ON_PREEMPTION_GATES: Final = "BlockedOnPreemptionGates"
FINISHED: Final = "Finished"
TIME_LIMIT: Final = f"{keys.OUR_GROUP}/TimeLimit"
"""The default time limit that came with a Workload's quota, kept so that no edit of the policy changes it."""
SCHEDULING_FAILED: Final = f"{keys.OUR_GROUP}/SchedulingFailed"
"""The scheduler raised an exception on the Workload or its LocalQueue, and has set it aside."""
KIND_NOT_ENABLED: Final = f"{keys.OUR_GROUP}/KindNotEnabled"
"""The kind of the Workload's job is no longer in `integrations.frameworks`, so nothing starts, stops or finishes it."""
EXCEEDS_QUOTA: Final = f"{keys.OUR_GROUP}/ExceedsQuota"
"""The job's pods request more than the Workload holds. The reason, also of the eviction, is `EXCEEDED_QUOTA`."""
EXCEEDED_QUOTA: Final = "ExceededQuota"
PODS_REMAIN: Final = f"{keys.OUR_GROUP}/PodsRemain"
"""The quota is still held because pods have outlived their job or, with the reason `NOT_STOPPED`, their eviction."""
NOT_STOPPED: Final = "NotStopped"
CONTINUED: Final = f"{keys.OUR_GROUP}/Continued"
"""A slice has taken over a running job. The condition's time is when that run began."""
PREEMPTION_NOTICE: Final = f"{keys.OUR_GROUP}/PreemptionNotice"
"""The Workload will be preempted at the time in the message, unless its quota is not needed by then."""
SHRUNK: Final = f"{keys.OUR_GROUP}/Shrunk"
"""A preemptor has cut the slice to the number of pods in the message."""

Phase = Literal["Pending", "QuotaReserved", "Admitted", "Finished"]
BUDGET_SPENT = "BudgetSpent"
"""The reason of an eviction by a Budget."""
RESERVATION = "Reservation"
"""The reason of an eviction that makes way for a Reservation."""


def phase(workload: Workload) -> Phase:
    """How far a Workload has come. An evicted one keeps its phase until it has given its quota back."""
    if is_finished(workload):
        return "Finished"
    if is_admitted(workload):
        return "Admitted"
    return "QuotaReserved" if holds(workload, QUOTA_RESERVED) else "Pending"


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
    """Whether the Workload's quota is in use. A deactivated one keeps its quota while it has a job to stop."""
    if not is_reserved(workload) or is_finished(workload):
        return False
    meta = workload.metadata
    # One of ours still shows its admission between the removal of the finalizer and its deletion.
    guarded = keys.RESOURCE_IN_USE in meta.finalizers or keys.GUARDED in meta.annotations or meta.deleting
    has_job = guarded and bool(meta.owner_references or keys.JOB_UID in meta.labels)
    serves = keys.JOB_OWNER_GVK in meta.annotations  # the Workload of a StatefulSet has no finalizer
    return workload.spec.active or has_job or serves or bool(parent_key(workload)) or not is_evicted(workload)


def is_parent(workload: Workload) -> bool:
    """Whether variants of the Workload queue, and are charged, in its place."""
    return workload.metadata.labels.get(keys.PARENT) == "true"


def parent_key(workload: Workload) -> str:
    """The Workload of which this one is a variant, or ""."""
    meta, owner = workload.metadata, workload.metadata.controller
    return f"{meta.namespace}/{owner.name}" if owner and (owner.group, owner.kind) == (keys.GROUP, "Workload") else ""


def running_since(workload: Workload) -> float | None:
    """When the present run of its job began, or None if the job may not run."""
    began = holds(workload, CONTINUED) or holds(workload, ADMITTED)
    return began.last_transition_time.timestamp() if began else None


def is_gated(workload: Workload) -> bool:
    return bool(workload.metadata.annotations.get(keys.ADMISSION_GATED_BY))


def priority_boost(meta: ObjectMeta) -> int | None:
    """The number in a Workload's annotation: 0 without one, and None unless it is an integer of 32 bits."""
    found = re.fullmatch("([-+]?)0*([0-9]{1,10})", meta.annotations.get(keys.PRIORITY_BOOST, "0"))
    return boost if found and -(2**31) <= (boost := int(found[1] + found[2])) < 2**31 else None


def waiting_reason(workload: Workload) -> str:
    """The reason why a Workload has no quota; "" if it has quota, or no reason yet."""
    condition = fails(workload, QUOTA_RESERVED)
    return condition.reason if condition else ""


def is_on_hold(workload: Workload) -> bool:
    return waiting_reason(workload) == "OnHold"


def counts_as_waiting(workload: Workload) -> bool:
    """Whether it counts towards `maxWaiting`. One that its owner has stopped does, as they can resume it at will."""
    meta = workload.metadata
    if meta.deleting or is_reserved(workload) or is_finished(workload) or is_on_hold(workload):
        return False
    is_part = parent_key(workload) or replaced_key(workload)
    return (workload.spec.active or keys.STOPPED in meta.annotations) and not is_part


def requeue_at(workload: Workload) -> datetime | None:
    return workload.status.requeue_state.requeue_at if workload.status.requeue_state else None


def time_limit(workload: Workload) -> int | None:
    """The seconds for which a Workload may be admitted, over all its runs."""
    if workload.spec.maximum_execution_time_seconds is not None:
        return workload.spec.maximum_execution_time_seconds
    given = holds(workload, TIME_LIMIT)
    return int(seconds[0]) if given and (seconds := re.match("[0-9]{1,10}", given.message)) else None


def time_limit_message(seconds: int) -> str:
    """The message of `TIME_LIMIT`, which `time_limit` reads. The status has no field for the number."""
    return f"{seconds} s, its LocalQueue's default"


def submitter(meta: ObjectMeta) -> str:
    """The user to whom a job or Workload belongs, or "" if none was recorded."""
    return meta.annotations.get(keys.SUBMITTER, "")


def submitted_at(meta: ObjectMeta) -> float | None:
    """The time of submission, which the webhook notes on a job and the job passes on to its Workload."""
    if (text := meta.annotations.get(keys.SUBMITTED_AT)) is None:
        return None
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        return None


def local_queue_key(workload: Workload) -> str:
    return f"{workload.metadata.namespace}/{workload.spec.queue_name}"


def replaced_key(workload: Workload) -> str:
    """The slice of an elastic job that this one is to replace, or "". Only one of its own namespace counts."""
    key = workload.metadata.annotations.get(keys.WORKLOAD_SLICE_REPLACEMENT_FOR, "")
    return key if key.startswith(f"{workload.metadata.namespace}/") and key != workload.metadata.key else ""


def class_name(workload: Workload) -> str:
    """The name of its WorkloadPriorityClass, or "" if it has none."""
    source = workload.spec.priority_class_ref
    return source.name if source and source.kind == "WorkloadPriorityClass" else ""


def owner_may_resume(workload: Workload) -> bool:
    """Whether the job's owner may undo the Workload's deactivation. A time limit and an administrator bind them."""
    evicted = holds(workload, EVICTED)
    by_controller = ("DeactivatedDueToAdmissionCheck", "DeactivatedDueToRequeuingLimitExceeded")
    was_resumed = holds(workload, REQUEUED) and not is_reserved(workload)  # so the eviction's reason is an old one
    stopped_by_controller = evicted is not None and evicted.reason in by_controller and not was_resumed
    return stopped_by_controller or keys.STOPPED in workload.metadata.annotations
