"""The status of Reservations, and the quota in force in the status of each ClusterQueuePolicy.

The totals of the nodes reach the scheduler through that status. So only the leader watches nodes for them, and every
replica, the command line and a restarted controller work with the same figures.
"""

import asyncio
import contextlib
import math
from collections.abc import Mapping

import msgspec

from pykueue.api.clock import Clock
from pykueue.api.policies import ClusterQueuePolicy, QuotaInForce
from pykueue.api.quantity import format_clamped
from pykueue.api.reservations import Reservation, ReservationStatus
from pykueue.api.resources import NODE
from pykueue.controller.caches import Caches, follow
from pykueue.controller.loop import SchedulerLoop
from pykueue.controller.workqueue import WorkQueue
from pykueue.kube import Client, Store, merge_patch
from pykueue.queueing import reservations
from pykueue.queueing.node_quota import follows_nodes, node_totals
from pykueue.queueing.nodes import Node, read_node
from pykueue.queueing.registry import FAILED
from pykueue.scheduler import UNLIMITED, Calendar, FlavorResource, ReservationProblem

QUIET = 0.3
"""Seconds for which changes gather before they are looked at."""
REST_PER_RESERVATION = 0.005
"""Seconds between two reviews. Many times what it takes to look at one."""
_STEPS_PER_PAUSE = 100


class ReservationReconciler:
    """Reviews all Reservations together, as each bears on the others. It owns the statuses yet to be written."""

    def __init__(self, caches: Caches, loop: SchedulerLoop, clock: Clock) -> None:
        self._caches, self._loop, self._clock = caches, loop, clock
        self._writes = WorkQueue("Reservation", self._write, clock, workers=2)
        self._due: dict[str, tuple[Reservation, ReservationStatus]] = {}
        self._stirred = asyncio.Event()

    async def run(self) -> None:
        self._loop.trees_changed.connect(self._stir)
        self._loop.usage_changed.connect(lambda *_: self._stir())
        follow(self._caches.reservations, lambda _: self._stirred.set())
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._writes.run())
            until = math.inf
            while True:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(None if until == math.inf else until - self._clock()):
                        await self._stirred.wait()
                await asyncio.sleep(QUIET)
                self._stirred.clear()
                until = await self._review(current := list(self._caches.reservations.values()))
                await asyncio.sleep(REST_PER_RESERVATION * len(current))

    def _stir(self) -> None:
        if self._loop.scheduler.hierarchy.reservations:
            self._stirred.set()

    async def _review(self, current: list[Reservation]) -> float:
        """Returns when an occurrence next starts or ends."""
        victims, until = await self._victims(), math.inf
        for count, reservation in enumerate(current, 1):
            async with self._loop.between_cycles:
                status = self._status(reservation, victims)
            if status is not None and status != reservation.status:
                self._due[reservation.metadata.name] = reservation, status
                self._writes.add(reservation.metadata.name)
            if status and (change := status.end if status.phase == "Active" else status.start):
                until = min(until, change.timestamp())
            if count % _STEPS_PER_PAUSE == 0:
                await asyncio.sleep(0)
        return until

    async def _victims(self) -> dict[str, list[str]]:
        victims: dict[str, list[str]] = {}
        for tree in list(self._loop.scheduler.hierarchy.dated.values()):
            async with self._loop.between_cycles:
                if not (tree.calendar and tree.is_current):
                    continue
                running = (each for queue in tree.queues for each in queue.running.values())
                steps = tree.calendar.forecast(running, self._clock(), victims)
            for count, _ in enumerate(steps, 1):
                if count % _STEPS_PER_PAUSE == 0:
                    await asyncio.sleep(0)
        return victims

    def _status(self, reservation: Reservation, victims: Mapping[str, list[str]]) -> ReservationStatus | None:
        """None until the scheduler has been told of the present spec."""
        name, spec, now, scheduler = reservation.metadata.name, reservation.spec, self._clock(), self._loop.scheduler
        rule = scheduler.hierarchy.reservations.get(name)
        if failure := self._loop.set_aside.why(self._caches.reservations, name):
            problem = ReservationProblem(FAILED, f"It holds nothing: {failure}")
            return reservations.status_of(reservation, None, problem, None, (), now)
        if scheduler.hierarchy.has_edits or (rule.spec != spec if rule else not any(spec.faults())):
            return None
        calendar: Calendar | None = scheduler.hierarchy.calendar_of(spec.from_)
        return reservations.status_of(
            reservation,
            next(rule.occurrences(now), None) if rule else None,
            reservations.problem_of(name, spec, scheduler, self._caches),
            calendar.timetable.overbooking(name, now) if calendar else None,
            victims.get(name, ()),
            now,
        )

    async def _write(self, name: str) -> None:
        seen, status = self._due.get(name, (None, None))
        if seen is not None and seen == self._caches.reservations.get(name):  # else the next review decides
            patch = merge_patch(msgspec.to_builtins(seen.status), msgspec.to_builtins(status))
            await self._caches.reservations.patch(seen, {"status": patch}, subresource="status")
        if self._due.get(name) == (seen, status):
            del self._due[name]


class QuotaReconciler:
    """Writes `status.quotas` and `status.nodes` of ClusterQueuePolicies. It owns a watch of nodes, if needed."""

    def __init__(self, client: Client, caches: Caches, loop: SchedulerLoop, clock: Clock) -> None:
        self._client, self._caches, self._loop = client, caches, loop
        self._work = WorkQueue("ClusterQueuePolicy", self._reconcile, clock, workers=2)
        self._nodes: Store[Node] | None = None
        self._stirred = asyncio.Event()

    async def run(self) -> None:
        self._loop.trees_changed.connect(self._stirred.set)
        follow(self._caches.cluster_policies, lambda _: self._stirred.set())
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._work.run())
            watch: asyncio.Task[None] | None = None
            while await self._stirred.wait():
                self._stirred.clear()
                policies = [each for each in self._caches.cluster_policies.values() if _has_quotas(each)]
                if any(follows_nodes(each.spec) for each in policies):
                    watch = watch or tasks.create_task(self._watch_nodes())
                elif watch is not None:
                    watch.cancel()
                    watch = self._nodes = None
                for policy in policies:
                    self._work.add(policy.metadata.name)
                await asyncio.sleep(QUIET if policies else 0)

    async def _watch_nodes(self) -> None:
        nodes = Store(self._client, NODE, read_node, "", "", optional=False)
        follow(nodes, lambda _: self._stirred.set(), lambda node: node.host)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(nodes.run())
            await nodes.synced.wait()
            self._nodes = nodes
            self._stirred.set()

    async def _reconcile(self, name: str) -> None:
        if (policy := self._caches.cluster_policies.get(name)) is None:
            return
        totals = policy.status.nodes
        if self._nodes is not None or not follows_nodes(policy.spec):
            hosts = [node.host for node in self._nodes.values()] if self._nodes is not None else []
            totals = node_totals(policy.spec, self._caches.flavors.values(), hosts)
        quotas = tuple(self._in_force(policy))
        if (quotas, totals) != (policy.status.quotas, policy.status.nodes):
            status = {"quotas": msgspec.to_builtins(quotas) or None, "nodes": msgspec.to_builtins(totals) or None}
            await self._caches.cluster_policies.patch(policy, {"status": status}, subresource="status")

    def _in_force(self, policy: ClusterQueuePolicy) -> list[QuotaInForce]:
        queue, found = self._loop.scheduler.cluster_queue(policy.metadata.name), []
        for pair in sorted({FlavorResource(each.flavor, each.resource) for each in policy.spec.quotas}):
            if queue is not None and (limits := queue.quotas.get(pair)):
                nominal = format_clamped(pair.resource, limits.nominal)
                others = (None if each == UNLIMITED else format_clamped(pair.resource, each) for each in limits[1:])
                found.append(QuotaInForce(*pair, nominal, *others))
        return found


def _has_quotas(policy: ClusterQueuePolicy) -> bool:
    return bool(policy.spec.quotas or policy.status.quotas or policy.status.nodes)
