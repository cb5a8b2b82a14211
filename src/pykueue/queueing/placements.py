"""The topology side of a Workload's status, as the scheduler's records: its placed and unplaced pods."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from pykueue.api import domains, state
from pykueue.api import workload as api
from pykueue.scheduler import PendingPlacement, Placed, Pod, PodSet, footprint

_UNREADABLE = Pod((), footprint=footprint({}))


def uses_topology(workload: api.Workload) -> bool:
    assignments = workload.status.admission.pod_set_assignments if workload.status.admission else ()
    return any(each.topology_assignment or each.delayed_topology_request for each in assignments)


def as_approved(workload: api.Workload, pod_set: PodSet) -> PodSet:
    """The pod set with what the checks that are Ready will add to its pods."""
    ready = (check for check in workload.status.admission_checks if check.state == "Ready")
    updates = [update for check in ready for update in check.pod_set_updates if update.name == pod_set.name]
    selector = tuple(pair for update in updates for pair in update.node_selector.items())
    tolerations = tuple(toleration for update in updates for toleration in update.tolerations)
    return replace(pod_set, added_selector=selector, added_tolerations=tolerations)


def read_placements(
    workload: api.Workload, pod_sets: Sequence[PodSet], has_topology: Callable[[str], bool]
) -> tuple[tuple[Placed, ...], PendingPlacement | None]:
    assert workload.status.admission is not None
    assignments = workload.status.admission.pod_set_assignments
    known = {pod_set.name: pod_set for pod_set in pod_sets}
    failed = tuple(node.name for node in workload.status.unhealthy_nodes) if state.is_admitted(workload) else ()
    placed, asks = [], []
    for assignment in assignments:
        pod_set = known.get(assignment.name) or PodSet(assignment.name, _UNREADABLE, 0, 0)
        mates = [each for each in assignments if pod_set.group and known.get(each.name, pod_set).group == pod_set.group]
        flavor = next(filter(has_topology, _flavors([assignment, *mates])), "")
        lacking = kept = 0
        if (stored := assignment.topology_assignment) is not None:
            placed.append(Placed(pod_set.name, flavor, pod_set.pod.footprint, stored.levels, domains.decode(stored)))
            kept = sum(pods for _, pods in placed[-1].domains)
            if failed and placed[-1].on_nodes:
                lacking = sum(pods for path, pods in placed[-1].domains if path[-1] in failed)
        if delayed := assignment.delayed_topology_request == "Pending" and _awaits_only_nodes(workload):
            lacking = max(0, min(filter(None, (pod_set.spec_count, assignment.count)), default=0) - kept)
        if lacking or delayed:
            asks.append(as_approved(workload, pod_set).placement_request(flavor, lacking))
    return tuple(placed), PendingPlacement(tuple(asks), failed) if asks and not state.is_on_hold(workload) else None


def with_placements(admission: api.Admission, placements: Iterable[Placed], *, final: bool = True) -> api.Admission:
    """The admission with these placements. Those that are not `final` leave a delayed request Pending."""
    by_name = {placed.pod_set: placed for placed in placements}

    def updated(assignment: api.PodSetAssignment) -> api.PodSetAssignment:
        if (placed := by_name.get(assignment.name)) is None:
            return assignment
        stored = domains.encode(placed.levels, placed.domains)
        delay = "Ready" if final and assignment.delayed_topology_request else assignment.delayed_topology_request
        return replace(assignment, topology_assignment=stored, delayed_topology_request=delay)

    return replace(admission, pod_set_assignments=tuple(map(updated, admission.pod_set_assignments)))


def _flavors(assignments: Iterable[api.PodSetAssignment]) -> Iterable[str]:
    return (flavor for assignment in assignments for flavor in assignment.flavors.values())


def _awaits_only_nodes(workload: api.Workload) -> bool:
    checks = workload.status.admission_checks
    return not state.is_admitted(workload) and all(check.state == "Ready" for check in checks)
