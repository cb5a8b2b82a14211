"""How long people wait for answers while many Jobs wait. Prints one JSON line, in seconds.

python benchmarks/insight.py [--jobs 10000] [--variables 0]

Each command is timed from the start of its process. `kubectl get` of the same Workloads is the yardstick, and each
`_share` is a time divided by that. 140 variables make a pod template of 12 KB, to see what it does to `controller_mib`.
"""

import argparse
import asyncio
import json
import signal
import statistics
import sys
import time
from functools import partial

import aiohttp
import psutil
import uvloop

from pykueue.api import keys
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.api.resources import API_SERVICE
from pykueue.install.api_services import API_SERVICES
from pykueue.jobs.batch import BATCH_JOB
from pykueue.kube import connect
from pykueue.local import ControllerProcess, ControlPlane

CLIENTS = 16
QUEUES = 4
RUNNING_IN_EACH = 25
REPEATS = 3


async def fill(client, jobs, variables):
    """One cohort whose quota is used up. Every Job has a time limit, so each explanation also estimates a start."""
    await client.create(ResourceFlavor.resource, {"metadata": {"name": "default"}})
    flavors = [{"name": "default", "resources": [{"name": "cpu", "nominalQuota": str(RUNNING_IN_EACH)}]}]
    groups = [{"coveredResources": ["cpu"], "flavors": flavors}]
    for name in (f"q{number}" for number in range(QUEUES)):
        spec = {"cohortName": "all", "namespaceSelector": {}, "resourceGroups": groups}
        await client.create(ClusterQueue.resource, {"metadata": {"name": name}, "spec": spec})
        metadata = {"name": name, "namespace": "default"}
        await client.create(LocalQueue.resource, {"metadata": metadata, "spec": {"clusterQueue": name}})

    async def submit(numbers):
        container = {"name": "main", "image": "busybox", "resources": {"requests": {"cpu": "1"}}}
        spec = {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}
        for number in numbers:
            container["env"] = [
                {"name": f"TRAINING_SETTING_{k}", "value": f"s3://bucket/experiments/run-{number}/shard-{k:05}"}
                for k in range(variables)
            ]
            labels = {keys.QUEUE_NAME: f"q{number % QUEUES}", keys.MAX_EXEC_TIME_SECONDS: str(7200 + number % 600)}
            metadata = {"name": f"j{number}", "namespace": "default", "labels": labels}
            await client.create(BATCH_JOB.resource, {"metadata": metadata, "spec": spec})

    numbers = iter(range(jobs + QUEUES * RUNNING_IN_EACH))
    await asyncio.gather(*(submit(numbers) for _ in range(CLIENTS)))
    while sum(q.get("status", {}).get("pendingWorkloads", 0) for q in await client.list(ClusterQueue.resource)) != jobs:
        await asyncio.sleep(1)


async def seconds(action, repeats=REPEATS):
    """The median."""
    samples = []
    for _ in range(repeats):
        started = time.monotonic()
        await action()
        samples.append(time.monotonic() - started)
    return round(statistics.median(samples), 2)


async def dashboard(command, jobs):
    """Two figures from the start of its process, then what a click costs."""
    started = time.monotonic()
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    try:
        address = (await process.stdout.readline()).decode().split()[-1]
        async with aiohttp.ClientSession() as http:

            async def get(route):
                while (answer := await http.get(f"{address}api/{route}")).status == 503:
                    answer.release()
                    await asyncio.sleep(0.05)
                answer.raise_for_status()
                return await answer.json()

            result = {}
            for name, route in {"first_page": "overview", "first_list": "workloads"}.items():
                await get(route)
                result[name] = round(time.monotonic() - started, 2)
            assert (await get("workloads"))["total"] >= jobs
            clicks = {
                "list": "workloads",
                "search": "workloads?search=j99&order=priority",
                "line": "clusterqueues/q0/line",
            }
            result |= {name: await seconds(partial(get, route)) for name, route in clicks.items()}
            return {f"dashboard_{name}": value for name, value in result.items()}
    finally:
        process.send_signal(signal.SIGINT)
        await process.wait()


async def measure(plane, controller, jobs, variables):
    flags = ("--kubeconfig", plane.admin_kubeconfig)
    pykueue = (sys.executable, "-m", "pykueue")

    def command(*words):
        async def run():
            process = await asyncio.create_subprocess_exec(*words, *flags, stdout=asyncio.subprocess.DEVNULL)
            assert await process.wait() == 0, words

        return run

    async with connect(plane.admin_kubeconfig) as client:
        await fill(client, jobs, variables)
        early, last = f"job/j{QUEUES * RUNNING_IN_EACH + jobs // 50}", f"job/j{jobs}"
        result = {
            "waiting_jobs": jobs,
            "kubectl_get_workloads": await seconds(command(plane.binary("kubectl"), "get", "workloads"), 1),
            "explain_early": await seconds(command(*pykueue, "explain", early)),
            "explain_last": await seconds(command(*pykueue, "explain", last)),
            "top": await seconds(command(*pykueue, "top", "--once")),
            "list_workloads": await seconds(command(*pykueue, "list", "workload")),
            "explain_queue": await seconds(command(*pykueue, "explain", "cq/q0")),
        }
        result |= await dashboard((*pykueue, "dashboard", "--port=0", *flags), jobs)
        for name in ("list_workloads", "dashboard_first_list"):
            result[f"{name}_share"] = round(result[name] / result["kubectl_get_workloads"], 2)
        result["controller_mib"] = psutil.Process(controller.pid).memory_info().rss >> 20
        for name in API_SERVICES:
            await client.delete(API_SERVICE, name)
        await asyncio.sleep(1)
        return result | {"explain_last_on_a_snapshot": await seconds(command(*pykueue, "explain", last), 1)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=10_000)
    parser.add_argument("--variables", type=int, default=0, help="environment variables in each Job")
    args = parser.parse_args()
    with ControlPlane() as plane, ControllerProcess(plane) as controller:
        print(json.dumps(uvloop.run(measure(plane, controller, args.jobs, args.variables))))


if __name__ == "__main__":
    main()
