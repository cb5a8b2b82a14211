"""All that only the leader does. It needs a client, warm caches and a clock, and nothing else of the process."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from pykueue.api.clock import Clock
from pykueue.api.config import Configuration
from pykueue.controller.caches import Caches
from pykueue.controller.devices.watches import DeviceCache
from pykueue.controller.events import EventRecorder
from pykueue.controller.jobs.dispatch import JobManager
from pykueue.controller.loop import SchedulerLoop
from pykueue.controller.metrics.meters import Meters
from pykueue.controller.metrics.recorder import Recorder
from pykueue.controller.multikueue.service import MultiKueue
from pykueue.controller.provisioning.reconciler import provision
from pykueue.controller.queues.in_use import guard_referenced
from pykueue.controller.queues.status import QueueStatusReconciler
from pykueue.controller.topology.node_cache import NodeCache
from pykueue.controller.topology.reconciler import TopologyReconciler
from pykueue.controller.workloads.priorities import spread_priorities
from pykueue.controller.workloads.reconciler import WorkloadReconciler
from pykueue.kube import Client


async def lead(
    client: Client,
    caches: Caches,
    config: Configuration,
    clock: Clock,
    meters: Meters | None = None,
    on_loaded: Callable[[SchedulerLoop], None] = lambda scheduling: None,
) -> None:
    """Run until cancelled. The caches must be complete: all state is rebuilt from them."""
    events = EventRecorder(client, clock)
    devices = DeviceCache(client, config)
    fleet = NodeCache(client, caches.topologies)
    scheduling = SchedulerLoop(caches, devices, fleet, config, clock)
    workloads = WorkloadReconciler(caches, scheduling, events, config, clock)
    jobs = JobManager(client, caches, workloads, events, config, clock)
    placements = TopologyReconciler(caches, fleet, workloads, scheduling.demands, events, clock)
    multikueue = MultiKueue(client, caches, workloads, events, config, clock)
    multikueue.stopped.connect(jobs.revisit)
    jobs.elsewhere.has_stopped = multikueue.has_stopped
    if meters is not None:
        recorder = Recorder(meters, caches, scheduling, config, clock)
        jobs.ungating.ungated.connect(recorder.ungated)
        placements.ungated.connect(recorder.ungated)
        multikueue.dispatched.connect(recorder.dispatched)
        multikueue.admitted.connect(recorder.admitted_remotely)

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(devices.run())
        tasks.create_task(fleet.run())
        await devices.synced()
        await scheduling.load()
        on_loaded(scheduling)
        for work in (
            QueueStatusReconciler(caches, scheduling, clock).run(),
            scheduling.run(),
            workloads.run(),
            jobs.run(),
            placements.run(),
            guard_referenced(caches, clock),
            spread_priorities(caches, clock),
            provision(client, caches, events, clock),
            multikueue.run(),
            events.run(),
        ):
            tasks.create_task(work)
