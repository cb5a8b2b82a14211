"""Jobs dispatched a second, over two workers. Prints one JSON line for each controller, and then their ratio.

python benchmarks/multicluster.py --controller COMMAND [--controller COMMAND] [--jobs 300] [--seconds 600]

A command runs the manager and both workers. A Job counts once it has started on a worker and on the manager, and the
clock stops at the last one that does so within `--seconds`. If all did, they are then finished and cleaned up.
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


async def set_up(stack, command, jobs):
    """No quota is ever short, so that only dispatching is measured."""
    manager, *planes = await asyncio.gather(*(stack.enter_async_context(control_plane()) for _ in range(3)))
    await asyncio.gather(*(plane.start_controller(command, {}) for plane in (manager, *planes)))
    fleet = Fleet(manager, dict(zip(("east", "west"), planes, strict=True)))
    for name, worker in fleet.workers.items():
        await queue(worker, jobs)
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


async def count_starts(plane, starts):
    running = set()
    async for change, job in plane.api.events("batch/v1", "Job"):
        uid = job["metadata"]["uid"]
        if change == "DELETED" or job["spec"]["suspend"]:
            running.discard(uid)
        elif uid not in running:
            running.add(uid)
            starts[job["metadata"]["name"]] += 1


def start_times(manager, workers):
    def times(load):
        return {name: started.result() for name, started in load.started.items() if started.done()}

    here = times(manager)
    return {name: max(at, here[name]) for worker in workers for name, at in times(worker).items() if name in here}


async def finish_all(fleet, manager, workers):
    for worker in workers:
        for name in list(worker.running):
            await worker.finish(name)
    for name in manager.submitted:
        await manager.finished[name]
    await fleet.workers_empty()


async def measure(command, jobs, seconds):
    async with contextlib.AsyncExitStack() as stack, asyncio.TaskGroup() as tasks:
        fleet, starts = await set_up(stack, command, jobs), Counter()
        manager, *workers = loads = [Load(plane) for plane in (fleet.manager, *fleet.workers.values())]
        watches = [tasks.create_task(load.follow()) for load in loads]
        watches += [tasks.create_task(count_starts(worker.plane, starts)) for worker in workers]
        await asyncio.gather(*(load.idle() for load in loads))

        before, begin = await writes(loads), time.monotonic()
        await manager.submit_all([(f"j{number}", "q", 1) for number in range(jobs)])
        while len(started := start_times(manager, workers)) < jobs and time.monotonic() < begin + seconds:
            await asyncio.sleep(0.5)
        times = sorted(at - begin for at in started.values()) or [seconds]
        result = {
            "started": f"{len(started)} of {jobs}",
            "jobs_per_s": round(len(started) / times[-1], 2),
            "seconds_to_first_middle_last": [round(times[place], 1) for place in (0, len(times) // 2, -1)],
            "on_each_worker": [len(worker.running) for worker in workers],
        }
        if len(started) == jobs:
            await asyncio.gather(*(load.idle() for load in loads))
            result["writes_per_job"] = round((await writes(loads) - before - jobs) / jobs, 1)
            result["finished_and_removed"] = False
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(finish_all(fleet, manager, workers), seconds / 2)
                result["finished_and_removed"] = True
        for watch in watches:
            watch.cancel()
    return result | {"started_more_than_once": sum(count > 1 for count in starts.values())}


async def writes(loads):
    return sum([(await load.writes()).total() for load in loads])


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--controller", action="append", required=True, help="shell command")
    parser.add_argument("--jobs", type=int, default=300)
    parser.add_argument("--seconds", type=float, default=600, help="how long each controller may take")
    args = parser.parse_args()
    rates, complete = [], []
    for number, command in enumerate(args.controller, 1):
        result = await measure(command, args.jobs, args.seconds)
        rates.append(result["jobs_per_s"])
        complete.append(result["started"] == f"{args.jobs} of {args.jobs}")
        print(json.dumps({"controller": number, **result}), flush=True)
    if len(rates) > 1 and complete[0]:
        # One that ran out of time might have sped up, so it is credited with having finished just then.
        ratios = [
            f"{rates[0] / rate:.1f}" if finished else f"at least {rates[0] * args.seconds / args.jobs:.1f}"
            for rate, finished in zip(rates[1:], complete[1:], strict=True)
        ]
        print(json.dumps({"rate_of_first_over_others": ratios}))


if __name__ == "__main__":
    uvloop.run(main())
