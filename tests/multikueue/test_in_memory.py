"""What takes minutes, a crash or a second manager to show."""

from asyncio import sleep

import pytest

from pykueue.api import keys
from pykueue.api.arrays import JobArray
from pykueue.api.resources import JOB
from pykueue.client.submitting import prepare
from pykueue.controller.multikueue.logs import WorkerLogs
from pykueue.jobs.job import MULTIKUEUE
from pykueue.kube import NotFound
from pykueue.multikueue.quotas import CONDITION
from tests.faults.calm import template
from tests.faults.kinds.job import NAMESPACE
from tests.faults.server import key_of
from tests.faults.workloads import admission, holds
from tests.multikueue.memory import CHECKED, in_memory, job_on, quota, running_on, workload_on


def as_made_by_an_older_manager(worker, name, *, kueue):
    marks = {"labels": {keys.MANAGER_ID: None}, "annotations": {keys.COPY_OF: None}}
    worker.server.patch("user", "jobs", key_of(job_on(worker, name)), {"metadata": marks})
    marks = marks if kueue else {"labels": marks["labels"]}
    worker.server.patch("user", "workloads", key_of(workload_on(worker, name)), {"metadata": marks})


def connection(manager, worker):
    return holds(manager.server.get("multikueueclusters", worker), "Active")["message"]


@in_memory()
async def test_an_upgraded_manager_knows_its_jobs_and_another_leaves_them_alone(fleet):
    jobs = [await fleet.submit(fleet.first, name) for name in ("of-kueue", "of-pykueue")]
    await fleet.submit(fleet.second, "other")
    fleet.cut_off(fleet.east, 60)
    fleet.first.crash()
    for job in jobs:
        as_made_by_an_older_manager(fleet.east, job.plan.name, kueue=job is jobs[0])
    await sleep(30)
    assert "such as team/job-of-kueue-" in connection(fleet.second, "east")
    await sleep(60)
    assert running_on(fleet.east) == {"of-kueue", "of-pykueue", "other"}
    assert len(fleet.east.runs) == 3
    assert connection(fleet.first, "east") == connection(fleet.second, "east") == "Connected"
    for job in jobs:
        job.withdraw()
    await sleep(10)
    assert (running_on(fleet.east), len(fleet.east.server.objects["workloads"])) == ({"other"}, 1)


@in_memory()
async def test_a_job_that_is_deleted_on_its_worker_again_and_again_backs_off(fleet):
    def delete(write):
        if write.plural == "jobs" and write.old is None:
            fleet.loop.call_later(0.1, fleet.east.users.delete, "jobs", write.key)

    fleet.east.server.observers.append(delete)
    await fleet.submit(fleet.first, "a")
    await sleep(100)
    assert 5 <= len(fleet.east.runs) <= 7
    fleet.east.server.observers.remove(delete)
    await sleep(100)
    assert running_on(fleet.east) == {"a"}


@in_memory()
async def test_a_job_that_waited_before_the_join_runs_on_the_manager(fleet):
    manager = fleet.first
    fleet.edit_queue(manager, {"admissionChecksStrategy": None, **quota(0)})
    await sleep(1)
    await fleet.submit(manager, "earlier")
    fleet.edit_queue(manager, CHECKED | quota(4), annotations={keys.DISPATCHING_SINCE: fleet.loop.timestamp()})
    await sleep(1)
    await fleet.submit(manager, "later")
    assert (running_on(manager), running_on(fleet.east)) == ({"earlier", "later"}, {"later"})
    fleet.oracle.check_rest()


@in_memory()
async def test_a_job_that_is_left_without_workers_is_deactivated_and_holds_no_quota(fleet):
    fleet.edit_queue(fleet.east, quota(0))
    await fleet.submit(fleet.first, "a")
    fleet.edit_queue(fleet.first, {"admissionChecksStrategy": None})
    await sleep(10)
    workload = workload_on(fleet.first, "a")
    assert (workload["spec"]["active"], admission(workload)) == (False, None)
    assert "has no MultiKueue check" in holds(workload, "Evicted")["message"]


@in_memory()
async def test_a_job_whose_workload_is_deleted_waits_for_its_worker_to_stop_it(fleet):
    await fleet.submit(fleet.first, "a")
    fleet.edit_queue(fleet.west, quota(4))
    fleet.cut_off(fleet.east, 100)
    fleet.first.users.delete("workloads", key_of(workload_on(fleet.first, "a")))
    await sleep(50)
    fleet.first.crash()
    await sleep(40)
    assert (running_on(fleet.east), running_on(fleet.west)) == ({"a"}, set())
    await sleep(40)
    assert len(fleet.east.runs) + len(fleet.west.runs) == 2
    fleet.oracle.check_rest()


@in_memory()
async def test_a_worker_runs_no_more_pods_than_the_manager_has_admitted(fleet):
    fleet.edit_queue(fleet.east, quota(20))
    await fleet.submit(fleet.first, "a", pods=9, least=2)
    fleet.edit_queue(fleet.first, quota(6))
    await fleet.submit(fleet.first, "b", pods=9, least=2)
    assert [job_on(fleet.east, name)["status"]["active"] for name in "ab"] == [4, 2]


@in_memory()
async def test_an_ended_job_stays_on_its_worker_without_quota_until_it_is_deleted(fleet):
    job = await fleet.submit(fleet.first, "a")
    [(_, run)] = fleet.east.runs.values()
    run.let_finish()
    await sleep(60)
    fleet.first.users.delete("workloads", key_of(workload_on(fleet.first, "a")))
    fleet.first.crash()
    await sleep(60)
    assert (job.finished, run.finished, admission(workload_on(fleet.east, "a"))) == (True, True, None)
    process = fleet.first.process
    logs = WorkerLogs(process._client, process.caches, fleet.first.world.config)
    [pod] = await logs.pods("Job.batch", f"{NAMESPACE}/a")
    assert (key_of(pod) in fleet.east.server.objects["pods"], pod["spec"]) == (True, {"containers": [{"name": "main"}]})
    with pytest.raises(NotFound, match="no kind of job"):
        await logs.pods("Secret", f"{NAMESPACE}/a")
    job.withdraw()
    await sleep(5)
    fleet.oracle.check_empty()


@in_memory("MultiKueueOrchestratedPreemption")
async def test_one_worker_at_a_time_preempts(fleet):
    """The victims are bare Workloads, which nobody stops."""

    def preempted():
        return [each.name for each in workers if holds(each.server.get("workloads", f"{NAMESPACE}/low"), "Evicted")]

    workers = fleet.east, fleet.west
    for worker in workers:
        fleet.edit_queue(worker, quota(1))
        spec = {"queueName": "main", "podSets": [{"name": "main", "count": 1, "template": template(1)}]}
        worker.server.create("user", "workloads", {"metadata": {"name": "low", "namespace": NAMESPACE}, "spec": spec})
    await fleet.submit(fleet.first, "urgent", priority="high")
    [chosen] = preempted()
    [other] = [each for each in workers if each.name != chosen]
    copy = workload_on(other, "urgent")
    assert (holds(copy, "BlockedOnPreemptionGates")["reason"], admission(copy)) == ("PreemptionGated", None)
    fleet.first.crash()
    await sleep(280)
    assert (
        "waits for its preemption gates"
        in workload_on(fleet.first, "urgent")["status"]["admissionChecks"][0]["message"]
    )
    assert preempted() == [chosen]
    await sleep(20)
    assert len(preempted()) == 2
    other.users.delete("workloads", f"{NAMESPACE}/low")
    await sleep(10)
    assert running_on(other) == {"urgent"}
    assert not holds(workload_on(other, "urgent"), "BlockedOnPreemptionGates")


@in_memory("MultiKueueManagerQuotaAutomation")
async def test_the_managers_quota_follows_its_connected_workers(fleet):
    def shown():
        queue = fleet.first.server.get("clusterqueues", "all")
        [condition] = (each for each in queue["status"]["conditions"] if each["type"] == CONDITION)
        return queue["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["nominalQuota"], condition["reason"]

    fleet.edit_queue(fleet.west, quota("1500m"))
    await sleep(1)
    assert shown() == ("4", "NotRequested")
    fleet.first.server.patch("user", "multikueueconfigs", "fleet", {"spec": {"quotaManagement": "Automated"}})
    await sleep(1)
    assert shown() == ("5500m", "QuotaAutomated")

    generation = fleet.first.server.get("clusterqueues", "all")["metadata"]["generation"]
    fleet.first.crash()
    await sleep(30)
    assert fleet.first.server.get("clusterqueues", "all")["metadata"]["generation"] == generation

    fleet.cut_off(fleet.east, 30)
    await sleep(25)
    assert shown() == ("1500m", "QuotaAutomated")
    fleet.west.users.delete("localqueues", f"{NAMESPACE}/main")
    await sleep(25)
    assert shown() == ("4", "QuotaAutomated")

    [group] = quota(8)["resourceGroups"]
    group["coveredResources"].append("memory")
    group["flavors"][0]["resources"].append({"name": "memory", "nominalQuota": "1Gi"})
    fleet.edit_queue(fleet.east, {"resourceGroups": [group]})
    await sleep(1)
    assert shown() == ("4", "UnsupportedConfiguration")


@in_memory()
async def test_an_array_sends_each_point_with_its_code_and_its_successor_waits_on_the_manager(fleet):
    manager, worker = fleet.first, fleet.east

    async def submit(name, annotations, **options):
        metadata = {"name": name, "namespace": NAMESPACE, "annotations": annotations}
        spec = {"parallelism": 1, "completions": 1, "managedBy": MULTIKUEUE, "template": template(1)}
        job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}
        job = prepare(job, {"queue": "main", **options}, print).manifest
        await manager.users.create(JobArray.resource if "array" in options else JOB, job)

    def started():
        jobs = worker.server.objects["jobs"].values()
        return {job["metadata"]["name"] for job in jobs if not (job["spec"]["suspend"] or job.get("status"))}

    await submit("sweep", {keys.CODE: "code"}, array="0-2%2")
    owner = {"apiVersion": JobArray.resource.api_version, "kind": "JobArray", "name": "sweep"}
    owner["uid"] = manager.server.get("jobarrays", f"{NAMESPACE}/sweep")["metadata"]["uid"]
    metadata, code = {"name": "code", "namespace": NAMESPACE, "ownerReferences": [owner]}, {"a": "AA=="}
    manager.server.create("user", "configmaps", {"metadata": metadata, "binaryData": code})
    await submit("report", {}, after=["job/sweep"])
    for expected in ({"sweep-0", "sweep-1"}, {"sweep-1", "sweep-2"}, {"sweep-2"}, {"report"}):
        await sleep(10)
        assert started() == expected
        assert bool(workload_on(worker, "report")) == (expected == {"report"})
        copies = [each["binaryData"] for each in worker.server.objects["configmaps"].values()]
        assert copies == [code] * len(expected - {"report"})
        status = {"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]}
        worker.server.patch("job-controller", "jobs", f"{NAMESPACE}/{min(expected)}", {"status": status}, "status")
