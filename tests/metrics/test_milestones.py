import msgspec
import pytest

from pykueue.api.workload import Workload
from pykueue.queueing.milestones import milestones

NOW = 100.0


def at(second):
    return f"1970-01-01T00:{second // 60:02}:{second % 60:02}Z"


def workload(*held, admission=True, evictions=(), past=None):
    """Created at second 10. Each of `held` is `Type@second` or `Type/reason@second`."""
    conditions = []
    for each in held:
        name, second = each.split("@")
        type, _, reason = name.partition("/")
        conditions.append(
            {"type": type, "status": "True", "reason": reason or type, "message": ""}
            | {"lastTransitionTime": at(int(second))}
        )
    counts = [{"reason": reason, "underlyingCause": cause, "count": count} for reason, cause, count in evictions]
    status = {
        "conditions": conditions,
        "admission": {"clusterQueue": "q", "podSetAssignments": []} if admission and held else None,
        "schedulingStats": {"evictions": counts},
        "accumulatedPastExecutionTimeSeconds": past,
    }
    return msgspec.convert({"metadata": {"creationTimestamp": at(10)}, "status": status}, Workload)


RUNNING = ("QuotaReserved@20", "Admitted@30")
READY = (*RUNNING, "PodsReady/Started@40")
RESERVED = {"quota_reserved_workloads_total": 1, "quota_reserved_wait_time_seconds": 90}
ADMITTED = {"admitted_workloads_total": 1, "admission_wait_time_seconds": 90}
CASES = {
    "nothing new": (workload(*READY), workload(*READY), {}),
    "admitted at once": (workload(), workload(*RUNNING), RESERVED | ADMITTED),
    "the wait restarts at a requeue": (
        workload("Requeued@70", admission=False),
        workload("Requeued@70", "QuotaReserved@99"),
        RESERVED | {"quota_reserved_wait_time_seconds": 30},
    ),
    "admitted after checks": (
        workload("QuotaReserved@20"),
        workload(*RUNNING),
        ADMITTED | {"admission_checks_wait_time_seconds": 80},
    ),
    "pods ready": (
        workload(*RUNNING),
        workload(*READY),
        {"ready_wait_time_seconds": 90, "admitted_until_ready_wait_time_seconds": 70},
    ),
    "a recovery is no start": (workload(*RUNNING), workload(*RUNNING, "PodsReady/Recovered@99"), {}),
    "first eviction": (
        workload(*READY),
        workload(*READY, "Evicted/Preempted@99", evictions=[("Preempted", "", 1)]),
        {
            "evicted_workloads_total Preempted ": 1,
            "evicted_workloads_once_total Preempted ": 1,
            "pods_ready_to_evicted_time_seconds Preempted ": 60,
        },
    ),
    "second eviction for one cause": (
        workload(*RUNNING, evictions=[("Deactivated", "AdmissionCheck", 1), ("Preempted", "", 1)]),
        workload(*RUNNING, "Evicted@99", evictions=[("Deactivated", "AdmissionCheck", 2), ("Preempted", "", 1)]),
        {"evicted_workloads_total Deactivated AdmissionCheck": 1},
    ),
    "deactivated while waiting": (
        workload(),
        workload("Evicted/Deactivated@99", admission=False, evictions=[("Deactivated", "", 1)]),
        {},
    ),
    "released": (
        workload(*RUNNING, "Evicted/DeactivatedDueToAdmissionCheck@95"),
        workload("Evicted/DeactivatedDueToAdmissionCheck@95", admission=False),
        {"workload_eviction_latency_seconds Deactivated": 5},
    ),
    "finished after an earlier run": (
        workload(*READY, past=7),
        workload(*READY, "Finished@99", past=7),
        {"finished_workloads_total": 1, "execution_time_seconds": 77},
    ),
    "a waiting slice is replaced": (
        workload(),
        workload("Finished/WorkloadSliceReplaced@99", admission=False),
        {"finished_workloads_total": 1, "replaced_workload_slices_total": 1},
    ),
}


@pytest.mark.parametrize(("old", "new", "expected"), CASES.values(), ids=CASES)
def test_a_change_counts_once_for_each_milestone(old, new, expected):
    found = [
        (" ".join([metric.name.removeprefix("kueue_"), *labels]), value)
        for metric, value, labels in milestones(old, new, NOW)
    ]
    assert sorted(found) == sorted(expected.items())
