"""What must be true before the scheduler tries a Workload.

The one list feeds the scheduler's record, the `QuotaReserved` condition, explanations and the simulator. What each
failure means to them is in its row of `api.reasons`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pykueue.api import dependencies, keys, state
from pykueue.api.features import DEFAULT_FEATURES, Features
from pykueue.api.queues import ClusterQueueSpec, LocalQueue, checks_of
from pykueue.api.reasons import WaitReason
from pykueue.api.workload import Workload
from pykueue.queueing import checks
from pykueue.queueing.convert import Requests
from pykueue.queueing.registry import MULTIKUEUE_CONTROLLER, QueueRegistry


class Blocker(NamedTuple):
    """A precondition that fails."""

    reason: WaitReason
    summary: str
    """The sentence of an explanation."""
    message: str | None = None
    """The message of the `QuotaReserved` condition. With None, the condition passes over this blocker."""


def _shown(reason: WaitReason, sentence: str) -> Blocker:
    return Blocker(reason, sentence, sentence)


@dataclass(frozen=True, slots=True)
class Preconditions:
    """The tests of a Workload that holds no quota, against the queues and its own requests."""

    queues: QueueRegistry
    requests_of: Callable[[Workload], Requests]
    features: Features = DEFAULT_FEATURES

    def blockers(self, workload: Workload) -> Iterator[Blocker]:
        """Every precondition that fails, the one to report first. The order is that of Kueue's condition."""
        meta = workload.metadata
        if meta.deleting:
            yield Blocker(WaitReason.DELETING, "It is being deleted")
        if not workload.spec.active:
            message = "It is deactivated; set spec.active to true to queue it again"
            yield Blocker(WaitReason.DEACTIVATED, "It is deactivated", message)
        elif state.holds(workload, state.DEACTIVATION_TARGET):
            yield Blocker(WaitReason.DEACTIVATED, "It is deactivated")
        if (hold := state.fails(workload, state.QUOTA_RESERVED)) and hold.reason == WaitReason.ON_HOLD:
            yield Blocker(WaitReason.ON_HOLD, f"It is on hold: {hold.message}", hold.message)
        if state.holds(workload, state.WAITING_FOR_REPLACEMENT_PODS):
            yield Blocker(WaitReason.WAITING_FOR_REPLACEMENT_PODS, "Pods of its group are gone")
        if failed := state.holds(workload, state.SCHEDULING_FAILED):
            yield _shown(WaitReason.SCHEDULING_FAILED, failed.message)
        else:  # its requests may be what the scheduler failed on
            yield from self._of_queues_and_requests(workload)
        yield from self._of_annotations(workload)
        if vetoes := checks.vetoes(workload):
            summary = f"These admission checks hold it back: {checks.quote(vetoes)}"
            yield Blocker(WaitReason.HELD_BY_ADMISSION_CHECK, summary)
        if until := state.requeue_at(workload):
            summary = f"After its eviction, it stays out of the queue until {until:%Y-%m-%d %H:%M:%S} UTC"
            yield Blocker(WaitReason.BACKING_OFF, summary)
        if state.fails(workload, state.REQUEUED):
            yield Blocker(WaitReason.VETOED, "It has yet to be requeued")

        if self.has_variants(workload):
            summary = "Its variants wait for a flavor each; explain one of them to see why"
            yield _shown(WaitReason.WAITING_FOR_VARIANTS, summary)

    def has_variants(self, workload: Workload) -> bool:
        """Whether the Workload is a parent, or is about to become one."""
        return state.is_parent(workload) or self.concurrent_queue(workload) is not None

    def concurrent_queue(self, workload: Workload) -> ClusterQueueSpec | None:
        """The spec of the Workload's ClusterQueue, if it is to wait there through variants."""
        if not self.features.concurrent_admission or state.parent_key(workload):
            return None
        if keys.ELASTIC_JOB in workload.metadata.annotations:
            return None
        if state.is_reserved(workload) and not state.is_parent(workload):
            return None  # it was admitted before the gate was on
        queue = self.queues.cluster_queues.get(self.queues.cluster_queue_name(workload))
        if queue is None or queue.spec.concurrent_admission_policy is None:
            return None
        return None if MULTIKUEUE_CONTROLLER in map(self.queues.controller_of, checks_of(queue.spec)) else queue.spec

    def of_local_queue(self, local: LocalQueue) -> Iterator[Blocker]:
        """The blockers that every Workload of this LocalQueue has."""
        yield from self._of_queues(local)
        yield from self._of_namespace(local, ())

    def of_cluster_queue(self, name: str) -> Iterator[Blocker]:
        """The blocker that every Workload of this ClusterQueue, which must exist, has."""
        if problem := self.queues.problem(name):
            stopped = problem.reason == "Stopped"
            reason = WaitReason.CLUSTER_QUEUE_STOPPED if stopped else WaitReason.CLUSTER_QUEUE_INACTIVE
            yield _shown(reason, f"ClusterQueue {name} is inactive: {problem.message}")

    def _of_annotations(self, workload: Workload) -> Iterator[Blocker]:
        annotations = workload.metadata.annotations
        if waiting := dependencies.why_waiting(annotations):
            yield _shown(*waiting)
        if state.is_gated(workload) and self.features.admission_gates:
            yield _shown(WaitReason.ADMISSION_GATED, f"It is gated by {annotations[keys.ADMISSION_GATED_BY]}")

    def _of_queues_and_requests(self, workload: Workload) -> Iterator[Blocker]:
        name = workload.spec.queue_name
        if (local := self.queues.local_queue(workload)) is None:
            unnamed = f"It names no LocalQueue; set the label {keys.QUEUE_NAME} on its job"
            missing = f"LocalQueue {name} does not exist in this namespace"
            yield _shown(WaitReason.LOCAL_QUEUE_NOT_FOUND, missing if name else unnamed)
        else:
            yield from self._of_queues(local)
            if refusals := self.queues.refusals(workload):
                yield _shown(WaitReason.NOT_ALLOWED, _inadmissible(refusals))
            problems = self.requests_of(workload).problems
            yield from self._of_namespace(local, problems)
            if problems:
                yield _shown(WaitReason.INVALID_REQUEST, _inadmissible(problems))

    def _of_queues(self, local: LocalQueue) -> Iterator[Blocker]:
        name, target = local.metadata.name, local.spec.cluster_queue
        if local.spec.stop_policy != "None":
            summary = f"LocalQueue {name} is stopped"
            message = f"{summary}: its stopPolicy is {local.spec.stop_policy}"
            yield Blocker(WaitReason.LOCAL_QUEUE_STOPPED, summary, message)
        if target in self.queues.cluster_queues:
            yield from self.of_cluster_queue(target)
        else:
            summary = f"ClusterQueue {target}, which LocalQueue {name} feeds, does not exist"
            yield _shown(WaitReason.CLUSTER_QUEUE_NOT_FOUND, summary)

    def _of_namespace(self, local: LocalQueue, problems: Sequence[str]) -> Iterator[Blocker]:
        """The condition has one reason for a closed queue and for invalid requests, so its message names both."""
        target, namespace = local.spec.cluster_queue, local.metadata.namespace
        if target in self.queues.cluster_queues and not self.queues.is_open_to(target, namespace):
            summary = f"ClusterQueue {target} is not open to namespace {namespace}"
            fault = f"the namespaceSelector of ClusterQueue {target} does not match namespace {namespace}"
            yield Blocker(WaitReason.NAMESPACE_NOT_ALLOWED, summary, _inadmissible([fault, *problems]))


def is_blocked(workload: Workload) -> bool:
    """Whether a Workload waits but is in no line, so that its queue's `pendingWorkloads` leaves it out.

    It goes by the stored Workload alone, for those who have no `Preconditions`.
    """
    meta, why = workload.metadata, state.fails(workload, state.QUOTA_RESERVED)
    if state.phase(workload) != "Pending" or not workload.spec.active:
        return False
    fault = why.message if why and why.reason in ("Misconfigured", "Suspended") else ""
    if "LocalQueue" in fault and not fault.startswith("ClusterQueue"):  # the faults of both kinds share these reasons
        return True
    if meta.deleting or state.is_on_hold(workload) or state.is_gated(workload) or state.is_parent(workload):
        return True
    conditions = state.DEACTIVATION_TARGET, state.WAITING_FOR_REPLACEMENT_PODS, state.SCHEDULING_FAILED
    return any(state.holds(workload, each) for each in conditions) or bool(dependencies.why_waiting(meta.annotations))


def _inadmissible(faults: Sequence[str]) -> str:
    return f"It cannot be admitted: {'; '.join(faults)}"
