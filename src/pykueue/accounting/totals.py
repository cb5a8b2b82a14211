"""What a UsageTotal holds, and adding runs to one.

A total is a table with a row for each account and *part* of its period, so that it can also answer for a day in
another time zone. A day is cut as finely as `ROWS_PER_DAY` allows. A month is cut into hours near its ends, and so has
the midnight of any zone. Both are also cut wherever a Budget's period starts.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pykueue.accounting.periods import DAY, Period, period_named, periods
from pykueue.accounting.records import Damaged, runs_in
from pykueue.accounting.runs import HOUR, Run, pack, unpack
from pykueue.api import keys
from pykueue.api.meta import ObjectMeta, Wire
from pykueue.api.usage import UsageRecord, UsageTotal, UsageTotalSpec

DAYS_KEPT = 400
"""The totals of a month's days stay for this long after its end. Those of months stay for good."""
ROWS_PER_DAY = 2500
MAX_LABEL_KEYS = 32
MAX_LABEL_VALUES = 250
MAX_BYTES = 600_000
"""Of one total. Past it, labels and then the smallest accounts are merged into `OTHER`."""
OTHER = "(other)"
LABEL = "label:"
"""Before a label's key, in the name of a column."""
MONTHS = "months"
"""The value of the label `keys.PERIOD` on the total of a month. That of a day has its month there."""
_STEPS = (900, HOUR, 6 * HOUR, DAY)
_FURTHEST_ZONE = 14 * HOUR

_LabelIn = tuple[str, str]
"""A namespace, and the key of a label."""


class Account(NamedTuple):
    """Whose the hours in one row are."""

    namespace: str
    local_queue: str
    cluster_queue: str
    user: str
    flavor: str
    labels: tuple[tuple[str, str], ...] = ()

    @staticmethod
    def of(run: Run, flavor: str) -> Account:
        labels = tuple(sorted(run.labels.items()))
        return Account(run.namespace, run.local_queue, run.cluster_queue, run.user, flavor, labels)

    def with_labels(self, kept: Collection[str], merged: Collection[_LabelIn]) -> Account:
        labels = ((key, OTHER if (self.namespace, key) in merged else value) for key, value in self.labels)
        return self._replace(labels=tuple(pair for pair in labels if pair[0] in kept))


COLUMNS = Account._fields[:-1]


class Part(Wire, frozen=True):
    """The rows of one stretch of time. Each list of unit-seconds, by resource, runs parallel to `accounts`."""

    start: float
    end: float
    accounts: list[int]
    used: dict[str, list[float]]
    lost: dict[str, list[float]] = {}


class Table(Wire, frozen=True):
    """The content of a UsageTotal. It is kept by column, which packs small and groups fast."""

    columns: dict[str, list[str]] = {}
    """The accounts, which parts name by position."""
    parts: list[Part] = []
    step: int = _STEPS[0]
    merged_labels: frozenset[_LabelIn] = frozenset()

    def column(self, name: str) -> Sequence[str]:
        return self.columns.get(name) or [""] * len(self.columns.get("user", ()))

    def accounts(self) -> list[Account]:
        labels = sorted(name for name in self.columns if name.startswith(LABEL))
        fixed, names = len(COLUMNS), [name.removeprefix(LABEL) for name in labels]
        return [
            Account._make((*row[:fixed], tuple(pair for pair in zip(names, row[fixed:], strict=True) if pair[1])))
            for row in zip(*map(self.column, (*COLUMNS, *labels)), strict=True)
        ]


def table_of(total: UsageTotal) -> Table:
    try:
        return unpack(total.spec.data, Table)
    except ValueError as problem:
        raise Damaged("UsageTotal", total.metadata.name, problem) from None


def has_days(month: Period, now: float) -> bool:
    return month.end > now - DAYS_KEPT * DAY


def is_cut_at(month: Period, time: float) -> bool:
    """Whether the total of a month has no part that begins before the time and ends after it."""
    near_an_end = min(time - month.start, month.end - time) <= _FURTHEST_ZONE
    return not month.start < time < month.end or (near_an_end and time % HOUR == 0)


def expired(totals: Iterable[UsageTotal], now: float) -> list[UsageTotal]:
    """The totals of days that nobody reads any more, even by a clock that is behind."""
    months = ((each, each.metadata.labels.get(keys.PERIOD, MONTHS)) for each in totals)
    return [each for each, month in months if month != MONTHS and not has_days(period_named(month), now - DAY)]


def with_records(
    find: Callable[[str], UsageTotal | None], records: Sequence[UsageRecord], cuts: Collection[float], now: float
) -> Iterator[UsageTotal]:
    """Each total that lacks some of the ended runs in these records, with them added. `find` gives a total by name."""
    touched: dict[Period, list[tuple[int, Run]]] = defaultdict(list)
    for record in records:
        for run in runs_in(record):
            for month in periods("month", run.start, run.end or 0):
                days = periods("day", max(run.start, month.start), min(run.end or 0, month.end))
                for period in (month, *(days if has_days(month, now) else ())):
                    touched[period].append((record.spec.number, run))
    for period, entries in sorted(touched.items()):
        before = find(period.name)
        if runs := [run for number, run in entries if before is None or number > before.spec.through]:
            sums = _Sums(period, table_of(before) if before else Table(), cuts)
            meta = ObjectMeta(period.name, labels={keys.PERIOD: MONTHS if period.is_month else period.month})
            yield UsageTotal(meta, UsageTotalSpec(records[-1].spec.number, sums.packed_with(runs)))


@dataclass(slots=True)
class _OpenPart:
    """A `Part` while it is added to. A row has unit-seconds by resource, and by whether they were lost."""

    start: float
    end: float
    rows: dict[Account, dict[tuple[str, bool], float]] = field(default_factory=lambda: defaultdict(_row))


def _row() -> dict[tuple[str, bool], float]:
    return defaultdict(float)


class _Sums:
    """One total while runs are added to it. It owns the parts, and keeps them within the limits."""

    def __init__(self, period: Period, table: Table, cuts: Collection[float]) -> None:
        self._period, self._step, self._merged_labels = period, table.step, table.merged_labels
        self._cuts = {each for each in cuts if period.start < each < period.end}
        self._bounds = self._find_bounds()
        self._parts: dict[tuple[int, int], _OpenPart] = {}
        accounts = table.accounts()
        for part in table.parts:
            rows = self._part(part.start, part.end).rows
            for lost, columns in ((False, part.used), (True, part.lost)):
                for resource, column in columns.items():
                    for index, seconds in zip(part.accounts, column, strict=True):
                        if seconds:
                            rows[accounts[index]][resource, lost] += seconds

    def packed_with(self, runs: Iterable[Run]) -> str:
        for run in runs:
            self._add(run)
        self._limit_labels(label for label, count in self._label_values().items() if count > MAX_LABEL_VALUES)
        while not self._period.is_month and self._step < DAY and self._count_rows() > ROWS_PER_DAY:
            self._step = _STEPS[_STEPS.index(self._step) + 1]
            self._bounds = self._find_bounds()
            self._regroup({})
        while len(data := pack(self._table())) > MAX_BYTES and self._shed():
            pass
        return data

    def _find_bounds(self) -> list[float]:
        period = self._period
        grid = range(period.start, period.end + 1, HOUR if period.is_month else self._step)
        return sorted({each for each in grid if not period.is_month or is_cut_at(period, each)} | self._cuts)

    def _part(self, start: float, end: float) -> _OpenPart:
        """The part for a stretch of time. One that a later cut runs through stays apart from those on either side."""
        key = bisect_right(self._bounds, start), bisect_left(self._bounds, end)
        if (part := self._parts.get(key)) is None:
            part = self._parts[key] = _OpenPart(start, end)
        part.start, part.end = min(part.start, start), max(part.end, end)
        return part

    def _add(self, run: Run) -> None:
        bounds = self._bounds
        for start, end, held in run.stretches(0):
            start, end = max(start, bounds[0]), min(end, bounds[-1])
            accounts = [(Account.of(run, flavor), amounts) for flavor, amounts in held.items()]
            while start < end:
                until = min(end, bounds[bisect_right(bounds, start)])
                rows = self._part(start, until).rows
                for account, amounts in accounts:
                    row = rows[account]
                    for resource, amount in amounts.items():
                        row[resource, False] += amount * (until - start)
                        if run.is_lost:
                            row[resource, True] += amount * (until - start)
                start = until

    def _regroup(self, renamed: Mapping[Account, Account]) -> None:
        parts, self._parts = self._parts, {}
        for part in parts.values():
            rows = self._part(part.start, part.end).rows
            for account, row in part.rows.items():
                for cell, seconds in row.items():
                    rows[renamed.get(account, account)][cell] += seconds

    def _count_rows(self) -> int:
        return sum(len(part.rows) for part in self._parts.values())

    def _accounts(self) -> set[Account]:
        return {account for part in self._parts.values() for account in part.rows}

    def _label_values(self) -> Counter[_LabelIn]:
        """The number of values of each label. Each namespace counts alone, so that none costs another its labels."""
        found = {(account.namespace, *pair) for account in self._accounts() for pair in account.labels}
        return Counter((namespace, key) for namespace, key, value in sorted(found) if value != OTHER)

    def _limit_labels(self, to_merge: Iterable[_LabelIn]) -> None:
        """Keep only the keys that most namespaces use, and merge the values of these labels from now on."""
        accounts = self._accounts()
        in_use = {(account.namespace, key) for account in accounts for key, _ in account.labels}
        uses = Counter(key for account in accounts for key, _ in account.labels)
        namespaces = Counter(key for _, key in in_use)
        kept = set(sorted(uses, key=lambda key: (-namespaces[key], -uses[key], key))[:MAX_LABEL_KEYS])
        merged = self._merged_labels = frozenset(it for it in (*self._merged_labels, *to_merge) if it[1] in kept)
        if len(kept) < len(uses) or not merged.isdisjoint(self._label_values()):
            self._regroup({account: account.with_labels(kept, merged) for account in accounts})

    def _shed(self) -> bool:
        """Give up the labels with most values, or else the names of the smallest accounts. False if none is left."""
        if values := self._label_values():
            self._limit_labels(label for label, _ in values.most_common(len(values) // 4 + 1))
            return True
        sizes: dict[Account, float] = defaultdict(float)
        for part in self._parts.values():
            for account, row in part.rows.items():
                sizes[account] += sum(row.values())
        for names in ({"user": OTHER}, {"namespace": OTHER, "local_queue": OTHER}):
            renamed = {each: each._replace(labels=(), **names) for each in sorted(sizes, key=sizes.__getitem__)}
            if changed := [pair for pair in renamed.items() if pair[0] != pair[1]]:
                self._regroup(dict(changed[: max(100, len(changed) // 4)]))
                return True
        return False

    def _table(self) -> Table:
        positions = {account: index for index, account in enumerate(sorted(self._accounts()))}
        columns = {name: [account[index] for account in positions] for index, name in enumerate(COLUMNS)}
        labels = [dict(account.labels) for account in positions]
        for key in sorted({key for each in labels for key in each}):
            columns[LABEL + key] = [each.get(key, "") for each in labels]
        parts = []
        for _, part in sorted(self._parts.items()):
            rows = dict(sorted((positions[account], row) for account, row in part.rows.items()))
            used: dict[str, list[float]] = {}
            lost: dict[str, list[float]] = {}
            for cell in sorted({cell for row in rows.values() for cell in row}):
                (lost if cell[1] else used)[cell[0]] = [round(row.get(cell, 0), 3) for row in rows.values()]
            parts.append(Part(part.start, part.end, list(rows), used, lost))
        return Table(columns, parts, self._step, self._merged_labels)  # type: ignore[arg-type]
