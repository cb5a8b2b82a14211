"""What holds for every described kind, with sound jobs and with broken ones."""

import random
from contextlib import suppress
from copy import deepcopy

import pytest

from pykueue.api.config.settings import BUILT_IN
from pykueue.jobs import ConflictingAddition, JobError, Outcome, compose
from pykueue.jobs.registry import kind_named
from tests.jobs.kinds.samples import (
    RELATED,
    SPECS,
    admission,
    condition,
    created,
    job,
    kind_of,
    settled,
    started,
    view,
)
from tests.jobs.malformed import mutated, places

KUBEFLOW = ("PyTorchJob", "TFJob", "XGBoostJob", "PaddleJob", "JAXJob", "MPIJob")
POD_SETS = {
    "Simulation": {"coordinator": 1, "north": 2},
    "JobSet": {"lead": 1, "work": 6},
    "PyTorchJob": {"master": 1, "worker": 2},
    "TFJob": {"chief": 1, "master": 1, "ps": 1, "worker": 2, "evaluator": 1},
    "XGBoostJob": {"master": 1, "worker": 2},
    "PaddleJob": {"worker": 2},
    "JAXJob": {"worker": 2},
    "MPIJob": {"launcher": 1, "worker": 2},
    "TrainJob": {"fetch": 1, "node": 3},
    "RayCluster": {"head": 1, "small": 2},
    "RayJob": {"head": 1, "small": 2, "submitter": 1},
    "RayService": {"head": 1, "small": 2},
    "AppWrapper": {"a-0": 3, "a-1": 2},
    "SparkApplication": {"driver": 1, "executor": 2},
}


def spark(state, **executors):
    return {"applicationState": {"state": state, "errorMessage": "why"}, "executorState": executors}


WON, LOST = Outcome(True, "why"), Outcome(False, "why")
STATES = [  # kind, status, active, ready, outcome
    *((kind, None, False, False, None) for kind in SPECS),
    ("Simulation", {"pods": 3, **condition("Ready", "False")}, True, False, None),
    ("Simulation", {"pods": 0, "phase": "Crashed", "summary": "why"}, False, False, LOST),
    *((kind, {"replicaStatuses": {"A": {}, "B": {"active": 1}}}, True, False, None) for kind in KUBEFLOW),
    *(
        (kind, {"replicaStatuses": {"A": {"active": 0}}, **condition("Running")}, False, True, None)
        for kind in KUBEFLOW
    ),
    *((kind, condition("Succeeded", message="why"), False, False, WON) for kind in KUBEFLOW),
    *((kind, condition("Failed", message="why"), False, False, LOST) for kind in (*KUBEFLOW, "JobSet", "TrainJob")),
    ("JobSet", {"replicatedJobsStatus": [{"active": 2, "ready": 2}]}, True, False, None),
    ("JobSet", {"replicatedJobsStatus": [{"active": 2, "ready": 2}, {"succeeded": 1}]}, True, True, None),
    ("JobSet", condition("Completed", message="why"), False, False, WON),
    ("JobSet", condition("Completed", "False"), False, False, None),
    ("TrainJob", {"jobsStatus": [{"succeeded": 1}, {"active": 1, "ready": 1}]}, True, True, None),
    ("TrainJob", condition("Complete", message="why"), False, False, WON),
    ("RayCluster", {"state": "ready"}, True, True, None),
    ("RayCluster", {"state": "suspended"}, False, False, None),
    ("RayCluster", {"conditions": [{"type": "HeadPodReady", "reason": "ContainersNotReady"}]}, True, False, None),
    ("RayCluster", {"conditions": [{"type": "HeadPodReady", "reason": "HeadPodNotFound"}]}, False, False, None),
    ("RayService", condition("Ready"), True, True, None),
    ("RayService", {"pendingServiceStatus": {"rayClusterName": "c"}}, True, False, None),
    ("RayService", condition("Suspending"), True, False, None),
    ("RayService", {"activeServiceStatus": {}, **condition("Suspended")}, False, False, None),
    ("RayJob", {"jobDeploymentStatus": ""}, False, False, None),
    ("RayJob", {"jobDeploymentStatus": "Suspended"}, False, False, None),
    ("RayJob", {"jobDeploymentStatus": "Suspending", "jobStatus": "SUCCEEDED"}, True, False, None),
    ("RayJob", {"jobDeploymentStatus": "Running", "rayClusterStatus": {"state": "ready"}}, True, True, None),
    ("RayJob", {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED", "message": "why"}, True, False, WON),
    ("RayJob", {"jobDeploymentStatus": "Complete", "jobStatus": "FAILED", "message": "why"}, True, False, LOST),
    ("AppWrapper", condition("QuotaReserved"), True, False, None),
    ("AppWrapper", condition("PodsReady"), False, True, None),
    ("AppWrapper", {"phase": "Succeeded", **condition("ResourcesDeployed")}, False, False, Outcome(True, "")),
    ("AppWrapper", {"phase": "Failed", **condition("ResourcesDeployed")}, False, False, None),
    ("AppWrapper", {"phase": "Failed", **condition("ResourcesDeployed", "False")}, False, False, Outcome(False, "")),
    ("SparkApplication", spark("RUNNING", a="RUNNING", b="PENDING"), True, False, None),
    ("SparkApplication", spark("RUNNING", a="RUNNING", b="COMPLETED"), True, True, None),
    *(("SparkApplication", spark(state), True, False, None) for state in ("SUBMITTED", "FAILING", "SUSPENDING")),
    ("SparkApplication", spark("SUSPENDED"), False, False, None),
    ("SparkApplication", spark("COMPLETED"), False, False, WON),
    ("SparkApplication", spark("SUBMISSION_FAILED"), False, False, LOST),
]


@pytest.mark.parametrize("name", [name for name in BUILT_IN if "." in name and "leaderworkerset" not in name])
def test_each_built_in_name_has_its_adapter(name):
    kind = kind_named(name)
    assert kind.name == name
    assert kind.takes_prebuilt == (kind.resource.kind not in ("JAXJob", "SparkApplication"))
    assert kind.can_be_elastic == name.startswith("ray.io/")


@pytest.mark.parametrize("kind", SPECS)
def test_pod_sets(kind):
    assert [(each.name, each.count) for each in job(kind).pod_sets()] == list(POD_SETS[kind].items())
    assert list(job(kind).violations(None)) == []


@pytest.mark.parametrize(("kind", "status", "active", "ready", "outcome"), STATES)
def test_status(kind, status, active, ready, outcome):
    seen = job(kind, status=status)
    assert (seen.active, seen.pods_ready, seen.outcome) == (active, ready, outcome)


@pytest.mark.parametrize("kind", SPECS)
def test_stop_undoes_start_exactly(kind):
    waiting = created(kind, job(kind))
    running = started(kind, waiting)
    assert (waiting.suspended, running.suspended) == (True, False)
    assert str(running.body).count("'pool': 'a'") == len(POD_SETS[kind])
    stopped = settled(kind, running, lambda each: each.stop(waiting.pod_sets()))
    if kind == "TrainJob":
        assert started(kind, stopped).body == running.body
        del stopped.body["spec"]["runtimePatches"][-1]["trainingRuntimeSpec"]  # `test_training` checks what stays
    assert stopped.body == waiting.body


@pytest.mark.parametrize("kind", SPECS)
def test_a_workload_stands_for_its_job_once_that_runs(kind):
    waiting = created(kind, job(kind))
    workload = compose.workload_for(kind_of(kind).resource, waiting, waiting.pod_sets(), compose.Priority(), ())
    running = started(kind, waiting)
    assert compose.is_equivalent(workload, running, running.pod_sets())


@pytest.mark.parametrize("kind", SPECS)
def test_no_empty_value_is_written(kind):
    def empties(body):
        return {path for path, value in places(body) if value in ({}, [], "", None)}

    assert empties(started(kind, created(kind, job(kind))).body) <= empties(job(kind).body)


@pytest.mark.parametrize("kind", SPECS)
def test_an_admission_of_another_shape_conflicts(kind):
    waiting = created(kind, job(kind))
    with pytest.raises(ConflictingAddition, match="pod sets"):
        waiting.start(admission(waiting.pod_sets() * 2))


def meaning(value):
    """Less the difference between an empty field and none."""
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := meaning(item)) not in ({}, [], None)}
    return [meaning(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("kind", SPECS)
def test_broken_jobs_raise_only_job_errors_and_stop_undoes_start(kind):
    rng = random.Random(kind)
    statuses = [status for each, status, *_ in STATES if each == kind]
    sound = 0
    for _ in range(300):
        body, related = job(kind, status=rng.choice(statuses)).body, RELATED
        if kind == "TrainJob" and rng.random() < 0.5:
            related = {key: mutated(rng, runtime) for key, runtime in RELATED.items()}
        else:
            body = mutated(rng, body)
        before = deepcopy((body, related))
        sound += survives(kind, view(kind, body, related), related)
        assert (body, related) == before
    assert 30 < sound < 290


def survives(kind, new, related):
    """Whether it can be interpreted."""
    answers = new.suspended, new.active, new.pods_ready, new.exempt, new.outlives_deletion
    assert all(isinstance(answer, bool) for answer in answers)
    assert isinstance(new.on_hold + new.revision + (new.outcome.message if new.outcome else ""), str)
    assert all(count > 0 for count in new.reclaimable_pods().values())
    for attempt in (
        lambda: list(new.violations(None)),
        lambda: new.pod_priority_class,
        lambda: new.templates_in(new.draft()),
    ):
        with suppress(JobError):
            attempt()
    with suppress(JobError):
        assert settled(kind, new, lambda each: each.stop(job(kind).pod_sets()), related).suspended
    try:
        waiting = created(kind, view(kind, new.body | {"status": None}, related), related)
        pod_sets = waiting.pod_sets()
    except JobError as error:
        assert error.violation.path.startswith("spec")
        return False
    stopped = settled(kind, started(kind, waiting, related), lambda each: each.stop(pod_sets), related)
    assert stopped.suspended
    assert meaning([each.template for each in stopped.pod_sets()]) == meaning([each.template for each in pod_sets])
    return True
