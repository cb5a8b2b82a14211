"""An installed controller, as its users meet it, on the cluster that `make e2e CLUSTER=KUBECONFIG` names.

With `--image` the tests install it first and uninstall it last. They make and delete objects of their own only.
"""

import asyncio
import json
import subprocess
import sys
from functools import partial

import pytest

from pykueue.api import keys, visibility
from pykueue.api.fields import STORED_VERSION
from pykueue.deploy.verifying import api_problem, webhook_problem
from pykueue.kube import Request, connect
from tests.support.cluster import Tenant, eventually, job_body


@pytest.fixture(scope="module")
def kubeconfig(pytestconfig):
    return pytestconfig.getoption("--given-cluster") or pytest.skip("run `make e2e CLUSTER=KUBECONFIG`")


@pytest.fixture(scope="module")
def pykueue(kubeconfig, pytestconfig):
    def run(*arguments):
        command = [sys.executable, "-m", "pykueue", *arguments, f"--kubeconfig={kubeconfig}"]
        return subprocess.check_output(command, text=True)

    if image := pytestconfig.getoption("--image"):
        assert "controllerImage" not in json.loads(run("version", "-o=json")), "a controller is installed already"
        assert "reaches its webhooks and its aggregated APIs" in run("install", f"--image={image}", "--serve-v1beta1")
    yield run
    if image:
        run("doctor")
        run("uninstall")


@pytest.fixture
async def tenant(kubeconfig, pykueue):
    """A queue with room for one job."""
    async with connect(kubeconfig) as client:
        tenant = await Tenant(client).set_up("100m", preemption={"withinClusterQueue": "LowerPriority"})
        await tenant.create("WorkloadPriorityClass", tenant.name, value=100)
        yield tenant
        for kind in ("Namespace", "ClusterQueue", "ResourceFlavor", "WorkloadPriorityClass"):
            await tenant.delete(kind, tenant.name)
        await eventually(partial(tenant.is_gone, "Namespace", tenant.name))  # which a dead APIService would hold up
        await eventually(partial(tenant.is_gone, "ResourceFlavor", tenant.name))


async def submit(tenant, name, seconds, **more):
    template = job_body("100m", command=("sleep", str(seconds)))["template"]
    template["spec"]["terminationGracePeriodSeconds"] = 1
    await tenant.submit(name, template=template, **more)


async def running_pods(tenant):
    pods = (pod for pod in await tenant.list("Pod") if pod["status"]["phase"] == "Running")
    return {pod["metadata"]["labels"]["job-name"]: pod["metadata"]["uid"] for pod in pods}


async def runs_only(tenant, job):
    async def jobs():
        return set(await running_pods(tenant))

    await eventually(jobs, {job})


async def test_the_api_server_reaches_the_webhooks_and_the_apis(tenant):
    await eventually(partial(webhook_problem, tenant.client, STORED_VERSION), "")
    await eventually(partial(api_problem, tenant.client), "")


async def test_a_job_waits_says_why_and_runs_in_its_turn(tenant, pykueue):
    await submit(tenant, "first", 600)
    await runs_only(tenant, "first")
    await submit(tenant, "second", 1)
    await tenant.reaches("Job", "second", "QuotaReserved", "False/WaitingForQuota")
    path = f"/apis/{visibility.GROUP}/v1beta2/clusterqueues/{tenant.name}/pendingworkloads"
    assert b"job-second" in await tenant.client.read(Request("GET", path))
    assert "job/second is waiting" in await asyncio.to_thread(pykueue, "explain", "job/second", "-n", tenant.name)
    await asyncio.to_thread(pykueue, "cancel", "first", "-n", tenant.name)
    await tenant.reaches("Job", "second", "Finished", "True/Succeeded")


async def test_a_preempted_job_stops_and_runs_again(tenant):
    await submit(tenant, "routine", 600)
    await runs_only(tenant, "routine")
    await submit(tenant, "urgent", 1, labels={keys.PRIORITY_CLASS: tenant.name})
    await tenant.reaches("Job", "urgent", "Finished", "True/Succeeded")
    await runs_only(tenant, "routine")
    [eviction] = (await tenant.workload("routine"))["status"]["schedulingStats"]["evictions"]
    assert (eviction["reason"], eviction["count"]) == ("Preempted", 1)
    assert "WriteRefused" not in {reason for _, _, reason in await tenant.events()}


async def test_replacing_the_controllers_pods_restarts_no_job(tenant, pykueue, pytestconfig, tmp_path):
    if not pytestconfig.getoption("--image"):
        pytest.skip("only an installation of the tests' own is changed")
    await submit(tenant, "steady", 600)
    await runs_only(tenant, "steady")
    before = await running_pods(tenant)
    (values := tmp_path / "values.yaml").write_text("ports: {webhook: 10443}")
    await asyncio.to_thread(pykueue, "install", "-f", values)
    assert await running_pods(tenant) == before
    await submit(tenant, "next", 1)
    await tenant.reaches("Job", "next", "QuotaReserved", "False/WaitingForQuota")
