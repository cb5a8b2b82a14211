"""Reads the gauges off the scheduler and the caches, pausing often enough that webhooks do not notice."""

import asyncio
import math
from collections import Counter, defaultdict

from pykueue.api import conditions, metrics, quantity, selectors, state
from pykueue.api.budgets import HOUR
from pykueue.api.config.settings import Metrics
from pykueue.api.metrics import Metric
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches
from pykueue.controller.loop import SchedulerLoop
from pykueue.controller.metrics.labels import CustomLabels, Values
from pykueue.controller.metrics.meters import Readings
from pykueue.scheduler import UNLIMITED, BudgetAccount, ClusterQueueState, FlavorResource, QuotaNode

WORKLOADS_PER_TURN = 1000
_OF_BUDGET = metrics.BUDGET_HOURS, metrics.BUDGET_SPENT, metrics.BUDGET_PROMISED
_STATUSES = {True: "active", False: "inadmissible"}


def is_measured(queue: LocalQueue, config: Metrics) -> bool:
    wanted = config.local_queue_metrics
    selector = wanted.local_queue_selector
    return wanted.enable and (selector is None or selectors.matches(selector, queue.metadata.labels))


class Gauges:
    """The gauges of one scrape. It owns the readings until they are returned."""

    def __init__(self, caches: Caches, loop: SchedulerLoop, config: Metrics, custom: CustomLabels) -> None:
        self._caches, self._loop, self._config, self._custom = caches, loop, config, custom
        self._scheduler = loop.scheduler
        self._readings: Readings = defaultdict(lambda: defaultdict(float))
        self._locals = {
            queue.metadata.key: queue for queue in caches.local_queues.values() if is_measured(queue, config)
        }

    async def read(self) -> Readings:
        async with self._loop.between_cycles:
            cohorts: dict[str, QuotaNode] = {}
            for declared in list(self._caches.cluster_queues.values()):
                if queue := self._scheduler.cluster_queue(declared.metadata.name):
                    self._cluster_queue(queue, declared)
                    cohorts |= {node.name: node for node in queue.path() if node is not queue}
                    await asyncio.sleep(0)
            for each in self._caches.cohorts.values():
                if cohort := self._scheduler.cohort(each.metadata.name):
                    cohorts |= {node.name: node for node in cohort.path()}
            for cohort in cohorts.values():
                self._cohort(cohort)
            for budget in self._caches.budgets.values():
                if account := self._scheduler.budgets.account(budget.metadata.name):
                    self._budget(account)
        for local in self._locals.values():
            self._local_queue(local)
            await asyncio.sleep(0)
        for number, workload in enumerate(self._caches.workloads.outlines()):
            self._workload(workload)
            if not number % WORKLOADS_PER_TURN:
                await asyncio.sleep(0)
        return self._readings

    def _add(self, metric: Metric, *labels: str, value: float = 1.0, workload: Values = ()) -> None:
        self._readings[metric][labels + self._custom.values(metric, labels, workload)] += value

    def _add_amount(self, metric: Metric, *labels: str, pair: FlavorResource, amount: int) -> None:
        self._add(metric, *labels, *pair, value=_in_base_units(pair.resource, amount))

    def _add_locally(
        self, metric: Metric | None, key: str, *labels: str, value: float = 1.0, workload: Values = ()
    ) -> None:
        if metric and (local := self._locals.get(key)):
            self._add(metric, local.metadata.name, local.metadata.namespace, *labels, value=value, workload=workload)

    def _budget(self, account: BudgetAccount) -> None:
        figures = account.limit, account.spent, max(0.0, account.promised)
        for metric, seconds in zip(_OF_BUDGET, figures, strict=True):
            self._add(metric, account.name, account.spec.resource, value=seconds / HOUR)

    def _cluster_queue(self, queue: ClusterQueueState, declared: ClusterQueue) -> None:
        name, counts = queue.name, queue.counts
        status = "terminating" if declared.metadata.deleting else "active" if queue.active else "pending"
        for each in ("pending", "active", "terminating"):
            self._add(metrics.STATUS, name, each, value=each == ("pending" if self._scheduler.fault(name) else status))
        self._add(metrics.INFO, name, *_ancestry(queue))
        self._add(metrics.RESERVING, name, value=counts.reserving)
        self._admitted(queue)
        self._add(metrics.FINISHED, name, value=0)
        self._add(metrics.PREEMPTION_SKIPS, name, value=queue.skipped_preemption)
        for result, count in queue.recomputations.items():
            self._add(metrics.RECOMPUTATIONS, name, result, value=count)
        self._pending(queue)
        for cohort in list(queue.path())[1:]:
            self._add(metrics.COHORT_ADMITTED, cohort.name, value=counts.admitted)
            for pair, limits in queue.quotas.items():
                self._add_amount(metrics.COHORT_QUOTA, cohort.name, pair=pair, amount=limits.nominal)
                self._add_amount(metrics.COHORT_RESERVED, cohort.name, pair=pair, amount=counts.reserved_usage[pair])
        if self._config.enable_cluster_queue_resources:
            self._resources(queue)

    def _admitted(self, queue: ClusterQueueState) -> None:
        split = self._custom.by_workload
        self._add(metrics.ADMITTED, queue.name, value=0 if split else queue.counts.admitted)
        for running in queue.running.values() if split else ():
            if running.admitted:
                custom = self._custom.of("Workload", running.key)
                self._add(metrics.ADMITTED, queue.name, workload=custom)
                self._add_locally(metrics.ADMITTED.twin, running.local_queue, workload=custom)

    def _pending(self, queue: ClusterQueueState) -> None:
        line = queue.pending
        waiting = Counter(
            (
                entry.workload.local_queue,
                entry.workload.shape,
                queue.active and line.is_ready(entry),
                self._custom.of("Workload", key),
            )
            for key, entry in line.entries.items()
        )
        for ready, status in _STATUSES.items():
            shapes = {shape for _, shape, is_ready, _ in waiting if is_ready == ready}
            self._add(metrics.PENDING_SHAPES, queue.name, status, value=len(shapes))
            self._add(metrics.PENDING, queue.name, status, value=0)
        for (local_queue, shape, ready, custom), count in waiting.items():
            self._add(metrics.PENDING, queue.name, _STATUSES[ready], value=count, workload=custom)
            self._add_locally(metrics.PENDING.twin, local_queue, _STATUSES[ready], value=count)
            for pod_set in shape.pod_sets if self._config.enable_cluster_queue_resources else ():
                for resource, amount in pod_set.amounts(pod_set.count).items():
                    wanted = _in_base_units(resource, amount * count)
                    self._add(metrics.PENDING_RESOURCES, queue.name, resource, value=wanted)

    def _resources(self, queue: ClusterQueueState) -> None:
        for pair, limits in queue.quotas.items():
            amounts = {
                metrics.NOMINAL_QUOTA: limits.nominal,
                metrics.BORROWING_LIMIT: limits.borrowing,
                metrics.LENDING_LIMIT: limits.lending,
                metrics.RESERVED_RESOURCES: queue.counts.reserved_usage[pair],
                metrics.USED_RESOURCES: queue.counts.admitted_usage[pair],
            }
            for metric, amount in amounts.items():
                self._add_amount(metric, queue.parent_name, queue.name, pair=pair, amount=amount)
            self._add(metrics.PENDING_RESOURCES, queue.name, pair.resource, value=0)
        if self._scheduler.policy.fair_strategies:
            self._add(metrics.SHARE, queue.name, queue.parent_name, value=_share(queue))

    def _cohort(self, cohort: QuotaNode) -> None:
        self._add(metrics.COHORT_INFO, cohort.name, *_ancestry(cohort))
        self._add(metrics.COHORT_ADMITTED, cohort.name, value=0)
        for ancestor in cohort.path():
            for pair, limits in cohort.quotas.items():
                self._add_amount(metrics.COHORT_QUOTA, ancestor.name, pair=pair, amount=limits.nominal)
        if self._scheduler.policy.fair_strategies:
            self._add(metrics.COHORT_SHARE, cohort.name, value=_share(cohort))

    def _local_queue(self, local: LocalQueue) -> None:
        key, target = local.metadata.key, local.spec.cluster_queue
        active = conditions.find(local.status.conditions, "Active")
        for each in ("True", "False", "Unknown"):
            self._add_locally(metrics.LOCAL_STATUS, key, each, value=each == (active.status if active else "Unknown"))
        for status in _STATUSES.values():
            self._add_locally(metrics.PENDING.twin, key, status, value=0)
        counts = self._scheduler.counts(target, key)
        self._add_locally(metrics.RESERVING.twin, key, value=counts.reserving)
        self._add_locally(metrics.ADMITTED.twin, key, value=0 if self._custom.by_workload else counts.admitted)
        self._add_locally(metrics.FINISHED.twin, key, value=0)
        for metric, usage in (
            (metrics.LOCAL_RESERVED, counts.reserved_usage),
            (metrics.LOCAL_USED, counts.admitted_usage),
        ):
            for flavor in local.status.flavors_reservation:
                for pair in (FlavorResource(flavor.name, resource.name) for resource in flavor.resources):
                    self._add_locally(metric, key, *pair, value=_in_base_units(pair.resource, usage[pair]))
        if key in self._scheduler.fair_usage.records:
            self._add_locally(metrics.LOCAL_HISTORY, key, target, value=self._scheduler.fair_usage.usage(key))

    def _workload(self, workload: Workload) -> None:
        key, name = state.local_queue_key(workload), self._loop.queues.cluster_queue_name(workload)
        if self._caches.cluster_queues.get(name) is None:
            return
        if state.is_finished(workload):
            self._add(metrics.FINISHED, name)
            self._add_locally(metrics.FINISHED.twin, key)
        elif not (state.is_admitted(workload) or workload.metadata.deleting):
            refusal = state.fails(workload, state.ADMITTED)
            cause = "" if state.is_reserved(workload) else state.waiting_reason(workload) or "PendingEvaluation"
            why = refusal.reason if refusal else "NoReservation", cause
            self._add(metrics.UNADMITTED, name, *why)
            self._add_locally(metrics.LOCAL_UNADMITTED, key, name, *why)


def _ancestry(node: QuotaNode) -> tuple[str, str]:
    *_, root = node.path()
    return node.parent_name, "" if isinstance(root, ClusterQueueState) else root.name


def _share(node: QuotaNode) -> float:
    share = node.weighted_share()
    return math.nan if share == quantity.MAX_AMOUNT else share


def _in_base_units(resource: str, amount: int) -> float:
    return math.inf if amount >= UNLIMITED else amount / 1000 if resource == "cpu" else float(amount)
