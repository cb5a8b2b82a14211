"""The report as one HTML page with its charts. It needs no script and no other file."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

import jinja2

from pykueue.simulator.outcomes import Outcome, by_resource
from pykueue.simulator.report import measures
from pykueue.simulator.report.measures import DAY, HOUR, MINUTE, number, percent, resources_of, time_span
from pykueue.simulator.simulation import Result

_STEPS = 120
_MAX_RESOURCES = 5
_SIZES = {"up to 3%": 1 / 32, "3 to 12%": 1 / 8, "12 to 25%": 1 / 4, "25 to 50%": 1 / 2, "over 50%": math.inf}
_ROUND_WAITS = (10, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, 2 * DAY, 10 * DAY, 100 * DAY)


def html_report(first: Result, *others: Result) -> str:
    """The report as HTML text, with several results side by side."""
    results = first, *others
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(number=measures.number, time_span=measures.time_span)
    return templates.get_template("page.html").render(
        results=results,
        quota=[measures.amount(name, first.quota.get(name, 0)) for name in measures.resources_of(results)],
        measures=measures.measures_of(results),
        tables=measures.group_tables(results),
        notes=measures.notes_of(results),
        charts=charts_of(results),
    )


class Tick(NamedTuple):
    at: float
    label: str


class Bar(NamedTuple):
    height: float
    label: str


class Axis(NamedTuple):
    top: float
    ticks: list[Tick]


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    caption: str
    x: Sequence[Tick]
    y: Sequence[Tick]
    lines: Sequence[str] = field(default=())
    """For each result, the points of an SVG polyline."""
    groups: Sequence[Sequence[Bar]] = field(default=())
    """For each tick of x, a bar for each result."""


def charts_of(results: Sequence[Result]) -> list[Chart]:
    start, end = min(result.start for result in results), max(result.end for result in results)
    if end <= start:
        return []
    waiting = [_over_time(_stays(result.outcomes, end), start, end) for result in results]
    charts = [
        _by_size(results, "Mean wait by size of job", fmean),
        _by_size(results, "Longest wait by size of job", max),
        _distribution(results),
        _timeline("Jobs waiting", "How many are in the queues", waiting, end - start, _number_axis),
    ]
    for resource in resources_of(results)[:_MAX_RESOURCES]:
        use = [_over_time(_holdings(result, resource), start, end) for result in results]
        charts.append(_timeline(f"Use of {resource}", "Share of the nominal quota", use, end - start, _share_axis))
    return charts


def _by_size(results: Sequence[Result], title: str, sum_up: Callable[[list[float]], float]) -> Chart:
    bounds = list(_SIZES.values())
    waits: list[list[list[float]]] = [[[] for _ in results] for _ in bounds]
    for index, result in enumerate(results):
        for outcome in _ended(result):
            waits[bisect_left(bounds, outcome.size)][index].append(outcome.wait)
    sizes = {name: group for name, group in zip(_SIZES, waits, strict=True) if any(group)}
    values = [[sum_up(each or [0]) for each in group] for group in sizes.values()]
    axis = _time_axis(max(map(max, values), default=0))
    x = [Tick(100 * (index + 0.5) / len(sizes), name) for index, name in enumerate(sizes)]
    groups = [[Bar(100 * value / axis.top, time_span(value)) for value in group] for group in values]
    return Chart(title, "Size is a job's share of its queue's quota", x, axis.ticks, groups=groups)


def _distribution(results: Sequence[Result]) -> Chart:
    waits = [sorted(outcome.wait for outcome in _ended(result)) for result in results]
    span = math.log(max(MINUTE, *(each[-1] + 1 for each in waits if each), 0))
    bounds = [math.exp(span * step / _STEPS) for step in range(_STEPS + 1)]
    lines = [_line([bisect_right(each, bound) / max(len(each), 1) for bound in bounds], 1) for each in waits]
    x = [Tick(100 * math.log(wait) / span, time_span(wait)) for wait in (1, *_ROUND_WAITS) if math.log(wait) <= span]
    caption = "Share of the jobs that wait no longer than this. Higher is better"
    return Chart("How long jobs wait", caption, x, _share_axis(1).ticks, lines=lines)


def _timeline(
    title: str, caption: str, series: list[list[float]], seconds: float, axis_for: Callable[[float], Axis]
) -> Chart:
    top, ticks = _time_axis(seconds)
    x = [Tick(at, label) for tick, label in ticks if (at := tick * top / seconds) <= 100]
    y = axis_for(max(map(max, series)))
    caption = f"{caption}, averaged over {time_span(seconds / _STEPS)}"
    return Chart(title, caption, x, y.ticks, lines=[_line(values, y.top) for values in series])


def _ended(result: Result) -> Iterable[Outcome]:
    return (outcome for outcome in result.outcomes if outcome.state != "Stuck")


def _stays(outcomes: Sequence[Outcome], end: float) -> Iterable[tuple[float, float, float]]:
    for outcome in outcomes:
        since = outcome.job.submit
        for run in outcome.runs:
            yield since, run.start, 1
            since = run.end
        if outcome.state == "Stuck":
            yield min(since, end), end, 1


def _holdings(result: Result, resource: str) -> Iterable[tuple[float, float, float]]:
    if quota := result.quota.get(resource):
        for run in (run for outcome in result.outcomes for run in outcome.runs):
            yield run.start, run.end, by_resource(run.usage.items()).get(resource, 0) / quota


def _over_time(spans: Iterable[tuple[float, float, float]], start: float, end: float) -> list[float]:
    """The mean, in each step, of the sum of (from, until, amount)."""
    changes = [0.0] * (_STEPS + 2)
    for since, until, amount in spans:
        for moment, change in ((since, amount), (until, -amount)):
            step, passed = divmod((moment - start) / (end - start) * _STEPS, 1)
            changes[int(step)] += change * (1 - passed)
            changes[int(step) + 1] += change * passed
    return list(accumulate(changes[:_STEPS]))


def _line(values: Sequence[float], top: float) -> str:
    last = len(values) - 1
    return " ".join(f"{100 * index / last:.2f},{100 - 100 * value / top:.2f}" for index, value in enumerate(values))


def _share_axis(largest: float) -> Axis:
    return Axis(1, [Tick(25 * quarter, percent(quarter / 4)) for quarter in range(5)])


def _time_axis(largest: float) -> Axis:
    size, unit = next(
        each for each in ((DAY, "d"), (HOUR, "h"), (MINUTE, "min"), (1, "s")) if max(largest, 3) >= 3 * each[0]
    )
    top, ticks = _number_axis(largest / size)
    return Axis(top * size, [Tick(at, f"{label} {unit}" if at else label) for at, label in ticks])


def _number_axis(largest: float) -> Axis:
    """An axis from 0 to a round number, in at most 6 whole steps."""
    step = next(step for power in range(20) for digit in (1, 2, 5) if 6 * (step := digit * 10**power) >= largest)
    count = max(1, math.ceil(largest / step))
    return Axis(step * count, [Tick(100 * index / count, number(step * index)) for index in range(count + 1)])
