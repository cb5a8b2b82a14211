"""The metrics that the controller exports. Their names, labels and buckets are Kueue's, and part of the API."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

CQ, PRIORITY_CLASS, ROLE = "cluster_queue", "priority_class", "replica_role"
LOCAL_QUEUE = ("name", "namespace")
PAIR = ("flavor", "resource")

_SHORT = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)
_HOURS = (1.0, *(2.5 * 2**step for step in range(13)))
_HALF_A_DAY = (*_HOURS, 20480.0, 40960.0)

METRICS: list[Metric] = []


@dataclass(frozen=True, slots=True, eq=False)
class Metric:
    name: str
    type: Literal["counter", "gauge", "histogram"]
    help: str
    labels: tuple[str, ...]
    """All but `replica_role`, which comes last."""
    buckets: tuple[float, ...] = ()
    twin: Metric | None = None
    """The same for each LocalQueue, whose name and namespace stand in for the first label."""


def _metric(
    name: str, help: str, *labels: str, buckets: tuple[float, ...] = (), twin: bool = False, prefix: str = "kueue_"
) -> Metric:
    counts = name.endswith("_total")
    metric = Metric(prefix + name, "histogram" if buckets else "counter" if counts else "gauge", help, labels, buckets)
    if twin:
        shorter = _HOURS if metric.name == "kueue_admission_wait_time_seconds" else buckets
        local = _metric(f"local_queue_{name}", help, *LOCAL_QUEUE, *labels[1:], buckets=shorter)
        metric = replace(metric, twin=local)
    METRICS.append(metric)
    return metric


def _counted(name: str, help: str, *labels: str) -> Metric:
    return _metric(name, help, CQ, *labels, PRIORITY_CLASS, twin=True)


def _timed(name: str, help: str, buckets: tuple[float, ...] = _HOURS) -> Metric:
    return _metric(name, help, CQ, PRIORITY_CLASS, buckets=buckets, twin=True)


def _quota(name: str, help: str) -> Metric:
    return _metric(f"cluster_queue_{name}", help, "cohort", CQ, *PAIR)


_CAUSE = ("reason", "underlying_cause")
_ANCESTRY = ("parent_cohort", "root_cohort")
_BUILD = ("git_version", "git_commit", "build_date", "go_version", "compiler", "platform")

BUILD_INFO = _metric("build_info", "Always 1. It has no replica_role.", *_BUILD)
LEADING = _metric("leading", "1 on the replica that schedules, else 0. It has no replica_role.", prefix="pykueue_")

# The scheduler
ATTEMPTS = _metric("admission_attempts_total", "Scheduling cycles: success if one reserved quota.", "result")
ATTEMPT_DURATION = _metric("admission_attempt_duration_seconds", "The length of a cycle.", "result", buckets=_SHORT)
PREEMPTION_SKIPS = _metric(
    "admission_cycle_preemption_skips", "Preemptors that lost out to another ClusterQueue in the last cycle.", CQ
)
RECOMPUTATIONS = _metric(
    "preemption_target_recomputations_total", "Victims chosen again, as another preemptor had them.", CQ, "result"
)
PREEMPTED = _metric("preempted_workloads_total", "Preemptions.", "preempting_cluster_queue", "reason")

# What happens to Workloads
RESERVATIONS = _counted("quota_reserved_workloads_total", "Reservations of quota.")
ADMISSIONS = _counted("admitted_workloads_total", "Admissions.")
FINISHES = _counted("finished_workloads_total", "Workloads that finished.")
EVICTIONS = _counted("evicted_workloads_total", "Evictions of Workloads that held quota.", *_CAUSE)
FIRST_EVICTIONS = _metric(
    "evicted_workloads_once_total", "Each Workload's first eviction for a cause.", CQ, *_CAUSE, PRIORITY_CLASS
)
REPLACED_SLICES = _metric("replaced_workload_slices_total", "Slices of elastic jobs that a newer one replaced.", CQ)
EXCEEDED_QUOTA = _metric(
    "exceeded_quota_workloads_total", "Jobs whose pods requested more than their Workload held.", CQ, prefix="pykueue_"
)
RESERVATION_WAIT = _timed("quota_reserved_wait_time_seconds", "From queued to holding quota.")
ADMISSION_WAIT = _timed("admission_wait_time_seconds", "From queued to admitted.", _HALF_A_DAY)
CHECKS_WAIT = _timed("admission_checks_wait_time_seconds", "From holding quota to admitted, where checks came between.")
READY_WAIT = _timed("ready_wait_time_seconds", "From queued to ready pods.")
START_WAIT = _timed("admitted_until_ready_wait_time_seconds", "From admitted to ready pods.")
EXECUTION_TIME = _timed("execution_time_seconds", "From admitted to finished, over all runs.", _HALF_A_DAY)
READY_TO_EVICTED = _metric(
    "pods_ready_to_evicted_time_seconds", "From ready pods to eviction.", CQ, *_CAUSE, buckets=_HOURS
)
EVICTION_LATENCY = _metric(
    "workload_eviction_latency_seconds", "From eviction to the release of quota.", CQ, "reason", buckets=_HOURS
)
CREATION_LATENCY = _metric(
    "workload_creation_latency_seconds",
    "From the creation of a job to that of its Workload.",
    "job_kind",
    buckets=tuple(0.01 * 2**step for step in range(11)),
)
GATE_REMOVAL = _metric(
    "pod_scheduling_gate_removal_seconds", "From admitted to a pod's ungating.", "name", CQ, "is_group", buckets=_SHORT
)
DISPATCHED = _metric("workloads_dispatched_total", "Copies made on workers.", CQ, "cluster", prefix="multikueue_")
ADMITTED_REMOTELY = _metric("workloads_admitted_total", "Admissions on workers.", CQ, "cluster", prefix="multikueue_")

# Queues
PENDING = _metric("pending_workloads", "Waiting: active if due a try, else inadmissible.", CQ, "status", twin=True)
PENDING_SHAPES = _metric("pending_scheduling_hashes", "Different shapes among the waiting.", CQ, "status")
UNADMITTED = _metric("unadmitted_workloads", "Not admitted, by why.", CQ, *_CAUSE)
LOCAL_UNADMITTED = _metric("local_queue_unadmitted_workloads", "Not admitted, by why.", *LOCAL_QUEUE, CQ, *_CAUSE)
RESERVING = _metric("reserving_active_workloads", "Workloads that hold quota.", CQ, twin=True)
ADMITTED = _metric("admitted_active_workloads", "Workloads that are admitted and unfinished.", CQ, twin=True)
FINISHED = _metric("finished_workloads", "Finished Workloads that still exist.", CQ, twin=True)
STATUS = _metric("cluster_queue_status", "1 for one of pending, active and terminating.", CQ, "status")
INFO = _metric("cluster_queue_info", "Always 1.", CQ, *_ANCESTRY)
NOMINAL_QUOTA = _quota("nominal_quota", "The nominal quota.")
BORROWING_LIMIT = _quota("borrowing_limit", "The borrowing limit, or +Inf.")
LENDING_LIMIT = _quota("lending_limit", "The lending limit, or +Inf.")
RESERVED_RESOURCES = _quota("resource_reservation", "What Workloads that hold quota are charged.")
USED_RESOURCES = _quota("resource_usage", "What admitted Workloads are charged.")
PENDING_RESOURCES = _metric("cluster_queue_resource_pending", "What waiting Workloads ask for.", CQ, "resource")
SHARE = _metric("cluster_queue_weighted_share", "The fair share. NaN when borrowing at weight 0.", CQ, "cohort")
LOCAL_STATUS = _metric("local_queue_status", "1 for one of True, False and Unknown.", *LOCAL_QUEUE, "active")
LOCAL_RESERVED = _metric("local_queue_resource_reservation", RESERVED_RESOURCES.help, *LOCAL_QUEUE, *PAIR)
LOCAL_USED = _metric("local_queue_resource_usage", USED_RESOURCES.help, *LOCAL_QUEUE, *PAIR)
LOCAL_HISTORY = _metric(
    "local_queue_admission_fair_sharing_usage", "Decayed past usage, over the weight.", *LOCAL_QUEUE, CQ
)

# Usage
_CHARGE = (CQ, "namespace", "user", *PAIR)
USAGE = _metric("usage_seconds_total", "Seconds of a core, a GiB or a device.", *_CHARGE, prefix="pykueue_")
USAGE_LOST = _metric("usage_lost_seconds_total", "Those of runs that ended by eviction.", *_CHARGE, prefix="pykueue_")
RUNS = _metric("runs_total", "Runs that have ended.", CQ, "outcome", prefix="pykueue_")
STORE_DOWN = _metric("history_store_down", "1 while past runs cannot be stored, else 0.", prefix="pykueue_")

# Budgets
_BUDGET = ("budget", "resource")
BUDGET_HOURS = _metric("budget_hours", "The hours of each period.", *_BUDGET, prefix="pykueue_")
BUDGET_SPENT = _metric("budget_spent_hours", "What is spent in this period.", *_BUDGET, prefix="pykueue_")
BUDGET_PROMISED = _metric(
    "budget_promised_hours", "What the time limits of running jobs may still take.", *_BUDGET, prefix="pykueue_"
)

# Cohorts
COHORT_INFO = _metric("cohort_info", "Always 1.", "cohort", *_ANCESTRY)
COHORT_SHARE = _metric("cohort_weighted_share", SHARE.help, "cohort")
COHORT_QUOTA = _metric("cohort_subtree_quota", "The nominal quota in and below it.", "cohort", *PAIR)
COHORT_RESERVED = _metric("cohort_subtree_resource_reservations", "What is charged below it.", "cohort", *PAIR)
COHORT_ADMITTED = _metric("cohort_subtree_admitted_active_workloads", "Admitted Workloads below it.", "cohort")
COHORT_ADMISSIONS = _metric("cohort_subtree_admitted_workloads_total", "Admissions below it.", "cohort", PRIORITY_CLASS)
