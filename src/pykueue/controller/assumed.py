"""The scheduler's decisions, from when they are made until the API server has them.

The scheduler's record of a Workload is always the cached object with its open verdict laid over it. A verdict that the
object has outgrown is dropped, and the plain object then takes its place: that is how a decision is undone.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from pykueue.api import state
from pykueue.api.clock import Clock
from pykueue.api.meta import ObjectMeta
from pykueue.api.workload import Workload
from pykueue.controller.request_cache import RequestCache
from pykueue.kube import Store
from pykueue.queueing.convert import WorkloadConverter
from pykueue.queueing.placements import is_sited
from pykueue.queueing.registry import QueueRegistry
from pykueue.scheduler import (
    AssignNodes,
    Decision,
    Pending,
    PlacementFailed,
    Preempt,
    Reserve,
    Reserved,
    Scheduler,
    Wait,
)

REFUSAL_PAUSE = 5.0
"""Seconds for which a Workload stands aside after the API server refused its admission."""


@dataclass(frozen=True, slots=True)
class Eviction:
    decision: Preempt
    preemptor: ObjectMeta
    preemptor_path: str
    victim_path: str


Verdict = Reserve | Wait | Eviction | AssignNodes | PlacementFailed


class AssumedDecisions:
    def __init__(
        self,
        workloads: Store[Workload],
        scheduler: Scheduler,
        intake: WorkloadConverter,
        catalog: QueueRegistry,
        demands: RequestCache,
        clock: Clock,
    ) -> None:
        self._scheduler, self._intake, self._catalog, self._demands = scheduler, intake, catalog, demands
        self._workloads, self._clock = workloads, clock
        self._open: dict[str, Verdict] = {}
        self._fed: dict[str, tuple[ObjectMeta, Pending | Reserved]] = {}
        """What the scheduler was last told, and so what its verdicts are about."""
        self._writing: dict[str, int] = {}
        self.paused_until: dict[str, float] = {}

    def feed(self, key: str, workload: Workload | None) -> None:
        """Tell the scheduler of the object's present state."""
        if key in self._writing:
            return  # until the write has an outcome, what was booked for it stays booked
        record = self.record(workload) if workload else None
        verdict = self._still_open(key, record)
        if workload is None or record is None:
            self._fed.pop(key, None)
            self._scheduler.remove(key, self._clock())
        elif not isinstance(verdict, Reserve):
            self._fed[key] = workload.metadata, record
            self._scheduler.put(_overlaid(record, verdict), self._clock())
        if not isinstance(record, Pending):
            if record is None or not (record.placed or record.pending_placement):
                self._demands.forget(key)
            self.paused_until.pop(key, None)

    def take(self, decision: Decision) -> None:
        if isinstance(decision, Preempt):
            preemptor, waiting = self._fed[decision.preemptor]
            victim = self._scheduler.get(decision.key)
            assert isinstance(victim, Reserved)
            if victim.replaces and isinstance(self._open.get(decision.key), Reserve):
                return  # taking it back would only revive the slice it replaces; once stored, it is preempted anew
            paths = self._path(waiting.cluster_queue), self._path(victim.cluster_queue)
            self._open[decision.key] = Eviction(decision, preemptor, *paths)
        else:
            self._open[decision.key] = decision

    def open_for(self, workload: Workload) -> Verdict | None:
        key = workload.metadata.key
        verdict = self._open.get(key)
        return verdict if verdict is not None and self._applies(verdict, key, self.record(workload)) else None

    @contextmanager
    def writing(self, key: str) -> Iterator[None]:
        self._writing[key] = self._writing.get(key, 0) + 1
        try:
            yield
        finally:
            self._writing[key] -= 1
            if not self._writing[key]:
                del self._writing[key]

    def close(self, key: str, verdict: Verdict | None, *, refused: bool = False) -> None:
        if verdict is not None and self._open.get(key) is verdict:
            del self._open[key]
            if refused:
                self.paused_until[key] = self._clock() + REFUSAL_PAUSE

    def _still_open(self, key: str, record: Pending | Reserved | None) -> Verdict | None:
        verdict = self._open.get(key)
        if verdict is not None and not self._applies(verdict, key, record):
            del self._open[key]
            return None
        return verdict

    def _applies(self, verdict: Verdict, key: str, record: Pending | Reserved | None) -> bool:
        basis = self._fed[key][1]
        if record is None or (record.uid, record.cluster_queue) != (basis.uid, basis.cluster_queue):
            return False
        if isinstance(verdict, Eviction):
            # A victim whose admission was never written simply goes back to waiting.
            return isinstance(record, Reserved) and not record.evicted
        if isinstance(verdict, AssignNodes | PlacementFailed):
            if not isinstance(record, Reserved) or not isinstance(basis, Reserved) or record.evicted:
                return False
            return (record.placed, record.pending_placement) == (basis.placed, basis.pending_placement)
        if not isinstance(record, Pending) or not isinstance(basis, Pending) or record.ineligible:
            return False
        unchanged = (record.shape, record.local_queue) == (basis.shape, basis.local_queue)
        unchanged = unchanged and record.time_limit == basis.time_limit
        return unchanged and self._catalog.problem(record.cluster_queue) is None

    def record(self, workload: Workload) -> Pending | Reserved | None:
        if state.is_charged(workload):
            running = self._intake.running(workload, replaced=self._replaced(workload))
            if not is_sited(workload):
                return running
            return self._intake.on_nodes(running, workload, self._demands.of(workload), self._scheduler.has_topology)
        local, meta = self._catalog.local_queue(workload), workload.metadata
        if local is None or local.spec.stop_policy != "None" or not _wants_quota(workload):
            return None
        ineligible = (
            state.fails(workload, state.REQUEUED) is not None
            or state.requeue_at(workload) is not None
            or meta.key in self.paused_until
            or not self._catalog.is_open_to(local.spec.cluster_queue, meta.namespace)
        )
        demand, replaced = self._demands.of(workload), self._replaced(workload)
        return self._intake.waiting(
            workload, local.spec.cluster_queue, demand, ineligible=ineligible, replaced=replaced
        )

    def _replaced(self, workload: Workload) -> Workload | None:
        """Only a slice of the same job counts, or an annotation could free anyone's quota."""
        replaced = self._workloads.get(state.replaced_key(workload))
        return (
            replaced if replaced and replaced.metadata.controller == workload.metadata.controller is not None else None
        )

    def _path(self, cluster_queue: str) -> str:
        queue = self._scheduler.cluster_queue(cluster_queue)
        assert queue is not None
        return "".join(f"/{node.name}" for node in reversed(list(queue.path())))


def _overlaid(record: Pending | Reserved, verdict: Verdict | None) -> Pending | Reserved:
    if isinstance(verdict, Eviction):
        return replace(record, evicted=True)
    return (
        replace(record, placed=verdict.placed, pending_placement=None) if isinstance(verdict, AssignNodes) else record
    )


def _wants_quota(workload: Workload) -> bool:
    return workload.spec.active and not (
        workload.metadata.deleting
        or state.is_finished(workload)
        or state.is_gated(workload)
        or state.is_on_hold(workload)
        or state.holds(workload, state.WAITING_FOR_REPLACEMENT_PODS)
        or state.holds(workload, state.DEACTIVATION_TARGET)
    )
