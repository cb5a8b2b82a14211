"""Real Jobs, with the real controller-manager and scheduler, on simulated nodes."""

import asyncio

import pytest

from pykueue.api.resources import JOB, NODE, POD
from pykueue.kube import connect
from pykueue.local import ControlPlane
from pykueue.local.kubelet import Kubelet
from pykueue.local.manifests import GPU, create_all, nodes

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(120)]


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(run_pods=True) as plane:
        yield plane


@pytest.fixture
async def client(plane):
    async with connect(plane.admin_kubeconfig) as client:
        if not await client.list(NODE):
            await create_all(client, nodes())
        kubelet = asyncio.create_task(Kubelet(client).run())
        yield client
        kubelet.cancel()
        await asyncio.wait([kubelet])


def job(name, script, pods=1, **pod_spec):
    container = {"name": "main", "image": "busybox", "command": ["sh", "-c"], "args": [script]}
    container["resources"] = {"limits": {GPU: 1}}
    template = {"spec": {"restartPolicy": "Never", "containers": [container], **pod_spec}}
    spec = {"parallelism": pods, "completions": pods, "backoffLimit": 0, "template": template}
    return {"metadata": {"name": name, "namespace": "default"}, "spec": spec}


async def until(client, resource, key, reached):
    while not reached(found := await client.get(resource, key)):
        await asyncio.sleep(0.1)
    return found


def true_conditions(obj):
    return {condition["type"] for condition in obj["status"].get("conditions", []) if condition["status"] == "True"}


async def pods_of(client, name):
    return await client.list(POD, label_selector=f"job-name={name}")


async def until_no_pods(client, name):
    while await pods_of(client, name):
        await asyncio.sleep(0.1)


async def test_jobs_end_as_their_commands_say(client):
    helpers = [{"name": "setup", "image": "busybox"}, {"name": "proxy", "image": "busybox", "restartPolicy": "Always"}]
    await client.create(JOB, job("succeeds", "sleep 1", pods=3, initContainers=helpers))
    await client.create(JOB, job("fails", "exit 7"))

    succeeded = await until(client, JOB, "default/succeeds", lambda job: "Complete" in true_conditions(job))
    assert succeeded["status"]["succeeded"] == 3
    await until(client, JOB, "default/fails", lambda job: "Failed" in true_conditions(job))
    [pod] = await pods_of(client, "fails")
    assert pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 7
    assert true_conditions(pod) == {"PodScheduled", "Initialized"}


async def test_a_job_suspends_resumes_and_is_deleted(client):
    await client.create(JOB, job("endless", "sleep infinity", pods=2))
    await until(client, JOB, "default/endless", lambda job: job["status"].get("ready") == 2)

    await client.patch(JOB, "default/endless", {"spec": {"suspend": True}})
    await until_no_pods(client, "endless")
    await until(client, JOB, "default/endless", lambda job: job["status"]["ready"] == 0)

    await client.patch(JOB, "default/endless", {"spec": {"suspend": False}})
    resumed = await until(client, JOB, "default/endless", lambda job: job["status"]["ready"] == 2)
    assert "failed" not in resumed["status"]

    await client.delete(JOB, "default/endless")
    await until_no_pods(client, "endless")


async def test_failed_and_deleted_nodes_stay_so_and_get_no_pods(client):
    not_ready = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    await client.patch(NODE, "node-1", not_ready, subresource="status")
    await client.delete(NODE, "node-2")
    await until(client, NODE, "node-1", lambda node: node["spec"].get("taints"))

    await client.create(JOB, job("survivor", "true", pods=8))
    await until(client, JOB, "default/survivor", lambda job: "Complete" in true_conditions(job))
    assert {pod["spec"]["nodeName"] for pod in await pods_of(client, "survivor")} <= {"node-3", "node-4"}
    conditions = {node["metadata"]["name"]: true_conditions(node) for node in await client.list(NODE)}
    assert conditions == {"node-1": set(), "node-3": {"Ready"}, "node-4": {"Ready"}}
