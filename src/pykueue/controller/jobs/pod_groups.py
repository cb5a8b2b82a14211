"""The reconciler of pod groups."""

import math
from collections.abc import Sequence

from pykueue.api import keys, state
from pykueue.api.meta import Untyped
from pykueue.api.workload import Workload
from pykueue.controller.caches import follow, pod_group_of
from pykueue.controller.finalizers import drop_finalizer
from pykueue.controller.jobs.base import Dependents, KindReconciler
from pykueue.controller.jobs.sync import NO_MATCH, JobSync
from pykueue.controller.workqueue import rest_after
from pykueue.jobs import Edit, JobError
from pykueue.jobs.pods.group import PodGroup, has_parent, is_live, is_open_to, name_conflict
from pykueue.jobs.pods.pod import Pod
from pykueue.queueing import job_rules


class PodGroupReconciler(KindReconciler):
    """Keeps each pod group in step with the Workload of its name.

    `JobSync` starts, stops and finishes a group. This class looks after its members: which pods count, which are in
    excess, which may lose their finalizer, and which own the Workload.
    """

    def __init__(self, sync: JobSync, dependents: Dependents) -> None:
        super().__init__(sync, dependents)
        self._pods = self._store.index(pod_group_of)

    async def run(self) -> None:
        follow(self._store, self._pod_changed, outlines=True)
        await self.work.run()

    def _pod_changed(self, pod: Untyped) -> None:
        for key in pod_group_of(pod):
            self.work.add(key)

    def _subject(self, key: str) -> Untyped | None:
        return next(iter(self._pods[key]), None)

    async def _reconcile(self, key: str) -> float | None:
        views = (self._caches.view(self._kind, obj) for obj in self._pods[key])
        pods = [pod for pod in views if isinstance(pod, Pod) and not pod.exempt]
        workload = self._workloads.get(key)
        if not pods:
            if workload is not None and workload.metadata.controller is None:
                await self._release_empty_group(workload)
            return None
        self._wake_on(("Workload", key), key)
        try:
            return await self._sync_group(key, pods, workload)
        except JobError:
            await self._remove_finalizers([pod for pod in pods if pod.metadata.deleting])
            raise
        finally:
            await rest_after(len(pods))

    async def _release_empty_group(self, workload: Workload) -> None:
        """Free the quota of an evicted group with no pods. A StatefulSet's Workload outlives its pods."""
        if await self._sync.pods.hold(workload):
            return
        draft = self._sync.workloads.draft(workload)
        if state.is_evicted(workload) and state.is_reserved(workload):
            draft.release()
        if not has_parent(workload) and any(owner.kind != "Pod" for owner in workload.metadata.owner_references):
            job_rules.note_lack_of_pods(draft)
        if draft.changed and not state.is_finished(workload):
            workload = await self._sync.workloads.write(draft)
        await drop_finalizer(self._workloads, workload)

    async def _sync_group(self, key: str, pods: list[Pod], workload: Workload | None) -> float | None:
        now = self._sync.clock()
        taken = workload is not None and not is_open_to(workload, pods[0])
        group = PodGroup(pods, None if taken else workload, now)
        self._wake_on_labels(group.metadata, key)
        again_at = math.inf
        if workload is None or taken:
            await self._ensure_workload(group, taken=taken)
        elif state.is_finished(workload) or workload.metadata.deleting:
            await self._sync.sync(group, workload)
        elif group.abandoned and not group.prebuilt_workload and not group.outcome:
            await self._workloads.delete(workload)
        elif group.has_outgrown(workload):
            await self._withdraw(group, workload)
        elif not (
            await self._add_owners(group, workload)
            or await self._remove_extra_pods(group)
            or await self._follow_edits(group, workload)
        ):
            again_at = await self._sync.sync(group, workload) or math.inf
        again_at = min(again_at, group.active_until if group.active_until > now else math.inf)
        return None if again_at == math.inf else again_at

    async def _ensure_workload(self, group: PodGroup, *, taken: bool) -> None:
        if group.outcome:
            await self._writer.write(group.let_go())
        elif await self._remove_extra_pods(group) or not await self._writer.stop(
            group, None, NO_MATCH, "missing workload"
        ):
            return
        elif taken and not group.prebuilt_workload:
            raise name_conflict(group.name)
        elif (
            any(pod.gated for pod in group.membership.members)
            and not (group.prebuilt_workload or group.active)
            and await self._ownership.is_queued(group.metadata)
        ):
            pod_sets = group.pod_sets()
            group.require_agreement(self._factory.copied_labels)
            await self._factory.create(group.as_group(self._factory.compose(group, pod_sets)))

    async def _follow_edits(self, group: PodGroup, workload: Workload) -> bool:
        """Carry edits of gated pods over to a Workload that waits. Returns whether there were any."""
        if state.is_reserved(workload) or group.prebuilt_workload:
            return False
        if (pod_sets := group.followed_pod_sets(workload)) != workload.spec.pod_sets:
            await self._workloads.patch(workload, {"spec": {"podSets": pod_sets}})
        return pod_sets != workload.spec.pod_sets

    async def _withdraw(self, group: PodGroup, workload: Workload) -> None:
        if not await self._writer.stop(group, workload, NO_MATCH, "No Workload matches it"):
            return
        if group.prebuilt_workload:
            await self._sync.finish(workload, "OutOfSync", "It does not match the pods that name it")
        else:
            await self._sync.discard(workload)

    async def _remove_extra_pods(self, group: PodGroup) -> bool:
        """Release or delete the pods that do not count. Returns whether there was any to write to."""
        membership = group.membership
        # Whoever built the Workload also makes the pods, and would only make a deleted one again. It stays gated.
        # So does a serving pod's controller, and the pod may be the successor of one that is about to go.
        excess = [] if group.prebuilt_workload else membership.excess
        excess = [pod for pod in excess if not (pod.gated and pod.serves and pod.metadata.controller)]
        ended = [pod for pod in membership.members if pod.serves and pod.metadata.deleting and not is_live(pod)]
        leaving = [pod for pod in (*membership.unknown_role, *membership.excess) if pod.metadata.deleting]
        staying = [pod for pod in excess if not pod.metadata.deleting]
        if await self._remove_finalizers([*membership.replaced, *ended, *leaving, *staying]):
            return True
        await self._writer.write([Edit(pod.object, {}) for pod in staying])
        for pod in staying:
            self._writer.record(pod.metadata, "ExcessPodDeleted", f"Pod group {group.name} has enough without it")
        return bool(staying)

    async def _remove_finalizers(self, pods: Sequence[Pod]) -> bool:
        edits = [edit for pod in pods for edit in pod.let_go()]
        await self._writer.write(edits)
        return bool(edits)

    async def _add_owners(self, group: PodGroup, workload: Workload) -> bool:
        """Make each member an owner. Returns whether one was missing.

        This comes before the pods that they replace are let go, or Kubernetes would collect the Workload with those.
        """
        meta = workload.metadata
        newcomers = group.owners_beside(meta.owner_references)
        anothers = bool(group.prebuilt_workload) and not has_parent(workload)
        guarded = anothers or keys.RESOURCE_IN_USE in meta.finalizers
        if guarded and not newcomers:
            return False
        present = {pod.metadata.uid for pod in group.pods}
        owners = [owner for owner in meta.owner_references if owner.kind != "Pod" or owner.uid in present]
        patch = {
            "ownerReferences": [*owners, *newcomers],
            "finalizers": meta.finalizers if guarded else [*meta.finalizers, keys.RESOURCE_IN_USE],
            "annotations": {keys.IS_GROUP_WORKLOAD: "true"},
        }
        await self._workloads.patch(workload, {"metadata": patch})
        return True
