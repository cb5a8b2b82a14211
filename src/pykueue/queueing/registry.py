"""The queues as the scheduler has been told of them, and what stands between a Workload and its queue."""

from __future__ import annotations

from dataclasses import dataclass

from pykueue.api import selectors, state
from pykueue.api.queues import ClusterQueueSpec, LocalQueue
from pykueue.api.workload import Workload
from pykueue.queueing.queue_health import PROVISIONING_CONTROLLER, Objects, Problem, problem_of
from pykueue.scheduler import Scheduler


@dataclass(frozen=True, slots=True)
class QueueState:
    spec: ClusterQueueSpec
    deleting: bool
    problem: Problem | None


class QueueRegistry:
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

    def is_provisioning(self, check: str) -> bool:
        found = self._caches.checks.get(check)
        return found is not None and found.spec.controller_name == PROVISIONING_CONTROLLER

    def local_queue(self, workload: Workload) -> LocalQueue | None:
        return self._caches.local_queues.get(state.local_queue_key(workload))

    def has_local_policy(self, workload: Workload) -> bool:
        return state.local_queue_key(workload) in self._scheduler.hierarchy.policies.local

    def cluster_queue_name(self, workload: Workload) -> str:
        """Where it holds quota, or else where it would queue."""
        if workload.status.admission is not None:
            return workload.status.admission.cluster_queue
        local = self.local_queue(workload)
        return local.spec.cluster_queue if local else ""

    def obstacle(self, workload: Workload) -> Problem | None:
        """What keeps a Workload from being tried at all."""
        local, name = self.local_queue(workload), workload.spec.queue_name
        if not name:
            return Problem(
                "Misconfigured", "It names no LocalQueue; set the label kueue.x-k8s.io/queue-name on its job"
            )
        if local is None:
            return Problem("Misconfigured", f"LocalQueue {name} does not exist in this namespace")
        if local.spec.stop_policy != "None":
            return Problem("Suspended", f"LocalQueue {name} is stopped: its stopPolicy is {local.spec.stop_policy}")
        target = local.spec.cluster_queue
        if target not in self.cluster_queues:
            return Problem("Misconfigured", f"ClusterQueue {target}, which LocalQueue {name} feeds, does not exist")
        if problem := self.problem(target):
            return Problem("Suspended", f"ClusterQueue {target} is inactive: {problem.message}")
        return None

    def is_open_to(self, cluster_queue: str, namespace: str) -> bool:
        queue, labelled = self.cluster_queues.get(cluster_queue), self._caches.namespaces.get(namespace)
        if queue is None or labelled is None:
            return False
        return selectors.matches(queue.spec.namespace_selector, labelled.metadata.labels)
