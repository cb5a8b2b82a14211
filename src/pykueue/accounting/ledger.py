"""Adding up the records and the totals, by any columns and stretches of time."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pykueue.accounting.periods import Period, period_named
from pykueue.accounting.records import in_order, runs_in, still_running
from pykueue.accounting.runs import Run
from pykueue.accounting.totals import COLUMNS, LABEL, has_days, is_cut_at, table_of
from pykueue.api import keys
from pykueue.api.usage import UsageRecord, UsageTotal

Group = tuple[str, ...]
"""A value for each of the columns that were asked for."""


class Charge(NamedTuple):
    """All that a Budget can tell hours apart by. `local_queue` is a name, without its namespace."""

    namespace: str
    local_queue: str
    cluster_queue: str
    user: str
    flavor: str
    resource: str


class Sums:
    """Unit-seconds between each two neighbours of `edges`, by resource and group. It owns the sums."""

    def __init__(
        self, columns: Sequence[str], edges: Sequence[float], resource: str = "", where: Mapping[str, str] | None = None
    ) -> None:
        """A column is one of `totals.COLUMNS`, or `label:KEY`. Only what matches `resource` and `where` counts."""
        self.edges, self._columns, self._resource, self._where = edges, columns, resource, where or {}
        self.used: dict[tuple[int, str], dict[Group, float]] = defaultdict(lambda: defaultdict(float))
        """By the index of the edge at which the stretch begins, and the resource."""
        self.lost: dict[tuple[int, str], dict[Group, float]] = defaultdict(lambda: defaultdict(float))

    def add_run(self, run: Run, now: float, since: float = 0, until: float = math.inf) -> None:
        if self._where and any(getattr(run, column) != value for column, value in self._where.items()):
            return
        for start, end, held in run.stretches(now):
            for index, seconds in self._overlaps(max(start, since), min(end, until)):
                for flavor, amounts in held.items():
                    group = tuple(flavor if each == "flavor" else _value(run, each) for each in self._columns)
                    for resource, amount in amounts.items():
                        if self._resource in ("", resource):
                            self.used[index, resource][group] += amount * seconds
                            if run.is_lost:
                                self.lost[index, resource][group] += amount * seconds

    def add_total(self, total: UsageTotal) -> None:
        """A part that an edge runs through is shared out in proportion to time."""
        table = table_of(total)
        groups: list[Group | None] = list(zip(*map(table.column, self._columns), strict=True))
        groups = groups or [()] * len(table.column("user"))
        for column, wanted in self._where.items():
            groups = [it if value == wanted else None for it, value in zip(groups, table.column(column), strict=True)]
        for part in table.parts:
            for index, overlap in self._overlaps(part.start, part.end):
                share = overlap / (part.end - part.start)
                for sums, columns in ((self.used, part.used), (self.lost, part.lost)):
                    for resource in columns.keys() & {self._resource} if self._resource else columns:
                        by_group = sums[index, resource]
                        for account, seconds in zip(part.accounts, columns[resource], strict=True):
                            if seconds and (group := groups[account]) is not None:
                                by_group[group] += seconds * share

    def _overlaps(self, start: float, end: float) -> Iterator[tuple[int, float]]:
        edges = self.edges
        for index in range(max(0, bisect_right(edges, start) - 1), len(edges) - 1):
            if (seconds := min(end, edges[index + 1]) - max(start, edges[index])) <= 0:
                return
            yield index, seconds


def _value(run: Run, column: str) -> str:
    return run.labels.get(column.removeprefix(LABEL), "") if column.startswith(LABEL) else getattr(run, column)


def by_charge(sums: Sums) -> list[dict[Charge, float]]:
    """For each stretch of sums that have `totals.COLUMNS`, the unit-seconds by charge."""
    found: list[dict[Charge, float]] = [{} for _ in sums.edges[1:]]
    for (index, resource), groups in sums.used.items():
        found[index] |= {Charge._make((*group, resource)): seconds for group, seconds in groups.items()}
    return found


def charges_of(runs: Iterable[Run], since: float, now: float) -> dict[Charge, float]:
    sums = Sums(COLUMNS, (since, math.inf))
    for run in runs:
        sums.add_run(run, now)
    return by_charge(sums)[0]


class Ledger:
    """The records and totals as they were read, the records first. Days' totals are needed as `months_by_day` says."""

    def __init__(self, records: Iterable[UsageRecord], totals: Iterable[UsageTotal] = ()) -> None:
        self._entries = [(each.spec.number, runs_in(each)) for each in in_order(records)]
        self._months: dict[Period, UsageTotal] = {}
        self._days: dict[str, dict[Period, UsageTotal]] = defaultdict(dict)
        self.add(totals)

    def add(self, totals: Iterable[UsageTotal]) -> None:
        for total in totals:
            if keys.PERIOD in total.metadata.labels:
                period = period_named(total.metadata.name)
                (self._months if period.is_month else self._days[period.month])[period] = total

    def running(self) -> list[Run]:
        return list(still_running(run for _, runs in self._entries for run in runs).values())

    def ended(self) -> list[Run]:
        """The runs that are still in the records, in the order in which they were recorded."""
        return [run for _, runs in self._entries for run in runs if run.end is not None]

    def earliest(self, now: float) -> float:
        """A time before which nothing was used."""
        starts = (run.start for _, runs in self._entries for run in runs)
        return min([now, *starts, *(month.start for month in self._months)])

    def months_by_day(self, edges: Sequence[float], now: float) -> list[str]:
        """The months whose own totals are too coarse for these edges."""
        coarse = (month for month in self._months if not all(is_cut_at(month, edge) for edge in edges if edge < now))
        return [month.name for month in coarse if has_days(month, now)]

    def add_ended_to(self, sums: Sums, now: float) -> None:
        by_day, chosen = self.months_by_day(sums.edges, now), dict[Period, UsageTotal]()
        for month, total in self._months.items():
            chosen |= self._days[month.name] if month.name in by_day else {month: total}
        chosen = {period: total for period, total in sorted(chosen.items()) if _touches(period, sums.edges)}
        for total in chosen.values():
            sums.add_total(total)
        for number, runs in self._entries:
            # A record that is being retired is in some totals already, and counts for the time between those.
            counted = [period for period, total in chosen.items() if total.spec.through >= number]
            starts, ends = (0, *(each.end for each in counted)), (*(each.start for each in counted), math.inf)
            for since, until in zip(starts, ends, strict=True):
                for run in runs if since < until else ():
                    if run.end is not None and run.end > sums.edges[0]:
                        sums.add_run(run, now, since, until)


def _touches(period: Period, edges: Sequence[float]) -> bool:
    return period.start < edges[-1] and period.end > edges[0]
