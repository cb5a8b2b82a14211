"""The scheduler's decisions in plain words. Nothing here changes with every other Job, so it is written once."""

from __future__ import annotations

from pykueue.api import keys
from pykueue.api.quantity import MAX_AMOUNT, format_amount
from pykueue.controller.assumed import Eviction
from pykueue.scheduler import (
    AmbiguousTopologyFlavor,
    Cause,
    LimitReached,
    MaxRunningReached,
    Mismatch,
    Obstacle,
    OutOfTurn,
    PlacementFailed,
    PreemptionReason,
    ReservedForBackfill,
    ResourceCapReached,
    Shortage,
    TimeLimitTooLong,
    Uncovered,
    Unplaced,
    VictimsProtected,
    Wait,
    WaitReason,
)

_OPENINGS = {
    WaitReason.WAITING_FOR_QUOTA: "It waits for quota in ClusterQueue {}",
    WaitReason.EXCEEDS_MAX_QUOTA: "It needs more than ClusterQueue {} can ever give",
    WaitReason.NO_MATCHING_FLAVOR: "No flavor of ClusterQueue {} suits it",
    WaitReason.TOPOLOGY_PLACEMENT_FAILED: "It does not fit the nodes of ClusterQueue {}, even with no other Workload",
    WaitReason.WAITING_FOR_PREEMPTED: "It waits for preempted Workloads to stop and free quota for ClusterQueue {}",
    WaitReason.WAITING_FOR_PODS_READY: "It fits in ClusterQueue {}, once all admitted Workloads have their pods ready",
    WaitReason.HELD_BY_LOCAL_QUEUE: "It waits for its turn in its LocalQueue",
    WaitReason.EXCEEDS_LOCAL_QUEUE_LIMIT: "It asks for more than the policy of its LocalQueue allows",
    WaitReason.WOULD_DELAY_RESERVED_START: "It could delay a Workload that has a reserved start",
}
GROUNDS = {
    PreemptionReason.IN_CLUSTER_QUEUE: "which goes first in the same ClusterQueue",
    PreemptionReason.RECLAMATION: "which takes back quota that was lent",
    PreemptionReason.RECLAIM_WHILE_BORROWING: "which has the higher priority for borrowed quota",
    PreemptionReason.FAIR_SHARING: "whose queue has the smaller share",
}
EXCLUSIONS = {
    Cause.NOT_READY: "are not ready",
    Cause.CORDONED: "are cordoned",
    Cause.UNLABELLED: "lack the label {}",
    Cause.TAINT: "have the taint {}",
    Cause.SELECTOR: "do not match the node selector {}",
    Cause.AFFINITY: "do not match the node affinity",
}
_MAX_OBSTACLES = 8


def why_waiting(wait: Wait) -> str:
    opening = _OPENINGS[real_reason(wait)].format(wait.cluster_queue)
    if wait.reason in (WaitReason.WAITING_FOR_PREEMPTED, WaitReason.WAITING_FOR_PODS_READY):
        return opening
    if wait.reason is WaitReason.WAITING_FOR_QUOTA and [type(each) for each in wait.obstacles] == [Unplaced]:
        opening = f"It waits for other Workloads to leave the nodes of ClusterQueue {wait.cluster_queue}"
    details = [_describe(obstacle) for obstacle in wait.obstacles[:_MAX_OBSTACLES]]
    if len(wait.obstacles) > _MAX_OBSTACLES:
        details.append(f"and {len(wait.obstacles) - _MAX_OBSTACLES} more")
    return f"{opening}: {'; '.join(details) or 'what is free is promised to a Workload ahead of it'}"


def real_reason(wait: Wait) -> WaitReason:
    """The reason can come from a flavor that another resource group passed over. The words say what is lacking."""
    shortages = [each for each in wait.obstacles if isinstance(each, Shortage)]
    if wait.reason not in (WaitReason.NO_MATCHING_FLAVOR, WaitReason.EXCEEDS_MAX_QUOTA) or not shortages:
        return wait.reason
    if not all(isinstance(each, Shortage | Mismatch) for each in wait.obstacles):
        return wait.reason
    too_small = {each.flavor for each in shortages if each.needed > each.most}
    hopeless = too_small.issuperset(each.flavor for each in shortages)
    return WaitReason.EXCEEDS_MAX_QUOTA if hopeless else WaitReason.WAITING_FOR_QUOTA


def _describe(obstacle: Obstacle) -> str:
    match obstacle:
        case Uncovered(pod_set, resource):
            return f"pod set {pod_set} requests {resource}, for which there is no quota"
        case Mismatch(pod_set, flavor, problem):
            return f"pod set {pod_set} cannot use flavor {flavor}, as {problem}"
        case AmbiguousTopologyFlavor(pod_set, ()):
            return (
                f"pod set {pod_set} must be placed, but requests nothing from a flavor with a Topology; add a request"
            )
        case AmbiguousTopologyFlavor(pod_set, flavors):
            return f"pod set {pod_set} would be placed by {' and '.join(flavors)} at once; give it only one Topology"
        case Unplaced():
            return _describe_unplaced(obstacle.lasting)
        case Shortage(pod_set, flavor, resource, needed, _, most):
            need = f"pod set {pod_set} needs {format_amount(resource, min(needed, MAX_AMOUNT))} {resource}"
            if needed > most:
                return f"{need}, and flavor {flavor} allows at most {format_amount(resource, min(most, MAX_AMOUNT))}"
            return f"{need}, more than is free in flavor {flavor}"
        case ReservedForBackfill(pod_set, flavor, resource):
            return f"pod set {pod_set} needs {resource} of flavor {flavor}, and its time limit does not end in time"
        case VictimsProtected():
            return "Workloads that it may preempt have not had their minimum run time"
        case _:
            return _describe_hold(obstacle)


def _describe_hold(hold: LimitReached) -> str:
    queue = f"LocalQueue {hold.local_queue.rpartition('/')[2]}"
    match hold:
        case MaxRunningReached(_, most):
            return f"{queue} runs at most {most} at a time"
        case ResourceCapReached(_, resource, needed, _, most):
            need, cap = (format_amount(resource, min(amount, MAX_AMOUNT)) for amount in (needed, most))
            return f"it needs {need} {resource}, and {queue} may hold {cap} in all"
        case TimeLimitTooLong(_, seconds, most):
            return f"its time limit is {seconds} s and {queue} allows {most} s; lower {keys.MAX_EXEC_TIME_SECONDS}"
        case OutOfTurn():
            return f"{queue} starts its Workloads strictly in order"


def _describe_unplaced(failure: Unplaced) -> str:
    if failure.fault:
        return f"pod set {failure.pod_set} cannot be placed on flavor {failure.flavor}, as {failure.fault}"
    pods = f"{failure.pods} pod{'s' * (failure.pods != 1)}"
    where = f"within one {failure.level} of flavor {failure.flavor}" if failure.level else f"on flavor {failure.flavor}"
    text = f"pod set {failure.pod_set} needs room for {pods} {where}"
    if failure.slices:
        text += ", in slices of " + " and ".join(f"{size} per {level}" for level, size in failure.slices)
    if causes := [EXCLUSIONS[cause].format(subject) for (cause, subject), _ in failure.ruled_out[:_MAX_OBSTACLES]]:
        text += f" (not counting nodes that {' or '.join(causes)})"
    return text


def why_stranded(stranded: PlacementFailed) -> str:
    opening = (
        f"Node {', '.join(stranded.failed)} failed, and has no replacement" if stranded.failed else "It has no nodes"
    )
    return f"{opening}: {_describe(stranded.obstacle)}"


def why_preempted(eviction: Eviction) -> str:
    """It names the preemptor by UID only: the victim's owner may have no right to see another namespace."""
    preemptor = eviction.preemptor
    job = preemptor.labels.get(keys.JOB_UID, "UNKNOWN")
    return (
        f"It made way for a Workload (UID: {preemptor.uid}, JobUID: {job}) {GROUNDS[eviction.decision.reason]};"
        f" preemptor path: {eviction.preemptor_path}; preemptee path: {eviction.victim_path}"
    )
