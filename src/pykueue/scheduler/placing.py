"""The last step of an attempt where topology is involved: nodes on the chosen flavors, and victims that free them."""

from __future__ import annotations

from functools import partial

from pykueue.scheduler.decisions import AmbiguousTopologyFlavor, WaitReason
from pykueue.scheduler.flavors import Assignment, Scan
from pykueue.scheduler.preemption import evicted
from pykueue.scheduler.records import FlavorResource
from pykueue.scheduler.topology import Placed, PlacementRequest, Unplaced, can_place, joined, place


def find_nodes(scan: Scan, assignment: Assignment) -> None:
    """Complete an assignment whose quota fits, or might with victims."""
    asks = _asks(scan, assignment)
    if assignment.failure is not None:
        return
    capacity, kept = scan.context.capacity, _kept(assignment, asks)
    wanted = [ask._replace(pods=max(0, ask.pods - _pods(kept.get(ask.pod_set)))) for ask in asks.values()]

    outcome = None if assignment.contested else place(capacity.actual, wanted, kept)
    if outcome is None or isinstance(outcome, Unplaced):
        assignment.obstacles += [outcome] if outcome else []
        outcome = place(capacity.cleared, wanted, kept)
        if isinstance(outcome, Unplaced):
            assignment.failure, assignment.obstacles = WaitReason.TOPOLOGY_PLACEMENT_FAILED, [outcome]
            return
        for index in asks:
            assignment.contested.update(
                FlavorResource(flavor, name) for name, flavor in assignment.grants[index].flavors.items()
            )
        has_nodes = partial(can_place, capacity.actual, wanted, kept)
        assignment.victims = scan.search(assignment.usage, assignment.contested, has_nodes)
        if assignment.victims:
            with evicted(assignment.victims):
                outcome = place(capacity.actual, wanted, kept)
            assert not isinstance(outcome, Unplaced)

    assignment.placed = outcome
    final = kept | {
        new.pod_set: joined(capacity.actual, kept[new.pod_set], new) if new.pod_set in kept else new for new in outcome
    }
    for index, ask in asks.items():
        assignment.grants[index] = assignment.grants[index]._replace(placed=final[ask.pod_set])


def _asks(scan: Scan, assignment: Assignment) -> dict[int, PlacementRequest]:
    """The pod sets to place now, by position. This marks those that are delayed, and fails those that cannot be."""
    siting, pod_sets, grants = scan.queue.siting, scan.workload.shape.pod_sets, assignment.grants
    asks = {}
    for index, pod_set in enumerate(pod_sets):
        if not grants[index].pods or (pod_set.topology is None and not siting.implied):
            continue
        mates = [grants[i] for i, other in enumerate(pod_sets) if pod_set.group and other.group == pod_set.group]
        own = [grants[index]] if grants[index].flavors else mates
        flavors = sorted({flavor for grant in own for flavor in grant.flavors.values() if flavor in siting.levels})
        if len(flavors) != 1:
            assignment.failure = WaitReason.NO_MATCHING_FLAVOR
            assignment.obstacles = [AmbiguousTopologyFlavor(pod_set.name, tuple(flavors))]
            break
        if siting.dispatched or flavors[0] in siting.provisioned:
            grants[index] = grants[index]._replace(delayed=True)
        else:
            asks[index] = pod_set.ask(flavors[0], grants[index].pods)
    return asks


def _kept(assignment: Assignment, asks: dict[int, PlacementRequest]) -> dict[str, Placed]:
    """The pods of an elastic job stay where they run, so its new slice needs nodes only for those that it adds."""
    running = {placed.pod_set: placed for placed in assignment.replaced.placed} if assignment.replaced else {}
    return {ask.pod_set: running[ask.pod_set] for ask in asks.values() if ask.pod_set in running}


def _pods(placed: Placed | None) -> int:
    return sum(pods for _, pods in placed.domains) if placed else 0
