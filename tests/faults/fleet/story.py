"""One run of a fleet: a busy time in bad weather, then three states of rest."""

import asyncio
import re

from pykueue.api import keys
from tests.faults import leaks, policies
from tests.faults.fleet.link import linking
from tests.faults.fleet.oracle import FleetOracle
from tests.faults.fleet.sites import WORKERS, DispatchedElasticJob, DispatchedGroup, DispatchedJob, Manager, Worker
from tests.faults.oracle import require
from tests.faults.running import Run
from tests.faults.world import BUSY_SECONDS

FLEET_SEEDS = range(47, policies.FIRST_SEED, 50)
QUIET_SECONDS = 40
"""Longer than the pause before a worker that refused is asked again."""


class Fleet(Run):
    """A run on several clusters. It also plays the admins, who meddle with what joins the clusters."""

    def __init__(self, case):
        super().__init__(case)
        self._rng = rng = self.random("fleet")
        self.sites, self._undisturbed = {}, True
        kinds = rng.choice([[DispatchedJob], [DispatchedJob], [DispatchedGroup], [DispatchedElasticJob]])
        gates = {"MultiKueueOrchestratedPreemption": rng.random() < 0.3}
        names = ("first", "second")[: rng.choice([1, 1, 2])]
        self._managers = [Manager.draw(self, name, kinds, 5 * number, gates) for number, name in enumerate(names)]
        self._workers = [Worker(self, name, self._managers) for name in WORKERS]
        self.oracle = FleetOracle(self._managers, self._workers)

    def run(self):
        with linking(self.sites):
            return super().run()

    async def _story(self):
        rng = self._rng
        for manager in self._managers:
            manager.join()
        for site in self.sites.values():
            site.start()
        for _ in range(rng.choice([0, 0, 1, 3])):
            whim = rng.choice([self._drain, self._delete_a_copy, self._unlist])
            self.loop.call_at(rng.uniform(1, BUSY_SECONDS), lambda whim=whim: self.spawn(whim()))
        await asyncio.gather(*(manager.users.work(set_up=False) for manager in self._managers))
        await asyncio.sleep(self._managers[0].weather.until - self.loop.now)
        await self._rest("the weather has cleared")
        jobs = [job for manager in self._managers for job in manager.jobs.values()]
        if any(job.lingers for job in jobs):
            for job in (*jobs, *(run for worker in self._workers for _, run in worker.runs.values())):
                job.let_finish()
            await self._rest("the last jobs may finish")
        self.oracle.check_finished(undisturbed=self._undisturbed)
        for manager in self._managers:
            manager.users.clear_up(queues_too=False)
        await self._rest("the users have cleared up")
        self.oracle.check_empty()
        for site in self.sites.values():
            leak = leaks.find_mention(site.process.caches, re.compile(r"job-\d"))
            require(leak is None, f"bookkeeping outlives its object: {leak}")

    async def _rest(self, occasion):
        await self._come_to_rest(occasion, QUIET_SECONDS)
        while any(map(_backs_off, self._managers)):
            await self._come_to_rest("a job sits out its back-off", QUIET_SECONDS)
        self.oracle.check_rest()

    async def _drain(self):
        server = self._rng.choice(self._workers).server
        server.patch("user", "clusterqueues", "all", {"spec": {"stopPolicy": "HoldAndDrain"}})
        await asyncio.sleep(self._rng.uniform(0, 8))
        server.patch("user", "clusterqueues", "all", {"spec": {"stopPolicy": "None"}})

    async def _delete_a_copy(self):
        """Or its job."""
        worker, plural, self._undisturbed = (
            self._rng.choice(self._workers),
            self._rng.choice(["workloads", "jobs"]),
            False,
        )
        sent = [
            key for key, obj in worker.server.objects[plural].items() if keys.MANAGER_ID in obj["metadata"]["labels"]
        ]
        worker.users.delete(plural, self._rng.choice(sent or [""]))

    async def _unlist(self):
        manager, self._undisturbed = self._rng.choice(self._managers), False
        manager.list_workers([self._rng.choice(WORKERS)])
        await asyncio.sleep(self._rng.uniform(0, 8))
        manager.list_workers(WORKERS)


def _backs_off(manager):
    statuses = (each.get("status", {}) for each in manager.server.objects["workloads"].values())
    return any(each.get("requeueState", {}).get("requeueAt", "") > manager.loop.timestamp(-1) for each in statuses)
