"""What one pod group costs from its first pod to its end. Prints one JSON line for each size.

python benchmarks/pod_group.py --controller COMMAND 250 1000
"""

import argparse
import asyncio
import json
import sys
import time
from pathlib import Path

import uvloop

sys.path.insert(0, str(Path(__file__).parents[1] / "conformance"))

from load import NAMESPACE, Load
from plane import CONTENT_TYPES, control_plane
from shorthand import expand

CLIENTS = 8
GROUP = "kueue.x-k8s.io/pod-group"


async def for_all(names, action):
    async def client():
        for name in remaining:
            status, reply = await action(name)
            assert status < 300, reply

    remaining = iter(names)
    await asyncio.gather(*(client() for _ in range(CLIENTS)))


async def until_all(api, names, holds):
    waiting = set(names)
    async for _, pod in api.events("v1", "Pod"):
        if holds(pod):
            waiting.discard(pod["metadata"]["name"])
        if not waiting:
            return


async def run_group(load, queue, size):
    api, names = load.api, [f"g{size}-{number}" for number in range(size)]
    pods = await api.path("v1", "Pod", NAMESPACE)
    member = {"kind": "Pod", "queue": queue, "requests": {"cpu": 1}, "labels": {f"{GROUP}-name": f"g{size}"}}
    member["annotations"] = {f"{GROUP}-total-count": str(size)}
    succeeded = {"status": {"phase": "Succeeded"}}

    await for_all(names, lambda name: api.create(expand({**member, "name": name}), NAMESPACE))
    complete = time.monotonic()
    await until_all(api, names, lambda pod: not pod["spec"].get("schedulingGates"))
    started = time.monotonic()
    await for_all(names, lambda name: api.call("PATCH", f"{pods}/{name}/status", succeeded, CONTENT_TYPES["merge"]))
    await until_all(api, names, lambda pod: not pod["metadata"].get("finalizers"))
    load.own_writes += 2 * size
    return round(started - complete, 1)


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[1000])
    parser.add_argument("--controller", required=True, help="shell command")
    args = parser.parse_args()
    async with control_plane() as plane:
        await plane.start_controller(args.controller, {"integrations": {"frameworks": ["pod"]}})
        load = Load(plane)
        (queue,) = await load.queues(1, 1, max(args.sizes))
        for size in args.sizes:
            result = {"pods": size}
            async with load.costs(result, size):
                result["seconds_to_start"] = await run_group(load, queue, size)
            print(json.dumps(result).replace("_per_job", "_per_pod"), flush=True)


if __name__ == "__main__":
    uvloop.run(main())
