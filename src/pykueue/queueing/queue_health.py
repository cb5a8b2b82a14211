"""Whether a ClusterQueue can admit, and if not, which object is missing or wrong."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple, Protocol, TypeVar

from msgspec.structs import replace

from pykueue.api import conditions, keys
from pykueue.api.checks import AdmissionCheck
from pykueue.api.core import Namespace
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.queues import ClusterQueue, ClusterQueueSpec, LocalQueue, checks_of, flavors_of
from pykueue.api.topology import Topology

MULTIKUEUE_CONTROLLER = f"{keys.GROUP}/multikueue"
PROVISIONING_CONTROLLER = f"{keys.GROUP}/provisioning-request"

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


class Problem(NamedTuple):
    reason: str
    message: str


def with_active(
    old: conditions.Conditions, active: bool, reason: str, message: str, *, now: datetime, generation: int
) -> conditions.Conditions:
    """Tools wait for observedGeneration to catch up, so it counts as a change here."""
    new = conditions.put(old, "Active", active, reason, message, now=now, generation=generation)
    return tuple(replace(each, observed_generation=generation) if each.type == "Active" else each for each in new)


def problem_of(spec: ClusterQueueSpec, caches: Objects, *, deleting: bool) -> Problem | None:
    """The reason is that of the first problem. The message names them all."""
    found = list(_problems(spec, caches, deleting=deleting))
    return Problem(found[0].reason, "; ".join(problem.message for problem in found)) if found else None


def _problems(spec: ClusterQueueSpec, caches: Objects, *, deleting: bool) -> Iterator[Problem]:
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
    if all(check.spec.controller_name != MULTIKUEUE_CONTROLLER for check in existing):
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
