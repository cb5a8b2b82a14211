"""A scheduler that is configured from a setup, and the conversion of jobs into its records."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from msgspec import structs

from pykueue.api.budgets import Budget
from pykueue.api.checks import AdmissionCheck, AdmissionCheckStatus
from pykueue.api.conditions import Condition
from pykueue.api.config.settings import NAMESPACE_NAME_LABEL
from pykueue.api.core import LimitRange, Namespace, PriorityClass
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import ObjectMeta
from pykueue.api.policies import ClusterQueuePolicy, ClusterQueuePolicySpec, LocalQueuePolicy
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue
from pykueue.api.reasons import WaitReason
from pykueue.api.reservations import Reservation
from pykueue.api.topology import Topology, TopologyRequest
from pykueue.api.validation.common import shown
from pykueue.api.workload import PodSet, Workload, WorkloadPriorityClass, WorkloadSpec
from pykueue.queueing import budget_status
from pykueue.queueing.allowed import WaitingLimit, waiting_limits
from pykueue.queueing.convert import converter_of, policy_of
from pykueue.queueing.node_quota import node_totals
from pykueue.queueing.nodes import Node
from pykueue.queueing.preconditions import Preconditions
from pykueue.queueing.registry import QueueRegistry
from pykueue.queueing.reservations import problem_of
from pykueue.scheduler import Pending, Scheduler, Usage, weight_of
from pykueue.simulator.jobs import Job
from pykueue.simulator.setup import Setup

_ACTIVE = Condition(type="Active", status="True", reason="Active", message="", last_transition_time=datetime.min)
_PASSING = AdmissionCheck(status=AdmissionCheckStatus((_ACTIVE,)))


class Submission(NamedTuple):
    """A job's record, if it can queue, and the reason, if it can never start. Jobs with the same needs share one."""

    record: Pending | None
    reason: str = ""


class _Objects:
    """A stand-in for the controller's caches. Every admission check is active, and every namespace exists."""

    def __init__(self, setup: Setup) -> None:
        self.flavors, self.topologies = setup.objects(ResourceFlavor), setup.objects(Topology)
        self.cluster_queues, self.local_queues = setup.objects(ClusterQueue), setup.objects(LocalQueue)
        self.local_policies, self.pod_priorities = setup.objects(LocalQueuePolicy), dict[str, PriorityClass]()
        self.checks = dict.fromkeys(setup.objects(AdmissionCheck), _PASSING)
        self.namespaces: dict[str, Namespace] = {}
        for name in (queue.metadata.namespace for queue in self.local_queues.values()):
            labels = setup.objects(Namespace).get(name, Namespace()).metadata.labels
            self.namespaces[name] = Namespace(ObjectMeta(name, labels=labels | {NAMESPACE_NAME_LABEL: name}))


class Cluster:
    """The queues of a setup, as the controller would hold them. It owns the scheduler and the queue registry."""

    def __init__(self, setup: Setup, now: float = 0.0) -> None:
        self._setup, self._converter = setup, converter_of(setup.config)
        self.scheduler = scheduler = Scheduler(policy_of(setup.config))
        self._registry = QueueRegistry(objects := _Objects(setup), scheduler)
        self._objects = objects
        self._submissions: dict[Hashable, Submission] = {}
        for name, flavor in setup.objects(ResourceFlavor).items():
            scheduler.set_flavor(name, flavor.spec)
        for name, node in setup.objects(Node).items():
            scheduler.capacity.set_node(name, node.host)
        for name, topology in setup.objects(Topology).items():
            scheduler.set_topology(name, tuple(level.node_label for level in topology.spec.levels))
        for name, cohort in setup.objects(Cohort).items():
            scheduler.set_cohort(name, cohort.spec)
        for name in setup.objects(ClusterQueue):
            self._registry.refresh(name)
        self._registry.refresh_faults()
        for name, policy in setup.objects(ClusterQueuePolicy).items():
            self._set_policy(name, policy.spec)
        for name, reservation in setup.objects(Reservation).items():
            scheduler.set_reservation(name, reservation.spec, reservation.created)
        for name, budget in setup.objects(Budget).items():
            scheduler.set_budget(name, budget.spec, now)
        scheduler.advance(now)
        for key, local_policy in setup.objects(LocalQueuePolicy).items():
            scheduler.set_local_queue_policy(key, local_policy.spec)
        for key, queue in setup.objects(LocalQueue).items() if scheduler.policy.usage_decay else ():
            scheduler.fair_usage.track(key, weight_of(queue.spec.fair_sharing), {}, 0.0)

    def _set_policy(self, name: str, spec: ClusterQueuePolicySpec) -> None:
        """Without Nodes, a share of them is left out."""
        if not (nodes := [node.host for node in self._setup.objects(Node).values()]):
            spec = structs.replace(spec, quotas=tuple(each for each in spec.quotas if each.percent_of_nodes is None))
        totals = node_totals(spec, self._setup.objects(ResourceFlavor).values(), nodes)
        self.scheduler.set_cluster_queue_policy(name, spec, totals)

    def calendar_notes(self) -> Iterator[str]:
        """What a cluster would say in the status of each Reservation at present, if something is wrong with it."""
        scheduler = self.scheduler
        for name, each in sorted(self._setup.objects(Reservation).items()):
            calendar = scheduler.hierarchy.calendar_of(each.spec.from_)
            problem = problem_of(name, each.spec, scheduler, self._objects)
            if problem := problem or (
                calendar.timetable.overbooking(name, scheduler.context.now) if calendar else None
            ):
                yield f"Reservation {name}: {problem.message}."

    def budget_notes(self) -> Iterator[str]:
        """Why each Budget that applies to no job does not."""
        for name, each in sorted(self._setup.objects(Budget).items()):
            if problem := budget_status.problem_of(each, self._objects, self.scheduler):
                yield f"Budget {name} has no effect: {problem.message}."

    def withhold_reservations(self) -> list[Reservation]:
        """Take out those that were made after the present time. Returns them in the order in which they were."""
        now, reservations = self.scheduler.context.now, self._setup.objects(Reservation).values()
        later = sorted((each for each in reservations if now < each.created < math.inf), key=lambda each: each.created)
        for each in later:
            self.scheduler.set_reservation(each.metadata.name, None)
        return later

    def sample_usage(self, now: float) -> None:
        for key, queue in self._setup.objects(LocalQueue).items():
            self.scheduler.sample(queue.spec.cluster_queue, key, now)

    def waiting_limits(self, record: Pending) -> Iterator[WaitingLimit]:
        local = self._setup.objects(LocalQueuePolicy).get(record.local_queue)
        return waiting_limits(record.user, local, self._setup.objects(ClusterQueuePolicy).get(record.cluster_queue))

    def quota_of(self, cluster_queue: str) -> Usage:
        """A ClusterQueue's highest nominal quota or, where it owns nothing, what it could borrow."""
        if (queue := self.scheduler.cluster_queue(cluster_queue)) is None:
            return {}
        return {pair: queue.highest.account(pair).nominal or queue.most(pair) for pair in queue.quotas}

    def convert(self, job: Job, local_queue: str) -> Submission:
        needs = (
            (local_queue, job.priority, job.pods, job.min_pods, *job.requests.items()),
            (job.required_topology, job.preferred_topology, *job.node_selector.items(), *job.tolerations),
        )
        return self._submissions.get(needs) or self._submissions.setdefault(needs, self._convert(job, local_queue))

    def _convert(self, job: Job, local_queue: str) -> Submission:
        namespace, _, queue_name = local_queue.rpartition("/")
        priority = self.priority(job)
        if self._setup.ignores_topology:
            job = replace(job, required_topology="", preferred_topology="")
        workload = Workload(ObjectMeta("job", namespace), WorkloadSpec((_pod_set(job),), queue_name, priority))
        ranges = sorted(self._setup.objects(LimitRange).items())
        items = [item for _, each in ranges if each.metadata.namespace == namespace for item in each.spec.limits]
        requests = self._converter.requests(workload, items, lambda runtime_class: None)
        blocker = next(
            Preconditions(self._registry, lambda _: requests, self._converter.features).blockers(workload), None
        )
        if blocker and blocker.reason is WaitReason.LOCAL_QUEUE_NOT_FOUND:
            return Submission(None, f"LocalQueue {shown(local_queue)} does not exist")
        if priority is None:
            return Submission(None, f"The priority class {shown(str(job.priority))} does not exist")
        target = self._registry.cluster_queue_name(workload)
        if blocker is None or blocker.reason is WaitReason.INVALID_REQUEST:  # which still holds up a StrictFIFO queue
            return Submission(self._converter.pending(workload, target, requests), "; ".join(requests.problems))
        if blocker.reason is WaitReason.NAMESPACE_NOT_ALLOWED:
            reason = f"The namespaceSelector of ClusterQueue {target} leaves out namespace {shown(namespace)}"
            return Submission(None, f"{reason}; write {{}} to let in all")
        return Submission(None, blocker.message or blocker.summary)

    def priority(self, job: Job) -> int | None:
        """The value of a job's priority, or None if its class does not exist."""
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
