"""The scheduler's decisions, from when they are made until the API server has them.

The scheduler's record of a Workload is always the cached object with its assumed decision laid over it. A decision
that the object has outgrown is dropped, and the plain object takes its place: that is how a decision is undone.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from pykueue.api import state
from pykueue.api.clock import Clock
from pykueue.api.meta import ObjectMeta
from pykueue.api.workload import Workload
from pykueue.controller.request_cache import RequestCache
from pykueue.controller.set_aside import LEFT_OUT, SetAside
from pykueue.kube import Store
from pykueue.kube.packing import without_long_annotations
from pykueue.queueing import giving_way
from pykueue.queueing.convert import WorkloadConverter, past_run
from pykueue.queueing.lifecycle import AssumedDecision
from pykueue.queueing.messages import Preemption
from pykueue.queueing.placements import uses_topology
from pykueue.queueing.preconditions import Preconditions
from pykueue.queueing.registry import QueueRegistry
from pykueue.scheduler import (
    AssignNodes,
    Decision,
    Displace,
    GiveNotice,
    Pending,
    PlacementFailed,
    Preempt,
    Reserve,
    Reserved,
    Scheduler,
    Shrink,
    Wait,
    WithdrawNotice,
)

REFUSAL_PAUSE = 5.0
"""Seconds for which a Workload stands aside after the API server refused its admission."""


class AssumedDecisions:
    """The unwritten decisions, and the record of each Workload that the scheduler was last given."""

    def __init__(
        self,
        workloads: Store[Workload],
        scheduler: Scheduler,
        converter: WorkloadConverter,
        queues: QueueRegistry,
        requests: RequestCache,
        set_aside: SetAside,
        clock: Clock,
    ) -> None:
        self._scheduler, self._converter, self._queues, self._requests = scheduler, converter, queues, requests
        self._workloads, self._set_aside, self._clock = workloads, set_aside, clock
        self.preconditions = Preconditions(queues, requests.of, converter.features)
        self._open: dict[str, AssumedDecision] = {}
        self._fed: dict[str, tuple[ObjectMeta, Pending | Reserved]] = {}
        """The records on which the scheduler's decisions rest."""
        self._held: dict[str, Pending | Reserved] = {}
        """The records that the scheduler holds, with its decisions laid over them. It can be rebuilt from these."""
        self._writing: dict[str, int] = {}
        self.paused_until: dict[str, float] = {}

    def feed(self, key: str, workload: Workload | None) -> None:
        """Tell the scheduler of the object's present state."""
        if key in self._writing:
            return  # until the write has an outcome, what was booked for it stays booked
        record = self.record(workload) if workload else None
        decision = self._still_open(key, record)
        if workload is not None and record is None:
            self.note_run(workload)
        if workload is None or record is None:
            self._fed.pop(key, None)
            now = self._clock()
            if self._held.pop(key, None):
                self._scheduler.remove(key, now)
        elif not isinstance(decision, Reserve):
            self._fed[key] = without_long_annotations(workload.metadata), record
            held = self._held[key] = _overlaid(record, decision)
            self._scheduler.put(held, self._clock())
        if not isinstance(record, Pending):
            if record is None or not (record.placed or record.pending_placement):
                self._requests.forget(key)
            self.paused_until.pop(key, None)

    def note_run(self, workload: Workload) -> None:
        """Tell the scheduler how long a Workload ran, if it has ended."""
        if not state.parent_key(workload) and (run := past_run(workload)):
            user = state.submitter(workload.metadata) or state.local_queue_key(workload)
            self._scheduler.note_run(self._queues.cluster_queue_name(workload), user, run)

    def keys_held(self) -> list[str]:
        return list(self._held)

    def restore(self, key: str) -> None:
        """Give an emptied scheduler the record that it held, unless the Workload is set aside."""
        record, level = self._held[key], self._set_aside.level(self._workloads, key)
        if isinstance(record, Pending):  # a cycle that failed may have charged it in advance
            self._scheduler.fair_usage.drop_penalty(record.local_queue, key)
        if level == LEFT_OUT or (level and isinstance(record, Pending)):
            del self._held[key]
        else:
            self._scheduler.put(replace(record, pending_placement=None) if level else record, self._clock())

    def take(self, decision: Decision) -> None:
        if isinstance(decision, Preempt | GiveNotice | Shrink) and decision.reason:
            preemptor, waiting = self._fed[decision.preemptor]
            victim = self._scheduler.get(decision.key)
            assert isinstance(victim, Reserved)
            if victim.replaces and isinstance(self._open.get(decision.key), Reserve):
                return  # taking it back would only revive the slice it replaces; once stored, it is preempted anew
            paths = self._path(waiting.cluster_queue), self._path(victim.cluster_queue)
            self._open[decision.key] = Preemption(decision.reason, preemptor, *paths, *giving_way.terms_of(decision))
        elif not isinstance(decision, Preempt):
            self._open[decision.key] = decision
        if not isinstance(decision, Wait) and (decided := self._scheduler.get(decision.key)):
            self._held[decision.key] = decided

    def open_for(self, workload: Workload) -> AssumedDecision | None:
        key = workload.metadata.key
        decision = self._open.get(key)
        return decision if decision is not None and self._applies(decision, key, self.record(workload)) else None

    @contextmanager
    def writing(self, key: str) -> Iterator[None]:
        self._writing[key] = self._writing.get(key, 0) + 1
        try:
            yield
        finally:
            self._writing[key] -= 1
            if not self._writing[key]:
                del self._writing[key]

    def close(self, key: str, decision: AssumedDecision | None, *, refused: bool = False) -> None:
        if decision is not None and self._open.get(key) is decision:
            del self._open[key]
            if refused:
                self.paused_until[key] = self._clock() + REFUSAL_PAUSE

    def _still_open(self, key: str, record: Pending | Reserved | None) -> AssumedDecision | None:
        decision = self._open.get(key)
        if decision is not None and not self._applies(decision, key, record):
            del self._open[key]
            return None
        return decision

    def _applies(self, decision: AssumedDecision, key: str, record: Pending | Reserved | None) -> bool:
        basis = self._fed[key][1]
        if record is None or (record.uid, record.cluster_queue) != (basis.uid, basis.cluster_queue):
            return False
        if isinstance(decision, Preemption | Displace | GiveNotice | Shrink | WithdrawNotice):
            # A victim whose admission was never written simply goes back to waiting.
            return isinstance(record, Reserved) and not record.evicted
        if isinstance(decision, AssignNodes | PlacementFailed):
            if not isinstance(record, Reserved) or not isinstance(basis, Reserved) or record.evicted:
                return False
            return (record.placed, record.pending_placement) == (basis.placed, basis.pending_placement)
        if not isinstance(record, Pending) or not isinstance(basis, Pending) or record.ineligible:
            return False
        unchanged = (record.shape, record.local_queue) == (basis.shape, basis.local_queue)
        unchanged = unchanged and record.time_limit == basis.time_limit
        return unchanged and self._queues.problem(record.cluster_queue) is None

    def record(self, workload: Workload) -> Pending | Reserved | None:
        """The record of the plain object, or None if the scheduler is not to know of it."""
        if state.is_parent(workload):
            return None
        level = self._set_aside.level(self._workloads, workload.metadata.key)
        if state.is_charged(workload) and level < LEFT_OUT:
            running = self._converter.reserved(workload, replaced=self.replaced(workload))
            if not uses_topology(workload):
                return running
            requests = self._requests.of(workload)
            running = self._converter.on_nodes(running, workload, requests, self._scheduler.has_topology)
            return replace(running, pending_placement=None) if level else running
        if state.is_finished(workload) or self._set_aside.of_workload(workload):
            return None
        ineligible = workload.metadata.key in self.paused_until
        for blocker in self.preconditions.blockers(workload):
            if blocker.reason.traits.queueing == "Excluded":
                return None
            ineligible = ineligible or blocker.reason.traits.queueing == "Ineligible"
        local = self._queues.local_queue(workload)
        assert local is not None
        queue = local.spec.cluster_queue
        requests, replaced = self._requests.of(workload), self.replaced(workload)
        return self._converter.pending(workload, queue, requests, ineligible=ineligible, replaced=replaced)

    def replaced(self, workload: Workload) -> Workload | None:
        """The slice that a Workload replaces. It must be of the same job, or anyone could free its quota."""
        replaced = self._workloads.get(state.replaced_key(workload))
        return (
            replaced if replaced and replaced.metadata.controller == workload.metadata.controller is not None else None
        )

    def _path(self, cluster_queue: str) -> str:
        queue = self._scheduler.cluster_queue(cluster_queue)
        assert queue is not None
        return "".join(f"/{node.name}" for node in reversed(list(queue.path())))


def _overlaid(record: Pending | Reserved, decision: AssumedDecision | None) -> Pending | Reserved:
    if isinstance(decision, Displace):
        return replace(record, evicted=True)
    if isinstance(decision, WithdrawNotice):
        return replace(record, notice_until=math.inf)
    if isinstance(decision, Preemption | GiveNotice | Shrink) and isinstance(record, Reserved):
        until, pods = giving_way.terms_of(decision)
        if until is not None:
            return replace(record, notice_until=until)
        if pods is not None:
            return replace(record, elastic=record.elastic and record.elastic._replace(shrinks_to=pods))
        return replace(record, evicted=True)
    return (
        replace(record, placed=decision.placed, pending_placement=None) if isinstance(decision, AssignNodes) else record
    )
