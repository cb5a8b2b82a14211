"""Admission fair sharing and blockAdmission, which the Configuration switches on."""

import pytest

from tests.support.cluster import Tenant, eventually

pytestmark = pytest.mark.cluster

CONFIGURATION = {
    "admissionFairSharing": {"usageHalfLifeTime": "1h", "usageSamplingInterval": "1h"},
    "waitForPodsReady": {"blockAdmission": True},
}


async def test_the_local_queue_that_used_least_goes_first_even_after_a_restart(client, controller):
    tenant = await Tenant(client).set_up(admissionScope={"admissionMode": "UsageBasedAdmissionFairSharing"})
    await tenant.create("LocalQueue", "idle", spec={"clusterQueue": tenant.name})
    await tenant.submit("first", 4)
    await eventually(tenant.running, {"first"})

    async def consumed():
        sharing = (await tenant.get("LocalQueue", "main"))["status"].get("fairSharing", {})
        return sharing.get("admissionFairSharingStatus", {}).get("consumedResources")

    await eventually(consumed, {"cpu": "2"})  # half of 4: one sampling interval is one half-life
    await tenant.submit("older", 4)
    await tenant.submit("newer", 3, queue="idle")
    await tenant.reaches("Job", "newer", "QuotaReserved", "False/WaitingForQuota")
    controller.kill()
    await tenant.finish("first")
    controller.start()
    await eventually(tenant.running, {"newer"})
    for name in ("older", "newer"):
        await tenant.delete("Job", name)


async def test_nothing_is_admitted_while_another_job_lacks_ready_pods(tenant):
    await tenant.submit("a")
    await eventually(tenant.running, {"a"})
    await tenant.submit("b")
    await tenant.reaches("Job", "b", "QuotaReserved", "False/WaitingForPodsReady")
    assert await tenant.running() == {"a"}
    await tenant.patch("Job", "a", {"status": {"startTime": "2026-01-01T00:00:00Z", "active": 1, "ready": 1}}, "status")
    await eventually(tenant.running, {"a", "b"})
