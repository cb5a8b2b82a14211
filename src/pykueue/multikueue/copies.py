"""A Workload's copy on a worker: making it, comparing it with the original, and reading its state."""

import math
from collections import Counter
from datetime import datetime

import msgspec
from msgspec.structs import replace

from pykueue.api import dependencies, keys, state
from pykueue.api.conditions import Condition
from pykueue.api.meta import Json, ObjectMeta
from pykueue.api.state import class_name
from pykueue.api.workload import PodSet, PreemptionGate, PreemptionGateState, Workload
from pykueue.jobs import compose
from pykueue.jobs.job import MULTIKUEUE
from pykueue.jobs.templates import dig
from pykueue.multikueue.ownership import Manager
from pykueue.queueing import preemption_gates

_NOT_THE_JOBS_DOING = ("OutOfSync", "OwnerNotFound", "WorkloadSliceReplaced")


def copy_of(workload: Workload, manager: Manager, replaces: str = "", *, gated: bool = False) -> Workload:
    """The Workload to create on a worker. `replaces` is the key of the slice that runs there, if any.

    A `gated` copy preempts nobody until the manager opens its gate.
    """
    meta = workload.metadata
    labels = {key: value for key, value in meta.labels.items() if key != keys.JOB_UID} | manager.labels
    annotations = dependencies.without(meta.annotations) | {keys.COPY_OF: _revision(workload)}
    if replaces:
        annotations[keys.WORKLOAD_SLICE_REPLACEMENT_FOR] = replaces
    sized = as_admitted(workload).spec.pod_sets
    pod_sets = tuple(replace(each, min_count=None) if each.min_count == each.count else each for each in sized)
    spec = replace(workload.spec, pod_sets=pod_sets, preemption_gates=(PreemptionGate(MULTIKUEUE),) if gated else ())
    return Workload(ObjectMeta(meta.name, meta.namespace, labels=labels, annotations=annotations), spec)


def as_admitted(workload: Workload) -> Workload:
    """The Workload with no more pods than a partial admission has paid for, which is all that a worker may run."""
    admission = workload.status.admission
    if admission is None or all(each.min_count is None for each in workload.spec.pod_sets):
        return workload
    paid = {each.name: each.count for each in admission.pod_set_assignments}

    def trimmed(pod_set: PodSet) -> PodSet:
        if (least := pod_set.min_count) is None:
            return pod_set
        count = max(least, min(pod_set.count, paid.get(pod_set.name) or pod_set.count))
        return replace(pod_set, count=count)

    return replace(workload, spec=replace(workload.spec, pod_sets=tuple(map(trimmed, workload.spec.pod_sets))))


def is_outdated(copy: Workload, workload: Workload) -> bool:
    return copy.metadata.annotations.get(keys.COPY_OF) != _revision(workload)


def is_compatible(copy: Workload, workload: Workload) -> bool:
    """Whether the copy matches the Workload, as it is or after `update_patch`."""
    ours, theirs = as_admitted(workload).spec, copy.spec
    same_terms = all(
        getattr(ours, name) == getattr(theirs, name)
        for name in ("queue_name", "active", "maximum_execution_time_seconds")
    )
    if not same_terms or [each.name for each in ours.pod_sets] != [each.name for each in theirs.pod_sets]:
        return False
    pairs = list(zip(ours.pod_sets, theirs.pod_sets, strict=True))
    if not is_outdated(copy, workload):
        return all(wanted.count == held.count for wanted, held in pairs)
    same_original = copy.metadata.annotations.get(keys.COPY_OF, workload.metadata.uid).startswith(workload.metadata.uid)
    follows_priority = ours.priority == theirs.priority or bool(class_name(workload) and class_name(copy))
    return (
        same_original
        and follows_priority
        and all(wanted.count <= held.count for wanted, held in pairs)
        and not any(compose.differ(dig(wanted.template, "spec"), dig(held.template, "spec")) for wanted, held in pairs)
    )


def update_patch(copy: Workload, workload: Workload) -> Json:
    """The patch for the edits that a Workload with quota can take: fewer pods, and another priority."""
    counts = Counter({each.name: each.count for each in workload.spec.pod_sets})
    # The pods that only the copy has given back must stay in its count, or it would hold less than its job needs.
    counts += _reclaimable(copy) - _reclaimable(workload)
    shrunk = tuple(replace(each, count=min(each.count, counts[each.name])) for each in copy.spec.pod_sets)
    spec: Json = {} if shrunk == copy.spec.pod_sets else {"podSets": msgspec.to_builtins(shrunk)}
    if class_name(workload) and class_name(copy):
        spec |= {"priority": workload.spec.priority, "priorityClassRef": workload.spec.priority_class_ref}
    return {"metadata": {"annotations": {keys.COPY_OF: _revision(workload)}}, "spec": spec}


def _reclaimable(workload: Workload) -> Counter[str]:
    return Counter({each.name: each.count for each in workload.status.reclaimable_pods})


def outcome(copy: Workload | None) -> Condition | None:
    """The copy's Finished condition, if that tells how the job ended. An evicted pod fails, which tells nothing."""
    finished = state.holds(copy, state.FINISHED) if copy else None
    if copy is None or finished is None or finished.reason in _NOT_THE_JOBS_DOING:
        return None
    return finished if finished.reason == "Succeeded" or not state.is_evicted(copy) else None


def blocked_since(copy: Workload | None) -> float | None:
    """Since when the copy has waited for the manager to let it preempt, if it does."""
    if copy is None or PreemptionGate(MULTIKUEUE) not in copy.spec.preemption_gates:
        return None
    blocked = state.holds(copy, state.BLOCKED_ON_PREEMPTION_GATES)
    waits = not preemption_gates.is_open(copy, MULTIKUEUE)
    return blocked.last_transition_time.timestamp() if blocked and waits else None


def opened_at(copy: Workload | None) -> float:
    """When the manager let the copy preempt, or minus infinity."""
    gates = copy.status.preemption_gates if copy else ()
    opened = (each for each in gates if (each.name, each.position) == (MULTIKUEUE, "Open"))
    return max((each.last_transition_time.timestamp() for each in opened), default=-math.inf)


def opening_patch(copy: Workload, now: datetime) -> Json:
    others = [each for each in copy.status.preemption_gates if each.name != MULTIKUEUE]
    return {"status": {"preemptionGates": [*others, PreemptionGateState(MULTIKUEUE, "Open", now)]}}


def is_running(copy: Workload) -> bool:
    stopped = state.is_evicted(copy) or state.is_finished(copy) or copy.metadata.deleting
    return state.is_admitted(copy) and not stopped


def is_stopped(copy: Workload) -> bool:
    """Whether the worker has seen the job's pods go, and will not start it again."""
    return not (copy.spec.active or state.is_reserved(copy) or state.is_finished(copy))


def _revision(workload: Workload) -> str:
    return f"{workload.metadata.uid}/{workload.metadata.generation}"
