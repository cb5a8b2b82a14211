"""The timeline: Reservations, the jobs that run and when they must end, and when those that wait should start."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Literal

from pykueue.api.meta import Json
from pykueue.api.quantity import format_clamped
from pykueue.api.reservations import Reservation
from pykueue.client.calendar import Occurrence, occurrences
from pykueue.client.job_list import MOST_ESTIMATES, is_in_line
from pykueue.web.downloads import Cell, Table
from pykueue.web.rows import Row
from pykueue.web.viewer import Start, Visible
from pykueue.web.views import paging
from pykueue.web.views.workloads import Paging, shown

PAGE_SIZE = 25
_SPANS = {"8h": timedelta(hours=8), "2d": timedelta(days=2), "14d": timedelta(days=14)}
_PAST = 0.25
"""The part of the window that lies before now."""
_NO_END = datetime.max.replace(tzinfo=UTC)


class Query(Paging, frozen=True):
    span: Literal["8h", "2d", "14d"] = "2d"
    cluster_queue: str = ""


async def timeline(cache: Visible, query: Query) -> Json:
    """Running jobs come a page at a time, those that end first at the top."""
    lanes: dict[str, list[Occurrence]] = defaultdict(list)
    for each in _occurrences(cache, query):
        lanes[each.reservation].append(each)
    waiting = _waiting(cache, query)
    return {
        "reservations": None if cache.forbids(Reservation) else [_lane(each) for each in lanes.values()],
        "running": paging.page(
            _running(cache, query),
            lambda row: shown(cache, row) | {"start": row.summary.admitted_at, "end": row.ends_by},
            query.offset,
            PAGE_SIZE,
        ),
        "expected": [
            shown(cache, row) | {"start": start.at, "end": _end(row, start), "asOf": start.as_of}
            for row, start in await _expected(cache, waiting)
        ],
        "waiting": len(waiting),
        "clusterQueues": sorted({row.cluster_queue for row in cache.rows()} - {""}),
    }


async def timeline_table(cache: Visible, query: Query) -> Table:
    """Every running job, where the picture has a page of them."""

    def of_job(kind: str, row: Row, start: datetime | None, end: datetime | None) -> tuple[Cell, ...]:
        needs = " ".join(f"{name}={format_clamped(name, amount)}" for name, amount in sorted(row.requests.items()))
        return kind, row.title, row.summary.namespace, row.summary.user, row.cluster_queue, start, end, needs

    def rows(expected: list[tuple[Row, Start]]) -> Iterator[tuple[Cell, ...]]:
        for each in _occurrences(cache, query):
            needs = " ".join(f"{name}={amount}" for name, amount in sorted(each.resources.items())) or "everything"
            whose = each.local_queue.partition("/")[0], " ".join(each.users), each.cluster_queue or each.cohort
            yield "reservation", each.reservation, *whose, each.start, each.end, needs
        yield from (of_job("running", row, row.summary.admitted_at, row.ends_by) for row in _running(cache, query))
        yield from (of_job("expected", row, start.at, _end(row, start)) for row, start in expected)

    titles = "kind name namespace user quota_from start end resources"
    return Table(titles, rows(await _expected(cache, _waiting(cache, query))))


def _occurrences(cache: Visible, query: Query) -> list[Occurrence]:
    """With a ClusterQueue, its own and those of any cohort."""
    start = datetime.now(UTC) - _PAST * (span := _SPANS[query.span])
    wanted = (query.cluster_queue, "")
    found = (each for each in cache.known(Reservation) if not wanted[0] or each.spec.from_.cluster_queue in wanted)
    return occurrences(found, start, start + span)


def _lane(times: list[Occurrence]) -> Json:
    first = times[0]
    return {
        "key": first.reservation,
        "from": first.cluster_queue or first.cohort,
        "resources": first.resources,
        "owners": [*filter(None, [first.local_queue]), *first.users[:3]],
        "problem": first.problem,
        "times": [{"start": each.start, "end": each.end} for each in times],
    }


def _running(cache: Visible, query: Query) -> list[Row]:
    rows = [row for row in cache.rows() if row.state == "Running" and query.cluster_queue in ("", row.cluster_queue)]
    return sorted(rows, key=lambda row: row.ends_by or _NO_END)


def _waiting(cache: Visible, query: Query) -> list[Row]:
    rows = cache.rows("priority")
    return [row for row in rows if row.state == "Waiting" and query.cluster_queue in ("", row.cluster_queue)]


async def _expected(cache: Visible, waiting: list[Row]) -> list[tuple[Row, Start]]:
    """Of the first that wait in line, those for which the scheduler foresees a start."""
    first = list(islice((row for row in waiting if row.listed and is_in_line(row.listed)), MOST_ESTIMATES))
    starts = await cache.expected_starts(first)
    found = [(row, start) for row in first if (start := starts.get(row.key)) and start.at]
    return sorted(found, key=lambda pair: pair[1].at or _NO_END)


def _end(row: Row, start: Start) -> datetime | None:
    left = row.listed.seconds_left if row.listed else None
    return start.at + timedelta(seconds=left) if start.at and left else None
