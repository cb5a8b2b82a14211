"""Quota that is promised for a later time, and what that leaves to others. `backfill` works it out."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pykueue.scheduler.quota import QuotaNode, Usage
from pykueue.scheduler.records import Pending


class Reservation(NamedTuple):
    """Quota of a ClusterQueue or Cohort that is promised to an owner for a span of time."""

    owner: str
    """The key of the Workload that may use it, or any other name."""
    node: QuotaNode
    rank: tuple[bool, float]
    """Whether it borrows, then the owner's `QueueKey.rank`. A Workload that ranks before it need not respect it."""
    start: float
    """Infinite if the owner waits for a Workload that has no time limit."""
    end: float
    usage: Usage


class Slack(NamedTuple):
    """What one ClusterQueue could add at the start of a reservation, of each pair that is reserved."""

    reservation: Reservation
    amounts: Usage


class ProtectionExpiry(NamedTuple):
    """When a preemptor's victims will have had their minimum run times, and what it will then take."""

    preemptor: Pending
    until: float
    usage: Usage


@dataclass(slots=True)
class BackfillPlan:
    """The reservations of one tree, and the slack beside them."""

    fixed: list[Reservation] = field(default_factory=list)
    """Reservations of any owner, around which the heads are planned."""
    heads: dict[QuotaNode, Reservation] = field(default_factory=dict)
    """By ClusterQueue, the reservation of its blocked head."""
    slack: dict[QuotaNode, list[Slack]] = field(default_factory=dict)
    slack_for_head: dict[QuotaNode, list[Slack]] = field(default_factory=dict)
    """The slack as it would be without the head's own reservation."""
    hopeless: set[str] = field(default_factory=set)
    """The heads that would not fit even if nothing ran."""
    basis: object = None
    """What all this was worked out from."""
    expiries: dict[str, ProtectionExpiry] = field(default_factory=dict)
    """By the preemptor's key."""

    @property
    def reservations(self) -> list[Reservation]:
        return [*self.fixed, *self.heads.values()]

    @property
    def holds_quota(self) -> bool:
        return bool(self.heads or self.fixed or self.expiries)

    def of(self, queue: QuotaNode, key: str) -> Reservation | None:
        """The reservation of this Workload, if it is the blocked head of `queue`."""
        reservation = self.heads.get(queue)
        return reservation if reservation is not None and reservation.owner == key else None
