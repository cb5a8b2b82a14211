"""What the Reservations of one tree leave to a Workload, and who must make way for them."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice, takewhile
from operator import le
from typing import NamedTuple

from msgspec.structs import replace

from pykueue.api.clock import as_text
from pykueue.api.schedule import Span
from pykueue.scheduler.calendar.accounts import Charge, SlotAccounts
from pykueue.scheduler.calendar.forecast import forecast
from pykueue.scheduler.calendar.quotas import Applying, QuotaSchedule
from pykueue.scheduler.calendar.rules import Holder, ReservationRule
from pykueue.scheduler.calendar.timetable import Slot, Timetable, first_unended
from pykueue.scheduler.journal import Journal, Paused, trial
from pykueue.scheduler.quota import FlavorResource, QuotaNode, Usage
from pykueue.scheduler.records import Pending, Reserved, Terms

NOBODY: frozenset[Holder] = frozenset()
_LONGEST_LOG = 512
"""Accounts that have not been asked about for so many bookings are dropped."""
_MOST_ACCOUNTS = 64
_MOST_SLOTS_AHEAD = 8


class HeldByReservation(NamedTuple):
    """A flavor has enough of a resource, but a Reservation needs it before the Workload would end."""

    pod_set: str
    flavor: str
    resource: str
    reservation: str
    occurrence: Span
    slot: Span
    """The part of that occurrence in which there is no room."""

    def describe(self) -> str:
        start, end = map(as_text, self.occurrence)
        need = f"pod set {self.pod_set} needs {self.resource} of flavor {self.flavor}"
        return f"{need}, which Reservation {self.reservation} holds from {start} to {end}"


class InTheWay(NamedTuple):
    """A running Workload that a Reservation has no room for."""

    workload: Reserved
    rule: ReservationRule
    needed_at: float
    keeps: int | None
    """The pods that it may keep, if it only shrinks."""


class Low(NamedTuple):
    """A slot in which a Workload has less room than in any before it."""

    room: int
    unreserved: int
    """The room that it would have there without Reservations."""
    accounts: SlotAccounts


class _Series:
    """The slots with the same quotas in which others hold some of one pair, and how much they hold in each."""

    def __init__(self) -> None:
        self.slots: list[Slot] = []
        self.totals: list[int] = []
        self.parts: list[tuple[tuple[Holder, ...], tuple[int, ...]]] = []
        self._higher: list[int] = []
        """For each slot, the position of the next with a higher total."""
        self._open: list[int] = []

    def append(self, slot: Slot, parts: Mapping[Holder, int]) -> None:
        position, total = len(self.slots), sum(parts.values())
        while self._open and self.totals[self._open[-1]] < total:
            self._higher[self._open.pop()] = position
        self._open.append(position)
        self._higher.append(0)
        self.slots.append(slot)
        self.totals.append(total)
        self.parts.append((tuple(parts), tuple(parts.values())))

    def first_above(self, position: int, total: int) -> int:
        """The position of the first slot from `position` on that holds more than `total`, or else the length."""
        length = len(self.slots)
        while position < length and self.totals[position] <= total:
            position = self._higher[position] or length
        return position


class Calendar:
    """The Reservations of one tree, as they bear on its Workloads. It owns the timetable and the slots' accounts.

    Whatever is charged in the tree must be booked here as well. A booking is only logged, and the accounts of a slot
    catch up when they are asked. So the number of Reservations does not count towards the cost of a release.
    """

    def __init__(self, quotas: QuotaSchedule, rules: Iterable[tuple[QuotaNode, ReservationRule]], now: float) -> None:
        self.timetable = Timetable(quotas, rules, now)
        self._slots, self._nodes = self.timetable.slots, {queue.name: queue for queue in quotas.queues}
        self._by_local_queue: defaultdict[str, list[Holder]] = defaultdict(list)
        self._by_user: defaultdict[str, list[Holder]] = defaultdict(list)
        for holder in self.timetable.holders:
            if holder.owner and holder.owner.local_queue:
                self._by_local_queue[holder.owner.local_queue.key].append(holder)
            for user in holder.owner.users if holder.owner else ():
                self._by_user[user].append(holder)
        self._closings: defaultdict[tuple[QuotaNode, FlavorResource], list[Slot]] = defaultdict(list)
        for slot in self._slots if self.timetable.takes_everything else ():
            for hold in slot.holds:
                for pair in hold.closes:
                    self._closings[hold.occurrence.holder.node, pair].append(slot)
        self._holders: dict[tuple[QuotaNode, str, str], frozenset[Holder]] = {}
        self._series: dict[tuple[FlavorResource, frozenset[Holder]], list[_Series]] = {}
        self._charges: dict[str, Charge] = {}
        self._log: list[tuple[Charge, int]] = []
        self._accounts: dict[Slot, tuple[SlotAccounts, int]] = {}
        """Each with how much of the log it has taken in."""
        self.longest_grace = 0
        """The longest grace period of any Workload that has been booked."""
        self.present: Slot | None = None
        self.next_change = math.inf
        """When the present slot ends, or else the next begins."""
        self.advance(now)

    def advance(self, now: float) -> None:
        position = first_unended(self._slots, now)
        slot = self._slots[position] if position < len(self._slots) else None
        self.present = slot if slot and slot.start <= now else None
        self.next_change = math.inf if slot is None else slot.end if self.present else slot.start
        self._accounts = {each: kept for each, kept in self._accounts.items() if each.start > now}
        if not self._accounts:
            self._log.clear()

    # Owners

    @property
    def named(self) -> tuple[frozenset[str], frozenset[str]]:
        """The LocalQueues and the users that own a Reservation."""
        return frozenset(self._by_local_queue), frozenset(self._by_user)

    def terms_of(self, workload: Pending) -> Terms:
        local_queue, user, limit = workload.local_queue, workload.user, workload.time_limit
        owner = local_queue if local_queue in self._by_local_queue else "", user if user in self._by_user else ""
        return Terms(limit, workload.ran_for, "" if limit else local_queue, owner)

    def holders_of(self, queue: QuotaNode, workload: Pending | Reserved) -> frozenset[Holder]:
        """The holders whose Reservations a Workload of this ClusterQueue may use."""
        local_queue, user = workload.local_queue, workload.user
        if local_queue not in self._by_local_queue and user not in self._by_user:
            return NOBODY
        if (found := self._holders.get((queue, local_queue, user))) is None:
            users = (each for each in self._by_user.get(user, ()) if each.node in queue.path())
            found = frozenset((*self._by_local_queue.get(local_queue, ()), *users))
            self._holders[queue, local_queue, user] = found
        return found

    @property
    def has_idle_owner(self) -> bool:
        """Whether some owner leaves idle a part of what it has reserved at present."""
        held = self.present.by_holder.items() if self.present else ()
        return any(holder.owner and self.reserved_now(frozenset([holder]))[1] for holder, _ in held)

    def reserved_now(self, holders: frozenset[Holder]) -> tuple[Usage, Usage]:
        """What these holders have reserved at present, and the part of it that they leave idle."""
        reserved, idle = defaultdict[FlavorResource, int](int), defaultdict[FlavorResource, int](int)
        for holder in holders if self.present else ():
            assert self.present is not None
            for pair, amount in self.present.by_holder.get(holder, {}).items():
                reserved[pair] += amount
                idle[pair] += self._accounts_of(self.present).idle_for(holder, pair)
        return reserved, {pair: amount for pair, amount in idle.items() if amount}

    # Accounts

    def book(self, workload: Reserved, sign: int = 1) -> None:
        """Add or take away a Workload. A victim that only shrinks comes with just that part of its usage."""
        if old := self._charges.pop(workload.key, None):
            self._note(old, -1)
            if sign < 0 and old.workload.usage == workload.usage:
                return
            usage = {pair: amount + sign * workload.usage.get(pair, 0) for pair, amount in old.workload.usage.items()}
            workload = replace(workload, usage=usage)
        queue = self._nodes[workload.cluster_queue]
        self.longest_grace = max(self.longest_grace, workload.grace)
        charge = self._charges[workload.key] = Charge(workload, queue, self.holders_of(queue, workload))
        self._note(charge, 1)

    def _note(self, charge: Charge, sign: int) -> None:
        if not self._accounts:
            return
        if len(self._log) == _LONGEST_LOG:
            recent = [slot for slot, (_, taken) in self._accounts.items() if taken]
            self._accounts = {slot: (self._accounts_of(slot), 0) for slot in recent}
            self._log.clear()
        self._log.append((charge, sign))

    def _accounts_of(self, slot: Slot) -> SlotAccounts:
        """At present, a Workload counts for as long as it is charged. Later, it counts until its time limit."""
        since = -math.inf if slot is self.present else slot.start
        if (kept := self._accounts.get(slot)) is None:
            if len(self._accounts) == _MOST_ACCOUNTS:
                del self._accounts[min(self._accounts, key=lambda each: self._accounts[each][1])]
            running = (each for each in self._charges.values() if each.workload.ends_by > since)
            accounts = SlotAccounts(slot, self.timetable.quotas, running)
        elif kept[1] == len(self._log):
            return kept[0]
        else:
            accounts = kept[0]
            for charge, sign in self._log[kept[1] :]:
                if charge.workload.ends_by > since:
                    accounts.book(charge, sign)
        self._accounts[slot] = accounts, len(self._log)
        return accounts

    # Room

    def lows(
        self, queue: QuotaNode, holders: frozenset[Holder], pair: FlavorResource, run: Span, wanted: int
    ) -> list[Low]:
        """The slots of a run in which Reservations leave less than `wanted` of a pair, each less than the last."""
        found: list[Low] = []
        for series in self._series_of(pair, holders):
            found += self._lows_in(series, queue, holders, pair, run, wanted)
        for node in queue.path() if self._closings else ():
            found += islice(self._closed(self._closings.get((node, pair), []), queue, holders, pair, run), 1)
        return sorted(found, key=lambda low: low.accounts.slot.start) if len(found) > 1 else found

    def first_low(
        self, queue: QuotaNode, holders: frozenset[Holder], pair: FlavorResource, run: Span, wanted: int
    ) -> Low | None:
        series = self._series_of(pair, holders)
        if len(series) == 1 and not self._closings:
            return next(self._lows_in(series[0], queue, holders, pair, run, wanted), None)
        return next(iter(self.lows(queue, holders, pair, run, wanted)), None)

    def holds_more(self, holders: frozenset[Holder], pair: FlavorResource, run: Span, amount: int) -> bool:
        """Whether others have reserved more than `amount` of a pair at some time in a run, idle or not."""
        for series in self._series_of(pair, holders):
            position = series.first_above(first_unended(series.slots, run.start), amount)
            if position < len(series.slots) and series.slots[position].start < run.end:
                return True
        return False

    def _lows_in(
        self, series: _Series, queue: QuotaNode, holders: frozenset[Holder], pair: FlavorResource, run: Span, least: int
    ) -> Iterator[Low]:
        """Usage only falls with time. So a later slot can have less room only if it holds more, or for other owners."""
        position, seen = first_unended(series.slots, run.start), dict[object, tuple[int, ...]]()
        unreserved = None
        while position < len(series.slots) and series.slots[position].start < run.end and least > 0:
            whose, amounts = series.parts[position]
            if unreserved is None or whose not in seen or not all(map(le, amounts, seen[whose])):
                accounts, seen[whose] = self._accounts_of(series.slots[position]), amounts
                room, unreserved = accounts.room(queue, holders, pair)
                if room < least and room < unreserved:
                    least = room
                    yield Low(max(0, room), unreserved, accounts)
            position = series.first_above(position + 1, unreserved - least)

    def _closed(
        self, slots: list[Slot], queue: QuotaNode, holders: frozenset[Holder], pair: FlavorResource, run: Span
    ) -> Iterator[Low]:
        for slot in islice(slots, first_unended(slots, run.start), None):
            if slot.start >= run.end:
                return
            if not any(pair in slot.by_holder.get(holder, ()) for holder in holders):
                accounts = self._accounts_of(slot)
                yield Low(0, accounts.room(queue, holders, pair)[1], accounts)

    def _series_of(self, pair: FlavorResource, holders: frozenset[Holder]) -> list[_Series]:
        if (found := self._series.get((pair, holders))) is None:
            by_quotas: defaultdict[Applying, _Series] = defaultdict(_Series)
            for slot in self._slots:
                held = ((holder, amounts.get(pair)) for holder, amounts in slot.by_holder.items())
                if parts := {holder: amount for holder, amount in held if amount and holder not in holders}:
                    by_quotas[slot.overrides].append(slot, parts)
            found = self._series[pair, holders] = list(by_quotas.values())
        return found

    def ceiling(self, queue: QuotaNode, holders: frozenset[Holder], room: Usage, run: Span) -> Usage:
        """`room`, less what Reservations keep from a run."""
        left = room.copy()
        for pair in self.timetable.pairs.intersection(room):
            for low in self.lows(queue, holders, pair, run, room[pair]) if room[pair] > 0 else ():
                left[pair] = min(left[pair], low.room)
        return left

    def obstacle(
        self, queue: QuotaNode, holders: frozenset[Holder], pair: FlavorResource, low: Low, pod_set: str
    ) -> HeldByReservation:
        slot = low.accounts.slot
        blamed = low.accounts.closing(queue, holders, pair) or low.accounts.holding(queue, holders, pair)
        return HeldByReservation(pod_set, *pair, blamed.rule.name, blamed.span, Span(slot.start, slot.end))

    @staticmethod
    def book_as_used(journal: Journal, queue: QuotaNode, pair: FlavorResource, low: Low) -> None:
        """Have the other ClusterQueues use what is reserved from them, but leave the root as much free as it has.

        One whose Workloads run on beside a Reservation is then seen to borrow, so that a lender can reclaim from it.
        """
        path = list(queue.path())
        before = path[-1].account(pair).used
        for node, idle in low.accounts.idle[pair].items():
            if idle and node not in path:
                journal.book(node, {pair: idle})
        journal.book(path[-1], {pair: path[-1].account(pair).used - before}, -1)

    # Making way

    def next_start(self, after: float) -> float:
        """When the first slot begins that begins after a time."""
        position = bisect_right(self._slots, after, key=lambda slot: slot.start)
        return self._slots[position].start if position < len(self._slots) else math.inf

    def in_the_way(
        self, running: Callable[[str], Reserved], may_shrink: Callable[[Reserved], bool], now: float, until: float
    ) -> list[InTheWay]:
        """The Workloads that must make way in the slots that begin by `until`. `running` gives the latest record."""
        found: dict[str, InTheWay] = {}
        first = first_unended(self._slots, now)
        for slot in takewhile(lambda each: each.start <= until, self._slots[first : first + _MOST_SLOTS_AHEAD]):
            if not (accounts := self._accounts_of(slot)).is_blocked:
                continue
            with trial() as journal:
                staying = []
                for key, charge in self._charges.items():
                    if slot is self.present or charge.workload.ends_by > slot.start:
                        left = _what_stays(running(key), found.get(key), now)
                        staying += accounts.exchange(journal, charge, left)
                victims = accounts.victims(staying)
                for charge, _ in victims:
                    journal.book(accounts, charge, -1)
                for charge, occurrence in victims:
                    workload = running(charge.workload.key)
                    keeps = accounts.keep_most_pods(journal, charge) if may_shrink(workload) else None
                    if workload.key not in found:  # a deeper cut has time until the first is made
                        found[workload.key] = InTheWay(workload, occurrence.rule, slot.start, keeps)
        return list(found.values())

    def forecast(self, running: Iterable[Reserved], now: float, victims: dict[str, list[str]]) -> Paused[None]:
        """Add to `victims`, by Reservation, the keys of the Workloads that it will evict if all run to their limits.

        Only this call reads the calendar, and not the steps that it returns.
        """
        charges = [self._charges[each.key] for each in running if not _is_leaving(each, now)]
        slots = self._slots[first_unended(self._slots, now) :]
        return forecast(self.timetable.quotas, slots, charges, now, victims)


def _what_stays(workload: Reserved, earlier: InTheWay | None, now: float) -> Reserved | None:
    """The record of a Workload once it has stopped or shrunk as it is going to, or None if nothing is left."""
    if _is_leaving(workload, now) or (earlier and earlier.keeps is None):
        return None
    return workload.shrunk(earlier.keeps if earlier else None)


def _is_leaving(workload: Reserved, now: float) -> bool:
    return workload.evicted or (workload.admitted and workload.ends_by <= now)
