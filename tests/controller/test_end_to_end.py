"""On the whole local cluster: Kubernetes' own Job controller, garbage collector and scheduler, with real pods."""

import pytest

from pykueue.api import keys
from pykueue.local import LocalCluster
from tests.support.cluster import Tenant, condition, eventually

pytestmark = pytest.mark.cluster

FOR_EVER = ("sleep", "infinity")


async def test_jobs_are_preempted_resumed_and_cleared_away_with_their_namespace():
    async with LocalCluster() as cluster:
        tenant = await Tenant(cluster.client).set_up(preemption={"withinClusterQueue": "LowerPriority"})
        await tenant.create("WorkloadPriorityClass", "high", value=10)

        async def pods_of():
            running = [pod for pod in await tenant.list("Pod") if pod["status"]["phase"] == "Running"]
            return sorted(pod["metadata"]["labels"]["job-name"] for pod in running)

        await tenant.submit("low", 2, count=2, command=FOR_EVER)
        await tenant.reaches("Job", "low", "PodsReady", "True/Started")
        await tenant.submit("high", 3, labels={keys.PRIORITY_CLASS: "high"}, command=("sleep", "2"))
        await eventually(pods_of, ["high"])
        assert keys.WORKLOAD not in (await tenant.get("Job", "low"))["spec"]["template"]["metadata"].get(
            "annotations", {}
        )

        await tenant.reaches("Job", "high", "Finished", "True/Succeeded")
        await eventually(pods_of, ["low", "low"])
        assert condition(await tenant.workload("low"), "Preempted") == "False/QuotaReserved"

        await tenant.submit("waits", 4)
        await tenant.reaches("Job", "waits", "QuotaReserved", "False/WaitingForQuota")
        await tenant.delete("Namespace", tenant.name)
        await eventually(lambda: tenant.is_gone("Namespace", tenant.name))
        await tenant.delete("ClusterQueue", tenant.name)
        await eventually(lambda: tenant.is_gone("ClusterQueue", tenant.name))
        assert "exc_info" not in cluster.controller.log.read_text()
