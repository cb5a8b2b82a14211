"""Quota that is promised for a later time, and what that leaves to others. `backfill` works it out."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pykueue.scheduler.quota import QuotaNode, Usage
from pykueue.scheduler.records import Pending


class ReservedStart(NamedTuple):
    """The start that backfill promises to a blocked head, and the quota that the head takes then."""

    owner: str
    """The head's key."""
    node: QuotaNode
    rank: tuple[bool, float]
    """Whether it borrows, then the owner's rank. A Workload that ranks before it need not respect it."""
    start: float
    """Infinite if the owner waits for a Workload that has no time limit."""
    end: float
    usage: Usage


class Slack(NamedTuple):
    """What one ClusterQueue could add at a reserved start, of each pair that the head takes."""

    promise: ReservedStart
    amounts: Usage
    at: float
    """The reserved start, or a later time in the head's run at which a Reservation leaves less."""


class ProtectionExpiry(NamedTuple):
    """When a preemptor's victims will have had their minimum run times, and what it will then take."""

    preemptor: Pending
    until: float
    usage: Usage


@dataclass(slots=True)
class BackfillPlan:
    """The reserved starts of one tree, and the slack beside them."""

    heads: dict[QuotaNode, ReservedStart] = field(default_factory=dict)
    """By ClusterQueue, the reserved start of its blocked head."""
    slack: dict[QuotaNode, list[Slack]] = field(default_factory=dict)
    slack_for_head: dict[QuotaNode, list[Slack]] = field(default_factory=dict)
    """The slack as it would be without the head's own reserved start."""
    hopeless: set[str] = field(default_factory=set)
    """The heads that would not fit even if nothing ran."""
    basis: object = None
    """What all this was worked out from."""
    made_at: float = 0.0
    """The time at which ranks are compared, as ClusterQueues may age at different rates."""
    expiries: dict[str, ProtectionExpiry] = field(default_factory=dict)
    """By the preemptor's key."""

    @property
    def holds_quota(self) -> bool:
        return bool(self.heads or self.expiries)

    def of(self, queue: QuotaNode, key: str) -> ReservedStart | None:
        """The reserved start of this Workload, if it is the blocked head of `queue`."""
        promise = self.heads.get(queue)
        return promise if promise is not None and promise.owner == key else None
