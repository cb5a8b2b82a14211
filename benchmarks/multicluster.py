"""Jobs dispatched a second, over two workers. Prints one JSON line for each controller, and then their ratio.

python benchmarks/multicluster.py --controller COMMAND [--controller COMMAND] [--jobs 300]

A command runs the manager and both workers. The clock stops when every Job has started on a worker and the manager
has admitted it. The Jobs are then finished, and it is an error if any of them started other than exactly once.
"""

import argparse
import asyncio
import contextlib
import json
import sys
import time
from collections import Counter
from pathlib import Path

import uvloop

sys.path.insert(0, str(Path(__file__).parents[1] / "conformance"))

from load import Load
from multicluster import CHECK, Fleet, create, queue
from plane import control_plane

PATIENCE = 900


async def set_up(stack, command, jobs):
    """Each worker has quota for half of the Jobs, so both must be filled."""
    manager, *planes = await asyncio.gather(*(stack.enter_async_context(control_plane()) for _ in range(3)))
    await asyncio.gather(*(plane.start_controller(command, {}) for plane in (manager, *planes)))
    fleet = Fleet(manager, dict(zip(("east", "west"), planes, strict=True)))
    for name, worker in fleet.workers.items():
        await queue(worker, (jobs + 1) // 2)
        await fleet.connect(name)
        source = {"kubeConfig": {"locationType": "Secret", "location": name}}
        await create(manager, {"kind": "MultiKueueCluster", "name": name, "spec": {"clusterSource": source}})
    await create(manager, {"kind": "MultiKueueConfig", "name": "fleet", "spec": {"clusters": list(fleet.workers)}})
    parameters = {"apiGroup": "kueue.x-k8s.io", "kind": "MultiKueueConfig", "name": "fleet"}
    spec = {"controllerName": "kueue.x-k8s.io/multikueue", "parameters": parameters}
    await create(manager, {"kind": "AdmissionCheck", "name": "dispatch", "spec": spec})
    await queue(manager, jobs, **CHECK)
    await fleet.active("AdmissionCheck", "dispatch", "True", "Active")
    await fleet.active("ClusterQueue", "q", "True", "Ready")
    return fleet


async def count_starts(plane, starts, started):
    running = set()
    async for change, job in plane.api.events("batch/v1", "Job"):
        name, uid = job["metadata"]["name"], job["metadata"]["uid"]
        if change == "DELETED" or job["spec"]["suspend"]:
            running.discard(uid)
        elif uid not in running:
            running.add(uid)
            starts[name] += 1
            started[name].set()


async def measure(command, jobs):
    async with contextlib.AsyncExitStack() as stack, asyncio.timeout(PATIENCE), asyncio.TaskGroup() as tasks:
        fleet = await set_up(stack, command, jobs)
        manager, *workers = loads = [Load(plane) for plane in (fleet.manager, *fleet.workers.values())]
        starts, started = Counter(), {f"j{number}": asyncio.Event() for number in range(jobs)}
        watches = [tasks.create_task(load.follow()) for load in loads]
        watches += [tasks.create_task(count_starts(worker.plane, starts, started)) for worker in workers]
        await asyncio.gather(*(load.idle() for load in loads))

        before, begin = await writes(loads), time.monotonic()
        await manager.submit_all([(name, "q", 1) for name in started])
        for name, event in started.items():
            await event.wait()
            await manager.started[name]
        seconds = time.monotonic() - begin
        await asyncio.gather(*(load.idle() for load in loads))
        written = await writes(loads) - before - jobs

        shares = [len(worker.running) for worker in workers]
        for worker in workers:
            for name in list(worker.running):
                await worker.finish(name)
        for name in started:
            await manager.finished[name]
        await fleet.workers_empty()
        for watch in watches:
            watch.cancel()
    assert starts == dict.fromkeys(started, 1), f"started other than once: {starts - Counter(list(started))}"
    return {
        "jobs": jobs,
        "jobs_per_s": round(jobs / seconds, 1),
        "writes_per_job": round(written / jobs, 1),
        "on_each_worker": shares,
        "started_exactly_once": len(starts),
    }


async def writes(loads):
    return sum([(await load.writes()).total() for load in loads])


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--controller", action="append", required=True, help="shell command")
    parser.add_argument("--jobs", type=int, default=300)
    args = parser.parse_args()
    rates = []
    for number, command in enumerate(args.controller, 1):
        result = await measure(command, args.jobs)
        rates.append(result["jobs_per_s"])
        print(json.dumps({"controller": number, **result}), flush=True)
    if len(rates) > 1:
        print(json.dumps({"rate_of_first_over_others": [round(rates[0] / rate, 1) for rate in rates[1:]]}))


if __name__ == "__main__":
    uvloop.run(main())
