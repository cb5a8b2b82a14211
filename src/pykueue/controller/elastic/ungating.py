"""An elastic job's pods are born gated. As many are let through as its admitted slice has quota for.

They carry no label of their own, so finding them takes a watch of all queued jobs' pods. It starts with the first
elastic job, and decodes only the few fields that matter.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar

import msgspec

from pykueue.api import keys, state
from pykueue.api.meta import Json, Object, Resource, Wire
from pykueue.api.workload import Workload
from pykueue.controller.caches import follow
from pykueue.controller.clock import Clock
from pykueue.controller.jobs.batches import for_each, rest_after
from pykueue.controller.workqueue import WorkQueue
from pykueue.jobs import ConflictingAddition
from pykueue.jobs.additions import slice_chain
from pykueue.jobs.job import is_elastic
from pykueue.jobs.known import POD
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


class Ungating:
    def __init__(self, client: Client, workloads: Store[Workload], clock: Clock) -> None:
        self._pods = Store.typed(client, SlicePod, label_selector=keys.PODSET)
        self._pods_by_chain = self._pods.index(_chain_of_pod)
        self._slices_by_chain = workloads.index(_chain_of_slice)
        self._work = WorkQueue("elastic job", self._reconcile, clock, workers=8)
        self._needed = asyncio.Event()
        self.on_ungated: Callable[[str, Workload], None] = lambda gate, workload: None

    async def run(self) -> None:
        await self._needed.wait()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._pods.run())
            await self._pods.synced.wait()
            follow(self._pods, lambda pod: self._revisit(_chain_of_pod(pod)))
            await self._work.run()

    def slice_changed(self, workload: Workload) -> None:
        self._revisit(_chain_of_slice(workload))

    def _revisit(self, chains: Iterable[str]) -> None:
        for chain in chains:
            self._needed.set()
            self._work.add(chain)

    async def _reconcile(self, chain: str) -> None:
        admitted = [each for each in self._slices_by_chain[chain] if state.is_admitted(each)]
        replaced = {state.replaced_key(each) for each in admitted}
        newest = next((each for each in admitted if each.metadata.key not in replaced), None)
        if newest is not None and not (state.is_evicted(newest) or newest.metadata.deleting):
            pods = self._pods_by_chain[chain]
            await for_each(list(openings(newest, pods)), lambda opening: self._open(newest, *opening))
            await rest_after(len(pods))

    async def _open(self, workload: Workload, pod: SlicePod, patch: Json) -> None:
        await self._pods.patch(pod, patch)
        self.on_ungated(keys.ELASTIC_JOB, workload)


def openings(admitted: Workload, pods: Iterable[SlicePod]) -> Iterator[tuple[SlicePod, Json]]:
    """The pods to let through now, each with its patch."""
    spare = {each.name: each.count for each in admitted.status.reclaimable_pods}
    room = {pod_set.name: pod_set.count - spare.get(pod_set.name, 0) for pod_set in admitted.spec.pod_sets}
    gated = []
    for pod in pods:
        if (pod_set := pod.metadata.labels.get(keys.PODSET)) in room and pod.status.phase not in (
            "Succeeded",
            "Failed",
        ):
            if _GATE not in pod.spec.scheduling_gates:
                room[pod_set] -= 1
            elif not pod.metadata.deleting:
                gated.append((pod, pod_set))
    for pod, pod_set in sorted(gated, key=lambda each: each[0].metadata.name):
        if room[pod_set] > 0 and (patch := _opening(admitted, pod, pod_set)):
            room[pod_set] -= 1
            yield pod, patch


def _opening(admitted: Workload, pod: SlicePod, pod_set: str) -> Json | None:
    """None for a pod that contradicts what the admission checks add."""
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
        yield f"{workload.metadata.namespace}/{slice_chain(workload)}"
