"""Keeping a Workload's quota until the pods of its job are gone or overdue, whatever the job's status says."""

from __future__ import annotations

import asyncio
import math
from collections import Counter

from pykueue.api import keys, state
from pykueue.api.clock import Clock
from pykueue.api.features import Features
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches
from pykueue.controller.ownership import Ownership, job_uid
from pykueue.controller.signals import Signal
from pykueue.controller.workqueue import WorkQueue, rest_after
from pykueue.jobs.additions import slice_chain
from pykueue.jobs.job import is_elastic
from pykueue.queueing.admitted_pods import AdmittedPod


class RemainingPods:
    """Finds the pods of a Workload's job. It owns the set of Workloads whose quota waits for their pods to go."""

    def __init__(self, caches: Caches, ownership: Ownership, features: Features, clock: Clock) -> None:
        self._fast_release = features.fast_quota_release
        self._caches, self._ownership, self._clock = caches, ownership, clock
        self._pods = caches.admitted_pods.index(lambda pod: pod.workloads)
        self._slices = caches.workloads.index(lambda each: [_chain(each)] if is_elastic(each.metadata) else [])
        self._awaited: set[str] = set()
        self._work = WorkQueue("Workload", self._check, clock, workers=4)
        self.changed = Signal[str]()
        """The key of a Workload whose pods have changed, or that has begun to wait for them."""
        self.gone = Signal[Workload]()
        """A Workload for which `hold` was true, and no longer is."""
        self._watched: set[str] = set()
        self._overdue = WorkQueue("Workload", self._report_overdue, clock, workers=1)
        self.progressed = Signal[Workload]()
        """A Workload with a pod that is past a step or given up or, after `watch` or `count`, changed or overdue."""
        self._spared: dict[str, float] = {}
        caches.admitted_pods.subscribe(self._pod_changed)
        caches.workloads.subscribe(self._workload_changed)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._work.run())
            tasks.create_task(self._overdue.run())

    async def hold(self, workload: Workload) -> bool:
        """Whether the Workload must keep its quota for its pods. If so, `gone` will tell when that is over."""
        if await self._held_until(workload) <= self._clock():
            return False
        if (key := workload.metadata.key) not in self._awaited:
            self._awaited.add(key)
            self._work.add(key)
            self.changed.emit(key)
        return True

    def watch(self, workload: Workload) -> None:
        """Have `progressed` tell of the next change to any of the Workload's pods."""
        self._watched.add(workload.metadata.key)

    async def count(self, workload: Workload) -> Counter[str]:
        """The number of pods, by pod set, that still need the Workload's quota. `progressed` tells when it may fall."""
        self.watch(workload)
        own, now = await self.own(workload, self.named_by(workload)), self._clock()
        if deadlines := [pod.holds_until for pod in own if now < pod.holds_until < math.inf]:
            self._overdue.add_after(workload.metadata.key, min(deadlines) - now)
        return Counter(pod.pod_set for pod in own if pod.is_live or pod.holds_until > now)

    def spare(self, workload: Workload, seconds: float) -> None:
        """Put off the stop of the Workload's job for so long, or until `give_up`."""
        self._spared[workload.metadata.key] = self._clock() + seconds

    def give_up(self, key: str) -> None:
        if self._spared.pop(key, None) and (workload := self._caches.workloads.get(key)):
            self.progressed.emit(workload)

    def spared_until(self, workload: Workload) -> float:
        return self._spared.get(workload.metadata.key, -math.inf)

    def is_awaited(self, key: str) -> bool:
        return key in self._awaited

    def named_by(self, workload: Workload) -> list[AdmittedPod]:
        """The pods that name the Workload. Some may be of another job, made from a copy of this one's template."""
        return self._pods[_chain(workload)]

    async def own(self, workload: Workload, pods: list[AdmittedPod]) -> list[AdmittedPod]:
        """The pods among `pods` that the Workload's job has made."""
        meta = workload.metadata
        if keys.IS_GROUP_WORKLOAD in meta.annotations:
            return [pod for pod in pods if pod.in_group]
        uid = job_uid(workload)
        if _is_of_bare_pods(workload) or not uid:
            return [pod for pod in pods if pod.metadata.uid == uid]
        owners = {
            owner
            for owner in {pod.owner for pod in pods}
            if (await self._ownership.descends_from(owner, workload) if owner else self.is_orphan(workload))
        }
        return [pod for pod in pods if pod.owner in owners]

    def is_orphan(self, workload: Workload) -> bool:
        """Whether the Workload's job is gone or being deleted, so that nothing else would stop its pods."""
        meta = workload.metadata
        if (owner := meta.controller) is None:
            return keys.JOB_UID in meta.labels and not meta.owner_references
        job = self._ownership.cached(meta.namespace, owner)
        return not _is_of_bare_pods(workload) and (job is None or job.metadata.deleting)

    def is_replaced(self, workload: Workload) -> bool:
        """Whether a newer slice with quota has taken over the Workload's pods."""
        others = self._slices[_chain(workload)]
        return any(state.replaced_key(each) == workload.metadata.key and state.is_reserved(each) for each in others)

    async def _held_until(self, workload: Workload) -> float:
        if not state.is_charged(workload) or not (named := self.named_by(workload)) or self.is_replaced(workload):
            return -math.inf
        if self._fast_release and _is_of_bare_pods(workload):
            named = [pod for pod in named if not pod.metadata.deleting]
        own = await self.own(workload, named)
        if self.is_orphan(workload) and any(pod.is_live for pod in own):
            return math.inf  # nothing else would delete one that has yet to get a node
        return max((pod.holds_until for pod in own), default=-math.inf)

    async def _check(self, key: str) -> float | None:
        workload = self._caches.workloads.get(key)
        if workload is not None and (until := await self._held_until(workload)) > self._clock():
            await rest_after(len(self.named_by(workload)))
            return None if until == math.inf else until
        self._awaited.discard(key)
        if workload is not None:
            self.gone.emit(workload)
        return None

    async def _report_overdue(self, key: str) -> None:
        if workload := self._caches.workloads.get(key):
            self.progressed.emit(workload)

    def _pod_changed(self, old: AdmittedPod | None, new: AdmittedPod | None) -> None:
        changed = not (old and new and _facet(old) == _facet(new))
        stepped = bool(new and new.past_a_step and not (old and old.past_a_step))
        if not (changed or stepped or self._watched):
            return
        for chain in {chain for pod in (old, new) if pod for chain in pod.workloads}:
            for key in (chain, *(each.metadata.key for each in self._slices[chain])):
                if changed:
                    self.changed.emit(key)
                if changed and key in self._awaited:
                    self._work.add(key)
                if (stepped or key in self._watched) and (workload := self._caches.workloads.get(key)):
                    self._watched.discard(key)
                    self.progressed.emit(workload)

    def _workload_changed(self, old: Workload | None, new: Workload | None) -> None:
        if old and not new:
            self._watched.discard(old.metadata.key)
        if old and old.metadata.key in self._awaited:
            self._work.add(old.metadata.key)


def _is_of_bare_pods(workload: Workload) -> bool:
    owner = workload.metadata.controller
    return (
        (owner.group, owner.kind) == ("", "Pod") if owner else keys.IS_GROUP_WORKLOAD in workload.metadata.annotations
    )


def _chain(workload: Workload) -> str:
    return f"{workload.metadata.namespace}/{slice_chain(workload)}"


def _facet(pod: AdmittedPod) -> object:
    return pod.is_live, pod.holds_until, pod.size, pod.owner, pod.workloads
