"""What a job's own status says about its Workload."""

from __future__ import annotations

from pykueue.api import conditions, state
from pykueue.api.workload import ReclaimablePods
from pykueue.jobs import Job
from pykueue.queueing.draft import Draft


def note_reclaimable(draft: Draft, job: Job) -> None:
    workload, reported = draft.workload, job.reclaimable_pods()
    if not reported and not workload.status.reclaimable_pods:
        return
    if job.elastic:  # the job counts from its own size, which need not be this slice's
        needed = {each.name: each.count - reported.get(each.name, 0) for each in job.pod_sets()}
        reported = {each.name: each.count - needed.get(each.name, each.count) for each in workload.spec.pod_sets}
    # Quota that was given back may be in use by now, so it cannot be taken again under the same reservation.
    floor = {each.name: each.count for each in workload.status.reclaimable_pods if state.is_reserved(workload)}
    counts = {
        pod_set.name: min(max(reported.get(pod_set.name, 0), floor.get(pod_set.name, 0)), pod_set.count)
        for pod_set in workload.spec.pod_sets
    }
    draft.update(reclaimable_pods=tuple(ReclaimablePods(name, count) for name, count in counts.items() if count))


def note_hold(draft: Draft, job: Job) -> None:
    if not job.on_hold:
        draft.set(state.QUOTA_RESERVED, False, "PendingEvaluation", "It is no longer on hold")
        return
    if state.is_evicted(draft.workload) and state.is_reserved(draft.workload):
        draft.release()
    draft.unreserve("OnHold", job.on_hold)


def note_missing_pods(draft: Draft, job: Job) -> None:
    """Set `WaitingForReplacementPods`. It keeps an evicted group out of its queue, so it goes with the release."""
    type = state.WAITING_FOR_REPLACEMENT_PODS
    if job.lacks_pods:
        evicted = state.holds(draft.workload, state.EVICTED)
        cause = (evicted.reason, evicted.message) if evicted else ("PodsFailed", "Some of its pods must be replaced")
        draft.set(type, True, *cause)
    elif state.holds(draft.workload, type):
        draft.set(type, False, "PodsReady", "It has all its pods")


def note_pods_ready(draft: Draft, job: Job) -> None:
    before = conditions.find(draft.workload.status.conditions, state.PODS_READY)
    admitted = state.is_admitted(draft.workload)
    if admitted and job.pods_ready:
        recovered = before is not None and before.reason in ("WaitForRecovery", "Recovered")
        draft.set(state.PODS_READY, True, "Recovered" if recovered else "Started", "All its pods are ready")
    elif admitted and before is not None and (before.status == "True" or before.reason == "WaitForRecovery"):
        draft.set(state.PODS_READY, False, "WaitForRecovery", "Some of its pods are no longer ready")
    elif before is not None and before.reason != "WaitForStart":
        draft.set(state.PODS_READY, False, "WaitForStart", "Its pods have not started")
