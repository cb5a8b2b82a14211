"""Managers and workers with real controllers on in-memory servers, in good weather and on a virtual clock."""

import asyncio

from pykueue.api import keys
from pykueue.api.config.settings import Configuration, Integrations
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.api.workload import WorkloadPriorityClass
from tests.faults.calm import template
from tests.faults.fleet.link import Partition, linking
from tests.faults.fleet.oracle import FleetOracle
from tests.faults.fleet.sites import WORKERS, DispatchedJob, Manager, Worker
from tests.faults.kinds import BatchJob
from tests.faults.kinds.job import NAMESPACE, Plan
from tests.faults.network import Weather
from tests.faults.running import Case, Run
from tests.faults.world import PRIORITIES, World, manifest

CHECKED = {"admissionChecksStrategy": {"admissionChecks": [{"name": "fleet"}]}}


def quota(cpu):
    flavors = [{"name": "default", "resources": [{"name": "cpu", "nominalQuota": str(cpu)}]}]
    return {"resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}]}


class Job(DispatchedJob):
    """It runs until it is let finish."""

    least = None
    submit = BatchJob.submit

    def _manifest(self):
        metadata, pods = self.metadata(self.plan.name), self.plan.pods
        metadata["annotations"] |= {keys.JOB_MIN_PARALLELISM: str(self.least)} if self.least else {}
        return {"metadata": metadata, "spec": {"parallelism": pods, "completions": pods, "template": template(1)}}


class CalmFleet(Run):
    """Two managers, `first` and `second`, and the workers `east` and `west`. Only `east` has quota at first."""

    def __init__(self, scenario, gates):
        super().__init__(Case(0))
        self._scenario, self.sites = scenario, {}
        config = Configuration(integrations=Integrations(("batch/job",)), wait_for_pods_ready=None, feature_gates=gates)
        objects = [
            manifest(ResourceFlavor, "default", spec={}),
            manifest(ClusterQueue, "all", spec={"namespaceSelector": {}, **quota(4), **CHECKED}),
            manifest(LocalQueue, "main", spec={"clusterQueue": "all"}),
            *(manifest(WorkloadPriorityClass, name, value=value) for name, value in PRIORITIES.items()),
        ]
        world = World(config, objects, ["main"], 0, [_plan("", 1, "")])
        self.first, self.second = managers = [Manager(self, name, world) for name in ("first", "second")]
        self.east, self.west = workers = [Worker(self, name, managers) for name in WORKERS]
        self.oracle = FleetOracle(managers, workers)
        for site in self.sites.values():
            site.weather, site.users.observe = Weather(0, 0, 0, [], []), lambda write: None  # nobody meddles
        for manager in managers:
            manager.partitions = {name: [] for name in WORKERS}
            manager.join()
        for worker, cpu in zip(workers, (4, 0), strict=True):
            self.edit_queue(worker, quota(cpu) | {"preemption": {"withinClusterQueue": "LowerPriority"}})

    async def _story(self):
        for site in self.sites.values():
            site.start()
        await asyncio.sleep(5)
        await self._scenario(self)

    async def submit(self, manager, name, pods=1, priority="", least=None):
        job = manager.add_job(_plan(name, pods, priority))
        job.least = least
        await job.submit()
        await asyncio.sleep(5)
        return job

    def edit_queue(self, site, spec, **metadata):
        site.server.patch("user", "clusterqueues", "all", {"metadata": metadata, "spec": spec})

    def cut_off(self, worker, seconds):
        self.first.partitions[worker.name].append(Partition(self.loop.now, self.loop.now + seconds, hangs=False))


def _plan(name, pods, priority):
    return Plan(Job, name, 0, "main", priority, pods, None, 0, lingers=True)


def in_memory(*gates):
    """Make a test of a coroutine that takes a `CalmFleet`. The invariants of each write hold throughout."""

    def as_test(scenario):
        def test():
            fleet = CalmFleet(scenario, dict.fromkeys(gates, True))
            with linking(fleet.sites):
                outcome = fleet.run()
            assert not outcome.failure, f"{outcome.trace()}\n{outcome.failure}"

        return test

    return as_test


def job_on(site, name):
    return site.server.objects["jobs"].get(f"{NAMESPACE}/{name}")


def workload_on(site, job):
    found = (each for key, each in site.server.objects["workloads"].items() if f"/job-{job}-" in key)
    return next(found, None)


def running_on(site):
    return {
        each["metadata"]["name"]
        for each in site.server.objects["jobs"].values()
        if each.get("status", {}).get("active")
    }
