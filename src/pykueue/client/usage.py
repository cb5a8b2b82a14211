"""Usage and history: from the API server for whoever may read everybody's, and otherwise from the controller."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta, tzinfo
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from pykueue.accounting.periods import parse_time
from pykueue.accounting.reports import price
from pykueue.api import usage as api
from pykueue.api.meta import Resource
from pykueue.api.schedule import zone_named
from pykueue.api.usage import (
    Filters,
    HistoryPage,
    HistoryQuery,
    RunSummary,
    Selection,
    UsageQuery,
    UsageReport,
    UsageRow,
    When,
)
from pykueue.client.objects import BadArgument
from pykueue.history import reading
from pykueue.kube import ApiError, Client, Forbidden, Invalid, KubeError, NotFound, decoding, requests

T = TypeVar("T")
Warn = Callable[[str], None]


async def usage(
    client: Client,
    namespace: str,
    filters: Filters,
    by: Iterable[str],
    resource: str,
    prices: Mapping[str, Mapping[str, float]],
    warn: Warn,
) -> list[UsageRow]:
    try:
        checked = {flavor: {name: price(str(n)) for name, n in each.items()} for flavor, each in prices.items()}
    except ValueError as error:
        raise BadArgument(str(error)) from None
    zone, selection = filters.get("time_zone", "UTC"), _selection(namespace, filters)
    query = UsageQuery(by=tuple(by), resource=resource, time_zone=zone, prices=checked, **selection)
    answer = await report(client, query)
    for note in answer.notes:
        warn(note)
    return answer.items


async def report(client: Client, query: UsageQuery) -> UsageReport:
    try:
        return await reading.usage(client, query)
    except Forbidden:
        if (answer := await _ask(client, api.USAGE, query, UsageReport)) is None:
            raise _no_way() from None
        return answer
    except Invalid as error:
        raise BadArgument(error.message) from None
    except NotFound:
        raise _not_recorded() from None


async def history(
    client: Client, namespace: str, filters: Filters, name: str, outcome: str, limit: int | None, warn: Warn
) -> list[RunSummary]:
    query = HistoryQuery(name=name, outcome=outcome, **_selection(namespace, filters))
    runs: list[RunSummary] = []
    notes: dict[str, None] = {}
    while limit is None or len(runs) < limit:
        page = await _page(client, query if limit is None else replace(query, limit=limit - len(runs)))
        runs += page.items
        notes |= dict.fromkeys(page.notes)
        if page.next is None:
            break
        query = replace(query, after=page.next)
    for note in notes:
        warn(note)
    return runs


async def _page(client: Client, query: HistoryQuery) -> HistoryPage:
    refusal = _no_way()
    try:
        if page := await _ask(client, api.RUNS, query, HistoryPage):
            return page
    except Forbidden as error:  # which is also the answer where the API is absent
        refusal = error
    try:
        return await reading.recent_runs(client, query)
    except Forbidden:
        raise refusal from None
    except NotFound:
        raise _not_recorded() from None


async def _ask(client: Client, resource: Resource, query: Selection, answer: type[T]) -> T | None:
    """The controller's answer, or None if its aggregated API is absent or down."""
    request = requests.collection(resource, query.namespace, query=msgspec.json.encode(query).decode())
    try:
        return decoding.decode(await client.read(request, repeatable=False), answer)
    except Forbidden:
        scope = f"namespace {query.namespace}" if query.namespace else "all namespaces"
        role = "kueue-batch-user-role there" if query.namespace else "kueue-batch-admin-role"
        raise Forbidden(403, "Forbidden", f"you may not see the usage of {scope}; that takes the role {role}") from None
    except ApiError as error:
        if error.status in (404, 503):
            return None
        raise BadArgument(error.message) if error.status == 400 else error from None


def _no_way() -> KubeError:
    problem = f"the API {api.USAGE.group} is not available, and doing without it takes the right to list UsageRecords"
    return KubeError(f"{problem}; ask an administrator to run `pykueue doctor`")


def _not_recorded() -> KubeError:
    return KubeError("this cluster records no usage, since it lacks the CRD of UsageRecord; run `pykueue install`")


def _selection(namespace: str, filters: Filters) -> dict[str, Any]:
    if unknown := filters.keys() - Filters.__optional_keys__:
        raise TypeError(f"there is no argument {min(unknown)!r}")
    try:
        zone, now = zone_named(filters.get("time_zone", "UTC")), time.time()
        since, until = _time(filters.get("since"), now, zone), _time(filters.get("until"), now, zone)
    except ValueError as error:
        raise BadArgument(str(error)) from None
    if since is not None and until is not None and until <= since:
        raise BadArgument("until is not after since; a day or month stands for its start, so name the next one")
    return {
        "since": since or 0,
        "until": until,
        "namespace": "" if filters.get("all_namespaces") else namespace,
        "local_queue": filters.get("queue", ""),
        "cluster_queue": filters.get("cluster_queue", ""),
        "user": filters.get("user", ""),
    }


def _time(when: When | None, now: float, zone: tzinfo) -> float | None:
    if isinstance(when, timedelta):
        return now - when.total_seconds()
    return None if when is None else parse_time(when if isinstance(when, str) else when.isoformat(), now, zone)
