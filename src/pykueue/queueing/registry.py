"""The queues as the scheduler has been told of them."""

from __future__ import annotations

from dataclasses import dataclass

from pykueue.api import selectors, state
from pykueue.api.queues import ClusterQueueSpec, LocalQueue
from pykueue.api.workload import Workload
from pykueue.queueing.queue_health import Objects, Problem, problem_of
from pykueue.scheduler import Scheduler


@dataclass(frozen=True, slots=True)
class QueueState:
    spec: ClusterQueueSpec
    deleting: bool
    problem: Problem | None


class QueueRegistry:
    """The spec and health of each ClusterQueue. It keeps the scheduler told of both, and finds a Workload's queues."""

    def __init__(self, caches: Objects, scheduler: Scheduler) -> None:
        self._caches, self._scheduler = caches, scheduler
        self.cluster_queues: dict[str, QueueState] = {}
        self._faults: dict[str, str] = {}

    def refresh(self, name: str) -> bool:
        """Bring one ClusterQueue up to date from the caches. Returns whether it changed."""
        old, queue = self.cluster_queues.get(name), self._caches.cluster_queues.get(name)
        if queue is None:
            self.cluster_queues.pop(name, None)
            self._scheduler.set_cluster_queue(name, None)
            return old is not None
        deleting = queue.metadata.deleting
        spec = old.spec if old and old.deleting and deleting else queue.spec
        new = self.cluster_queues[name] = QueueState(spec, deleting, problem_of(spec, self._caches, deleting=deleting))
        if new != old:
            self._scheduler.set_cluster_queue(name, spec, active=new.problem is None)
        return new != old

    def refresh_faults(self) -> list[str]:
        """Find the ClusterQueues in a broken cohort tree. Returns those for which the answer changed."""
        queues = (self._scheduler.cluster_queue(name) for name in self.cluster_queues)
        old, self._faults = (
            self._faults,
            {queue.name: queue.tree.fault for queue in queues if queue and queue.tree.fault},
        )
        return [name for name in old | self._faults if old.get(name) != self._faults.get(name)]

    def problem(self, name: str) -> Problem | None:
        """Why this ClusterQueue, which must exist, admits nothing."""
        fault = self._faults.get(name)
        return self.cluster_queues[name].problem or (Problem("Unknown", fault) if fault else None)

    def controller_of(self, check: str) -> str:
        found = self._caches.checks.get(check)
        return found.spec.controller_name if found else ""

    def local_queue(self, workload: Workload) -> LocalQueue | None:
        return self._caches.local_queues.get(state.local_queue_key(workload))

    def has_local_policy(self, workload: Workload) -> bool:
        return state.local_queue_key(workload) in self._scheduler.hierarchy.policies.local

    def cluster_queue_name(self, workload: Workload) -> str:
        """The ClusterQueue in which a Workload holds quota, or else would queue."""
        if workload.status.admission is not None:
            return workload.status.admission.cluster_queue
        local = self.local_queue(workload)
        return local.spec.cluster_queue if local else ""

    def is_open_to(self, cluster_queue: str, namespace: str) -> bool:
        queue, labelled = self.cluster_queues.get(cluster_queue), self._caches.namespaces.get(namespace)
        if queue is None or labelled is None:
            return False
        return selectors.matches(queue.spec.namespace_selector, labelled.metadata.labels)
