"""Concurrent admission: a parent Workload waits for every flavor at once, through one variant for each.

Only variants are scheduled and charged. The parent shows its job the admission of the best one, and that variant keeps
its quota until the parent has given the admission back.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from pykueue.api import conditions, keys, state
from pykueue.api.meta import Json, ObjectMeta, OwnerReference
from pykueue.api.queues import ClusterQueueSpec, flavors_of
from pykueue.api.reasons import WaitReason
from pykueue.api.workload import PreemptionGate, PreemptionGateState, Workload, WorkloadSpec
from pykueue.jobs.compose import workload_name
from pykueue.queueing import preemption_gates
from pykueue.queueing.draft import PARENT_EVICTED, VARIANT_EVICTED, Draft
from pykueue.queueing.lifecycle import DEACTIVATED_BY_US

GATE_INTERVAL = 300.0
"""Seconds that one variant has to preempt its way in, before the next may try too."""
PATIENCE = 5.0
"""Seconds for which an admitted variant waits for the better ones to be tried, so that its job need not move."""
_UNTRIED = ("", WaitReason.VETOED.condition, WaitReason.DEACTIVATED.condition)
_OF_PARENT_ALONE = (
    keys.IS_GROUP_WORKLOAD,
    keys.JOB_OWNER_GVK,
    keys.JOB_OWNER_NAME,
    keys.COMPONENT_WORKLOAD_INDEX,
    keys.GUARDED,
    keys.STOPPED,
    keys.RESUMED_AT,
    keys.CHECKPOINTED_AT,
)
"""The annotations that tie a Workload to a job, which a variant does not have."""


class Create(NamedTuple):
    variant: Workload


class Delete(NamedTuple):
    variant: Workload


class Patch(NamedTuple):
    workload: Workload
    patch: Json


Write = Create | Delete | Patch | Draft


def with_checks(parent: Workload, variants: Sequence[Workload]) -> Workload:
    """The parent with the admission checks of the variant on which it runs, whose updates its pods need."""
    if (holder := _holder(parent, variants)) is None:
        return parent
    return replace(parent, status=replace(parent.status, admission_checks=holder.status.admission_checks))


class Family:
    """A parent with its variants, and the writes that are due. `queue` is None if it should have no variants."""

    def __init__(self, parent: Workload, variants: Sequence[Workload], queue: ClusterQueueSpec | None, now: float):
        self._parent, self._variants, self._queue, self._now = parent, variants, queue, now
        self._flavors = flavors_of(queue) if queue else []
        self._holder = _holder(parent, variants)
        self._current = sorted(filter(self._is_current, variants), key=self._rank)
        self.again_at = math.inf

    def writes(self) -> Iterator[Write]:
        """At most one write for each object. Each is safe by itself, and brings about another look."""
        parent = self._parent
        if finished := state.holds(parent, state.FINISHED):
            drafts = [Draft(variant, self._now) for variant in self._variants]
            for draft in drafts:
                draft.finish(finished.reason, finished.message)
            yield from (draft for draft in drafts if draft.changed)
            return
        if state.is_parent(parent) != bool(self._queue):
            yield Patch(parent, {"metadata": {"labels": {keys.PARENT: "true" if self._queue else None}}})
            return
        if self._queue is None:  # without its label, the parent is charged for any job that runs
            yield from (Delete(variant) for variant in self._variants if not variant.metadata.deleting)
            return
        best = self._best()
        if (draft := self._parent_status(best)).changed:
            yield draft
        for variant in self._variants:
            if write := self._write_for(variant, best):
                yield write
        if parent.spec.active and not parent.metadata.deleting:
            existing = {_flavor(variant) for variant in self._variants}
            yield from (Create(_variant_of(parent, flavor)) for flavor in self._flavors if flavor not in existing)

    def _rank(self, variant: Workload) -> int:
        return self._flavors.index(_flavor(variant))

    def _is_current(self, variant: Workload) -> bool:
        """Whether a variant is of a listed flavor, and of the parent as it is now unless the job runs on it."""
        if _flavor(variant) not in self._flavors or variant.metadata.deleting:
            return False
        wanted = _variant_of(self._parent, _flavor(variant))
        same = _request(variant.spec) == _request(wanted.spec)
        annotations = {key: value for key, value in variant.metadata.annotations.items() if key != keys.CHECKPOINTED_AT}
        return variant is self._holder or (same and annotations == wanted.metadata.annotations)

    def _best(self) -> Workload | None:
        """The variant on which the job runs, or should."""
        admitted = [each for each in self._current if _is_usable(each) and not self._outlived_eviction(each)]
        if self._holder in admitted:
            return next(each for each in admitted if each is self._holder or self._is_worth_moving(each, self._holder))
        if not admitted:
            return None
        due = (state.running_since(admitted[0]) or 0) + PATIENCE
        if self._now < due and not self._better_were_tried(admitted[0]):
            self.again_at = min(self.again_at, due)
            return None
        return admitted[0]

    def _outlived_eviction(self, variant: Workload) -> bool:
        """Whether the parent was evicted for a cause of its own after this variant was admitted."""
        evicted = state.holds(self._parent, state.EVICTED)
        if evicted is None or evicted.reason == VARIANT_EVICTED or not state.is_admitted(variant):
            return False
        return variant is self._holder or (state.running_since(variant) or 0) < evicted.last_transition_time.timestamp()

    def _better_were_tried(self, variant: Workload) -> bool:
        better = self._current[: self._current.index(variant)]
        return len(better) == self._rank(variant) and all(
            state.is_reserved(each) or state.waiting_reason(each) not in _UNTRIED or preemption_gates.is_blocked(each)
            for each in better
        )

    def _is_worth_moving(self, variant: Workload, running: Workload) -> bool:
        assert self._queue is not None and self._queue.concurrent_admission_policy is not None
        migration = self._queue.concurrent_admission_policy.migration
        are_pods = any(owner.kind == "Pod" for owner in self._parent.metadata.owner_references)
        if migration.mode == "RetainFirstAdmission" or are_pods:  # moving would delete pods, and not make them again
            return False
        last = migration.constraints.last_acceptable_flavor_name if migration.constraints else ""
        acceptable = last not in self._flavors or self._rank(variant) <= self._flavors.index(last)
        return acceptable and self._rank(variant) < self._rank(running)

    def _may_run(self) -> bool:
        parent = self._parent
        kept_out = state.requeue_at(parent) or (state.fails(parent, state.REQUEUED) and not state.is_reserved(parent))
        lacks_pods = state.holds(parent, state.WAITING_FOR_REPLACEMENT_PODS) and not state.is_reserved(parent)
        return parent.spec.active and not (kept_out or lacks_pods or state.is_on_hold(parent))

    def _parent_status(self, best: Workload | None) -> Draft:
        draft, parent = Draft(self._parent, self._now), self._parent
        if state.is_reserved(parent):
            if state.is_evicted(parent) or not parent.spec.active:
                return draft
            if best is None or best is not self._holder:
                cause = self._holder and state.holds(self._holder, state.EVICTED)
                why = cause.message if cause else "Its flavor is no longer offered"
                draft.evict(VARIANT_EVICTED, f"It moves to flavor {_flavor(best)}" if best else why)
                return draft
            if notice := state.holds(best, state.PREEMPTION_NOTICE):
                draft.set(notice.type, True, notice.reason, notice.message)
            else:
                draft.unset(state.PREEMPTION_NOTICE)
            if best.status.admission != parent.status.admission:  # a failed node was replaced
                draft.update(admission=best.status.admission, unhealthy_nodes=())
        elif best is not None and best.status.admission is not None and self._may_run():
            limit = None if parent.spec.maximum_execution_time_seconds else state.time_limit(best)
            draft.reserve(best.status.admission, limit)
        elif parent.spec.active and self._current and all(map(_is_rejected, self._current)):
            draft.set(state.DEACTIVATION_TARGET, True, "AdmissionCheck", "Admission checks rejected it on every flavor")
        return draft

    def _write_for(self, variant: Workload, best: Workload | None) -> Write | None:
        spec, in_use = self._parent.spec, variant is self._holder
        if not in_use and (variant not in self._current or (_is_rejected(variant) and not spec.active)):
            return None if variant.metadata.deleting else Delete(variant)
        wanted = variant in self._current and self._may_run() and not _is_rejected(variant)
        if wanted and best is not None and variant is not best:
            wanted = self._is_worth_moving(variant, best)
        if (draft := self._variant_status(variant)).changed:
            return draft
        if (variant.spec.active, variant.spec.priority) != (wanted, spec.priority):
            priority = {"priority": spec.priority, "priorityClassRef": msgspec.to_builtins(spec.priority_class_ref)}
            return Patch(variant, {"spec": {"active": wanted, **priority}})
        saved_at = self._parent.metadata.annotations.get(keys.CHECKPOINTED_AT)
        if in_use and saved_at != variant.metadata.annotations.get(keys.CHECKPOINTED_AT):
            return Patch(variant, {"metadata": {"annotations": {keys.CHECKPOINTED_AT: saved_at}}})
        return None

    def _variant_status(self, variant: Workload) -> Draft:
        draft, status = Draft(variant, self._now), self._parent.status
        draft.update(reclaimable_pods=status.reclaimable_pods)
        if not state.is_reserved(variant):
            draft.update(accumulated_past_execution_time_seconds=status.accumulated_past_execution_time_seconds)
            draft.unset(state.PODS_READY)
            if self._may_preempt(variant):
                gates = [each for each in variant.status.preemption_gates if each.name != keys.CONCURRENT_ADMISSION]
                opened = PreemptionGateState(keys.CONCURRENT_ADMISSION, "Open", draft.timestamp)
                draft.update(preemption_gates=(*gates, opened))
        elif state.is_evicted(variant):
            if variant is not self._holder:
                draft.release()
        elif self._outlived_eviction(variant) and self._parent.spec.active:
            draft.evict(PARENT_EVICTED, "Its parent was evicted")
        elif variant is self._holder:
            if ready := conditions.find(status.conditions, state.PODS_READY):
                draft.set(state.PODS_READY, ready.status == "True", ready.reason, ready.message)
            if variant.status.admission == status.admission:
                draft.update(unhealthy_nodes=status.unhealthy_nodes)
        return draft

    def _may_preempt(self, variant: Workload) -> bool:
        """Whether it is this variant's turn to have its gate opened. One preempts at a time, the best first."""
        blocked = (each for each in self._current if each.spec.active and preemption_gates.is_blocked(each))
        if variant is not next(blocked, None) or not self._better_were_tried(variant):
            return False
        gates = (gate for each in self._current for gate in each.status.preemption_gates)
        opened = [gate.last_transition_time.timestamp() for gate in gates if gate.position == "Open"]
        if opened and (due := max(opened) + GATE_INTERVAL) > self._now:
            self.again_at = min(self.again_at, due)
            return False
        return True


def _flavor(variant: Workload) -> str:
    return variant.metadata.annotations.get(keys.ALLOWED_FLAVORS, "")


def _request(spec: WorkloadSpec) -> object:
    return spec.pod_sets, spec.queue_name, spec.maximum_execution_time_seconds


def _is_usable(variant: Workload) -> bool:
    return variant.spec.active and state.is_admitted(variant) and not state.is_evicted(variant)


def _is_rejected(variant: Workload) -> bool:
    evicted = state.holds(variant, state.EVICTED)
    by_check = evicted is not None and evicted.reason.startswith(DEACTIVATED_BY_US)
    return by_check or state.holds(variant, state.DEACTIVATION_TARGET) is not None


def _holder(parent: Workload, variants: Sequence[Workload]) -> Workload | None:
    """The variant whose admission the parent shows."""

    def flavors(workload: Workload) -> object:
        admission = workload.status.admission
        return admission and (admission.cluster_queue, [each.flavors for each in admission.pod_set_assignments])

    if not state.is_reserved(parent):
        return None
    alike = [each for each in variants if flavors(each) == flavors(parent)]
    return next(filter(_is_usable, alike), None) or next(iter(alike), None)


def _variant_of(parent: Workload, flavor: str) -> Workload:
    meta, resource = parent.metadata, Workload.resource
    digest = workload_name(resource, meta.name, meta.uid, flavor).rpartition("-")[2]
    stem = f"{meta.name.rpartition('-')[0] or meta.name}-variant-{flavor}"[:247].rstrip(".-")
    owner = OwnerReference(resource.api_version, resource.kind, meta.name, meta.uid, True, True)
    annotations = {key: meta.annotations[key] for key in meta.annotations if key not in _OF_PARENT_ALONE}
    metadata = ObjectMeta(
        name=f"{stem}-{digest}",
        namespace=meta.namespace,
        labels={key: value for key, value in meta.labels.items() if key != keys.PARENT},
        annotations=annotations | {keys.ALLOWED_FLAVORS: flavor},
        owner_references=(owner,),
    )
    gates = (*parent.spec.preemption_gates, PreemptionGate(keys.CONCURRENT_ADMISSION))
    return Workload(metadata, replace(parent.spec, preemption_gates=gates))
