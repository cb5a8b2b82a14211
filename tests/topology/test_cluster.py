"""Topology with the real controller-manager and kube-scheduler, on simulated nodes."""

import json
import re
from pathlib import Path

import pytest
import yaml

from pykueue.api import domains, keys
from pykueue.api.domains import HOSTNAME
from pykueue.api.resources import NODE, PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM, POD
from pykueue.api.topology import Topology
from pykueue.api.workload import Workload
from pykueue.kube import Request
from pykueue.local import LocalCluster
from tests.support.cluster import RESOURCES, condition, eventually, job_body

pytestmark = pytest.mark.cluster

EXAMPLE = Path(__file__).parents[2] / "examples" / "topology.yaml"
INDEX = "batch.kubernetes.io/job-completion-index"
NODE_WATCHES = re.compile(r'^apiserver_longrunning_requests\{.*resource="nodes".*verb="WATCH".*\} (\d+)$', re.MULTILINE)


async def node_watches(client):
    return sum(map(int, NODE_WATCHES.findall((await client.read(Request("GET", "/metrics"))).decode())))


async def nodes_are_watched_only_while_there_is_a_topology(client):
    others = await node_watches(client)
    spec = {"levels": [{"nodeLabel": HOSTNAME}]}
    await client.create(Topology.resource, {"metadata": {"name": "passing"}, "spec": spec})
    await eventually(lambda: node_watches(client), others + 1)
    await client.delete(Topology.resource, "passing")
    await eventually(lambda: node_watches(client), others)


async def running_pods(client):
    pods = [pod for pod in await client.list(POD, "default") if pod["status"]["phase"] == "Running"]
    return sorted(pods, key=lambda pod: pod["metadata"]["labels"][INDEX])


async def nodes_by_rank(client):
    return [pod["spec"]["nodeName"] for pod in await running_pods(client)]


async def store_an_assignment_of_50_000_nodes(client):
    template = job_body()["template"]
    metadata = {"name": "huge", "namespace": "default"}
    await client.create(Workload.resource, {"metadata": metadata, "spec": {"podSets": [{"template": template}]}})
    names = (f"gke-training-cluster-pool-{n // 1000}-1a2b3c4d-{n * 7919 % 16**4:04x}" for n in range(50_000))
    assignment = domains.encode((HOSTNAME,), tuple(((name,), 1) for name in names))
    admission = {"clusterQueue": "none", "podSetAssignments": [{"name": "main", "topologyAssignment": assignment}]}
    stored = await client.patch(
        Workload.resource, "default/huge", {"status": {"admission": admission}}, subresource="status"
    )
    return stored["status"]["admission"]["podSetAssignments"][0]["topologyAssignment"]


async def a_pod_goes_to_the_node_of_its_volume(client, queue):
    disk = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": ["node-4"]}]}
    volume = {"capacity": {"storage": "1Gi"}, "local": {"path": "/data"}}
    volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    await client.create(PERSISTENT_VOLUME, {"metadata": {"name": "data"}, "spec": disk | volume})
    claim = disk | {"volumeName": "data", "resources": {"requests": {"storage": "1Gi"}}}
    await client.create(PERSISTENT_VOLUME_CLAIM, {"metadata": {"name": "data", "namespace": "default"}, "spec": claim})
    spec = job_body()
    spec["template"]["spec"]["containers"][0]["resources"] = {"limits": {"nvidia.com/gpu": 1}}
    spec["template"]["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    metadata = {"name": "reader", "namespace": "default", "labels": {keys.QUEUE_NAME: queue}}
    await client.create(RESOURCES["Job"], {"metadata": metadata, "spec": spec})

    async def selected():
        pods = [pod for pod in await client.list(POD, "default") if pod["metadata"]["name"].startswith("reader")]
        return [pod["spec"].get("nodeSelector", {}).get(HOSTNAME) for pod in pods]

    await eventually(selected, ["node-4"])


async def test_the_example_lands_in_rank_order_and_a_failure_moves_only_that_nodes_pods():
    async with LocalCluster() as cluster:
        client = cluster.client
        await nodes_are_watched_only_while_there_is_a_topology(client)
        for manifest in yaml.safe_load_all(EXAMPLE.read_text()):
            resource = RESOURCES[manifest["kind"]]
            manifest["metadata"] |= {"namespace": "default"} if resource.namespaced else {}
            await client.create(resource, manifest | {"apiVersion": resource.api_version})
        await eventually(lambda: nodes_by_rank(client), ["node-1"] * 4 + ["node-2"] * 2)
        before = [pod["metadata"]["uid"] for pod in await running_pods(client)]

        await client.patch(NODE, "node-2", {"spec": {"taints": [{"key": "broken", "effect": "NoExecute"}]}})
        await eventually(lambda: nodes_by_rank(client), ["node-1"] * 4 + ["node-3"] * 2)
        assert [pod["metadata"]["uid"] for pod in await running_pods(client)][:4] == before[:4]
        [workload] = await client.list(Workload.resource)
        assert (condition(workload, "Evicted"), workload["status"].get("unhealthyNodes")) == (None, None)

        await a_pod_goes_to_the_node_of_its_volume(client, workload["spec"]["queueName"])
        stored = await store_an_assignment_of_50_000_nodes(client)
        assert sum(part["domainCount"] for part in stored["slices"]) == 50_000
        assert [
            line for line in cluster.controller.log.read_text().splitlines() if "exc_info" in json.loads(line)
        ] == []
