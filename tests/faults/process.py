"""One life of the controller: it warms its caches, serves its webhooks, takes over, and leads until it is killed."""

import asyncio
from contextlib import contextmanager

from pykueue.controller.caches import Caches
from pykueue.controller.leader import Leader
from pykueue.controller.ownership import Ownership
from pykueue.controller.webhooks.server import reviewers
from pykueue.jobs.registry import enabled_kinds
from pykueue.kube import Client
from tests.faults.loop import EPOCH
from tests.faults.network import Network


class Process:
    def __init__(self, simulation, rng, *, standby):
        """For `standby` seconds it is a follower, which watches but does not write."""
        self._simulation, self._rng, self._config = simulation, rng, simulation.world.config
        self._slowness = rng.choice([0, 0.05, 0.3])
        self._network = Network(simulation, rng)
        self._client = Client(self._network)
        self.caches = Caches(self._client, enabled_kinds(self._config.integrations))
        self.webhooks = None
        simulation.server.observers.append(self._network.notice)
        self._task = simulation.spawn(self._run(standby))

    def kill(self):
        """What it has sent may still land, but nothing more leaves it."""
        self._network.cut = True
        self._simulation.server.observers.remove(self._network.notice)
        self._task.cancel()

    async def _run(self, standby):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.caches.run())
            await self.caches.synced()
            ownership = Ownership(self._client, self.caches, self._config)
            self.webhooks = reviewers(self.caches, ownership, lambda: EPOCH + self._simulation.loop.now)
            if standby:
                await asyncio.sleep(standby)
                await self.caches.catch_up()
            self._simulation.note("the controller leads")
            leader = Leader(self._client, self.caches, self._config, self._clock)
            _validate_after_every_step(leader.loop.scheduler, self._simulation.loop)
            await leader.run()

    def _clock(self):
        """Work takes time now and then, so that the scheduler pauses in mid-cycle and cuts its rounds short."""
        loop = self._simulation.loop
        loop.keep_busy()
        if self._rng.random() < self._slowness:
            loop.now += 0.06 if self._rng.random() < 0.05 else 0.006
        return EPOCH + loop.now


def _validate_after_every_step(scheduler, loop):
    """A failure goes straight to the loop's handler: raised, it would be set aside and the scheduler rebuilt."""
    depth = 0

    @contextmanager
    def step():
        nonlocal depth
        depth += 1
        try:
            yield
        finally:
            depth -= 1
        try:
            if not depth:
                scheduler.validate()
        except AssertionError as error:
            loop.call_exception_handler({"exception": error})

    def checked(method):
        def call(*args, **kwargs):
            with step():
                return method(*args, **kwargs)

        return call

    def cycle(now, run=scheduler.cycle):
        with step():
            yield from run(now)

    for name in dir(scheduler):
        if name.startswith("set_") or name in ("put", "remove", "sample"):
            setattr(scheduler, name, checked(getattr(scheduler, name)))
    scheduler.cycle = cycle
