"""All that only the leader does. It needs a client, warm caches and a clock, and nothing else of the process."""

import asyncio
import contextlib

from pykueue.api.clock import Clock
from pykueue.api.config import Configuration
from pykueue.controller.arrays import ArrayReconciler
from pykueue.controller.budgets import BudgetReconciler
from pykueue.controller.caches import Caches
from pykueue.controller.calendar import QuotaReconciler, ReservationReconciler
from pykueue.controller.dependencies import DependencyReconciler
from pykueue.controller.endings import Endings
from pykueue.controller.events import EventRecorder
from pykueue.controller.failure_recovery import FailureRecovery
from pykueue.controller.finalizers import guard_referenced
from pykueue.controller.guard import Guard
from pykueue.controller.jobs.manager import JobManager
from pykueue.controller.last_lines import LastLinesKeeper
from pykueue.controller.loop import SchedulerLoop
from pykueue.controller.multikueue.service import MultiKueue
from pykueue.controller.node_cache import NodeCache
from pykueue.controller.ownership import Ownership
from pykueue.controller.peers import PeerServices
from pykueue.controller.provisioning import provision
from pykueue.controller.queues import QueueStatusReconciler
from pykueue.controller.remaining_pods import RemainingPods
from pykueue.controller.request_cache import DeviceCache
from pykueue.controller.signals import Signal
from pykueue.controller.spending import Spending
from pykueue.controller.topology import TopologyReconciler
from pykueue.controller.usage import Accountant
from pykueue.controller.variants import VariantReconciler
from pykueue.controller.workloads import WorkloadReconciler, spread_priorities
from pykueue.jobs.batch import BATCH_JOB
from pykueue.kube import Client

USAGE_PATIENCE = 15.0


class Leader:
    """Owns the scheduler and every reconciler, and connects them. It builds all state from complete caches."""

    def __init__(self, client: Client, caches: Caches, config: Configuration, clock: Clock) -> None:
        self._client, self._caches, self._clock, self._features = client, caches, clock, config.features
        self._events = events = EventRecorder(client, clock)
        self._devices, self._nodes = DeviceCache(client, config), NodeCache(client, caches.topologies)
        self.loop = SchedulerLoop(caches, self._devices, self._nodes, config, clock)
        ownership = Ownership(client, caches, config)
        self._pods = pods = RemainingPods(caches, ownership, config.features, clock)
        self.usage = usage = Accountant(client, caches, pods, self.loop.converter, clock)
        self._workloads = workloads = WorkloadReconciler(caches, self.loop, pods, usage, events, config, clock)
        self.loop.spending = self._spending = Spending(usage, caches, self.loop.scheduler, clock)
        self.guard = Guard(caches, pods, workloads, self.loop.converter, clock)
        self.multikueue = MultiKueue(client, caches, workloads, events, config, clock)
        self.jobs = JobManager(caches, ownership, workloads, pods, events, self.multikueue.has_stopped, config, clock)
        self.topology = TopologyReconciler(
            caches, self._nodes, workloads, self.loop.requests, events, config.features, clock
        )
        self._endings = endings = Endings(caches, config.namespace)
        self._arrays = ArrayReconciler(caches, endings, ownership, clock) if BATCH_JOB in caches.jobs else None
        self.multikueue.stopped.connect(self.jobs.revisit)
        usage.released.connect(self.jobs.revisit)
        self.loaded = Signal[SchedulerLoop]()
        """The scheduler knows the whole cluster."""

    async def run(self) -> None:
        """Lead until cancelled."""
        caches, clock = self._caches, self._clock
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._devices.run())
            tasks.create_task(self._nodes.run())
            tasks.create_task(self.usage.run())
            await self._devices.synced()
            await self._await_usage()
            await self.loop.load()
            self.loaded.emit(self.loop)
            for work in (
                QueueStatusReconciler(caches, self.loop, clock).run(),
                ReservationReconciler(caches, self.loop, clock).run(),
                QuotaReconciler(self._client, caches, self.loop, clock).run(),
                BudgetReconciler(caches, self.loop, self._spending, self._events, clock).run(),
                self.loop.run(),
                self._workloads.run(),
                self.jobs.run(),
                self._pods.run(),
                self.guard.run(),
                self.topology.run(),
                VariantReconciler(caches, self.loop, self._workloads, self._features, clock).run(),
                guard_referenced(caches, clock),
                spread_priorities(caches, clock),
                provision(self._client, caches, self._events, clock),
                PeerServices(self._client, caches, self._events, clock).run(),
                LastLinesKeeper(self._client, caches, self._pods, clock).run(),
                DependencyReconciler(caches, self._endings, clock).run(),
                self._endings.keep_saved(clock),
                self._events.run(),
            ):
                tasks.create_task(work)
            if self._arrays is not None:
                tasks.create_task(self._arrays.run())
            if self._features.multikueue:
                tasks.create_task(self.multikueue.run())
            if self._features.failure_recovery:
                tasks.create_task(FailureRecovery(self._client, self._events, clock).run())

    async def _await_usage(self) -> None:
        """Let the usage records be read first, though they may never be readable.

        Budgets and orders go by them, and our first writes would hide what the Workloads say of the last leader's runs.
        """
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(USAGE_PATIENCE):
                await self.usage.loaded.wait()
