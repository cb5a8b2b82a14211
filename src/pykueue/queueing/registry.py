"""The queues as the scheduler has been told of them: whether each can admit and, if not, what is missing or wrong."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol, TypeVar

from msgspec.structs import replace

from pykueue.api import conditions, keys, selectors, state
from pykueue.api.checks import AdmissionCheck
from pykueue.api.core import Namespace, PriorityClass
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.policies import LocalQueuePolicy
from pykueue.api.queues import ClusterQueue, ClusterQueueSpec, LocalQueue, checks_of, flavors_of
from pykueue.api.topology import Topology
from pykueue.api.workload import PodSet, Workload
from pykueue.queueing.allowed import refusals
from pykueue.scheduler import Scheduler

MULTIKUEUE_CONTROLLER = f"{keys.GROUP}/multikueue"
PROVISIONING_CONTROLLER = f"{keys.GROUP}/provisioning-request"
FAILED = "SchedulingFailed"
"""The reason of a queue or policy that is inactive because the scheduler has set an object aside."""

T_co = TypeVar("T_co", covariant=True)


class Lookup(Protocol[T_co]):
    def get(self, key: str, /) -> T_co | None: ...


class Objects(Protocol):
    """What queues are made of, by key: the controller's caches, or plain dictionaries."""

    @property
    def flavors(self) -> Lookup[ResourceFlavor]: ...
    @property
    def checks(self) -> Lookup[AdmissionCheck]: ...
    @property
    def topologies(self) -> Lookup[Topology]: ...
    @property
    def cluster_queues(self) -> Lookup[ClusterQueue]: ...
    @property
    def local_queues(self) -> Lookup[LocalQueue]: ...
    @property
    def namespaces(self) -> Lookup[Namespace]: ...
    @property
    def local_policies(self) -> Lookup[LocalQueuePolicy]: ...
    @property
    def pod_priorities(self) -> Lookup[PriorityClass]: ...


def refusals_of(objects: Objects, local_queue: str, classes: Iterable[str], pod_sets: Sequence[PodSet]) -> list[str]:
    """Why the LocalQueue with this key does not take a job with these priority classes and pod sets."""

    def is_default(name: str) -> bool:
        found = objects.pod_priorities.get(name)
        return found.global_default if found else name == "default"

    policy, name = objects.local_policies.get(local_queue), local_queue.partition("/")[2]
    return list(refusals(name, policy.spec if policy else None, classes, pod_sets, is_default))


class Problem(NamedTuple):
    """The reason and message of a condition that is False."""

    reason: str
    message: str


def with_active(
    old: conditions.Conditions, active: bool, reason: str, message: str, *, now: datetime, generation: int
) -> conditions.Conditions:
    """The conditions with `Active` set. Tools wait for its observedGeneration, so that alone counts as a change."""
    new = conditions.put(old, "Active", active, reason, message, now=now, generation=generation)
    return tuple(replace(each, observed_generation=generation) if each.type == "Active" else each for each in new)


def _problem_of(spec: ClusterQueueSpec, caches: Objects, *, deleting: bool, places: bool) -> Problem | None:
    """Why a ClusterQueue admits nothing: the reason of its first problem, and a message that names them all."""
    found = list(_problems(spec, caches, deleting=deleting, places=places))
    return Problem(found[0].reason, "; ".join(problem.message for problem in found)) if found else None


def _problems(spec: ClusterQueueSpec, caches: Objects, *, deleting: bool, places: bool) -> Iterator[Problem]:
    if deleting:
        yield Problem("Terminating", "it is being deleted, and will go once no Workload holds its quota")
    if spec.stop_policy != "None":
        yield Problem("Stopped", f"its stopPolicy is {spec.stop_policy} (set it to None to resume)")
    flavors = {name: caches.flavors.get(name) for name in flavors_of(spec)}
    checks = {name: caches.checks.get(name) for name in checks_of(spec)}
    for name in (name for name, flavor in flavors.items() if flavor is None):
        yield Problem("FlavorNotFound", f"ResourceFlavor {name} does not exist")
    for name in (name for name, check in checks.items() if check is None):
        yield Problem("AdmissionCheckNotFound", f"AdmissionCheck {name} does not exist")
    existing = [check for check in checks.values() if check is not None]
    yield from _inactive_checks(existing)
    yield from _multikueue_conflicts(spec, existing)
    if places and all(check.spec.controller_name != MULTIKUEUE_CONTROLLER for check in existing):
        for name, flavor in flavors.items():
            topology = flavor.spec.topology_name if flavor else ""
            if topology and caches.topologies.get(topology) is None:
                yield Problem(
                    "TopologyNotFound", f"Topology {topology}, named by ResourceFlavor {name}, does not exist"
                )


def _inactive_checks(checks: list[AdmissionCheck]) -> Iterator[Problem]:
    for check in checks:
        active = conditions.find(check.status.conditions, "Active")
        if active is None or active.status != "True":
            silent = f"its controller {check.spec.controller_name} has not reported on it; is that running?"
            why = active.message or active.reason if active else silent
            yield Problem("AdmissionCheckInactive", f"AdmissionCheck {check.metadata.name} is not active ({why})")


def _multikueue_conflicts(spec: ClusterQueueSpec, checks: list[AdmissionCheck]) -> Iterator[Problem]:
    def named(controller: str) -> list[str]:
        return [check.metadata.name for check in checks if check.spec.controller_name == controller]

    dispatching, provisioning = named(MULTIKUEUE_CONTROLLER), named(PROVISIONING_CONTROLLER)
    if len(dispatching) > 1:
        listed = ", ".join(dispatching)
        yield Problem("MultipleMultiKueueAdmissionChecks", f"it has several MultiKueue checks ({listed}); keep one")
    for rule in spec.admission_checks_strategy.admission_checks if spec.admission_checks_strategy else ():
        if rule.name in dispatching and rule.on_flavors:
            message = f"MultiKueue check {rule.name} must apply to every flavor; remove its onFlavors"
            yield Problem("MultiKueueAdmissionCheckAppliedPerFlavor", message)
    if dispatching and provisioning:
        message = f"provisioning check {provisioning[0]} belongs on the workers, not beside MultiKueue check"
        yield Problem("MultiKueueWithProvisioningRequest", f"{message} {dispatching[0]}")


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

    def refresh(self, name: str, failure: str = "", *, without_quota: bool = False, force: bool = False) -> bool:
        """Bring one ClusterQueue up to date from the caches. Returns whether the scheduler was told of it.

        A `failure` of the scheduler makes it inactive. `without_quota`, all that it uses is charged to its cohort.
        """
        old, queue = self.cluster_queues.get(name), self._caches.cluster_queues.get(name)
        if queue is None:
            self.cluster_queues.pop(name, None)
            self._scheduler.set_cluster_queue(name, None)
            return old is not None
        deleting = queue.metadata.deleting
        spec = old.spec if old and old.deleting and deleting else queue.spec
        places = self._scheduler.policy.topology
        problem = (
            Problem(FAILED, failure) if failure else _problem_of(spec, self._caches, deleting=deleting, places=places)
        )
        new = self.cluster_queues[name] = QueueState(spec, deleting, problem)
        if tell := force or new != old:
            given = ClusterQueueSpec(cohort_name=spec.cohort_name) if without_quota else spec
            self._scheduler.set_cluster_queue(name, given, active=problem is None)
        return tell

    def refresh_faults(self) -> list[str]:
        """Find the ClusterQueues in a broken cohort tree. Returns those for which the answer changed."""
        self._scheduler.rebuild()
        old, self._faults = self._faults, {n: fault for n in self.cluster_queues if (fault := self._scheduler.fault(n))}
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

    def refusals(self, workload: Workload) -> list[str]:
        classes = [workload.spec.priority_class_ref.name] if workload.spec.priority_class_ref else []
        return refusals_of(self._caches, state.local_queue_key(workload), classes, workload.spec.pod_sets)

    def has_limits(self, workload: Workload) -> bool:
        return self._scheduler.has_limits(self.cluster_queue_name(workload), state.local_queue_key(workload))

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
