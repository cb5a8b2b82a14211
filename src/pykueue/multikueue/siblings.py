"""Jobs with several Workloads, all of which must go to one worker: elastic jobs and LeaderWorkerSets. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pykueue.api import keys, state
from pykueue.api.workload import Workload
from pykueue.jobs.job import is_elastic


class Ties(NamedTuple):
    """See `Situation`."""

    pinned: str = ""
    follower: bool = False
    superseded: bool = False
    replaces: str = ""


def may_have_any(workload: Workload) -> bool:
    return is_elastic(workload.metadata) or keys.COMPONENT_WORKLOAD_INDEX in workload.metadata.annotations


def facts(workload: Workload) -> object:
    """All that `ties` reads of a sibling."""
    return workload.status.cluster_name, _holds_on(workload)


def ties(workload: Workload, siblings: Sequence[Workload]) -> Ties:
    if not is_elastic(workload.metadata):
        hosts = (each.status.cluster_name for each in siblings if each.status.cluster_name and _holds_on(each))
        follower = workload.metadata.annotations.get(keys.COMPONENT_WORKLOAD_INDEX, "0") != "0"
        return Ties(pinned=next(hosts, ""), follower=follower)
    key, finished = workload.metadata.key, state.is_finished(workload)
    superseded = any(_holds_on(each) and (finished or state.replaced_key(each) == key) for each in siblings)
    running = _running_predecessor(workload, siblings)
    if running is None:
        return Ties(superseded=superseded)
    return Ties(running.status.cluster_name, superseded=superseded, replaces=running.metadata.key)


def _running_predecessor(workload: Workload, siblings: Sequence[Workload]) -> Workload | None:
    """An eviction ends the run, and with it the tie."""
    unvisited = {each.metadata.key: each for each in siblings}
    current: Workload | None = workload
    while current is not None and not (state.is_evicted(current) or state.fails(current, state.EVICTED)):
        current = unvisited.pop(state.replaced_key(current), None)
        if current is not None and current.status.cluster_name:
            return current
    return None


def _holds_on(workload: Workload) -> bool:
    gone = state.is_evicted(workload) or state.is_finished(workload) or workload.metadata.deleting
    return state.is_reserved(workload) and not gone
