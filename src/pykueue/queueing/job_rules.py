"""What to do next with a job and its Workload: the job runs exactly while the Workload is admitted.

These are the only such rules. They serve every job kind, and pod groups too.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from pykueue.api import conditions, dependencies, keys, state
from pykueue.api.config import Configuration
from pykueue.api.meta import Json
from pykueue.api.workload import AdmissionCheckState, ReclaimablePods, Workload
from pykueue.jobs import Job, JobKind, remote
from pykueue.jobs.compose import Priority
from pykueue.jobs.job import WORKLOAD_DELETED, is_dispatched, is_stopped
from pykueue.jobs.pods.group import has_parent
from pykueue.queueing import checks, giving_way
from pykueue.queueing.admitted_pods import AdmittedPod
from pykueue.queueing.draft import Draft
from pykueue.queueing.edits import held_pods
from pykueue.queueing.giving_way import notice_edits
from pykueue.queueing.lifecycle import DEACTIVATED_BY_US, FAILED_TO_START

JOB_EDITED = "JobEdited"


class Facts(NamedTuple):
    """What the rules need to know of the rest of the cluster."""

    queued: bool = True
    """Whether the job asks to be queued, in a namespace that is managed."""
    labelled_priority: Priority | None = None
    """The priority of the WorkloadPriorityClass in the job's label, if the class exists."""
    dispatch_check: AdmissionCheckState | None = None
    stopped_remotely: bool = True
    """Whether no worker cluster runs the job of an evicted Workload any more."""


class Start(Struct, frozen=True):
    """Take a step towards running the job."""


class Stop(Struct, frozen=True):
    """Take a step towards a suspended job, if one is left."""

    reason: str
    message: str


class Report(Struct, frozen=True):
    """Put the job's progress into the Workload's status, if there is any."""

    release_quota: bool
    pods_ready: bool


class ShowNotice(Struct, frozen=True):
    """Make the job show the Workload's notice, or that it has none."""


class SyncHold(Struct, frozen=True):
    """Put the Workload on hold, or take it off, as the job is."""


class PatchWorkload(Struct, frozen=True):
    patch: Json


class Finish(Struct, frozen=True):
    reason: str
    message: str


class Deactivate(Struct, frozen=True):
    reason: str
    message: str


class RemoveFinalizers(Struct, frozen=True):
    """Remove the finalizers of the job and of the Workload."""


class DeleteWorkload(Struct, frozen=True):
    """Delete the Workload, and remove its finalizer."""


class DeleteJob(Struct, frozen=True):
    at: float
    message: str


Action = (
    Start
    | Stop
    | Report
    | ShowNotice
    | SyncHold
    | PatchWorkload
    | Finish
    | Deactivate
    | RemoveFinalizers
    | DeleteWorkload
    | DeleteJob
)


def next_actions(kind: JobKind, job: Job, workload: Workload, facts: Facts, config: Configuration) -> Iterator[Action]:
    """The actions that are due, in order.

    Only the first that has something to write is carried out, and its write brings about the next pass. So whatever
    follows a `Stop` applies to a job that has been suspended.
    """
    if state.is_finished(workload):
        yield RemoveFinalizers()
    elif workload.metadata.deleting:
        if not job.outcome:
            yield Stop(WORKLOAD_DELETED, "Workload is deleted")
        yield RemoveFinalizers()
    elif job.on_hold or (state.is_on_hold(workload) and not has_parent(workload)):
        if hold_differs(job, workload):
            yield SyncHold()
    elif outcome := job.outcome:
        yield Finish("Succeeded" if outcome.succeeded else "Failed", outcome.message)
    else:
        yield from _stop(job, workload)
        yield _report(job, workload, facts, config)
        if notice_edits(job, workload):
            yield ShowNotice()
        if not has_parent(workload) and (patch := label_patch(job, workload, facts.labelled_priority)):
            yield PatchWorkload(patch)
        elif workload.spec.active:
            yield from _start(kind, job, workload, facts)
        else:
            yield from _expire(workload, config)


def hold_differs(job: Job, workload: Workload) -> bool:
    return bool(job.on_hold) != state.is_on_hold(workload) and workload.spec.active


def label_patch(job: Job, workload: Workload, labelled_priority: Priority | None) -> Json:
    """The patch that carries a job's edited queue, priority class, gates, dependencies or stop over to its Workload."""
    if is_dispatched(workload.metadata):
        reported = giving_way.reported_by(job, workload)  # its manager does the rest, from the labels of the original
        return {"metadata": {"annotations": reported}} if reported else {}
    spec: Json = {}
    # A slice takes over in the queue where the job's pods are running.
    settled = state.is_reserved(workload) or (state.replaced_key(workload) and not job.suspended)
    if job.queue_name and job.queue_name != workload.spec.queue_name and not settled:
        spec["queueName"] = job.queue_name
    current = state.class_name(workload)
    may_change = current or (workload.spec.priority_class_ref is None and not state.is_reserved(workload))
    if labelled_priority and job.metadata.labels.get(keys.PRIORITY_CLASS) != current and may_change:
        spec["priority"], spec["priorityClassRef"] = labelled_priority
    active, annotations = _activity(job, workload)
    if "queueName" in spec and keys.FIRST_QUEUE not in workload.metadata.annotations:
        annotations[keys.FIRST_QUEUE] = workload.spec.queue_name
    if active != workload.spec.active:
        spec["active"] = active
    gates = job.metadata.annotations.get(keys.ADMISSION_GATED_BY) or None
    follows = job.features.admission_gates and not job.prebuilt_workload
    if follows and gates != (workload.metadata.annotations.get(keys.ADMISSION_GATED_BY) or None):
        annotations[keys.ADMISSION_GATED_BY] = gates
    annotations |= giving_way.reported_by(job, workload)
    if not (job.prebuilt_workload or state.is_reserved(workload)):
        annotations |= dependencies.following(workload.metadata.annotations, job.metadata.annotations)
    return ({"spec": spec} if spec else {}) | ({"metadata": {"annotations": annotations}} if annotations else {})


def _activity(job: Job, workload: Workload) -> tuple[bool, Json]:
    """Whether the Workload is to be active, after any stop or resume of its job, and the annotations that note it."""
    active, noted = workload.spec.active, workload.metadata.annotations
    if is_stopped(job.metadata):
        takes_effect = active and not state.holds(workload, state.DEACTIVATION_TARGET)
        return (False, {keys.STOPPED: "true"}) if takes_effect else (active, {})
    resumed_at = job.metadata.annotations.get(keys.RESUMED_AT) or noted.get(keys.RESUMED_AT)
    if keys.STOPPED not in noted and resumed_at == noted.get(keys.RESUMED_AT):
        return active, {}
    return active or state.owner_may_resume(workload), {keys.STOPPED: None, keys.RESUMED_AT: resumed_at}


def _stop(job: Job, workload: Workload) -> Iterator[Stop]:
    evicted = state.holds(workload, state.EVICTED)
    if evicted and state.is_reserved(workload):
        yield Stop(f"WorkloadEvictedDueTo{evicted.reason}", evicted.message)
    # An elastic job runs on while it waits to grow: a gate holds back the pods that it has no quota for.
    elif job.stopping or not (job.suspended or state.is_admitted(workload) or _is_growing(job, workload)):
        yield Stop("NotAdmitted", "Not admitted by cluster queue")


def _is_growing(job: Job, workload: Workload) -> bool:
    return job.elastic and bool(state.replaced_key(workload))


def _report(job: Job, workload: Workload, facts: Facts, config: Configuration) -> Report:
    release = (
        state.is_evicted(workload)
        and state.is_reserved(workload)
        and (not job.active or (job.features.fast_quota_release and job.terminating))
        and facts.stopped_remotely
    )
    # The pods of a StatefulSet stay gated here while it runs in a worker cluster, so MultiKueue speaks for them.
    pods_are_remote = has_parent(workload) and workload.status.cluster_name
    return Report(release, pods_ready=config.wait_for_pods_ready is not None and not pods_are_remote)


def _start(kind: JobKind, job: Job, workload: Workload, facts: Facts) -> Iterator[Start | Deactivate | DeleteWorkload]:
    if not job.suspended or not state.is_admitted(workload) or state.is_evicted(workload):
        return
    # Without a `managedBy`, only being suspended keeps a job that runs in a worker cluster from running here too.
    worker, for_workers = workload.status.cluster_name, remote.is_managed_by_multikueue(kind, job)
    would_run_twice = worker and not for_workers
    if not facts.queued:
        yield DeleteWorkload()  # the job has left the queues, so its turn goes to others
    elif would_run_twice or state.holds(workload, state.DEACTIVATION_TARGET):
        return
    elif for_workers and not (worker or facts.dispatch_check):
        why = "Its managedBy leaves it to a worker cluster, and its queue has no MultiKueue check"
        yield Deactivate("NoWorkerCluster", f"{why}; join a worker and resume it, or submit it again without managedBy")
    else:
        yield Start()


def _expire(workload: Workload, config: Configuration) -> Iterator[DeleteJob]:
    retention = config.object_retention_policies.workloads.after_deactivated_by_kueue
    evicted = state.holds(workload, state.EVICTED)
    if retention is None or evicted is None or not evicted.reason.startswith(DEACTIVATED_BY_US):
        return
    if state.holds(workload, state.REQUEUED) and not state.is_reserved(workload):
        return  # it was reactivated since, so this time it is a user who deactivated it
    due = evicted.last_transition_time.timestamp() + retention
    yield DeleteJob(due, f"It has been deactivated for {retention:g} s")


# What a job's own status says about its Workload


def note_reclaimable(draft: Draft, job: Job) -> None:
    if not job.features.reclaimable_pods:
        return
    workload, reported = draft.workload, job.reclaimable_pods()
    if not reported and not workload.status.reclaimable_pods:
        return
    if job.elastic or _has_outgrown(job, workload):  # the job counts from its own size, and not from the Workload's
        needed = {each.name: each.count - reported.get(each.name, 0) for each in job.pod_sets()}
        reported = {each.name: each.count - needed.get(each.name, each.count) for each in workload.spec.pod_sets}
    # Quota that was given back may be in use by now, so it cannot be taken again under the same reservation.
    floor = {each.name: each.count for each in workload.status.reclaimable_pods if state.is_reserved(workload)}
    counts = {
        pod_set.name: min(max(reported.get(pod_set.name, 0), floor.get(pod_set.name, 0)), pod_set.count)
        for pod_set in workload.spec.pod_sets
    }
    draft.update(reclaimable_pods=tuple(ReclaimablePods(name, count) for name, count in counts.items() if count))


def _has_outgrown(job: Job, workload: Workload) -> bool:
    """Whether the job was given more pods than its Workload names, which costs nothing once enough have finished."""
    sizes = {each.name: each.count for each in workload.spec.pod_sets}
    is_group = keys.IS_GROUP_WORKLOAD in workload.metadata.annotations
    return not is_group and any(each.count > sizes.get(each.name, each.count) for each in job.pod_sets())


def note_edit_taken(draft: Draft) -> None:
    """Let a Workload that was evicted for an edit back into its queue. Without quota, it matches its job by now."""
    kept_out = state.fails(draft.workload, state.REQUEUED)
    if kept_out and kept_out.reason == JOB_EDITED and not state.is_reserved(draft.workload):
        draft.set(state.REQUEUED, True, JOB_EDITED, "It has its job's new size")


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
        note_lack_of_pods(draft)
    elif state.holds(draft.workload, type):
        draft.set(type, False, "PodsReady", "It has all its pods")


def note_lack_of_pods(draft: Draft) -> None:
    evicted = state.holds(draft.workload, state.EVICTED)
    cause = (evicted.reason, evicted.message) if evicted else ("PodsFailed", "Some of its pods must be replaced")
    draft.set(state.WAITING_FOR_REPLACEMENT_PODS, True, *cause)


def note_failed_start(draft: Draft, why: str) -> None:
    """Evict a Workload whose job cannot take its admission. The next may suit it, so it is queued after a back-off."""
    message = f"Its admission cannot be applied to its job: {why}"
    draft.evict(FAILED_TO_START, message)
    stats = draft.workload.status.scheduling_stats
    failures = sum(each.count for each in stats.evictions if each.reason == FAILED_TO_START) if stats else 1
    checks.postpone(draft, draft.now + checks.back_off(failures - 1, first=10))


def have_started(pods: Sequence[AdmittedPod], workload: Workload) -> bool:
    """Whether all the pods that the Workload pays for are there, and unready at most for having finished a step."""
    live = [pod for pod in pods if pod.is_live]
    return len(live) >= sum(held_pods(workload).values()) and all(pod.ready for pod in live)


def note_pods_ready(draft: Draft, ready: bool) -> None:
    before = conditions.find(draft.workload.status.conditions, state.PODS_READY)
    admitted = state.is_admitted(draft.workload)
    if admitted and ready:
        recovered = before is not None and before.reason in ("WaitForRecovery", "Recovered")
        draft.set(state.PODS_READY, True, "Recovered" if recovered else "Started", "All its pods are ready")
    elif admitted and before is not None and (before.status == "True" or before.reason == "WaitForRecovery"):
        draft.set(state.PODS_READY, False, "WaitForRecovery", "Some of its pods are no longer ready")
    elif before is not None and before.reason != "WaitForStart":
        draft.set(state.PODS_READY, False, "WaitForStart", "Its pods have not started")
