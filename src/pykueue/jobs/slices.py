"""An elastic job's Workloads. Each is a *slice*: the job at one size. To grow, a new slice replaces the running one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pykueue.api import keys, state
from pykueue.api.workload import PodSet, Workload
from pykueue.jobs import templates
from pykueue.jobs.additions import slice_chain

_INHERITED = (keys.GUARDED, keys.REAL_SIZE, keys.MIN_PARALLELISM, keys.CHECKPOINTED_AT)


class Chain(NamedTuple):
    """The unfinished slices of one job, by what becomes of them."""

    holder: Workload | None
    """The slice that holds quota."""
    waiting: Workload | None
    """The slice that waits for quota, to replace the holder if there is one."""
    replaced: list[Workload]
    stale: list[Workload]


def classify(slices: Sequence[Workload]) -> Chain:
    replaced = {state.replaced_key(each) for each in slices}
    # Creation times are whole seconds, so the chain itself is the better witness of which slice is newer.
    newest_first = sorted(
        (each for each in slices if not state.is_finished(each)),
        key=lambda each: (each.metadata.key not in replaced, each.metadata.creation_timestamp, each.metadata.uid),
        reverse=True,
    )
    reserved = [each for each in newest_first if state.is_reserved(each)]
    superseded = {state.replaced_key(each) for each in reserved}
    holder = next((each for each in reserved if each.metadata.key not in superseded), None)
    candidates = (each for each in newest_first if not state.is_reserved(each))
    waiting = next((each for each in candidates if not holder or state.replaced_key(each) == holder.metadata.key), None)
    rest = [each for each in newest_first if each is not holder and each is not waiting]
    return Chain(
        holder,
        waiting,
        [each for each in rest if each.metadata.key in replaced],
        [each for each in rest if each.metadata.key not in replaced],
    )


def resized(current: Workload, wanted: Sequence[PodSet]) -> tuple[PodSet, ...] | None:
    """The slice's pod sets at the wanted counts. None if they are not the same pod sets."""
    counts = {pod_set.name: pod_set.count for pod_set in wanted}
    if list(counts) != [pod_set.name for pod_set in current.spec.pod_sets]:
        return None
    return tuple(replace(pod_set, count=counts[pod_set.name]) for pod_set in current.spec.pod_sets)


def sized_for(holder: Workload, wanted: Sequence[PodSet], spare: Mapping[str, int]) -> tuple[PodSet, ...]:
    """The size at which `holder` covers a job that has some of its `wanted` pods to `spare`.

    The pods that `holder` has given back keep coming off its count, because their quota may be in use by now.
    """
    given_back = {each.name: each.count for each in holder.status.reclaimable_pods}
    return tuple(
        replace(new, count=new.count + max(0, given_back.get(new.name, 0) - spare.get(new.name, 0))) for new in wanted
    )


def grows(current: Workload, wanted: Sequence[PodSet]) -> bool:
    return any(new.count > old.count for new, old in zip(wanted, current.spec.pod_sets, strict=True))


def successor(composed: Workload, holder: Workload) -> Workload:
    """`composed`, made from the running job, as the replacement of `holder`.

    What the admission added is taken out of its templates, or a later stop would leave the job tied to this flavor.
    """
    chain, pod_sets = slice_chain(holder), []
    for new, old in zip(composed.spec.pod_sets, holder.spec.pod_sets, strict=True):
        template = templates.copy_of(new.template)
        templates.restore(template, templates.copy_of(old.template))
        templates.put(template, ("metadata", "annotations", keys.WORKLOAD_SLICE_NAME), chain)
        pod_sets.append(replace(old, template=template, count=new.count))
    links = {keys.WORKLOAD_SLICE_NAME: chain, keys.WORKLOAD_SLICE_REPLACEMENT_FOR: holder.metadata.key}
    own = {key: value for key, value in composed.metadata.annotations.items() if key not in _INHERITED}
    links |= {key: value for key, value in holder.metadata.annotations.items() if key in _INHERITED}
    return replace(
        composed,
        metadata=replace(composed.metadata, annotations=own | links),
        spec=replace(composed.spec, pod_sets=tuple(pod_sets), queue_name=holder.spec.queue_name),
    )
