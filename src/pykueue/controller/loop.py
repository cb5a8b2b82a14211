"""The task that runs the scheduler."""

import asyncio
import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Literal

from pykueue.api import quantity, state
from pykueue.api.budgets import Budget
from pykueue.api.clock import Clock
from pykueue.api.config import Configuration
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.policies import ClusterQueuePolicy, LocalQueuePolicy, PerUser
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.api.reservations import Reservation
from pykueue.api.workload import Workload
from pykueue.controller.assumed import AssumedDecisions
from pykueue.controller.caches import Caches, T, follow
from pykueue.controller.node_cache import NodeCache
from pykueue.controller.request_cache import DeviceCache, RequestCache
from pykueue.controller.set_aside import LEFT_OUT, REDUCED, SetAside
from pykueue.controller.signals import Signal
from pykueue.controller.spending import Spending
from pykueue.controller.submissions import Submissions
from pykueue.jobs.templates import dig
from pykueue.kube import Store
from pykueue.queueing.budget_status import last_reading
from pykueue.queueing.convert import converter_of, policy_of
from pykueue.queueing.registry import MULTIKUEUE_CONTROLLER, PROVISIONING_CONTROLLER, QueueRegistry
from pykueue.scheduler import CycleError, Decision, Displace, PlacementDelay, Preempt, Scheduler, Wait, weight_of

SLICE = 0.005
"""Seconds of work after which other tasks get a turn."""
ROUND = 0.05
"""Seconds of cycles after which newer changes are taken in."""
SHORTEST_REST, LONGEST_REST = 0.1, 30.0
"""Seconds without cycles after a failure. The rest doubles while failures recur that no object accounts for."""
_DELAYS = {PROVISIONING_CONTROLLER: PlacementDelay.PROVISIONING, MULTIKUEUE_CONTROLLER: PlacementDelay.DISPATCH}

_Update = Callable[[str], None]
"""Tells the scheduler of the object with this key."""


class SchedulerLoop:
    """Owns the scheduler: tells it what changed, runs its cycles, and hands its decisions to `AssumedDecisions`.

    Watch handlers only note what changed. One task does all the rest, so it can pause in the middle of a long cycle,
    for webhooks and the Lease, without the world shifting under the scheduler. If the scheduler raises an exception,
    the object concerned is set aside, and the scheduler is emptied and filled again before any other task runs.
    """

    def __init__(
        self, caches: Caches, devices: DeviceCache, nodes: NodeCache, config: Configuration, clock: Clock
    ) -> None:
        self._caches, self._nodes, self._clock = caches, nodes, clock
        self.converter = converter = converter_of(config)
        self.scheduler = Scheduler(policy_of(config))
        self.queues = QueueRegistry(caches, self.scheduler)
        self.requests = RequestCache(caches, converter, devices, nodes, self.touch)
        self.set_aside = SetAside(caches)
        self.set_aside.changed.connect(self._set_aside_changed)
        self.assumed = AssumedDecisions(
            caches.workloads, self.scheduler, converter, self.queues, self.requests, self.set_aside, clock
        )
        self.between_cycles = asyncio.Lock()
        """The lock for reading the scheduler's accounts, which carry bookings during a cycle."""
        self.status_due = Signal[str, bool]()
        """The key of a Workload whose status may have to change, and whether that is urgent."""
        self.usage_changed = Signal[str, str]()
        """The name of a ClusterQueue and the key of a LocalQueue."""
        self.queue_changed = Signal[str]()
        """The name of a ClusterQueue whose spec or health has changed."""
        self.trees_changed = Signal[()]()
        """An edit or the clock may have changed quotas or Reservations."""
        self.cycle_ended = Signal[Sequence[Decision], float]()
        """A cycle's decisions, and when it started."""
        self.budget_counted = Signal[str]()
        """The name of a Budget whose account has been brought up to date."""
        self.spending: Spending | None = None
        """The usage records, which only the leader has. Without them, a Budget's own status tells what is spent."""
        self._submissions = Submissions(caches, clock, partial(self._edit, self._set_awaited))
        self._successors = caches.workloads.index(lambda workload: filter(None, [state.replaced_key(workload)]))
        self._stores: dict[_Update, Store[Any]] = {
            self._set_flavor: caches.flavors,
            self._set_check: caches.checks,
            self._set_cohort: caches.cohorts,
            self._set_cluster_queue: caches.cluster_queues,
            self._set_policy: caches.cluster_policies,
            self._set_reservation: caches.reservations,
            self._set_local_queue: caches.local_queues,
            self._set_local_policy: caches.local_policies,
            self._set_awaited: caches.local_queues,
            self._set_budget: caches.budgets,
        }
        self._edits: dict[tuple[_Update, str], None] = {}
        self._touched: dict[str, bool] = {}
        self._uncounted: dict[str, None] = {}
        self._stirred = asyncio.Event()
        self._pause_at = self._sample_at = self._calendar_due = self._resume_at = self._rebuilt_at = -math.inf
        self._rest, self._intact = SHORTEST_REST, True
        self._lacks_past_runs = False

    def touch(self, key: str, *, reconcile: bool = True) -> None:
        """Have the scheduler, and then the reconciler, look at this Workload."""
        self._touched[key] = reconcile or self._touched.get(key, False)
        self._stirred.set()

    def recount(self, budget: str) -> None:
        """Have the scheduler told what a Budget has spent."""
        self._uncounted[budget] = None
        self._stirred.set()

    async def load(self) -> None:
        """Take in the whole cluster. Nothing is decided before this is complete."""
        caches = self._caches
        self._nodes.changed.connect(self._stirred.set)
        await self._nodes.synced()
        follow(caches.flavors, lambda flavor: self._edit(self._set_flavor, flavor.metadata.name), _spec)
        follow(caches.cohorts, lambda cohort: self._edit(self._set_cohort, cohort.metadata.name), lambda c: c.spec)
        follow(caches.cluster_queues, lambda queue: self._recheck([queue]), lambda q: (q.spec, q.metadata.deleting))
        follow(caches.checks, lambda check: self._edit(self._set_check, check.metadata.name))
        follow(caches.topologies, lambda _: self._recheck(caches.cluster_queues.values()), lambda _: None)
        follow(caches.local_queues, lambda queue: self._edit(self._set_local_queue, queue.metadata.key), _spec)
        follow(caches.local_policies, lambda policy: self._edit(self._set_local_policy, policy.metadata.key), _spec)
        follow(caches.cluster_policies, lambda policy: self._edit(self._set_policy, policy.metadata.name), _with_nodes)
        follow(caches.reservations, lambda each: self._edit(self._set_reservation, each.metadata.name), _with_age)
        follow(caches.budgets, lambda each: self._edit(self._set_budget, each.metadata.name), self._budget_facet)
        self._submissions.follow()
        follow(caches.namespaces, lambda ns: self._revisit_namespace(ns.metadata.name), lambda n: n.metadata.labels)
        follow(caches.limit_ranges, lambda each: self._revisit_namespace(each.metadata.namespace), lambda r: r.spec)
        follow(caches.runtime_classes, lambda each: self._revisit_runtime(each.metadata.name))
        follow(caches.workloads, self._workload_changed, outlines=True)
        for store in self._stores.values():
            follow(store, partial(self._retry_if_edited, store))
        self._touched = await self.take_in() | self._touched

    async def run(self) -> None:
        while True:
            self._stirred.clear()
            self._pause_at = self._clock() + SLICE
            self._run_timers()
            taken_in = await self.take_in()
            idle = await self._decide(until=self._clock() + ROUND)
            # Only now, so that a new Workload's first write already carries its decision.
            for key, reconcile in taken_in.items():
                if reconcile:
                    self.status_due.emit(key, False)
            if idle:
                await self._sleep()

    def _workload_changed(self, workload: Workload) -> None:
        self.touch(workload.metadata.key)
        for successor in self._successors.keys(workload.metadata.key):
            self.touch(successor)
            if admission := workload.status.admission:  # a slice that was replaced has left the scheduler unannounced
                self.usage_changed.emit(admission.cluster_queue, state.local_queue_key(workload))

    async def _sleep(self) -> None:
        timers = self._sample_at, self._calendar_due, self._submissions.next_expiry, *self.assumed.paused_until.values()
        until = min(self._resume_at if self._resume_at > -math.inf else self.scheduler.next_wake, *timers)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None if until == math.inf else max(until - self._clock(), SLICE)):
                await self._stirred.wait()

    async def _pause(self) -> None:
        await asyncio.sleep(0)
        self._pause_at = self._clock() + SLICE

    async def _decide(self, until: float) -> bool:
        """Run cycles. Returns whether none is left."""
        while (started := self._clock()) <= until:
            if started < self._resume_at or not self._intact:
                return True
            self._resume_at = -math.inf
            try:
                if not await self._cycle(started):
                    return True
            except CycleError as error:
                self._recover(self._caches.workloads, error.key, error.__cause__ or error)
            except Exception as error:
                self._recover(self._caches.workloads, "", error)
        await self._pause()
        return False

    async def _cycle(self, started: float) -> bool:
        """Run one cycle. Returns whether one was due."""
        decisions = None
        async with self.between_cycles:
            for decisions in self.scheduler.cycle(self._clock()):
                if not decisions and self._clock() > self._pause_at:
                    await self._pause()
        if decisions is None:
            return False
        self.cycle_ended.emit(decisions, started)
        for decision in decisions:
            self.assumed.take(decision)
            if isinstance(decision, Preempt | Displace):
                self.touch(decision.key)  # a victim whose admission is not written yet needs no eviction
            self.status_due.emit(decision.key, not isinstance(decision, Wait))
        return True

    async def take_in(self) -> dict[str, bool]:
        """Tell the scheduler what has changed. Returns the Workloads that were concerned."""
        workloads = self._caches.workloads
        if not self._intact and self._clock() >= self._resume_at:
            self._rebuild(explained=True)
        self._attempt(workloads, "", partial(self._nodes.tell, self.scheduler))
        self._attempt(workloads, "", partial(self.scheduler.advance, now := self._clock()))
        if self._edits or now >= self._calendar_due:
            while self._edits:
                update, key = edit = next(iter(self._edits))
                del self._edits[edit]
                self._attempt(self._stores[update], key, partial(self._update, update, key))
            self._attempt(workloads, "", self._trees_changed)
        touched, self._touched = self._touched, {}
        for key in touched:
            before = self.scheduler.get(key)
            self.set_aside.lift_if_edited(workloads, key)
            for _ in range(LEFT_OUT + 1):  # at once, so that no cycle finds the quota of a Workload uncharged
                if self._attempt(workloads, key, partial(self.assumed.feed, key, workloads.get(key))):
                    break
            for record in (before, self.scheduler.get(key)):
                if record is not None:
                    self.usage_changed.emit(record.cluster_queue, record.local_queue)
            if self._clock() > self._pause_at:
                await self._pause()
        self._attempt(workloads, "", self.scheduler.rebuild)  # a follower reads the trees, but runs no cycle
        self._calendar_due = self.scheduler.hierarchy.next_change if self._intact else math.inf
        if self._uncounted:
            self._attempt(workloads, "", self._count_budgets)
        return touched

    def _run_timers(self) -> None:
        now, decay = self._clock(), self.scheduler.policy.usage_decay
        self._submissions.expire(now)
        for key in [key for key, until in self.assumed.paused_until.items() if until <= now]:
            del self.assumed.paused_until[key]
            self.touch(key)
        if now >= self._sample_at:
            for key in list(self.scheduler.fair_usage.records) if self._sample_at > -math.inf else ():
                if (queue := self._caches.local_queues.get(key)) and queue.spec.stop_policy == "None":
                    sample = partial(self.scheduler.sample, queue.spec.cluster_queue, key, now)
                    self._attempt(self._caches.local_queues, key, sample)
                    self.usage_changed.emit(queue.spec.cluster_queue, key)
            self._sample_at = now + decay.interval if decay else math.inf

    # Recovering from an exception

    def _attempt(self, store: Store[Any], key: str, step: Callable[[], None]) -> bool:
        """Take a step on behalf of one object, or of none with an empty key. Returns False if it raised."""
        try:
            if self._intact:  # or else the next rebuild makes up for it
                step()
        except Exception as error:
            self._recover(store, key, error)
            return False
        return True

    def _recover(self, store: Store[Any], key: str, error: BaseException) -> None:
        explained, obj = self.set_aside.add(store, key, error), store.get(key)
        # A waiting Workload's quantities are read before the scheduler is touched, and a tenant may send many.
        if not (isinstance(error, quantity.QuantityError) and isinstance(obj, Workload) and not state.is_charged(obj)):
            self._rebuild(explained=explained)

    def _rebuild(self, *, explained: bool) -> None:
        """Fill an empty scheduler, setting aside whatever else it fails on. If that cannot be done, no cycle runs.

        `explained` says that the failure should not recur, so that the rest before the next cycle can be short.
        """
        self._intact = stepwise = False
        while not self._intact:
            try:
                for store, key, step in self._rebuilding_steps(stepwise=stepwise):  # noqa: B007 (they name the culprit)
                    step()
                self._intact = True
            except Exception as error:
                if self.set_aside.add(store, key, error):
                    explained = True
                elif stepwise:
                    break
                else:
                    stepwise = True
        now = self._clock()
        recurs = now < self._rebuilt_at + 2 * LONGEST_REST and not (explained and self._intact)
        self._rest = min(2 * self._rest, LONGEST_REST) if recurs else SHORTEST_REST
        self._rebuilt_at, self._resume_at = now, now + self._rest

    def _rebuilding_steps(self, *, stepwise: bool) -> Iterator[tuple[Store[Any], str, Callable[[], None]]]:
        """Each step with its object. `stepwise` builds the cohort trees after each, to find which breaks them."""
        workloads = self._caches.workloads
        yield workloads, "", self.scheduler.reset
        yield workloads, "", partial(self._nodes.tell_all, self.scheduler)
        for update, store in self._stores.items():
            for key in [obj.metadata.key for obj in store.values()]:
                yield store, key, partial(self._update, update, key)
                if stepwise:
                    yield store, key, self._trees_changed
        yield workloads, "", self._trees_changed
        for key in self.assumed.keys_held():
            self.touch(key)
            yield workloads, key, partial(self.assumed.restore, key)
        yield workloads, "", self._count_budgets

    def _retry_if_edited(self, store: Store[Any], obj: Any) -> None:
        self.set_aside.lift_if_edited(store, obj.metadata.key)
        if self.set_aside and store is self._caches.cohorts:  # its queues may have joined or left a halted tree
            self._recheck(self._caches.cluster_queues.values())

    def _set_aside_changed(self, store: Store[Any], key: str) -> None:
        if store is self._caches.workloads:
            self.touch(key)
        else:
            for update in (update for update, source in self._stores.items() if source is store):
                self._edit(update, key)
            self._revisit(self._caches.workloads_by_queue.keys(key))
        self._recheck(self._caches.cluster_queues.values())

    # Updating the scheduler

    def _edit(self, update: _Update, key: str) -> None:
        self._edits[update, key] = None
        self._stirred.set()

    def _recheck(self, queues: Iterable[ClusterQueue]) -> None:
        for queue in queues:
            self._edit(self._set_cluster_queue, queue.metadata.name)

    def _update(self, update: _Update, key: str) -> None:
        if self.set_aside.level(self._stores[update], key) < LEFT_OUT:
            update(key)

    def _usable(self, store: Store[T], key: str) -> T | None:
        return None if self.set_aside.level(store, key) else store.get(key)

    def _set_flavor(self, name: str) -> None:
        flavor = self._usable(self._caches.flavors, name)
        self.scheduler.set_flavor(name, flavor.spec if flavor else None)
        self._recheck(self._caches.cluster_queues_by_flavor[name])

    def _set_check(self, name: str) -> None:
        check = self._usable(self._caches.checks, name)
        self.scheduler.set_check(name, _DELAYS.get(check.spec.controller_name) if check else None)
        self._recheck(self._caches.cluster_queues_by_check[name])

    def _set_cohort(self, name: str) -> None:
        cohort = self._usable(self._caches.cohorts, name)
        self.scheduler.set_cohort(name, cohort.spec if cohort else None)

    def _set_cluster_queue(self, name: str) -> None:
        failure, level = self.set_aside.of_cluster_queue(name), self.set_aside.level(self._caches.cluster_queues, name)
        if self.queues.refresh(name, failure, without_quota=level == REDUCED, force=not self._intact):
            self._revisit_cluster_queue(name)

    def _set_local_queue(self, key: str) -> None:
        queue, history = self._usable(self._caches.local_queues, key), self.scheduler.fair_usage
        self._revisit(self._caches.workloads_by_queue.keys(key))
        if queue is None:
            history.forget(key)
        elif self.scheduler.policy.usage_decay:
            stored = queue.status.fair_sharing and queue.status.fair_sharing.admission_fair_sharing_status
            consumed = {name: quantity.parse(n) for name, n in stored.consumed_resources.items()} if stored else {}
            history.track(key, weight_of(queue.spec.fair_sharing), consumed, self._clock())
            self.usage_changed.emit(queue.spec.cluster_queue, key)

    def _set_policy(self, name: str) -> None:
        policy = self._usable(self._caches.cluster_policies, name)
        self.scheduler.set_cluster_queue_policy(
            name, policy.spec if policy else None, policy.status.nodes if policy else ()
        )
        self._recall_users("ClusterQueue", name, policy.spec.per_user if policy else PerUser())
        self._lacks_past_runs |= bool(policy and policy.spec.prediction)

    def _recall_past_runs(self) -> None:
        """Tell the scheduler of all that have ended, before it predicts the run times of those that wait."""
        for workload in self._caches.workloads.outlines() if self._lacks_past_runs else ():
            self.assumed.note_run(workload)
        self._lacks_past_runs = False

    def _set_reservation(self, name: str) -> None:
        if (reservation := self._usable(self._caches.reservations, name)) is None:
            self.scheduler.set_reservation(name, None)
        else:
            self.scheduler.set_reservation(name, reservation.spec, reservation.created)

    def _set_local_policy(self, key: str) -> None:
        policy = self._usable(self._caches.local_policies, key)
        self._recall_users("LocalQueue", key, policy.spec.per_user if policy else PerUser())
        self.scheduler.set_local_queue_policy(key, policy.spec if policy else None)
        self._revisit(self._caches.workloads_by_queue.keys(key))

    def _budget_facet(self, budget: Budget) -> object:
        return budget.spec, None if self.spending else budget.status

    def _set_budget(self, name: str) -> None:
        budget = self._usable(self._caches.budgets, name)
        self.scheduler.set_budget(name, budget.spec if budget else None, self._clock())
        self.recount(name)

    def _count_budgets(self) -> None:
        """Tell the scheduler what each Budget has spent. It must know the queues and the Workloads by then."""
        names, self._uncounted = self._uncounted, {}
        for name in names:
            budget, account = self._caches.budgets.get(name), self.scheduler.budgets.account(name)
            if budget and account:
                recorded = self.spending.spent(account.spec) if self.spending else None
                seconds, as_of = recorded or last_reading(budget) or (account.spent, account.at)
                self.scheduler.set_spent(name, seconds, as_of, self._clock())
            self.budget_counted.emit(name)

    def _recall_users(self, kind: Literal["LocalQueue", "ClusterQueue"], name: str, per_user: PerUser) -> None:
        """Start a queue's order among users from the usage records."""
        if self.spending and (usage := self.scheduler.new_user_usage(kind, name, per_user)):
            usage.recall(self.spending.of_users(kind, name, usage.half_life) or {}, self._clock())

    def _set_awaited(self, key: str) -> None:
        self.scheduler.set_awaited(key, self._submissions.earliest(key))

    def _trees_changed(self) -> None:
        self._recall_past_runs()
        for name in self.queues.refresh_faults():
            self._revisit_cluster_queue(name)
        if self.scheduler.policy.fair_strategies:  # shares depend on what the rest of the tree can lend
            for name in self.queues.cluster_queues:
                self.usage_changed.emit(name, "")
        for name in self.scheduler.hierarchy.overrides:  # what it borrows depends on the quota in force
            self.usage_changed.emit(name, "")
        self.trees_changed.emit()

    def _revisit_cluster_queue(self, name: str) -> None:
        self.queue_changed.emit(name)
        self._revisit(self._caches.workloads_by_queue.keys(name))
        for local in self._caches.local_queues_by_cluster_queue[name]:
            self._revisit(self._caches.workloads_by_queue.keys(local.metadata.key))

    def _revisit_namespace(self, name: str) -> None:
        for local in self._caches.local_queues_by_namespace[name]:
            self._revisit(self._caches.workloads_by_queue.keys(local.metadata.key))

    def _revisit_runtime(self, name: str) -> None:
        self._revisit(
            workload.metadata.key
            for workload in self._caches.workloads.values()
            if any(dig(pod_set.template, "spec", "runtimeClassName") == name for pod_set in workload.spec.pod_sets)
        )

    def _revisit(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.requests.forget(key)
            self.touch(key)


def _with_nodes(policy: ClusterQueuePolicy) -> object:
    return policy.spec, policy.status.nodes


def _with_age(reservation: Reservation) -> object:
    return reservation.spec, reservation.created


def _spec(obj: ResourceFlavor | LocalQueue | LocalQueuePolicy) -> object:
    return obj.spec
