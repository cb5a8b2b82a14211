"""Ungating the pods of elastic jobs, which are created with a scheduling gate."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import ClassVar
from weakref import WeakValueDictionary

import msgspec
from msgspec.structs import replace

from pykueue.api import keys, state
from pykueue.api.clock import Clock
from pykueue.api.meta import Json, Object, Resource, Wire
from pykueue.api.resources import POD
from pykueue.api.workload import PodSet, Workload
from pykueue.controller.caches import follow
from pykueue.controller.signals import Signal
from pykueue.controller.workqueue import WorkQueue, for_each, rest_after
from pykueue.jobs import ConflictingAddition
from pykueue.jobs.additions import slice_chain
from pykueue.jobs.job import is_elastic
from pykueue.jobs.templates import merged
from pykueue.kube import Client, Store

_GATE = {"name": keys.ELASTIC_JOB}


class _Spec(Wire, frozen=True):
    scheduling_gates: tuple[Json, ...] = ()
    node_selector: dict[str, str] = {}


class _Status(Wire, frozen=True):
    phase: str = ""


class SlicePod(Object, frozen=True):
    resource: ClassVar[Resource] = POD
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = _Status()


class ElasticUngater:
    """Ungates as many of an elastic job's pods as its admitted slice has quota for. It owns the watch of those pods.

    They carry no label of their own, so it watches all queued jobs' pods. The watch starts with the first elastic job,
    and decodes only the few fields that matter.
    """

    def __init__(
        self, client: Client, workloads: Store[Workload], clock: Clock, revisit_job: Callable[[Workload], None]
    ) -> None:
        self._workloads, self._revisit_job = workloads, revisit_job
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._shrinking: dict[str, Workload] = {}
        self._pods = Store.typed(client, SlicePod, label_selector=keys.PODSET)
        self._pods_by_chain = self._pods.index(_chain_of_pod)
        self._slices_by_chain = workloads.index(_chain_of_slice)
        self._work = WorkQueue("elastic job", self._reconcile, clock, workers=8)
        self._needed = asyncio.Event()
        self.ungated = Signal[str, Workload]()
        """A scheduling gate, and the Workload of the pod that has lost it."""

    async def run(self) -> None:
        await self._needed.wait()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._pods.run())
            await self._pods.synced.wait()
            follow(self._pods, lambda pod: self._revisit(_chain_of_pod(pod)))
            await self._work.run()

    def slice_changed(self, workload: Workload) -> None:
        self._revisit(_chain_of_slice(workload))

    async def resize(self, current: Workload, pod_sets: tuple[PodSet, ...]) -> None:
        """Resize a slice, but not below its ungated pods: the job may grow back before they go, and keep them."""
        chain, resized = _chain(current), replace(current, spec=replace(current.spec, pod_sets=pod_sets))
        async with self._locks.setdefault(chain, asyncio.Lock()):
            staying = [pod for pod in self._pods_by_chain[chain] if not pod.metadata.deleting]
            before, after = _room(current, staying), _room(resized, staying)
            known = self._pods.synced.is_set()
            if any(after[name] < before[name] and (after[name] < 0 or not known) for name in after):
                self._shrinking[chain] = current
            else:
                await self._workloads.patch(current, {"spec": {"podSets": pod_sets}})

    def _revisit(self, chains: Iterable[str]) -> None:
        for chain in chains:
            self._needed.set()
            self._work.add(chain)

    async def _reconcile(self, chain: str) -> None:
        async with self._locks.setdefault(chain, asyncio.Lock()):
            if shrinking := self._shrinking.pop(chain, None):
                self._revisit_job(shrinking)
            slices, pods = self._slices_by_chain[chain], self._pods_by_chain[chain]
            admitted = [each for each in slices if state.is_admitted(each)]
            replaced = {state.replaced_key(each) for each in admitted}
            newest = next((each for each in admitted if each.metadata.key not in replaced), None)
            if newest is None or state.is_evicted(newest) or newest.metadata.deleting:
                return
            successors = [each for each in slices if state.replaced_key(each) == newest.metadata.key]
            await for_each(list(pods_to_ungate(newest, pods, successors)), lambda each: self._ungate(newest, *each))
        await rest_after(len(pods))

    async def _ungate(self, workload: Workload, pod: SlicePod, patch: Json) -> None:
        await self._pods.patch(pod, patch)
        self.ungated.emit(keys.ELASTIC_JOB, workload)


def pods_to_ungate(
    admitted: Workload, pods: Sequence[SlicePod], successors: Iterable[Workload] = ()
) -> Iterator[tuple[SlicePod, Json]]:
    """The pods to ungate now, each with its patch. They must also fit a smaller slice that is to take over."""
    rooms = [_room(each, pods) for each in (admitted, *successors)]
    room = {name: min(each.get(name, spare) for each in rooms) for name, spare in rooms[0].items()}
    gated = (
        pod for pod in pods if _GATE in pod.spec.scheduling_gates and not (_has_ended(pod) or pod.metadata.deleting)
    )
    for pod in sorted(gated, key=lambda each: each.metadata.name):
        pod_set = pod.metadata.labels.get(keys.PODSET, "")
        if room.get(pod_set, 0) > 0 and (patch := _ungating_patch(admitted, pod, pod_set)):
            room[pod_set] -= 1
            yield pod, patch


def _room(workload: Workload, pods: Iterable[SlicePod]) -> dict[str, int]:
    """How many more pods of each pod set the slice pays for."""
    spare = {each.name: each.count for each in workload.status.reclaimable_pods}
    room = {pod_set.name: pod_set.count - spare.get(pod_set.name, 0) for pod_set in workload.spec.pod_sets}
    for pod in pods:
        ungated = _GATE not in pod.spec.scheduling_gates and not _has_ended(pod)
        if ungated and (pod_set := pod.metadata.labels.get(keys.PODSET)) in room:
            room[pod_set] -= 1
    return room


def _has_ended(pod: SlicePod) -> bool:
    return pod.status.phase in ("Succeeded", "Failed")


def _ungating_patch(admitted: Workload, pod: SlicePod, pod_set: str) -> Json | None:
    """The patch that ungates a pod, or None if the pod contradicts what the admission checks add."""
    annotations, selector = pod.metadata.annotations, pod.spec.node_selector
    try:
        for check in admitted.status.admission_checks:
            for update in check.pod_set_updates:
                if update.name == pod_set:
                    annotations = merged("annotation", annotations, update.annotations)
                    selector = merged("node selector", selector, update.node_selector)
    except ConflictingAddition:
        return None
    gates = [gate for gate in pod.spec.scheduling_gates if gate != _GATE]
    return {
        "metadata": {"annotations": annotations},
        "spec": {"schedulingGates": gates or None, "nodeSelector": selector or None},
    }


def _chain_of_pod(pod: SlicePod) -> Iterator[str]:
    if name := pod.metadata.annotations.get(keys.WORKLOAD_SLICE_NAME):
        yield f"{pod.metadata.namespace}/{name}"


def _chain_of_slice(workload: Workload) -> Iterator[str]:
    if is_elastic(workload.metadata) and not state.is_finished(workload):
        yield _chain(workload)


def _chain(workload: Workload) -> str:
    return f"{workload.metadata.namespace}/{slice_chain(workload)}"
