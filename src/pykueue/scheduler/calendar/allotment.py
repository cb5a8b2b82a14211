"""How the Reservations that are in force at one time share out the quota."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Hashable, Iterable

from pykueue.scheduler.calendar.quotas import Applying, QuotaSchedule
from pykueue.scheduler.calendar.rules import Hold, Holder, Occurrence, Precedence
from pykueue.scheduler.quota import FlavorResource, QuotaNode, Usage


class Allotment:
    """The quota that each occurrence of one time gets, on accounts of its own.

    The result is as if they took their quota in order of precedence, whatever the order in which they were added. So a
    timetable that is made later agrees with one made earlier. A change allots anew only those that it can affect.
    """

    def __init__(self, quotas: QuotaSchedule) -> None:
        self._quotas = quotas
        self.overrides: Applying = ()
        self._accounts: dict[Applying, dict[QuotaNode, QuotaNode]] = {self.overrides: quotas.accounts(())}
        self.holds: list[Hold] = []
        """Of the occurrences that get anything, in order of precedence."""
        self.by_holder: dict[Holder, Usage] = {}
        """The sums of `holds`. A sum is replaced, never changed."""
        self.short: dict[str, Occurrence] = {}
        """By name, the occurrences that get less than they ask for."""
        self._unsettled: list[Occurrence] = []
        """The occurrences that would take more, or another flavor, if quota came free. In order of precedence."""
        self._closed: dict[tuple[QuotaNode, FlavorResource], Holder] = {}
        self._demands: Counter[Hashable] = Counter()

    def __bool__(self) -> bool:
        return bool(self._demands)

    def add(self, new: Occurrence) -> None:
        self._demands[_demand(new)] += 1
        hold, displaced = self._hold_for(new), None
        while self.holds and self.holds[-1].precedence > new.precedence and not self._disturbs_nobody(hold):
            displaced = self._take_back(-1)
            hold = self._hold_for(new)
        self._give(hold)
        if displaced:
            self._allot_from(displaced.precedence)

    def remove(self, ended: Iterable[Occurrence]) -> None:
        freed = []
        for each in ended:
            self._demands -= {_demand(each): 1}
            position = bisect_left(self.holds, each.precedence, key=_precedence)
            if position < len(self.holds) and self.holds[position].occurrence is each:
                freed.append(self._take_back(position).precedence)
            self._mark(each, settled=True, short=False)
        if freed and (first := bisect_left(self._unsettled, min(freed), key=_precedence)) < len(self._unsettled):
            since = self._unsettled[first].precedence
            while self.holds and self.holds[-1].precedence >= since:
                self._take_back(-1)
            self._allot_from(since)

    def apply(self, overrides: Applying) -> None:
        """Go by other quotas from now on."""
        if overrides != self.overrides:
            while self.holds:
                self._take_back(-1)
            self.overrides = overrides
            if overrides not in self._accounts:
                self._accounts[overrides] = self._quotas.accounts(overrides)
            if self._unsettled:
                self._allot_from(self._unsettled[0].precedence)

    def _allot_from(self, since: Precedence) -> None:
        """Give quota to the occurrences from this precedence on, none of which has any."""
        exhausted = set()
        for each in self._unsettled[bisect_left(self._unsettled, since, key=_precedence) :]:
            if (demand := _demand(each)) not in exhausted:
                self._give(hold := self._hold_for(each))
                if hold.is_short and not hold.amounts:
                    exhausted.add(demand)
                    if len(exhausted) == len(self._demands):
                        return

    def _hold_for(self, occurrence: Occurrence) -> Hold:
        """What an occurrence would get beside `holds`."""
        node, wanted = occurrence.holder.node, occurrence.rule.amounts.copy()
        amounts, closes, is_short, is_settled = {}, [], False, bool(wanted)
        for pair in occurrence.pairs:
            account = self._accounts[self.overrides][node].accounts[pair]
            is_closed = bool(self._closed) and any((each, pair) in self._closed for each in node.path())
            room = 0 if is_closed else max(0, min(account.free(), account.quota - account.used))
            amounts[pair] = min(room, wanted.get(pair.resource, room))
            if wanted:
                wanted[pair.resource] -= amounts[pair]
                is_settled = is_settled and not wanted[pair.resource]
            else:
                is_short = is_short or is_closed or room < account.quota
                closes += [] if is_closed else [pair]
        amounts = {pair: amount for pair, amount in amounts.items() if amount or pair in closes}
        return Hold(occurrence, amounts, tuple(closes), is_short or any(wanted.values()), is_settled)

    def _disturbs_nobody(self, hold: Hold) -> bool:
        """Whether a hold could go ahead of any of `holds` and change none. A cohort's may not make it borrow."""
        path = self._accounts[self.overrides][hold.occurrence.holder.node].path()
        accounts = ((node.accounts[pair], amount) for node in path for pair, amount in hold.amounts.items())
        return hold.is_settled and all(account.used + amount <= account.quota for account, amount in accounts)

    def _give(self, hold: Hold) -> None:
        self._mark(hold.occurrence, settled=hold.is_settled, short=hold.is_short)
        if hold.amounts:
            insort(self.holds, hold, key=_precedence)
            self._closed |= {(hold.occurrence.holder.node, pair): hold.occurrence.holder for pair in hold.closes}
            self._book(hold, 1)

    def _take_back(self, position: int) -> Occurrence:
        hold = self.holds.pop(position)
        self._mark(hold.occurrence, settled=False, short=True)
        for pair in hold.closes:
            del self._closed[hold.occurrence.holder.node, pair]
        self._book(hold, -1)
        return hold.occurrence

    def _book(self, hold: Hold, sign: int) -> None:
        holder = hold.occurrence.holder
        self._accounts[self.overrides][holder.node].book(hold.amounts, sign)
        total = self.by_holder.pop(holder, {}).copy()
        for pair, amount in hold.amounts.items():
            total[pair] = total.get(pair, 0) + sign * amount
            if not total[pair] and self._closed.get((holder.node, pair)) != holder:
                del total[pair]
        if total:
            self.by_holder[holder] = total

    def _mark(self, occurrence: Occurrence, *, settled: bool, short: bool) -> None:
        position = bisect_left(self._unsettled, occurrence.precedence, key=_precedence)
        is_listed = position < len(self._unsettled) and self._unsettled[position] is occurrence
        self._unsettled[position : position + is_listed] = [] if settled else [occurrence]
        if short:
            self.short[occurrence.rule.name] = occurrence
        else:
            self.short.pop(occurrence.rule.name, None)


def _precedence(each: Occurrence | Hold) -> Precedence:
    return each.precedence


def _demand(occurrence: Occurrence) -> Hashable:
    """What an occurrence draws on. Once one gets nothing, neither does a later one with the same."""
    wanted = frozenset([(resource, amount > 0) for resource, amount in occurrence.rule.amounts.items()])
    return occurrence.holder.node, occurrence.pairs, wanted
