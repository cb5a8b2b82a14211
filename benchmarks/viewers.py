"""How a shared dashboard bears many viewers. Prints one JSON line; times are in milliseconds.

python benchmarks/viewers.py [--workloads 10000] [--viewers 50] [--seconds 30]

A fifth of the viewers see all namespaces, and the others one. Each asks for a page every second, as an open tab does,
while Workloads come and go. A page's time is that of its slowest request. The yardstick is one namespace's list of
Workloads from the API server, which is what a page would cost without the cache.
"""

import argparse
import asyncio
import itertools
import json
import re
import statistics
import sys
import time

import aiohttp
import psutil
import uvloop

from pykueue.api import keys
from pykueue.api.core import Namespace
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.api.resources import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE_BINDING, SERVICE_ACCOUNT
from pykueue.api.workload import Workload
from pykueue.kube import Request, connect
from pykueue.local import ControllerProcess, ControlPlane

TEAMS = [f"team-{number}" for number in range(20)]
CLIENTS = 16
CHANGES_PER_SECOND = 10
PAGES = (
    ("overview", "activity"),
    ("workloads",),
    ("workloads?search=w99&order=priority",),
    ("clusterqueues", "localqueues", "cohorts"),
    ("localqueues/{team}/main", "workloads?namespace={team}&localQueue=main&state=Running&pageSize=10"),
)


def workload(number):
    container = {"name": "main", "image": "busybox", "resources": {"requests": {"cpu": "1"}}}
    pod_sets = [{"name": "main", "count": 1, "template": {"spec": {"containers": [container]}}}]
    metadata = {"name": f"w{number}", "namespace": TEAMS[number % len(TEAMS)]}
    return {"metadata": metadata, "spec": {"queueName": "main", "podSets": pod_sets}}


async def fill(client, workloads):
    await client.create(ResourceFlavor.resource, {"metadata": {"name": "default"}})
    flavors = [{"name": "default", "resources": [{"name": "cpu", "nominalQuota": "10"}]}]
    spec = {
        "cohortName": "all",
        "namespaceSelector": {},
        "resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}],
    }
    for team in TEAMS:
        await client.create(Namespace.resource, {"metadata": {"name": team}})
        await client.create(ClusterQueue.resource, {"metadata": {"name": team}, "spec": spec})
        await client.create(
            LocalQueue.resource, {"metadata": {"name": "main", "namespace": team}, "spec": {"clusterQueue": team}}
        )

    async def create(numbers):
        for number in numbers:
            await client.create(Workload.resource, workload(number))

    numbers = iter(range(workloads))
    await asyncio.gather(*(create(numbers) for _ in range(CLIENTS)))


async def accounts(client, count):
    """The token and the namespace of each viewer."""
    rules = [{"apiGroups": [keys.GROUP], "resources": ["*"], "verbs": ["get", "list"]}]
    await client.create(CLUSTER_ROLE, {"metadata": {"name": "viewer"}, "rules": rules})
    viewers = []
    for number in range(count):
        metadata = {"name": f"viewer-{number}", "namespace": TEAMS[number % len(TEAMS)]}
        await client.create(SERVICE_ACCOUNT, {"metadata": metadata})
        grant = {
            "roleRef": {"kind": "ClusterRole", "name": "viewer"},
            "subjects": [{"kind": "ServiceAccount", **metadata}],
        }
        if number % 5:
            await client.create(ROLE_BINDING, {"metadata": metadata, **grant})
        else:
            await client.create(CLUSTER_ROLE_BINDING, {"metadata": {"name": metadata["name"]}, **grant})
        path = "/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token".format(**metadata)
        token = json.loads(await client.read(Request("POST", path, body=b"{}")))["status"]["token"]
        viewers.append((token, metadata["namespace"]))
    return viewers


async def churn(client, first):
    for number in itertools.count(first):
        await client.create(Workload.resource, workload(number))
        await client.delete(Workload.resource, "{namespace}/{name}".format(**workload(number - first)["metadata"]))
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
        self.first, self.later = [], []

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
        token, team = viewer
        await asyncio.sleep(delay)
        for second in range(seconds):
            started, page = time.monotonic(), PAGES[(second + int(delay * 100)) % len(PAGES)]
            await asyncio.gather(*(self.get(token, route.format(team=team)) for route in ("status", *page)))
            (self.later if second else self.first).append(took := time.monotonic() - started)
            await asyncio.sleep(1 - took)


def milliseconds(seconds):
    return round(1000 * seconds)


async def measure(client, process, arguments, viewers):
    address, dashboard = (await process.stdout.readline()).decode().strip(), psutil.Process(process.pid)
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        audience = Audience(http, address)
        assert json.loads(await audience.get(viewers[0][0], "workloads"))["total"] == arguments.workloads
        await Audience(http, address).look(viewers[0], len(PAGES), 0)
        started = time.monotonic()
        await client.list(Workload.resource, TEAMS[0])
        yardstick = time.monotonic() - started

        changing = asyncio.create_task(churn(client, arguments.workloads))
        (alone, reviews), started, cpu = await counted(client), time.monotonic(), sum(dashboard.cpu_times()[:2])
        spread = 5 / len(viewers)
        await asyncio.gather(*(audience.look(each, arguments.seconds, n * spread) for n, each in enumerate(viewers)))
        cpu, took = sum(dashboard.cpu_times()[:2]) - cpu, time.monotonic() - started
        together, all_reviews = await counted(client)
        changing.cancel()
    median, slow = statistics.median(audience.later), statistics.quantiles(audience.later, n=100)[-1]
    return vars(arguments) | {
        "page_median": milliseconds(median),
        "page_p99": milliseconds(slow),
        "page_slowest": milliseconds(max(audience.later)),
        "first_page_median": milliseconds(statistics.median(audience.first)),
        "list_from_api_server": milliseconds(yardstick),
        "page_p99_share": round(slow / yardstick, 2),
        "watches_with_one_viewer": alone,
        "watches_with_all": together,
        "reviews_per_second": round((all_reviews - reviews) / took),
        "dashboard_cpu_per_page": round(1000 * cpu / (len(audience.first) + len(audience.later)), 1),
        "dashboard_mib": dashboard.memory_info().rss >> 20,
    }


async def run(plane, arguments):
    async with connect(plane.admin_kubeconfig) as client:
        await fill(client, arguments.workloads)
        viewers = await accounts(client, arguments.viewers)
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
    with ControlPlane() as plane, ControllerProcess(plane):
        print(json.dumps(uvloop.run(run(plane, arguments))))


if __name__ == "__main__":
    main()
