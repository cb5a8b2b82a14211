"""JobSet, the Kubeflow jobs and TrainJob."""

import pytest
import yaml

from pykueue.api import keys
from pykueue.api.topology import TopologyRequest
from pykueue.jobs import JobError
from pykueue.jobs.templates import dig
from tests.jobs.kinds.samples import (
    RELATED,
    admission,
    child_of,
    condition,
    created,
    job,
    pod,
    roles,
    runtime,
    runtime_job,
    settled,
    started,
    view,
)


def test_child_jobs_are_sub_groups():
    assert job("JobSet").pod_sets()[1].topology_request == TopologyRequest(
        pod_index_label="batch.kubernetes.io/job-completion-index",
        sub_group_index_label="jobset.sigs.k8s.io/job-index",
        sub_group_count=2,
    )


@pytest.mark.parametrize(("succeeded", "spare"), [(0, {}), (1, {"work": 3}), (9, {"work": 6})])
def test_succeeded_child_jobs_give_back_their_pods(succeeded, spare):
    status = {"replicatedJobsStatus": [{"name": "work", "succeeded": succeeded}]}
    assert job("JobSet", status=status).reclaimable_pods() == spare


@pytest.mark.parametrize("kind", ["PyTorchJob", "TFJob", "XGBoostJob", "PaddleJob", "JAXJob", "MPIJob"])
def test_kubeflow_ranks_and_priority(kind):
    seen = job(kind, runPolicy={"schedulingPolicy": {"priorityClass": "high"}})
    assert seen.pod_priority_class == "high"
    assert seen.pod_sets()[0].topology_request.pod_index_label == "training.kubeflow.org/replica-index"


@pytest.mark.parametrize(
    ("policy", "spare"),
    [
        ({"maxRestarts": 0, "rules": [{"action": "RestartJobAndIgnoreMaxRestarts"}]}, {"work": 3}),
        ({"maxRestarts": 1}, {}),
        ({"rules": [{"action": "RestartJobSetAndIgnoreMaxRestarts"}]}, {}),
    ],
)
def test_a_child_job_that_a_restart_would_run_again_keeps_its_pods(policy, spare):
    status = {"replicatedJobsStatus": [{"name": "work", "succeeded": 1}]}
    assert job("JobSet", status=status, failurePolicy=policy).reclaimable_pods() == spare


@pytest.mark.parametrize(
    ("kind", "field"),
    [("TFJob", "tf"), ("PyTorchJob", "pytorch"), ("XGBoostJob", "xgb"), ("PaddleJob", "paddle"), ("JAXJob", "jax")],
)
def test_every_role_is_charged_whatever_its_name_or_case(kind, field):
    def names(*given):
        return [each.name for each in job(kind, **{f"{field}ReplicaSpecs": roles(*given)}).pod_sets()]

    assert names("Actor", "worker", "Ps", "CHIEF") == ["chief", "ps", "worker", "actor"]
    with pytest.raises(JobError, match="another pod set is named worker"):
        names("Worker", "worker")


def test_an_mpi_worker_has_no_replicas_by_default():
    specs = {role: {"template": pod()} for role in ("Launcher", "Worker")}
    assert [each.count for each in job("MPIJob", mpiReplicaSpecs=specs).pod_sets()] == [1, 0]


def test_a_pytorch_job_that_an_autoscaler_would_resize_is_refused():
    assert created("PyTorchJob", job("PyTorchJob", elasticPolicy={"maxReplicas": 9})).pod_sets()
    with pytest.raises(JobError, match=r"^spec.elasticPolicy.metrics: "):
        created("PyTorchJob", job("PyTorchJob", elasticPolicy={"metrics": [{"type": "Resource"}]})).pod_sets()


@pytest.mark.parametrize(
    ("kind", "changes", "policy"),
    [
        ("MPIJob", {}, "Running"),
        ("MPIJob", {"runPolicy": {"cleanPodPolicy": "All"}}, "All"),
        ("TFJob", {}, "Running"),
        ("TFJob", {"tfReplicaSpecs": roles("Worker")}, None),
        ("PyTorchJob", {}, None),
    ],
)
def test_pods_that_never_exit_end_with_their_job(kind, changes, policy):
    assert created(kind, job(kind, **changes)).body["spec"]["runPolicy"].get("cleanPodPolicy") == policy


GROUPED = {"Launcher": {"template": pod() | {"metadata": {"annotations": {keys.PODSET_GROUP_NAME: "g"}}}}}


@pytest.mark.parametrize(
    ("changes", "offset"),
    [
        ({}, "1"),
        ({"runLauncherAsWorker": False}, None),
        ({"mpiReplicaSpecs": roles("Worker")}, None),
        ({"mpiReplicaSpecs": roles("Worker") | GROUPED}, None),
    ],
)
def test_a_working_launcher_shifts_the_ranks(changes, offset):
    workers = created("MPIJob", job("MPIJob", **changes)).pod_sets()[-1]
    assert dig(workers.template, "metadata", "annotations", keys.POD_INDEX_OFFSET) == offset


def train_job(training_runtime, **spec):
    reference = {"kind": "TrainingRuntime", "name": "own"}
    return job("TrainJob", related={("TrainingRuntime", "ns/own"): training_runtime}, runtimeRef=reference, **spec)


NODE = runtime_job("node", "trainer", pod("node"), replicas=5)
MPI = runtime_job("launcher", "trainer", pod("node")), runtime_job("node", "", pod("node"))


@pytest.mark.parametrize(
    ("training_runtime", "asked", "counts"),
    [
        (runtime(NODE), None, [1]),
        (runtime(NODE, numNodes=4), None, [4]),
        (runtime(NODE, numNodes=4), 2, [2]),
        (runtime(*MPI, mpi={}), 4, [1, 4]),
        (runtime(*MPI, mpi={"runLauncherAsNode": True}), 4, [1, 3]),
        (runtime(*MPI, mpi={"runLauncherAsNode": True}), 1, [1, 1]),
    ],
)
def test_the_node_count(training_runtime, asked, counts):
    assert [each.count for each in train_job(training_runtime, trainer={"numNodes": asked}).pod_sets()] == counts


def test_the_trainer_initializer_and_patches_are_merged_into_the_runtime():
    patch = runtime(runtime_job("node", "", {"spec": {"nodeSelector": {"disk": "ssd"}}}))["spec"]
    data, node = train_job(
        runtime(runtime_job("data", "dataset-initializer", pod("dataset-initializer")), NODE),
        trainer={"image": "mine", "resourcesPerNode": {"requests": {"memory": "1Gi"}}},
        initializer={"dataset": {"storageUri": "s3://b", "secretRef": {"name": "s"}}},
        runtimePatches=[{"manager": "me", "trainingRuntimeSpec": patch}],
    ).pod_sets()
    assert node.template["spec"] == {
        "containers": [{"name": "node", "image": "mine", "resources": {"requests": {"cpu": "1", "memory": "1Gi"}}}],
        "nodeSelector": {"disk": "ssd"},
    }
    [initializer] = data.template["spec"]["containers"]
    assert initializer["env"] == [{"name": "STORAGE_URI", "value": "s3://b"}]
    assert initializer["envFrom"] == [{"secretRef": {"name": "s"}}]


def test_a_missing_runtime_is_named():
    with pytest.raises(JobError, match="runtimeRef: ClusterTrainingRuntime 'torch' does not exist"):
        job("TrainJob", related={}).pod_sets()


def test_a_train_job_is_patched_before_it_resumes_and_keeps_the_runtimes_tolerations():
    waiting = created("TrainJob", job("TrainJob", runtimePatches=None))
    assert waiting.body["spec"]["runtimePatches"] == [{"manager": "kueue.x-k8s.io/manager"}]
    [first] = waiting.start(admission(waiting.pod_sets()))
    assert first.body["spec"]["suspend"] is True
    [fetch, _] = dig(
        first.body["spec"]["runtimePatches"][0], "trainingRuntimeSpec", "template", "spec", "replicatedJobs"
    )
    assert [each["key"] for each in dig(fetch, "template", "spec", "template", "spec", "tolerations")] == ["own", "f"]


def test_a_train_job_keeps_its_patch_while_it_has_pods():
    running = started("TrainJob", created("TrainJob", job("TrainJob", status={"jobsStatus": [{"active": 1}]})))
    draining = settled("TrainJob", running, lambda each: each.stop(()))
    assert draining.body["spec"] == running.body["spec"] | {"suspend": True}
    [last] = view("TrainJob", draining.body | {"status": {}}).stop(())
    patched = dig(last.body["spec"]["runtimePatches"][-1], "trainingRuntimeSpec", "template", "spec", "replicatedJobs")
    left = {"metadata": {"annotations": {keys.STOPPED: "true"}}}
    assert [each["template"]["spec"]["template"] for each in patched] == [left, left]


@pytest.mark.parametrize(("owner", "count"), [("u", 2), ("an earlier job's", 9)])
def test_a_train_job_follows_its_own_snapshot_of_the_runtime(owner, count):
    snapshot = child_of("TrainJob", uid=owner, data={"runtime": yaml.safe_dump(runtime(NODE, numNodes=2))})
    related = {
        ("ClusterTrainingRuntime", "torch"): runtime(NODE, numNodes=9),
        ("ConfigMap", "ns/a-runtime-snapshot"): snapshot,
    }
    running = job("TrainJob", related=related, trainer=None)
    assert (running.pod_sets()[0].count, running.pod_sets_fixed) == (count, owner != "u")
    assert not created("TrainJob", running, related).pod_sets_fixed


@pytest.mark.parametrize("text", ["", "[", "- a"])
def test_a_snapshot_that_cannot_be_read_is_named(text):
    related = {("ConfigMap", "ns/a-runtime-snapshot"): child_of("TrainJob", data={"runtime": text})}
    with pytest.raises(JobError, match="holds no runtime"):
        job("TrainJob", related=related).pod_sets()


def kept_job(labels, owner="JobSet", **status):
    exclusive = "alpha.jobset.sigs.k8s.io/namespaced-job"
    template = pod(
        nodeSelector={"zone": "z", "old": "a", exclusive: "x"},
        tolerations=[{"key": "old"}, {"key": "alpha.jobset.sigs.k8s.io/no-schedule"}],
        schedulingGates=[{"name": "old"}],
    )
    annotations = {keys.PODSET_UNCONSTRAINED_TOPOLOGY: "true", "injected": "yes"}
    template["metadata"] = {"labels": labels | {"job-name": "j"}, "annotations": annotations}
    return child_of(owner, spec={"suspend": True, "template": template}, status=status)


@pytest.mark.parametrize(
    ("kind", "name"), [("JobSet", "a-lead-0"), ("TrainJob", "a-fetch-0"), ("MPIJob", "a-launcher")]
)
def test_a_kept_child_job_loses_the_earlier_admission_before_its_parent_resumes(kind, name):
    def first_edit(child):
        related = RELATED | {("Job", f"ns/{name}"): child}
        waiting = created(kind, job(kind), related)
        [edit] = waiting.start(admission(waiting.pod_sets()))
        return edit

    edit = first_edit(kept_job({keys.PODSET: "x"}))
    template = edit.body["spec"]["template"]
    assert edit.resource.kind == "Job"
    assert template["spec"]["nodeSelector"] == {
        "zone": "z",
        "pool": "a",
        "alpha.jobset.sigs.k8s.io/namespaced-job": "x",
    }
    assert [each["key"] for each in template["spec"]["tolerations"]] == [
        "own",
        "f",
        "alpha.jobset.sigs.k8s.io/no-schedule",
    ]
    assert template["spec"]["schedulingGates"] == [{"name": "topology"}]
    assert template["metadata"]["annotations"] == {"injected": "yes", "workload": "w"}
    assert template["metadata"]["labels"]["job-name"] == "j"
    stranger = kept_job({keys.PODSET: "x"}) | {"metadata": {}}
    for untouched in (edit.body, stranger, kept_job({}), kept_job({keys.PODSET: "x"}, **condition("Complete"))):
        assert first_edit(untouched).resource is None


@pytest.mark.parametrize(
    ("first", "second", "waits", "ready"),
    [
        ({"ready": 1, "failedIndexes": "0"}, {"ready": 2}, False, True),
        ({"ready": 1}, {"ready": 2}, False, False),
        ({"ready": 2}, None, True, True),
        ({"ready": 2}, None, False, False),
        ({"ready": 1}, None, True, False),
        (condition("Complete"), None, True, False),
    ],
)
def test_a_jobset_is_ready_despite_a_failed_index_or_a_step_that_has_to_wait(first, second, waits, ready):
    spec = {"parallelism": 2, "completions": 2, "completionMode": "Indexed", "template": pod()}
    steps = [{"name": name, "template": {"spec": spec}} for name in "xy"]
    steps[1]["dependsOn"] = [{"name": "x", "status": "Complete"}] * waits
    made = {name: status for name, status in (("x", first), ("y", second)) if status}
    related = {("Job", f"ns/a-{name}-0"): child_of("JobSet", spec=spec, status=status) for name, status in made.items()}
    assert job("JobSet", related=related, replicatedJobs=steps).pods_ready == ready
