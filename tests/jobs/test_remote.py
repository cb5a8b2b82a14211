"""What is sent to a worker cluster for each kind of job, and what comes back."""

import pytest

from pykueue.api import keys
from pykueue.api.meta import Resource, Untyped
from pykueue.jobs import compose, remote, rules
from pykueue.jobs.batch import BATCH_JOB
from pykueue.jobs.job import MULTIKUEUE
from pykueue.jobs.pods.leader_worker_set import LEADER_WORKER_SET
from pykueue.jobs.pods.pod import PLAIN_POD, TERMINATION_TARGET
from pykueue.jobs.templates import dig
from tests.jobs import builders
from tests.jobs.builders import ELASTIC, NOON, nothing, pod_spec
from tests.jobs.kinds import samples

SENT = [kind for kind in samples.SPECS if kind != "SparkApplication"]
MARKS = {keys.MULTIKUEUE_ORIGIN: "origin"}


def workload_of(kind, job):
    return compose.workload_for(kind.resource, job, job.pod_sets(), compose.Priority(), ())


def handed_over(kind, job):
    body = job.draft()
    remote.set_managed_by(kind, body)
    return kind.view(Untyped.of(body), job.related)


@pytest.mark.parametrize("name", SENT)
def test_a_twin_is_the_job_as_it_was_before_it_started(name):
    kind = samples.kind_of(name)
    waiting = handed_over(kind, samples.created(name, samples.job(name)))
    assert remote.why_not_dispatchable(kind, waiting) == ""
    assert remote.is_managed_by_multikueue(kind, waiting) == (name != "Simulation")
    workload = workload_of(kind, waiting)
    twin = samples.view(name, remote.remote_job(kind, samples.started(name, waiting), workload, MARKS))
    assert twin.suspended or twin.stopping
    assert MULTIKUEUE not in str(twin.body["spec"])
    assert "'pool': 'a'" not in str(twin.body)
    assert (twin.metadata.labels, remote.workload_name(twin)) == (
        MARKS,
        workload.metadata.name,
    )
    assert compose.is_equivalent(workload, twin, twin.pod_sets())
    assert rules.violations(twin, None, has_default_queue=False, kind=kind) == []


@pytest.mark.parametrize(
    ("given", "expected"),
    [(None, MULTIKUEUE), ("kubernetes.io/job-controller", MULTIKUEUE), ("example.com/other", "example.com/other")],
)
def test_only_a_job_of_the_usual_operator_is_handed_over(given, expected):
    job = handed_over(BATCH_JOB, builders.job(managedBy=given))
    assert job.body["spec"]["managedBy"] == expected
    assert ("spec.managedBy is not" in remote.why_not_dispatchable(BATCH_JOB, job)) == (expected != MULTIKUEUE)


def test_what_cannot_be_sent():
    spark = "SparkApplication"
    assert "cannot run in a worker cluster" in remote.why_not_dispatchable(samples.kind_of(spark), samples.job(spark))
    assert "has started in this cluster" in remote.why_not_dispatchable(PLAIN_POD, builders.pod(phase="Running"))


@pytest.mark.parametrize("manual", [False, True])
def test_a_jobs_selector_is_the_workers_to_make_unless_it_is_manual(manual):
    template = {"metadata": {"labels": {"controller-uid": "1", "app": "a"}}, "spec": pod_spec()}
    job = builders.job(template=template, selector={"matchLabels": {"app": "a"}}, manualSelector=manual)
    spec = remote.remote_job(BATCH_JOB, job, builders.workload(job), MARKS)["spec"]
    assert ("selector" in spec, "controller-uid" in spec["template"]["metadata"]["labels"]) == (manual, manual)


def test_an_external_twin_has_only_metadata_and_spec():
    kind = remote.external_kind(Resource("example.com", "v1", "Render", "renders", True))
    body = {"metadata": builders.metadata(finalizers=["a"]), "spec": {"managedBy": MULTIKUEUE, "n": 1}, "more": 1}
    twin = remote.remote_job(kind, kind.view(Untyped.of(body), nothing), builders.workload(builders.job()), MARKS)
    assert (list(twin), twin["spec"]) == (["metadata", "spec"], {"n": 1})
    assert list(twin["metadata"]) == ["name", "namespace", "labels", "annotations"]


def test_a_leader_worker_set_has_the_same_workload_names_on_both_sides():
    spec = {"leaderWorkerTemplate": {"workerTemplate": {"spec": pod_spec()}}}
    job = LEADER_WORKER_SET.view(Untyped.of({"metadata": builders.metadata(), "spec": spec}), nothing)
    body = remote.remote_job(LEADER_WORKER_SET, job, workload_of(LEADER_WORKER_SET, job), MARKS)
    body["metadata"]["uid"] = "the-workers-own"
    twin = LEADER_WORKER_SET.view(Untyped.of(body), nothing)
    assert (twin.workload_names(3), twin.prebuilt_workload) == (job.workload_names(3), "")
    assert remote.workload_name(twin) == job.workload_names(0)[0]


def test_an_elastic_twin_grows_only_with_the_slice_that_pays_for_it():
    small, large = (builders.job(annotations=ELASTIC, parallelism=size, generation=size) for size in (1, 3))
    assert remote.updated_remote_job(large, small, builders.workload(small)) == small.body
    grown = remote.updated_remote_job(large, small, builders.workload(large))
    assert grown["spec"]["parallelism"] == 3
    assert dig(grown, "metadata", "annotations", keys.PREBUILT_WORKLOAD_NAME) == builders.workload(large).metadata.name


def test_edits_that_reach_a_ray_twin():
    def updated(name, annotations, edit):
        twin, job = (samples.job(name, annotations=dict(annotations)) for _ in range(2))
        edit(job.body["spec"])
        return remote.updated_remote_job(job, twin, workload_of(samples.kind_of(name), job))["spec"]

    def grow(spec):
        spec["workerGroupSpecs"][0]["replicas"] = 9

    assert updated("RayCluster", ELASTIC, grow)["workerGroupSpecs"][0]["replicas"] == 9
    assert updated("RayCluster", {}, grow) == samples.SPECS["RayCluster"]
    assert updated("RayService", {}, lambda spec: spec.update(serveConfigV2="new"))["serveConfigV2"] == "new"


MARK = {
    "type": "Suspended",
    "status": "True",
    "reason": "MultiKueueAdapter",
    "lastTransitionTime": "2026-01-01T12:00:00Z",
}
FIRST, SECOND = {"startTime": "first"}, {"startTime": "second"}


@pytest.mark.parametrize(
    ("suspended", "ours", "twin_suspended", "theirs", "expected"),
    [
        (False, {}, False, FIRST | {"active": 2}, FIRST | {"active": 2}),
        (False, FIRST | {"failed": 3}, False, SECOND | {"failed": 1}, FIRST | {"failed": 3}),
        (False, {}, True, {"ready": 0}, None),
        (True, {}, False, FIRST, {"conditions": [MARK]}),
        (True, {"conditions": [MARK]}, False, FIRST, None),
        (True, {"active": 2}, True, FIRST | {"ready": 0}, {"startTime": None, "ready": 0}),
    ],
    ids=["running", "run again", "twin not started", "not started here", "marked already", "stopped"],
)
def test_a_jobs_status_is_one_that_kubernetes_accepts(suspended, ours, twin_suspended, theirs, expected):
    twin = builders.job(suspend=twin_suspended, status=theirs)
    assert builders.job(suspend=suspended, status=ours).status_from(twin.object, NOON) == expected


def test_a_pod_does_not_fail_with_a_twin_that_was_evicted():
    ours = builders.pod(gated=True)
    assert ours.status_from(builders.pod(phase="Failed").object, NOON)["phase"] == "Failed"
    assert ours.status_from(builders.pod(phase="Failed", conditions=[TERMINATION_TARGET]).object, NOON) is None
    assert ours.status_from(builders.pod().object, NOON) is None
    assert builders.pod(gated=True, phase="Running").idle_status()["phase"] == "Pending"
    assert builders.pod(phase="Running").idle_status() is None
