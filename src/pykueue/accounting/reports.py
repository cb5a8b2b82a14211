"""The answers to questions: hours and their cost by any grouping, and pages of past runs."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from pykueue.accounting.ledger import Group, Ledger, Sums
from pykueue.accounting.periods import Length, periods
from pykueue.accounting.runs import HOUR, Run
from pykueue.accounting.totals import LABEL
from pykueue.api import keys
from pykueue.api.clock import as_datetime
from pykueue.api.meta import ObjectMeta
from pykueue.api.schedule import zone_named
from pykueue.api.usage import MAX_PAGE, HistoryPage, HistoryQuery, UsageQuery, UsageRow

Prices = dict[str, dict[str, float]]
"""The price of an hour of one unit, by flavor and resource."""

GROUPINGS = ("user", "queue", "clusterqueue", "namespace", "flavor", "day", "month")
_SPELLINGS = {"localqueue": "queue", "lq": "queue", "cq": "clusterqueue", "ns": "namespace", "submitter": "user"}
_COLUMNS = {"queue": ("namespace", "local_queue"), "clusterqueue": ("cluster_queue",), "day": (), "month": ()}
_DIGITS = 6


def grouping(word: str) -> str:
    """One of `GROUPINGS`, or `label:KEY`. Any other word is taken for the key of a label."""
    if word[: len(LABEL)] in (LABEL, "label="):
        return LABEL + word[len(LABEL) :]
    plain = word.lower().replace("-", "").replace("_", "")
    plain = _SPELLINGS.get(plain) or _SPELLINGS.get(plain.removesuffix("s"), plain.removesuffix("s"))
    return plain if plain in GROUPINGS else LABEL + word


def price(text: str) -> float:
    """Raises `ValueError`."""
    try:
        if 0 <= (number := float(text)) < math.inf:
            return number
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not a price; write a number of 0 or more, such as 2.5")


def prices_on(flavors: Iterable[ObjectMeta]) -> tuple[Prices, list[str]]:
    """The prices in the annotations of ResourceFlavors, and what is wrong with those that were left out."""
    prices, problems = Prices(), []
    for meta in flavors:
        terms = (term.partition("=") for term in meta.annotations.get(keys.PRICES, "").split(",") if term.strip())
        try:
            prices[meta.name] = {resource.strip(): price(number) for resource, _, number in terms}
        except ValueError:
            fix = "write it like nvidia.com/gpu=2.5,cpu=0.03"
            problems.append(f"ResourceFlavor {meta.name} has no prices, since its {keys.PRICES} is unreadable; {fix}")
    return prices, problems


class Report:
    """One question about usage, and its answer from a ledger. Raises `ValueError` if the question makes no sense."""

    def __init__(self, query: UsageQuery, ledger: Ledger, now: float) -> None:
        self._query, self._ledger, self._now = query, ledger, now
        self._by = by = list(dict.fromkeys(map(grouping, query.by)))
        self._columns = list(dict.fromkeys(column for each in by for column in _COLUMNS.get(each, (each,))))
        length: Length | None = "day" if "day" in by else "month" if "month" in by else None
        since, until = max(query.since, ledger.earliest(now)), math.inf if query.until is None else query.until
        zone = zone_named(query.time_zone)
        self._periods = list(periods(length, since, min(until, now + 1), zone)) if length else []
        self._edges = [since, *(each.start for each in self._periods[1:]), max(since, until)]

    @property
    def months_by_day(self) -> list[str]:
        """The months of which the ledger must be given the days, before `rows`."""
        return self._ledger.months_by_day(self._edges, self._now)

    def rows(self, prices: Prices) -> list[UsageRow]:
        """The rows in order of time and resource, and then the largest first."""
        query, width = self._query, len(self._columns)
        prices = {name: prices.get(name, {}) | query.prices.get(name, {}) for name in {*prices, *query.prices}}
        priced = {resource for each in prices.values() for resource in each}
        sums = Sums([*self._columns, *(["flavor"] if priced else [])], self._edges, query.resource, query.where)
        self._ledger.add_ended_to(sums, self._now)
        for run in self._ledger.running():
            sums.add_run(run, self._now)
        rows = []
        for (index, resource), used in sorted(sums.used.items()):
            lost, costs = sums.lost[index, resource], dict[Group, float]()
            if priced:
                costs = _merged(_costs(used, resource, prices), width)
                used, lost = _merged(used.items(), width), _merged(lost.items(), width)
            fixed = self._period_names(index)
            for group, seconds in sorted(used.items(), key=lambda pair: (-pair[1], pair[0])):
                row = UsageRow(
                    resource=resource,
                    hours=round(seconds / HOUR, _DIGITS),
                    lost_hours=round(lost.get(group, 0.0) / HOUR, _DIGITS),
                    cost=round(costs[group], _DIGITS) if group in costs else None,
                    **fixed,
                    **self._names(group),
                )
                rows += [row] if seconds else []
        self._check_labels(rows)
        return rows

    def _period_names(self, index: int) -> dict[str, Any]:
        name = self._periods[index].name if self._periods else ""
        return {length: name[:size] for length, size in (("month", 7), ("day", 10)) if length in self._by}

    def _names(self, group: Group) -> dict[str, Any]:
        names: dict[str, Any] = {}
        for column, value in zip(self._columns, group, strict=True):
            if column.startswith(LABEL):
                names.setdefault("labels", {})[column.removeprefix(LABEL)] = value
            else:
                names["queue" if column == "local_queue" else column] = value
        return names

    def _check_labels(self, rows: list[UsageRow]) -> None:
        """A bare word that no job has as a label is more likely a slip."""
        for word in self._query.by:
            if grouping(word) == LABEL + word and not any(row.labels and row.labels[word] for row in rows):
                raise ValueError(f"cannot group by {word!r}; use {', '.join(GROUPINGS)} or {LABEL}KEY")


def _costs(used: Mapping[Group, float], resource: str, prices: Prices) -> Iterator[tuple[Group, float]]:
    for group, seconds in used.items():
        if (each := prices.get(group[-1], {}).get(resource)) is not None:
            yield group, each * seconds / HOUR


def _merged(sums: Iterable[tuple[Group, float]], width: int) -> dict[Group, float]:
    merged: dict[Group, float] = defaultdict(float)
    for group, value in sums:
        merged[group[:width]] += value
    return merged


class Reach(NamedTuple):
    """How far back a source of single runs is complete."""

    since: int = 0
    lost_earlier: bool = False
    """Whether there were earlier runs. Otherwise `since` is when recording began."""

    def notes_on(self, page: HistoryPage, query: HistoryQuery, why_lost: str) -> list[str]:
        """What to tell the reader, if the page goes further back."""
        time = f"{as_datetime(self.since):%Y-%m-%d %H:%M} UTC"
        if (page.next[0] if page.next else query.since) >= self.since:
            return []
        if self.lost_earlier:
            return [f"runs that ended before {time} may be missing, though `usage` has their hours; {why_lost}"]
        return [f"runs have been recorded only since {time}"] if query.since else []


def page_size(query: HistoryQuery) -> int:
    return max(1, min(query.limit, MAX_PAGE))


def page_of(runs: Iterable[Run], query: HistoryQuery) -> HistoryPage:
    """The first page of the ended runs that a query selects. Of two entries for one run, the later holds."""
    where, until, size = query.where.items(), math.inf if query.until is None else query.until, page_size(query)
    chosen = {
        (run.end, run.id): run
        for run in {run.id: run for run in runs}.values()
        if run.end is not None and run.end >= query.since and run.start < until
        if all(getattr(run, name) == value for name, value in where)
    }
    order = sorted((key for key in chosen if query.after is None or key < query.after), reverse=True)
    return HistoryPage([chosen[key].summary(0) for key in order[:size]], order[size - 1] if order[size:] else None)
