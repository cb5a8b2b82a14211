"""The guard, and quota that waits for pods: the real controller in memory, with pods that the tests make by hand."""

import itertools

import pytest

from pykueue.api import keys, state
from tests.faults.calm import NAMESPACE, template
from tests.faults.fields import merged

CRON_JOB = {"apiVersion": "batch/v1", "kind": "CronJob", "name": "nightly", "uid": "nightly", "controller": True}
_numbers = itertools.count()


class Team:
    """A queue of 4 CPUs, in which the Job `a` of 1 CPU runs."""

    def __init__(self, calm):
        self.calm = calm
        calm.queue("q", 4, preemption={"withinClusterQueue": "LowerPriority"})
        calm.create("workloadpriorityclasses", "high", namespace=None, value=10)
        calm.job("a", "q")
        calm.start()

    def pod(self, cpu=1, *, job="a", owner=None):
        """Make a pod from the Job's template, on a node."""
        name, made_by = f"pod-{next(_numbers)}", self.calm.get("jobs", owner or job)["metadata"]
        reference = {"apiVersion": "batch/v1", "kind": "Job", "name": made_by["name"], "uid": made_by["uid"]}
        metadata = self.calm.get("jobs", job)["spec"]["template"]["metadata"]
        metadata = metadata | {"ownerReferences": [reference | {"controller": True}]}
        self.calm.create("pods", name, metadata=metadata, spec=template(cpu)["spec"] | {"nodeName": "node"})
        return name

    def remove(self, *pods):
        for name in pods:
            self.calm.server.delete("kubelet", "pods", f"{NAMESPACE}/{name}", force=True)
        self.calm.settle(1)

    def workload(self, job="a"):
        return next(key for key in self.calm.server.objects["workloads"] if f"/job-{job}-" in key)

    def condition(self, type, job="a"):
        found = self.calm.condition("workloads", self.workload(job), type)
        return found and found["status"] == "True" and found

    def runs(self, job="a"):
        return not self.calm.get("jobs", job)["spec"]["suspend"]

    def charged(self):
        return self.calm.get("clusterqueues", "q")["status"]["flavorsReservation"][0]["resources"][0]["total"]

    def preempt(self):
        self.calm.job("urgent", "q", 4, labels={keys.PRIORITY_CLASS: "high"})
        self.calm.settle(1)

    def orphan(self, pod):
        """Delete the Job as the garbage collector does under `propagationPolicy: Orphan`."""
        for plural, name in (("pods", pod), ("workloads", self.workload())):
            self.calm.patch(plural, name, {"metadata": {"ownerReferences": None}})
        self.calm.delete("jobs", "a")


@pytest.fixture
def team(calm):
    return Team(calm)


@pytest.mark.parametrize("sizes", [[3], [1, 1, 1]], ids=["a larger pod", "more pods"])
def test_a_job_that_runs_more_than_it_holds_is_stopped_once_and_queued_at_its_real_size(calm, team, sizes):
    counted = []
    calm.leader.guard.exceeded.connect(counted.append)
    pods = [team.pod(cpu) for cpu in sizes]
    calm.settle(7)
    assert "Its pods request 3 cpu, but it holds 1 cpu" in team.condition(state.EXCEEDS_QUOTA)["message"]
    assert team.condition("Evicted")["reason"] == "ExceededQuota" and not team.runs()

    team.remove(*pods)
    assert team.runs()
    for cpu in sizes:
        team.pod(cpu)
    calm.settle(100)
    assert (team.runs(), team.charged(), counted) == (True, "3", ["q"])
    assert not team.condition(state.EXCEEDS_QUOTA)


def test_a_job_that_never_fits_at_its_real_size_waits_with_that_reason(calm, team):
    pod = team.pod(5)
    calm.settle(7)
    team.remove(pod)
    assert calm.condition("workloads", team.workload(), "QuotaReserved")["reason"] == "ExceedsMaxQuota"


def test_replacing_a_pod_costs_no_write(calm, team):
    writes, old = len(calm.server.history["workloads"]), team.pod()
    team.pod()
    calm.settle(3)
    calm.delete("pods", old)
    calm.settle(100)
    assert team.runs() and len(calm.server.history["workloads"]) == writes


@pytest.mark.parametrize(("revisions", "allowed_for"), [(2, 3590), (4, 3)])
def test_a_rolling_update_may_surge_only_so_far_and_for_so_long(calm, team, revisions, allowed_for):
    for number in range(revisions):
        cluster = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "name": f"c-{number}", "uid": f"c-{number}"}
        calm.patch("pods", team.pod(), {"metadata": {"ownerReferences": [cluster | {"controller": True}]}})
    calm.settle(allowed_for)
    assert team.runs()
    calm.settle(20)
    assert team.condition("Evicted")["reason"] == "ExceededQuota"


@pytest.mark.parametrize("owners", [[], [CRON_JOB]], ids=["without an owner", "of a CronJob"])
def test_the_pods_of_a_copied_template_count_for_nobody_else(calm, team, owners):
    calm.create("jobs", "copy", metadata={"ownerReferences": owners}, spec=merged(calm.get("jobs", "a")["spec"], {}))
    team.pod(4, owner="copy")
    calm.settle(100)
    assert team.runs()
    team.preempt()
    assert team.runs("urgent")


@pytest.mark.parametrize(
    "metadata",
    [{"annotations": {keys.GUARDED: None}}, {"labels": {keys.MULTIKUEUE_ORIGIN: "manager"}}],
    ids=["from before the guard", "dispatched"],
)
def test_a_job_that_the_guard_may_not_stop_is_only_reported(calm, team, metadata):
    calm.patch("workloads", team.workload(), {"metadata": metadata})
    pod = team.pod(3)
    calm.settle(100)
    assert team.runs() and team.condition(state.EXCEEDS_QUOTA)["message"].endswith("it is left running")
    team.remove(pod)
    assert not team.condition(state.EXCEEDS_QUOTA)


ENDINGS = {
    "preempted": lambda team: None,
    "deactivated": lambda team: team.calm.patch("workloads", team.workload(), {"spec": {"active": False}}),
    "its Workload deleted": lambda team: team.calm.delete("workloads", team.workload()),
    "deleted": lambda team: team.calm.delete("jobs", "a"),
    "ended": lambda team: team.calm.patch(
        "jobs", "a", {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}, "status"
    ),
}


@pytest.mark.parametrize("ending", ENDINGS.values(), ids=ENDINGS)
@pytest.mark.parametrize("overdue", [False, True], ids=["gone", "overdue"])
def test_quota_is_held_until_the_pods_are_gone_or_overdue(calm, team, ending, overdue):
    pod = team.pod()
    calm.settle(1)
    calm.delete("pods", pod)
    ending(team)
    team.preempt()
    calm.settle(2)
    assert not team.runs("urgent")
    calm.settle(10) if overdue else team.remove(pod)
    assert team.runs("urgent")


def test_a_victim_that_does_not_stop_is_named(calm, team):
    pod = team.pod()
    team.preempt()
    calm.settle(30)
    assert not team.condition(state.PODS_REMAIN)
    calm.settle(15)
    expected = f"Job a has not stopped within its grace period of 30 s; these pods are still there: {pod}"
    assert team.condition(state.PODS_REMAIN)["message"] == expected
    team.remove(pod)
    assert team.runs("urgent") and not team.condition(state.PODS_REMAIN)


def test_orphaned_pods_run_on_their_quota_until_it_is_preempted(calm, team):
    pod = team.pod()
    calm.settle(1)
    team.orphan(pod)
    calm.settle(100)
    assert team.charged() == "1" and team.condition(state.PODS_REMAIN)["reason"] == "OutlivedJob"
    assert "deletionTimestamp" not in calm.get("pods", pod)["metadata"]
    calm.create(
        "jobs",
        "squatter",
        metadata={"labels": {keys.QUEUE_NAME: "q", keys.PREBUILT_WORKLOAD_NAME: team.workload().partition("/")[2]}},
        spec={"suspend": True, "parallelism": 1, "template": template(1)},
    )
    calm.settle()
    assert not team.runs("squatter")

    team.preempt()
    assert "deletionTimestamp" in calm.get("pods", pod)["metadata"] and not team.runs("urgent")
    team.remove(pod)
    assert team.runs("urgent") and team.condition("Finished")["reason"] == "OwnerNotFound"


def test_an_orphan_that_is_seen_too_late_to_keep_its_quota_is_deleted(calm, team):
    metadata = calm.get("jobs", "a")["spec"]["template"]["metadata"]
    calm.delete("jobs", "a")
    calm.settle(1)
    calm.create("pods", "late", metadata=metadata, spec=template(1)["spec"] | {"nodeName": "node"})
    calm.settle(7)
    assert "deletionTimestamp" in calm.get("pods", "late")["metadata"]


def test_a_job_whose_workload_is_finished_is_queued_again(calm, team):
    before = calm.get("workloads", team.workload())
    finished = before["status"]["conditions"][0] | {"type": "Finished", "status": "True", "reason": "Succeeded"}
    conditions = [*before["status"]["conditions"], finished]
    calm.patch("clusterqueues", "q", {"spec": {"stopPolicy": "Hold"}})
    calm.patch("workloads", team.workload(), {"status": {"conditions": conditions}}, "status")
    calm.settle()
    assert not team.runs() and calm.get("workloads", team.workload())["metadata"]["uid"] != before["metadata"]["uid"]


def test_a_running_job_cannot_take_a_class_that_its_queue_does_not_allow(calm, team):
    calm.create("workloadpriorityclasses", "low", namespace=None, value=1)
    calm.job("b", "q", labels={keys.PRIORITY_CLASS: "low"})
    calm.create("localqueuepolicies", "q", spec={"priorityClasses": ["low"]})
    calm.settle()
    calm.patch("jobs", "b", {"metadata": {"labels": {keys.PRIORITY_CLASS: "high"}}})
    calm.settle()
    assert team.runs("b") and calm.get("workloads", team.workload("b"))["spec"]["priority"] == 1


def test_a_job_that_is_stopped_for_an_edit_keeps_the_time_that_it_has_used(calm, team):
    calm.job("b", "q", labels={keys.MAX_EXEC_TIME_SECONDS: "25"})
    calm.settle(20)
    calm.patch("jobs", "b", {"spec": {"parallelism": 3}})
    calm.settle(2)
    assert team.runs("b") and team.charged() == "4"
    calm.settle(6)
    assert not team.runs("b")


@pytest.mark.parametrize("last_size", [3, 9], ids=["grown", "waiting to grow"])
def test_growth_does_not_reset_the_time_limit_or_the_protection(calm, last_size):
    calm.queue("q", 4)
    calm.create("localqueuepolicies", "q", spec={"timeLimit": {"maxSeconds": 25}})
    calm.start()
    metadata = {"labels": {keys.QUEUE_NAME: "q"}, "annotations": {keys.ELASTIC_JOB: "true"}}
    spec = {"suspend": True, "parallelism": 1, "completions": 9, "template": template(1)}
    calm.create("jobs", "a", metadata=metadata, spec=spec)
    starts = set()
    for size in (2, last_size):
        calm.settle(10)
        starts |= {each.admitted_at for each in calm.leader.loop.scheduler.cluster_queue("q").running.values()}
        calm.patch("jobs", "a", {"spec": {"parallelism": size}})
    calm.settle(3)
    assert not calm.get("jobs", "a")["spec"]["suspend"] and len(starts) == 1
    calm.settle(4)
    calm.patch("jobs", "a", {"spec": {"parallelism": 4}})
    calm.settle(5)
    assert calm.get("jobs", "a")["spec"]["suspend"]
    assert calm.get("clusterqueues", "q")["status"]["reservingWorkloads"] == 0
