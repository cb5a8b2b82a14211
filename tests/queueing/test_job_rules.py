"""Each rule of what to do next with a job and its Workload, by name."""

from typing import NamedTuple

import pytest
from msgspec.structs import replace

from pykueue.api import keys
from pykueue.api.conditions import Condition
from pykueue.api.config import Configuration
from pykueue.api.config.settings import ObjectRetentionPolicies, WorkloadRetention
from pykueue.api.workload import AdmissionCheckState, PriorityClassRef, Workload
from pykueue.jobs import Job
from pykueue.jobs.batch import BATCH_JOB, BatchJob
from pykueue.jobs.compose import Priority
from pykueue.jobs.job import MULTIKUEUE
from pykueue.queueing.job_rules import (
    DeleteJob,
    DeleteWorkload,
    Facts,
    Finish,
    PatchWorkload,
    RemoveFinalizers,
    Report,
    Start,
    Stop,
    SyncHold,
    next_actions,
)
from tests.jobs.builders import ELASTIC, NOON, QUEUED, admitted, job, view, workload


class HeldJob(BatchJob):
    on_hold = "It is scaled to zero"


def having(base, type, reason="Because", status="True"):
    conditions = (*base.status.conditions, Condition(type, status, reason, "why", NOON))
    return replace(base, status=replace(base.status, conditions=conditions))


def edited(base, part, **fields):
    return replace(base, **{part: replace(getattr(base, part), **fields)})


def deactivated(reason):
    return edited(having(PENDING, "Evicted", reason), "spec", active=False)


SUSPENDED, RUNNING = job(), job(suspend=False, status={"active": 2})
DRAINING, HELD = job(status={"active": 1}), view(HeldJob, job().body)
SUCCEEDED, FAILED = (
    job(suspend=False, status={"conditions": [{"type": type, "status": "True", "message": "end"}]})
    for type in ("Complete", "Failed")
)
MOVED, URGENT = job(labels={keys.QUEUE_NAME: "other"}), job(labels=QUEUED | {keys.PRIORITY_CLASS: "high"})
PENDING = workload(SUSPENDED)
ADMITTED, ON_HOLD = admitted(PENDING), having(PENDING, "QuotaReserved", "OnHold", "False")
EVICTED, DELETED = having(ADMITTED, "Evicted", "Preempted"), edited(ADMITTED, "metadata", deletion_timestamp=NOON)
DISPATCHED = edited(ADMITTED, "status", cluster_name="worker")
HIGH = Priority(9, PriorityClassRef("kueue.x-k8s.io", "WorkloadPriorityClass", "high"))
PLAIN = Configuration(wait_for_pods_ready=None)
RETAINING = replace(PLAIN, object_retention_policies=ObjectRetentionPolicies(WorkloadRetention(None, 60)))
REPORT, RELEASE = Report(release_quota=False, pods_ready=False), Report(release_quota=True, pods_ready=False)
EVICT = Stop("WorkloadEvictedDueToPreempted", "why")


class Rule(NamedTuple):
    job: Job
    workload: Workload
    actions: list
    facts: Facts = Facts()
    config: Configuration = PLAIN


GROWTH = replace(PENDING, metadata=replace(PENDING.metadata, annotations={keys.WORKLOAD_SLICE_REPLACEMENT_FOR: "ns/a"}))
RULES = {
    "a waiting job is left alone": Rule(SUSPENDED, PENDING, [REPORT]),
    "an admitted job is started": Rule(SUSPENDED, ADMITTED, [REPORT, Start()]),
    "a running job is left alone": Rule(RUNNING, ADMITTED, [REPORT]),
    "quota alone starts no job": Rule(SUSPENDED, having(PENDING, "QuotaReserved"), [REPORT]),
    "a job that runs unadmitted is stopped": Rule(
        RUNNING, PENDING, [Stop("NotAdmitted", "Not admitted by cluster queue"), REPORT]
    ),
    "an elastic job runs on while it waits to grow": Rule(job(suspend=False, annotations=ELASTIC), GROWTH, [REPORT]),
    "an elastic job cannot start itself": Rule(
        job(suspend=False, annotations=ELASTIC), PENDING, [Stop("NotAdmitted", "Not admitted by cluster queue"), REPORT]
    ),
    "an evicted job is stopped": Rule(RUNNING, EVICTED, [EVICT, REPORT]),
    "quota is kept while pods are active": Rule(DRAINING, EVICTED, [EVICT, REPORT]),
    "quota is released once no pod is": Rule(SUSPENDED, EVICTED, [EVICT, RELEASE]),
    "quota is kept while a worker runs the job": Rule(
        SUSPENDED, EVICTED, [EVICT, REPORT], Facts(stopped_remotely=False)
    ),
    "readiness is reported where it is awaited": Rule(
        RUNNING, ADMITTED, [Report(release_quota=False, pods_ready=True)], config=Configuration()
    ),
    "success finishes the Workload": Rule(SUCCEEDED, ADMITTED, [Finish("Succeeded", "end")]),
    "failure finishes it, even if evicted": Rule(FAILED, EVICTED, [Finish("Failed", "end")]),
    "a finished Workload loses its finalizer": Rule(SUCCEEDED, having(ADMITTED, "Finished"), [RemoveFinalizers()]),
    "a deleted Workload stops its job before it goes": Rule(
        RUNNING, DELETED, [Stop("WorkloadDeleted", "Workload is deleted"), RemoveFinalizers()]
    ),
    "a job that has ended needs no stopping": Rule(SUCCEEDED, DELETED, [RemoveFinalizers()]),
    "a job on hold puts its Workload on hold": Rule(HELD, ADMITTED, [SyncHold()]),
    "a hold is written once": Rule(HELD, ON_HOLD, []),
    "a hold ends with the job's": Rule(SUSPENDED, ON_HOLD, [SyncHold()]),
    "a waiting job moves with its label": Rule(
        MOVED,
        PENDING,
        [
            REPORT,
            PatchWorkload({"spec": {"queueName": "other"}, "metadata": {"annotations": {keys.FIRST_QUEUE: "main"}}}),
        ],
    ),
    "a job with quota keeps its queue": Rule(MOVED, ADMITTED, [REPORT, Start()]),
    "a manager's copy ignores its job's labels": Rule(
        MOVED, edited(PENDING, "metadata", labels={keys.MULTIKUEUE_ORIGIN: "manager"}), [REPORT]
    ),
    "a priority class is carried over": Rule(
        URGENT,
        PENDING,
        [REPORT, PatchWorkload({"spec": {"priority": 9, "priorityClassRef": HIGH.source}})],
        Facts(labelled_priority=HIGH),
    ),
    "a missing priority class is not": Rule(URGENT, PENDING, [REPORT]),
    "a job with quota gets no first class": Rule(URGENT, ADMITTED, [REPORT, Start()], Facts(labelled_priority=HIGH)),
    "a lifted gate is carried over": Rule(
        SUSPENDED,
        edited(PENDING, "metadata", annotations={keys.ADMISSION_GATED_BY: "example.com/gate"}),
        [REPORT, PatchWorkload({"metadata": {"annotations": {keys.ADMISSION_GATED_BY: None}}})],
    ),
    "a job that left the queues loses its turn": Rule(
        SUSPENDED, ADMITTED, [REPORT, DeleteWorkload()], Facts(queued=False)
    ),
    "a job about to be deactivated is not started": Rule(SUSPENDED, having(ADMITTED, "DeactivationTarget"), [REPORT]),
    "a dispatched job without managedBy stays suspended": Rule(SUSPENDED, DISPATCHED, [REPORT]),
    "one that its MultiKueue check lets run here is started": Rule(
        SUSPENDED, ADMITTED, [REPORT, Start()], Facts(dispatch_check=AdmissionCheckState("workers", "Ready", NOON, ""))
    ),
    "a dispatched job with managedBy is started": Rule(job(managedBy=MULTIKUEUE), DISPATCHED, [REPORT, Start()]),
    "a job that we deactivated is deleted after its retention": Rule(
        SUSPENDED,
        deactivated("DeactivatedDueToAdmissionCheck"),
        [REPORT, DeleteJob(NOON.timestamp() + 60, "It has been deactivated for 60 s")],
        config=RETAINING,
    ),
    "but not without a retention": Rule(SUSPENDED, deactivated("DeactivatedDueToAdmissionCheck"), [REPORT]),
    "nor if a user deactivated it": Rule(SUSPENDED, deactivated("Deactivated"), [REPORT], config=RETAINING),
    "nor if it was reactivated in between": Rule(
        SUSPENDED, having(deactivated("DeactivatedDueToAdmissionCheck"), "Requeued"), [REPORT], config=RETAINING
    ),
}


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_next_actions(rule):
    assert list(next_actions(BATCH_JOB, rule.job, rule.workload, rule.facts, rule.config)) == rule.actions
