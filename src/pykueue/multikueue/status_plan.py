"""What the dispatcher puts into a Workload's status: nominations, the host, and the answer of its check. Pure."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from pykueue.api import conditions, state
from pykueue.api.clock import as_datetime
from pykueue.api.config import sections
from pykueue.api.workload import CheckState, Workload
from pykueue.jobs.job import timestamp
from pykueue.jobs.pods.group import has_parent
from pykueue.multikueue import remote_workloads
from pykueue.multikueue.dispatch_state import Site, Situation
from pykueue.multikueue.worker_plan import is_leftover, still_running
from pykueue.queueing.draft import Draft

ALL_AT_ONCE = sections.MultiKueue().dispatcher_name
ROUND_SECONDS = 300
MAX_NOMINATED = 20
_LONGEST_QUOTE = 400


@dataclass(frozen=True, slots=True)
class Answers:
    settings: sections.MultiKueue
    awaits_pods: bool = False

    @property
    def nominates(self) -> bool:
        """Whether we do, rather than an external dispatcher."""
        return self.settings.dispatcher_name in (ALL_AT_ONCE, sections.INCREMENTAL_DISPATCHER)

    def advance(self, draft: Draft, situation: Situation) -> None:
        check, workload = situation.check, situation.workload
        if not situation.is_open or (check is not None and check.state in ("Retry", "Rejected")):
            return
        if state.is_evicted(workload):
            _await_stop(draft, situation)
        elif situation.host:
            self._follow_host(draft, situation, situation.sites[situation.host])
        elif check is not None and check.state == "Ready":
            _retry(draft, situation, "No worker cluster has admitted it")
        elif state.is_admitted(workload):
            return  # it was running here before its queue got the check
        elif situation.obstacle:
            say(draft, situation, "Rejected", situation.obstacle)
        elif (winner := _winner(situation)) is not None:
            draft.update(cluster_name=winner.name, nominated_cluster_names=())
            self._follow_host(draft, situation, winner)
        elif situation.job_found:
            self.seek_host(draft, situation)

    def seek_host(self, draft: Draft, situation: Situation) -> None:
        if situation.pinned and (why := _given_up(draft, situation, situation.sites[situation.pinned])):
            _retry(draft, situation, why)
            return
        draft.update(nominated_cluster_names=self._nominees(draft, situation))
        say(draft, situation, "Pending", self._why_waiting(draft.workload, situation))

    def _nominees(self, draft: Draft, situation: Situation) -> tuple[str, ...]:
        before = situation.workload.status.nominated_cluster_names
        if situation.pinned or situation.follower:
            return (situation.pinned,) if situation.pinned else ()
        if not self.nominates:
            return before
        if self.settings.dispatcher_name == ALL_AT_ONCE:
            sites = (situation.sites[name] for name in sorted(situation.clusters))
            return tuple(site.name for site in sites if not site.trouble or (site.connecting and site.name in before))
        # Rounds are counted from the reservation, so that a restart neither adds nor loses one.
        reservation = state.holds(situation.workload, state.QUOTA_RESERVED)
        since = reservation.last_transition_time.timestamp() if reservation else draft.now
        rounds = 1 + max(0, int((draft.now - since) // ROUND_SECONDS))
        count = rounds * (self.settings.incremental_dispatcher_config or sections.IncrementalDispatcher()).step_size
        if count < len(situation.clusters):
            draft.is_due(since + rounds * ROUND_SECONDS)
        return tuple(dict.fromkeys((*before, *situation.clusters[:count])))[:MAX_NOMINATED]

    def _why_waiting(self, workload: Workload, situation: Situation) -> str:
        nominated = workload.status.nominated_cluster_names
        if situation.follower and not nominated:
            return "It waits for the first group of its job to be admitted by a worker cluster"
        if not (self.nominates or nominated):
            return f"It waits for the dispatcher {self.settings.dispatcher_name} to nominate a worker cluster"
        if not situation.clusters:
            return "It has no worker cluster to go to; see the Active condition of this AdmissionCheck"
        if not situation.may_be_offered:
            return "It is offered to the worker clusters once its other admission checks are Ready"
        return ". ".join(["It waits for a worker cluster to admit it", *_hindrances(situation, nominated)])

    def _follow_host(self, draft: Draft, situation: Situation, host: Site) -> None:
        copy, there = host.copy, f"worker cluster {host.name}"
        if why := _given_up(draft, situation, host):
            _retry(draft, situation, why)
        elif not host.connected:
            if situation.check is not None and not host.connecting:
                fate = f"it is dispatched again unless that is back by {_time(host.lost_at)}"
                say(draft, situation, situation.check.state, f"It was admitted by {there}, which is away; {fate}")
        elif remote_workloads.outcome(copy):
            return
        elif copy is None or not remote_workloads.is_running(copy):
            _retry(draft, situation, f"In {there}, {_what_became_of(copy)}")
        elif host.refusal:
            _retry(draft, situation, f"Its job cannot be created in {there}: {host.refusal}")
        else:
            say(draft, situation, "Ready", f"It was admitted by {there}")
            _end_delay_of_topology(draft)
            if self.awaits_pods and has_parent(copy) and state.is_admitted(draft.workload):
                _note_pods_ready(draft, copy)


def say(draft: Draft, situation: Situation, answer: CheckState, message: str) -> None:
    name = situation.check.name if situation.check else None
    checks = list(draft.workload.status.admission_checks)
    for index, check in enumerate(checks):
        if check.name == name and (check.state, check.message) != (answer, message):
            since = check.last_transition_time if check.state == answer else draft.timestamp
            checks[index] = replace(check, state=answer, message=message, last_transition_time=since)
            draft.update(admission_checks=tuple(checks))


def _retry(draft: Draft, situation: Situation, why: str) -> None:
    if situation.check is None:  # its queue has lost the check since it was dispatched
        draft.evict("AdmissionCheck", why)
    else:
        say(draft, situation, "Retry", why)


def _winner(situation: Situation) -> Site | None:
    """The worker that admitted its copy first, once no other is seen to run the job."""
    workload = situation.workload
    if not situation.may_be_offered or any(site.has_live_twins for site in situation.sites.values()):
        return None
    admissions = {
        name: admitted.last_transition_time
        for name in workload.status.nominated_cluster_names
        if name in situation.clusters and (copy := (site := situation.sites[name]).copy) is not None
        if (admitted := state.holds(copy, state.ADMITTED)) and remote_workloads.is_running(copy)
        if not (
            site.trouble or site.refusal or is_leftover(situation, site) or remote_workloads.is_behind(copy, workload)
        )
    }
    return situation.sites[min(admissions, key=admissions.__getitem__)] if admissions else None


def _given_up(draft: Draft, situation: Situation, site: Site) -> str:
    if site.name not in situation.clusters:
        return f"Worker cluster {site.name} is no longer in its MultiKueueConfig"
    if not site.connected and draft.is_due(site.lost_at):
        return f"Worker cluster {site.name} has been away for longer than multiKueue.workerLostTimeout"
    return ""


def _await_stop(draft: Draft, situation: Situation) -> None:
    for site in still_running(situation):
        if not draft.is_due(site.lost_at):
            limit = f", which is away, or until {_time(site.lost_at)}" if site.lost_at < math.inf else ""
            message = f"It keeps its quota until its job has stopped in worker cluster {site.name}{limit}"
            say(draft, situation, "Pending", message)
            return


def _hindrances(situation: Situation, nominated: tuple[str, ...]) -> Iterator[str]:
    for site in situation.sites.values():
        copy = site.copy
        denial = copy and (state.fails(copy, state.QUOTA_RESERVED) or state.fails(copy, state.ADMITTED))
        if site.has_live_twins:
            yield f"{site.name}: an earlier run of its job is being removed"
        elif why := site.trouble or site.refusal or (denial.message if denial else ""):
            yield f"{site.name}: {why[:_LONGEST_QUOTE]}"
    for name in nominated:
        if name not in situation.clusters:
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
    """The worker has placed the pods, or it would not have admitted them."""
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
