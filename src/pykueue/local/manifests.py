"""The objects that a local cluster starts with: simulated nodes, a default queue that owns them, and the roles."""

from collections.abc import Iterable, Mapping
from typing import Any

from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Json
from pykueue.api.names import DEFAULT_NAMESPACE
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.api.resources import JOB, NODE
from pykueue.api.workload import WorkloadPriorityClass
from pykueue.client import cluster_queue, local_queue
from pykueue.deploy.installing import MANAGER
from pykueue.deploy.objects import key_of, resource_of
from pykueue.deploy.rbac import roles
from pykueue.deploy.templating import render
from pykueue.deploy.values import Values
from pykueue.kube import Client
from pykueue.local.sandbox import LOOPBACK

GPU = "nvidia.com/gpu"

_QUEUEING = (ResourceFlavor, ClusterQueue, LocalQueue, WorkloadPriorityClass)
_RESOURCES = {resource.kind: resource for resource in (NODE, JOB, *(kind.resource for kind in _QUEUEING))}
_PLACES = (  # pool, block, rack
    ("on-demand", "block-1", "rack-1"),
    ("on-demand", "block-1", "rack-2"),
    ("spot", "block-2", "rack-3"),
    ("spot", "block-2", "rack-4"),
)
_CPUS, _MEMORY_GIB, _GPUS = 16, 64, 4


async def create_all(client: Client, manifests: Iterable[Json]) -> None:
    for manifest in manifests:
        await client.create(_RESOURCES[manifest["kind"]], manifest)


async def apply_roles(client: Client) -> None:
    """Apply the ClusterRoles for people that an installation has."""
    for role in render(roles(), Values().dot(DEFAULT_NAMESPACE)):
        await client.apply(resource_of(role), key_of(role), role, manager=MANAGER)


def nodes(kubelet_port: int = 0) -> list[Json]:
    """The nodes. Without a port they have no address, so that `kubectl logs` and `exec` have nowhere to connect to."""
    capacity = {**_resources(node_count=1), "pods": "110"}
    ready = {"type": "Ready", "status": "True", "reason": "Simulated"}
    status: Json = {"capacity": capacity, "allocatable": capacity, "conditions": [ready]}
    if kubelet_port:
        status["addresses"] = [{"type": "InternalIP", "address": LOOPBACK}]
        status["daemonEndpoints"] = {"kubeletEndpoint": {"Port": kubelet_port}}
    return [
        {
            "kind": "Node",
            "metadata": {
                "name": f"node-{number}",
                "labels": {
                    "kubernetes.io/hostname": f"node-{number}",
                    "kubernetes.io/os": "linux",
                    "pykueue.dev/pool": pool,
                    "pykueue.dev/block": block,
                    "pykueue.dev/rack": rack,
                },
            },
            "status": status,
        }
        for number, (pool, block, rack) in enumerate(_PLACES, start=1)
    ]


def default_queue(clusters: int = 1) -> list[Json]:
    """The default flavor, ClusterQueue and LocalQueue, with quota for the nodes of so many clusters."""
    quota = _resources(node_count=clusters * len(_PLACES))
    return [{"kind": "ResourceFlavor", "metadata": {"name": "default"}}, *queue_pair("default", quota)]


def queue_pair(name: str, quota: Mapping[str, str], **settings: Any) -> list[Json]:
    """A ClusterQueue with quota in the default flavor, and a LocalQueue for it in the default namespace."""
    queue, local = cluster_queue(name, {"default": quota}, **settings), local_queue(name, name)
    local["metadata"]["namespace"] = "default"
    return [queue, local]


def _resources(node_count: int) -> dict[str, str]:
    return {"cpu": str(node_count * _CPUS), "memory": f"{node_count * _MEMORY_GIB}Gi", GPU: str(node_count * _GPUS)}
