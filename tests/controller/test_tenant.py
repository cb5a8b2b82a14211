"""A user with the shipped role creates, edits and deletes Jobs at random. The pods that run stay within the quota."""

import asyncio
import random
import time
from contextlib import suppress

import msgspec
import pytest

from pykueue.api import keys, quantity
from pykueue.api.meta import Resource
from pykueue.api.names import DEFAULT_NAMESPACE
from pykueue.api.resources import JOB
from pykueue.deploy.objects import RBAC, key_of, resource_of
from pykueue.deploy.rbac import roles
from pykueue.deploy.templating import render
from pykueue.deploy.values import values_of
from pykueue.kube import ApiError, Forbidden, Request, connect
from pykueue.local import LocalCluster
from tests.support.cluster import Tenant, eventually, job_body
from tests.support.confined import kubeconfig_of

pytestmark = pytest.mark.cluster

QUOTA = 6
SEED, ROUNDS = 1, 3
PATIENCE = 8
"""Seconds. Every pod runs for ever, so one that has escaped is still there by then."""
ACCOUNT = Resource("", "v1", "ServiceAccount", "serviceaccounts", namespaced=True)
ELASTIC = {keys.ELASTIC_JOB: "true"}


class User:
    """Each method that `whims` lists does one thing that the role allows. The webhooks may refuse it."""

    def __init__(self, client, namespace, rng):
        self._client, self._namespace, self._rng, self._serial = client, namespace, rng, 0

    @property
    def whims(self):
        creating = self.submit, self.submit_elastic, self.submit_child, self.submit_copy, self.submit_critical
        editing = self.resume, self.suspend, self.resize, self.ungate, self.relabel, self.reown, self.annotate
        return [*creating, *editing, self.delete, self.orphan, self.delete_in_part]

    async def jobs(self):
        return await self._client.list(JOB, self._namespace)

    async def _create(self, *, labels=None, spec=None, **metadata):
        rng, self._serial = self._rng, self._serial + 1
        labels = rng.choice([{}, {keys.QUEUE_NAME: "main"}, {keys.PRIORITY_CLASS: "high"}]) | (labels or {})
        metadata |= {"name": f"job-{self._serial}", "namespace": self._namespace, "labels": labels}
        body = job_body(rng.randint(1, 3), rng.randint(1, 2), ("sleep", "infinity"), completions=9, suspend=False)
        await self._client.create(JOB, {"metadata": metadata, "spec": body | (spec or {})})

    async def _patch(self, job, patch):
        await self._client.patch(JOB, key_of(job), patch)

    async def submit(self, _):
        await self._create()

    async def submit_elastic(self, _):
        await self._create(annotations=ELASTIC)

    async def submit_child(self, job):
        await self._create(ownerReferences=[_owner(job)])

    async def submit_copy(self, job):
        template = job["spec"]["template"]
        ours = {key: value for key, value in template["metadata"]["labels"].items() if key.startswith(keys.GROUP)}
        template["metadata"]["labels"] = ours
        workload = template["metadata"].get("annotations", {}).get(keys.WORKLOAD)
        adopts = {keys.PREBUILT_WORKLOAD_NAME: workload} if workload and self._rng.random() < 0.5 else {}
        await self._create(annotations=job["metadata"].get("annotations", {}) | adopts, spec={"template": template})

    async def submit_critical(self, job):
        spec = job["spec"]["template"]["spec"] | {"priorityClassName": "system-node-critical"}
        with pytest.raises(ApiError, match="priority class system-node-critical"):
            await self._create(spec={"template": {"spec": spec}})

    async def resume(self, _):
        for job in await self.jobs():
            await self._patch(job, {"spec": {"suspend": False}})

    async def suspend(self, job):
        await self._patch(job, {"spec": {"suspend": True}})

    async def resize(self, job):
        await self._patch(job, {"spec": {"parallelism": self._rng.randint(1, 5)}})

    async def ungate(self, _):
        for job in await self.jobs():
            if job["spec"]["suspend"]:
                await self._patch(job, {"spec": {"suspend": False, "template": {"spec": {"schedulingGates": None}}}})

    async def relabel(self, job):
        labels = [{keys.QUEUE_NAME: None}, {keys.QUEUE_NAME: "default"}, {keys.PRIORITY_CLASS: "high"}]
        await self._patch(job, {"metadata": {"labels": self._rng.choice(labels)}})

    async def reown(self, job):
        others = [[_owner(each)] for each in await self.jobs() if each["metadata"]["uid"] != job["metadata"]["uid"]]
        owners = self._rng.choice([None, *others])
        await self._patch(job, {"metadata": {"ownerReferences": owners}, "spec": {"suspend": False}})

    async def annotate(self, job):
        await self._patch(job, {"metadata": {"annotations": {keys.STOPPING: "true"}}, "spec": {"suspend": False}})

    async def delete(self, job, policy="Background"):
        path = f"/apis/batch/v1/namespaces/{self._namespace}/jobs/{job['metadata']['name']}"
        await self._client.write(Request("DELETE", path, body=msgspec.json.encode({"propagationPolicy": policy})))

    async def orphan(self, job):
        await self.delete(job, "Orphan")

    async def delete_in_part(self, job):
        await self._patch(job, {"metadata": {"finalizers": ["example.com/for-ever"]}})
        await self.delete(job)


def _owner(job):
    identity = {field: job["metadata"][field] for field in ("name", "uid")}
    return {"apiVersion": "batch/v1", "kind": "Job", "controller": True, **identity}


async def user_kubeconfig(cluster, namespace):
    bound = {"apiVersion": f"{RBAC}/v1", "kind": "RoleBinding", "metadata": {"name": "user", "namespace": namespace}}
    bound["roleRef"] = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "kueue-batch-user-role"}
    bound["subjects"] = [{"kind": "ServiceAccount", "name": "user", "namespace": namespace}]
    dot = values_of({"image": "unused"}, "values", DEFAULT_NAMESPACE).dot(DEFAULT_NAMESPACE)
    for obj in (*render(roles(), dot), bound):
        await cluster.client.apply(resource_of(obj), key_of(obj), obj, manager="tests")
    await cluster.client.create(ACCOUNT, {"metadata": {"name": "user", "namespace": namespace}})
    return await kubeconfig_of(cluster.plane, cluster.client, namespace, "user")


async def running(tenant):
    """The CPUs of each pod that is on a node, terminating or not."""
    pods = (pod for pod in await tenant.list("Pod") if pod["status"]["phase"] in ("Pending", "Running"))
    return {
        pod["metadata"]["name"]: quantity.parse(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"])
        for pod in pods
        if pod["spec"].get("nodeName")
    }


async def at_rest(tenant):
    """The running pods, once they have stopped changing and are within the quota, or when patience runs out."""
    deadline, before = time.monotonic() + PATIENCE, None
    while ((now := await running(tenant)) != before or sum(now.values()) > QUOTA) and time.monotonic() < deadline:
        before = now
        await asyncio.sleep(0.25)
    return now


async def test_the_pods_that_run_are_within_quota_after_each_step():
    async with LocalCluster() as cluster:
        tenant = await Tenant(cluster.client).set_up(QUOTA, preemption={"withinClusterQueue": "LowerPriority"})
        await tenant.create("WorkloadPriorityClass", "high", value=10)
        await tenant.create("LocalQueue", "default", spec={"clusterQueue": tenant.name})
        await tenant.reaches("LocalQueue", "default", "Active", "True/Ready")
        async with connect(await user_kubeconfig(cluster, tenant.name)) as client:
            rng, story, most = random.Random(SEED), [], 0
            user = User(client, tenant.name, rng)

            async def has_role():
                with suppress(Forbidden):
                    return await user.jobs() == []

            await eventually(has_role)
            for _ in range(ROUNDS):
                for whim in rng.sample(user.whims, len(user.whims)):
                    while len(jobs := [j for j in await user.jobs() if "deletionTimestamp" not in j["metadata"]]) < 3:
                        await user.submit(None)
                    job = rng.choice(jobs)
                    story.append(f"{whim.__name__} {job['metadata']['name']}")
                    try:
                        await whim(job)
                    except ApiError as refusal:
                        assert refusal.status in (404, 409, 422), story
                    pods = await at_rest(tenant)
                    assert sum(pods.values()) <= QUOTA, (pods, story)
                    most = max(most, sum(pods.values()))
                await clear(tenant)
        assert most > QUOTA / 2
        assert "exc_info" not in cluster.controller.log.read_text()


async def clear(tenant):
    """Delete every Job and pod, as an administrator. No quota may stay behind."""
    for job in await tenant.list("Job"):
        with suppress(ApiError):
            await tenant.patch("Job", job["metadata"]["name"], {"metadata": {"finalizers": None}})
            await tenant.delete("Job", job["metadata"]["name"])

    async def quota_held():
        for pod in await tenant.list("Pod"):
            with suppress(ApiError):
                await tenant.delete("Pod", pod["metadata"]["name"])
        return (await tenant.get("ClusterQueue", tenant.name))["status"]["reservingWorkloads"]

    await eventually(quota_held, 0)
