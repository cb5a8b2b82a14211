"""The search for changes that admit a Workload. Nothing is offered that a play has not borne out."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from pykueue.explain import heuristics
from pykueue.explain.changes import Change, Priority
from pykueue.explain.heuristics import Step
from pykueue.explain.what_if import Trial, WhatIf, queue_of
from pykueue.scheduler.decisions import WaitReason

MAX_STEPS = 5
MAX_WORK = 30_000
"""Once its plays have had so many Workloads in them, the search settles for what it has."""
MAX_PRIORITY = 2**31 - 1

_ON_THE_WORKLOAD = (heuristics.shorter_time, heuristics.suit_a_flavor, heuristics.suit_the_nodes)
_ON_THE_QUEUE = (heuristics.looser_policy, heuristics.quota_for_all_ahead)


class Cure(NamedTuple):
    changes: tuple[Change, ...]
    preempts: int


def find_cures(stage: WhatIf, today: Trial, classes: Mapping[int, str]) -> list[Cure]:
    """First what the Workload's owner can do, then an administrator. `classes` names the priorities on offer."""
    search = _Search(stage, today)
    own = [
        search.pursue(_ON_THE_WORKLOAD, then=(heuristics.fewer_pods,)),
        search.pursue((heuristics.fewer_pods,)) or search.pursue((heuristics.smaller_pods,)),
        search.lowest_priority(classes),
    ]
    others = [
        search.pursue(
            (heuristics.looser_policy, heuristics.no_protection, heuristics.best_effort, heuristics.reclaim),
            then=_ON_THE_QUEUE,
        ),
        search.pursue((heuristics.more_quota, heuristics.quota_for_all_ahead), then=_ON_THE_QUEUE),
    ]
    if not any(others):
        others.append(search.pursue((heuristics.departures,)))
    if not any(own + others) and (first := search.going_first(classes)):
        others.append(
            search.pursue(_ON_THE_QUEUE, beside=first) or search.pursue((heuristics.departures,), beside=first)
        )
    found = own + others
    return [cure for index, cure in enumerate(found) if cure and cure not in found[:index]]


class _Search:
    def __init__(self, stage: WhatIf, today: Trial) -> None:
        self._stage, self._today = stage, today

    def pursue(self, first: Sequence[Step], then: Sequence[Step] = (), beside: Change | None = None) -> Cure | None:
        """Take one of the `first` steps, then any that each play calls for."""
        made = {beside.topic: beside} if beside else {}
        play = self._stage.play([beside]) if beside else self._today
        for taken in range(MAX_STEPS):
            proposals = (list(step(play)) for step in ((*then, *first) if taken else first))
            proposal = next((each for each in proposals if any(made.get(c.topic) != c for c in each)), None)
            if proposal is None or self._stage.work > MAX_WORK:
                break
            made |= {change.topic: change for change in proposal}
            play = self._stage.play(list(made.values()))
            if play.admitted:
                return Cure(tuple(made.values()), play.preempts)
        return None

    def lowest_priority(self, classes: Mapping[int, str]) -> Cure | None:
        """A class that exists is preferred to a lower value that would need a new one."""

        @cache
        def cure(value: int) -> Cure | None:
            change = Priority(value, classes.get(value, ""))
            play = self._stage.play([change]) if self._stage.work <= MAX_WORK else None
            return Cure((change,), play.preempts) if play and play.admitted else None

        if self._today.assignment.failure in (None, WaitReason.WOULD_DELAY_RESERVED_START) or self._may_preempt():
            for values in (self._higher(classes), self._outranking()):
                if values and cure(values[-1]):
                    return cure(values[bisect_left(values, True, key=lambda value: bool(cure(value)))])
        return None

    def going_first(self, classes: Mapping[int, str]) -> Priority | None:
        if not self._today.ahead:
            return None
        needed = min(max(each.priority for each in self._stage.line) + 1, MAX_PRIORITY)
        value = min((value for value in classes if value >= needed), default=needed)
        return Priority(value, classes.get(value, ""))

    def _may_preempt(self) -> bool:
        rules = self._today.queue.spec.preemption
        return rules.within_cluster_queue != "Never" or rules.reclaim_within_cohort != "Never"

    def _higher(self, values: Mapping[int, object] | set[int]) -> list[int]:
        return sorted(value for value in values if self._stage.workload.priority < value <= MAX_PRIORITY)

    def _outranking(self) -> list[int]:
        """Each priority at which it passes somebody."""
        queues = queue_of(self._stage.scheduler, self._stage.workload).tree.queues
        running = {each.priority + 1 for queue in queues for each in queue.running.values()}
        waiting = {
            entry.workload.priority + 1 for q in self._today.queue.tree.queues for entry in q.line.entries.values()
        }
        return self._higher(running | waiting)
