"""Ungating the pods of elastic jobs, which are created with a scheduling gate."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from weakref import WeakValueDictionary

from msgspec.structs import replace

from pykueue.api import keys, state
from pykueue.api.clock import Clock
from pykueue.api.meta import Json
from pykueue.api.workload import PodSet, Workload
from pykueue.controller.caches import follow
from pykueue.controller.signals import Signal
from pykueue.controller.workqueue import WorkQueue, for_each, rest_after
from pykueue.jobs import ConflictingAddition
from pykueue.jobs.additions import slice_chain
from pykueue.jobs.job import is_elastic
from pykueue.jobs.templates import merged
from pykueue.kube import Store
from pykueue.queueing.admitted_pods import AdmittedPod


class ElasticUngater:
    """Ungates as many of an elastic job's pods as its admitted slice has quota for.

    It owns the slices that wait for pods to go before they shrink.
    """

    def __init__(
        self,
        pods: Store[AdmittedPod],
        workloads: Store[Workload],
        clock: Clock,
        revisit_job: Callable[[Workload], None],
    ) -> None:
        self._pods, self._workloads, self._revisit_job, self._clock = pods, workloads, revisit_job, clock
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._shrinking: dict[str, Workload] = {}
        self._pods_by_chain = pods.index(_chain_of_pod)
        self._slices_by_chain = workloads.index(_chain_of_slice)
        self._work = WorkQueue("elastic job", self._reconcile, clock, workers=8)
        self.ungated = Signal[str, Workload]()
        """A scheduling gate, and the Workload of the pod that has lost it."""

    async def run(self) -> None:
        follow(self._pods, lambda pod: self._revisit(_chain_of_pod(pod)))
        await self._work.run()

    def slice_changed(self, workload: Workload) -> None:
        self._revisit(_chain_of_slice(workload))

    async def resize(self, current: Workload, pod_sets: tuple[PodSet, ...]) -> None:
        """Resize a slice, but not below its ungated pods, until they are gone or overdue."""
        chain, resized = _chain(current), replace(current, spec=replace(current.spec, pod_sets=pod_sets))
        async with self._locks.setdefault(chain, asyncio.Lock()):
            now = self._clock()
            staying = [pod for pod in self._pods_by_chain[chain] if not pod.metadata.deleting or pod.holds_until > now]
            before, after = _room(current, staying), _room(resized, staying)
            if any(after[name] < min(before[name], 0) for name in after):
                self._shrinking[chain] = current
                if overdue := [pod.holds_until - now for pod in staying if pod.metadata.deleting]:
                    self._work.add_after(chain, min(overdue))
                return
            await self._workloads.patch(current, {"spec": {"podSets": pod_sets}})

    def _revisit(self, chains: Iterable[str]) -> None:
        for chain in chains:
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

    async def _ungate(self, workload: Workload, pod: AdmittedPod, patch: Json) -> None:
        await self._pods.patch(pod, patch)
        self.ungated.emit(keys.ELASTIC_JOB, workload)


def pods_to_ungate(
    admitted: Workload, pods: Sequence[AdmittedPod], successors: Iterable[Workload] = ()
) -> Iterator[tuple[AdmittedPod, Json]]:
    """The pods to ungate now, each with its patch. They must also fit a smaller slice that is to take over."""
    rooms = [_room(each, pods) for each in (admitted, *successors)]
    room = {name: min(each.get(name, spare) for each in rooms) for name, spare in rooms[0].items()}
    gated = (pod for pod in pods if keys.ELASTIC_JOB in pod.gates and not (pod.ended or pod.metadata.deleting))
    for pod in sorted(gated, key=lambda each: each.metadata.name):
        pod_set = pod.pod_set
        if room.get(pod_set, 0) > 0 and (patch := _ungating_patch(admitted, pod, pod_set)):
            room[pod_set] -= 1
            yield pod, patch


def _room(workload: Workload, pods: Iterable[AdmittedPod]) -> dict[str, int]:
    """How many more pods of each pod set the slice pays for."""
    spare = {each.name: each.count for each in workload.status.reclaimable_pods}
    room = {pod_set.name: pod_set.count - spare.get(pod_set.name, 0) for pod_set in workload.spec.pod_sets}
    for pod in pods:
        if keys.ELASTIC_JOB not in pod.gates and not pod.ended and pod.pod_set in room:
            room[pod.pod_set] -= 1
    return room


def _ungating_patch(admitted: Workload, pod: AdmittedPod, pod_set: str) -> Json | None:
    """The patch that ungates a pod, or None if its node selector contradicts what the admission checks add."""
    annotations, selector = pod.metadata.annotations, pod.node_selector or {}
    try:
        for check in admitted.status.admission_checks:
            for update in check.pod_set_updates:
                if update.name == pod_set:
                    annotations = annotations | update.annotations  # the template has those of an earlier slice
                    selector = merged("node selector", selector, update.node_selector)
    except ConflictingAddition:
        return None
    gates = [{"name": gate} for gate in pod.gates if gate != keys.ELASTIC_JOB]
    return {
        "metadata": {"annotations": annotations},
        "spec": {"schedulingGates": gates or None, "nodeSelector": selector or None},
    }


def _chain_of_pod(pod: AdmittedPod) -> Iterator[str]:
    if pod.elastic:
        yield pod.workloads[-1]


def _chain_of_slice(workload: Workload) -> Iterator[str]:
    if is_elastic(workload.metadata) and not state.is_finished(workload):
        yield _chain(workload)


def _chain(workload: Workload) -> str:
    return f"{workload.metadata.namespace}/{slice_chain(workload)}"
