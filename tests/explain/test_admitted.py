"""Why a job that has its quota, or has preempted for it, still has no pods."""

import pytest

from pykueue.api import keys
from pykueue.api.clock import as_datetime
from pykueue.api.core import ResourceQuota
from tests.explain.helpers import advice, priority
from tests.support.cluster import eventually, job_body

FULL = {"hard": {"requests.cpu": "3"}, "used": {"requests.cpu": "2"}}
OF_HIGH = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]}


async def add_pod(team, job):
    owner = await team.get("Job", job)
    reference = {"apiVersion": "batch/v1", "kind": "Job", "name": job, "uid": owner["metadata"]["uid"]}
    metadata = owner["spec"]["template"]["metadata"] | {"ownerReferences": [reference | {"controller": True}]}
    await team.create("Pod", f"{job}-1", metadata, spec=job_body()["template"]["spec"] | {"nodeName": "n"})


@pytest.mark.parametrize(
    ("spec", "status", "has_its_pod", "problem"),
    [
        ({}, FULL, False, "it allows 3 requests.cpu, of which 2 are used"),
        ({"scopes": ["NotTerminating"]}, {"hard": {"pods": "0"}}, False, "it allows 0 pods, of which 0 are used"),
        ({}, {"hard": {"limits.memory": "1Gi"}}, False, "it demands that each pod sets limits.memory"),
        ({}, FULL, True, ""),
        ({}, {"hard": {"cpu": "4"}, "used": {"cpu": "2"}}, False, ""),
        ({"scopeSelector": OF_HIGH}, FULL, False, ""),
    ],
)
async def test_a_resource_quota_that_refuses_the_pods_is_named(team, spec, status, has_its_pod, problem):
    await team.queue()
    await team.run("x", 2)
    await eventually(team.running, {"x"})
    await team.client.create(
        ResourceQuota.resource, {"metadata": {"name": "cap", "namespace": team.name}, "spec": spec}
    )
    await team.client.patch(ResourceQuota.resource, f"{team.name}/cap", {"status": status}, subresource="status")
    if has_its_pod:
        await add_pod(team, "x")
    answer = await team.explain("x")
    assert answer.reason == ("BlockedByResourceQuota" if problem else "Admitted")
    assert not problem or answer.summary.endswith(f"ResourceQuota cap keeps its pods from being made: {problem}")


async def test_a_preemptor_is_told_of_a_victim_that_does_not_stop(team):
    await team.queue(1, preemption={"withinClusterQueue": "LowerPriority"})
    await team.run("victim", low=True)
    await eventually(team.running, {"victim"})
    await add_pod(team, "victim")
    await team.submit("x", labels=priority("high"))
    evicted = await team.reaches("Job", "victim", "Evicted", "True/Preempted")
    await eventually(team.running, set())
    long_ago = [each | {"lastTransitionTime": as_datetime(0)} for each in evicted["status"]["conditions"]]
    await team.patch("Workload", evicted["metadata"]["name"], {"status": {"conditions": long_ago}}, "status")
    await team.reaches("Job", "victim", f"{keys.OUR_GROUP}/PodsRemain", "True/NotStopped")
    answer = await team.explained("x", "WaitingForPreemptedWorkloads")
    assert "Job victim has not stopped within its grace period of 30 s" in answer.summary
    assert "victim-1" in answer.summary and len(advice(answer)) == 2
