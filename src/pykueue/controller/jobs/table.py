"""What to do next, given a job and its Workload: the job runs exactly while that is admitted.

These are the only such rules. They serve every kind, and a pod group too. Each pass takes one step and leaves the rest
to the next, which its own write brings about.
"""

from __future__ import annotations

from pykueue.api import keys, state
from pykueue.api.meta import Json
from pykueue.api.state import class_name
from pykueue.api.workload import Workload
from pykueue.controller.finalizers import discard, drop_finalizer
from pykueue.controller.jobs.context import Context
from pykueue.controller.jobs.control import Control
from pykueue.controller.jobs.elsewhere import dispatch_check
from pykueue.controller.jobs.priority import priority_of
from pykueue.jobs import ConflictingAddition, Job, JobKind, remote
from pykueue.jobs.job import WORKLOAD_DELETED, is_dispatched
from pykueue.jobs.pods.group import has_parent
from pykueue.queueing import progress
from pykueue.queueing.lifecycle import DEACTIVATED_BY_US


class Table:
    def __init__(self, kind: JobKind, control: Control, context: Context) -> None:
        self._kind, self._control = kind, control
        self._caches, self._workloads, self._ownership = context.caches, context.workloads, context.ownership
        self._config, self._clock, self._elsewhere = context.config, context.clock, context.elsewhere

    async def apply(self, job: Job, workload: Workload) -> float | None:
        """Returns the time at which to look again."""
        if state.is_finished(workload):
            await self._close(job, workload)
        elif workload.metadata.deleting:
            if job.outcome or await self._control.stop(job, workload, WORKLOAD_DELETED, "Workload is deleted"):
                await self._close(job, workload)
        elif job.on_hold or (state.is_on_hold(workload) and not has_parent(workload)):
            await self.follow_hold(job, workload)
        elif outcome := job.outcome:
            await self.finish(workload, "Succeeded" if outcome.succeeded else "Failed", outcome.message)
        elif await self._is_stopped_if_it_must_be(job, workload) and not await self._report(job, workload):
            return await self._proceed(job, workload)
        return None

    async def finish(self, workload: Workload, reason: str, message: str) -> Workload:
        draft = self._workloads.draft(workload)
        draft.finish(reason, message)
        return await self._workloads.write(draft)

    async def follow_hold(self, job: Job, workload: Workload) -> None:
        if bool(job.on_hold) != state.is_on_hold(workload) and workload.spec.active:
            draft = self._workloads.draft(workload)
            progress.note_hold(draft, job)
            await self._workloads.write(draft)

    async def follow_labels(self, job: Job, workload: Workload) -> bool:
        """Carry over an edited queue, priority class or gate. Returns whether there was one."""
        if is_dispatched(workload.metadata):
            return False  # its manager does that, from the labels of the original
        spec: Json = {}
        # A slice takes over in the queue where the job's pods are running.
        settled = state.is_reserved(workload) or (state.replaced_key(workload) and not job.suspended)
        if job.queue_name and job.queue_name != workload.spec.queue_name and not settled:
            spec["queueName"] = job.queue_name
        label, source = job.metadata.labels.get(keys.PRIORITY_CLASS), workload.spec.priority_class_ref
        may_change = class_name(workload) or (source is None and not state.is_reserved(workload))
        if label and label != class_name(workload) and may_change and self._caches.workload_priorities.get(label):
            spec["priority"], spec["priorityClassRef"] = priority_of(job, (), self._caches)
        patch: Json = {"spec": spec} if spec else {}
        gates = job.metadata.annotations.get(keys.ADMISSION_GATED_BY) or None
        if gates != (workload.metadata.annotations.get(keys.ADMISSION_GATED_BY) or None) and not job.prebuilt_workload:
            patch["metadata"] = {"annotations": {keys.ADMISSION_GATED_BY: gates}}
        if patch:
            await self._caches.workloads.patch(workload, patch)
        return bool(patch)

    async def _close(self, job: Job, workload: Workload) -> None:
        await self._control.make(job.remove_finalizer())
        await drop_finalizer(self._caches.workloads, workload)

    async def _is_stopped_if_it_must_be(self, job: Job, workload: Workload) -> bool:
        evicted = state.holds(workload, state.EVICTED)
        if evicted and state.is_reserved(workload):
            return await self._control.stop(job, workload, f"WorkloadEvictedDueTo{evicted.reason}", evicted.message)
        # An elastic job runs on while it waits to grow: a gate holds back the pods that it has no quota for.
        if job.stopping or not (job.suspended or job.elastic or state.is_admitted(workload)):
            return await self._control.stop(job, workload, "NotAdmitted", "Not admitted by cluster queue")
        return True

    async def _report(self, job: Job, workload: Workload) -> bool:
        """Put the job's progress into the Workload's status. Returns whether there was any."""
        draft = self._workloads.draft(workload)
        if state.is_evicted(workload) and state.is_reserved(workload) and self._has_stopped(job, workload):
            draft.release()
        progress.note_reclaimable(draft, job)
        progress.note_missing_pods(draft, job)
        # The pods of a StatefulSet stay gated here while it runs elsewhere, so the dispatcher speaks for them.
        if self._config.wait_for_pods_ready is not None and not (has_parent(workload) and workload.status.cluster_name):
            progress.note_pods_ready(draft, job)
        if changed := draft.changed:
            await self._workloads.write(draft)
        return changed

    async def _proceed(self, job: Job, workload: Workload) -> float | None:
        if not has_parent(workload) and await self.follow_labels(job, workload):
            return None
        if not workload.spec.active:
            return await self._delete_when_due(job, workload)
        if not job.suspended or not state.is_admitted(workload) or state.is_evicted(workload):
            return None
        if not (
            self._ownership.asks_to_queue(job.metadata)
            and await self._ownership.covers_namespace(job.metadata.namespace)
        ):
            await discard(self._caches.workloads, workload)  # the job has left the queues, so its turn goes to others
        elif not (state.holds(workload, state.DEACTIVATION_TARGET) or self._stays_suspended(job, workload)):
            try:
                await self._control.start(job, workload)
            except ConflictingAddition as conflict:
                await self.finish(workload, "FailedToStart", f"Its admission cannot be applied to its job: {conflict}")
        return None

    def _stays_suspended(self, job: Job, workload: Workload) -> bool:
        """Without a `managedBy`, nothing else would keep a job that runs in a worker cluster from running here too."""
        elsewhere = workload.status.cluster_name or (
            (check := dispatch_check(workload, self._caches)) is not None and check.state == "Ready"
        )
        return bool(elsewhere) and not remote.is_managed_by_multikueue(self._kind, job)

    def _has_stopped(self, job: Job, workload: Workload) -> bool:
        if job.active:
            return False
        may_be_elsewhere = state.is_admitted(workload) and dispatch_check(workload, self._caches) is not None
        return not may_be_elsewhere or self._elsewhere.has_stopped(workload)

    async def _delete_when_due(self, job: Job, workload: Workload) -> float | None:
        retention = self._config.object_retention_policies.workloads.after_deactivated_by_kueue
        evicted = state.holds(workload, state.EVICTED)
        if retention is None or evicted is None or not evicted.reason.startswith(DEACTIVATED_BY_US):
            return None
        if state.holds(workload, state.REQUEUED) and not state.is_reserved(workload):
            return None  # it was reactivated since, so this time it is a user who deactivated it
        if self._clock() < (due := evicted.last_transition_time.timestamp() + retention):
            return due
        if any(not obj.metadata.deleting for obj in job.objects):
            await self._control.delete(job, f"It has been deactivated for {retention:g} s")
        elif self._kind.bare_pods:
            await self._caches.workloads.delete(workload)  # nothing else would let the group's pods go
        return None
