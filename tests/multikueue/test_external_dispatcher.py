"""A manager that nominates nobody, and one worker. The test is the dispatcher."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from pykueue.api import keys
from pykueue.api.workload import Workload
from pykueue.clusters.joining import JoinOptions, join
from pykueue.jobs.pods.leader_worker_set import LEADER_WORKER_SET
from pykueue.kube import connect
from pykueue.local import ControllerProcess, ControlPlane
from tests.jobs.builders import pod_spec
from tests.multikueue.fleet import QUEUED, answer, host, install_crd, shows
from tests.support.cluster import Tenant, condition, eventually

pytestmark = pytest.mark.cluster

CONFIGURATION = {
    "integrations": {"frameworks": ["batch/job", LEADER_WORKER_SET.name]},
    "multiKueue": {"dispatcherName": "example.com/mine"},
}


async def start(stack):
    plane = await asyncio.to_thread(lambda: stack.enter_context(ControlPlane()))
    client = await stack.enter_async_context(connect(plane.admin_kubeconfig))
    await install_crd(client, LEADER_WORKER_SET.resource)
    await asyncio.to_thread(stack.enter_context, ControllerProcess(plane, CONFIGURATION))
    return plane, Tenant(client)


async def nominate(manager, workload):
    name = workload["metadata"]["name"]
    await shows(manager, "Workload", name, lambda each: "example.com/mine to nominate" in answer(each)["message"])
    status = {"status": {"nominatedClusterNames": ["east"]}}
    await manager.client.apply(
        Workload.resource, f"{manager.name}/{name}", status, manager="mine", subresource="status"
    )


async def test_only_what_is_nominated_is_sent_and_further_groups_follow():
    async def placed(tenant):
        return [(host(each), condition(each, "Admitted")) for each in await tenant.list("Workload") if "status" in each]

    async with AsyncExitStack() as stack:
        (_, manager), (plane, worker) = await asyncio.gather(start(stack), start(stack))
        worker.name = manager.name
        await asyncio.gather(manager.set_up(), worker.set_up())
        await join(manager.client, JoinOptions("east", plane.admin_kubeconfig, queues=[manager.name]))
        await shows(manager, "ClusterQueue", manager.name, lambda queue: condition(queue, "Active"), "True/Ready")

        spec = {"replicas": 2, "leaderWorkerTemplate": {"workerTemplate": {"spec": pod_spec()}}}
        original = await manager.create("LeaderWorkerSet", "a", QUEUED, spec=spec)
        await manager.submit("b")
        await eventually(lambda: placed(manager), [(None, "False/UnsatisfiedAdmissionChecks")] * 3)
        assert await worker.list("Workload") == []

        of_job, first_group, _ = workloads = await manager.list("Workload")
        await nominate(manager, of_job)
        await eventually(worker.running, {"b"})
        await nominate(manager, first_group)
        await eventually(lambda: placed(manager), [("east", "True/Admitted")] * 3)
        origin = keys.MULTIKUEUE_ORIGIN_UID
        uid = original["metadata"]["uid"]
        await shows(worker, "LeaderWorkerSet", "a", lambda sent: sent["metadata"]["annotations"][origin], uid)
        copies = await worker.list("Workload")
        assert [each["metadata"]["name"] for each in copies] == [each["metadata"]["name"] for each in workloads]
        assert all(keys.MULTIKUEUE_ORIGIN in each["metadata"]["labels"] for each in copies)
