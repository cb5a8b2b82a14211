"""Feeds the counters and histograms from what the leader sees and decides."""

from collections.abc import Sequence
from functools import partial

from pykueue.api import keys, metrics, state
from pykueue.api.clock import Clock
from pykueue.api.config.settings import Metrics
from pykueue.api.meta import Object, Untyped
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.api.resources import POD
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches
from pykueue.controller.leader import Leader
from pykueue.controller.metrics.gauges import Gauges, is_measured
from pykueue.controller.metrics.meters import Meters, Readings
from pykueue.controller.metrics.usage import UsageCounters
from pykueue.jobs.templates import gates_of
from pykueue.queueing.milestones import Milestone, milestones
from pykueue.scheduler import Decision, Preempt, Reserve


class Recorder:
    """Listens to the leader and the caches, and records what happens in the `Meters`."""

    def __init__(self, meters: Meters, caches: Caches, leader: Leader, config: Metrics, clock: Clock) -> None:
        self._meters, self._caches, self._loop, self._config, self._clock = meters, caches, leader.loop, config, clock
        self._jobs = {(kind.resource.group, kind.resource.kind): store for kind, store in caches.jobs.items()}
        self._usage = UsageCounters(meters, leader.usage, clock)
        leader.loop.cycle_ended.connect(self._cycle_ended)
        leader.jobs.ungater.ungated.connect(self._ungated)
        leader.topology.ungated.connect(self._ungated)
        leader.multikueue.dispatched.connect(partial(meters.record, metrics.DISPATCHED))
        leader.multikueue.admitted.connect(partial(meters.record, metrics.ADMITTED_REMOTELY))
        leader.guard.exceeded.connect(partial(meters.record, metrics.EXCEEDED_QUOTA))
        caches.workloads.subscribe(self._workload_changed)
        caches.cluster_queues.subscribe(self._cluster_queue_changed)
        caches.local_queues.subscribe(self._local_queue_changed)
        caches.cohorts.subscribe(self._cohort_changed)
        if POD in caches.untyped:
            caches.untyped[POD].subscribe(self._pod_changed)

    async def read_gauges(self) -> Readings:
        self._usage.catch_up()
        return await Gauges(self._caches, self._loop, self._config, self._meters.custom).read()

    def _ungated(self, gate: str, workload: Workload) -> None:
        if (admitted := state.holds(workload, state.ADMITTED)) and (admission := workload.status.admission):
            is_group = str(keys.IS_GROUP_WORKLOAD in workload.metadata.annotations).lower()
            waited = self._clock() - admitted.last_transition_time.timestamp()
            self._meters.record(metrics.GATE_REMOVAL, gate, admission.cluster_queue, is_group, value=waited)

    def _cycle_ended(self, decisions: Sequence[Decision], started: float) -> None:
        result = "inadmissible"
        for decision in decisions:
            if isinstance(decision, Reserve):
                result = "success"
            elif isinstance(decision, Preempt) and (preemptor := self._loop.scheduler.get(decision.preemptor)):
                self._meters.record(metrics.PREEMPTED, preemptor.cluster_queue, decision.reason.value)
        self._meters.record(metrics.ATTEMPTS, result)
        self._meters.record(metrics.ATTEMPT_DURATION, result, value=self._clock() - started)

    def _workload_changed(self, old: Workload | None, new: Workload | None) -> None:
        if new is None:
            return
        if old is None:
            self._created(new)
            return
        local = self._caches.local_queues.get(state.local_queue_key(new))
        admission = new.status.admission or old.status.admission
        cluster_queue = admission.cluster_queue if admission else local and local.spec.cluster_queue
        if cluster_queue and self._caches.cluster_queues.get(cluster_queue):
            measured = local if local and is_measured(local, self._config) else None
            for milestone in milestones(old, new, self._clock()):
                self._reached(milestone, new, cluster_queue, measured)

    def _reached(self, milestone: Milestone, workload: Workload, cluster_queue: str, local: LocalQueue | None) -> None:
        metric, value, labels = milestone
        if metrics.PRIORITY_CLASS in metric.labels:
            labels += (workload.spec.priority_class_ref.name if workload.spec.priority_class_ref else "",)
        self._meters.record(metric, cluster_queue, *labels, value=value)
        if metric.twin and local:
            meta, custom = local.metadata, self._meters.custom.read("Workload", workload.metadata)
            self._meters.record(metric.twin, meta.name, meta.namespace, *labels, value=value, workload=custom)
        if metric is metrics.ADMISSIONS:
            for cohort in self._cohorts_above(cluster_queue):
                self._meters.record(metrics.COHORT_ADMISSIONS, cohort, *labels)

    def _cohorts_above(self, cluster_queue: str) -> list[str]:
        queue, names = self._caches.cluster_queues.get(cluster_queue), list[str]()
        name = queue.spec.cohort_name if queue else ""
        while name and name not in names:
            names.append(name)
            name = cohort.spec.parent_name if (cohort := self._caches.cohorts.get(name)) else ""
        return names

    def _created(self, workload: Workload) -> None:
        if (owner := workload.metadata.controller) and (jobs := self._jobs.get((owner.group, owner.kind))):
            job = jobs.get(f"{workload.metadata.namespace}/{owner.name}")
            if job and job.metadata.generation == 1 and (created := job.metadata.creation_timestamp):
                waited, local = self._clock() - created.timestamp(), state.local_queue_key(workload)
                self._meters.record(metrics.CREATION_LATENCY, owner.kind, value=waited, subject=local)

    def _pod_changed(self, old: Untyped | None, new: Untyped | None) -> None:
        if old and new and keys.ADMISSION in gates_of(old.body) and keys.ADMISSION not in gates_of(new.body):
            name = new.metadata.annotations.get(keys.WORKLOAD)
            if workload := self._caches.workloads.get(f"{new.metadata.namespace}/{name}"):
                self._ungated(keys.ADMISSION, workload)

    def _cluster_queue_changed(self, old: ClusterQueue | None, new: ClusterQueue | None) -> None:
        if old and (not new or self._relabelled("ClusterQueue", old, new)):
            self._meters.forget(cluster_queue=old.metadata.name)
            self._meters.forget(preempting_cluster_queue=old.metadata.name)

    def _local_queue_changed(self, old: LocalQueue | None, new: LocalQueue | None) -> None:
        stays = old and new and is_measured(new, self._config) and not self._relabelled("LocalQueue", old, new)
        if old and is_measured(old, self._config) and not stays:
            self._meters.forget(name=old.metadata.name, namespace=old.metadata.namespace)

    def _cohort_changed(self, old: Cohort | None, new: Cohort | None) -> None:
        if (cohort := old or new) and self._relabelled("Cohort", old, new):
            self._meters.forget(cohort=cohort.metadata.name)

    def _relabelled(self, kind: str, old: Object | None, new: Object | None) -> bool:
        before, after = (self._meters.custom.read(kind, each.metadata if each else None) for each in (old, new))
        return before != after
