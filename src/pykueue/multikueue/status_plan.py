"""The plan for a Workload's status on the manager: nominations, the winning worker, and the state of its check."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from pykueue.api import conditions, state
from pykueue.api.clock import as_datetime
from pykueue.api.config.settings import INCREMENTAL_DISPATCHER, IncrementalDispatcher, MultiKueue
from pykueue.api.workload import CheckState, Workload
from pykueue.jobs.job import timestamp
from pykueue.jobs.pods.group import has_parent
from pykueue.multikueue import copies
from pykueue.multikueue.dispatch_state import DispatchState, WorkerView, is_leftover, still_running
from pykueue.queueing.draft import Draft

ALL_AT_ONCE = MultiKueue().dispatcher_name
ROUND_SECONDS = 300
MAX_NOMINATED = 20
LONGEST_BACKOFF = 300
"""Seconds. A job that has run for this long begins anew with no back-off."""
_LONGEST_QUOTE = 400


@dataclass(frozen=True, slots=True)
class StatusPlanner:
    """Edits a draft of a Workload's status to follow a `DispatchState`. It holds only the settings."""

    settings: MultiKueue
    awaits_pods: bool = False
    in_listed_order: bool = True

    @property
    def nominates(self) -> bool:
        """Whether the workers are nominated here, rather than by an external dispatcher."""
        return self.settings.dispatcher_name in (ALL_AT_ONCE, INCREMENTAL_DISPATCHER)

    def advance(self, draft: Draft, dispatch: DispatchState) -> None:
        check, workload = dispatch.check, dispatch.workload
        if not dispatch.belongs_on_workers or (check is not None and check.state in ("Retry", "Rejected")):
            return
        if state.is_evicted(workload):
            _await_stop(draft, dispatch)
        elif dispatch.assigned:
            self._follow_assigned(draft, dispatch, dispatch.workers[dispatch.assigned])
        elif dispatch.runs_here and not state.is_admitted(workload):
            set_check(
                draft, dispatch, "Ready", "It runs in this cluster, as it is older than its queue's use of workers"
            )
        elif check is not None and check.state == "Ready" and not dispatch.runs_here:
            _retry(draft, dispatch, "No worker cluster has admitted it")
        elif state.is_admitted(workload):
            return  # it was running here before its queue got the check
        elif dispatch.rejection:
            set_check(draft, dispatch, "Rejected", dispatch.rejection)
        elif (winner := _winner(dispatch)) is not None:
            draft.update(cluster_name=winner.name, nominated_cluster_names=())
            self._follow_assigned(draft, dispatch, winner)
        elif dispatch.job_found:
            self.nominate(draft, dispatch)

    def nominate(self, draft: Draft, dispatch: DispatchState) -> None:
        if dispatch.pinned and (why := _why_given_up(draft, dispatch, dispatch.workers[dispatch.pinned])):
            _retry(draft, dispatch, why)
            return
        draft.update(nominated_cluster_names=self._nominees(draft, dispatch))
        set_check(draft, dispatch, "Pending", self._why_waiting(draft.workload, dispatch))

    def _nominees(self, draft: Draft, dispatch: DispatchState) -> tuple[str, ...]:
        before = dispatch.workload.status.nominated_cluster_names
        if dispatch.pinned or dispatch.follower:
            return (dispatch.pinned,) if dispatch.pinned else ()
        if not self.nominates:
            return before
        if self.settings.dispatcher_name == ALL_AT_ONCE:
            workers = (dispatch.workers[name] for name in sorted(dispatch.clusters))
            return tuple(each.name for each in workers if not each.problem or (each.connecting and each.name in before))
        # Rounds are counted from the reservation, so that a restart neither adds nor loses one.
        reservation = state.holds(dispatch.workload, state.QUOTA_RESERVED)
        since = reservation.last_transition_time.timestamp() if reservation else draft.now
        rounds = 1 + max(0, int((draft.now - since) // ROUND_SECONDS))
        count = rounds * (self.settings.incremental_dispatcher_config or IncrementalDispatcher()).step_size
        if count < len(dispatch.clusters):
            draft.is_due(since + rounds * ROUND_SECONDS)
        order = dispatch.clusters if self.in_listed_order else sorted(dispatch.clusters)
        return tuple(dict.fromkeys((*before, *order[:count])))[:MAX_NOMINATED]

    def _why_waiting(self, workload: Workload, dispatch: DispatchState) -> str:
        nominated = workload.status.nominated_cluster_names
        if dispatch.follower and not nominated:
            return "It waits for the first group of its job to be admitted by a worker cluster"
        if not (self.nominates or nominated):
            return f"It waits for the dispatcher {self.settings.dispatcher_name} to nominate a worker cluster"
        if not dispatch.clusters:
            return "It has no worker cluster to go to; see the Active condition of this AdmissionCheck"
        if not dispatch.may_be_offered:
            return "It is offered to the worker clusters once its other admission checks are Ready"
        return ". ".join(["It waits for a worker cluster to admit it", *_worker_messages(dispatch, nominated)])

    def _follow_assigned(self, draft: Draft, dispatch: DispatchState, worker: WorkerView) -> None:
        copy, there = worker.copy, f"worker cluster {worker.name}"
        if why := _why_given_up(draft, dispatch, worker):
            _retry(draft, dispatch, why)
        elif not worker.connected:
            if dispatch.check is not None and not worker.connecting:
                fate = f"it is dispatched again unless that is back by {_time(worker.lost_at)}"
                set_check(draft, dispatch, dispatch.check.state, f"It was admitted by {there}, which is away; {fate}")
        elif copies.outcome(copy):
            return
        elif copy is None or not copies.is_running(copy):
            _retry(draft, dispatch, f"In {there}, {_what_became_of(copy)}")
        elif worker.evicted_pod:
            _retry(draft, dispatch, f"In {there}, its pod {worker.evicted_pod} was evicted")
        elif worker.refusal:
            _retry(draft, dispatch, f"Its job cannot be created in {there}: {worker.refusal}")
        else:
            set_check(draft, dispatch, "Ready", f"It was admitted by {there}")
            _end_delay_of_topology(draft)
            if self.awaits_pods and has_parent(copy) and state.is_admitted(draft.workload):
                _note_pods_ready(draft, copy)


def set_check(draft: Draft, dispatch: DispatchState, answer: CheckState, message: str, **fields: int | None) -> None:
    """Set the state, the message and any other fields of the Workload's MultiKueue check."""
    name = dispatch.check.name if dispatch.check else None
    checks = list(draft.workload.status.admission_checks)
    for index, check in enumerate(checks):
        if check.name == name and (check.state, check.message) != (answer, message):
            since = check.last_transition_time if check.state == answer else draft.timestamp
            checks[index] = replace(check, state=answer, message=message, last_transition_time=since, **fields)
            draft.update(admission_checks=tuple(checks))


def _retry(draft: Draft, dispatch: DispatchState, why: str) -> None:
    """Have the Workload evicted and queued again: at once the first time, then after 2 s, 4 s and so on."""
    if dispatch.check is None:  # its queue has lost the check since it was dispatched
        draft.evict("AdmissionCheck", why)
        return
    admitted = state.holds(dispatch.workload, state.ADMITTED)
    ran_for = draft.now - admitted.last_transition_time.timestamp() if admitted else 0
    retries = dispatch.check.retry_count if ran_for < LONGEST_BACKOFF else None
    pause = min(2 ** min(retries, 31), LONGEST_BACKOFF) if retries else None
    set_check(draft, dispatch, "Retry", why, retry_count=retries, requeue_after_seconds=pause)


def _winner(dispatch: DispatchState) -> WorkerView | None:
    """The worker that admitted its copy first, once no other is seen to run the job."""
    workload = dispatch.workload
    if not dispatch.may_be_offered or any(worker.has_live_jobs for worker in dispatch.workers.values()):
        return None
    admissions = {
        name: admitted.last_transition_time
        for name in workload.status.nominated_cluster_names
        if name in dispatch.clusters and (copy := (worker := dispatch.workers[name]).copy) is not None
        if (admitted := state.holds(copy, state.ADMITTED)) and copies.is_running(copy)
        if not (worker.problem or worker.refusal or is_leftover(dispatch, worker) or copies.is_outdated(copy, workload))
    }
    return dispatch.workers[min(admissions, key=admissions.__getitem__)] if admissions else None


def _why_given_up(draft: Draft, dispatch: DispatchState, worker: WorkerView) -> str:
    if worker.name not in dispatch.clusters:
        return f"Worker cluster {worker.name} is no longer in its MultiKueueConfig"
    if not worker.connected and draft.is_due(worker.lost_at):
        return f"Worker cluster {worker.name} has been away for longer than multiKueue.workerLostTimeout"
    return ""


def _await_stop(draft: Draft, dispatch: DispatchState) -> None:
    for worker in still_running(dispatch):
        if not draft.is_due(worker.lost_at):
            limit = f", which is away, or until {_time(worker.lost_at)}" if worker.lost_at < math.inf else ""
            message = f"It keeps its quota until its job has stopped in worker cluster {worker.name}{limit}"
            set_check(draft, dispatch, "Pending", message)
            return


def _worker_messages(dispatch: DispatchState, nominated: tuple[str, ...]) -> Iterator[str]:
    for worker in dispatch.workers.values():
        copy = worker.copy
        denial = copy and (state.fails(copy, state.QUOTA_RESERVED) or state.fails(copy, state.ADMITTED))
        if worker.has_live_jobs:
            yield f"{worker.name}: an earlier run of its job is being removed"
        elif why := worker.problem or worker.refusal or (denial.message if denial else ""):
            yield f"{worker.name}: {why[:_LONGEST_QUOTE]}"
    for name in nominated:
        if name not in dispatch.clusters:
            yield f"{name}: it is nominated, but is not in the MultiKueueConfig"


def _what_became_of(copy: Workload | None) -> str:
    if copy is None or copy.metadata.deleting:
        return "its Workload was deleted"
    if evicted := state.holds(copy, state.EVICTED):
        return f"it was evicted: {evicted.message[:_LONGEST_QUOTE]}"
    if finished := state.holds(copy, state.FINISHED):
        return f"its Workload ended as {finished.reason}: {finished.message[:_LONGEST_QUOTE]}"
    return "it is no longer admitted"


def _end_delay_of_topology(draft: Draft) -> None:
    """Mark delayed topology requests Ready: a worker admits pods only once it has placed them."""
    admission = draft.workload.status.admission
    if admission and any(each.delayed_topology_request == "Pending" for each in admission.pod_set_assignments):
        assignments = tuple(
            replace(each, delayed_topology_request="Ready") if each.delayed_topology_request else each
            for each in admission.pod_set_assignments
        )
        draft.update(admission=replace(admission, pod_set_assignments=assignments))


def _note_pods_ready(draft: Draft, copy: Workload) -> None:
    if (theirs := conditions.find(copy.status.conditions, state.PODS_READY)) is None:
        draft.set(state.PODS_READY, True, "Started", "Its worker cluster does not report on its pods")
    else:
        draft.set(state.PODS_READY, theirs.status == "True", theirs.reason, theirs.message)


def _time(seconds: float) -> str:
    return timestamp(as_datetime(seconds))
