"""The manager's side: gathers each Workload's `Situation`, and writes the answers. It awaits no worker."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from pykueue.api import state
from pykueue.api.clock import Clock
from pykueue.api.config import Configuration
from pykueue.api.workload import Workload, WorkloadStatus
from pykueue.controller.caches import Caches
from pykueue.controller.events import EventRecorder
from pykueue.controller.jobs.dispatch import JobManager
from pykueue.controller.jobs.elsewhere import dispatch_check
from pykueue.controller.multikueue.local_jobs import Parcel, Parcels
from pykueue.controller.multikueue.worker_cache import Link
from pykueue.controller.workloads.reconciler import WorkloadReconciler
from pykueue.controller.workqueue import WorkQueue
from pykueue.jobs import Job, remote
from pykueue.kube import Client
from pykueue.multikueue import siblings
from pykueue.multikueue.dispatch_state import Site, Situation
from pykueue.multikueue.status_plan import Answers, say
from pykueue.multikueue.worker_plan import Duty, duty, still_running
from pykueue.queueing.draft import Draft

WORKERS = 16
MESSAGE_PAUSE = 1.0
"""Seconds for which a new reason for waiting is held back. Most are overtaken by an admission before that."""

Counter = Callable[[str, str], None]
"""Takes a ClusterQueue and a worker."""
Listener = Callable[[str, Workload | None], None]


@dataclass(frozen=True, slots=True)
class Surroundings:
    client: Client
    caches: Caches
    workloads: WorkloadReconciler
    jobs: JobManager
    events: EventRecorder
    config: Configuration
    clock: Clock
    on_dispatched: Counter = lambda cluster_queue, worker: None
    on_admitted: Counter = lambda cluster_queue, worker: None


@dataclass(frozen=True, slots=True)
class Case:
    """A situation, and the objects that acting on it takes."""

    situation: Situation
    parcel: Parcel | None
    replaces: str
    unstarted: Job | None


class Dispatcher:
    def __init__(
        self, around: Surroundings, clusters_of: Callable[[str], tuple[str, ...] | None], absent: Callable[[str], Site]
    ) -> None:
        """`clusters_of` a check is None without its MultiKueueConfig. `absent` describes an unlinked worker."""
        self._around, self._store, self.clock = around, around.caches.workloads, around.clock
        self._clusters_of, self._absent = clusters_of, absent
        self._answers = Answers(around.config.multi_kueue, around.config.wait_for_pods_ready is not None)
        self.collects_garbage = around.config.multi_kueue.gc_interval > 0
        self.work = WorkQueue("Workload", self._reconcile, around.clock, workers=WORKERS)
        self._links: dict[str, tuple[Link, Listener]] = {}
        self._hosts: dict[str, str] = {}
        """A key for each Workload that is ours to dispatch and holds quota. The value outlives its `clusterName`."""
        self._unstarted: dict[str, Job] = {}
        """Jobs of external kinds, as they were before their own controller started them here."""
        self._message_due: dict[str, float] = {}
        self.parcels = Parcels(around.client, around.caches, around.config, self._revisit)

    async def run(self) -> None:
        self._around.jobs.elsewhere.has_stopped = self._has_stopped
        self._around.workloads.before_write.connect(self._amend)
        self._store.subscribe(self._workload_changed)
        self.revisit_all()
        await self.work.run()

    @contextmanager
    def connected(self, link: Link, listener: Listener) -> Iterator[None]:
        self._links[link.name] = link, listener
        try:
            self.revisit_all()
            yield
        finally:
            del self._links[link.name]

    def revisit_all(self) -> None:
        for workload in self._store.values():
            self._workload_changed(None, workload)

    def case(self, key: str) -> Case | None:
        return None if (workload := self._store.get(key)) is None else self._case_of(workload)

    def warn(self, key: str, message: str) -> None:
        if workload := self._store.get(key):
            self._around.events.record(Workload.resource, workload.metadata, "MultiKueue", message, warning=True)

    def note_offer(self, workload: Workload, worker: str) -> None:
        self._around.on_dispatched(_cluster_queue(workload), worker)

    async def note_stop(self, key: str, *, twin_remains: bool) -> None:
        """Nothing runs any more, so make the job's status say so, and let its reconciler release the quota."""
        if (case := self.case(key)) is None:
            return
        situation, parcel = case.situation, case.parcel
        was_sent = state.is_admitted(situation.workload) or state.replaced_key(situation.workload)
        if parcel and was_sent and not situation.obstacle and not (twin_remains and remote.is_external(parcel.kind)):
            await parcel.show(lambda job: job.idle_status())
        self._around.jobs.revisit(situation.workload)

    async def finish(self, seen: Workload, reason: str, message: str) -> None:
        workload = self._store.get(seen.metadata.key)
        if workload is not None and workload.metadata.uid == seen.metadata.uid:
            draft = self._around.workloads.draft(workload)
            draft.finish(reason, message)
            await self._around.workloads.write(draft)

    def _workload_changed(self, old: Workload | None, new: Workload | None) -> None:
        workload = new or old
        assert workload is not None
        key, was_ours = workload.metadata.key, workload.metadata.key in self._hosts
        host = self._host_of(workload)
        if new and _holds_quota(new) and (host or dispatch_check(new, self._around.caches)):
            self._hosts[key] = host
        else:
            self._hosts.pop(key, None)
            self._unstarted.pop(key, None)
            self._message_due.pop(key, None)
        if was_ours or key in self._hosts or (host and siblings.may_have_any(workload)):
            self._wake(key)
            if siblings.may_have_any(workload) and (
                old is None or new is None or siblings.facts(old) != siblings.facts(new)
            ):
                for sibling in self.parcels.siblings(workload):
                    self._wake(sibling.metadata.key)

    def _host_of(self, workload: Workload) -> str:
        remembered = self._hosts.get(workload.metadata.key, "") if state.is_evicted(workload) else ""
        return workload.status.cluster_name or remembered

    def _revisit(self, key: str) -> None:
        if key in self._hosts:
            self._wake(key)

    def _wake(self, key: str) -> None:
        self.work.add(key)
        for _, listener in self._links.values():
            listener(key, self._store.get(key))

    def _case_of(self, workload: Workload) -> Case:
        key = workload.metadata.key
        check, found = dispatch_check(workload, self._around.caches), self.parcels.find(workload)
        parcel = found if isinstance(found, Parcel) else None
        host = self._host_of(workload)
        # A check or a MultiKueueConfig that goes missing stops no job.
        listed = self._clusters_of(check.name) if check else None
        clusters = tuple(filter(None, [workload.status.cluster_name])) if listed is None else listed
        ties = (
            siblings.ties(workload, self.parcels.siblings(workload))
            if siblings.may_have_any(workload)
            else siblings.Ties()
        )
        sites = {name: link.site(key, parcel.kind if parcel else None) for name, (link, _) in self._links.items()}
        named = dict.fromkeys(filter(None, (*clusters, host, ties.pinned)))
        sites = {name: sites.get(name) or self._absent(name) for name in named} | {
            name: site for name, site in sites.items() if site.copy or site.twins
        }
        situation = Situation(
            workload,
            check,
            clusters,
            sites,
            host,
            job_found=bool(parcel and parcel.jobs),
            obstacle=parcel.obstacle if parcel else found if isinstance(found, str) else "",
            pinned=ties.pinned,
            follower=ties.follower,
            superseded=ties.superseded,
        )
        return Case(situation, parcel, ties.replaces, self._unstarted.get(key))

    def _is_quiet(self, situation: Situation) -> bool:
        return all(site.lost_at <= self.clock() for site in still_running(situation))

    def _has_stopped(self, workload: Workload) -> bool:
        case = self._case_of(workload)
        shows_it = case.parcel is None or case.parcel.is_idle or bool(case.situation.obstacle)
        return shows_it and self._is_quiet(case.situation)

    def _amend(self, draft: Draft) -> None:
        """The first nominations ride in the write that reserves the quota, and a stale message goes with the quota."""
        reserved = state.is_reserved(draft.workload)
        if reserved == state.is_reserved(draft.seen) or dispatch_check(draft.workload, self._around.caches) is None:
            return
        situation = self._case_of(draft.workload).situation
        if situation.check is not None and situation.check.state == "Pending":
            if not reserved:
                say(draft, situation, "Pending", "It is offered to the worker clusters once it holds quota here")
            elif situation.job_found and not (situation.obstacle or situation.pinned):
                self._answers.seek_host(draft, situation)

    async def _reconcile(self, key: str) -> float | None:
        if key not in self._hosts or (case := self.case(key)) is None:
            return None
        situation = case.situation
        draft = self._around.workloads.draft(situation.workload)
        self._answers.advance(draft, situation)
        due = self._message_due.pop(key, draft.now + MESSAGE_PAUSE)
        if draft.changed and _only_rewords(draft) and not draft.is_due(due):
            self._message_due[key] = due
        elif draft.changed:
            await self._write(draft, case)
        elif situation.is_open and state.is_evicted(situation.workload):
            # A courier that is stopping a twin reports it itself, once it has fetched the last status.
            stopping = any(site.connected and duty(situation, site) is Duty.STOP for site in situation.sites.values())
            if not stopping and self._is_quiet(situation):
                await self.note_stop(key, twin_remains=False)
        return None if draft.again_at == math.inf else draft.again_at

    async def _write(self, draft: Draft, case: Case) -> None:
        workload, status = draft.seen, draft.workload.status
        winner = "" if workload.status.cluster_name else status.cluster_name
        if winner and case.parcel and remote.is_external(case.parcel.kind):
            self._unstarted[workload.metadata.key] = case.parcel.jobs[0]
        if winner and not self._answers.nominates:
            # An apply cannot remove a list that the external dispatcher owns. The next pass writes the rest.
            choice = {"clusterName": winner, "nominatedClusterNames": None}
            await self._store.patch(workload, {"status": choice}, subresource="status")
        else:
            await self._around.workloads.write(draft)
        if winner:
            self._around.on_admitted(_cluster_queue(workload), winner)


def _only_rewords(draft: Draft) -> bool:
    def wordless(workload: Workload) -> WorkloadStatus:
        checks = tuple(replace(check, message="") for check in workload.status.admission_checks)
        return replace(workload.status, admission_checks=checks)

    return wordless(draft.seen) == wordless(draft.workload)


def _cluster_queue(workload: Workload) -> str:
    return workload.status.admission.cluster_queue if workload.status.admission else ""


def _holds_quota(workload: Workload) -> bool:
    return state.is_reserved(workload) and not state.is_finished(workload)
