"""One attempt to place one Workload: flavors, then nodes and victims, then a smaller size."""

import math
from collections.abc import Sequence
from functools import partial

from pykueue.scheduler import slices
from pykueue.scheduler.assignment.flavors import Assignment, FlavorAssigner, Nomination
from pykueue.scheduler.decisions import AmbiguousTopologyFlavor, VictimsProtected, WaitReason
from pykueue.scheduler.journal import trial
from pykueue.scheduler.preemption import take_out
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState
from pykueue.scheduler.queue.entry import PendingEntry
from pykueue.scheduler.quota import FlavorResource
from pykueue.scheduler.topology import PlacementRequest, Unplaced, can_place, joined, place


def attempt(assigner: FlavorAssigner, *, reported: bool = True) -> Assignment:
    """The assignment at full size if that can start, or else at the largest size that can.

    Unless a failure is to be `reported`, the costly details of its obstacles are left out.
    """
    pod_sets = assigner.workload.shape.pod_sets
    full = _at_size(assigner, [pod_set.count for pod_set in pod_sets], reported)
    if full.fits or full.victims:
        return full
    for index, pod_set in enumerate(pod_sets):
        if pod_set.min_count is not None and pod_set.min_count < pod_set.spec_count:
            if smaller := _largest_that_works(assigner, index, pod_set.min_count):
                return smaller
            break
    if assigner.protected_until < math.inf:
        full.obstacles.append(VictimsProtected(assigner.protected_until))
    return full


def keep_fit(head: Nomination) -> None:
    """Remember the fit of a head that lost its turn, if it has no choice of flavor, size or nodes.

    Each release makes the heads of a whole cohort fit, and all but one lose. So most attempts repeat an earlier one.
    """
    queue, shape, assignment = head.queue, head.entry.workload.shape, head.assignment
    if head.entry.last_fit and head.entry.last_fit[0] == queue.generation:
        return
    on_nodes = shape.asks_topology or queue.topology.levels
    resizes = shape.replaces or any(each.min_count is not None for each in shape.pod_sets)
    has_flavors = any(len(group.flavors) > 1 for group in queue.spec.resource_groups)
    if assignment.fits and not (on_nodes or resizes or has_flavors):
        head.entry.last_fit = queue.generation, assignment.grants, assignment.usage


def fit_again(queue: ClusterQueueState, entry: PendingEntry) -> Assignment | None:
    """What an attempt would give, if `keep_fit` has one that still has room."""
    if entry.last_fit is None:
        return None
    generation, grants, usage = entry.last_fit
    if generation != queue.generation or queue.tree.calendar or not queue.has_room(usage):
        return None
    heights = [queue.accounts[pair].covering_ancestor(amount).height for pair, amount in usage.items()]
    return Assignment(grants, usage, borrow_height=max(heights, default=0))


def _at_size(assigner: FlavorAssigner, counts: Sequence[int], reported: bool = False) -> Assignment:
    assignment = assigner.assign(counts)
    if assignment.failure is not None:
        return assignment
    if assigner.involves_topology:
        assign_topology(assigner, assignment, reported)
    elif assignment.needs_preemption:
        assignment.victims = assigner.search(assignment.usage, assignment.needs_preemption)
    return assignment


def _largest_that_works(assigner: FlavorAssigner, index: int, min_count: int) -> Assignment | None:
    """Bisect on how many pods to leave out. Success is not monotonic, so the exact probes are part of the contract."""
    counts = [pod_set.spec_count for pod_set in assigner.workload.shape.pod_sets]
    full_count = counts[index]
    found = None
    low, high = 0, full_count - min_count + 1
    while low < high:
        middle = (low + high) // 2
        counts[index] = full_count - middle
        probe = _at_size(assigner, counts)
        if probe.fits or probe.victims:
            found, high = probe, middle
        else:
            low = middle + 1
    return found


def assign_topology(assigner: FlavorAssigner, assignment: Assignment, reported: bool) -> None:
    """Complete an assignment whose quota fits, or might with victims."""
    requests = _requests(assigner, assignment)
    if assignment.failure is not None:
        return
    capacity = assigner.context.capacity
    kept, wanted = slices.split_placement(
        requests.values(), assignment.replaced, trim=assigner.context.policy.trim_placement
    )
    outcome = None if assignment.needs_preemption else place(capacity.actual, wanted, kept, with_causes=reported)
    if outcome is None or isinstance(outcome, Unplaced):
        assignment.obstacles += [outcome] if outcome else []
        outcome = place(capacity.cleared, wanted, kept, with_causes=reported)
        if isinstance(outcome, Unplaced):
            assignment.failure, assignment.obstacles = WaitReason.TOPOLOGY_PLACEMENT_FAILED, [outcome]
            return
        for index in requests:
            assignment.needs_preemption.update(
                FlavorResource(flavor, name) for name, flavor in assignment.grants[index].flavors.items()
            )
        has_nodes = partial(can_place, capacity.actual, wanted, kept)
        assignment.victims = assigner.search(assignment.usage, assignment.needs_preemption, has_nodes)
        if assignment.victims:
            with trial() as journal:
                take_out(journal, assignment.victims)
                outcome = place(capacity.actual, wanted, kept)
            assert not isinstance(outcome, Unplaced)

    assignment.placed = outcome
    final = kept | {
        new.pod_set: joined(capacity.actual, kept[new.pod_set], new) if new.pod_set in kept else new for new in outcome
    }
    for index, req in requests.items():
        assignment.grants[index] = assignment.grants[index]._replace(placed=final[req.pod_set])


def _requests(assigner: FlavorAssigner, assignment: Assignment) -> dict[int, PlacementRequest]:
    """The pod sets to place now, by position. This marks those that are delayed, and fails those that cannot be."""
    topology, pod_sets, grants = assigner.queue.topology, assigner.workload.shape.pod_sets, assignment.grants
    requests = {}
    for index, pod_set in enumerate(pod_sets):
        if not grants[index].pods or (pod_set.topology is None and not topology.implied):
            continue
        mates = [grants[i] for i, other in enumerate(pod_sets) if pod_set.group and other.group == pod_set.group]
        own = [grants[index]] if grants[index].flavors else mates
        flavors = sorted({flavor for grant in own for flavor in grant.flavors.values() if flavor in topology.levels})
        if len(flavors) != 1:
            assignment.failure = WaitReason.NO_MATCHING_FLAVOR
            assignment.obstacles = [AmbiguousTopologyFlavor(pod_set.name, tuple(flavors))]
            break
        if topology.dispatched or flavors[0] in topology.provisioned:
            running = assignment.replaced.placed if assignment.replaced and not topology.dispatched else ()
            kept = next((placed for placed in running if placed.pod_set == pod_set.name), None)
            grants[index] = grants[index]._replace(delayed=True, placed=kept)  # a slice's pods stay on their nodes
        else:
            requests[index] = pod_set.placement_request(flavors[0], grants[index].pods)
    return requests
