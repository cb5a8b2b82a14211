"""Keeps each pod group in step with the Workload of its name.

Starting, stopping and finishing are the common table's. What is added here is the bookkeeping of members: which pods
count, which are surplus, which may lose their finalizer, and which own the Workload.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from pykueue.api import keys, state
from pykueue.api.meta import Untyped
from pykueue.api.workload import Workload
from pykueue.controller.caches import follow
from pykueue.controller.finalizers import discard, drop_finalizer
from pykueue.controller.jobs.base import Reconciler
from pykueue.controller.jobs.batches import rest_after
from pykueue.controller.jobs.context import Context
from pykueue.controller.jobs.pairing import NO_MATCH
from pykueue.jobs import Edit, JobError, JobKind
from pykueue.jobs.pods.group import PodGroup, is_open_to, name_conflict
from pykueue.jobs.pods.pod import Pod, group_name


class GroupReconciler(Reconciler):
    def __init__(self, kind: JobKind, context: Context) -> None:
        super().__init__(kind, context)
        self._workloads = context.caches.workloads
        self._pods = self._store.index(_group_of)

    async def run(self) -> None:
        follow(self._store, self._pod_changed)
        await self.work.run()

    def _pod_changed(self, pod: Untyped) -> None:
        for key in _group_of(pod):
            self.work.add(key)

    def _subject(self, key: str) -> Untyped | None:
        return next(iter(self._pods[key]), None)

    async def _reconcile(self, key: str) -> float | None:
        views = (self._caches.view(self._kind, obj) for obj in self._pods[key])
        pods = [pod for pod in views if isinstance(pod, Pod) and not pod.exempt]
        workload = self._workloads.get(key)
        if not pods:
            if workload is not None and workload.metadata.controller is None:
                await self._do_without_members(workload)
            return None
        self._wake_on(("Workload", key), key)
        try:
            return await self._keep_in_step(key, pods, workload)
        except JobError:
            await self._let_go([pod for pod in pods if pod.metadata.deleting])
            raise
        finally:
            await rest_after(len(pods))

    async def _do_without_members(self, workload: Workload) -> None:
        """Kubernetes collects it once its owners are gone, which a StatefulSet's is not."""
        if state.is_evicted(workload) and state.is_reserved(workload) and not state.is_finished(workload):
            draft = self._context.workloads.draft(workload)
            draft.release()
            workload = await self._context.workloads.write(draft)
        await drop_finalizer(self._workloads, workload)

    async def _keep_in_step(self, key: str, pods: list[Pod], workload: Workload | None) -> float | None:
        now = self._context.clock()
        taken = workload is not None and not is_open_to(workload, pods[0])
        group = PodGroup(pods, None if taken else workload, now)
        self._wake_on_labels(group.metadata, key)
        again_at = math.inf
        if workload is None or taken:
            await self._do_without_workload(group, taken=taken)
        elif state.is_finished(workload) or workload.metadata.deleting:
            await self._table.apply(group, workload)
        elif group.abandoned and not group.prebuilt_workload and not group.outcome:
            await self._workloads.delete(workload)
        elif group.has_outgrown(workload):
            await self._withdraw(group, workload)
        elif not await self._claim(group, workload) and not await self._dismiss(group):
            again_at = await self._table.apply(group, workload) or math.inf
        again_at = min(again_at, group.active_until if group.active_until > now else math.inf)
        return None if again_at == math.inf else again_at

    async def _do_without_workload(self, group: PodGroup, *, taken: bool) -> None:
        ownership = self._context.ownership
        if group.outcome:
            await self._control.make(group.remove_finalizer())
        elif await self._dismiss(group) or not await self._control.stop(group, None, NO_MATCH, "missing workload"):
            return
        elif taken and not group.prebuilt_workload:
            raise name_conflict(group.name)
        elif (
            any(pod.gated for pod in group.membership.members)
            and not (group.prebuilt_workload or group.active)
            and ownership.asks_to_queue(group.metadata)
            and await ownership.covers_namespace(group.metadata.namespace)
        ):
            pod_sets = group.pod_sets()
            group.require_agreement(self._context.config.integrations.label_keys_to_copy)
            await self._drafting.create(group.as_group(self._drafting.compose(group, pod_sets)))

    async def _withdraw(self, group: PodGroup, workload: Workload) -> None:
        if not await self._control.stop(group, workload, NO_MATCH, "No Workload matches it"):
            return
        if group.prebuilt_workload:
            await self._table.finish(workload, "OutOfSync", "It does not match the pods that name it")
        else:
            await discard(self._workloads, workload)

    async def _dismiss(self, group: PodGroup) -> bool:
        """Be done with the pods that do not count. Returns whether there was any to write to."""
        membership = group.membership
        # Whoever built the Workload also makes the pods, and would only make a deleted one again. It stays gated.
        excess = [] if group.prebuilt_workload else membership.excess
        leaving = [pod for pod in (*membership.unknown_role, *membership.excess) if pod.metadata.deleting]
        staying = [pod for pod in excess if not pod.metadata.deleting]
        if await self._let_go([*membership.replaced, *leaving, *staying]):
            return True
        await self._control.make([Edit(pod.object, {}) for pod in staying])
        for pod in staying:
            self._control.announce(pod.metadata, "ExcessPodDeleted", f"Pod group {group.name} has enough without it")
        return bool(staying)

    async def _let_go(self, pods: Sequence[Pod]) -> bool:
        edits = [edit for pod in pods for edit in pod.remove_finalizer()]
        await self._control.make(edits)
        return bool(edits)

    async def _claim(self, group: PodGroup, workload: Workload) -> bool:
        """Make each member an owner. Returns whether one was missing.

        This comes before the pods that they replace are let go, or Kubernetes would collect the Workload with those.
        """
        meta = workload.metadata
        newcomers = group.owners_beside(meta.owner_references)
        guarded = bool(group.prebuilt_workload) or keys.RESOURCE_IN_USE in meta.finalizers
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


def _group_of(pod: Untyped) -> Iterator[str]:
    if name := group_name(pod.metadata):
        yield f"{pod.metadata.namespace}/{name}"
