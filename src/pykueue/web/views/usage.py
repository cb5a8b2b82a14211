"""Usage over time, and Budgets burning down. The hours are those of `pykueue usage`."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Literal, NamedTuple

from pykueue.accounting.periods import DAY, Length, period_at, periods
from pykueue.api import conditions
from pykueue.api.budgets import HOUR, Budget, BudgetSpec
from pykueue.api.clock import as_datetime
from pykueue.api.meta import Json, Wire
from pykueue.api.queues import ClusterQueue, Cohort
from pykueue.api.schedule import zone_named
from pykueue.api.usage import UsageRow
from pykueue.queueing.budget_status import last_reading
from pykueue.web.answers import UsageQuestion
from pykueue.web.downloads import Cell, Table
from pykueue.web.errors import Unavailable
from pykueue.web.viewer import Hours, Visible
from pykueue.web.views import paging
from pykueue.web.views.queues import Queues

MOST_GROUPS = 7
"""With a colour of their own. The others are added up."""
BUDGETS_PER_PAGE = 12
DAYS_WITHOUT_PERIOD = 90
"""Drawn of a Budget that never renews."""
_SPANS: dict[str, tuple[Length, int]] = {
    "7d": ("day", 7),
    "30d": ("day", 30),
    "90d": ("day", 90),
    "12mo": ("month", 12),
}
_FIELDS = {"namespace": "namespace", "clusterqueue": "cluster_queue", "user": "user"}
_BY_SCOPE = {"User": "user", "LocalQueue": "queue", "ClusterQueue": "clusterqueue", "Cohort": "clusterqueue"}


class Query(Wire, frozen=True):
    by: Literal["namespace", "clusterqueue", "user"] = "namespace"
    span: Literal["7d", "30d", "90d", "12mo"] = "30d"
    resource: str = ""


async def over_time(cache: Visible, query: Query) -> Json:
    """One resource's hours in each day or month, for the largest groups and for the rest together."""
    names, hours = await _read(cache, query)
    resources = sorted({row.resource for row in hours.rows}, key=lambda name: ("/" not in name, name))
    resource = query.resource if query.resource in resources else next(iter(resources), "")
    rows, field = [row for row in hours.rows if row.resource == resource], _FIELDS[query.by]
    totals: dict[str, float] = defaultdict(float)
    for row in rows:
        totals[getattr(row, field)] += row.hours
    largest = sorted(totals, key=lambda group: (-totals[group], group))
    kept = largest if len(largest) <= MOST_GROUPS + 1 else largest[:MOST_GROUPS]
    series = {group: dict.fromkeys(names, 0.0) for group in (*kept, *[None][: len(largest) - len(kept)])}
    for row in rows:
        by_period = series.get(getattr(row, field)) or series[None]
        if (name := row.day or row.month) in by_period:  # the controller's clock may be ahead
            by_period[name] += row.hours
    return {
        "periods": names,
        "resources": resources,
        "resource": resource,
        "series": [{"name": group, "hours": list(each.values())} for group, each in series.items()],
        "others": len(largest) - len(kept),
        "lost": sum(row.lost_hours for row in rows),
        "complete": hours.complete,
        "asOf": hours.as_of,
        "problem": hours.problem,
    }


async def usage_table(cache: Visible, query: Query) -> Table:
    """Every group and resource."""
    _, hours = await _read(cache, query)
    sums: dict[tuple[str, str, str], list[float]] = defaultdict(lambda: [0.0, 0.0])
    for row in hours.rows:
        cell = sums[row.day or row.month or "", getattr(row, _FIELDS[query.by]), row.resource]
        cell[:] = cell[0] + row.hours, cell[1] + row.lost_hours
    titles = f"{_SPANS[query.span][0]} {_FIELDS[query.by]} resource hours lost_hours"
    return Table(titles, [(*key, *each) for key, each in sorted(sums.items())])


async def _read(cache: Visible, query: Query) -> tuple[list[str], Hours]:
    (length, count), now = _SPANS[query.span], time.time()
    shown = [period_at(length, now)]
    while len(shown) < count:
        shown.insert(0, period_at(length, shown[0].start - 1))
    return [each.name for each in shown], await cache.usage(UsageQuestion(shown[0].start, by=(length, query.by)))


class _Point(NamedTuple):
    time: datetime
    left: float


async def budgets(cache: Visible, offset: int) -> Json:
    """One page of the Budgets, those with the least share left first."""
    page = paging.page(_by_urgency(cache), lambda budget: {"budget": budget}, offset, BUDGETS_PER_PAGE)
    shown = [each["budget"] for each in page["rows"]]
    curves = await _curves(cache, shown)
    return page | {"rows": [_as_json(each) | {"curve": curves.get(each.metadata.name)} for each in shown]}


async def budgets_table(cache: Visible) -> Table:
    """What was left of each Budget at the start of each day, and at the time of its status."""
    every = _by_urgency(cache)
    curves = await _curves(cache, every)

    def rows() -> Iterator[tuple[Cell, ...]]:
        for budget in every:
            name, spec = budget.metadata.name, budget.spec
            for point in curves.get(name) or _present(budget):
                yield name, str(spec.scope), spec.resource, spec.seconds / HOUR, *point

    return Table("budget scope resource hours time hours_left", rows())


def _by_urgency(cache: Visible) -> list[Budget]:
    def share_left(budget: Budget) -> float:
        return next((point.left * HOUR / (budget.spec.seconds or 1) for point in _present(budget)), math.inf)

    return sorted(cache.all(Budget), key=share_left)


def _present(budget: Budget) -> list[_Point]:
    """What the status says is left, if it says so."""
    reading = last_reading(budget)
    return [_Point(as_datetime(reading[1]), max(0.0, budget.spec.seconds - reading[0]) / HOUR)] if reading else []


def _as_json(budget: Budget) -> Json:
    spec, status, active = budget.spec, budget.status, conditions.find(budget.status.conditions, "Active")
    runs_out = None
    with suppress(ValueError):
        runs_out = datetime.fromisoformat(f"{status.runs_out_on}T12:00").replace(tzinfo=zone_named(spec.time_zone))
    return {
        "key": budget.metadata.name,
        "scope": str(spec.scope),
        "resource": spec.resource,
        "hours": spec.seconds / HOUR,
        "whenSpent": spec.when_spent,
        "left": next((point.left for point in _present(budget)), None),
        "promised": status.promised,
        "runsOutOn": status.runs_out_on,
        "runsOutAt": runs_out,
        "renewsAt": status.renews_at,
        "updatedAt": status.updated_at,
        "problem": spec.fault or (active.message if active and active.status != "True" else ""),
    }


async def _curves(cache: Visible, shown: Iterable[Budget]) -> dict[str, list[_Point]]:
    """For the Budgets of whose scope the viewer may see all the usage."""
    now, alike = time.time(), defaultdict[UsageQuestion, list[Budget]](list)
    for budget in shown:
        if _present(budget) and not (spec := budget.spec).fault:
            since = spec.period_at(now).start or period_at("day", now - DAYS_WITHOUT_PERIOD * DAY).start
            by, zone = ("day", "flavor", _BY_SCOPE[spec.scope.key[0]]), spec.time_zone or "UTC"
            alike[UsageQuestion(since, by=by, resource=spec.resource, time_zone=zone)].append(budget)
    curves, loading = {}, None
    for query, members in alike.items():
        try:
            hours = await cache.usage(query)
        except Unavailable as error:
            loading = error if error.reason == "Loading" else loading
            continue
        by_name = defaultdict[str, list[UsageRow]](list)
        for row in hours.rows:
            by_name[f"{row.namespace}/{row.queue}" if row.queue else row.user or row.cluster_queue or ""].append(row)
        for budget in members:
            if names := _names_in_scope(cache, budget.spec, hours):
                rows = (row for name in names for row in by_name[name])
                curves[budget.metadata.name] = _curve(budget, rows, query.since)
    if loading:
        raise loading
    return curves


def _names_in_scope(cache: Visible, spec: BudgetSpec, hours: Hours) -> list[str]:
    (kind, name), local = spec.scope.key, spec.scope.local_queue
    if not (hours.complete or (local and local.namespace in hours.namespaces)):
        return []
    if kind != "Cohort":
        return [name]
    if cache.forbids(ClusterQueue) or cache.forbids(Cohort):
        return []
    below = (each for node in Queues(cache).of_kind("Cohort") if node.name == name for each in node.walk())
    return [each.name for each in below if each.kind == "ClusterQueue"]


def _curve(budget: Budget, rows: Iterable[UsageRow], since: float) -> list[_Point]:
    """What was left at the start of each day, and then what the status says."""
    spec, weights, by_day = budget.spec, budget.spec.weights, defaultdict[str, float](float)
    for row in rows:
        by_day[row.day or ""] += row.hours * weights.get(row.flavor or "", 1)
    [present], points, left = _present(budget), [], spec.seconds / HOUR
    if spec.period == "Never":  # it began before the curve does
        spent, _ = last_reading(budget) or (0, 0)
        left -= max(0.0, spent / HOUR - sum(by_day.values()))
    for day in periods("day", since, present.time.timestamp(), zone_named(spec.time_zone)):
        points.append(_Point(as_datetime(day.start), max(present.left, left)))
        left -= by_day[day.name]
    return [*points, present]
