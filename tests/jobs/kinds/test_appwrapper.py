import pytest

from pykueue.jobs import JobError
from tests.jobs.kinds.samples import SPECS, created, job, pod, ray, roles, started, view, wrapped

GROUP = {"groupName": "small", "template": pod()}
TF_JOB = wrapped("kubeflow.org/v1", "TFJob", {"tfReplicaSpecs": roles("Worker")})


@pytest.mark.parametrize(
    ("component", "counts"),
    [
        (wrapped("v1", "Pod", pod()["spec"]), [1]),
        (wrapped("apps/v1", "Deployment", {"template": pod()}), [1]),
        (wrapped("apps/v1", "StatefulSet", {"replicas": 4, "template": pod()}), [4]),
        (wrapped("batch/v1", "Job", {"parallelism": 4, "completions": 2, "template": pod()}), [2]),
        (wrapped("jobset.x-k8s.io/v1alpha2", "JobSet", SPECS["JobSet"]), [1, 6]),
        (wrapped("kubeflow.org/v1", "PyTorchJob", SPECS["PyTorchJob"]), [1, 2]),
        (wrapped("ray.io/v1", "RayCluster", ray()), [1, 2]),
        (wrapped("ray.io/v1", "RayJob", {"rayClusterSpec": ray()}), [1, 2, 1]),
        (
            wrapped("ray.io/v1", "RayCluster", ray(workerGroupSpecs=[GROUP | {"minReplicas": 3, "numOfHosts": 2}])),
            [1, 6],
        ),
        (TF_JOB | {"podSets": [{"path": "template.spec.tfReplicaSpecs.Worker.template", "replicas": 1}]}, [2]),
    ],
)
def test_inferred_pod_sets(component, counts):
    pod_sets = job("AppWrapper", components=[component]).pod_sets()
    assert [each.count for each in pod_sets] == counts
    assert "name" not in pod_sets[0].template["metadata"]


@pytest.mark.parametrize(
    ("component", "problem"),
    [
        (TF_JOB, r"podSets: lacks template.spec.tfReplicaSpecs.Worker.template"),
        (wrapped("apps/v1", "DaemonSet", {"template": pod()}), "podSets: is missing"),
        (wrapped("trainer.kubeflow.org/v1alpha1", "TrainJob", SPECS["TrainJob"]), "podSets: is missing"),
        (
            wrapped("ray.io/v1", "RayCluster", ray(enableInTreeAutoscaling=True)),
            "template.spec.enableInTreeAutoscaling",
        ),
        (
            wrapped("ray.io/v1", "RayCluster", ray(workerGroupSpecs=[GROUP | {"minReplicas": "3"}])),
            "template.spec.worker",
        ),
    ],
)
def test_a_component_whose_pods_cannot_be_counted_is_refused(component, problem):
    components = [wrapped("v1", "Pod", pod()["spec"]), component]
    with pytest.raises(JobError, match=rf"^spec.components\[1\].{problem}"):
        created("AppWrapper", job("AppWrapper", components=components)).pod_sets()


def test_the_status_counts_only_once_it_lists_every_component():
    ranks = {"workload.codeflare.dev.appwrapper/tas-sub-group-count": "3"}
    first = {"podSets": [{"path": "template.spec.template", "replicas": 9, "annotations": ranks}]}
    assert [each.count for each in job("AppWrapper", status={"componentStatus": [first]}).pod_sets()] == [3, 2]
    [only] = job("AppWrapper", status={"componentStatus": [first, {}, {}]}).pod_sets()
    assert (only.count, only.topology_request.sub_group_count) == (9, 3)


def test_each_component_gets_the_admission_of_its_own_pod_sets():
    spec = started("AppWrapper", created("AppWrapper", job("AppWrapper"))).body["spec"]
    labels = [[info["labels"] for info in each.get("podSetInfos", ())] for each in spec["components"]]
    assert labels == [[{"podset": "a-0"}], [], [{"podset": "a-1"}]]
    assert "suspend" not in spec


def test_its_name_may_be_generated_but_must_suit_a_pod_set():
    assert view("AppWrapper", {"metadata": {"generateName": "run-"}, "spec": SPECS["AppWrapper"]}).pod_sets()
    with pytest.raises(JobError, match=r"metadata.name: 'a.b-0' cannot name a pod set"):
        view("AppWrapper", {"metadata": {"name": "a.b"}, "spec": SPECS["AppWrapper"]}).pod_sets()


@pytest.mark.parametrize("path", ["", "spec.template", "template.spec[*]", "template..spec"])
def test_a_faulty_path_is_named(path):
    with pytest.raises(JobError, match=r"spec.components\[0\].podSets\[0\].path"):
        job("AppWrapper", components=[{"template": {}, "podSets": [{"path": path}]}]).pod_sets()
