"""Placement alone: the CPU time to place 1,000 pods on 500 and on 5,000 nodes, a third of whose GPUs are in use.

`warm` is the usual case, in which a Workload has come or gone since this kind of pod was last placed. `new_kind` is the
first placement of a kind of pod, `node_changed` the first after a node was cordoned, and `node_added` the first after
the tree had to be built anew. `preempting` is the whole decision on full nodes, where any Workload could be a victim.

    python benchmarks/topology.py
"""

import json
import random
import statistics
import time

import msgspec
from msgspec.structs import replace

from pykueue.api import domains
from pykueue.api.domains import HOSTNAME
from pykueue.api.flavors import ResourceFlavorSpec
from pykueue.api.queues import ClusterQueueSpec
from pykueue.api.topology import SliceConstraint, TopologyRequest
from pykueue.scheduler import FlavorResource, Pending, Policy, Preempt, Reserved, Scheduler
from pykueue.scheduler.records import Pod, PodSet, Shape
from pykueue.scheduler.topology import Capacity, Needs, NodeInfo, Placed, PlacementRequest, Unplaced, place

PODS, ROUNDS = 1000, 15
NODES_PER_RACK, RACKS_PER_BLOCK = 25, 10
GPU = "nvidia.com/gpu"
LEVELS = "block", "rack", HOSTNAME
FLAVOR = ResourceFlavorSpec({"pool": "gpu"}, topology_name="site")
LAYERS = SliceConstraint("rack", 40), SliceConstraint(HOSTNAME, 4)
REQUESTS = {
    "required": TopologyRequest(required="block"),
    "preferred": TopologyRequest(preferred="rack"),
    "unconstrained": TopologyRequest(unconstrained=True),
    "slices": TopologyRequest(preferred="block", podset_slice_required_topology_constraints=LAYERS),
    "group": TopologyRequest(required="block", pod_set_group_name="group"),
}


def node_name(number):
    return f"gke-training-pool-{number // 1000}-1a2b3c4d-{number * 7919 % 16**4:04x}"


def host(number):
    rack = number // NODES_PER_RACK
    labels = {"pool": "gpu", "block": f"b{rack // RACKS_PER_BLOCK}", "rack": f"r{rack}", HOSTNAME: node_name(number)}
    return NodeInfo(labels[HOSTNAME], labels, {"cpu": 96_000, "memory": 1 << 40, GPU: 8, "pods": 110})


def cluster(nodes):
    capacity, rng = Capacity({"gpu": FLAVOR}), random.Random(1)
    capacity.set_topology("site", LEVELS)
    for number in range(nodes):
        capacity.set_node(node_name(number), host(number))
        capacity.add_foreign(node_name(number), {"cpu": 500, GPU: rng.choice([0, 0, 1, 2, 5, 8]), "pods": 4})
    return capacity


def asks(request, cpu):
    needs = Needs((("cpu", cpu), ("memory", 1 << 34), (GPU, 1), ("pods", 1)))
    workers = PlacementRequest("workers", "gpu", PODS, needs, request)
    return [PlacementRequest("leader", "gpu", 1, needs, request), workers] if request.pod_set_group_name else [workers]


def timed(capacity, wanted):
    started = time.process_time()
    placed = place(capacity.actual, wanted)
    seconds = time.process_time() - started
    assert not isinstance(placed, Unplaced), placed
    return seconds, placed


def measure(nodes, request):
    capacity = cluster(nodes)
    samples = {"warm": [], "new_kind": [], "node_changed": [], "node_added": []}
    for turn in range(ROUNDS):
        capacity.set_node(node_name(nodes + turn), host(nodes + turn))
        samples["node_added"].append(timed(capacity, asks(request, 1000))[0])
        capacity.set_node(node_name(turn), replace(host(turn), cordoned=True))
        samples["node_changed"].append(timed(capacity, asks(request, 1000))[0])
        seconds, placed = timed(capacity, asks(request, 2000))
        samples["new_kind"].append(seconds)
        capacity.actual.book(placed)
        place(capacity.actual, asks(request, 2000))
        capacity.actual.book(placed, -1)
        samples["warm"].append(timed(capacity, asks(request, 2000))[0])
    return {case: statistics.median(seconds) * 1000 for case, seconds in samples.items()}


def preempting(nodes):
    """Every GPU is in use, by Workloads of two nodes each. Returns the milliseconds to decide, and the victims."""
    scheduler, rng = Scheduler(Policy()), random.Random(1)
    scheduler.set_flavor("gpu", FLAVOR)
    scheduler.set_topology("site", LEVELS)
    quota = {
        "coveredResources": [GPU],
        "flavors": [{"name": "gpu", "resources": [{"name": GPU, "nominalQuota": "1M"}]}],
    }
    spec = {"resourceGroups": [quota], "preemption": {"withinClusterQueue": "LowerPriority"}}
    scheduler.set_cluster_queue("queue", msgspec.convert(spec, ClusterQueueSpec))
    pod = Pod(((GPU, 1),), footprint=((GPU, 1), ("pods", 1)))
    for number in range(nodes):
        scheduler.capacity.set_node(node_name(number), host(number))
    for number in range(0, nodes, 2):
        pair = ((node_name(number),), 8), ((node_name(number + 1),), 8)
        identity, placed = (str(number), str(number), "queue", ""), Placed("", "gpu", pod.footprint, (HOSTNAME,), pair)
        scheduler.put(Reserved(*identity, 0, 0, rng.random(), {FlavorResource("gpu", GPU): 16}, placed=(placed,)), 0)
    shape = Shape(1, (PodSet("main", pod, PODS, PODS, topology=REQUESTS["required"]),))
    scheduler.put(Pending("urgent", "urgent", "queue", "", 0, shape), 0)
    started = time.process_time()
    decisions = scheduler.settle(0)
    return round((time.process_time() - started) * 1000), sum(isinstance(each, Preempt) for each in decisions)


def main():
    for name, request in REQUESTS.items():
        small, large = measure(500, request), measure(5000, request)
        for case in small:
            figures = {"ms_500": small[case], "ms_5000": large[case], "ratio": large[case] / small[case]}
            print(
                json.dumps({"request": name, "case": case} | {k: round(v, 1) for k, v in figures.items()}), flush=True
            )
    (small, _), (large, victims) = preempting(500), preempting(5000)
    print(
        json.dumps({"request": "required", "case": "preempting", "ms_500": small, "ms_5000": large, "victims": victims})
    )
    stored = domains.encode((HOSTNAME,), tuple(((node_name(number),), 1) for number in range(50_000)))
    print(json.dumps({"kib_for_50000_nodes": len(msgspec.json.encode(stored)) >> 10}))


if __name__ == "__main__":
    main()
