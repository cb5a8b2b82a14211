"""Grouping jobs into arrays and pipelines, to show each of those as one thing. Pure."""

from collections.abc import Iterable
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from pykueue.api import dependencies, keys
from pykueue.api.arrays import JobArray
from pykueue.api.dependencies import Predecessor
from pykueue.api.workload import Workload
from pykueue.client.summary import type_name

_ARRAY = type_name(JobArray.resource.kind, JobArray.resource.group)


@dataclass(frozen=True, slots=True)
class Step:
    """One job, or one whole array. One that is gone, and known only to its successors, has no Workloads."""

    job: str
    """As kubectl prints it, such as `job.batch/train`."""
    uid: str
    after: tuple[Predecessor, ...] = ()
    workloads: tuple[Workload, ...] = ()
    """Of an array, those of the points that exist."""
    array: JobArray | None = None


@dataclass(frozen=True, slots=True)
class Pipeline:
    """Jobs that dependencies connect, each after its predecessors. A job without any is a pipeline of one step."""

    namespace: str
    steps: tuple[Step, ...]


def pipelines(workloads: Iterable[Workload], arrays: Iterable[JobArray] = ()) -> list[Pipeline]:
    """The pipelines that these make up. Outlines will do. Without `arrays`, only their points show them."""
    steps = _steps(workloads, arrays)
    linked: dict[tuple[str, str], list[tuple[str, str]]] = {key: [] for key in steps}
    for (namespace, uid), step in steps.items():
        for each in step.after:
            linked[namespace, uid].append((namespace, each.uid))
            linked[namespace, each.uid].append((namespace, uid))
    found, seen = [], set()
    for first in steps:
        if first not in seen:
            seen.add(first)
            for key in (members := [first]):
                members += (new := [each for each in dict.fromkeys(linked[key]) if each not in seen])
                seen.update(new)
            found.append(Pipeline(first[0], _in_order([steps[key] for key in members])))
    return found


def _steps(workloads: Iterable[Workload], arrays: Iterable[JobArray]) -> dict[tuple[str, str], Step]:
    """By namespace and UID."""
    by_uid = {(each.metadata.namespace, each.metadata.uid): each for each in arrays}
    names = {key: f"{_ARRAY}/{each.metadata.name}" for key, each in by_uid.items()}
    parts: dict[tuple[str, str], list[Workload]] = {key: [] for key in by_uid}
    for workload in workloads:
        uid, name = _job_of(workload)
        names[workload.metadata.namespace, uid] = name
        parts.setdefault((workload.metadata.namespace, uid), []).append(workload)
    steps = {}
    for key, own in parts.items():
        after = dependencies.predecessors((by_uid.get(key) or own[0]).metadata.annotations)
        steps[key] = Step(names[key], key[1], tuple(after), tuple(own), by_uid.get(key))
    for (namespace, _), step in list(steps.items()):
        for each in step.after:
            steps.setdefault((namespace, each.uid), Step(each.job, each.uid))
    return steps


def _job_of(workload: Workload) -> tuple[str, str]:
    meta = workload.metadata
    if keys.ARRAY_UID in meta.labels:
        return meta.labels[keys.ARRAY_UID], f"{_ARRAY}/{meta.labels.get(keys.ARRAY, '')}"
    if owner := next(iter(meta.owner_references), None):
        return owner.uid, f"{type_name(owner.kind, owner.group)}/{owner.name}"
    return meta.uid, f"{type_name(Workload.resource.kind, keys.GROUP)}/{meta.name}"


def _in_order(steps: list[Step]) -> tuple[Step, ...]:
    by_uid = {each.uid: each for each in steps}
    try:
        order = TopologicalSorter({uid: [each.uid for each in step.after] for uid, step in by_uid.items()})
        return tuple(by_uid[uid] for uid in order.static_order())
    except CycleError:  # two edits at the same instant can get one past the webhook
        return tuple(steps)
