"""Each reason for waiting, with each change that is suggested for it: once that is made, the job is admitted.

In every scene the job `x` waits, and `{}` stands for the team's name. A remedy is made by its own patches, unless the
scene says how a person would make it. The real controller runs on an in-memory API server, but for the cases
marked `cluster`.
"""

import time

import pytest

from pykueue.api import keys
from pykueue.api.budgets import Budget
from pykueue.api.clock import as_text
from pykueue.api.core import LimitRange, PriorityClass
from pykueue.api.policies import ClusterQueuePolicy, LocalQueuePolicy
from pykueue.cli._explanation import lines
from pykueue.client.snapshot import take_snapshot
from pykueue.jobs.pods.stateful_set import StatefulSet
from tests.explain.helpers import advice, limit, priority
from tests.provisioning.objects import CHECK, CRD, CRDS
from tests.support.cluster import condition, eventually, job_body

CASES = []
ON_A_REAL_SERVER = {"quota_in_use-0", "quota_is_lent-0", "local_cap-1", "too_long-0", "checked-1", "back_off-0"}
ON_A_REAL_SERVER |= {"namespace_lacks_a_label-0", "nodes_to_come-0", "predecessor_ended_otherwise-0"}
"""Patches of each kind, which a real server could refuse, and scenes that need a new CRD or an edit's webhook."""
PREEMPTING = {"withinClusterQueue": "LowerPriority"}
RAISE = "Raise the nominalQuota of ClusterQueue {0} for cpu in flavor {0} to "


def scene(reason, remedies):
    def register(set_up):
        for index, text in enumerate(remedies):
            name = f"{set_up.__name__}-{index}"
            marks = [pytest.mark.cluster] if name in ON_A_REAL_SERVER else []
            CASES.append(pytest.param(set_up, reason, remedies, text, id=name, marks=marks))

    return register


def again(**fields):
    """A pod template cannot be edited, so the job is submitted anew."""

    async def resubmit(team):
        await team.patch("Job", "x", {"metadata": {"labels": {keys.QUEUE_NAME: "none"}}})
        await (team.submit if "cpu" in fields else team.submit_pods)("y", **fields)
        return "y"

    return resubmit


def ending(name):
    return lambda team: team.finish(name)


@scene("WaitingForQuota", {"Run 1 pod at a time": None, RAISE + "6": None})
async def quota_in_use(team):
    await team.queue(4)
    await team.run("holder", 3)
    await team.submit("x", count=3)


@scene("ExceedsMaxQuota", {"Request at most 4 cpu for each pod": again(cpu=4), RAISE + "5": None})
async def too_big(team):
    await team.queue(4)
    await team.submit("x", 5)


@scene("WaitingForQuota", {"Move it to LocalQueue spare": None, RAISE + "2": None})
async def room_elsewhere(team):
    await team.queue(1)
    await team.queue(1, name=f"{team.name}-spare", local="spare")
    await team.reaches("LocalQueue", "spare", "Active", "True/Ready")
    await team.run("holder")
    await team.submit("x")


@scene("WaitingForQuota", {RAISE + "3": None})
async def another_would_take_it_first(team):
    await team.queue(1)
    await team.run("holder")
    await team.wait("first", labels=priority("high"))
    await team.submit("x")


@scene("WaitingForQuota", {"Give it the priority class high (100); it then preempts 1 job": None, RAISE + "2": None})
async def too_low_to_preempt(team):
    await team.queue(1, preemption=PREEMPTING)
    await team.run("holder", low=True)
    await team.submit("x")


@scene("WaitingForQuota", {RAISE.replace("nominalQuota", "borrowingLimit") + "2": None})
async def borrowing_limit(team):
    await team.queue(1, {"borrowingLimit": "1"}, cohortName=team.name)
    flavors = [{"name": team.name, "resources": [{"name": "cpu", "nominalQuota": "9"}]}]
    await team.create("Cohort", team.name, spec={"resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}]})
    await team.run("holder", 2)
    await team.submit("x")


@scene(
    "WaitingForQuota",
    {
        "Let ClusterQueue {} take back what it lent, with reclaimWithinCohort: Any; it then preempts 1 job": None,
        RAISE + "2": None,
    },
)
async def quota_is_lent(team):
    await team.queue(1, cohortName=team.name)
    await team.queue(0, name=f"{team.name}-other", local="other", cohortName=team.name)
    await team.run("borrower", queue="other")
    await team.submit("x")


@scene(
    "BehindInLine",
    {
        "Give it the priority class high (100)": None,
        "Set the queueingStrategy of ClusterQueue {} to BestEffortFIFO": None,
        RAISE + "4": None,
    },
)
async def strict_order(team):
    await team.queue(2, queueingStrategy="StrictFIFO")
    await team.wait("big", 3, low=True)
    await team.submit("x")


@scene(
    "WaitingForPreemptedWorkloads",
    {"Wait for job/victim to stop": lambda team: team.patch("Job", "victim", {"status": {"active": 0}}, "status")},
)
async def victim_is_stopping(team):
    await team.queue(1, preemption=PREEMPTING)
    await team.run("victim")
    await team.patch("Job", "victim", {"status": {"active": 1, "startTime": "2026-01-01T00:00:00Z"}}, "status")
    await team.submit("x", labels=priority("high"))


@scene(
    "Dependency", {"Let job.batch/first end; `pykueue explain job.batch/first` says how that stands": ending("first")}
)
async def predecessor_runs(team):
    await team.queue(2)
    await team.run("first")
    await team.submit("x", annotations={keys.AFTER: "job/first"})


@scene(
    "DependencyNeverSatisfied",
    {
        f"Take job.batch/first out of its annotation {keys.AFTER_FAILURE}, or cancel it": lambda team: team.patch(
            "Job", "x", {"metadata": {"annotations": {keys.AFTER_FAILURE: None}}}
        )
    },
)
async def predecessor_ended_otherwise(team):
    await team.queue(2)
    await team.run("first")
    await team.submit("x", annotations={keys.AFTER_FAILURE: "job/first"})
    await team.finish("first")


@scene("NoMatchingFlavor", {"Tolerate the taint spot": again(tolerations=[{"key": "spot", "operator": "Exists"}])})
async def taint(team):
    await team.queue(flavor={"nodeTaints": [{"key": "spot", "effect": "NoSchedule"}]})
    await team.submit("x")


@scene("NoMatchingFlavor", {"Drop zone from the node selector": again()})
async def node_selector(team):
    await team.queue(flavor={"nodeLabels": {"zone": "a"}})
    await team.submit_pods("x", nodeSelector={"zone": "b"})


@scene("NoMatchingFlavor", {"Request no example.com/gpu": again(), RAISE.replace("cpu", "example.com/gpu") + "2": None})
async def resource_without_quota(team):
    await team.queue()
    await team.submit_pods("x", requests={"example.com/gpu": "2"})


async def two_racks(team):
    await team.add_nodes()
    await team.queue_on_racks()


@scene(
    "TopologyPlacementFailed",
    {
        f"Only prefer one rack, with {keys.PODSET_PREFERRED_TOPOLOGY} in place of the required one": again(
            count=3, annotations={keys.PODSET_PREFERRED_TOPOLOGY: "rack"}
        ),
        "Run 2 pods at a time": None,
    },
)
async def no_rack_is_big_enough(team):
    await two_racks(team)
    await team.submit_pods("x", 3, {keys.PODSET_REQUIRED_TOPOLOGY: "rack"})


@scene("WaitingForQuota", {"Wait for job/holder to end": ending("holder")})
async def nodes_are_full(team):
    await two_racks(team)
    await team.run("holder", count=4)
    await team.submit("x")


@scene("HeldByLocalQueue", {"Set maxRunning to 2 in LocalQueuePolicy main": None})
async def one_at_a_time(team):
    await team.queue()
    await team.policy(LocalQueuePolicy, "main", maxRunning=1)
    await team.run("holder")
    await team.submit("x")


@scene("HeldByLocalQueue", {"Run 1 pod at a time": None, "Set maxResources.cpu to 3 in LocalQueuePolicy main": None})
async def local_cap(team):
    await team.queue()
    await team.policy(LocalQueuePolicy, "main", maxResources={"cpu": "2"})
    await team.run("holder")
    await team.submit("x", count=2)


@scene("HeldByUserLimit", {"Give user admin maxRunning 2 under perUser.overrides in LocalQueuePolicy main": None})
async def user_limit(team):
    await team.queue()
    await team.policy(LocalQueuePolicy, "main", perUser={"maxRunning": 1, "overrides": [{"name": "another"}]})
    await team.run("holder")
    await team.submit("x")


@scene(
    "ExceedsUserLimit",
    {
        "Run 1 pod at a time": None,
        "Give user admin maxResources.cpu 2 under perUser.overrides in ClusterQueuePolicy {0}": None,
    },
)
async def user_cap(team):
    await team.queue()
    per_user = {"overrides": [{"name": "admin", "maxResources": {"cpu": 1}}]}
    await team.policy(ClusterQueuePolicy, team.name, perUser=per_user)
    await team.submit("x", count=2)


@scene("ExceedsBudget", {"Limit its run time to 3600 s": None, "Raise the hours of Budget {0} to 2": None})
async def over_budget(team):
    await team.queue()
    await team.policy(Budget, team.name, scope={"clusterQueue": team.name}, resource="cpu", hours=1)
    await team.submit("x", labels=limit(7200))


@scene("HeldByBudget", {"Raise the hours of Budget {0} to 2": None})
async def budget_is_promised(team):
    await team.queue()
    await team.policy(Budget, team.name, scope={"clusterQueue": team.name}, resource="cpu", hours=1)
    await team.run("holder", labels=limit(3600))
    await team.submit("x", labels=limit(1800))


@scene("HeldByLocalQueue", {"Set order to Priority in LocalQueuePolicy main": None, RAISE + "4": None})
async def out_of_turn(team):
    await team.queue(2)
    await team.policy(LocalQueuePolicy, "main", order="Submission")
    await team.wait("big", 3)
    await team.submit("x")


@scene(
    "ExceedsLocalQueueLimit",
    {"Limit its run time to 600 s": None, "Set timeLimit.maxSeconds to 900 in LocalQueuePolicy main": None},
)
async def too_long(team):
    await team.queue()
    await team.policy(LocalQueuePolicy, "main", timeLimit={"maxSeconds": 600})
    await team.submit("x", labels=limit(900))


@scene("WouldDelayReservedStart", {"Limit its run time to 840 s": None, "Give it the priority class high (100)": None})
async def backfill(team):
    await team.queue(2)
    await team.policy(ClusterQueuePolicy, team.name, backfill={})
    await team.run("holder", labels=limit(999))
    await team.wait("big", 2, low=True)
    await team.submit("x")


@scene("HeldByReservation", {"Limit its run time to 840 s": None})
async def reserved(team):
    await team.queue(2)
    times = {"start": as_text(time.time() + 999), "end": as_text(time.time() + 2000)}
    await team.create("Reservation", team.name, spec={"from": {"clusterQueue": team.name}, **times})
    await team.submit("x")


@scene(
    "WaitingForQuota",
    {"Remove the minimumRunTime of ClusterQueuePolicy {}; it then preempts 1 job": None, RAISE + "2": None},
)
async def minimum_run_time(team):
    await team.queue(1, preemption=PREEMPTING)
    await team.policy(ClusterQueuePolicy, team.name, minimumRunTime={"withinClusterQueueSeconds": 999})
    await team.run("holder")
    await team.submit("x", labels=priority("high"))


async def checked(team, **spec):
    await team.create("AdmissionCheck", team.name, spec={"controllerName": "example.com/review"})
    active = {
        "type": "Active",
        "status": "True",
        "reason": "Active",
        "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }
    await team.patch("AdmissionCheck", team.name, {"status": {"conditions": [active]}}, "status")
    await team.queue(admissionChecksStrategy={"admissionChecks": [{"name": team.name}]}, **spec)
    await team.submit("x")


scene(
    "WaitingForAdmissionCheck",
    {
        "Have example.com/review approve it": lambda team: team.answer_check("x", "Ready"),
        "Take the check off ClusterQueue {}": None,
    },
)(checked)


async def reconsider(team):
    await team.answer_check("x", "Pending")
    await team.reaches("Job", "x", "QuotaReserved", "True/QuotaReserved")
    await team.answer_check("x", "Ready")


@scene("HeldByAdmissionCheck", {"Have their controllers set them back to Pending": reconsider})
async def vetoed(team):
    await checked(team, stopPolicy="Hold")
    await team.answer_check("x", "Retry")
    await team.patch("ClusterQueue", team.name, {"spec": {"stopPolicy": "None"}})


@scene("BackingOff", {"End its back-off": None})
async def back_off(team):
    await checked(team)
    await team.reaches("Job", "x", "QuotaReserved", "True/QuotaReserved")
    await team.answer_check("x", "Retry", requeueAfterSeconds=999)
    await team.reaches("Job", "x", "Requeued", "False/AdmissionCheck")
    await team.patch("ClusterQueue", team.name, {"spec": {"admissionChecksStrategy": None}})


@scene("WaitingForNodes", {"Add the nodes": lambda team: team.add_nodes()})
async def nodes_to_come(team):
    await team.client.create(CRDS, CRD)
    await team.create("ProvisioningRequestConfig", "config", spec={"provisioningClassName": "queued"})
    await team.create("AdmissionCheck", team.name, spec=CHECK)
    await team.queue_on_racks(admissionChecksStrategy={"admissionChecks": [{"name": team.name}]})
    await team.submit("x")
    request = (await team.explained("x", "WaitingForAdmissionCheck")).workload + f"-{team.name}-1"
    await eventually(lambda: team.is_gone("ProvisioningRequest", request), False)
    provisioned = {"type": "Provisioned", "status": "True", "reason": "Done", "message": ""}
    status = {"conditions": [provisioned | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]}
    await team.patch("ProvisioningRequest", request, {"status": status})


@scene("LocalQueueNotFound", {"Move it to LocalQueue main": None})
async def misspelt_queue(team):
    await team.set_up()
    await team.submit("x", queue="mian")


async def _queues_to_choose_from(team):
    """By name: one that is full, one with a check, one that is too small, and one that is free."""
    await team.queue(1, local="a-full")
    await team.create("AdmissionCheck", team.name, spec={"controllerName": "example.com/approver"})
    active = {"type": "Active", "status": "True", "reason": "Ready", "message": ""}
    status = {"conditions": [active | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]}
    await team.patch("AdmissionCheck", team.name, {"status": status}, "status")
    checked = {"admissionChecksStrategy": {"admissionChecks": [{"name": team.name}]}}
    for local, cpu, spec in (("b-checked", 1, checked), ("c-small", 0, {}), ("d-free", 1, {})):
        await team.queue(cpu, name=f"{team.name}-{local}", local=local, **spec)
        await team.reaches("LocalQueue", local, "Active", "True/Ready")
    await team.run("holder", queue="a-full")


@scene("LocalQueueNotFound", {"Move it to LocalQueue d-free": None})
async def misspelt_among_many_queues(team):
    await _queues_to_choose_from(team)
    await team.submit("x", queue="mian")


@scene("WaitingForQuota", {"Move it to LocalQueue d-free": None, RAISE + "2": None})
async def room_elsewhere_without_a_check(team):
    await _queues_to_choose_from(team)
    await team.submit("x", queue="a-full")


async def test_a_move_that_does_not_start_a_job_says_so(team):
    await _queues_to_choose_from(team)
    await team.run("other", queue="d-free")
    await team.wait("x", queue="mian")
    checked = f"Move it to LocalQueue b-checked; it then waits for AdmissionCheck {team.name}"
    assert advice(await team.explain("x")) == [checked]
    await team.wait("checked", queue="b-checked")
    await team.explained("checked", "WaitingForAdmissionCheck")
    await team.wait("ahead", queue="a-full")
    await team.explained("ahead", "WaitingForQuota")
    in_line = "Move it to LocalQueue d-free; no queue has room now, and it would wait there in place 1"
    assert advice(await team.explain("x")) == [in_line]
    await team.wait("huge", 9, queue="mian")
    assert advice(await team.explain("huge")) == ["Create a LocalQueue that can take it"]


@scene("Deactivated", {"Resume its job": None})
async def stopped_by_its_owner(team):
    await team.queue()
    await team.run("x")
    await team.patch("Job", "x", {"metadata": {"annotations": {keys.STOPPED: "true"}}})


@scene("LocalQueueStopped", {"Resume LocalQueue main": None})
async def local_queue_stopped(team):
    await team.queue()
    await team.patch("LocalQueue", "main", {"spec": {"stopPolicy": "Hold"}})
    await team.submit("x")


@scene("ClusterQueueStopped", {"Resume ClusterQueue {}": None})
async def cluster_queue_stopped(team):
    await team.queue(stopPolicy="Hold")
    await team.submit("x")


@scene(
    "ClusterQueueNotFound",
    {"Create ClusterQueue {}-new": lambda team: team.queue(name=f"{team.name}-new", local="new")},
)
async def cluster_queue_missing(team):
    await team.queue()
    await team.create("LocalQueue", "early", spec={"clusterQueue": f"{team.name}-new"})
    await team.submit("x", queue="early")


@scene(
    "ClusterQueueInactive", {"Create what is missing": lambda team: team.create("ResourceFlavor", f"{team.name}-new")}
)
async def flavor_missing(team):
    flavors = [{"name": f"{team.name}-new", "resources": [{"name": "cpu", "nominalQuota": "1"}]}]
    await team.queue(resourceGroups=[{"coveredResources": ["cpu"], "flavors": flavors}])
    await team.submit("x")


@scene("NamespaceNotAllowed", {"Label namespace {} with tier=gold": None})
async def namespace_lacks_a_label(team):
    await team.queue(namespaceSelector={"matchLabels": {"tier": "gold"}})
    await team.submit("x")


@scene("NamespaceNotAllowed", {"Give it a namespaceSelector; {{}} lets every namespace in": None})
async def open_to_nobody(team):
    await team.queue(namespaceSelector=None)
    await team.submit("x")


def allow(*classes):
    return lambda team: team.patch("LocalQueuePolicy", "main", {"spec": {"priorityClasses": classes}})


@scene("NotAllowed", {"Correct that in its job": again(cpu=1), "Allow it in LocalQueuePolicy main": allow("low")})
async def class_no_longer_allowed(team):
    await team.queue(1)
    await team.run("holder")
    await team.wait("x", low=True)
    await team.policy(LocalQueuePolicy, "main", priorityClasses=[])
    await team.explained("x", "NotAllowed")
    await team.finish("holder")


@scene("InvalidRequest", {"Correct that in its pod template, and submit it again": again(cpu=1)})
async def beyond_a_limit_range(team):
    await team.queue()
    await team.client.create(
        LimitRange.resource,
        {
            "metadata": {"name": "small", "namespace": team.name},
            "spec": {"limits": [{"type": "Container", "max": {"cpu": "1"}}]},
        },
    )
    await team.submit("x", 2)


@scene("AdmissionGated", {f"Remove the annotation {keys.ADMISSION_GATED_BY}": None})
async def gated(team):
    await team.queue()
    await team.submit("x", annotations={keys.ADMISSION_GATED_BY: "example.com/budget"})


@scene("Deactivated", {"Activate it again": None})
async def deactivated(team):
    await team.queue()
    await team.run("x")
    await team.patch("Workload", (await team.workload("x"))["metadata"]["name"], {"spec": {"active": False}})


async def test_an_unqueued_job_is_admitted_once_it_names_a_queue(team):
    await team.queue()
    await team.submit("x", queue=None)
    answer = await team.explain("x")
    assert (answer.reason, advice(answer)) == ("NoQueueName", [f"Submit it again with the label {keys.QUEUE_NAME}"])
    await team.run("y")


async def test_a_job_with_its_workload_class_missing_is_admitted_once_that_exists(team):
    await team.queue()
    await team.submit("x", labels=priority(team.name))
    answer = await team.explain("x")
    assert answer.reason == "WorkloadPriorityClassNotFound"
    assert f"WorkloadPriorityClass {team.name} does not exist; create it" in answer.summary
    await team.create("WorkloadPriorityClass", team.name, value=1)
    await team.starts("x")


async def test_a_job_with_its_pod_class_missing_is_admitted_once_that_exists(team):
    await team.queue()
    await team.submit_pods("x", priorityClassName=team.name)
    answer = await team.explain("x")
    assert answer.reason == "ErrWorkloadCompose"
    assert f"PriorityClass {team.name} does not exist; create it" in answer.summary
    await team.client.create(PriorityClass.resource, {"metadata": {"name": team.name}, "value": 1})
    await team.starts("x")


async def test_a_workload_that_would_be_refused_is_admitted_once_corrected(team):
    await team.queue()
    pod_set = {"name": "main", "template": job_body(-1)["template"]}
    spec = {"queueName": "main", "podSets": [pod_set]}
    manifest = {"apiVersion": f"{keys.GROUP}/v1", "kind": "Workload", "metadata": {"name": "x"}, "spec": spec}
    answer = await team.explainer.preview(manifest, team.name)
    assert answer.reason == "InvalidRequest" and "requests[cpu]" in answer.summary
    pod_set["template"] = job_body(1)["template"]
    await team.create("Workload", "x", spec=spec)
    await team.reaches("Workload", "x", "Admitted", "True/Admitted")


async def test_a_job_starts_once_its_prebuilt_workload_exists(team):
    await team.queue()
    await team.submit("x", labels={keys.PREBUILT_WORKLOAD_NAME: "built"})
    answer = await team.explain("x")
    assert (answer.reason, advice(answer)) == ("PrebuiltWorkload", ["Create Workload built"])
    pod_set = {"name": "main", "template": (await team.get("Job", "x"))["spec"]["template"]}
    await team.create("Workload", "built", spec={"queueName": "main", "podSets": [pod_set]})
    await eventually(team.running, {"x"})


async def join_pair(team, name):
    annotations = {keys.POD_GROUP_NAME: "pair", keys.POD_GROUP_TOTAL_COUNT: "2"}
    metadata = {"labels": {keys.QUEUE_NAME: "main"}, "annotations": annotations}
    await team.create("Pod", name, metadata, spec=job_body()["template"]["spec"])


async def test_an_incomplete_group_is_admitted_with_its_last_pod(team):
    await team.queue()
    await join_pair(team, "a")
    answer = await team.explain("a", "pod")
    assert answer.reason == "ErrWorkloadCompose" and "all of its 2 pods exist; create the rest" in answer.summary
    await join_pair(team, "b")
    await team.explained("a", "Admitted", "pod")


async def test_a_group_is_admitted_once_its_name_is_free(team):
    await team.queue()
    await team.create("Workload", "pair", spec={"podSets": [{"name": "main", "template": job_body()["template"]}]})
    for name in "ab":
        await join_pair(team, name)
    await team.reaches("Workload", "pair", "QuotaReserved", "False/Misconfigured")
    assert (await team.explain("a", "pod")).reason == "WorkloadNameConflict"
    await team.delete("Workload", "pair")
    await team.explained("a", "Admitted", "pod")


async def test_an_evicted_group_is_admitted_once_its_pods_are_replaced(team):
    async def gates():
        return [pod["spec"].get("schedulingGates") or None for pod in await team.list("Pod")]

    await team.queue(2, preemption=PREEMPTING)
    for name in "ab":
        await join_pair(team, name)
    await eventually(gates, [None, None])
    await team.run("urgent", labels=priority("high"))
    await team.finish("urgent")
    answer = await team.explained("pair", "WaitingForReplacementPods", "workload")
    assert advice(answer) == ["Create the pods that its group lacks"]
    for name in "cd":
        await join_pair(team, name)
    await team.explained("d", "Admitted", "pod")


async def test_a_stateful_set_on_hold_is_admitted_once_it_is_scaled_up(team):
    async def scale(replicas):
        await team.client.patch(StatefulSet.resource, f"{team.name}/x", {"spec": {"replicas": replicas}})

    await team.queue()
    pod = job_body()["template"]["spec"] | {"restartPolicy": "Always"}
    spec = {"selector": {"matchLabels": {"app": "x"}}, "template": {"metadata": {"labels": {"app": "x"}}, "spec": pod}}
    metadata = {"name": "x", "namespace": team.name, "labels": {keys.QUEUE_NAME: "main"}}
    await team.client.create(StatefulSet.resource, {"metadata": metadata, "spec": spec})
    await team.explained("x", "Admitted", "sts")
    await scale(0)
    answer = await team.explained("x", "OnHold", "sts")
    assert "scaled to 0" in answer.summary and advice(answer) == ["Scale its StatefulSet up"]
    await scale(2)
    await team.explained("x", "Admitted", "sts")


async def test_nothing_is_suggested_for_a_workload_that_is_being_deleted(team):
    await team.queue(0)
    spec = {"queueName": "main", "podSets": [{"name": "main", "template": job_body()["template"]}]}
    await team.create("Workload", "x", {"finalizers": ["example.com/keep"]}, spec=spec)
    await team.reaches("Workload", "x", "QuotaReserved", "False/ExceedsMaxQuota")
    await team.delete("Workload", "x")
    answer = await team.explained("x", "Deleting", "workload")
    assert (answer.summary, answer.remedies) == ("It is being deleted", ())


@pytest.mark.cluster
async def test_a_snapshot_knows_the_nodes_too(team):
    await two_racks(team)
    await team.submit_pods("x", 3, {keys.PODSET_REQUIRED_TOPOLOGY: "rack"})
    answer = await team.explained("x", "TopologyPlacementFailed")
    assert answer.flavors[0].problem == "the best rack, a, lacks room for 1 more pod"
    async with take_snapshot(team.client) as snapshot:
        assert await snapshot.insight.explain(answer.subject, sees_all=True) == answer


async def test_the_estimated_start_is_when_the_holder_must_end(team):
    await team.queue(1)
    await team.run("holder", labels=limit(600))
    await team.submit("x")
    answer = await team.explained("x", "WaitingForQuota")
    assert 500 < answer.estimated_start.timestamp() - time.time() <= 601
    assert "Each Workload runs until its time limit" in answer.estimate_basis


@pytest.mark.parametrize(("set_up", "reason", "remedies", "text"), CASES)
async def test_the_suggested_change_admits_the_job(team, set_up, reason, remedies, text):
    await set_up(team)
    answer = await team.explained("x", reason)
    assert answer.summary in next(lines(answer))
    assert advice(answer) == [each.format(team.name) for each in remedies]
    assert condition(await team.workload("x"), "Admitted") != "True/Admitted"

    edits, by_hand = answer.remedies[list(remedies).index(text)].edits, remedies[text]
    assert bool(edits) != bool(by_hand)
    for edit in edits:
        await team.apply(edit)
    await team.starts("y" if by_hand and await by_hand(team) == "y" else "x")
