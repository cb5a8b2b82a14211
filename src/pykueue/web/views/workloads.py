"""Workloads: the search, the detail page, and recent activity."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import Annotated, Literal, get_args

import msgspec

from pykueue.api import state
from pykueue.api.conditions import find
from pykueue.api.meta import Json, Wire
from pykueue.api.multikueue import MultiKueueCluster
from pykueue.api.queues import LocalQueue
from pykueue.api.workload import PodSet, PodSetAssignment
from pykueue.web import wording
from pykueue.web.row_index import Order
from pykueue.web.rows import Row, State, in_plain_words
from pykueue.web.viewer import Visible
from pykueue.web.views import paging

BRIEF_ROWS = 5
_ORDERS: dict[str, tuple[Order, bool]] = {  # the index's order, and whether the greatest comes first
    "newest": ("created", True),
    "changed": ("since", True),
    "longest": ("since", False),
    "priority": ("priority", False),
    "name": ("name", False),
}
_TRENDS: tuple[State, ...] = ("Running", "Waiting", "Succeeded")
_FILTERS = {
    "namespace": attrgetter("summary.namespace"),
    "local_queue": attrgetter("summary.local_queue"),
    "cluster_queue": attrgetter("cluster_queue"),
    "worker": attrgetter("summary.worker_cluster"),
    "user": attrgetter("summary.user"),
}


class Paging(Wire, frozen=True):
    offset: Annotated[int, msgspec.Meta(ge=0)] = 0


class Query(Paging, frozen=True):
    search: Annotated[str, msgspec.Meta(max_length=500)] = ""
    state: State | None = None
    namespace: str = ""
    local_queue: str = ""
    cluster_queue: str = ""
    worker: str = ""
    user: str = ""
    mine: bool = False
    order: Literal["newest", "changed", "longest", "priority", "name"] = "newest"
    page_size: Annotated[int, msgspec.Meta(ge=1, le=500)] = 50


def search(cache: Visible, query: Query, me: str = "") -> Json:
    """One page of the matches. `counts` ignores the state asked for, to show what choosing another would give."""
    order, greatest_first = _ORDERS[query.order]
    every = cache.rows(order)
    rows = _matching(every[::-1] if greatest_first else every, query, me)
    counts = cache.counts() if len(rows) == len(every) else Counter(map(attrgetter("state"), rows))
    if query.state:
        rows = [row for row in rows if row.state == query.state]
    return paging.page(rows, partial(shown, cache), query.offset, query.page_size) | {
        "counts": by_state(counts),
        "namespaces": cache.namespaces(),
        "users": sorted(set(map(_FILTERS["user"], every)) - {""}),
    }


def activity(cache: Visible) -> Json:
    rows, trend = cache.rows("since"), cache.trend()
    return {
        "latest": _brief(cache, reversed(rows)),
        "longestWaiting": _brief(cache, (row for row in rows if row.state == "Waiting")),
        "pods": sum(row.summary.pods for row in rows if row.state == "Running"),
        "trend": {each: [sample[each] for sample in trend] for each in _TRENDS},
    }


def detail(cache: Visible, row: Row) -> Json:
    spec, status = row.workload.spec, row.workload.status
    assignments = {each.name: each for each in status.admission.pod_set_assignments} if status.admission else {}
    return {
        "row": shown(cache, row),
        "version": row.workload.metadata.resource_version,
        "timeLimit": wording.duration(state.time_limit(row.workload)),
        "podSets": [_pod_set(each, assignments.get(each.name, PodSetAssignment())) for each in spec.pod_sets],
        "checks": status.admission_checks,
        "nominated": status.nominated_cluster_names,
        "conditions": [
            msgspec.structs.replace(each, message=in_plain_words(each.message)) for each in status.conditions
        ],
    }


def shown(cache: Visible, row: Row) -> Json:
    worker = cache.find(MultiKueueCluster, row.summary.worker_cluster) if row.summary.worker_cluster else None
    return row.as_json | {
        "hasQueue": cache.find(LocalQueue, state.local_queue_key(row.workload)) is not None,
        "workerLost": bool(worker and row.state in ("Running", "Reserved") and worker_problem(worker)),
    }


def worker_problem(cluster: MultiKueueCluster) -> str:
    active = find(cluster.status.conditions, "Active")
    if active is None:
        return "No controller has tried to reach it yet"
    return "" if active.status == "True" else active.message or active.reason


def by_state(counts: Counter[State]) -> dict[State, int]:
    return {each: counts[each] for each in get_args(State)}


def _matching(rows: list[Row], query: Query, me: str) -> list[Row]:
    for name, read in _FILTERS.items():
        if wanted := getattr(query, name):
            rows = [row for row in rows if read(row) == wanted]
    if query.mine:
        rows = [row for row in rows if me and row.summary.user == me]
    words = set(query.search.casefold().split())
    for word in words:
        rows = [row for row in rows if word in row.text]
    names = {word.rpartition("/")[2] for word in words}
    if exact := [row for row in rows if row.title in names] if words else []:  # sweep-1 goes before sweep-10
        return exact + [row for row in rows if row.title not in names]
    return rows


def _brief(cache: Visible, rows: Iterable[Row]) -> list[Json]:
    return [shown(cache, row) for row in islice(rows, BRIEF_ROWS)]


def _pod_set(pod_set: PodSet, assignment: PodSetAssignment) -> Json:
    return {
        "name": pod_set.name,
        "asked": pod_set.count,
        "count": pod_set.count if assignment.count is None else assignment.count,
        "flavors": sorted(set(assignment.flavors.values())),
    }
