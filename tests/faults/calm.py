"""The real controller on the in-memory server and the virtual clock, with no faults and no other actors."""

import asyncio
import random
from types import SimpleNamespace

from pykueue.api import keys
from pykueue.api.config.settings import Configuration, Integrations
from pykueue.controller.caches import Caches
from pykueue.controller.leader import Leader
from pykueue.jobs.registry import enabled_kinds
from pykueue.kube import Client
from tests.faults.loop import EPOCH, VirtualLoop
from tests.faults.network import Network, Weather
from tests.faults.server import Server

NAMESPACE = "team"
CONFIGURATION = Configuration(integrations=Integrations(("batch/job",)), wait_for_pods_ready=None)


def template(cpu):
    container = {"name": "main", "image": "busybox", "resources": {"requests": {"cpu": str(cpu)}}}
    return {"spec": {"restartPolicy": "Never", "containers": [container]}}


class CalmCluster:
    """Owns a server, a client and, once started, a leader. Time passes only in `run` and `settle`."""

    def __init__(self, config=CONFIGURATION):
        self.config = config
        self.loop = VirtualLoop()
        self.server = Server(self.loop, {})
        self.weather, self.world = Weather(0, 0, 0, [], []), SimpleNamespace(unserved=())
        self.network = Network(self, random.Random(0))
        self.server.observers.append(self.network.notice)
        self.client = Client(self.network)
        self.caches = Caches(self.client, enabled_kinds(config.integrations, features=config.features))
        self.leader, self._tasks = None, []
        self.create("namespaces", NAMESPACE, namespace=None)
        self.create("resourceflavors", "default", namespace=None, spec={})

    def spawn(self, coroutine):
        self._tasks.append(task := self.loop.create_task(coroutine))
        return task

    def run(self, coroutine):
        return self.loop.run_until_complete(coroutine)

    def settle(self, seconds=5):
        """Let time pass. Raises whatever has ended a task."""
        self.run(asyncio.sleep(seconds))
        for task in self._tasks:
            if task.done():
                task.result()

    def watch(self):
        self.spawn(self.caches.run())
        self.settle()

    def start(self):
        self.watch()
        self.leader = Leader(self.client, self.caches, self.config, lambda: EPOCH + self.loop.now)
        self.spawn(self.leader.run())
        self.settle()

    def stop(self):
        """End the leader and its caches, as a crash would. `start` brings new ones."""
        while self._tasks:
            self._tasks.pop().cancel()
        self.caches = Caches(self.client, list(self.caches.jobs))

    def close(self):
        for task in self._tasks:
            task.cancel()
        self.run(asyncio.sleep(1))
        self.loop.close()

    def create(self, plural, name, *, namespace=NAMESPACE, metadata=None, **fields):
        meta = {"name": name, **({"namespace": namespace} if namespace else {}), **(metadata or {})}
        return self.server.create("user", plural, {"metadata": meta, **fields})

    def queue(self, name, cpu, **spec):
        """A ClusterQueue, and a LocalQueue of the same name."""
        flavors = [{"name": "default", "resources": [{"name": "cpu", "nominalQuota": str(cpu)}]}]
        spec |= {"namespaceSelector": {}, "resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}]}
        self.create("clusterqueues", name, namespace=None, spec=spec)
        self.create("localqueues", name, spec={"clusterQueue": name})

    def workload(self, name, queue, cpu=1, **spec):
        pod_sets = [{"name": "main", "count": 1, "template": template(cpu)}]
        return self.create("workloads", name, spec={"queueName": queue, "podSets": pod_sets, **spec})

    def job(self, name, queue, cpu=1, *, labels=None, suspend=True):
        metadata = {"labels": {keys.QUEUE_NAME: queue, **(labels or {})}}
        spec = {"suspend": suspend, "parallelism": 1, "completions": 4, "template": template(cpu)}
        return self.create("jobs", name, metadata=metadata, spec=spec)

    def get(self, plural, name):
        return self.server.get(plural, self._key(plural, name))

    def patch(self, plural, name, patch, subresource=""):
        self.server.patch("user", plural, self._key(plural, name), patch, subresource)

    def delete(self, plural, name):
        self.server.delete("user", plural, self._key(plural, name))

    def condition(self, plural, name, type):
        conditions = self.get(plural, name).get("status", {}).get("conditions", ())
        return next((each for each in conditions if each["type"] == type), None)

    def admitted(self):
        workloads = self.server.objects["workloads"].values()
        return {each["metadata"]["name"] for each in workloads if "admission" in each.get("status", ())}

    def _key(self, plural, name):
        return name if name in self.server.objects[plural] else f"{NAMESPACE}/{name}"

    # What `Network` reports to a simulation.

    def note(self, text):
        pass

    def write_sent(self):
        pass

    def survives_crash_point(self):
        return True
