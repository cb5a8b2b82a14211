"""Which Reservation holds how much, and when. It follows from the Reservations and the quotas, whatever runs."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, pairwise
from operator import attrgetter
from typing import NamedTuple

from pykueue.api.clock import as_text
from pykueue.api.quantity import format_clamped
from pykueue.api.schedule import DAY, Span
from pykueue.scheduler.calendar.allotment import Allotment
from pykueue.scheduler.calendar.quotas import Applying, QuotaSchedule
from pykueue.scheduler.calendar.rules import Hold, Holder, Occurrence, ReservationRule
from pykueue.scheduler.quota import FlavorResource, QuotaNode, Usage

HORIZON = 35 * DAY
"""How far ahead repeats are listed at least. They are also listed up to the last first occurrence of any other."""
MOST_REPEATS, FEWEST_REPEATS = 5000, 8
"""The most occurrences that are listed for the repeating Reservations of a tree together, and the fewest for each."""
_END = attrgetter("end")


class ReservationProblem(NamedTuple):
    """What is wrong with a Reservation, as the reason and message of a condition."""

    reason: str
    message: str


@dataclass(slots=True, eq=False)
class Slot:
    """A span in which some Reservations hold quota, and neither they nor the quotas change."""

    start: float
    end: float
    holds: tuple[Hold, ...]
    by_holder: Mapping[Holder, Usage]
    overrides: Applying


def first_unended(slots: list[Slot], time: float) -> int:
    """The position of the first slot that ends after a time, or else the length."""
    return bisect_right(slots, time, key=_END)


class Timetable:
    """The slots of one tree from now on, and what is wrong with each of its Reservations."""

    def __init__(self, quotas: QuotaSchedule, rules: Iterable[tuple[QuotaNode, ReservationRule]], now: float) -> None:
        self.quotas = quotas
        self.slots: list[Slot] = []
        self.problems: dict[str, ReservationProblem] = {}
        """By name, the Reservations that hold nothing."""
        self._shortfalls: defaultdict[str, list[tuple[Occurrence, Span]]] = defaultdict(list)
        """By name, the spans in which a Reservation gets less than it asks for."""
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
        self.takes_everything = any(not each.rule.amounts for each in sound)
        """Whether some Reservation names no resources."""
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
        """Cut the slots, going through the starts and ends in order."""
        starts, ends = defaultdict(list), defaultdict(list)
        for each in occurrences:
            starts[max(each.span.start, now)].append(each)
            ends[each.span.end].append(each)
        allotment, changes_at, short = Allotment(self.quotas), -math.inf, dict[str, tuple[Occurrence, float]]()
        for start, end in pairwise([*sorted({*starts, *ends}), math.inf]):
            allotment.remove(ends.get(start, ()))
            self._note_shortfalls(short, allotment.short, start)
            for each in starts.get(start, ()):
                allotment.add(each)
            at = start
            while allotment and at < end:
                if at >= changes_at:
                    applying, changes_at = self.quotas.at(at)
                    allotment.apply(applying)
                self._note_shortfalls(short, allotment.short, at)
                until = min(end, changes_at) if at < start + HORIZON else end
                self.slots.append(
                    Slot(at, until, tuple(allotment.holds), allotment.by_holder.copy(), allotment.overrides)
                )
                at = until

    def _note_shortfalls(
        self, since: dict[str, tuple[Occurrence, float]], short: Mapping[str, Occurrence], at: float
    ) -> None:
        """Bring `since`, the shortfalls that have not ended, up to a time at which these occurrences are `short`."""
        for name in since.keys() - short.keys():
            occurrence, start = since.pop(name)
            if start < at:
                self._shortfalls[name].append((occurrence, Span(start, at)))
        if len(since) < len(short):
            since |= {name: (short[name], at) for name in short.keys() - since.keys()}

    def overbooking(self, name: str, now: float) -> ReservationProblem | None:
        """When a Reservation first gets less than it asks for, and why."""
        own, span = next((each for each in self._shortfalls.get(name, ()) if each[1].end > now), (None, None))
        if own is None or span is None:
            return None
        slot = self.slots[first_unended(self.slots, max(now, span.start))]
        when = f"Its occurrence at {as_text(own.span.start)} gets only what"
        if winner := next((hold.occurrence.rule.name for hold in slot.holds if _takes_from(hold, own)), None):
            return ReservationProblem(
                "EarlierReservation", f"{when} Reservation {winner} leaves, which was made earlier"
            )
        return ReservationProblem("QuotaTooLow", f"{when} quota {own.rule.spec.from_} has at that time")


def _takes_from(rival: Hold, own: Occurrence) -> bool:
    theirs, ours = rival.occurrence.holder.node, own.holder.node
    related = theirs in ours.path() or ours in theirs.path()
    return related and rival.precedence < own.precedence and not rival.amounts.keys().isdisjoint(own.pairs)


def _pairs(rule: ReservationRule, node: QuotaNode) -> tuple[FlavorResource, ...]:
    return tuple(
        pair
        for pair in dict.fromkeys((*node.quotas, *sorted(node.accounts)))
        if rule.spec.flavor in ("", pair.flavor) and (pair.resource in rule.amounts or not rule.amounts)
    )
