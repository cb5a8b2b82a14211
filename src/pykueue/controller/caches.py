"""Everything that the controller watches. Every replica keeps these warm, leader or not."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from pykueue.api import keys, state
from pykueue.api.arrays import JobArray
from pykueue.api.budgets import Budget
from pykueue.api.checks import AdmissionCheck
from pykueue.api.core import LimitRange, Namespace, PriorityClass, RuntimeClass
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Resource, Untyped
from pykueue.api.policies import ClusterQueuePolicy, LocalQueuePolicy
from pykueue.api.queues import ClusterQueue, Cohort, LocalQueue, checks_of, flavors_of
from pykueue.api.reservations import Reservation
from pykueue.api.resources import CONFIG_MAP, JOB, POD
from pykueue.api.topology import Topology
from pykueue.api.workload import AdmissionCheckState, Workload, WorkloadPriorityClass
from pykueue.controller.unwatched import Unwatched
from pykueue.jobs import Job, JobKind
from pykueue.jobs.pods.pod import group_name
from pykueue.jobs.pods.serving import group_parent
from pykueue.kube import Client, Store
from pykueue.kube.decoding import HasMetadata
from pykueue.kube.store import StoreGroup
from pykueue.multikueue.health import dispatches
from pykueue.queueing.admitted_pods import NOT_ENDED, read_admitted_pod

T = TypeVar("T", bound=HasMetadata)

_SELECTORS = {POD: f"{keys.MANAGED}=true"}


class Caches(StoreGroup):
    """Owns the store of each watched kind, and the indexes that several reconcilers share."""

    def __init__(self, client: Client, kinds: Sequence[JobKind]) -> None:
        self.workloads = Store.typed(client, Workload)
        self.local_queues = Store.typed(client, LocalQueue)
        self.cluster_queues = Store.typed(client, ClusterQueue)
        self.cohorts = Store.typed(client, Cohort)
        self.flavors = Store.typed(client, ResourceFlavor)
        self.checks = Store.typed(client, AdmissionCheck)
        self.topologies = Store.typed(client, Topology)
        self.workload_priorities = Store.typed(client, WorkloadPriorityClass)
        self.pod_priorities = Store.typed(client, PriorityClass)
        self.namespaces = Store.typed(client, Namespace)
        self.limit_ranges = Store.typed(client, LimitRange)
        self.runtime_classes = Store.typed(client, RuntimeClass)
        self.local_policies = Store.typed(client, LocalQueuePolicy, optional=True)
        self.cluster_policies = Store.typed(client, ClusterQueuePolicy, optional=True)
        self.reservations = Store.typed(client, Reservation, optional=True)
        self.budgets = Store.typed(client, Budget, optional=True)
        typed = list(vars(self).values())
        resources = dict.fromkeys(resource for kind in kinds for resource in (kind.resource, *kind.reads))
        self.untyped = {
            resource: Store.untyped(client, resource, label_selector=_SELECTORS.get(resource, ""), optional=True)
            for resource in resources
        }
        self.jobs = {kind: self.untyped[kind.resource] for kind in kinds}
        self.ungrouped_pods = {
            kind: Store.untyped(
                client, POD, label_selector=f"{parent.pod_label},!{keys.MANAGED}", field_selector="spec.nodeName="
            )
            for kind in kinds
            if (parent := group_parent(kind))
        }
        """The pods that may be a StatefulSet's or LeaderWorkerSet's, and have yet to join a group."""
        self.admitted_pods = Store(client, POD, read_admitted_pod, keys.PODSET, NOT_ENDED, optional=False)
        """The pods of every job that was started. Without any kind of job, the store stays empty."""
        pods: list[Store[Any]] = [*self.ungrouped_pods.values(), *([self.admitted_pods] if kinds else [])]
        self.arrays = Store.untyped(client, JobArray.resource, optional=True)
        """Empty unless batch Jobs are queued."""
        super().__init__([*typed, *self.untyped.values(), *pods, *([self.arrays] if JOB in resources else [])])

        self.client = client
        self.unwatched = Unwatched(client)
        self.workloads_by_queue = self.workloads.index(_queues_of)
        """Unfinished ones, by the key of their LocalQueue and by the name of the ClusterQueue they hold quota in."""
        self.workloads_by_owner = self.workloads.index(_owner_of)
        self.local_queues_by_cluster_queue = self.local_queues.index(lambda queue: [queue.spec.cluster_queue])
        self.local_queues_by_namespace = self.local_queues.index(lambda queue: [queue.metadata.namespace])
        self.cluster_queues_by_flavor = self.cluster_queues.index(lambda queue: flavors_of(queue.spec))
        self.cluster_queues_by_check = self.cluster_queues.index(lambda queue: checks_of(queue.spec))
        self.limit_ranges_by_namespace = self.limit_ranges.index(lambda limits: [limits.metadata.namespace])

    def view(self, kind: JobKind, obj: Untyped) -> Job:
        return kind.read(obj, self.related)

    def related(self, resource: Resource, key: str) -> Untyped | None:
        return self.unwatched.snapshot(key) if resource == CONFIG_MAP else self.untyped[resource].get(key)


def owner_key(group: str, kind: str, job_key: str) -> str:
    return f"{group}/{kind}/{job_key}"


def pod_group_of(pod: Untyped) -> list[str]:
    """The key of the pod's group, if it has one."""
    return [f"{pod.metadata.namespace}/{name}"] if (name := group_name(pod.metadata)) else []


def cluster_id(caches: Caches) -> str:
    """The UID of kube-system, which by custom identifies a cluster."""
    namespace = caches.namespaces.get("kube-system")
    return namespace.metadata.uid if namespace else ""


def dispatch_check(workload: Workload, caches: Caches) -> AdmissionCheckState | None:
    """The state of the Workload's MultiKueue check, if it has one."""
    return next((each for each in workload.status.admission_checks if dispatches(caches.checks.get(each.name))), None)


def queue_dispatches(local_queue_key: str, caches: Caches) -> bool:
    """Whether the LocalQueue's ClusterQueue has a MultiKueue check."""
    local = caches.local_queues.get(local_queue_key)
    queue = caches.cluster_queues.get(local.spec.cluster_queue) if local else None
    return queue is not None and any(dispatches(caches.checks.get(name)) for name in checks_of(queue.spec))


def follow(
    store: Store[T], react: Callable[[T], None], facet: Callable[[T], object] | None = None, *, outlines: bool = False
) -> None:
    """Call `react` for each object now, then with the old and the new version at each change of its `facet`.

    `outlines` says that an outline is all that `react` needs, which saves unpacking a whole backlog.
    """

    def changed(old: T | None, new: T | None) -> None:
        if old is None or new is None or facet is None or facet(old) != facet(new):
            for version in (old, new):
                if version is not None:
                    react(version)

    store.subscribe(changed)
    for each in store.outlines() if outlines else store.values():
        react(each)


def _queues_of(workload: Workload) -> Iterable[str]:
    if not state.is_finished(workload):
        yield state.local_queue_key(workload)
        if workload.status.admission is not None:
            yield workload.status.admission.cluster_queue


def _owner_of(workload: Workload) -> Iterable[str]:
    if owner := workload.metadata.controller:
        yield owner_key(owner.group, owner.kind, f"{workload.metadata.namespace}/{owner.name}")
