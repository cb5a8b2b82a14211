from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from pykueue.api import keys, last_lines
from pykueue.api.arrays import JobArray
from pykueue.api.meta import ObjectMeta
from pykueue.api.workload import Workload
from pykueue.client.rows import job_rows

NOW = datetime(2026, 1, 1, 12, tzinfo=UTC)
TIMED_OUT = "DeactivatedDueToMaximumExecutionTimeExceeded"


def condition(type, ago, reason="Any", message=""):
    at = (NOW - timedelta(seconds=ago)).isoformat()
    return {"type": type, "status": "True", "reason": reason, "message": message, "lastTransitionTime": at}


def workload(*conditions, name="w", owner=("batch/v1", "Job", "a"), labels=None, past=None, **spec):
    owners = [dict(zip(("apiVersion", "kind", "name"), owner, strict=True), uid="u", controller=True)]
    metadata = {"name": name, "namespace": "team", "ownerReferences": owners, "labels": labels or {}}
    status = {"conditions": conditions, "accumulatedPastExecutionTimeSeconds": past}
    return msgspec.convert({"metadata": metadata, "spec": spec, "status": status}, Workload)


def pod(code, reason="Error", at="1", **metadata):
    ending = {"exitCode": code, "reason": reason, "finishedAt": at}
    metadata |= {"namespace": "team", "annotations": {keys.WORKLOAD: "w"}}
    return {"metadata": metadata, "status": {"containerStatuses": [{"state": {"terminated": ending}}]}}


RAN, FAILED = condition("Admitted", 60), condition("Finished", 20, "Failed")
PREEMPTED = condition("Evicted", 5, "Preempted")


@pytest.mark.parametrize(
    ("given", "pods", "expected"),
    [
        (workload(), [], ("Waiting", None, 100, "", None)),
        (workload(active=False), [], ("Stopped", None, 100, "", None)),
        (workload(RAN, past=10), [pod(1)], ("Running", 70, 30, "", None)),
        (workload(RAN, PREEMPTED), [], ("Stopping", 60, 40, "Preempted", None)),
        (workload(PREEMPTED, past=55), [], ("Waiting", 55, 45, "Preempted", None)),
        (workload(RAN, condition("Finished", 20, "Succeeded")), [pod(1)], ("Succeeded", 40, None, "", 0)),
        (
            workload(RAN, FAILED),
            [pod(1), pod(2, at="2"), pod(143, at="3", deletionTimestamp="")],
            ("Failed", 40, None, "", 2),
        ),
        (workload(RAN, FAILED), [pod(137, "OOMKilled")], ("Failed", 40, None, "OutOfMemory", 137)),
        (workload(RAN, FAILED), [], ("Failed", 40, None, "", None)),
        (workload(RAN, FAILED, PREEMPTED), [pod(143)], ("Failed", 40, None, "Preempted", None)),
        (workload(condition("Evicted", 5, TIMED_OUT), active=False), [], ("Failed", 100, None, "TimeLimit", None)),
    ],
)
def test_how_a_job_stands(given, pods, expected):
    limited = msgspec.structs.replace(
        given, spec=msgspec.structs.replace(given.spec, maximum_execution_time_seconds=100)
    )
    [row] = job_rows([limited], NOW, pods=pods)
    assert (row.state, row.seconds_used, row.seconds_left, row.cause, row.exit_code) == expected


def test_a_cancelled_job_is_listed_only_while_it_holds_quota():
    def cancelled(given):
        return msgspec.structs.replace(given, metadata=msgspec.structs.replace(given.metadata, deletion_timestamp=NOW))

    assert [len(job_rows([cancelled(each)], NOW)) for each in (workload(RAN), workload())] == [1, 0]


def test_each_job_has_one_row_whatever_it_has_of_workloads():
    def job(name, **status):
        return {"metadata": {"name": name, "namespace": "team"}, "spec": {"suspend": True}, "status": status}

    counts = {"points": 9, "running": 1, "failed": 1, "failedIndexes": "3"}
    array = msgspec.convert({"metadata": {"name": "s", "namespace": "team", "uid": "s"}, "status": counts}, JobArray)
    ray = "ray.io/v1", "RayJob", "r"
    workloads = [
        workload(),
        *(workload(name="next", owner=ray), workload(RAN, name="first", owner=ray)),
        workload(name="variant", owner=(f"{keys.GROUP}/v1beta2", "Workload", "w")),
        *(workload(RAN, owner=("batch/v1", "Job", f"s-{n}"), labels={keys.ARRAY_UID: "s"}) for n in (1, 2)),
    ]
    jobs = [job("a"), job("new"), job("old", conditions=[condition("Complete", 1)])]
    rows = job_rows(workloads, NOW, jobs=jobs, job_arrays=[array])
    assert {row.job: row.state for row in rows} == {
        "job.batch/a": "Waiting",
        "job.batch/new": "Waiting",
        "job.batch/old": "Succeeded",
        "jobarray.pykueue.dev/s": "Running",
        "rayjob.ray.io/r": "Running",
    }
    assert [(row.message, row.seconds_used) for row in rows if row.is_array] == [
        ("1 failed (3), 1 running, 7 waiting", 120)
    ]


def test_kept_lines_are_bounded_and_the_newest():
    lines = tuple(f"{number} " + "\x1b" * 400 for number in range(50))
    text = last_lines.encode([last_lines.LastLines(f"pod-{n}", "main", lines) for n in range(4)])
    assert len(text.encode()) <= last_lines.MOST_BYTES
    assert [each.lines[-1] for each in last_lines.kept_on(ObjectMeta(annotations={keys.LAST_LINES: text}))] == [
        lines[-1]
    ] * 4
    assert last_lines.kept_on(ObjectMeta(annotations={keys.LAST_LINES: "[1"})) == []
