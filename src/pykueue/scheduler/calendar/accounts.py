"""A tree's accounts as they will be in one slot, and who is in the way there."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pykueue.scheduler.calendar.quotas import QuotaSchedule
from pykueue.scheduler.calendar.rules import Holder, Occurrence
from pykueue.scheduler.calendar.timetable import Slot
from pykueue.scheduler.journal import Journal, trial
from pykueue.scheduler.quota import FlavorResource, QuotaNode
from pykueue.scheduler.records import Reserved


class Charge(NamedTuple):
    """A Workload that holds quota, with its ClusterQueue and the holders whose Reservations it may use."""

    workload: Reserved
    queue: QuotaNode
    holders: frozenset[Holder]


class SlotAccounts:
    """The accounts of one slot, with the Workloads that are booked on it. An owner uses its Reservations first.

    It keeps each account twice: with the reserved quota that is idle booked as used, and without.
    """

    def __init__(self, slot: Slot, quotas: QuotaSchedule, charges: Iterable[Charge]) -> None:
        self.slot, self._reserved = slot, slot.by_holder
        self._plain, self._held = quotas.accounts(slot.overrides), quotas.accounts(slot.overrides)
        self._positions = {holder: n for n, holder in enumerate(sorted(self._reserved, key=_nearest_first))}
        self._drawn: defaultdict[FlavorResource, Counter[tuple[Holder, ...]]] = defaultdict(Counter)
        """The owners' usage, by the holders on whose Reservations it can draw."""
        self._with_choice: set[FlavorResource] = set()
        self._idle_of: dict[tuple[Holder, FlavorResource], int] = {}
        self.idle: dict[FlavorResource, Counter[QuotaNode]] = defaultdict(Counter)
        """For each reserved pair, how much of it the owners leave idle at each node."""
        self._closed = {(h.occurrence.holder.node, pair): h.occurrence for h in slot.holds for pair in h.closes}
        self._intruders: dict[str, tuple[Charge, Occurrence]] = {}
        for holder, amounts in self._reserved.items():
            for pair, amount in amounts.items():
                self._leave_idle(holder, pair, amount)
        for charge in charges:
            self.book(charge)

    def book(self, charge: Charge, sign: int = 1) -> None:
        workload, queue, holders = charge
        for pair, amount in workload.usage.items():
            if not amount or pair not in self.idle:
                continue
            if account := self._plain[queue].accounts.get(pair):
                account.add(sign * amount)
                self._held[queue].accounts[pair].add(sign * amount)
            else:  # it holds a flavor that its ClusterQueue has since lost
                self._plain[queue].book({pair: amount}, sign)
                self._held[queue].book({pair: amount}, sign)
            if holders:
                self._draw(holders, pair, sign * amount)
            if self._closed and (closing := self.closing(queue, holders, pair)):
                if sign > 0:
                    self._intruders[workload.key] = charge, closing
                else:
                    self._intruders.pop(workload.key, None)

    def _draw(self, holders: frozenset[Holder], pair: FlavorResource, amount: int) -> None:
        """Count usage towards Reservations, but not twice. Those who have no choice among them draw first."""
        choices = tuple(sorted((h for h in holders if (h, pair) in self._idle_of), key=self._positions.__getitem__))
        if not choices:
            return
        used = self._drawn[pair]
        used[choices] += amount
        if len(choices) > 1:
            self._with_choice.add(pair)
        order = [choices]
        if pair in self._with_choice:
            order = sorted(used, key=lambda each: (len(each), [self._positions[holder] for holder in each]))
        left = {holder: self._reserved[holder][pair] for each in order for holder in each}
        for each in order:
            rest = used[each]
            for holder in each:
                taken = min(rest, left[holder])
                rest, left[holder] = rest - taken, left[holder] - taken
        for holder, idle in left.items():
            self._leave_idle(holder, pair, idle)

    def _leave_idle(self, holder: Holder, pair: FlavorResource, idle: int) -> None:
        change, self._idle_of[holder, pair] = idle - self.idle_for(holder, pair), idle
        self.idle[pair][holder.node] += change
        self._held[holder.node].accounts[pair].add(change)

    def idle_for(self, holder: Holder, pair: FlavorResource) -> int:
        return self._idle_of.get((holder, pair), 0)

    def closing(self, queue: QuotaNode, holders: frozenset[Holder], pair: FlavorResource) -> Occurrence | None:
        """The occurrence that takes all of a pair from a ClusterQueue's Workloads, unless they have some reserved."""
        found = next(filter(None, (self._closed.get((node, pair)) for node in queue.path())), None)
        return None if any(pair in self._reserved.get(holder, ()) for holder in holders) else found

    def room(self, queue: QuotaNode, holders: frozenset[Holder], pair: FlavorResource) -> tuple[int, int]:
        """What a Workload could add beside the Reservations of others, and what it could if there were none."""
        account, plain = self._held[queue].account(pair), self._plain[queue].account(pair).free()
        if not holders:
            return account.free(), plain
        own = [(self._held[each.node].accounts[pair], idle) for each in holders if (idle := self.idle_for(each, pair))]
        for reserving, idle in own:
            reserving.add(-idle)
        room = account.free()
        for reserving, idle in own:
            reserving.add(idle)
        return room, plain

    def holding(self, node: QuotaNode, holders: frozenset[Holder], pair: FlavorResource) -> Occurrence:
        """The occurrence to blame for idle quota that is kept from these holders: if possible, one above `node`."""
        path, found = list(node.path()), []
        for occurrence, amounts, *_ in self.slot.holds:
            if amounts.get(pair) and occurrence.holder not in holders and self.idle_for(occurrence.holder, pair):
                if occurrence.holder.node in path:
                    return occurrence
                found.append(occurrence)
        return found[0]

    # Making way

    @property
    def is_blocked(self) -> bool:
        """Whether some Reservation cannot have its quota beside the Workloads that are booked."""
        return bool(self._intruders) or any(self._shortages())

    def _shortages(self) -> Iterator[tuple[QuotaNode, FlavorResource]]:
        for pair, by_node in self.idle.items():
            for node, idle in by_node.items():
                if idle and self._held[node].accounts[pair].free() < 0:
                    yield node, pair

    def exchange(self, journal: Journal, charge: Charge, record: Reserved | None) -> list[Charge]:
        """Book another record of a Workload in place of its charge, or none. Returns what is booked for it then."""
        if record is charge.workload:
            return [charge]
        journal.book(self, charge, -1)
        if record is None:
            return []
        journal.book(self, charge := charge._replace(workload=record))
        return [charge]

    def keep_most_pods(self, journal: Journal, victim: Charge) -> int | None:
        """Book a victim in again with the most pods that have room, and return their number. None if too few have."""
        if (elastic := victim.workload.elastic) is None:
            return None

        def cut(pods: int) -> Charge:
            return victim._replace(workload=victim.workload.shrunk(pods))

        def blocks(pods: int) -> bool:
            with trial() as attempt:
                attempt.book(self, cut(pods))
                return self.is_blocked

        sizes = range(elastic.least, elastic.pods)
        if not (fitting := bisect_left(sizes, True, key=blocks)):
            return None
        journal.book(self, cut(sizes[fitting - 1]))
        return sizes[fitting - 1]

    def victims(self, charges: Iterable[Charge]) -> list[tuple[Charge, Occurrence]]:
        """The booked `charges` that must go, each with the occurrence that needs it."""
        with trial() as journal:
            found = list(self._intruders.values())
            for charge, _ in found:
                journal.book(self, charge, -1)
            left = sorted(charges, key=_eviction_order)
            for node, pair in sorted(self._shortages(), key=lambda each: (each[0].height, each[0].name, each[1])):
                gone = {charge.workload.key for charge, _ in found}
                users = [each for each in left if each.workload.usage.get(pair) and each.workload.key not in gone]
                found += self._clear(journal, node, pair, users)
            return found

    def _clear(
        self, journal: Journal, node: QuotaNode, pair: FlavorResource, users: list[Charge]
    ) -> list[tuple[Charge, Occurrence]]:
        """Book out those whose ClusterQueue borrows, then those below the node, and spare all that need not go."""
        account, removed = self._held[node].accounts[pair], dict[str, Charge]()
        if account.free() >= 0 or not self.idle[pair][node]:
            return []
        blamed = self.holding(node, frozenset(), pair)
        for borrowers in (True, False):
            for charge in users:
                if account.free() >= 0:
                    break
                gives_way = self._held[charge.queue].borrows([pair]) if borrowers else node in charge.queue.path()
                if gives_way and charge.workload.key not in removed:
                    journal.book(self, charge, -1)
                    removed[charge.workload.key] = charge
        reached, needed = min(0, account.free()), []
        for charge in reversed(removed.values()):
            journal.book(self, charge)
            if account.free() < reached:
                journal.book(self, charge, -1)
                needed.append((charge, blamed))
        return needed


def _nearest_first(holder: Holder) -> tuple[int, str, str]:
    return -len(list(holder.node.path())), holder.node.name, str(holder.owner)


def _eviction_order(charge: Charge) -> tuple[bool, bool, int, float, str]:
    """Owners last; then those that are giving way already, the lowest priority, and whoever loses the least work."""
    workload = charge.workload
    return bool(charge.holders), not workload.is_giving_way, workload.priority, -workload.reserved_at, workload.uid
