"""The controller on a real API server, with the tests playing the Job controller."""

import asyncio

import pytest

from pykueue.api import keys
from pykueue.api.meta import Resource
from pykueue.kube import ApiError, Invalid
from tests.support.cluster import RESOURCES, Tenant, condition, eventually, message

pytestmark = pytest.mark.cluster


async def test_a_job_that_fits_costs_three_writes_and_one_event(tenant):
    await tenant.submit("a")
    await eventually(tenant.events, [("Job", "Normal", "Started")])
    job, workload = await tenant.get("Job", "a"), await tenant.workload("a")
    assert job["metadata"]["generation"] == 2
    writers = {(entry["manager"], entry["operation"]) for entry in workload["metadata"]["managedFields"]}
    assert writers == {("pykueue", "Update"), ("kueue-admission", "Apply")}
    assert condition(workload, "PodsReady") == "False/WaitForStart"


async def test_a_waiting_job_is_told_why_once_and_is_not_written_as_others_come_and_go(tenant):
    await tenant.submit("big", 2)
    await eventually(tenant.running, {"big"})
    await tenant.submit("waits", 3)
    told = await tenant.reaches("Job", "waits", "QuotaReserved", "False/WaitingForQuota")
    assert f"needs 3 cpu, more than is free in flavor {tenant.name}" in message(told, "QuotaReserved")
    for name in ("x", "y"):
        await tenant.submit(name, 1)
        await eventually(tenant.running, {"big", name})
        await tenant.finish(name)
        await tenant.reaches("Job", name, "Finished", "True/Succeeded")
    assert await tenant.workload("waits") == told
    assert (await tenant.events()).count(("Workload", "Warning", "WaitingForQuota")) == 1
    await tenant.finish("big")
    await eventually(tenant.running, {"waits"})


async def test_preemption_is_announced_to_both_sides(client, controller):
    tenant = await Tenant(client).set_up(preemption={"withinClusterQueue": "LowerPriority"})
    await tenant.create("WorkloadPriorityClass", tenant.name, value=10)
    await tenant.submit("low", 3)
    await eventually(tenant.running, {"low"})
    await tenant.submit("high", 2, labels={keys.PRIORITY_CLASS: tenant.name})
    await eventually(tenant.running, {"high"})
    assert (await tenant.workload("high"))["metadata"]["uid"] in message(await tenant.workload("low"), "Preempted")

    async def announced():
        return {reason for _, _, reason in await tenant.events()} >= {"Preempted", "PreemptedWorkload", "Stopped"}

    await eventually(announced)


async def test_an_inactive_queue_names_what_is_missing(tenant):
    rules = {"admissionChecks": [{"name": f"{tenant.name}-budget"}]}
    await tenant.patch("ClusterQueue", tenant.name, {"spec": {"admissionChecksStrategy": rules}})
    queue = await tenant.reaches("LocalQueue", "main", "Active", "False/ClusterQueueIsInactive")
    assert f"AdmissionCheck {tenant.name}-budget does not exist" in message(queue, "Active")
    await tenant.create("AdmissionCheck", f"{tenant.name}-budget", spec={"controllerName": "example.com/budget"})
    queue = await tenant.reaches("ClusterQueue", tenant.name, "Active", "False/AdmissionCheckInactive")
    assert "its controller example.com/budget has not reported" in message(queue, "Active")


async def test_v1_and_v1beta2_are_the_same_objects_under_the_same_rules(tenant):
    v1 = Resource(keys.GROUP, "v1", "ClusterQueue", "clusterqueues", namespaced=False)
    at_v1 = await tenant.client.get(v1, tenant.name)
    assert at_v1["spec"] == (await tenant.get("ClusterQueue", tenant.name))["spec"]
    at_v1["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["nominalQuota"] = "-1"
    with pytest.raises(Invalid, match=r"spec\.resourceGroups\[0\]\.flavors\[0\]\.resources\[0\]\.nominalQuota"):
        await tenant.client.patch(v1, tenant.name, {"spec": at_v1["spec"]})


async def test_another_owners_finalizer_survives(tenant):
    await tenant.submit("a")
    await eventually(tenant.running, {"a"})
    name = (await tenant.workload("a"))["metadata"]["name"]
    await tenant.patch("Workload", name, {"metadata": {"finalizers": [keys.RESOURCE_IN_USE, "example.com/audit"]}})
    await tenant.finish("a")

    async def finalizers():
        return (await tenant.get("Workload", name))["metadata"]["finalizers"]

    await eventually(finalizers, ["example.com/audit"])


async def test_a_job_whose_workload_loses_its_owner_is_queued_again(tenant):
    await tenant.submit("a")
    old = (await tenant.reaches("Job", "a", "Admitted", "True/Admitted"))["metadata"]
    await tenant.patch("Workload", old["name"], {"metadata": {"ownerReferences": None}})

    async def replaced():
        workload = await tenant.workload("a")
        return workload is not None and workload["metadata"]["uid"] != old["uid"]

    await eventually(replaced)
    await eventually(tenant.running, {"a"})


async def test_an_edit_to_a_job_that_waits_for_a_check_is_kept(tenant):
    active = {
        "type": "Active",
        "status": "True",
        "reason": "Up",
        "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }
    await tenant.create("AdmissionCheck", tenant.name, spec={"controllerName": "example.com/budget"})
    await tenant.patch("AdmissionCheck", tenant.name, {"status": {"conditions": [active]}}, "status")
    rules = {"admissionChecks": [{"name": tenant.name}]}
    await tenant.patch("ClusterQueue", tenant.name, {"spec": {"admissionChecksStrategy": rules}})
    await tenant.submit("a")
    await tenant.reaches("Job", "a", "Admitted", "False/UnsatisfiedAdmissionChecks")
    tolerations = [{"key": "spot", "operator": "Exists"}]
    await tenant.patch("Job", "a", {"spec": {"template": {"spec": {"tolerations": tolerations}}}})

    async def queued_with():
        workload = await tenant.workload("a")
        return workload and workload["spec"]["podSets"][0]["template"]["spec"].get("tolerations")

    await eventually(queued_with, tolerations)


async def test_a_waiting_job_that_names_a_prebuilt_workload_gives_up_its_own(tenant):
    await tenant.submit("a", 9)
    await tenant.reaches("Job", "a", "QuotaReserved", "False/ExceedsMaxQuota")
    await tenant.patch("Job", "a", {"metadata": {"labels": {keys.PREBUILT_WORKLOAD_NAME: "booked"}}})
    await eventually(lambda: tenant.workload("a"), None)


async def test_a_job_removed_while_the_controller_was_down_frees_its_quota(tenant, controller):
    await tenant.submit("a", 4)
    await eventually(tenant.running, {"a"})
    await tenant.submit("b", 4)
    await tenant.reaches("Job", "b", "QuotaReserved", "False/WaitingForQuota")
    controller.kill()
    await tenant.delete("Job", "a")
    controller.start()
    await eventually(tenant.running, {"b"})
    await tenant.reaches("Job", "a", "Finished", "True/OwnerNotFound")


async def test_while_the_controller_is_down_only_jobs_that_could_be_ours_are_refused(client, tenant, controller):
    claiming = await Tenant(client).set_up()
    await claiming.create("LocalQueue", "default", spec={"clusterQueue": claiming.name})
    hooks = Resource("admissionregistration.k8s.io", "v1", "Mutating", "mutatingwebhookconfigurations", False)

    async def registered():
        return claiming.name in str(await client.get(hooks, "kueue-mutating-webhook-configuration"))

    await eventually(registered)
    assert controller.stop() == 0
    try:
        assert not (await tenant.submit("free", queue=None))["spec"]["suspend"]
        for refused in (tenant.submit("queued"), claiming.submit("claimed", queue=None)):
            with pytest.raises(ApiError, match="failed calling webhook"):
                await refused
    finally:
        controller.start()
        await asyncio.to_thread(controller.wait_until_ready)


async def test_scheduling_goes_on_after_the_api_server_restarts(plane, tenant):
    await tenant.submit("a", 4)
    await eventually(tenant.running, {"a"})
    await tenant.submit("b", 4)
    await asyncio.to_thread(plane.restart_api_server)
    await tenant.finish("a")
    await eventually(tenant.running, {"b"})


async def test_an_admission_that_the_api_server_refuses_gives_its_quota_to_the_next(client, tenant):
    group, name = "admissionregistration.k8s.io", tenant.name
    policy = Resource(group, "v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies", False)
    binding = Resource(group, "v1", "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", False)
    rule = {"apiGroups": [keys.GROUP], "apiVersions": ["*"], "operations": ["*"], "resources": ["workloads/status"]}
    spec = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "!request.name.contains('vetoed')"}],
    }
    await client.create(policy, {"metadata": {"name": name}, "spec": spec})
    await client.create(
        binding, {"metadata": {"name": name}, "spec": {"policyName": name, "validationActions": ["Deny"]}}
    )
    await tenant.create("Workload", "vetoed-probe", spec={"podSets": [{"template": {"spec": {}}}]})

    async def enforced():
        try:
            await client.patch(RESOURCES["Workload"], f"{name}/vetoed-probe", {"status": {}}, subresource="status")
        except Invalid:
            return True
        return False

    await eventually(enforced)
    await tenant.submit("vetoed", 4)
    await tenant.submit("next", 3)
    await eventually(tenant.running, {"next"})
    await client.delete(binding, name)
    await tenant.finish("next")
    await eventually(tenant.running, {"vetoed"})
