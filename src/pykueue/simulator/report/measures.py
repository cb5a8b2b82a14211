"""The figures that a report shows, and the outcome of each job as CSV."""

import csv
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple, TextIO

from pykueue.api.spreadsheets import as_text
from pykueue.simulator.outcomes import Figures
from pykueue.simulator.simulation import Result

MINUTE, HOUR, DAY = 60, 3600, 86400
GIB = 2**30
_HEADER = (
    "setup name local_queue cluster_queue state submit start end wait slowdown size evictions lost reason user priority"
)
MAX_ROWS = 20
"""The most users or priorities that a table shows."""


class Measure(NamedTuple):
    title: str
    value: Callable[[Figures], float | None]
    write: Callable[[float], str]
    hint: str = ""
    """Set only for the headline figures."""
    minor: bool = False
    """Left out of a terminal's tables of queues, which would be too wide."""
    full_scale: float = 0.0
    """The least that a full bar stands for."""
    stuck: Callable[[Figures], int] = lambda _: 0
    """How many of the jobs that it is about never started, and so are missing from its value."""

    def text(self, figures: Figures | None) -> str:
        value, stuck = (self.value(figures), self.stuck(figures)) if figures else (None, 0)
        return ("-" if value is None else self.write(value)) + (f" ({stuck:,} stuck)" if stuck else "")

    def widths(self, compared: Sequence[Figures]) -> list[float]:
        """The length of each value's bar, in percent. It is full where more jobs are stuck than elsewhere."""
        values, fewest = [self.value(figures) or 0 for figures in compared], min(map(self.stuck, compared))
        scale = max(self.full_scale, *values) or 1
        return [100 if self.stuck(each) > fewest else 100 * n / scale for each, n in zip(compared, values, strict=True)]


class GroupRow(NamedTuple):
    """The jobs of one queue, user or priority."""

    name: str
    figures: list[Figures | None]
    """One for each result."""

    def change(self, index: int) -> float | None:
        """How many seconds longer the mean wait is in one result than in the first."""
        before, after = (each.mean_wait_seconds if each else None for each in (self.figures[0], self.figures[index]))
        return None if before is None or after is None else after - before

    def more_stuck(self, index: int) -> int:
        """How many more jobs never start in one result than in the first."""
        before, after = self.figures[0], self.figures[index]
        return after.stuck - before.stuck if before and after else 0

    def change_text(self, index: int) -> str:
        if stuck := self.more_stuck(index):  # the means are then of different jobs
            return f"{stuck:+,} stuck"
        if not index or (change := self.change(index)) is None:
            return "-"
        return f"{'+' if change > 0 else '-'}{time_span(abs(change))}" if round(change, 1) else "0 s"


def time_span(seconds: float) -> str:
    for size, unit, start in ((DAY, "d", 2 * DAY), (HOUR, "h", HOUR), (MINUTE, "min", MINUTE)):
        if seconds >= start:
            return f"{number(seconds / size)} {unit}"
    return f"{number(seconds)} s"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}".removesuffix(".0")


def percent(share: float) -> str:
    return f"{number(share * 100)}%"


def amount(resource: str, value: float) -> str:
    return f"{number(value / GIB)} GiB {resource}" if _is_bytes(resource) else f"{number(value)} {resource}"


def resources_of(results: Sequence[Result]) -> list[str]:
    """The resources that were used, the scarcest first."""
    use = {name: share for result in reversed(results) for name, share in result.overall.utilisation.items()}
    return sorted(use, key=lambda name: -use[name])


def measures_of(results: Sequence[Result]) -> list[Measure]:
    """The measures to show, without the counts that are zero throughout."""
    resources = resources_of(results)
    stuck = attrgetter("stuck")
    exceptions = [
        Measure("Stuck", stuck, number, "Jobs that never start. The waits leave them out"),
        Measure("Timed out", lambda figures: figures.timed_out, number, minor=True),
    ]
    return [
        Measure("Jobs", lambda figures: figures.jobs, number),
        *(each for each in exceptions if any(each.value(result.overall) for result in results)),
        Measure(
            "Mean wait", lambda figures: figures.mean_wait_seconds, time_span, "Time in the queue, per job", stuck=stuck
        ),
        Measure("Median wait", lambda figures: figures.median_wait_seconds, time_span, minor=True),
        Measure("p95 wait", lambda figures: figures.p95_wait_seconds, time_span, "19 in 20 wait no longer", minor=True),
        Measure("Longest wait", lambda figures: figures.max_wait_seconds, time_span),
        Measure(
            "Longest big-job wait",
            lambda figures: figures.max_big_job_wait_seconds,
            time_span,
            "Of jobs that take over half of their queue's quota",
            minor=True,
            stuck=lambda figures: figures.stuck_big_jobs,
        ),
        Measure("Slowdown", lambda figures: figures.mean_bounded_slowdown, number, "Mean of (wait + run) / run"),
        *(_use(name, "Mean share of the nominal quota in use" * (name == resources[0])) for name in resources),
        Measure("Evictions", lambda figures: figures.evictions, number, "Times that a running job was preempted"),
        *(_loss(name) for name in resources[:1]),
    ]


def group_tables(results: Sequence[Result]) -> dict[str, list[GroupRow]]:
    """A table for each kind of queue, for users and for priorities, unless it would only repeat other figures."""
    cluster_queues = _rows([result.cluster_queues for result in results])
    local_queues = _rows([result.local_queues for result in results])
    tables = {
        "ClusterQueue": sorted(cluster_queues),
        "LocalQueue": sorted(local_queues) if len(local_queues) > len(cluster_queues) else [],
    }
    for kind, rows in (
        ("user", _rows([result.users for result in results])),
        ("priority", _rows([result.priorities for result in results])),
    ):
        if len(rows) > MAX_ROWS:
            kind, rows = f"{kind} ({MAX_ROWS} of {len(rows):,})", sorted(rows, key=_impact, reverse=True)[:MAX_ROWS]
        tables[kind] = rows
    return {kind: rows for kind, rows in tables.items() if len(rows) > 1}


def _rows(groups: Sequence[Mapping[str, Figures]]) -> list[GroupRow]:
    names = dict.fromkeys(name for group in groups for name in group)
    return [GroupRow(name, [group.get(name) for group in groups]) for name in names]


def _impact(row: GroupRow) -> tuple[tuple[int, float], float]:
    """The most that a group gains or loses, stuck jobs first, and then its longest mean wait."""
    changes = ((abs(row.more_stuck(index)), abs(row.change(index) or 0)) for index in range(len(row.figures)))
    return max(changes), max(each.mean_wait_seconds or 0 for each in row.figures if each)


def notes_of(results: Sequence[Result]) -> list[str]:
    """The notes, each once. A note that holds for only some results starts with their names."""
    concerned: dict[str, list[str]] = {}
    for result in results:
        for note in (*result.trace.notes, *result.notes):
            concerned.setdefault(note, []).append(result.name)
    return [note if len(names) >= len(results) else f"{', '.join(names)}: {note}" for note, names in concerned.items()]


def _use(resource: str, hint: str) -> Measure:
    return Measure(f"Use of {resource}", lambda figures: figures.utilisation.get(resource), percent, hint, not hint, 1)


def _loss(resource: str) -> Measure:
    scale, unit = (GIB, "GiB") if _is_bytes(resource) else (1, resource.rpartition("/")[2])
    return Measure(
        "Lost work",
        lambda figures: figures.lost_work.get(resource, 0) / scale / HOUR,
        lambda hours: f"{number(hours)} {unit}-h",
    )


def _is_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")


def write_outcomes(results: Iterable[Result], file: TextIO) -> None:
    writer = csv.writer(file)
    writer.writerow(_HEADER.split())
    for result in results:
        for outcome in result.outcomes:
            runs = outcome.runs
            names = result.name, outcome.job.name, outcome.local_queue, outcome.cluster_queue, outcome.state
            times: list[float | None] = [None] * 5
            if outcome.state != "Stuck":
                times = [runs[0].start, runs[-1].end, outcome.wait, outcome.slowdown, outcome.size]
            losses = sum(bool(run.eviction) for run in runs), outcome.lost
            numbers = (
                "" if each is None else f"{round(each, 4):.15g}" for each in (outcome.job.submit, *times, *losses)
            )
            texts = map(as_text, (outcome.reason, outcome.job.user))
            writer.writerow([*map(as_text, names), *numbers, *texts, _priority_cell(outcome.job.priority)])


def _priority_cell(priority: int | str | None) -> int | str | None:
    return as_text(priority) if isinstance(priority, str) else priority
