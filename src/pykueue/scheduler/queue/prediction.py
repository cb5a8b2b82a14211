"""Predicting how long a job will run from its user's recent jobs. No promise rests on a prediction."""

import math
from bisect import bisect_right
from operator import attrgetter
from statistics import geometric_mean
from typing import NamedTuple, Self

MOST_RUNS = 100
"""So many are kept of each user in each ClusterQueue."""


class PastRun(NamedTuple):
    """A job that has ended by itself or at its time limit."""

    ended_at: float
    uid: str
    seconds: float
    time_limit: float
    """Infinite if it had none."""


class RunHistory:
    """The latest runs of each user in one ClusterQueue, oldest first. A LocalQueue stands for its unknown users."""

    def __init__(self) -> None:
        self._runs: dict[str, tuple[PastRun, ...]] = {}

    def copy_from(self, other: Self) -> None:
        self._runs = other._runs.copy()

    def add(self, user: str, run: PastRun) -> None:
        others = [each for each in self._runs.get(user, ()) if each.uid != run.uid]
        self._runs[user] = tuple(sorted([*others, run])[-MOST_RUNS:])

    def predict(self, user: str, time_limit: float, recent: int, as_of: float = math.inf) -> float:
        """The seconds that a job will run, going by the `recent` runs that had ended `as_of` that time.

        Users overstate their limits by a habitual factor, so the prediction is the usual fraction of the limit. The
        mean is geometric, as run times spread over orders of magnitude.
        """
        runs = self._runs.get(user, ())
        end = bisect_right(runs, as_of, key=attrgetter("ended_at"))
        runs = runs[: max(end, recent) if len(runs) == MOST_RUNS else end][-recent:]
        fractions = [max(1, each.seconds) / each.time_limit for each in runs if each.time_limit < math.inf]
        if fractions and time_limit < math.inf:
            seconds = time_limit * geometric_mean(fractions)
        elif runs:
            seconds = geometric_mean([max(1, each.seconds) for each in runs])
        else:
            return time_limit
        return min(time_limit, max(1, seconds))
