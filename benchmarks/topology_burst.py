"""A burst of topology Jobs on 640 nodes, measured from outside like the loads of `conformance/load.py`.

The nodes are 1 block of 10 racks of 64. Every Job fits, and they take turns to require a rack, prefer one, and be
unconstrained. Prints one JSON line for each controller.

    python benchmarks/topology_burst.py --controller 'exec pykueue controller --config "$KUEUE_CONFIG" --install'
"""

import argparse
import asyncio
import json
import sys
import time
from pathlib import Path

import uvloop

sys.path.insert(0, str(Path(__file__).parents[1] / "conformance"))

from load import Load
from plane import control_plane

RACKS, NODES_PER_RACK, CPUS, QUEUES, CLIENTS = 10, 64, 96, 20, 16
HOSTNAME = "kubernetes.io/hostname"
SHAPES = [  # pods, the CPUs of each, and what they ask for
    (2, 1, {"kueue.x-k8s.io/podset-required-topology": "rack"}),
    (4, 4, {"kueue.x-k8s.io/podset-preferred-topology": "rack"}),
    (8, 8, {"kueue.x-k8s.io/podset-unconstrained-topology": "true"}),
]
MOST_JOBS = 2000  # with more, the nodes would fill up


async def by_clients(calls):
    async def client():
        for call in calls:
            await call

    await asyncio.gather(*(client() for _ in range(CLIENTS)))


def node(number):
    name = f"node-{number}"
    labels = {"pool": "main", "block": "block-0", "rack": f"rack-{number // NODES_PER_RACK}", HOSTNAME: name}
    status = {"allocatable": {"cpu": CPUS, "pods": 110}, "conditions": [{"type": "Ready", "status": "True"}]}
    return {"kind": "Node", "name": name, "labels": labels, "status": status}


async def set_up(load):
    await by_clients(load.create(node(number)) for number in range(RACKS * NODES_PER_RACK))
    levels = [{"nodeLabel": label} for label in ("block", "rack", HOSTNAME)]
    await load.create({"kind": "Topology", "name": "site", "spec": {"levels": levels}})
    flavor = {"nodeLabels": {"pool": "main"}, "topologyName": "site"}
    await load.create({"kind": "ResourceFlavor", "name": "main", "spec": flavor})
    quota = [{"name": "main", "resources": [{"name": "cpu", "nominalQuota": 10**6}]}]
    spec = {"namespaceSelector": {}, "resourceGroups": [{"coveredResources": ["cpu"], "flavors": quota}]}
    names = [f"q{number // 5}-{number % 5}" for number in range(QUEUES)]
    for name in names:
        await load.create({"kind": "ClusterQueue", "name": name, "spec": {**spec, "cohortName": name.split("-")[0]}})
        await load.create({"kind": "LocalQueue", "name": name, "spec": {"clusterQueue": name}})
    await load.idle()
    return names


async def burst(load, jobs):
    queues, result = await set_up(load), {}

    def submit(number):
        pods, cpu, annotations = SHAPES[number % len(SHAPES)]
        spec = {"template": {"metadata": {"annotations": annotations}}}
        return load.submit(f"j{number}", queues[number % QUEUES], cpu, count=pods, spec=spec)

    async with load.costs(result, jobs):
        begin = time.monotonic()
        await by_clients(map(submit, range(jobs)))
        last = max([await load.started[f"j{number}"] for number in range(jobs)])
        result["jobs_per_s"] = round(jobs / (last - begin), 1)
    assert all(job["spec"]["template"]["spec"].get("schedulingGates") for job in load.jobs.values()), "not all placed"
    return result


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--controller", action="append", required=True, help="shell command; several run in turn")
    parser.add_argument("--jobs", type=int, default=900, help=f"at most {MOST_JOBS}")
    parser.add_argument("--timeout", type=float, default=900, help="seconds for one controller")
    parser.add_argument("--logs", type=Path, help="keep the logs in this folder")
    args = parser.parse_args()
    if not 1 <= args.jobs <= MOST_JOBS:
        parser.error(f"--jobs must be from 1 to {MOST_JOBS}")
    for index, command in enumerate(args.controller):
        async with control_plane(args.logs) as plane, asyncio.timeout(args.timeout), asyncio.TaskGroup() as tasks:
            await plane.start_controller(command, {})
            load = Load(plane)
            watcher = tasks.create_task(load.follow())
            print(json.dumps({"load": "topology", "controller": index, **await burst(load, args.jobs)}), flush=True)
            watcher.cancel()


if __name__ == "__main__":
    uvloop.run(main())
