"""Which Reservation holds how much, and when. It follows from the Reservations and the quotas, whatever runs."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from pykueue.api.quantity import format_clamped
from pykueue.api.reservations import Owner, ReservationSpec
from pykueue.api.schedule import DAY, Span
from pykueue.scheduler.calendar.quotas import Applying, QuotaSchedule
from pykueue.scheduler.quota import FlavorResource, QuotaNode, Usage, amount_of

HORIZON = 35 * DAY
"""How far ahead repeats are listed at least. They are also listed up to the last first occurrence of any other."""
MOST_REPEATS, FEWEST_REPEATS = 5000, 8
"""The most occurrences that are listed for the repeating Reservations of a tree together, and the fewest for each."""


class ReservationProblem(NamedTuple):
    """What is wrong with a Reservation, as the reason and message of a condition."""

    reason: str
    message: str


class ReservationRule:
    """A Reservation in the scheduler's terms. It keeps its occurrences as they were last listed."""

    def __init__(self, name: str, spec: ReservationSpec, created: float) -> None:
        """The spec must be free of `faults`."""
        self.name, self.spec = name, spec
        self.precedence = created, spec.start.timestamp(), name
        self.amounts = {resource: amount_of(resource, value) for resource, value in spec.resources.items()}
        self._listed: list[Span] = []
        self._unlisted: Iterator[Span] = iter(())
        self._listed_after = math.inf

    def occurrences(self, after: float) -> Iterator[Span]:
        """As the spec gives them. Every edit of a tree lists them anew, and cron is slow."""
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


class Hold(NamedTuple):
    """What an occurrence gets in one slot."""

    occurrence: Occurrence
    amounts: Usage
    closes: tuple[FlavorResource, ...]
    """The pairs that others below its node cannot use at all, not even by borrowing, as it takes everything."""
    is_short: bool


@dataclass(slots=True, eq=False)
class Slot:
    """A span in which some Reservations hold quota, and neither they nor the quotas change."""

    start: float
    end: float
    holds: tuple[Hold, ...]
    overrides: Applying
    _by_holder: dict[Holder, Counter[FlavorResource]] | None = field(default=None, repr=False)

    @property
    def by_holder(self) -> Mapping[Holder, Mapping[FlavorResource, int]]:
        if self._by_holder is None:
            self._by_holder = defaultdict(Counter)
            for hold in self.holds:
                self._by_holder[hold.occurrence.holder].update(hold.amounts)
        return self._by_holder


class Timetable:
    """The slots of one tree from now on, and what is wrong with each of its Reservations."""

    def __init__(self, quotas: QuotaSchedule, rules: Iterable[tuple[QuotaNode, ReservationRule]], now: float) -> None:
        self.quotas = quotas
        self.slots: list[Slot] = []
        self.problems: dict[str, ReservationProblem] = {}
        """By name, the Reservations that hold nothing."""
        self.overbooked: dict[str, list[Slot]] = defaultdict(list)
        """By name, the slots in which a Reservation gets less than it asks for."""
        self.complete_until = self.valid_until = math.inf
        """When the first repeat starts that is not listed, and when they must be listed anew."""
        highest, sound = quotas.highest(now), []
        for node, rule in sorted(rules, key=lambda each: each[1].precedence):
            pairs = _pairs(rule, highest[node])
            if problem := self._problem(rule, highest[node], pairs):
                self.problems[rule.name] = problem
            elif first := next(rule.occurrences(now), None):
                sound.append(Occurrence(rule, Holder(node, rule.spec.for_), pairs, first))
        self.holders = {each.holder for each in sound}
        self.pairs = {pair for each in sound for pair in each.pairs}
        self._sweep(list(self._with_repeats(sound, now)), now)

    def _problem(
        self, rule: ReservationRule, node: QuotaNode, pairs: tuple[FlavorResource, ...]
    ) -> ReservationProblem | None:
        source, flavor = rule.spec.from_, rule.spec.flavor
        if flavor and not any(pair.flavor == flavor for pair in node.accounts):
            return ReservationProblem("FlavorNotFound", f"{source} has no flavor {flavor}")
        where = f" in flavor {flavor}" if flavor else ""
        for resource, amount in rule.amounts.items():
            if not (quotas := [node.accounts[pair].quota for pair in pairs if pair.resource == resource]):
                return ReservationProblem("ResourceNotFound", f"{source} has no quota for {resource}{where}")
            varies = any(each.follows_nodes and each.pair.resource == resource for _, each in self.quotas.overrides)
            if amount > sum(quotas) and not varies:
                asked, most = format_clamped(resource, amount), format_clamped(resource, sum(quotas))
                return ReservationProblem(
                    "ExceedsQuota", f"it asks for {asked} {resource}, and {source} has {most}{where}"
                )
        return None

    def _with_repeats(self, firsts: list[Occurrence], now: float) -> Iterator[Occurrence]:
        tomorrow = (now // DAY + 1) * DAY
        horizon = max([tomorrow + HORIZON, *(each.span.end for each in firsts)])
        most = max(FEWEST_REPEATS, MOST_REPEATS // max(1, sum(each.rule.spec.repeat is not None for each in firsts)))
        for first in firsts:
            yield first
            listed = [first.span]
            for span in islice(first.rule.occurrences(now), 1, None) if first.rule.spec.repeat else ():
                if len(listed) == most or (span.start >= horizon and len(listed) > 1):
                    self.complete_until = min(self.complete_until, span.start)
                    self.valid_until = min(self.valid_until, tomorrow, listed[len(listed) // 2].start)
                    break
                listed.append(span)
                yield first._replace(span=span)

    def _sweep(self, occurrences: list[Occurrence], now: float) -> None:
        starts, ends = defaultdict(list), defaultdict(list)
        for each in occurrences:
            starts[max(each.span.start, now)].append(each)
            ends[each.span.end].append(each)
        times, allotment, changes_at = sorted({*starts, *ends}), _Allotment(self.quotas), -math.inf
        for start, end in zip(times, times[1:], strict=False):  # noqa: RUF007
            allotment.change(ends.get(start, ()), starts.get(start, ()))
            at = start
            while allotment.holds and at < end:
                if at >= changes_at:
                    applying, changes_at = self.quotas.at(at)
                    allotment.apply(applying)
                until = min(end, changes_at) if at < start + HORIZON else end
                self.slots.append(slot := Slot(at, until, tuple(allotment.holds.values()), allotment.overrides))
                for name in allotment.short:
                    self.overbooked[name].append(slot)
                at = until


def _pairs(rule: ReservationRule, node: QuotaNode) -> tuple[FlavorResource, ...]:
    return tuple(
        pair
        for pair in dict.fromkeys((*node.quotas, *sorted(node.accounts)))
        if rule.spec.flavor in ("", pair.flavor) and (pair.resource in rule.amounts or not rule.amounts)
    )


class _Allotment:
    """The quota that each of the occurrences of one time gets, on accounts of its own. The earlier Reservation wins."""

    def __init__(self, quotas: QuotaSchedule) -> None:
        self._quotas = quotas
        self.overrides: Applying = ()
        self._accounts: dict[Applying, dict[QuotaNode, QuotaNode]] = {self.overrides: quotas.accounts(())}
        self._closed: Counter[tuple[QuotaNode, FlavorResource]] = Counter()
        self.holds: dict[str, Hold] = {}
        self.short: set[str] = set()

    def change(self, ending: Iterable[Occurrence], starting: Iterable[Occurrence]) -> None:
        for each in ending:
            self._book(self.holds[each.rule.name], -1)
        for each in starting:
            self._book(self._hold(each), 1)
        if self.short or self._closed:  # only then does the order matter
            self._start_over(self.overrides)

    def apply(self, overrides: Applying) -> None:
        if overrides != self.overrides:
            self._start_over(overrides)

    def _start_over(self, overrides: Applying) -> None:
        holds = sorted(self.holds.values(), key=lambda hold: hold.occurrence.rule.precedence)
        for hold in holds:
            self._book(hold, -1)
        self.overrides = overrides
        if overrides not in self._accounts:
            self._accounts[overrides] = self._quotas.accounts(overrides)
        for hold in holds:
            self._book(self._hold(hold.occurrence), 1)

    def _hold(self, occurrence: Occurrence) -> Hold:
        node, wanted = occurrence.holder.node, occurrence.rule.amounts.copy()
        amounts, closes, is_short = {}, [], False
        for pair in occurrence.pairs:
            account = self._accounts[self.overrides][node].accounts[pair]
            is_closed = bool(self._closed) and any((each, pair) in self._closed for each in node.path())
            room = 0 if is_closed else max(0, min(account.free(), account.quota - account.used))
            amounts[pair] = min(room, wanted.get(pair.resource, room))
            if wanted:
                wanted[pair.resource] -= amounts[pair]
            else:
                is_short = is_short or is_closed or room < account.quota
                closes += [] if is_closed else [pair]
        amounts = {pair: amount for pair, amount in amounts.items() if amount or pair in closes}
        return Hold(occurrence, amounts, tuple(closes), is_short or any(wanted.values()))

    def _book(self, hold: Hold, sign: int) -> None:
        name, node = hold.occurrence.rule.name, hold.occurrence.holder.node
        self._accounts[self.overrides][node].book(hold.amounts, sign)
        if hold.closes:
            closed = Counter((node, pair) for pair in hold.closes)
            self._closed = self._closed + closed if sign > 0 else self._closed - closed
        if sign > 0:
            self.holds[name] = hold
            self.short.update([name] if hold.is_short else ())
        else:
            del self.holds[name]
            self.short.discard(name)
