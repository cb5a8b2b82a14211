"""The reconciler of StatefulSets and LeaderWorkerSets."""

from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from pykueue.api import keys, state
from pykueue.api.core import PodTemplate
from pykueue.api.meta import Json, Untyped
from pykueue.api.resources import POD
from pykueue.api.workload import PodSet, Workload
from pykueue.controller.caches import follow
from pykueue.controller.jobs.base import Dependents, KindReconciler, read_live
from pykueue.controller.jobs.sync import JobSync, labelled_priority
from pykueue.controller.request_cache import costs_for
from pykueue.controller.workqueue import for_each, rest_after
from pykueue.jobs import JobError, compose, slices, templates
from pykueue.jobs.job import is_dispatched
from pykueue.jobs.pods.pod import Pod, group_name
from pykueue.jobs.pods.serving import GroupParent, type_name
from pykueue.jobs.pods.stateful_set import StatefulSet
from pykueue.kube import merge_patch
from pykueue.queueing import edits, job_rules

CREATED_AT_ONCE = 200
"""Workloads in one pass. A parent may ask for a million, and then think better of it."""
ORPHAN_RECHECK = 10.0
"""Seconds. A CRD goes after its objects, and nothing tells us when."""


class ServingReconciler(KindReconciler):
    """Gives a StatefulSet or LeaderWorkerSet a Workload for each of its groups, and adds its pods to those groups.

    From there on they are pod groups like any other, with a prebuilt Workload.
    """

    def __init__(self, sync: JobSync, dependents: Dependents, parent: type[GroupParent]) -> None:
        super().__init__(sync, dependents)
        self._parent = parent
        self._workloads_by_parent = self._workloads.index(self._parent_of_workload)
        self._ungrouped, self._grouped = self._caches.ungrouped_pods[self._kind], self._caches.untyped[POD]
        self._gated = [store.index(self._parent_of_gated, whole=True) for store in (self._ungrouped, self._grouped)]

    async def run(self) -> None:
        follow(self._store, lambda obj: self.work.add(obj.metadata.key))
        for store in (self._ungrouped, self._grouped):
            follow(store, self._pod_changed)
        await self.work.run()

    def _pod_changed(self, pod: Untyped) -> None:
        for key in self._parent_of_gated(pod):
            self.work.add(key)

    def _parent_of_gated(self, pod: Untyped) -> Iterator[str]:
        meta = pod.metadata
        ours = meta.annotations.get(keys.POD_SUSPENDING_PARENT) == self._kind.name
        if ours and keys.ADMISSION in templates.gates_of(pod.body) and (name := self._parent.name_in(meta)):
            yield f"{meta.namespace}/{name}"

    def _parent_of_workload(self, workload: Workload) -> Iterator[str]:
        meta = workload.metadata
        if meta.annotations.get(keys.JOB_OWNER_GVK) == type_name(self._kind.resource):
            yield f"{meta.namespace}/{meta.annotations.get(keys.JOB_OWNER_NAME)}"

    async def _reconcile(self, key: str) -> float | None:
        existing, pods = self._workloads_by_parent[key], self._gated_pods(key)
        obj = self._store.get(key) or (await read_live(self._store, key) if existing or pods else None)
        if obj is None:
            await self._clean_up(existing, pods)
            return self._sync.clock() + ORPHAN_RECHECK if existing else None
        parent = self._view(obj, key)
        assert isinstance(parent, GroupParent)
        meta = obj.metadata
        if parent.marked_by != self._kind.name or meta.deleting or not await self._ownership.is_queued(meta):
            return None
        try:
            pod_sets, groups = parent.pod_sets(), parent.groups
        except JobError:
            await for_each(existing, self._remove)
            raise
        await self._look_up_owners(pods)
        try:
            await self._sync_workloads(parent, pod_sets, groups)
        finally:
            await for_each(pods, lambda pod: self._sync_pod(parent, pod, pod_sets))
        await rest_after(len(existing) + len(pods))
        return None

    def _gated_pods(self, key: str) -> list[Pod]:
        """The parent's gated pods. One that has just joined a group is in both caches, and newer in the second."""
        latest = {obj.metadata.uid: obj for index in self._gated for obj in index[key]}
        return [Pod(obj, self._caches.related) for obj in latest.values() if not obj.metadata.deleting]

    async def _clean_up(self, existing: Sequence[Workload], pods: Sequence[Pod]) -> None:
        """Clean up after a deleted parent. Kubernetes collects its Workloads, unless their kind's CRD is gone."""
        if self._parent.frees_orphans:
            await for_each([pod for pod in pods if not group_name(pod.metadata)], self._ungate)
        if not self._store.served:
            await for_each(existing, self._remove)

    async def _look_up_owners(self, pods: Sequence[Pod]) -> None:
        """Fetch the StatefulSets that the cache lacks, or a pod that came first would be ungated as an orphan."""
        if StatefulSet.resource in self._kind.reads:
            store = self._caches.untyped[StatefulSet.resource]
            owners = {f"{pod.metadata.namespace}/{name}" for pod in pods if (name := StatefulSet.name_in(pod.metadata))}
            await for_each([key for key in owners if store.get(key) is None], store.refresh)

    async def _sync_workloads(self, parent: GroupParent, pod_sets: tuple[PodSet, ...], groups: int) -> None:
        kept: dict[int, Workload] = {}
        extra = []
        for workload in self._workloads_by_parent[parent.metadata.key]:
            index = workload.metadata.annotations.get(keys.COMPONENT_WORKLOAD_INDEX, "0")
            group = int(index) if index.isdecimal() else groups
            if group < groups and group not in kept and workload.metadata.name in parent.workload_names(group):
                kept[group] = workload
            else:
                extra.append(workload)
        await for_each(extra, self._remove)
        await for_each(list(kept.values()), lambda workload: self._sync_workload(parent, workload, pod_sets))
        missing = list(islice((group for group in range(groups) if group not in kept), CREATED_AT_ONCE))
        if missing and not (parent.on_hold or is_dispatched(parent.metadata)):  # or its manager sends them
            composed = self._factory.compose(parent, pod_sets)
            await for_each(missing, lambda group: self._ensure_workload(parent, composed, group))

    async def _ensure_workload(self, parent: GroupParent, composed: Workload, group: int) -> None:
        wanted = parent.as_group(composed, group)
        if (unmarked := self._workload_of(parent, group)) is None:
            await self._factory.create(wanted)
        elif any(owner.uid == parent.metadata.uid for owner in unmarked.metadata.owner_references):
            await self._workloads.patch(unmarked, {"metadata": {"annotations": wanted.metadata.annotations}})
        else:
            self._wake_on(("Workload", unmarked.metadata.key), parent.metadata.key)
            problem = f"Workload {unmarked.metadata.name} exists and is another's; delete it"
            raise JobError(problem, reason="WorkloadNameConflict")

    def _workload_of(self, parent: GroupParent, group: int) -> Workload | None:
        named = (self._workloads.get(f"{parent.metadata.namespace}/{name}") for name in parent.workload_names(group))
        return next(filter(None, named), None)

    async def _sync_workload(self, parent: GroupParent, workload: Workload, pod_sets: tuple[PodSet, ...]) -> None:
        if workload.metadata.deleting or state.is_finished(workload):
            return
        resized = workload.spec.pod_sets if parent.on_hold else slices.resized(workload, pod_sets)
        if resized is not None and state.is_reserved(workload):
            resized = await self._with_remaining_pods(workload, resized)
        elif resized is not None and not (parent.on_hold or is_dispatched(workload.metadata)):
            resized = self._with_edits(parent, workload, pod_sets)
        if resized is None:
            await self._remove(workload)
        elif resized != workload.spec.pod_sets and not (
            state.is_reserved(workload) and slices.grows(workload, resized)
        ):
            await self._workloads.patch(workload, {"spec": {"podSets": resized}})
        elif patch := job_rules.label_patch(parent, workload, labelled_priority(parent, self._caches)):
            await self._workloads.patch(workload, patch)
        else:
            if job_rules.hold_differs(parent, workload):
                await self._sync.sync_hold(parent, workload)
            if resized != workload.spec.pod_sets:  # the scale subresource gets past the webhook
                problem = "exceeds what was admitted, so the new pods stay gated; scale to 0, then to the new size"
                raise JobError(problem, field="spec.replicas")

    async def _with_remaining_pods(self, workload: Workload, resized: tuple[PodSet, ...]) -> tuple[PodSet, ...]:
        """The pod sets of a Workload with quota, which shrink only as the surplus pods go."""
        if resized == workload.spec.pod_sets:
            return resized
        left = await self._sync.pods.count(workload)
        return tuple(
            replace(new, count=max(new.count, min(old.count, left[old.name])))
            for old, new in zip(workload.spec.pod_sets, resized, strict=True)
        )

    def _with_edits(self, parent: GroupParent, workload: Workload, pod_sets: Sequence[PodSet]) -> tuple[PodSet, ...]:
        """The pod sets of a Workload that waits. They keep their requests while a pod of that size is to be started."""
        followed = []
        for old, new in zip(workload.spec.pod_sets, pod_sets, strict=True):
            if compose.sized_differently(old, new) and self._has_only_pods_like(new, parent, workload):
                followed.append(new)
            else:
                moved = compose.placed_differently(old, new, parent.features)
                followed.append(replace(compose.placed_like(new, old) if moved else old, count=new.count))
        return tuple(followed)

    def _has_only_pods_like(self, pod_set: PodSet, parent: GroupParent, workload: Workload) -> bool:
        costs, template = costs_for(workload, self._caches, self._sync.config), PodTemplate.of(pod_set.template).spec
        places = ((pod, parent.group_and_role(pod)) for pod in self._gated_pods(parent.metadata.key))
        index = workload.metadata.annotations.get(keys.COMPONENT_WORKLOAD_INDEX, "0")
        pods = (pod for pod, place in places if place == (int(index), pod_set.name))
        return not parent.is_partitioned and all(
            edits.fits(PodTemplate.of({"spec": pod.spec}).spec, template, costs) for pod in pods
        )

    async def _remove(self, workload: Workload) -> None:
        if not workload.metadata.deleting:
            await self._workloads.delete(workload)

    async def _sync_pod(self, parent: GroupParent, pod: Pod, pod_sets: Sequence[PodSet]) -> None:
        body = pod.draft()
        if place := parent.group_and_role(pod):
            group, role = place
            workload = self._workload_of(parent, group)
            name = workload.metadata.name if workload else parent.workload_names(group)[0]
            parent.add_to_group(body, name, role, max(sum(pod_set.count for pod_set in pod_sets), 1))
        if parent.excludes(pod):
            templates.remove_gates(body, keys.ADMISSION, keys.TOPOLOGY)
        await self._write(pod, body)

    async def _ungate(self, pod: Pod) -> None:
        body = pod.draft()
        templates.remove_gates(body, keys.ADMISSION, keys.TOPOLOGY)
        await self._write(pod, body)

    async def _write(self, pod: Pod, body: Json) -> None:
        store = self._grouped if self._grouped.get(pod.metadata.key) == pod.object else self._ungrouped
        if patch := merge_patch(pod.body, body):
            await store.patch(pod.object, patch)
