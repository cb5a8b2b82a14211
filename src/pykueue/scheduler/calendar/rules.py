"""Reservations in the scheduler's terms: each rule, its occurrences, and the quota that they hold."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from pykueue.api.reservations import Owner, ReservationSpec
from pykueue.api.schedule import DAY, Span
from pykueue.scheduler.quota import FlavorResource, QuotaNode, Usage, amount_of

Precedence = tuple[float, float, str]
"""When a Reservation was made, its first start and its name. Where two overbook, the lower wins."""


class ReservationRule:
    """A Reservation in the scheduler's terms. It keeps its occurrences as they were last listed."""

    def __init__(self, name: str, spec: ReservationSpec, created: float) -> None:
        """The spec must be free of `faults`."""
        self.name, self.spec = name, spec
        self.created = created
        self.precedence: Precedence = created, spec.start.timestamp(), name
        self.amounts = {resource: amount_of(resource, value) for resource, value in spec.resources.items()}
        self._listed: list[Span] = []
        self._unlisted: Iterator[Span] = iter(())
        self._listed_after = math.inf

    def occurrences(self, after: float) -> Iterator[Span]:
        """The occurrences that end after a time. They are kept, as each edit of a tree asks and cron is slow."""
        if self.spec.repeat is None:
            return self.spec.occurrences(after)
        if not self._listed_after <= after < self._listed_after + DAY:
            self._listed, self._unlisted, self._listed_after = [], self.spec.occurrences(after), after
        return (span for span in self._replay() if span.end > after)

    def _replay(self) -> Iterator[Span]:
        yield from self._listed.copy()
        for span in self._unlisted:
            self._listed.append(span)
            yield span


class Holder(NamedTuple):
    """An owner at a node of the tree. What its Reservations there hold at one time adds up."""

    node: QuotaNode
    owner: Owner | None


class Occurrence(NamedTuple):
    """One occurrence of a Reservation, with the pairs that it draws on, in order."""

    rule: ReservationRule
    holder: Holder
    pairs: tuple[FlavorResource, ...]
    span: Span

    @property
    def precedence(self) -> Precedence:
        return self.rule.precedence


class Hold(NamedTuple):
    """What an occurrence gets in one slot."""

    occurrence: Occurrence
    amounts: Usage
    closes: tuple[FlavorResource, ...]
    """The pairs that others below its node cannot use at all, not even by borrowing, as it takes everything."""
    is_short: bool
    is_settled: bool
    """Whether it has all that it asks for, in the first flavor that it draws on."""

    @property
    def precedence(self) -> Precedence:
        return self.occurrence.rule.precedence
