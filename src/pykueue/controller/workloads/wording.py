"""The scheduler's decisions in plain words. Nothing here changes with every other Job, so it is written once."""

from __future__ import annotations

from pykueue.api import keys
from pykueue.api.quantity import MAX_AMOUNT, format_amount
from pykueue.controller.verdicts import Eviction
from pykueue.scheduler import PreemptionReason, Wait, WaitReason
from pykueue.scheduler.decisions import Mismatch, Obstacle, Shortage, Uncovered

_OPENINGS = {
    WaitReason.WAITING_FOR_QUOTA: "It waits for quota in ClusterQueue {}",
    WaitReason.EXCEEDS_MAX_QUOTA: "It needs more than ClusterQueue {} can ever give",
    WaitReason.NO_MATCHING_FLAVOR: "No flavor of ClusterQueue {} suits it",
    WaitReason.WAITING_FOR_PREEMPTED: "It waits for preempted Workloads to stop and free quota for ClusterQueue {}",
    WaitReason.WAITING_FOR_PODS_READY: "It fits in ClusterQueue {}, once all admitted Workloads have their pods ready",
}
_GROUNDS = {
    PreemptionReason.IN_CLUSTER_QUEUE: "which goes first in the same ClusterQueue",
    PreemptionReason.RECLAMATION: "which takes back quota that was lent",
    PreemptionReason.RECLAIM_WHILE_BORROWING: "which has the higher priority for borrowed quota",
    PreemptionReason.FAIR_SHARING: "whose queue has the smaller share",
}
_MAX_OBSTACLES = 8


def why_waiting(wait: Wait) -> str:
    opening = _OPENINGS[wait.reason].format(wait.cluster_queue)
    if wait.reason in (WaitReason.WAITING_FOR_PREEMPTED, WaitReason.WAITING_FOR_PODS_READY):
        return opening
    details = [_describe(obstacle) for obstacle in wait.obstacles[:_MAX_OBSTACLES]]
    if len(wait.obstacles) > _MAX_OBSTACLES:
        details.append(f"and {len(wait.obstacles) - _MAX_OBSTACLES} more")
    return f"{opening}: {'; '.join(details) or 'what is free is promised to a Workload ahead of it'}"


def _describe(obstacle: Obstacle) -> str:
    match obstacle:
        case Uncovered(pod_set, resource):
            return f"pod set {pod_set} requests {resource}, for which there is no quota"
        case Mismatch(pod_set, flavor, problem):
            return f"pod set {pod_set} cannot use flavor {flavor}, as {problem}"
        case Shortage(pod_set, flavor, resource, needed, _, most):
            need = f"pod set {pod_set} needs {format_amount(resource, min(needed, MAX_AMOUNT))} {resource}"
            if needed > most:
                return f"{need}, and flavor {flavor} allows at most {format_amount(resource, min(most, MAX_AMOUNT))}"
            return f"{need}, more than is free in flavor {flavor}"


def why_preempted(eviction: Eviction) -> str:
    """It names the preemptor by UID only: the victim's owner may have no right to see another namespace."""
    preemptor = eviction.preemptor
    job = preemptor.labels.get(keys.JOB_UID, "UNKNOWN")
    return (
        f"It made way for a Workload (UID: {preemptor.uid}, JobUID: {job}) {_GROUNDS[eviction.decision.reason]};"
        f" preemptor path: {eviction.preemptor_path}; preemptee path: {eviction.victim_path}"
    )
