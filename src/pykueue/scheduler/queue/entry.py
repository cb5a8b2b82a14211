"""A waiting Workload, and what the scheduler remembers of its attempts."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import msgspec

from pykueue.api.reasons import WaitReason
from pykueue.api.schedule import Span
from pykueue.scheduler.decisions import Grant, LimitReached
from pykueue.scheduler.placement import Unplaced
from pykueue.scheduler.quota import FlavorResource, Usage
from pykueue.scheduler.records import Pending

RUNS_TOO_LONG = (WaitReason.WOULD_DELAY_RESERVED_START, WaitReason.HELD_BY_RESERVATION)
"""The reasons of a Workload for which there is quota now, but not for as long as it would run."""

NextFlavors = dict[tuple[int, str], int]
"""By pod set and resource group, the position of the flavor with which the next attempt begins."""


class Report(msgspec.Struct, frozen=True):
    """The reason that a Workload was last given, and what it rested on. An equal one is not given again."""

    reason: WaitReason
    generation: int = 0
    """Of its ClusterQueue, after an attempt."""
    placement: tuple[Unplaced, ...] = ()
    limit: type[LimitReached] | None = None
    reservations: tuple[tuple[str, Span], ...] = ()
    """The occurrences that were in its way."""


@dataclass(slots=True, eq=False)
class PendingEntry:
    """A waiting Workload in its queue."""

    workload: Pending
    was_preempted: bool
    subqueue: str | None = None
    """The name of its sub-queue. None while the Workload is ineligible, or a limit refuses it for good."""
    time_left: float = math.inf
    next_flavors: NextFlavors | None = None
    next_flavors_at: tuple[int, int] = (0, 0)
    """The tree's cycle and the ClusterQueue's revision when `next_flavors` was set."""
    reported: Report | None = None
    last_fit: tuple[int, dict[int, Grant], Usage] | None = None
    """The ClusterQueue's generation, and the grants and usage of an attempt that fitted but lost its turn."""
    cleared: Collection[FlavorResource] = ()
    """The pairs in which it last waited for victims."""
    budgets: frozenset[str] = frozenset()
    """The Budgets that must cover it."""
    hold: LimitReached | None = None
    """Set while one of those does not. It is in no sub-queue then."""
    barred: tuple[tuple[str, str], ...] = ()
    """What its shape is to have."""

    @property
    def run_time(self) -> float:
        """The seconds that it is expected to run. Only the order may go by this."""
        return ranking.run_time if (ranking := self.workload.ranking) else self.time_left

    @property
    def would_delay(self) -> bool:
        """Whether it was last told that it would delay a reserved start or a Reservation."""
        return self.reported is not None and self.reported.reason in RUNS_TOO_LONG

    @property
    def reported_a_limit(self) -> bool:
        return self.reported is not None and self.reported.limit is not None
