"""Which Workload is a job's: find it, adopt it or make it, keep its spec current, and remove every other."""

from __future__ import annotations

import msgspec
from msgspec.structs import replace

from pykueue.api import keys, state
from pykueue.api.config import Configuration
from pykueue.api.meta import Json
from pykueue.api.workload import PodSet, Workload
from pykueue.controller.caches import Caches
from pykueue.controller.finalizers import discard
from pykueue.controller.jobs.control import Control
from pykueue.controller.jobs.priority import priority_of
from pykueue.controller.workloads.priorities import class_name
from pykueue.controller.workloads.reconciler import Workloads
from pykueue.jobs import Job, JobError, JobKind, compose
from pykueue.kube import Invalid, merge_patch


class Pairing:
    def __init__(
        self, kind: JobKind, caches: Caches, control: Control, workloads: Workloads, config: Configuration
    ) -> None:
        self._kind, self._caches, self._control, self._workloads = kind, caches, control, workloads
        self._store, self._copied_labels = caches.workloads, config.integrations.label_keys_to_copy

    async def workload_of(self, job: Job, owned: list[Workload]) -> Workload | None:
        """None means that a step was taken towards having one, or that there is nothing to do for now."""
        if job.prebuilt_workload:
            return await self._prebuilt(job)
        own = [each for each in owned if each.metadata.controller and each.metadata.controller.uid == job.metadata.uid]
        if job.outcome is not None:
            return own[0] if own else None
        try:
            pod_sets = job.pod_sets()
            match = next((each for each in own if compose.stands_for(each, job, pod_sets)), None)
        except JobError:
            await self._withdraw(job, own, owned)
            raise
        if match is not None:
            await self._discard([each for each in owned if each is not match])
            return match
        if job.suspended and own and not (state.is_reserved(own[0]) or state.is_finished(own[0])):
            await self._rewrite(own[0], job, pod_sets)
        elif await self._withdraw(job, own, owned) and not job.active:
            await self._create(job, pod_sets)
        return None

    async def follow_labels(self, job: Job, workload: Workload) -> bool:
        """Carry over an edited queue, priority class or gate. Returns whether there was one."""
        spec: Json = {}
        if job.queue_name and job.queue_name != workload.spec.queue_name and not state.is_reserved(workload):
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
            await self._store.patch(workload, patch)
        return bool(patch)

    async def _withdraw(self, job: Job, own: list[Workload], owned: list[Workload]) -> bool:
        """Stop the job, and only then free its quota. Returns whether both had been done before."""
        if not await self._control.stop(job, own[0] if len(own) == 1 else None, "No Workload matches it"):
            return False
        await self._discard(owned)
        return not any(each.metadata.uid in {kept.metadata.uid for kept in own} for each in owned)

    async def _discard(self, workloads: list[Workload]) -> None:
        for workload in workloads:
            await discard(self._store, workload)

    def _compose(self, job: Job, pod_sets: tuple[PodSet, ...]) -> Workload:
        priority = priority_of(job, pod_sets, self._caches)
        return compose.workload_for(self._kind.resource, job, pod_sets, priority, self._copied_labels)

    async def _create(self, job: Job, pod_sets: tuple[PodSet, ...]) -> None:
        try:
            await self._store.create(self._compose(job, pod_sets))
        except Invalid as error:
            raise JobError(f"its Workload was refused: {error.message}") from None

    async def _rewrite(self, workload: Workload, job: Job, pod_sets: tuple[PodSet, ...]) -> None:
        spec = replace(self._compose(job, pod_sets).spec, active=workload.spec.active)
        if workload.status.reclaimable_pods:  # they were counted from the old size, and could cancel out the new one
            workload = await self._store.patch(workload, {"status": {"reclaimablePods": None}}, subresource="status")
        try:
            await self._store.patch(workload, {"spec": merge_patch(*map(msgspec.to_builtins, (workload.spec, spec)))})
        except Invalid:
            await discard(self._store, workload)  # creating it anew then says what is wrong

    async def _prebuilt(self, job: Job) -> Workload | None:
        workload = self._store.get(f"{job.metadata.namespace}/{job.prebuilt_workload}")
        owner = workload.metadata.controller if workload else None
        if workload is None or (owner is not None and owner.uid != job.metadata.uid):
            if job.outcome is None:
                await self._control.stop(job, None, "missing workload")
        elif owner is None:
            others = [each for each in workload.metadata.owner_references if each.uid != job.metadata.uid]
            owners = [*others, compose.owner_reference(self._kind.resource, job.metadata)]
            labels = compose.uid_label(job.metadata)
            await self._store.patch(workload, {"metadata": {"ownerReferences": owners, "labels": labels}})
        elif job.outcome or state.is_finished(workload) or compose.stands_for(workload, job, job.pod_sets()):
            return workload
        elif await self._control.stop(job, workload, "Its prebuilt Workload does not match it"):
            draft = self._workloads.draft(workload)
            draft.finish("OutOfSync", "It does not match the job that names it")
            await self._workloads.write(draft)
        return None
