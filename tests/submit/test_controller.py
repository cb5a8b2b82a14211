"""What the controller does for a submitted job, on the in-memory server."""

from asyncio import sleep
from contextlib import closing

import pytest

from pykueue.api import keys
from pykueue.client import batch_job, cluster_queue, submitting
from pykueue.kube import Forbidden, NotFound
from tests.faults.calm import NAMESPACE, CalmCluster
from tests.faults.network import Network
from tests.faults.server import key_of
from tests.multikueue.memory import in_memory, job_on, running_on


@pytest.fixture
def cluster():
    with closing(CalmCluster()) as calm:
        yield calm


def submit(cluster, name, **options):
    job = batch_job("busybox", name=name, labels={keys.QUEUE_NAME: "main"}, **options)
    return cluster.create("jobs", name, metadata=job["metadata"], spec=job["spec"] | {"suspend": True})


def test_a_flavor_rules_out_the_others_of_its_group_only(cluster):
    for name in ("small", "big"):
        cluster.create("resourceflavors", name, namespace=None, spec={})
    spec = cluster_queue("main", {"default": {"cpu": 9}, "small": {"gpu": 9}, "big": {"gpu": 1}})["spec"]
    cluster.create("clusterqueues", "main", namespace=None, spec=spec)
    cluster.create("localqueues", "main", spec={"clusterQueue": "main"})
    cluster.start()
    for name, flavor in (("first", "big"), ("second", "big"), ("typo", "bgi"), ("any", "")):
        submit(cluster, name, flavor=flavor, requests={"cpu": 1, "gpu": 1})
        cluster.settle()
    statuses = {key.split("-")[1]: each["status"] for key, each in cluster.server.objects["workloads"].items()}
    admitted = {
        name: each["admission"]["podSetAssignments"][0] for name, each in statuses.items() if "admission" in each
    }
    assert {name: each["flavors"] for name, each in admitted.items()} == {
        "first": {"cpu": "default", "gpu": "big"},
        "any": {"cpu": "default", "gpu": "small"},
    }
    assert "ask for flavor bgi" in statuses["typo"]["conditions"][0]["message"]


def test_only_a_job_that_starts_gets_its_service_and_waits_for_a_namesakes_to_go(cluster):
    cluster.queue("main", 2)
    cluster.create(
        "services",
        "peers-a",
        metadata={"ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": "a", "uid": "earlier"}]},
    )
    cluster.start()
    job = submit(cluster, "a", pods=2, requests={"cpu": 1})
    cluster.settle()
    submit(cluster, "waits", pods=2, requests={"cpu": 1})
    cluster.delete("services", "peers-a")
    cluster.settle(20)
    [service] = cluster.server.objects["services"].values()
    assert service["metadata"]["ownerReferences"][0]["uid"] == job["metadata"]["uid"]


@pytest.mark.parametrize("fate", ["stored", "refused", "interrupted"])
def test_a_job_is_not_admitted_without_its_code_nor_left_without_it(cluster, tmp_path, monkeypatch, fate):
    async def slowly(*arguments):
        await sleep(60)
        if fate == "refused":
            raise Forbidden(403, "Forbidden", "no")
        await store(*arguments)

    store = submitting._store_code
    monkeypatch.setattr(submitting, "_store_code", slowly)
    (tmp_path / "train.py").touch()
    cluster.queue("main", 2)
    cluster.start()
    submission = submitting.prepare(None, {"image": "a", "name": "a", "code": tmp_path, "requests": {"cpu": 1}}, print)
    submission.manifest["spec"]["suspend"] = True
    sending = cluster.loop.create_task(submitting.submit(cluster.client, submission, NAMESPACE))
    cluster.settle(30)
    assert (len(cluster.server.objects["workloads"]), cluster.admitted()) == (1, set())
    if fate == "interrupted":
        sending.cancel()
    cluster.settle(60)
    assert sending.cancelled() or bool(sending.exception()) == (fate == "refused")
    code = [key for key in cluster.server.objects["configmaps"] if "code" in key]
    assert [*map(len, (cluster.server.objects["jobs"], code, cluster.admitted()))] == [fate == "stored"] * 3


@in_memory()
async def test_a_worker_gets_no_config_map_that_the_job_does_not_own(fleet):
    manager = fleet.first
    manager.server.create("user", "configmaps", {"metadata": {"name": "other", "namespace": NAMESPACE}})
    fleet.cut_off(fleet.east, 20)
    await fleet.submit(manager, "a")
    manager.server.patch(
        "user", "jobs", key_of(job_on(manager, "a")), {"metadata": {"annotations": {keys.CODE: "other"}}}
    )
    await sleep(90)
    assert fleet.east.server.history["workloads"]
    assert (running_on(fleet.east), fleet.east.server.objects["configmaps"]) == (set(), {})


@in_memory()
async def test_the_last_lines_of_a_job_that_its_worker_preempts_come_back(fleet):
    await fleet.submit(fleet.first, "low", pods=4, priority="low")
    [pod], uid = fleet.east.server.objects["pods"], job_on(fleet.east, "low")["metadata"]["uid"]
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "low", "uid": uid, "controller": True}
    fleet.east.server.patch("user", "pods", pod, {"metadata": {"ownerReferences": [owner]}, "spec": {"nodeName": "a"}})
    await fleet.submit(fleet.second, "high", pods=4, priority="high")
    fleet.east.server.delete("user", "pods", pod)
    await sleep(60)
    assert running_on(fleet.east) == {"high"}
    assert "the last words of" in job_on(fleet.first, "low")["metadata"]["annotations"][keys.LAST_LINES]


@pytest.mark.parametrize(("opens_in", "stops_by", "kept"), [(0.1, 0.4, True), (0.3, 0.6, True), (20, 0.9, False)])
def test_a_stop_waits_briefly_for_the_log_of_a_pod_that_ends_at_once(cluster, monkeypatch, opens_in, stops_by, kept):
    async def slow_logs(network, request):
        if request.path.endswith("/log"):
            await sleep(opens_in)
            if cluster.get("jobs", "a")["spec"]["suspend"]:
                raise NotFound(404, "NotFound", "the pod is gone")
        async for line in stream(network, request):
            yield line

    stream = Network.stream
    monkeypatch.setattr(Network, "stream", slow_logs)
    cluster.queue("main", 2)
    cluster.start()
    uid = submit(cluster, "a", requests={"cpu": 1})["metadata"]["uid"]
    cluster.settle()
    template, [key] = cluster.get("jobs", "a")["spec"]["template"], cluster.server.objects["workloads"]
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "a", "uid": uid, "controller": True}
    metadata = template["metadata"] | {"ownerReferences": [owner]}
    cluster.create("pods", "a-0", metadata=metadata, spec=template["spec"] | {"nodeName": "node"})
    cluster.settle()
    cluster.server.patch("user", "workloads", key, {"spec": {"active": False}})
    cluster.run(sleep(stops_by))
    assert cluster.get("jobs", "a")["spec"]["suspend"]
    cluster.settle(30)
    assert (keys.LAST_LINES in cluster.get("jobs", "a")["metadata"].get("annotations", {})) == kept
