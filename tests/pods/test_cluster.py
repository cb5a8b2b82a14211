"""Pods on the local cluster, where the real controller-manager makes and collects them and the real scheduler binds."""

import asyncio
from pathlib import Path

import pytest
import pytest_asyncio
import yaml

from pykueue.api import keys
from pykueue.api.meta import Resource
from pykueue.api.resources import EVENT, JOB, POD
from pykueue.api.workload import Workload
from pykueue.jobs.pods.leader_worker_set import LEADER_WORKER_SET
from pykueue.jobs.pods.serving import DEPLOYMENT
from pykueue.jobs.pods.stateful_set import STATEFUL_SET
from pykueue.kube import ApiError
from pykueue.local import LocalCluster, manifests

pytestmark = [pytest.mark.cluster, pytest.mark.asyncio(loop_scope="module")]

CRD = Resource("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", False)
NAMESPACE = Resource("", "v1", "Namespace", "namespaces", False)
ACCOUNT = Resource("", "v1", "ServiceAccount", "serviceaccounts", True)
LWS = LEADER_WORKER_SET.resource
QUEUED = {keys.QUEUE_NAME: "six"}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def cluster():
    (configuration,) = example("pods-configuration")
    async with LocalCluster(configuration) as cluster:
        queues = manifests.queue_pair("six", {"cpu": "6"}, within_cluster_queue="LowerPriority")
        urgent = {"kind": "WorkloadPriorityClass", "metadata": {"name": "urgent"}, "value": 100}
        await manifests.create_all(cluster.client, [*queues, urgent])
        await cluster.client.create(NAMESPACE, {"metadata": {"name": "elsewhere"}})
        for namespace in ("default", "elsewhere"):
            await until(lambda namespace=namespace: cluster.client.list(ACCOUNT, namespace), bool)
        yield cluster


def example(name):
    return list(yaml.safe_load_all((Path(__file__).parents[2] / "examples" / f"{name}.yaml").read_text()))


async def until(read, holds):
    seen = None
    for _ in range(400):
        if holds(seen := await read()):
            return seen
        await asyncio.sleep(0.1)
    pytest.fail(f"last seen: {seen}")


def meta(name, labels=QUEUED, namespace="default", **more):
    return {"name": name, "namespace": namespace, "labels": labels, **more}


def template(app, cpu=1, restart="Never"):
    container = {
        "name": "main",
        "image": "busybox",
        "command": ["sleep", "600"],
        "resources": {"requests": {"cpu": cpu}},
    }
    return {"metadata": {"labels": {"app": app}}, "spec": {"restartPolicy": restart, "containers": [container]}}


async def pods_become(cluster, **expected):
    def state(pod):
        if "deletionTimestamp" in pod["metadata"]:
            return "Terminating"
        return "Gated" if pod["spec"].get("schedulingGates") else pod["status"]["phase"]

    async def read():
        found = {}
        for pod in await cluster.client.list(POD, "default"):
            found.setdefault(pod["metadata"]["labels"].get("app", "example"), []).append(state(pod))
        return {app: sorted(states) for app, states in found.items()}

    await until(read, lambda found: found == expected)


async def all_is_gone(cluster):
    await pods_become(cluster)
    await until(lambda: cluster.client.list(Workload.resource), lambda found: not found)


async def create_group(cluster, *names):
    for name in names:
        labels = QUEUED | {keys.POD_GROUP_NAME: "pair", "app": "group"}
        metadata = meta(name, labels, annotations={keys.POD_GROUP_TOTAL_COUNT: "2"})
        await cluster.client.create(POD, {"metadata": metadata, "spec": template("group")["spec"]})


async def test_a_group_a_deployment_and_a_stateful_set_make_way_and_return(cluster):
    client, running, gated = cluster.client, ["Running"] * 2, ["Gated"] * 2
    await create_group(cluster, "a", "b")
    for kind, app in ((DEPLOYMENT, "web"), (STATEFUL_SET, "db")):
        spec = {"replicas": 2, "selector": {"matchLabels": {"app": app}}, "template": template(app, restart="Always")}
        await client.create(kind.resource, {"metadata": meta(app), "spec": spec})
    await pods_become(cluster, group=running, web=running, db=running)

    urgent = meta("urgent", QUEUED | {keys.PRIORITY_CLASS: "urgent"})
    await client.create(JOB, {"metadata": urgent, "spec": {"template": template("urgent", cpu=6)}})
    await pods_become(cluster, urgent=["Running"], group=["Terminating"] * 2, web=gated, db=["Gated"])
    await create_group(cluster, "c", "d")
    await pods_become(cluster, urgent=["Running"], group=gated, web=gated, db=["Gated"])

    await client.delete(JOB, "default/urgent")
    await pods_become(cluster, group=running, web=running, db=running)

    for resource, name in ((POD, "c"), (POD, "d"), (DEPLOYMENT.resource, "web"), (STATEFUL_SET.resource, "db")):
        await client.delete(resource, f"default/{name}")
    await all_is_gone(cluster)


async def test_the_example_group_runs_to_its_end(cluster):
    for pod in example("pod-group"):
        await cluster.client.create(POD, {**pod, "metadata": pod["metadata"] | {"namespace": "default"}})
    await until(lambda: cluster.client.list(Workload.resource), lambda found: "Pods succeeded: 2/2." in str(found))
    for name in ("driver", "worker"):
        await cluster.client.delete(POD, f"default/{name}")
    await all_is_gone(cluster)


async def test_an_elastic_job_runs_only_the_pods_that_it_has_quota_for(cluster):
    (job,) = example("elastic-job")
    await cluster.client.create(JOB, {**job, "metadata": job["metadata"] | meta("elastic")})
    await pods_become(cluster, example=["Running"] * 2)
    await cluster.client.patch(JOB, "default/elastic", {"spec": {"parallelism": 3}})
    await pods_become(cluster, example=["Running"] * 3)
    await cluster.client.patch(JOB, "default/elastic", {"spec": {"parallelism": 4}})
    await pods_become(cluster, example=["Gated"] + ["Running"] * 3)
    await cluster.client.delete(JOB, "default/elastic")
    await all_is_gone(cluster)


async def test_a_kind_comes_and_goes_with_its_crd(cluster):
    client, name = cluster.client, f"{LWS.plural}.{LWS.group}"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    spec = {"group": LWS.group, "scope": "Namespaced", "names": {"kind": LWS.kind, "plural": LWS.plural}}
    await client.create(CRD, {"metadata": {"name": name}, "spec": {**spec, "versions": [version]}})
    await until(lambda: client.get(CRD, name), lambda crd: "InitialNamesAccepted" in str(crd["status"]))

    def leader_worker_set(name, size):
        spec = {"future": [1], "leaderWorkerTemplate": {"size": size, "workerTemplate": template(name)}}
        return {"metadata": meta(name), "spec": spec}

    with pytest.raises(ApiError, match=r"spec\.leaderWorkerTemplate\.size"):
        await client.create(LWS, leader_worker_set("odd", "three"))
    for each in ("kept", "spoilt"):
        assert (await client.create(LWS, leader_worker_set(each, 2)))["spec"]["future"] == [1]
    await until(lambda: client.list(Workload.resource), lambda found: len(found) == 2)

    await client.patch(LWS, "default/spoilt", {"status": {"replicas": "many"}}, subresource="status")
    await until(lambda: client.list(Workload.resource), lambda found: len(found) == 1)
    await until(
        lambda: client.list(EVENT, field_selector="involvedObject.name=spoilt,type=Warning"),
        lambda events: any(event["message"].startswith("status.replicas: ") for event in events),
    )
    await client.delete(CRD, name)
    await all_is_gone(cluster)


async def test_what_cannot_be_ours_is_still_created_while_the_controller_is_down(cluster):
    client, spec = cluster.client, template("x")["spec"]
    job = await client.create(JOB, {"metadata": meta("started"), "spec": {"template": template("started")}})
    await pods_become(cluster, started=["Running"])
    cluster.controller.kill()

    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "started", "uid": job["metadata"]["uid"]}
    replicated = {"selector": {"matchLabels": {"app": "x"}}, "template": template("x", restart="Always")}
    for resource, metadata, body in (
        (POD, meta("free", {}, "elsewhere"), spec),
        (POD, meta("of-a-job", {}, ownerReferences=[{**owner, "controller": True}]), spec),
        (POD, meta("system", QUEUED, "kube-system"), spec),
        (JOB, meta("free", {}, "elsewhere"), {"template": template("x")}),
        (DEPLOYMENT.resource, meta("free", {}, "elsewhere"), replicated),
    ):
        created = await client.create(resource, {"metadata": metadata, "spec": body}, dry_run=True)
        assert not created["spec"].keys() & {"schedulingGates"}
        assert not created["spec"].get("suspend")
    for metadata in (
        meta("queued", QUEUED, "elsewhere"),
        meta("claimed-by-the-default-queue", {}),
        meta("served", {}, "elsewhere", annotations={keys.POD_SUSPENDING_PARENT: "statefulset"}),
    ):
        with pytest.raises(ApiError, match="failed calling webhook"):
            await client.create(POD, {"metadata": metadata, "spec": spec})
