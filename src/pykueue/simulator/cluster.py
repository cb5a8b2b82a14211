"""The controller's own scheduler, told of a setup, and the way from a job to the record that it takes."""

from __future__ import annotations

from collections.abc import Hashable
from datetime import datetime
from typing import NamedTuple

from pykueue.api.checks import AdmissionCheck, AdmissionCheckStatus
from pykueue.api.conditions import Condition
from pykueue.api.config.settings import NAMESPACE_NAME_LABEL
from pykueue.api.core import LimitRange, Namespace, PriorityClass
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import ObjectMeta
from pykueue.api.policies import ClusterQueuePolicy, LocalQueuePolicy
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.api.topology import Topology, TopologyRequest
from pykueue.api.validation.violation import shown
from pykueue.api.workload import PodSet, Workload, WorkloadPriorityClass, WorkloadSpec
from pykueue.queueing.convert import Requests
from pykueue.queueing.nodes import Node
from pykueue.queueing.preconditions import Preconditions
from pykueue.queueing.registry import QueueRegistry
from pykueue.queueing.settings import intake_of, policy_of
from pykueue.scheduler import Pending, Scheduler, Usage, weight_of
from pykueue.simulator.jobs import Job
from pykueue.simulator.setup import Setup

_ACTIVE = Condition(type="Active", status="True", reason="Active", message="", last_transition_time=datetime.min)
_PASSING = AdmissionCheck(status=AdmissionCheckStatus((_ACTIVE,)))


class Entrant(NamedTuple):
    """What becomes of any job with the same needs: its record if it can queue, and why if it can never start."""

    record: Pending | None
    reason: str = ""


class _Objects:
    """In place of the controller's caches. Every admission check passes, and every LocalQueue's namespace exists."""

    def __init__(self, setup: Setup) -> None:
        self.flavors, self.topologies = setup.objects(ResourceFlavor), setup.objects(Topology)
        self.cluster_queues, self.local_queues = setup.objects(ClusterQueue), setup.objects(LocalQueue)
        self.checks = dict.fromkeys(setup.objects(AdmissionCheck), _PASSING)
        self.namespaces: dict[str, Namespace] = {}
        for name in (queue.metadata.namespace for queue in self.local_queues.values()):
            labels = setup.objects(Namespace).get(name, Namespace()).metadata.labels
            self.namespaces[name] = Namespace(ObjectMeta(name, labels=labels | {NAMESPACE_NAME_LABEL: name}))


class Cluster:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._intake = setup, intake_of(setup.config)
        self.scheduler = scheduler = Scheduler(policy_of(setup.config))
        self._catalog = QueueRegistry(_Objects(setup), scheduler)
        self._entrants: dict[Hashable, Entrant] = {}
        for name, flavor in setup.objects(ResourceFlavor).items():
            scheduler.set_flavor(name, flavor.spec)
        for name, node in setup.objects(Node).items():
            scheduler.capacity.set_node(name, node.host)
        for name, topology in setup.objects(Topology).items():
            scheduler.set_topology(name, tuple(level.node_label for level in topology.spec.levels))
        for name, cohort in setup.objects(Cohort).items():
            scheduler.set_cohort(name, cohort.spec)
        for name in setup.objects(ClusterQueue):
            self._catalog.refresh(name)
        self._catalog.refresh_faults()
        for name, policy in setup.objects(ClusterQueuePolicy).items():
            scheduler.set_cluster_queue_policy(name, policy.spec)
        for key, local_policy in setup.objects(LocalQueuePolicy).items():
            scheduler.set_local_queue_policy(key, local_policy.spec)
        for key, queue in setup.objects(LocalQueue).items() if scheduler.policy.usage_decay else ():
            scheduler.fair_usage.track(key, weight_of(queue.spec.fair_sharing), {}, 0.0)

    def sample_usage(self, now: float) -> None:
        for key, queue in self._setup.objects(LocalQueue).items():
            self.scheduler.sample(queue.spec.cluster_queue, key, now)

    def quota_of(self, cluster_queue: str) -> Usage:
        """Its nominal quota. Where it owns nothing, what it could borrow."""
        queue = self.scheduler.cluster_queue(cluster_queue)
        return (
            {pair: queue.account(pair).nominal or queue.account(pair).max_available for pair in queue.limits}
            if queue
            else {}
        )

    def convert(self, job: Job, local_queue: str) -> Entrant:
        needs = (
            (local_queue, job.priority, job.pods, job.min_pods, *job.requests.items()),
            (job.required_topology, job.preferred_topology, *job.node_selector.items(), *job.tolerations),
        )
        return self._entrants.get(needs) or self._entrants.setdefault(needs, self._take_in(job, local_queue))

    def _take_in(self, job: Job, local_queue: str) -> Entrant:
        namespace, _, queue_name = local_queue.rpartition("/")
        if local_queue not in self._setup.objects(LocalQueue):
            return Entrant(None, reason=f"LocalQueue {shown(local_queue)} does not exist")
        if (priority := self._priority(job)) is None:
            return Entrant(None, reason=f"The priority class {shown(str(job.priority))} does not exist")
        spec = WorkloadSpec((_pod_set(job),), queue_name, priority)
        workload = Workload(ObjectMeta("job", namespace), spec)
        preconditions = Preconditions(self._catalog, lambda _: Requests((), ()))
        if (blocker := next(preconditions.blockers(workload), None)) and blocker.reason != "NamespaceNotAllowed":
            return Entrant(None, reason=blocker.message or blocker.summary)
        target = self._catalog.cluster_queue_name(workload)
        if not self._catalog.is_open_to(target, namespace):
            reason = f"The namespaceSelector of ClusterQueue {target} leaves out namespace {shown(namespace)}"
            return Entrant(None, reason=f"{reason}; write {{}} to let in all")
        ranges = sorted(self._setup.objects(LimitRange).items())
        items = [item for _, each in ranges if each.metadata.namespace == namespace for item in each.spec.limits]
        demand = self._intake.demand(workload, items, lambda runtime_class: {})
        return Entrant(self._intake.waiting(workload, target, demand), "; ".join(demand.problems))

    def _priority(self, job: Job) -> int | None:
        pod_classes = self._setup.objects(PriorityClass)
        if job.priority is None:
            return min((each.value for each in pod_classes.values() if each.global_default), default=0)
        if isinstance(job.priority, int):
            return job.priority
        named = self._setup.objects(WorkloadPriorityClass).get(job.priority) or pod_classes.get(job.priority)
        return named.value if named else None


def _pod_set(job: Job) -> PodSet:
    pod = {
        "containers": [{"name": "main", "resources": {"requests": dict(job.requests)}}],
        "nodeSelector": dict(job.node_selector),
        "tolerations": [{"key": key, "operator": "Exists"} for key in job.tolerations],
    }
    topology = TopologyRequest(required=job.required_topology, preferred=job.preferred_topology)
    return PodSet("main", {"spec": pod}, job.pods, job.min_pods, topology if topology != TopologyRequest() else None)
