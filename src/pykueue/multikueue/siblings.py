"""Jobs with several Workloads, all of which must go to one worker: elastic jobs and LeaderWorkerSets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pykueue.api import keys, state
from pykueue.api.workload import Workload
from pykueue.jobs.job import is_elastic


class SiblingState(NamedTuple):
    """The fields of `DispatchState` that follow from the job's other Workloads."""

    pinned: str = ""
    follower: bool = False
    superseded: bool = False
    replaces: str = ""


def are_possible(workload: Workload) -> bool:
    return is_elastic(workload.metadata) or keys.COMPONENT_WORKLOAD_INDEX in workload.metadata.annotations


def facet(workload: Workload) -> object:
    """The part of a sibling that `state_of` reads."""
    return workload.status.cluster_name, _keeps_quota(workload)


def state_of(workload: Workload, siblings: Sequence[Workload]) -> SiblingState:
    if not is_elastic(workload.metadata):
        hosts = (each.status.cluster_name for each in siblings if each.status.cluster_name and _keeps_quota(each))
        follower = workload.metadata.annotations.get(keys.COMPONENT_WORKLOAD_INDEX, "0") != "0"
        return SiblingState(pinned=next(hosts, ""), follower=follower)
    key, finished = workload.metadata.key, state.is_finished(workload)
    superseded = any(_keeps_quota(each) and (finished or state.replaced_key(each) == key) for each in siblings)
    running = _running_predecessor(workload, siblings)
    if running is None:
        return SiblingState(superseded=superseded)
    return SiblingState(running.status.cluster_name, superseded=superseded, replaces=running.metadata.key)


def _running_predecessor(workload: Workload, siblings: Sequence[Workload]) -> Workload | None:
    """The nearest earlier slice that has a worker, unless an eviction has ended that run."""
    unvisited = {each.metadata.key: each for each in siblings}
    current: Workload | None = workload
    while current is not None and not (state.is_evicted(current) or state.fails(current, state.EVICTED)):
        current = unvisited.pop(state.replaced_key(current), None)
        if current is not None and current.status.cluster_name:
            return current
    return None


def _keeps_quota(workload: Workload) -> bool:
    gone = state.is_evicted(workload) or state.is_finished(workload) or workload.metadata.deleting
    return state.is_reserved(workload) and not gone
