"""How a shared dashboard bears many viewers. Prints one JSON line; times are in milliseconds.

python benchmarks/viewers.py [--workloads 10000] [--viewers 50] [--seconds 30]

A fifth of the viewers see all namespaces, and the others one. Each asks for a page every second, as an open tab does,
while Workloads come and go. No two Workloads are alike, and each is a viewer's. Every team has a Budget, and there are
90 days of usage. A page's time is that of its slowest request. The yardstick is one namespace's list of Workloads
from the API server, which is what a page would cost without the cache.
"""

import argparse
import asyncio
import itertools
import json
import re
import statistics
import sys
import time
from collections import defaultdict
from typing import NamedTuple

import aiohttp
import psutil
import uvloop
from usage import recorded

from pykueue.accounting import Run, Step
from pykueue.accounting.periods import DAY
from pykueue.api import explanation, keys
from pykueue.api.budgets import Budget
from pykueue.api.core import Namespace
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.api.resources import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE_BINDING, SERVICE_ACCOUNT
from pykueue.api.workload import Workload
from pykueue.kube import Request, connect, requests
from pykueue.local import ControllerProcess, ControlPlane

TEAMS = [f"team-{number}" for number in range(20)]
CLIENTS = 16
CHANGES_PER_SECOND = 10
PAST_RUNS = 50_000
PAGES = {
    "my_jobs": ("mine",),
    "overview": ("overview", "activity"),
    "workloads": ("workloads",),
    "search": ("workloads?search=w99&order=priority",),
    "queues": ("clusterqueues", "localqueues", "cohorts"),
    "queue": ("localqueues/{team}/main", "workloads?namespace={team}&localQueue=main&state=Running&pageSize=10"),
    "usage": ("usage?by=user", "budgets"),
    "timeline": ("timeline",),
}


class Viewer(NamedTuple):
    name: str
    token: str
    team: str


async def submit(client, viewers, number):
    """Create a Workload as one of the viewers."""
    viewer, needs = viewers[number % len(viewers)], {"cpu": f"{500 + number % 997}m", "memory": f"{100 + number}Mi"}
    container = {"name": "main", "image": f"trainer:{number}", "resources": {"requests": needs}}
    pod_sets = [{"name": "main", "count": 1 + number % 3, "template": {"spec": {"containers": [container]}}}]
    spec = {"queueName": "main", "podSets": pod_sets, "maximumExecutionTimeSeconds": 3600 + number}
    body = {"metadata": {"name": f"w{number}", "namespace": viewer.team}, "spec": spec}
    await client.on_behalf(viewer.token).create(Workload.resource, body)


def past_runs(viewers):
    now = int(time.time())
    for number in range(PAST_RUNS):
        viewer, end = viewers[number % len(viewers)], now - 90 * DAY * (PAST_RUNS - number) // PAST_RUNS
        steps = (Step(end - 600 - number % 7200, {"default": {"cpu": 1.0 + number % 8, "memory": 16.0}}),)
        names = {"user": viewer.name, "local_queue": "main", "cluster_queue": viewer.team}
        yield Run(f"{number:032x}", viewer.team, f"past-{number}", steps, **names).ended(end, "Succeeded")


async def set_up(client, count):
    """Make the teams, and return the viewers."""
    await client.create(ResourceFlavor.resource, {"metadata": {"name": "default"}})
    quotas = [{"name": "cpu", "nominalQuota": "40"}, {"name": "memory", "nominalQuota": "1Ti"}]
    group = {"coveredResources": ["cpu", "memory"], "flavors": [{"name": "default", "resources": quotas}]}
    spec = {"cohortName": "all", "namespaceSelector": {}, "resourceGroups": [group]}
    for team in TEAMS:
        await client.create(Namespace.resource, {"metadata": {"name": team}})
        await client.create(ClusterQueue.resource, {"metadata": {"name": team}, "spec": spec})
        await client.create(
            LocalQueue.resource, {"metadata": {"name": "main", "namespace": team}, "spec": {"clusterQueue": team}}
        )
        budget = {"scope": {"clusterQueue": team}, "resource": "cpu", "hours": "100000", "period": "Quarter"}
        await client.create(Budget.resource, {"metadata": {"name": team}, "spec": budget})
    return await accounts(client, count)


async def fill(client, viewers, workloads):
    """Create the Workloads, and wait until the controller has written to them all that it will."""

    async def create(numbers):
        for number in numbers:
            await submit(client, viewers, number)

    async def version():
        page = await client.read(requests.collection(Workload.resource, limit="1"))
        return int(json.loads(page)["metadata"]["resourceVersion"])

    numbers, before = iter(range(workloads)), 0
    await asyncio.gather(*(create(numbers) for _ in range(CLIENTS)))
    while (now := await version()) > before + 2 * len(TEAMS):
        before = now
        await asyncio.sleep(3)


async def accounts(client, count):
    rules = [
        {"apiGroups": [keys.GROUP, keys.OUR_GROUP, explanation.GROUP], "resources": ["*"], "verbs": ["get", "list"]},
        {"apiGroups": [keys.GROUP], "resources": ["workloads"], "verbs": ["create"]},
    ]
    await client.create(CLUSTER_ROLE, {"metadata": {"name": "viewer"}, "rules": rules})
    viewers = []
    for number in range(count):
        metadata = {"name": f"viewer-{number}", "namespace": TEAMS[number % len(TEAMS)]}
        await client.create(SERVICE_ACCOUNT, {"metadata": metadata})
        grant = {
            "roleRef": {"kind": "ClusterRole", "name": "viewer"},
            "subjects": [{"kind": "ServiceAccount", **metadata}],
        }
        if number >= count // 5:
            await client.create(ROLE_BINDING, {"metadata": metadata, **grant})
        else:
            await client.create(CLUSTER_ROLE_BINDING, {"metadata": {"name": metadata["name"]}, **grant})
        path = "/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token".format(**metadata)
        token = json.loads(await client.read(Request("POST", path, body=b"{}")))["status"]["token"]
        name = "system:serviceaccount:{namespace}:{name}".format(**metadata)
        viewers.append(Viewer(name, token, metadata["namespace"]))
    return viewers


async def churn(client, viewers, first):
    for number in itertools.count(first):
        await submit(client, viewers, number)
        oldest = number - first
        await client.delete(Workload.resource, f"{viewers[oldest % len(viewers)].team}/w{oldest}")
        await asyncio.sleep(2 / CHANGES_PER_SECOND)


async def counted(client):
    """The API server's open watches, and the reviews that it has made."""
    text = (await client.read(Request("GET", "/metrics", accept="text/plain"))).decode()
    patterns = r'apiserver_longrunning_requests{.*verb="WATCH".*} (\S+)', r'apiserver_request_total{.*reviews".*} (\S+)'
    return [int(sum(map(float, re.findall(pattern, text)))) for pattern in patterns]


class Audience:
    """The viewers of one dashboard, and how long each of their pages took."""

    def __init__(self, http, address):
        self._http, self._address = http, address
        self.first, self.later = [], defaultdict(list)

    async def get(self, token, route):
        while True:
            async with self._http.get(
                f"{self._address}api/{route}", headers={"Authorization": f"Bearer {token}"}
            ) as got:
                if got.status != 503:
                    assert got.status in (200, 403), (route, got.status)
                    return await got.read()
            await asyncio.sleep(0.05)

    async def look(self, viewer, seconds, delay):
        await asyncio.sleep(delay)
        for second in range(seconds):
            started, page = time.monotonic(), list(PAGES)[(second + round(delay * 10)) % len(PAGES)]
            routes = (route.format(team=viewer.team) for route in ("status", *PAGES[page]))
            await asyncio.gather(*(self.get(viewer.token, route) for route in routes))
            (self.later[page] if second else self.first).append(took := time.monotonic() - started)
            await asyncio.sleep(1 - took)


def milliseconds(seconds):
    return round(1000 * seconds)


async def measure(client, process, arguments, viewers):
    address, dashboard = (await process.stdout.readline()).decode().strip(), psutil.Process(process.pid)
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        audience = Audience(http, address)
        assert json.loads(await audience.get(viewers[0].token, "workloads"))["total"] == arguments.workloads
        await (cold := Audience(http, address)).look(viewers[0], len(PAGES), 0)
        started = time.monotonic()
        await client.list(Workload.resource, TEAMS[0])
        yardstick = time.monotonic() - started

        changing = asyncio.create_task(churn(client, viewers, arguments.workloads))
        (alone, reviews), started, cpu = await counted(client), time.monotonic(), sum(dashboard.cpu_times()[:2])
        spread = 5 / len(viewers)
        await asyncio.gather(*(audience.look(each, arguments.seconds, n * spread) for n, each in enumerate(viewers)))
        cpu, took = sum(dashboard.cpu_times()[:2]) - cpu, time.monotonic() - started
        together, all_reviews = await counted(client)
        changing.cancel()
    later = list(itertools.chain(*audience.later.values()))
    at_first = itertools.chain(cold.first, *cold.later.values())
    median, slow = statistics.median(later), statistics.quantiles(later, n=100)[-1]
    return vars(arguments) | {
        "page_median": milliseconds(median),
        "page_p99": milliseconds(slow),
        "page_slowest": milliseconds(max(later)),
        "median_by_page": {page: milliseconds(statistics.median(audience.later[page])) for page in PAGES},
        "cold_by_page": dict(zip(PAGES, map(milliseconds, at_first), strict=True)),
        "first_page_median": milliseconds(statistics.median(audience.first)),
        "list_from_api_server": milliseconds(yardstick),
        "page_p99_share": round(slow / yardstick, 2),
        "watches_with_one_viewer": alone,
        "watches_with_all": together,
        "reviews_per_second": round((all_reviews - reviews) / took),
        "dashboard_cpu_per_page": round(1000 * cpu / (len(audience.first) + len(later)), 1),
        "dashboard_mib": dashboard.memory_info().rss >> 20,
    }


async def run(plane, controller, arguments):
    async with connect(plane.admin_kubeconfig) as client:
        viewers = await set_up(client, arguments.viewers)
        controller.stop()  # it reads the past only when it starts
        for each in itertools.chain(*recorded(past_runs(viewers))):
            await client.create(each.resource, each)
        controller.start()
        controller.wait_until_ready()
        await fill(client, viewers, arguments.workloads)
        words = (sys.executable, "-m", "pykueue", "dashboard", "--shared", "--kubeconfig", plane.admin_kubeconfig)
        process = await asyncio.create_subprocess_exec(*words, stdout=asyncio.subprocess.PIPE)
        try:
            return await measure(client, process, arguments, viewers)
        finally:
            process.terminate()
            await process.wait()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=int, default=10_000)
    parser.add_argument("--viewers", type=int, default=50)
    parser.add_argument("--seconds", type=int, default=30)
    arguments = parser.parse_args()
    with ControlPlane() as plane, ControllerProcess(plane) as controller:
        print(json.dumps(uvloop.run(run(plane, controller, arguments))))


if __name__ == "__main__":
    main()
