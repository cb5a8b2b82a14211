"""The writes to a job and to its Workload: making the Workload, and what `queueing.job_rules` call for."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pykueue.api import keys, state
from pykueue.api.clock import Clock, as_datetime
from pykueue.api.config import Configuration
from pykueue.api.meta import ObjectMeta, Resource
from pykueue.api.workload import PodSet, PriorityClassRef, Workload
from pykueue.controller.caches import Caches, dispatch_check
from pykueue.controller.events import EventRecorder
from pykueue.controller.finalizers import discard, drop_finalizer
from pykueue.controller.ownership import Ownership
from pykueue.controller.remaining_pods import RemainingPods
from pykueue.controller.variants import variants_of
from pykueue.controller.workloads import WorkloadReconciler
from pykueue.controller.workqueue import for_each
from pykueue.jobs import ConflictingAddition, Edit, Job, JobError, JobKind, compose
from pykueue.jobs.additions import additions_for
from pykueue.jobs.compose import Priority, pod_priority_class
from pykueue.jobs.job import Cause
from pykueue.kube import Invalid, merge_patch
from pykueue.queueing import giving_way, job_rules
from pykueue.queueing.edits import give_back, surplus_pods
from pykueue.queueing.registry import refusals_of
from pykueue.queueing.variants import with_checks

NO_MATCH = "NoMatchingWorkload"


class JobWriter:
    """The only writer of one kind's jobs, and of the Events on them."""

    def __init__(self, kind: JobKind, caches: Caches, events: EventRecorder, clock: Clock) -> None:
        self._kind, self._caches, self._events, self._clock = kind, caches, events, clock
        self._store = caches.jobs[kind]

    async def start(self, job: Job, workload: Workload) -> None:
        """Take one step towards running. Raises `ConflictingAddition`."""
        assert workload.status.admission is not None
        checked = with_checks(workload, variants_of(workload, self._caches)) if state.is_parent(workload) else workload
        additions = additions_for(checked, self._caches.flavors.get, queue_labels=job.features.queue_labels)
        try:
            edits = job.start(additions)
        except JobError as error:
            self.record(job.metadata, error.reason, str(error), warning=True)
            raise ConflictingAddition(str(error)) from None
        await self._write_once_settled(job, edits)
        after = self._store.get(edits[0].target.metadata.key) if edits else None
        if after is not None and not self._caches.view(self._kind, after).suspended:
            message = f"Admitted by clusterQueue {workload.status.admission.cluster_queue}"
            self.record(after.metadata, "Started", message)

    async def stop(self, job: Job, workload: Workload | None, cause: str, why: str, *, reason: str = "Stopped") -> bool:
        """Take one step towards being stopped, with its templates as in `workload`. Returns whether none was left."""
        marks = job.forewarn(Cause(cause, why, as_datetime(self._clock())))
        edits = marks or job.stop(_originals(job, workload) if workload else ())
        await self._write_once_settled(job, edits)
        if marks or (edits and not (job.suspended or job.stopping)):
            self.record(edits[0].target.metadata, reason, why)
        return not edits

    async def show_notice(self, job: Job, workload: Workload) -> bool:
        """Returns whether there was anything to write."""
        if edits := giving_way.notice_edits(job, workload):
            await self.write(edits)
            if notice := state.holds(workload, state.PREEMPTION_NOTICE):
                self.record(edits[0].target.metadata, "PreemptionNotice", notice.message, warning=True)
        return bool(edits)

    async def shrink(self, job: Job, holder: Workload | None) -> bool:
        """Cut an elastic job as its slice says, or give it its size back afterwards. Returns whether it wrote."""
        pods = giving_way.shrinks_to(holder) if holder else None
        if edits := job.shrink(pods):
            await self.write(edits)
            if holder and pods and (shrunk := state.holds(holder, state.SHRUNK)):
                self.record(job.metadata, "Shrunk", shrunk.message)
        return bool(edits)

    def record(self, on: ObjectMeta, reason: str, message: str, *, warning: bool = False) -> None:
        self._events.record(self._kind.resource, on, reason, message, warning=warning)

    async def write(self, edits: Sequence[Edit]) -> None:
        await for_each(edits, self._write)

    async def _write_once_settled(self, job: Job, edits: Sequence[Edit]) -> None:
        """A write that comes too early is made again at the job's next change of status."""
        try:
            await self.write(edits)
        except Invalid as error:
            if not (job.settling and "field is immutable" in error.message):
                raise

    async def _write(self, edit: Edit) -> None:
        target, body, subresource, resource = edit
        store = self._caches.untyped[resource] if resource else self._store
        if body:
            await store.patch(target, merge_patch(target.body, body), subresource=subresource)
        else:
            await store.delete(target)


@dataclass(frozen=True, slots=True)
class JobSync:
    """Carries out the job rules for one kind: it gathers their facts, and makes the writes. It keeps no state.

    Each write that would free quota is put off while the job has pods left. The job is reconciled when they are gone.
    """

    kind: JobKind
    writer: JobWriter
    caches: Caches
    workloads: WorkloadReconciler
    pods: RemainingPods
    ownership: Ownership
    has_stopped_remotely: Callable[[Workload], bool]
    config: Configuration
    clock: Clock

    async def sync(self, job: Job, workload: Workload) -> float | None:
        """Carry out the next action. Returns the time at which to look again."""
        for action in job_rules.next_actions(self.kind, job, workload, await self._facts(job, workload), self.config):
            if isinstance(action, job_rules.DeleteJob) and self.clock() < action.at:
                return action.at
            if isinstance(action, job_rules.Stop) and self.clock() < (until := self.pods.spared_until(workload)):
                return until
            if await self._carry_out(action, job, workload):
                break
        return None

    async def _carry_out(self, action: job_rules.Action, job: Job, workload: Workload) -> bool:
        """Returns whether the action had anything to write, and so ends this pass."""
        match action:
            case job_rules.Report():
                return await self._report(job, workload, action)
            case job_rules.Stop(reason, message):
                return not await self.writer.stop(job, restorable(job, [workload]), reason, message)
            case job_rules.ShowNotice():
                return await self.writer.show_notice(job, workload)
            case job_rules.Start():
                await self._start(job, workload)
            case job_rules.Finish(reason, message):
                await self.finish(workload, reason, message)
            case job_rules.Deactivate(reason, message):
                draft = self.workloads.draft(workload)
                draft.set(state.DEACTIVATION_TARGET, True, reason, message)
                draft.notify(reason, message, warning=True)
                await self.workloads.write(draft)
            case job_rules.RemoveFinalizers():
                await self._let_go(job, workload)
            case job_rules.SyncHold():
                await self.sync_hold(job, workload)
            case job_rules.PatchWorkload(patch):
                await self.caches.workloads.patch(workload, patch)
            case job_rules.DeleteWorkload():
                await self.discard(workload)
            case job_rules.DeleteJob(_, message):
                await self._delete(job, workload, message)
        return True

    async def finish(self, workload: Workload, reason: str, message: str) -> None:
        if not await self.pods.hold(workload):
            draft = self.workloads.draft(workload)
            draft.finish(reason, message)
            await self.workloads.write(draft)

    async def evict_for_edit(self, workload: Workload) -> Workload:
        """Evict a Workload so that it can take its job's new size. It stays out of its queue until then."""
        if state.is_evicted(workload):
            return workload
        draft = self.workloads.draft(workload)
        draft.evict(job_rules.JOB_EDITED, "Its job was edited, and must be admitted again")
        return await self.workloads.write(draft)

    async def discard(self, workload: Workload) -> None:
        if self._may_run_remotely(workload):
            if not workload.metadata.deleting:  # which has its worker stop the job, while the finalizer stays
                await self.caches.workloads.delete(workload)
        elif not await self.pods.hold(workload):
            await discard(self.caches.workloads, workload)

    async def drop_finalizer(self, workload: Workload) -> None:
        in_use = self._may_run_remotely(workload) or await self.pods.hold(workload)
        if not (in_use or self.workloads.usage.hold(workload)):
            await drop_finalizer(self.caches.workloads, workload)

    async def sync_hold(self, job: Job, workload: Workload) -> None:
        if await self.pods.hold(workload):
            return
        draft = self.workloads.draft(workload)
        job_rules.note_hold(draft, job)
        await self.workloads.write(draft)

    async def _facts(self, job: Job, workload: Workload) -> job_rules.Facts:
        priority = labelled_priority(job, self.caches)
        if priority and priority.source and priority.source != workload.spec.priority_class_ref:
            # The webhook asked the queue in the job's label, and the quota may be another's.
            refused = refusals_of(self.caches, state.local_queue_key(workload), [priority.source.name], ())
            priority = None if refused and state.is_reserved(workload) else priority
        return job_rules.Facts(
            await self.ownership.is_queued(job.metadata),
            priority,
            dispatch_check(workload, self.caches),
            stopped_remotely=not (state.is_evicted(workload) and self._may_run_remotely(workload)),
        )

    def _may_run_remotely(self, workload: Workload) -> bool:
        stopping = state.is_admitted(workload) and state.is_evicted(workload)
        taking_over = state.replaced_key(workload) and state.is_reserved(workload)
        sent = workload.status.cluster_name or ((stopping or taking_over) and dispatch_check(workload, self.caches))
        runs = sent and not state.is_finished(workload)
        return bool(runs and self.config.features.multikueue) and not self.has_stopped_remotely(workload)

    async def _report(self, job: Job, workload: Workload, report: job_rules.Report) -> bool:
        """Returns whether there was anything to write."""
        draft = self.workloads.draft(workload)
        job_rules.note_edit_taken(draft)
        if report.release_quota and not await self.pods.hold(workload):
            draft.release()
        job_rules.note_reclaimable(draft, job)
        job_rules.note_missing_pods(draft, job)
        if report.pods_ready:
            job_rules.note_pods_ready(draft, job.pods_ready or await self._is_past_a_step(draft.workload))
        if changed := draft.changed:
            await self.workloads.write(draft)
        return changed

    async def _is_past_a_step(self, workload: Workload) -> bool:
        """Whether the job's pods are unready only because some of their containers have done their work."""
        named = self.pods.named_by(workload) if state.is_admitted(workload) else []
        if not any(pod.past_a_step for pod in named):
            return False
        self.pods.watch(workload)
        return job_rules.have_started(await self.pods.own(workload, named), workload)

    async def give_back_surplus(self, job: Job, pod_sets: Sequence[PodSet], workload: Workload) -> Workload:
        """Free the quota that a shrunk or partly admitted job no longer needs, as far as its pods are gone."""
        if not (needed := surplus_pods(workload, job, pod_sets)):
            return workload
        left, draft = await self.pods.count(workload), self.workloads.draft(workload)
        give_back(draft, {name: max(count, left[name]) for name, count in needed.items()})
        return await self.workloads.write(draft) if draft.changed else workload

    async def _let_go(self, job: Job, workload: Workload) -> None:
        await self.writer.write(job.let_go())
        if not (self.kind.bare_pods and job.active and state.is_charged(workload)):  # its own watch may be ahead
            await self.drop_finalizer(workload)

    async def _start(self, job: Job, workload: Workload) -> None:
        try:
            await self.writer.start(job, workload)
        except ConflictingAddition as conflict:
            if self.kind.bare_pods and job.active:  # the rest of the group runs on
                raise JobError(f"one of its pods cannot be started: {conflict}; create that pod anew") from None
            draft = self.workloads.draft(workload)
            job_rules.note_failed_start(draft, str(conflict))
            if not (job.active or workload.status.cluster_name or await self.pods.hold(workload)):
                draft.release()  # with no stop, which would undo an edit that came just after the admission
            await self.workloads.write(draft)

    async def _delete(self, job: Job, workload: Workload, why: str) -> None:
        if deletions := [Edit(obj, {}) for obj in job.objects if not obj.metadata.deleting]:
            await self.writer.write(deletions)
            self.writer.record(job.metadata, "Deleted", why)
        elif self.kind.bare_pods:
            await self.caches.workloads.delete(workload)  # nothing else would let the group's pods go


class WorkloadFactory:
    """Composes and creates the Workloads of one job kind."""

    def __init__(self, resource: Resource, caches: Caches, config: Configuration) -> None:
        self._resource, self._caches = resource, caches
        self.copied_labels = config.integrations.label_keys_to_copy
        measured = [each for each in config.metrics.custom_labels if each.source_kind == "Workload"]
        self._labels = {*self.copied_labels, *(each.label_key for each in measured if each.label_key)}
        # Those in our groups steer a Workload, so a job's owner must not set them by way of a metric.
        annotations = (each.source_annotation_key for each in measured)
        self._annotations = {key for key in annotations if key.partition("/")[0] not in (keys.GROUP, keys.OUR_GROUP)}

    def compose(self, job: Job, pod_sets: tuple[PodSet, ...]) -> Workload:
        priority = priority_of(job, pod_sets, self._caches)
        workload = compose.workload_for(self._resource, job, pod_sets, priority, self._labels, self._annotations)
        workload.metadata.annotations[keys.GUARDED] = "true"
        return workload

    async def create(self, workload: Workload) -> None:
        store = self._caches.workloads
        if (existing := store.get(workload.metadata.key)) and _was_orphaned(existing, workload.metadata):
            await discard(store, existing)
        try:
            await store.create(workload)
        except Invalid as error:
            raise JobError(f"its Workload was refused: {error.message}") from None


def restorable(job: Job, own: Sequence[Workload]) -> Workload | None:
    """The Workload whose templates a stop restores. A job that never started keeps its user's edits."""
    return own[0] if len(own) == 1 and compose.has_started(own[0], job) else None


def _originals(job: Job, workload: Workload) -> Sequence[PodSet]:
    """The Workload's pod sets in the order of the job's, which may have lost some since it started."""
    by_name = {each.name: each for each in workload.spec.pod_sets}
    with suppress(JobError):
        if len(by_name) > 1 and len(job.objects) == 1 and (names := [each.name for each in job.pod_sets()]):
            return [by_name[name] for name in names] if by_name.keys() >= set(names) else workload.spec.pod_sets
    return workload.spec.pod_sets


def labelled_priority(job: Job, caches: Caches) -> Priority | None:
    """The priority of the WorkloadPriorityClass that the job's label names, if that exists."""
    name = job.metadata.labels.get(keys.PRIORITY_CLASS, "")
    if (found := caches.workload_priorities.get(name)) is None:
        return None
    return Priority(found.value, PriorityClassRef("kueue.x-k8s.io", "WorkloadPriorityClass", name))


def priority_of(job: Job, pod_sets: Sequence[PodSet], caches: Caches) -> Priority:
    """A job's priority: from its WorkloadPriorityClass, else its pods' PriorityClass, else the cluster's default.

    Raises `JobError` while the class that it names does not exist.
    """
    if name := job.metadata.labels.get(keys.PRIORITY_CLASS):
        if (priority := labelled_priority(job, caches)) is None:
            problem = f"WorkloadPriorityClass {name} does not exist; create it, or name another"
            raise JobError(problem, field=keys.PRIORITY_CLASS, reason="WorkloadPriorityClassNotFound")
        return priority
    if name := pod_priority_class(job, pod_sets):
        if (pod_class := caches.pod_priorities.get(name)) is None:
            raise JobError(f"PriorityClass {name} does not exist; create it", field="priorityClassName")
    else:
        defaults = (each for each in caches.pod_priorities.values() if each.global_default)
        if (pod_class := min(defaults, key=lambda each: each.value, default=None)) is None:
            return Priority()
    return Priority(pod_class.value, PriorityClassRef("scheduling.k8s.io", "PriorityClass", pod_class.metadata.name))


def _was_orphaned(existing: Workload, wanted: ObjectMeta) -> bool:
    """Whether `existing` is this very job's Workload, finished because someone removed its owner reference."""
    uid = existing.metadata.labels.get(keys.JOB_UID)
    same_job = uid is not None and uid == wanted.labels.get(keys.JOB_UID)
    return same_job and not existing.metadata.owner_references and state.is_finished(existing)
