"""The controller's memory while Jobs are submitted, finished and deleted. Prints one JSON line for each batch.

python benchmarks/churn.py --controller COMMAND
"""

import argparse
import asyncio
import json
import sys
from pathlib import Path

import uvloop

sys.path.insert(0, str(Path(__file__).parents[1] / "conformance"))

from load import NAMESPACE, Load
from plane import KUEUE, control_plane

CLIENTS = 16
BATCH = 2000


async def churn(load, queues, numbers):
    for number in numbers:
        name = f"j{number}"
        await load.submit(name, queues[number % len(queues)], 1, run_time=0)
        await load.finished[name]
        await load.api.call(
            "DELETE", await load.api.path("batch/v1", "Job", NAMESPACE, name) + "?propagationPolicy=Background"
        )


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--controller", required=True, help="shell command")
    parser.add_argument("--jobs", type=int, default=20_000)
    args = parser.parse_args()
    async with control_plane() as plane, asyncio.TaskGroup() as tasks:
        # No garbage collector runs here, so retention is what removes the Workloads.
        await plane.start_controller(
            args.controller, {"objectRetentionPolicies": {"workloads": {"afterFinished": "0s"}}}
        )
        load = Load(plane)
        watcher = tasks.create_task(load.follow())
        queues = await load.queues(1, 4, CLIENTS)
        for first in range(0, args.jobs, BATCH):
            numbers = iter(range(first, first + BATCH))
            await asyncio.gather(*(churn(load, queues, numbers) for _ in range(CLIENTS)))
            await load.idle()
            _, left = await load.api.call("GET", await load.api.path(KUEUE, "Workload"))
            rss = sum(process.memory_info().rss for process in plane.controller_processes()) / 2**20
            print(
                json.dumps({"jobs": first + BATCH, "rss_mib": round(rss, 1), "workloads_left": len(left["items"])}),
                flush=True,
            )
        watcher.cancel()


if __name__ == "__main__":
    uvloop.run(main())
