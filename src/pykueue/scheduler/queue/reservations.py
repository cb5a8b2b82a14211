"""The reserved starts of one tree, and what they leave to others. `backfill` and `lapses` work them out."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from pykueue.scheduler.quota import Usage
from pykueue.scheduler.records import Pending

if TYPE_CHECKING:
    from pykueue.scheduler.queue.cluster_queue import ClusterQueueState

Rank = tuple[bool, int]
"""Whether it borrows, then its negated priority: the order of turns. Nobody respects a higher one's reservation."""


class Reservation(NamedTuple):
    key: str
    rank: Rank
    start: float
    """Infinite if the head waits for a Workload that has no time limit."""
    end: float
    usage: Usage


class Slack(NamedTuple):
    """What one ClusterQueue could add at a reserved start, of each pair that is reserved."""

    reservation: Reservation
    amounts: Usage


class ProtectionExpiry(NamedTuple):
    """A preemptor will have the victims that it needs once their minimum run times are over."""

    queue: ClusterQueueState
    preemptor: Pending
    until: float
    usage: Usage


@dataclass(slots=True)
class BackfillPlan:
    reservations: dict[ClusterQueueState, Reservation] = field(default_factory=dict)
    slack: dict[ClusterQueueState, list[Slack]] = field(default_factory=dict)
    slack_for_head: dict[ClusterQueueState, list[Slack]] = field(default_factory=dict)
    """As they would be without the head's own reservation."""
    hopeless: set[str] = field(default_factory=set)
    """The heads that would not fit even if nothing ran."""
    basis: object = None
    """What all this was worked out from."""
    lapses: dict[str, ProtectionExpiry] = field(default_factory=dict)
    """By the preemptor's key."""

    def of(self, queue: ClusterQueueState, key: str) -> Reservation | None:
        reservation = self.reservations.get(queue)
        return reservation if reservation is not None and reservation.key == key else None
