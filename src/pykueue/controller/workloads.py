"""Reconciling Workloads: their status, written so that Kueue could take over, and the priority of their class.

Kueue clears a field by leaving it out of a server-side apply as `kueue-admission`, so we set fields the same way. An
apply cannot remove what another manager also owns, so such removals go by merge patch.
"""

from __future__ import annotations

import math

import msgspec
from msgspec.structs import replace

from pykueue.api import conditions, keys, state
from pykueue.api.clock import Clock
from pykueue.api.config import Configuration
from pykueue.api.meta import Json
from pykueue.api.state import class_name
from pykueue.api.workload import Workload, WorkloadStatus
from pykueue.controller.caches import Caches, dispatch_check, follow, owner_key
from pykueue.controller.events import EventRecorder
from pykueue.controller.finalizers import discard, drop_finalizer
from pykueue.controller.loop import SchedulerLoop
from pykueue.controller.remaining_pods import RemainingPods
from pykueue.controller.signals import Signal
from pykueue.controller.usage import Accountant
from pykueue.controller.workqueue import WorkQueue
from pykueue.jobs.known import KNOWN_OWNERS
from pykueue.kube import ApiError, Conflict, NotFound, Store, merge_patch
from pykueue.multikueue.dispatch_state import may_locate_job
from pykueue.queueing.draft import Draft
from pykueue.queueing.lifecycle import Lifecycle
from pykueue.scheduler import Reserve

WORKERS = 16
SLICE_PAUSE = 10.0
"""Seconds between two looks at whether the replaced slice of a dispatched job may expire."""
_BUILT_IN_KINDS = {(each.group, each.kind) for each in KNOWN_OWNERS}
_OUR_CONDITIONS = frozenset(
    {
        state.QUOTA_RESERVED,
        state.ADMITTED,
        state.PODS_READY,
        state.EVICTED,
        state.PREEMPTED,
        state.REQUEUED,
        state.DEACTIVATION_TARGET,
        state.WAITING_FOR_REPLACEMENT_PODS,
        state.BLOCKED_ON_PREEMPTION_GATES,
        state.FINISHED,
        state.TIME_LIMIT,
        state.EXCEEDS_QUOTA,
        state.PODS_REMAIN,
        state.CONTINUED,
        state.PREEMPTION_NOTICE,
        state.SHRUNK,
        state.SCHEDULING_FAILED,
        state.KIND_NOT_ENABLED,
    }
)


class WorkloadReconciler:
    """The only writer of Workloads' status. Others hand it their drafts, and it adds all else that is due."""

    def __init__(
        self,
        caches: Caches,
        loop: SchedulerLoop,
        pods: RemainingPods,
        usage: Accountant,
        events: EventRecorder,
        config: Configuration,
        clock: Clock,
    ) -> None:
        self._store, self._loop, self._events, self._clock = caches.workloads, loop, events, clock
        self._config, self._pods, self.usage = config, pods, usage
        self._write_status = _patch if config.features.merge_patch_status else write_status
        self._lifecycle = Lifecycle(loop.assumed.preconditions, config.wait_for_pods_ready)
        self._work = WorkQueue("Workload", self._reconcile, clock, workers=WORKERS, on_refusal=self._record_refusal)
        self._caches = caches
        self._job_kinds = {(kind.resource.group, kind.resource.kind) for kind in caches.jobs if not kind.serving}
        external = (name.split(".", 2) for name in config.integrations.external_frameworks)
        self._enabled_kinds = {(group, kind) for kind, _, group in external}
        self._enabled_kinds |= {(kind.resource.group, kind.resource.kind) for kind in caches.jobs}
        self.before_write = Signal[Draft]()
        """A status that is about to be written. A listener may add to it, and so save a write of its own."""
        loop.status_due.connect(lambda key, urgent: self._work.add(key, urgent=urgent))
        for over in (pods.gone, usage.released):
            over.connect(lambda workload: self._work.add(workload.metadata.key))

    async def run(self) -> None:
        await self._work.run()

    def draft(self, workload: Workload) -> Draft:
        return Draft(workload, self._clock())

    async def write(self, draft: Draft) -> Workload:
        """Write the draft, together with everything else that is due for this Workload."""
        key, assumed = draft.seen.metadata.key, self._loop.assumed
        if self._store.get(key) != draft.seen:
            raise Conflict(409, "Conflict", f"Workload {key} has changed since it was read")
        decision = assumed.open_for(draft.seen)
        self._expect_pods(draft)
        self._note_set_aside(draft)
        self._note_kind(draft)
        self._lifecycle.advance(draft, decision, assumed.replaced(draft.seen))
        self.before_write.emit(draft)
        written = draft.seen
        if draft.changed:
            try:
                with assumed.writing(key):
                    if draft.seen.status.admission and not state.is_admitted(draft.workload):
                        await self.usage.written(draft.seen)
                    written = await self._write_status(self._store, draft.seen, draft.workload.status)
            except ApiError as error:
                if isinstance(decision, Reserve) and not (
                    error.may_have_landed or isinstance(error, Conflict | NotFound)
                ):
                    assumed.close(key, decision, refused=True)
                raise
            finally:
                self._loop.touch(key, reconcile=False)  # or a write that failed would skip its back-off
        for notice in draft.notices:
            self._events.record(Workload.resource, notice.on, notice.reason, notice.message, warning=notice.warning)
        assumed.close(key, decision)
        return written

    def _record_refusal(self, key: str, error: ApiError) -> None:
        if workload := self._store.get(key):
            self._events.record(Workload.resource, workload.metadata, "WriteRefused", error.message, warning=True)

    def _has_our_job(self, workload: Workload) -> bool:
        """Whether one of our job reconcilers reports on the Workload's pods."""
        if owner := workload.metadata.controller:
            return (owner.group, owner.kind) in self._job_kinds
        return ("", "Pod") in self._job_kinds and any(each.kind == "Pod" for each in workload.metadata.owner_references)

    def _kind_not_enabled(self, workload: Workload) -> str:
        """The kind of the Workload's job, if we made the Workload or could have, and no longer queue that kind."""
        meta, owner = workload.metadata, workload.metadata.controller
        kind = (owner.group, owner.kind) if owner else ("", "Pod")
        if kind in self._enabled_kinds or keys.RESOURCE_IN_USE not in meta.finalizers:
            return ""
        built_in = kind in _BUILT_IN_KINDS if owner else keys.IS_GROUP_WORKLOAD in meta.annotations
        return kind[1] if built_in or (owner and keys.GUARDED in meta.annotations) else ""

    def _note_kind(self, draft: Draft) -> None:
        if not (kind := self._kind_not_enabled(draft.workload)) or state.is_finished(draft.workload):
            draft.unset(state.KIND_NOT_ENABLED)
        elif not state.holds(draft.workload, state.KIND_NOT_ENABLED):
            message = (
                f"Its {kind} is not started, stopped or seen to end, and keeps any quota;"
                " enable that kind in integrations.frameworks, or delete the job"
            )
            draft.set(state.KIND_NOT_ENABLED, True, "KindNotEnabled", message)
            draft.notify("KindNotEnabled", message, warning=True)

    def _note_set_aside(self, draft: Draft) -> None:
        if why := self._loop.set_aside.of_workload(draft.workload):
            draft.set(state.SCHEDULING_FAILED, True, "SetAside", why[0].upper() + why[1:])
        else:
            draft.unset(state.SCHEDULING_FAILED)

    def _expect_pods(self, draft: Draft) -> None:
        """Add the first PodsReady condition of a job's Workload to its first status write."""
        workload = draft.workload
        if (
            self._config.wait_for_pods_ready is not None
            and conditions.find(workload.status.conditions, state.PODS_READY) is None
            and not state.is_finished(workload)
            and self._has_our_job(workload)
        ):
            draft.set(state.PODS_READY, False, "WaitForStart", "Its pods have not started")

    async def _reconcile(self, key: str) -> float | None:
        if (workload := self._store.get(key)) is None:
            return None
        if self.usage.hold(workload):
            return None
        draft, meta = self.draft(workload), workload.metadata
        abandoned = meta.deleting and bool(self._kind_not_enabled(workload))
        unclaimed = abandoned or (not meta.owner_references and not await self._pods.hold(workload))
        if unclaimed:
            if keys.JOB_UID in meta.labels and not meta.deleting:
                draft.finish("OwnerNotFound", "Its job is gone")
            if meta.deleting or state.is_finished(workload):
                workload = await drop_finalizer(self._store, workload)
        if finished := state.holds(workload, state.FINISHED):
            return await self._delete_when_expired(workload, finished.last_transition_time.timestamp())
        if meta.deleting and unclaimed:
            return None
        if workload.spec.active and state.holds(workload, state.DEACTIVATION_TARGET):
            await self._store.patch(workload, {"spec": {"active": False}})
            return None
        await self.write(draft)
        return None if draft.again_at == math.inf else draft.again_at

    async def _delete_when_expired(self, workload: Workload, finished_at: float) -> float | None:
        retention = self._config.object_retention_policies.workloads.after_finished
        if retention is None or workload.metadata.deleting:
            return None
        meta = workload.metadata
        held_group = keys.IS_GROUP_WORKLOAD in meta.annotations and keys.RESOURCE_IN_USE in meta.finalizers
        if held_group and self._has_our_job(workload):
            return None  # until its pods are let go, it is the only record that the group has finished
        if self._clock() < finished_at + retention:
            return finished_at + retention
        if (owner := meta.controller) and dispatch_check(workload, self._caches):
            siblings = self._caches.workloads_by_owner[
                owner_key(owner.group, owner.kind, f"{meta.namespace}/{owner.name}")
            ]
            if may_locate_job(siblings, self._clock() - self._config.multi_kueue.worker_lost_timeout):
                return self._clock() + SLICE_PAUSE
        await discard(self._store, workload)
        return None


async def write_status(store: Store[Workload], seen: Workload, wanted: WorkloadStatus) -> Workload:
    listed = {check.name for check in wanted.admission_checks}
    kept = tuple(check for check in seen.status.admission_checks if check.name in listed)
    # Pods that were given back stay so until the admission is gone, or they would be charged again meanwhile.
    spare = (seen.status if seen.status.admission and not wanted.admission else wanted).reclaimable_pods
    seen = await _patch(store, seen, replace(seen.status, admission_checks=kept, reclaimable_pods=spare))
    if _differ(seen.status, wanted):
        ours = tuple(condition for condition in wanted.conditions if condition.type in _OUR_CONDITIONS)
        body = {"status": replace(wanted, conditions=ours, reclaimable_pods=())}
        seen = await store.apply(seen, body, manager=state.ADMISSION_MANAGER, subresource="status")
    return await _patch(store, seen, wanted)


async def _patch(store: Store[Workload], seen: Workload, wanted: WorkloadStatus) -> Workload:
    if not _differ(seen.status, wanted):
        return seen
    patch = merge_patch(_as_json(seen.status), _as_json(wanted))
    return await store.patch(seen, {"status": patch}, subresource="status")


def _differ(left: WorkloadStatus, right: WorkloadStatus) -> bool:
    return left != right and _in_order(left) != _in_order(right)


def _in_order(status: WorkloadStatus) -> WorkloadStatus:
    """The server may merge lists into another order than ours."""
    return replace(status, conditions=tuple(sorted(status.conditions, key=lambda condition: condition.type)))


def _as_json(status: WorkloadStatus) -> Json:
    fields: Json = msgspec.to_builtins(_in_order(status))
    return fields


async def spread_priorities(caches: Caches, clock: Clock) -> None:
    """Copy a class's value to its Workloads when the class changes. Until then, a priority set by hand stays."""

    async def reconcile(key: str) -> None:
        workload = caches.workloads.get(key)
        source = workload and caches.workload_priorities.get(class_name(workload))
        if workload and source and workload.spec.priority != source.value:
            await caches.workloads.patch(workload, {"spec": {"priority": source.value}})

    def class_changed(name: str) -> None:
        for workload in members[name]:
            work.add(workload.metadata.key)

    def workload_changed(old: Workload | None, new: Workload | None) -> None:
        # The class may have changed while the Workload of a job was on its way here.
        if new and new.metadata.owner_references and class_name(new) not in ("", old and class_name(old)):
            work.add(new.metadata.key)

    work = WorkQueue("Workload", reconcile, clock, workers=4)
    members = caches.workloads.index(lambda workload: filter(None, [class_name(workload)]))
    follow(caches.workload_priorities, lambda source: class_changed(source.metadata.name), lambda source: source.value)
    caches.workloads.subscribe(workload_changed)
    await work.run()
