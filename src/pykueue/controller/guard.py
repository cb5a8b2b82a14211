"""The guard, which acts on pods that their Workload does not cover, or that do not stop. It trusts no adapter."""

from __future__ import annotations

from typing import NamedTuple

from pykueue.api import keys, state
from pykueue.api.clock import Clock
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches, follow
from pykueue.controller.ownership import job_uid
from pykueue.controller.remaining_pods import RemainingPods
from pykueue.controller.signals import Signal
from pykueue.controller.workloads import WorkloadReconciler
from pykueue.controller.workqueue import WorkQueue, for_each, rest_after
from pykueue.jobs.job import is_dispatched
from pykueue.queueing import real_size
from pykueue.queueing.admitted_pods import AdmittedPod, grace_period, stop_deadline
from pykueue.queueing.convert import WorkloadConverter
from pykueue.queueing.draft import Draft
from pykueue.queueing.excess import Excess, excess_of

SETTLE = 5.0
"""Seconds for which others get to put things right: an operator that replaces a pod, or the garbage collector."""
SETTLE_AFTER_SHRINKING = 60.0
LONGEST_UPDATE = 3600.0
"""Seconds for which a rolling update may surge. A tenant could otherwise keep an old revision running for ever."""
LATE_PODS = 30.0
"""Seconds after a job's deletion within which its operator may still make a pod."""
_LISTED = 3


class _Suspicion(NamedTuple):
    since: float
    amount: int
    delay: float


class Guard:
    """Evicts jobs that run more than they hold, reports those that do not stop, and deletes pods that have no job.

    It owns the time since which each Workload has been under suspicion. Nothing is written while all is well.
    """

    def __init__(
        self,
        caches: Caches,
        pods: RemainingPods,
        workloads: WorkloadReconciler,
        converter: WorkloadConverter,
        clock: Clock,
    ) -> None:
        self._caches, self._pods, self._workloads = caches, pods, workloads
        self._converter, self._clock = converter, clock
        self._work = WorkQueue("Workload", self._reconcile, clock, workers=4)
        self._suspects: dict[str, _Suspicion] = {}
        self.exceeded = Signal[str]()
        """The ClusterQueue of a job that was found to run more than it holds."""

    async def run(self) -> None:
        self._pods.changed.connect(self._work.add)
        follow(self._caches.workloads, self._workload_changed, outlines=True)
        await self._work.run()

    def _workload_changed(self, workload: Workload) -> None:
        if workload.status.admission and (self._pods.named_by(workload) or state.is_evicted(workload)):
            self._work.add(workload.metadata.key)

    async def _reconcile(self, key: str) -> float | None:
        suspicion, workload = self._suspects.pop(key, None), self._caches.workloads.get(key)
        if workload is None or not state.is_reserved(workload) or self._pods.is_replaced(workload):
            return None
        named = self._pods.named_by(workload)
        if state.is_finished(workload):
            again_at = await self._delete_strays(workload, named, suspicion)
        elif state.is_evicted(workload):
            again_at = await self._await_stop(workload, named) if state.is_charged(workload) else None
        elif self._pods.is_awaited(key) and (self._pods.is_orphan(workload) or self._has_ended(workload)):
            again_at = await self._keep_orphans(workload, named, suspicion)
        else:
            again_at = await self._check_size(workload, suspicion)
        await rest_after(len(named))
        return again_at

    def _settles_at(
        self, workload: Workload, before: _Suspicion | None, amount: int, delay: float = SETTLE
    ) -> float | None:
        """The time at which to act, or None if that is now. The wait starts anew while the `amount` is falling."""
        lasts = before and before.amount <= amount and before.delay == delay
        suspicion = before if before and lasts else _Suspicion(self._clock(), amount, delay)
        self._suspects[workload.metadata.key] = suspicion
        return suspicion.since + delay if self._clock() < suspicion.since + delay else None

    # A job that runs

    async def _check_size(self, workload: Workload, suspicion: _Suspicion | None) -> float | None:
        draft = self._workloads.draft(workload)
        if (excess := await self._excess(workload)) is None:
            draft.unset(state.EXCEEDS_QUOTA)
            await self._write(draft)
            return None
        if state.holds(workload, state.EXCEEDS_QUOTA) and not _is_guarded(workload):
            return None
        delay = LONGEST_UPDATE if excess.surge else SETTLE_AFTER_SHRINKING if excess.within_admission else SETTLE
        if again_at := self._settles_at(workload, suspicion, sum(excess.running.values()), delay):
            return again_at
        store = self._caches.admitted_pods  # its watch may be what is behind
        await for_each([pod.metadata.key for pod in self._pods.named_by(workload) if pod.is_live], store.refresh)
        if (confirmed := await self._excess(workload)) and confirmed.surge and not excess.surge:
            return self._clock()
        if confirmed:
            await self._act_on(workload, confirmed)
        return None

    async def _excess(self, workload: Workload) -> Excess | None:
        assert workload.status.admission is not None
        live = [pod for pod in self._pods.named_by(workload) if pod.is_live]
        queue = self._caches.cluster_queues.get(workload.status.admission.cluster_queue)
        if not live or queue is None:
            return None
        covered = {name for group in queue.spec.resource_groups for name in group.covered_resources}
        if excess_of(workload, live, covered, self._converter) is None:
            return None  # before anybody looks up owners
        return excess_of(workload, await self._pods.own(workload, live), covered, self._converter)

    async def _act_on(self, workload: Workload, excess: Excess) -> None:
        assert workload.status.admission is not None
        queue, message = workload.status.admission.cluster_queue, excess.describe()
        sizes = real_size.annotation(workload, excess.real_sizes)
        if _is_guarded(workload) and excess.real_sizes:
            patch = {"metadata": {"annotations": {keys.REAL_SIZE: sizes}}}
            workload = await self._caches.workloads.patch(workload, patch)
        draft = self._workloads.draft(workload)
        if not _is_guarded(workload):
            message += "; it is left running"
        elif excess.surge:
            message += f"; its update has not ended in {LONGEST_UPDATE / 60:.0f} minutes, so it is queued again"
            draft.evict(state.EXCEEDED_QUOTA, message)
        elif excess.real_sizes:
            message += "; it is stopped, and queued at its real size"
            draft.evict(state.EXCEEDED_QUOTA, message)
        else:
            message += "; it asks for no pods, so it cannot be queued at its real size"
            draft.set(state.DEACTIVATION_TARGET, True, state.EXCEEDED_QUOTA, message)
        draft.set(state.EXCEEDS_QUOTA, True, state.EXCEEDED_QUOTA, message)
        draft.notify(state.EXCEEDED_QUOTA, message, warning=True)
        await self._write(draft)
        self.exceeded.emit(queue)

    # A job that is to stop, has ended or is gone

    async def _await_stop(self, workload: Workload, named: list[AdmittedPod]) -> float | None:
        own = await self._pods.own(workload, named)
        pods = [pod for pod in own if pod.is_live or pod.holds_until > self._clock()]
        abandoned = self._pods.is_orphan(workload) or self._has_ended(workload)
        if abandoned and self._pods.is_awaited(workload.metadata.key):
            await self._delete([pod for pod in pods if pod.is_live])
        if self._clock() < (deadline := stop_deadline(workload, pods)):
            return deadline
        left = f"these pods are still there: {_names(pods)}" if pods else "whatever runs it has yet to say that it has"
        problem = f"has not stopped within its grace period of {grace_period(workload)} s; {left}"
        await self._report(workload, state.NOT_STOPPED, f"{_job_name(workload)} {problem}")
        return None

    async def _keep_orphans(
        self, workload: Workload, named: list[AdmittedPod], suspicion: _Suspicion | None
    ) -> float | None:
        """Report the pods that outlive their job on its quota, or delete them if the Workload is being deleted."""
        if not (pods := [pod for pod in await self._pods.own(workload, named) if pod.is_live]):
            return None
        if again_at := self._settles_at(workload, suspicion, len(pods)):
            return again_at
        if workload.metadata.deleting:
            await self._delete([pod for pod in pods if _is_direct(pod, workload)])
        else:
            message = f"Its job is over, but it keeps its quota until these pods end or are deleted: {_names(pods)}"
            await self._report(workload, "OutlivedJob", message)
        return None

    async def _delete_strays(
        self, workload: Workload, named: list[AdmittedPod], suspicion: _Suspicion | None
    ) -> float | None:
        """Delete the orphans that came too late, or were gated, and so did not keep their job's quota."""
        finished = state.holds(workload, state.FINISHED)
        if not (finished and finished.reason == "OwnerNotFound" and _is_guarded(workload)):
            return None
        made_by = finished.last_transition_time.timestamp() + LATE_PODS
        early = (pod for pod in named if (made := pod.metadata.creation_timestamp) and made.timestamp() <= made_by)
        strays = [pod for pod in early if pod.is_live and _is_direct(pod, workload)]
        if not strays or not self._pods.is_orphan(workload):
            return None
        if again_at := self._settles_at(workload, suspicion, len(strays)):
            return again_at
        await self._delete(strays)
        return None

    def _has_ended(self, workload: Workload) -> bool:
        owner = workload.metadata.controller
        for kind, store in self._caches.jobs.items():
            if owner and (kind.resource.group, kind.resource.kind) == (owner.group, owner.kind):
                job = store.get(f"{workload.metadata.namespace}/{owner.name}")
                return job is not None and self._caches.view(kind, job).outcome is not None
        return False

    async def _delete(self, pods: list[AdmittedPod]) -> None:
        await for_each(pods, self._caches.admitted_pods.delete)

    async def _report(self, workload: Workload, reason: str, message: str) -> None:
        if (shown := state.holds(workload, state.PODS_REMAIN)) is None or shown.reason != reason:
            draft = self._workloads.draft(workload)
            draft.set(state.PODS_REMAIN, True, reason, message)
            draft.notify(reason, message, warning=True)
            await self._write(draft)

    async def _write(self, draft: Draft) -> None:
        if draft.changed:
            await self._workloads.write(draft)


def _is_guarded(workload: Workload) -> bool:
    """Whether the guard may stop the Workload's job.

    A job that an earlier release admitted may have run for weeks, and a dispatched job is sized by its manager.
    """
    return workload.metadata.annotations.get(keys.GUARDED) == "true" and not is_dispatched(workload.metadata)


def _is_direct(pod: AdmittedPod, workload: Workload) -> bool:
    """Whether the pod has no owner but the Workload's job. The pod of an operator's clean-up Job has another."""
    return pod.owner is None or pod.owner.uid == job_uid(workload)


def _job_name(workload: Workload) -> str:
    owner = workload.metadata.controller
    return f"{owner.kind} {owner.name}" if owner else f"The job of Workload {workload.metadata.name}"


def _names(pods: list[AdmittedPod]) -> str:
    names = sorted(pod.metadata.name for pod in pods)
    return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED} more" if len(names) > _LISTED else "")
