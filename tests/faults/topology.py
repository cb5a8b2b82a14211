"""Racks of nodes for a world, the mishaps that befall them, and what placing pods on them promises."""

import asyncio
from collections import Counter
from dataclasses import replace

from pykueue.api import keys
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.topology import Topology
from tests.faults.fields import merged
from tests.faults.kinds import pods
from tests.faults.kinds.batch import BatchJob
from tests.faults.kinds.placed import PlacedJob
from tests.faults.nodes import HOSTNAME, RACK, node, placed_pods, rack_of
from tests.faults.oracle import require
from tests.faults.server import key_of
from tests.faults.workloads import admission, holds, replaces
from tests.faults.world import BUSY_SECONDS, manifest

_WISHES = [{}, {keys.PODSET_REQUIRED_TOPOLOGY: RACK}, {keys.PODSET_PREFERRED_TOPOLOGY: RACK}]


def has_topology(seed):
    return seed % 25 in (10, 11, 12, 13)


def with_topology(world, rng, *, provisioned):
    """Each flavor gets two racks. The first holds the largest job, so every job can finish.

    Where nodes are `provisioned`, a partial admission is not cut to fit them, so there must be room for all its pods.
    """
    first_rack = [2, world.largest_job] if provisioned else [1, world.largest_job - 1]
    objects = [manifest(Topology, "racks", spec={"levels": [{"nodeLabel": RACK}, {"nodeLabel": HOSTNAME}]})]
    nodes = []
    for resource, obj in world.objects:
        if resource == ResourceFlavor.resource:
            pool, obj = obj["metadata"]["name"], merged(obj, {"spec": {"topologyName": "racks"}})
            sizes = {"a": first_rack, "b": [rng.randint(1, 2) for _ in range(rng.randint(1, 2))]}
            nodes += [node(pool, rack, index, cpus) for rack in sizes for index, cpus in enumerate(sizes[rack])]
        objects.append((resource, obj))
    rng.shuffle(objects)
    plans = [
        plan._replace(
            kind=PlacedJob if plan.kind is BatchJob else plan.kind,
            pod_annotations={} if plan.kind.elastic else rng.choice(_WISHES),
        )
        for plan in world.plans
    ]
    return replace(world, objects=objects, plans=plans, nodes=nodes)


class NodeMishaps:
    """Now and then a node stops being ready, is tainted or is deleted. Its pods are deleted, and later it is back."""

    def __init__(self, simulation):
        self._simulation, self._server, self._rng = simulation, simulation.server, simulation.random("nodes")

    def start(self):
        for each in self._simulation.world.nodes:
            self._register(each)
        for each in self._rng.sample(self._simulation.world.nodes, self._rng.randint(0, 2)):
            self._simulation.spawn(self._befall(each))

    def _register(self, node):
        self._server.create("kubelet", "nodes", node)
        self._server.patch("kubelet", "nodes", key_of(node), {"status": node["status"]}, "status")

    async def _befall(self, node):
        server, rng, name = self._server, self._rng, key_of(node)
        await asyncio.sleep(rng.uniform(0, BUSY_SECONDS - 5))
        match mishap := rng.choice(["unready", "tainted", "deleted"]):
            case "unready":
                unready = {"conditions": [{"type": "Ready", "status": "Unknown"}]}
                server.patch("node-controller", "nodes", name, {"status": unready}, "status")
            case "tainted":
                server.patch("admin", "nodes", name, {"spec": {"taints": [{"key": "repair", "effect": "NoExecute"}]}})
            case "deleted":
                server.delete("admin", "nodes", name)
        await asyncio.sleep(rng.uniform(0, 2))
        for key, pod in list(server.objects["pods"].items()):
            if pod["spec"].get("nodeName") == name and not pods.has_ended(pod):
                server.delete("node-controller", "pods", key)
        await asyncio.sleep(rng.uniform(0, 12))
        if mishap == "deleted":
            self._register(node)
        else:
            server.patch("admin", "nodes", name, {"spec": {"taints": None}})
            server.patch("kubelet", "nodes", name, {"status": node["status"]}, "status")


class TopologyOracle:
    def __init__(self, simulation):
        self._simulation, self._objects = simulation, simulation.server.objects
        self._cpus = {key_of(each): int(each["status"]["allocatable"]["cpu"]) for each in simulation.world.nodes}
        self._places = {}
        """By job, the most pods that it was ever given on each node."""

    def observe(self, write):
        if write.plural == "workloads" and (placed := placed_pods(write.new)):
            job = self._simulation.job_of(write.new)
            self._places[job] = self._places.get(job, Counter()) | placed
            self._check_racks(write.new)
            self._check_room(write.key, placed - placed_pods(write.old))
        elif write.plural == "pods" and write.new and _awaits_a_node(write.old) and not _awaits_a_node(write.new):
            self._check_destination(write.new)

    def _check_racks(self, workload):
        for pod_set in workload["spec"]["podSets"]:
            racks = {rack_of(name) for name in placed_pods(workload, pod_set["name"])}
            spread = len(racks) > 1 and pod_set.get("topologyRequest", {}).get("required")
            require(not spread, f"a pod set that requires one rack has several: {key_of(workload)}")

    def _check_room(self, key, added):
        holders = {key: each for key, each in self._objects["workloads"].items() if admission(each)}
        replaced = {replaces(each) for each in holders.values()}
        booked = sum((placed_pods(each) for key, each in holders.items() if key not in replaced), Counter())
        for name in added:
            require(booked[name] <= self._cpus[name], f"a node is overbooked with {key}: {booked[name]} pods on {name}")

    def _check_destination(self, pod):
        job, name = self._simulation.job_of(pod), _destination(pod)
        mates = [each for each in self._objects["pods"].values() if self._simulation.job_of(each) is job]
        sent = sum(_destination(each) == name for each in mates if not (pods.has_ended(each) or pods.is_leaving(each)))
        places = self._places.get(job, Counter())[name]
        require(sent <= places, f"{key_of(pod)} is one of {sent} pods sent to {name}, which has {places} places")

    def check_rest(self):
        for key, workload in self._objects["workloads"].items():
            if admission(workload) and holds(workload, "Admitted"):
                require(not workload["status"].get("unhealthyNodes"), f"a failed node is never replaced: {key}")
        for key, pod in self._objects["pods"].items():
            stuck = not (pods.is_gated(pod) or pods.has_ended(pod) or pods.is_leaving(pod) or "nodeName" in pod["spec"])
            require(not stuck, f"a pod was sent to a node that will not take it: {key}")


def _awaits_a_node(pod):
    return pod is not None and {"name": keys.TOPOLOGY} in pod["spec"].get("schedulingGates", ())


def _destination(pod):
    return pod["spec"].get("nodeSelector", {}).get(HOSTNAME)
