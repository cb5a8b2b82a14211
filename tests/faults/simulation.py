"""One run: a busy time in bad weather, then three states of rest, each of which the oracle judges."""

import asyncio
import gc
import re

from tests.faults import allowances, leaks, policies, provisioning, topology, usage
from tests.faults.bystanders import CheckController
from tests.faults.calendar import Calendar
from tests.faults.fleet import FLEET_SEEDS, Fleet
from tests.faults.kinds import kinds_on_offer
from tests.faults.kinds.job import NAMESPACE
from tests.faults.oracle import Oracle, require
from tests.faults.running import QUIET_SECONDS, Case, Run, Site
from tests.faults.world import draw_world

LONGEST_PLACEMENT_PAUSE = 30
"""Seconds between two tries at placing pods whose nodes have been provisioned."""


def run(case):
    """Garbage is collected after the run. During it, that would be slow and would close generators at random."""
    gc.disable()
    try:
        return (Fleet if case.seed in FLEET_SEEDS else Simulation)(case).run()
    finally:
        gc.collect(0)
        gc.enable()


def sweep(seed):
    """The run of this seed, and then the same with a crash at each point in turn."""
    yield (plain := run(Case(seed)))
    for point in range(0 if plain.failure else plain.crash_points):
        yield run(Case(seed, point))


class Simulation(Run):
    """A run on one cluster."""

    def __init__(self, case):
        super().__init__(case)
        world = draw_world(self.random("world"), kinds_on_offer(case.seed))
        if case.seed >= policies.FIRST_SEED:
            gentle = case.seed >= policies.FIRST_GENTLE_SEED
            gentle = gentle and (case.seed < policies.FIRST_DATED_SEED or self.random("gentle").random() < 0.5)
            world = policies.with_policies(world, self.random("policies"), gentle=gentle)
        if case.seed >= allowances.FIRST_SEED:
            world = allowances.with_allowances(world, self.random("allowances"))
        if provisioned := provisioning.has_provisioning(case.seed):
            world = provisioning.with_provisioning(world, self.random("provisioning"))
        if topology.has_topology(case.seed):
            world = topology.with_topology(world, self.random("topology"), provisioned=provisioned)
        self._site = Site(self, world)
        self._oracle = Oracle(self._site)
        self._quiet = QUIET_SECONDS + (LONGEST_PLACEMENT_PAUSE if provisioned and world.nodes else 0)
        self._judges = [self._oracle, usage.UsageOracle(self._site)]
        self._judges += [provisioning.ProvisioningOracle(self._site)] if provisioned else []
        self._judges += [topology.TopologyOracle(self._site)] if world.nodes else []
        self._allowances = [allowances.AllowanceOracle(self._site)] if case.seed >= allowances.FIRST_SEED else []
        self._judges += self._allowances

    async def _story(self):
        site = self._site
        site.start(*self._judges)
        site.server.observers += [CheckController(site).observe, policies.PolicyOracle(site).observe]
        site.server.observers.append(provisioning.Autoscaler(site).observe)
        if site.world.nodes:
            topology.NodeMishaps(site).start()
        site.server.create("user", "namespaces", {"metadata": {"name": NAMESPACE}})
        if self.case.seed >= policies.FIRST_DATED_SEED:
            (calendar := Calendar(site, self.random("calendar"))).start()
            site.server.observers.append(calendar.observe)
        for resource, policy in site.world.policies:
            site.server.create("user", resource.plural, policy)
        await site.users.work()
        await asyncio.sleep(site.weather.until - self.loop.now)
        await self._rest("the weather has cleared")
        for each in self._allowances:
            each.top_up()
            await self._rest("the Budget is topped up")
        if lingering := [job for job in site.jobs.values() if job.lingers]:
            for job in lingering:
                job.let_finish()
            await self._rest("the last jobs may finish")
        self._oracle.check_finished()
        queues_too = self.random("end").random() < 0.5
        site.users.clear_up(queues_too=queues_too)
        for name in list(site.server.objects["reservations"]) if queues_too else ():
            site.server.delete("user", "reservations", name)
        await self._rest("the users have cleared up")
        leak = leaks.find_mention(site.process.caches, re.compile(r"(job|cq|lq)-\d" if queues_too else r"job-\d"))
        require(leak is None, f"bookkeeping outlives its object: {leak}")

    async def _rest(self, occasion):
        await self._come_to_rest(occasion, self._quiet)
        for judge in self._judges:
            judge.check_rest()
