import pytest

from pykueue.api import keys
from pykueue.jobs import JobError, rules
from tests.jobs.kinds.samples import child_of, created, job, kind_of, pod, ray, settled, started, view

ELASTIC = {keys.ELASTIC_JOB: "true"}
AUTOSCALED = ray(enableInTreeAutoscaling=True)


def head(seen):
    return {each["name"]: each["resources"] for each in seen.pod_sets()[0].template["spec"]["containers"]}


def groups(*changes):
    return [{"groupName": f"g{index}", "template": pod(), **change} for index, change in enumerate(changes)]


@pytest.mark.parametrize(
    ("group", "count"),
    [
        ({}, 0),
        ({"replicas": 3, "numOfHosts": 2}, 6),
        ({"replicas": 3, "numOfHosts": 0}, 3),
        ({"minReplicas": 6}, 6),
        ({"replicas": 1, "minReplicas": 3, "maxReplicas": 2, "numOfHosts": 2}, 6),
        ({"replicas": 9, "maxReplicas": 4}, 4),
        ({"replicas": 3, "minReplicas": 3, "suspend": True}, 0),
    ],
)
def test_workers_are_replicas_within_their_bounds_times_hosts(group, count):
    assert job("RayCluster", workerGroupSpecs=groups(group)).pod_sets()[1].count == count


@pytest.mark.parametrize(
    ("workers", "message"),
    [
        (groups({"groupName": "Head"}), r"spec.workerGroupSpecs\[0\]: another pod set is named head"),
        (groups(*[{}] * 18), "19 pod sets; use at most 18"),
        (groups({"replicas": 2**30, "numOfHosts": 4}), "comes to 4294967296 pods"),
    ],
)
def test_groups_that_make_no_workload(workers, message):
    with pytest.raises(JobError, match=message):
        job("RayCluster", workerGroupSpecs=workers).pod_sets()


def test_the_autoscaler_is_counted():
    usual = {"cpu": "500m", "memory": "512Mi"}
    assert head(job("RayCluster", **AUTOSCALED))["autoscaler"] == {"requests": usual, "limits": usual}
    own = {"requests": {"cpu": "2"}}
    assert head(job("RayCluster", **AUTOSCALED, autoscalerOptions={"resources": own}))["autoscaler"] == own


@pytest.mark.parametrize(
    ("resources", "requests"),
    [
        (None, {"cpu": "200m", "memory": "256Mi"}),
        ({"requests": {"cpu": "100m", "memory": "1Gi"}}, {"cpu": "200m", "memory": "1Gi"}),
        ({"limits": {"cpu": "2"}}, {"memory": "256Mi"}),
    ],
)
def test_fault_tolerance_leaves_room_for_the_cleanup(resources, requests):
    template = {"spec": {"containers": [{"name": "main", "resources": resources}]}}
    assert head(job("RayCluster", headGroupSpec={"template": template}))["main"]["requests"] == requests


def test_only_a_fault_tolerant_service_outlives_its_deletion():
    assert job("RayService", annotations={"ray.io/ft-enabled": "true"}).outlives_deletion
    assert job("RayService", rayClusterConfig=ray(gcsFaultToleranceOptions={})).outlives_deletion
    assert not job("RayService").outlives_deletion
    assert not job("RayCluster").outlives_deletion


@pytest.mark.parametrize(
    ("mode", "pod_sets", "containers"),
    [(None, 3, ["main"]), ("HTTPMode", 2, ["main"]), ("SidecarMode", 2, ["main", "ray-job-submitter"])],
)
def test_the_submitter_follows_the_mode(mode, pod_sets, containers):
    seen = job("RayJob", submissionMode=mode)
    assert (len(seen.pod_sets()), list(head(seen))) == (pod_sets, containers)


def test_the_default_submitter_is_written_at_the_start():
    waiting = created("RayJob", job("RayJob", submitterPodTemplate=None))
    assert waiting.body["spec"]["submitterPodTemplate"] is None
    spec = started("RayJob", waiting).body["spec"]
    submitter = spec["submitterPodTemplate"]["spec"]
    assert "suspend" not in spec
    assert (submitter["nodeSelector"], submitter["restartPolicy"]) == ({"pool": "a"}, "Never")
    assert submitter["containers"] == waiting.pod_sets()[-1].template["spec"]["containers"]
    assert submitter["containers"][0]["image"] == "i:1"


@pytest.mark.parametrize(
    ("kind", "changes", "paths"),
    [
        ("RayJob", {"shutdownAfterJobFinishes": None}, ["spec.shutdownAfterJobFinishes"]),
        ("RayJob", {"clusterSelector": {"a": "b"}}, ["spec.clusterSelector"]),
        ("RayJob", {"rayClusterSpec": AUTOSCALED}, ["spec.rayClusterSpec.enableInTreeAutoscaling"]),
        ("RayService", {"rayClusterConfig": AUTOSCALED}, ["spec.rayClusterConfig.enableInTreeAutoscaling"]),
        ("RayCluster", AUTOSCALED, ["spec.enableInTreeAutoscaling"]),
        ("RayCluster", AUTOSCALED | {"annotations": ELASTIC}, []),
        (
            "RayCluster",
            AUTOSCALED | {"annotations": ELASTIC, "managedBy": "kueue.x-k8s.io/multikueue"},
            ["spec.enableInTreeAutoscaling"],
        ),
    ],
)
def test_violations(kind, changes, paths):
    assert [violation.path for violation in job(kind, **changes).violations(None)] == paths


def test_a_job_needs_a_cluster_of_its_own_or_a_selector():
    guest = job("RayJob", rayClusterSpec=None, clusterSelector={"a": "b"}, shutdownAfterJobFinishes=False)
    assert (guest.exempt, list(guest.violations(None))) == (True, [])
    with pytest.raises(JobError, match="rayClusterSpec: is missing"):
        job("RayJob", rayClusterSpec=None).pod_sets()


def test_a_job_that_kuberay_refuses_is_on_hold():
    assert job("RayJob", status={"jobDeploymentStatus": "ValidationFailed"}).on_hold
    assert not job("RayJob", status={"jobDeploymentStatus": "Running"}).on_hold


@pytest.mark.parametrize(
    ("kind", "field", "status"),
    [
        ("RayJob", "rayClusterSpec", {"rayClusterName": "c"}),
        ("RayService", "rayClusterConfig", {"activeServiceStatus": {"rayClusterName": "c"}}),
    ],
)
def test_an_owner_follows_its_live_cluster(kind, field, status):
    cluster = {
        "metadata": {"generation": 7},
        "spec": {"workerGroupSpecs": groups({"groupName": "Small", "replicas": 5})},
    }
    for related, size, revision in (({}, 2, "1"), ({("RayCluster", "ns/c"): cluster}, 5, "1_7")):
        seen = job(kind, status=status, annotations=ELASTIC, related=related, **{field: AUTOSCALED})
        assert (seen.pod_sets()[1].count, seen.revision) == (size, revision)
        assert job(kind, status=status, related=related).pod_sets()[1].count == size


@pytest.mark.parametrize(("service", "cluster"), [(True, None), (None, True)])
def test_a_service_with_one_suspend_field_set_gets_the_other_too(service, cluster):
    half = job("RayService", suspend=service, rayClusterConfig=ray(suspend=cluster))
    assert (half.suspended, half.stopping) == (False, True)
    stopped = settled("RayService", half, lambda each: each.stop(()))
    assert (stopped.body["spec"]["suspend"], stopped.body["spec"]["rayClusterConfig"]["suspend"]) == (True, True)
    assert "suspend" not in started("RayService", stopped).body["spec"]


def test_an_interactive_job_is_stopped_while_it_waits_for_a_submission():
    waiting = job("RayJob", submissionMode="InteractiveMode", status={"jobDeploymentStatus": "Waiting"}, suspend=True)
    [edit] = waiting.stop(())
    assert (edit.subresource, edit.body["status"]) == ("status", {"jobDeploymentStatus": "Suspending"})
    assert view("RayJob", edit.body).stop(()) == ()


def test_a_job_that_has_ended_keeps_its_quota_until_its_cluster_is_gone_or_stopped():
    def ended(cluster):
        status = {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED", "rayClusterName": "c"}
        return job("RayJob", status=status, suspend=True, related={("RayCluster", "ns/c"): cluster})

    lingering = ended(child_of("RayJob", spec=ray()))
    assert (lingering.outcome, lingering.active) == (None, True)
    [edit] = lingering.stop(())
    assert (edit.resource.kind, edit.body["spec"]["suspend"]) == ("RayCluster", True)
    for cluster in (edit.body, None, child_of("RayJob", uid="another", spec=ray())):
        assert (ended(cluster).outcome.succeeded, ended(cluster).stop(())) == (True, ())


def test_a_stop_restores_by_name_after_a_group_was_added():
    waiting = created("RayCluster", job("RayCluster"))
    body = started("RayCluster", waiting).draft()
    body["spec"]["workerGroupSpecs"][:0] = groups({})
    stopped = settled("RayCluster", view("RayCluster", body), lambda each: each.stop(waiting.pod_sets()))
    assert "pool" not in str(stopped.body)


def test_the_rules_apply_only_in_a_queue():
    def refused(new, old=None, *, claimed=False):
        return bool(rules.violations(new, old, has_default_queue=False, kind=kind_of("RayCluster"), claimed=claimed))

    free = job("RayCluster", **AUTOSCALED, suspend=True)
    queued = view("RayCluster", free.body | {"metadata": {"labels": {keys.QUEUE_NAME: "main"}}})
    assert not refused(free)
    assert refused(free, claimed=True)
    assert refused(queued, free)
