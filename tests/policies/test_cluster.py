"""Each policy on a real API server, with the controller killed while Workloads wait."""

import asyncio
from datetime import datetime

import pytest

from pykueue.api import keys, state
from pykueue.kube import Invalid
from tests.support.cluster import Tenant, condition, eventually, job_body, message

pytestmark = pytest.mark.cluster


async def tenant_with(client, *, local=None, cluster=None, **queue):
    tenant = await Tenant(client).set_up(**queue)
    kind, name = ("LocalQueuePolicy", "main") if local else ("ClusterQueuePolicy", tenant.name)
    await tenant.create(kind, name, spec=local or cluster)
    await tenant.reaches(kind, name, "Active", "True/Applied")
    return tenant


def limit(seconds):
    return {"labels": {keys.MAX_EXEC_TIME_SECONDS: str(seconds)}}


def since(workload, type):
    (found,) = (each for each in workload["status"]["conditions"] if each["type"] == type)
    return datetime.fromisoformat(found["lastTransitionTime"]).timestamp()


async def in_order_of_submission(client, crash):
    tenant = await tenant_with(client, local={"maxRunning": 1, "order": "Submission"}, queueingStrategy="StrictFIFO")
    await tenant.create("LocalQueue", "other", spec={"clusterQueue": tenant.name})
    names = list("fbdeac")
    for name in names:
        await tenant.submit(name)
    await tenant.submit("theirs", queue="other")
    await crash()  # at once, so that some may have no Workload yet
    held = await tenant.reaches("Job", names[-1], "QuotaReserved", "False/HeldByLocalQueue")
    assert "LocalQueue main runs at most 1 at a time" in message(held, "QuotaReserved")
    for name in names:
        await eventually(tenant.running, {name, "theirs"})
        await tenant.finish(name)


async def bare_workloads_in_order(client, crash):
    tenant = await tenant_with(client, local={"maxResources": {"cpu": "1"}, "order": "Submission"})
    pod_sets = [{"name": "main", "count": 1, "template": job_body()["template"]}]
    for name in "dcab":
        await tenant.create("Workload", name, spec={"queueName": "main", "podSets": pod_sets})
    await crash()
    for name in "dcab":
        await tenant.reaches("Workload", name, "Admitted", "True/Admitted")
        await tenant.delete("Workload", name)


async def time_limits(client, crash):
    tenant = await tenant_with(client, local={"timeLimit": {"defaultSeconds": 4, "maxSeconds": 600}})
    await tenant.submit("greedy", **limit(601))
    await tenant.submit("plain")
    await tenant.reaches("Job", "greedy", "QuotaReserved", "False/ExceedsLocalQueueLimit")
    admitted = await tenant.reaches("Job", "plain", state.TIME_LIMIT, "True/LocalQueuePolicy")
    await crash(lambda: tenant.delete("LocalQueuePolicy", "main"))
    ended = await tenant.reaches("Job", "plain", "Evicted", "True/DeactivatedDueToMaximumExecutionTimeExceeded")
    assert since(ended, "Evicted") >= since(admitted, "Admitted") + 4
    await eventually(tenant.running, {"greedy"})


async def backfill(client, crash):
    tenant = await tenant_with(client, cluster={"backfill": {}})
    await tenant.submit("running", 2, **limit(600))
    await eventually(tenant.running, {"running"})
    await tenant.submit("head", 4, **limit(600))
    await tenant.reaches("Job", "head", "QuotaReserved", "False/WaitingForQuota")
    await asyncio.sleep(1)  # jobs of one second are in no set order
    await tenant.submit("long", 2, **limit(900))
    await tenant.reaches("Job", "long", "QuotaReserved", "False/WouldDelayReservedStart")
    await crash()
    await tenant.submit("short", 2, **limit(60))
    await eventually(tenant.running, {"running", "short"})
    await tenant.finish("short")
    await tenant.finish("running")
    await eventually(tenant.running, {"head"})


async def minimum_run_time(client, crash):
    policy = {"minimumRunTime": {"withinClusterQueueSeconds": 8}}
    tenant = await tenant_with(client, cluster=policy, preemption={"withinClusterQueue": "LowerPriority"})
    await tenant.create("WorkloadPriorityClass", tenant.name, value=100)
    await tenant.submit("victim", 4)
    admitted = await tenant.reaches("Job", "victim", "Admitted", "True/Admitted")
    await tenant.submit("urgent", 4, labels={keys.PRIORITY_CLASS: tenant.name})
    waiting = await tenant.reaches("Job", "urgent", "QuotaReserved", "False/WaitingForQuota")
    assert "minimum run time" in message(waiting, "QuotaReserved")
    await crash()
    await eventually(tenant.running, {"urgent"})
    assert since(await tenant.workload("victim"), "Evicted") >= since(admitted, "Admitted") + 8


async def notice(client, crash):
    policy = {"preemption": {"noticeSeconds": 8}, "aging": {"priorityPerHour": 0.5}, "order": {"by": "SmallestFirst"}}
    tenant = await tenant_with(client, cluster=policy, preemption={"withinClusterQueue": "LowerPriority"})
    await tenant.create("WorkloadPriorityClass", tenant.name, value=100)
    await tenant.submit("victim", 4)
    await eventually(tenant.running, {"victim"})
    await tenant.submit("urgent", 4, labels={keys.PRIORITY_CLASS: tenant.name})
    told = await tenant.reaches("Job", "victim", state.PREEMPTION_NOTICE, "True/PreemptionNotice")
    await crash()
    await eventually(tenant.running, {"urgent"})
    assert since(await tenant.workload("victim"), "Evicted") >= since(told, state.PREEMPTION_NOTICE) + 7


async def test_every_policy_survives_sigkill(client, controller):
    stories = [backfill, minimum_run_time, notice, time_limits, bare_workloads_in_order, in_order_of_submission]
    ready, back, meanwhile = asyncio.Semaphore(0), asyncio.Event(), []

    async def crash(*while_down):
        meanwhile.extend(while_down)
        ready.release()
        await back.wait()

    async with asyncio.TaskGroup() as tasks:
        for story in stories:
            tasks.create_task(story(client, crash))
            await ready.acquire()
        controller.kill()
        for action in meanwhile:
            await action()
        controller.start()
        await asyncio.to_thread(controller.wait_until_ready)
        back.set()


async def test_status_says_whether_a_policy_applies(client, controller):
    tenant = await Tenant(client).set_up()
    await tenant.create("ClusterQueuePolicy", "misspelt", spec={"backfill": {}})
    await tenant.reaches("ClusterQueuePolicy", "misspelt", "Active", "False/ClusterQueueDoesNotExist")
    await tenant.create("LocalQueuePolicy", "later", spec={"maxResources": {"example.com/gpu": 2}})
    await tenant.reaches("LocalQueuePolicy", "later", "Active", "False/LocalQueueDoesNotExist")
    await tenant.create("LocalQueue", "later", spec={"clusterQueue": tenant.name})
    policy = await tenant.reaches("LocalQueuePolicy", "later", "Active", "True/Applied")
    assert "does not count example.com/gpu" in message(policy, "Active")
    with pytest.raises(Invalid, match=r"defaultSeconds.*must not exceed maxSeconds"):
        await tenant.patch("LocalQueuePolicy", "later", {"spec": {"timeLimit": {"defaultSeconds": 9, "maxSeconds": 8}}})
    assert condition(await tenant.get("LocalQueuePolicy", "later"), "Active") == "True/Applied"
