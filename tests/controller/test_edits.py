"""Edits, failed starts and stops of jobs: the real controller in memory, with pods that the tests make by hand."""

from contextlib import closing

import pytest
from msgspec.structs import replace

from pykueue.api import keys, state
from pykueue.api.config.settings import Configuration, Integrations, WaitForPodsReady
from pykueue.api.resources import JOB
from pykueue.controller.ownership import Ownership
from pykueue.controller.webhooks.review import Review
from pykueue.controller.webhooks.server import reviewers
from pykueue.install.webhooks import RESIZE_PATH
from pykueue.kube import Invalid
from tests.faults.calm import NAMESPACE, CalmCluster, template
from tests.faults.fields import merged

CONFIGURATION = Configuration(
    integrations=Integrations(("batch/job", "pod")), wait_for_pods_ready=WaitForPodsReady(60, recovery_timeout=60)
)
GATES = [{"name": keys.ADMISSION}, {"name": keys.TOPOLOGY}]
ACTIVE = {
    "type": "Active",
    "status": "True",
    "reason": "A",
    "message": "",
    "lastTransitionTime": "2026-01-01T00:00:00Z",
}


class Lab(CalmCluster):
    """A queue of 4 CPUs in each of the pools `steady` and `spot`."""

    def __init__(self, config=CONFIGURATION):
        super().__init__(config)
        pools = ("steady", "spot")
        for pool in pools:
            self.create("resourceflavors", pool, namespace=None, spec={"nodeLabels": {"pool": pool}})
        flavors = [{"name": pool, "resources": [{"name": "cpu", "nominalQuota": "4"}]} for pool in pools]
        spec = {"namespaceSelector": {}, "resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}]}
        self.create("clusterqueues", "q", namespace=None, spec=spec)
        self.create("localqueues", "q", spec={"clusterQueue": "q"})
        self.start()

    def submit(self, name="a", cpu=1, annotations=None, pod=None, **spec):
        metadata = {"labels": {keys.QUEUE_NAME: "q"}, "annotations": annotations or {}}
        spec = {"suspend": True, "parallelism": 1, "template": merged(template(cpu), {"spec": pod or {}}), **spec}
        self.create("jobs", name, metadata=metadata, spec=spec)
        self.settle()

    def edit(self, plural, name, patch, subresource=""):
        self.patch(plural, name, patch, subresource)
        self.settle()

    def pod_of_job(self, name, job="a"):
        made = self.get("jobs", job)
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": job, "uid": made["metadata"]["uid"]}
        metadata = made["spec"]["template"]["metadata"] | {"ownerReferences": [owner | {"controller": True}]}
        self.create("pods", name, metadata=metadata, spec=made["spec"]["template"]["spec"] | {"nodeName": "node"})

    def queued_pod(self, name, cpu=1, annotations=None, **metadata):
        metadata |= {"labels": {keys.QUEUE_NAME: "q", keys.MANAGED: "true"}, "finalizers": [keys.MANAGED]}
        spec = template(cpu)["spec"] | {"schedulingGates": GATES}
        self.create("pods", name, metadata=metadata | {"annotations": annotations or {}}, spec=spec)
        self.settle()

    def add_check(self):
        self.create("admissionchecks", "review", namespace=None, spec={"controllerName": "example.com/review"})
        self.patch("admissionchecks", "review", {"status": {"conditions": [ACTIVE]}}, "status")
        self.edit(
            "clusterqueues", "q", {"spec": {"admissionChecksStrategy": {"admissionChecks": [{"name": "review"}]}}}
        )

    def answer(self, verdict, **fields):
        [check] = self.workload_of()["status"]["admissionChecks"]
        self.edit(
            "workloads", self.key(), {"status": {"admissionChecks": [check | {"state": verdict, **fields}]}}, "status"
        )

    def key(self, job="a"):
        [key] = (key for key in self.server.objects["workloads"] if f"-{job}-" in key or key.endswith(f"/{job}"))
        return key

    def workload_of(self, job="a"):
        return self.get("workloads", self.key(job))

    def holds(self, type, job="a"):
        found = self.condition("workloads", self.key(job), type)
        return found and found["status"] == "True" and found["reason"]

    def pool(self, job="a"):
        """Where the Job runs, or None."""
        spec = self.get("jobs", job)["spec"]
        return None if spec["suspend"] else spec["template"]["spec"]["nodeSelector"]["pool"]

    def charged(self):
        reserved = self.get("clusterqueues", "q")["status"]["flavorsReservation"]
        return sum(int(each["resources"][0]["total"]) for each in reserved)

    def resize(self, pod, cpu):
        """The webhook's refusal, or ""."""
        old = self.get("pods", pod)
        review = Review(NAMESPACE, merged(old, {"spec": {"containers": containers(cpu)}}), old)
        hooks = reviewers(self.caches, Ownership(self.client, self.caches, self.config))
        return "".join(map(str, self.run(hooks[RESIZE_PATH](review)).violations))


def containers(cpu=1, **fields):
    return [template(cpu)["spec"]["containers"][0] | fields]


@pytest.fixture
def lab():
    with closing(Lab()) as lab:
        yield lab


# Edits


@pytest.mark.parametrize("annotations", [{}, {keys.ELASTIC_JOB: "true"}], ids=["fixed", "elastic"])
def test_a_waiting_job_follows_its_selector_and_keeps_its_workload(lab, annotations):
    lab.submit(pod={"nodeSelector": {"pool": "typo"}}, annotations=annotations)
    uid = lab.workload_of()["metadata"]["uid"]
    lab.edit("jobs", "a", {"spec": {"template": {"spec": {"nodeSelector": {"pool": "spot"}}}}})
    assert (lab.pool(), lab.workload_of()["metadata"]["uid"]) == ("spot", uid)


def test_a_job_that_waits_for_its_checks_keeps_its_quota_through_an_image_but_not_a_selector(lab):
    lab.add_check()
    lab.submit()
    uid = lab.workload_of()["metadata"]["uid"]
    lab.edit("jobs", "a", {"spec": {"template": {"spec": {"containers": containers(image="other")}}}})
    assert lab.workload_of()["metadata"]["uid"] == uid
    lab.edit("jobs", "a", {"spec": {"template": {"spec": {"nodeSelector": {"pool": "spot"}}}}})
    lab.answer("Ready")
    assert lab.pool() == "spot"


def test_a_job_with_a_time_limit_that_waits_for_its_checks_keeps_its_new_selector(lab):
    lab.add_check()
    lab.create("localqueuepolicies", "q", spec={"timeLimit": {"maxSeconds": 1000}})
    lab.submit()
    lab.edit("jobs", "a", {"spec": {"template": {"spec": {"nodeSelector": {"pool": "spot"}}}}})
    lab.answer("Ready")
    assert lab.pool() == "spot"


def test_a_job_that_is_evicted_before_its_start_keeps_its_new_labels(lab):
    lab.add_check()
    lab.submit()
    lab.edit("jobs", "a", {"spec": {"template": {"metadata": {"labels": {"trial": "2"}}}}})
    lab.answer("Retry")
    assert lab.get("jobs", "a")["spec"]["template"]["metadata"]["labels"] == {"trial": "2"}


def test_a_deactivated_job_that_grows_while_its_pods_terminate_stays_deactivated(lab):
    lab.submit(completions=9)
    lab.pod_of_job("x")
    lab.edit("workloads", lab.key(), {"spec": {"active": False}})
    lab.edit("jobs", "a", {"spec": {"parallelism": 2}})
    lab.server.delete("kubelet", "pods", f"{NAMESPACE}/x", force=True)
    lab.settle()
    assert (lab.pool(), lab.charged()) == (None, 0)
    lab.edit("workloads", lab.key(), {"spec": {"active": True}})
    assert (lab.pool(), lab.charged()) == ("steady", 2)


@pytest.mark.parametrize("edited", [containers(2, image="other"), containers(1)], ids=["image", "smaller"])
def test_an_edit_that_costs_no_more_leaves_a_pod_running(lab, edited):
    lab.queued_pod("a", 2)
    lab.edit("pods", "a", {"spec": {"containers": edited}})
    assert not lab.get("pods", "a")["metadata"].get("deletionTimestamp")
    assert lab.holds("Admitted") and lab.charged() == 2


def test_a_job_that_shrinks_runs_on_and_frees_quota_as_its_pods_go_but_must_queue_to_grow_back(lab):
    lab.submit(parallelism=3, completions=9)
    uid = lab.workload_of()["metadata"]["uid"]
    for name in "xyz":
        lab.pod_of_job(name)
    lab.settle()
    lab.edit("jobs", "a", {"spec": {"parallelism": 1}})
    assert (lab.pool(), lab.charged()) == ("steady", 3)
    for name, left in (("x", 2), ("y", 1), ("z", 1)):
        lab.server.delete("kubelet", "pods", f"{NAMESPACE}/{name}", force=True)
        lab.settle()
        assert (lab.pool(), lab.charged(), lab.workload_of()["metadata"]["uid"]) == ("steady", left, uid)
    lab.submit("other", 3)
    lab.edit("jobs", "a", {"spec": {"parallelism": 3}})
    assert (lab.pool("other"), lab.pool(), lab.charged()) == ("steady", "spot", 6)


def test_a_job_that_shrinks_frees_the_quota_of_a_pod_that_is_overdue(lab):
    lab.submit(parallelism=2, completions=9)
    lab.edit("jobs", "a", {"status": {"ready": 2}}, "status")
    for name in "xy":
        lab.pod_of_job(name)
    lab.settle()
    lab.delete("pods", "y")
    lab.edit("jobs", "a", {"spec": {"parallelism": 1}})
    assert lab.charged() == 2
    lab.settle(100)
    assert (lab.pool(), lab.charged()) == ("steady", 1)


def test_a_partly_admitted_job_gives_back_what_it_will_not_need(lab):
    lab.submit(parallelism=6, completions=6, annotations={keys.JOB_MIN_PARALLELISM: "2"})
    for succeeded, charged in ((0, 4), (2, 4), (3, 3), (5, 1)):
        lab.edit("jobs", "a", {"status": {"succeeded": succeeded}}, "status")
        assert (lab.pool(), lab.charged()) == ("steady", charged)


def test_a_pod_of_a_job_can_shrink_and_grow_back_but_no_further(lab):
    lab.submit(cpu=2)
    lab.pod_of_job("x")
    assert lab.resize("x", 1) == ""
    lab.edit("pods", "x", {"spec": {"containers": containers(1)}})
    assert lab.resize("x", 2) == ""
    assert "would request 3 cpu, but quota is given for 2" in lab.resize("x", 3)


def test_a_pod_cannot_grow_on_the_workload_of_another_job(lab):
    lab.submit("big", 4)
    lab.submit()
    lab.pod_of_job("x")
    lab.edit("pods", "x", {"metadata": {"annotations": {keys.WORKLOAD: lab.workload_of("big")["metadata"]["name"]}}})
    assert "quota is given for 1" in lab.resize("x", 2)


def test_a_gated_pod_may_grow_alone_but_not_in_a_group(lab):
    lab.queued_pod("a", 5)
    lab.queued_pod("b", 5, {keys.POD_GROUP_NAME: "g", keys.POD_GROUP_TOTAL_COUNT: "1"})
    assert (bool(lab.resize("a", 6)), bool(lab.resize("b", 6))) == (False, True)


def test_a_waiting_group_follows_a_selector_that_all_its_pods_are_given(lab):
    lab.edit("clusterqueues", "q", {"spec": {"stopPolicy": "Hold"}})
    for name in "xy":
        lab.queued_pod(name, 1, {keys.POD_GROUP_NAME: "g", keys.POD_GROUP_TOTAL_COUNT: "2", keys.ROLE_HASH: "role"})
    for name in "xy":
        lab.edit("pods", name, {"spec": {"nodeSelector": {"pool": "spot"}}})
    lab.edit("clusterqueues", "q", {"spec": {"stopPolicy": "None"}})
    assert lab.workload_of("g")["status"]["admission"]["podSetAssignments"][0]["flavors"] == {"cpu": "spot"}
    assert not lab.get("pods", "x")["spec"].get("schedulingGates")


def test_an_operators_job_runs_on_with_a_new_image_and_without_one_of_its_groups():
    with closing(Lab(replace(CONFIGURATION, integrations=Integrations(("ray.io/raycluster",))))) as lab:
        groups = [{"groupName": name, "replicas": 1, "template": template(1)} for name in "xy"]
        spec = {"suspend": True, "headGroupSpec": {"template": template(1)}, "workerGroupSpecs": groups}
        lab.create("rayclusters", "a", metadata={"labels": {keys.QUEUE_NAME: "q"}}, spec=spec)
        lab.settle()
        uid, (_, kept) = lab.workload_of()["metadata"]["uid"], lab.get("rayclusters", "a")["spec"]["workerGroupSpecs"]
        kept = merged(kept, {"template": {"spec": {"containers": containers(image="other")}}})
        lab.edit("rayclusters", "a", {"spec": {"workerGroupSpecs": [kept]}})
        assert (lab.workload_of()["metadata"]["uid"], lab.charged(), lab.holds("Evicted")) == (uid, 2, None)

        lab.edit("clusterqueues", "q", {"spec": {"stopPolicy": "HoldAndDrain"}})
        [stopped] = lab.get("rayclusters", "a")["spec"]["workerGroupSpecs"]
        assert stopped["template"]["spec"] == {"restartPolicy": "Never", "containers": containers(image="other")}


def test_a_template_that_kubernetes_holds_until_the_pods_are_gone_is_restored_then_without_a_warning(lab):
    async def refuse(job, patch, **options):
        if "template" in patch.get("spec", ()) and job.body["status"].get("active"):
            raise Invalid(422, "Invalid", "spec.template: field is immutable")
        return await allow(job, patch, **options)

    lab.submit()
    lab.edit("jobs", "a", {"status": {"active": 1}}, "status")
    store = lab.caches.untyped[JOB]
    allow, store.patch = store.patch, refuse
    lab.edit("clusterqueues", "q", {"spec": {"stopPolicy": "HoldAndDrain"}})
    assert lab.charged() == 1
    lab.edit("jobs", "a", {"status": {"active": None}}, "status")
    assert lab.charged() == 0 and "nodeSelector" not in lab.get("jobs", "a")["spec"]["template"]["spec"]
    assert "WriteRefused" not in str(lab.server.objects["events"])


class Store(Lab):
    """A lab with the StatefulSet `s`."""

    def __init__(self, replicas, cpu, **spec):
        super().__init__(replace(CONFIGURATION, integrations=Integrations(("statefulset",))))
        self._marked = {"annotations": {keys.POD_SUSPENDING_PARENT: "statefulset"}}
        spec |= {"replicas": replicas, "template": template(cpu) | {"metadata": self._marked}}
        self.create("statefulsets", "s", metadata={"labels": {keys.QUEUE_NAME: "q"}}, spec=spec)
        self.settle()

    def replica(self, index, cpu):
        uid = self.get("statefulsets", "s")["metadata"]["uid"]
        owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "s", "uid": uid, "controller": True}
        labels = {"controller-revision-hash": "old", "apps.kubernetes.io/pod-index": str(index)}
        metadata = self._marked | {"labels": labels, "ownerReferences": [owner]}
        self.create("pods", f"s-{index}", metadata=metadata, spec=template(cpu)["spec"] | {"schedulingGates": GATES})
        self.settle()

    def remove(self, index):
        self.server.delete("kubelet", "pods", f"{NAMESPACE}/s-{index}", force=True)
        self.settle()

    def is_gated(self, index):
        return bool(self.get("pods", f"s-{index}")["spec"].get("schedulingGates"))


def test_a_pod_of_a_statefulsets_older_revision_waits_for_quota_like_any_other():
    with closing(Store(1, 1)) as lab:
        lab.edit("statefulsets", "s", {"metadata": {"annotations": {keys.STOPPED: "true"}}})
        lab.patch("statefulsets", "s", {"status": {"currentRevision": "old", "updateRevision": "new"}}, "status")
        lab.replica(0, 1)
        assert lab.is_gated(0)
        lab.edit("statefulsets", "s", {"metadata": {"annotations": {keys.STOPPED: None}}})
        assert not lab.is_gated(0)


def test_a_statefulset_that_is_scaled_down_frees_quota_once_the_pod_is_gone():
    with closing(Store(2, 1)) as lab:
        for index in range(2):
            lab.replica(index, 1)
        lab.edit("statefulsets", "s", {"spec": {"replicas": 1}})
        assert lab.charged() == 2
        lab.remove(1)
        assert lab.charged() == 1 and not lab.get("pods", "s-0")["metadata"].get("deletionTimestamp")


@pytest.mark.parametrize("overdue", [False, True], ids=["gone", "overdue"])
def test_a_statefulset_that_is_stopped_keeps_its_quota_until_its_pods_are_gone(overdue):
    with closing(Store(1, 1)) as lab:
        lab.replica(0, 1)
        lab.patch("pods", "s-0", {"spec": {"nodeName": "node"}})
        lab.edit("pods", "s-0", {"status": {"phase": "Running"}}, "status")
        lab.edit("statefulsets", "s", {"metadata": {"annotations": {keys.STOPPED: "true"}}})
        assert lab.get("pods", "s-0")["metadata"]["deletionTimestamp"] and lab.charged() == 1
        lab.settle(100) if overdue else lab.remove(0)
        assert lab.charged() == 0


def test_a_statefulset_whose_workload_is_deleted_keeps_its_quota_until_its_pods_are_gone():
    with closing(Store(2, 2)) as lab:
        for index in range(2):
            lab.replica(index, 2)
            lab.patch("pods", f"s-{index}", {"spec": {"nodeName": "node"}})
            lab.edit("pods", f"s-{index}", {"status": {"phase": "Running"}}, "status")
        before = lab.workload_of("s")["metadata"]["uid"]
        lab.delete("workloads", lab.key("s"))
        lab.settle(1)
        assert lab.get("pods", "s-0")["metadata"]["deletionTimestamp"] and lab.charged() == 4
        lab.server.delete("kubelet", "pods", f"{NAMESPACE}/s-0", force=True)
        lab.settle(1)
        lab.replica(0, 2)
        assert lab.is_gated(0) and lab.workload_of("s")["metadata"]["uid"] == before
        lab.remove(1)
        assert lab.workload_of("s")["metadata"]["uid"] != before and not lab.is_gated(0)


@pytest.mark.parametrize(("partition", "charged"), [(0, 2), (1, 0)])
def test_a_waiting_statefulset_is_charged_less_once_no_pod_of_the_old_size_can_start(partition, charged):
    with closing(Store(1, 5, updateStrategy={"rollingUpdate": {"partition": partition}})) as lab:
        lab.replica(0, 5)
        lab.edit("statefulsets", "s", {"spec": {"template": {"spec": {"containers": containers(2)}}}})
        assert lab.is_gated(0)
        lab.remove(0)
        assert lab.charged() == charged


# Readiness


@pytest.mark.parametrize(
    ("policy", "exit_code", "other_is_ready", "evicted"),
    [("Never", 0, True, False), ("Never", 1, True, True), ("Never", 0, False, True), ("Always", 0, True, True)],
)
def test_a_container_that_has_finished_its_step_does_not_make_a_job_unready(
    lab, policy, exit_code, other_is_ready, evicted
):
    lab.submit(pod={"restartPolicy": policy})
    lab.pod_of_job("x")
    step = {"name": "step", "ready": False, "state": {"terminated": {"exitCode": exit_code}}}
    lab.edit("pods", "x", {"status": {"containerStatuses": [step, {"name": "main", "ready": False}]}}, "status")
    lab.edit(
        "pods", "x", {"status": {"containerStatuses": [step, {"name": "main", "ready": other_is_ready}]}}, "status"
    )
    lab.settle(70)
    assert bool(lab.holds("Evicted")) == evicted


# No job is stranded


def test_a_failed_start_is_tried_again_after_a_growing_pause(lab):
    lab.add_check()
    lab.submit(pod={"nodeSelector": {"block": "mine"}})
    for pause in (10, 20, 40):
        lab.answer("Ready", podSetUpdates=[{"name": "main", "nodeSelector": {"block": "theirs"}}])
        lab.settle(pause - 7)
        assert lab.holds("Evicted") == "FailedToStart" and not lab.holds("QuotaReserved")
        lab.settle(3)
        assert lab.holds("QuotaReserved")
    lab.answer("Ready")
    assert lab.pool() == "steady"


def test_a_job_that_an_earlier_release_failed_to_start_is_queued_again(lab):
    lab.submit(pod={"nodeSelector": {"pool": "typo"}})
    uid = lab.workload_of()["metadata"]["uid"]
    finished = ACTIVE | {"type": "Finished", "reason": "FailedToStart"}
    lab.edit("workloads", lab.key(), {"status": {"conditions": [finished]}}, "status")
    assert lab.workload_of()["metadata"]["uid"] != uid and not lab.holds("Finished")


def test_a_retry_that_comes_after_the_eviction_delays_the_job_and_no_more(lab):
    lab.add_check()
    lab.submit()
    lab.answer("Retry", requeueAfterSeconds=20)
    lab.answer("Retry", requeueAfterSeconds=40)
    lab.settle(20)
    assert not lab.holds("QuotaReserved")
    lab.settle(20)
    assert lab.holds("QuotaReserved")


@pytest.mark.parametrize("phase", ["Failed", "Succeeded"])
def test_an_evicted_serving_pod_frees_its_name_and_its_successor_starts_on_another_flavor(lab, phase):
    owners = [{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "s", "uid": "s", "controller": True}]
    notes = {keys.POD_GROUP_NAME: "g", keys.POD_GROUP_TOTAL_COUNT: "1", keys.POD_GROUP_SERVING: "true"}
    notes[keys.ROLE_HASH] = "role"
    lab.queued_pod("s-0", 1, notes, ownerReferences=owners)
    lab.patch("pods", "s-0", {"spec": {"nodeName": "node"}})
    lab.edit("pods", "s-0", {"status": {"phase": "Running"}}, "status")
    lab.edit("workloads", "g", {"spec": {"active": False}})
    lab.edit("pods", "s-0", {"status": {"phase": phase}}, "status")
    lab.server.delete("kubelet", "pods", f"{NAMESPACE}/s-0", force=True)
    lab.settle()
    assert f"{NAMESPACE}/s-0" not in lab.server.objects["pods"]
    assert "StatefulSet" in [each["kind"] for each in lab.workload_of("g")["metadata"]["ownerReferences"]]

    lab.submit("other", 4)
    lab.edit("workloads", "g", {"spec": {"active": True}})
    assert lab.charged() == 4
    lab.queued_pod("s-0", 1, notes, ownerReferences=owners)
    spec = lab.get("pods", "s-0")["spec"]
    assert (spec["nodeSelector"], spec.get("schedulingGates")) == ({"pool": "spot"}, None)


def test_a_workload_of_a_kind_that_is_not_enabled_says_so_and_goes_with_its_job():
    with closing(Lab(replace(CONFIGURATION, integrations=Integrations(("pod",))))) as lab:
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "a", "uid": "a", "controller": True}
        metadata = {"ownerReferences": [owner], "finalizers": [keys.RESOURCE_IN_USE]}
        spec = {"queueName": "q", "podSets": [{"name": "main", "count": 1, "template": template(1)}]}
        lab.create("workloads", "a", metadata=metadata, spec=spec)
        lab.settle()
        assert lab.holds(state.KIND_NOT_ENABLED) and lab.charged() == 1
        lab.delete("workloads", "a")
        lab.settle()
        assert lab.charged() == 0


# Stopping through the job


def annotate(lab, **notes):
    lab.edit("jobs", "a", {"metadata": {"annotations": {getattr(keys, key): value for key, value in notes.items()}}})


@pytest.mark.parametrize("annotations", [{}, {keys.ELASTIC_JOB: "true"}], ids=["fixed", "elastic"])
def test_a_job_is_stopped_and_resumed_by_its_annotation(lab, annotations):
    lab.submit(annotations=annotations | {keys.STOPPED: "true"})
    for _ in range(2):
        assert lab.pool() is None and lab.charged() == 0
        annotate(lab, STOPPED=None)
        assert lab.pool() == "steady"
        annotate(lab, STOPPED="true")


@pytest.mark.parametrize("cause", ["administrator", "time limit", "check"])
def test_its_owner_can_undo_a_checks_rejection_but_no_time_limit_or_administrator(lab, cause):
    lab.add_check()
    lab.submit()
    if cause == "administrator":
        lab.edit("workloads", lab.key(), {"spec": {"active": False}})
    elif cause == "time limit":
        target = ACTIVE | {"type": "DeactivationTarget", "reason": "MaximumExecutionTimeExceeded"}
        listed = [*lab.workload_of()["status"]["conditions"], target]
        lab.edit("workloads", lab.key(), {"status": {"conditions": listed}}, "status")
    else:
        lab.answer("Rejected")
    annotate(lab, STOPPED="true")
    assert not lab.workload_of()["spec"]["active"]
    annotate(lab, STOPPED=None, RESUMED_AT="now")
    assert bool(lab.holds("QuotaReserved")) == (cause == "check")
    if cause == "check":
        lab.answer("Rejected")
        assert not lab.workload_of()["spec"]["active"]
