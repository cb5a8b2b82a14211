"""What to do on one connected worker about one Workload. Pure."""

from __future__ import annotations

from enum import Enum

from pykueue.api import state
from pykueue.multikueue import remote_workloads
from pykueue.multikueue.dispatch_state import Site, Situation


class Duty(Enum):
    NOTHING = "leave things as they are"
    OFFER = "create the copy"
    UPDATE = "bring the copy's spec up to date"
    RUN = "create or update the twin, and copy its status back"
    WATCH = "only copy the twin's status back"
    STOP = "have the worker stop the twin, and copy its status back"
    COLLECT = "copy the twin's last status back, and finish the Workload"
    REMOVE = "delete the twin and the copy"


def duty(situation: Situation, site: Site) -> Duty:
    if situation.superseded and site.twins:
        return Duty.WATCH  # the job runs on, until the newer slice has been admitted there too
    if not situation.is_open:
        return Duty.REMOVE
    if state.is_evicted(situation.workload):
        return _after_eviction(situation, site)
    if situation.host:
        return _as_host(situation, site) if site.name == situation.host else Duty.REMOVE
    return _as_candidate(situation, site)


def is_leftover(situation: Situation, site: Site) -> bool:
    """Whether a worker that is not the host holds what remains of an earlier run, or of an earlier spec."""
    if (copy := site.copy) is None:
        return bool(site.twins)
    used = bool(site.twins) or (bool(copy.metadata.owner_references) and not situation.follower)
    ended = state.is_finished(copy) or copy.metadata.deleting
    return used or ended or not remote_workloads.can_stand_for(copy, situation.workload)


def still_running(situation: Situation) -> list[Site]:
    """The workers on which an evicted Workload's job may be running. A job is sent only after it is admitted here."""
    if situation.obstacle or not state.is_admitted(situation.workload):
        return []
    sites = situation.sites.values()
    hosts = [site for site in sites if _was_host(situation, site)]
    return [site for site in hosts or [site for site in sites if not site.connected] if _may_run(situation, site)]


def _was_host(situation: Situation, site: Site) -> bool:
    return site.name == situation.host if situation.host else bool(site.twins)


def _may_run(situation: Situation, site: Site) -> bool:
    if not site.connected:
        return site.name in situation.clusters  # taking a lost worker off the list gives it up at once
    return site.has_live_twins if site.copy is None else not remote_workloads.is_halted(site.copy)


def _after_eviction(situation: Situation, site: Site) -> Duty:
    copy = site.copy
    if copy is None or not (_was_host(situation, site) and state.is_admitted(situation.workload)):
        return Duty.REMOVE
    if remote_workloads.outcome(copy):
        return Duty.COLLECT
    # The worker stops a job, and says when it has, only through a copy that the job has adopted.
    adopted = site.twins and copy.metadata.owner_references
    return Duty.STOP if adopted and not state.is_finished(copy) else Duty.REMOVE


def _as_host(situation: Situation, site: Site) -> Duty:
    if (copy := site.copy) is None:
        return Duty.REMOVE
    if remote_workloads.outcome(copy):
        return Duty.COLLECT
    if not remote_workloads.is_running(copy) or not state.is_admitted(situation.workload) or site.refusal:
        return Duty.NOTHING
    if remote_workloads.is_behind(copy, situation.workload):
        return Duty.UPDATE
    return Duty.NOTHING if situation.follower or site.trouble or not situation.job_found else Duty.RUN


def _as_candidate(situation: Situation, site: Site) -> Duty:
    nominated = site.name in situation.workload.status.nominated_cluster_names and site.name in situation.clusters
    if not nominated or is_leftover(situation, site):
        return Duty.REMOVE
    if site.copy is not None:
        return Duty.UPDATE if remote_workloads.is_behind(site.copy, situation.workload) else Duty.NOTHING
    return Duty.OFFER if situation.may_be_offered and not site.trouble else Duty.NOTHING
