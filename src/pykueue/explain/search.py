"""The search for changes that admit a Workload. Nothing is offered that a trial has not borne out."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from pykueue.explain import heuristics
from pykueue.explain.changes import Change, Priority
from pykueue.explain.heuristics import Heuristic
from pykueue.explain.what_if import Trial, WhatIf, queue_of

MAX_TRIALS_PER_FIX = 5
MAX_WORK = 30_000
"""Once its trials have had so many Workloads in them, the search settles for what it has."""
MAX_PRIORITY = 2**31 - 1

_ON_THE_WORKLOAD = (heuristics.shorter_time, heuristics.suit_a_flavor, heuristics.suit_the_nodes)
_ON_THE_QUEUE = (heuristics.looser_policy, heuristics.quota_for_all_ahead)


class Fix(NamedTuple):
    """Changes with which a trial admitted the Workload, and how many Workloads it preempted there."""

    changes: tuple[Change, ...]
    preempts: int


def find_fixes(what_if: WhatIf, today: Trial, classes: Mapping[int, str]) -> list[Fix]:
    """The fixes open to the Workload's owner, then those open to an administrator. `classes` names the priorities."""
    search = _Search(what_if, today)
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
    return [fix for index, fix in enumerate(found) if fix and fix not in found[:index]]


class _Search:
    """The ways to look for one fix. Each starts from `today`, the trial without changes."""

    def __init__(self, what_if: WhatIf, today: Trial) -> None:
        self._what_if, self._today = what_if, today

    def pursue(
        self, first: Sequence[Heuristic], then: Sequence[Heuristic] = (), beside: Change | None = None
    ) -> Fix | None:
        """A fix that starts with a change from one of the `first` heuristics, and adds what each trial calls for."""
        made = {beside.topic: beside} if beside else {}
        trial = self._what_if.run([beside]) if beside else self._today
        for taken in range(MAX_TRIALS_PER_FIX):
            proposals = (list(propose(trial)) for propose in ((*then, *first) if taken else first))
            proposal = next((each for each in proposals if any(made.get(c.topic) != c for c in each)), None)
            if proposal is None or self._what_if.work > MAX_WORK:
                break
            made |= {change.topic: change for change in proposal}
            trial = self._what_if.run(list(made.values()))
            if trial.admitted:
                return Fix(tuple(made.values()), trial.preempts)
        return None

    def lowest_priority(self, classes: Mapping[int, str]) -> Fix | None:
        """The lowest priority that admits the Workload. An existing class wins over a lower value that has none."""

        @cache
        def fix(value: int) -> Fix | None:
            change = Priority(value, classes.get(value, ""))
            trial = self._what_if.run([change]) if self._what_if.work <= MAX_WORK else None
            return Fix((change,), trial.preempts) if trial and trial.admitted else None

        failure = self._today.assignment.failure
        if failure is None or failure.traits.policy or self._may_preempt():
            for values in (self._higher(classes), self._outranking()):
                if values and fix(values[-1]):
                    return fix(values[bisect_left(values, True, key=lambda value: bool(fix(value)))])
        return None

    def going_first(self, classes: Mapping[int, str]) -> Priority | None:
        if not self._today.ahead:
            return None
        needed = min(max(each.priority for each in self._what_if.line) + 1, MAX_PRIORITY)
        value = min((value for value in classes if value >= needed), default=needed)
        return Priority(value, classes.get(value, ""))

    def _may_preempt(self) -> bool:
        rules = self._today.queue.spec.preemption
        return rules.within_cluster_queue != "Never" or rules.reclaim_within_cohort != "Never"

    def _higher(self, values: Mapping[int, object] | set[int]) -> list[int]:
        return sorted(value for value in values if self._what_if.workload.priority < value <= MAX_PRIORITY)

    def _outranking(self) -> list[int]:
        """Each priority at which the Workload would pass another."""
        queues = queue_of(self._what_if.scheduler, self._what_if.workload).tree.queues
        running = {each.priority + 1 for queue in queues for each in queue.running.values()}
        waiting = {
            entry.workload.priority + 1 for q in self._today.queue.tree.queues for entry in q.pending.entries.values()
        }
        return self._higher(running | waiting)
