"""Answers from the UsageRecords and UsageTotals, for whoever may list them: an administrator, or the controller."""

from __future__ import annotations

import asyncio
import time
from typing import TypeVar

from pykueue.accounting import Ledger
from pykueue.accounting.records import created_at, in_order
from pykueue.accounting.reports import Reach, Report, page_of, prices_on
from pykueue.accounting.totals import MONTHS
from pykueue.api import keys
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.meta import Object
from pykueue.api.usage import HistoryPage, HistoryQuery, UsageQuery, UsageRecord, UsageReport, UsageTotal
from pykueue.kube import Client, Forbidden, Invalid, decoding, requests

T = TypeVar("T", bound=Object)


async def usage(client: Client, query: UsageQuery) -> UsageReport:
    """Raises `Invalid` for a question that makes no sense, and any other `KubeError`."""
    records = await _list(client, UsageRecord)  # first, so that whatever leaves them is in the totals that follow
    months = await _list(client, UsageTotal, f"{keys.PERIOD}={MONTHS}")
    try:
        prices, notes = prices_on(each.metadata for each in await _list(client, ResourceFlavor))
    except Forbidden:
        prices, notes = {}, ["the prices on ResourceFlavors are left out, since you may not list those"]
    try:
        ledger = await asyncio.to_thread(Ledger, records, months)
        report = Report(query, ledger, time.time())
        if needed := report.months_by_day:
            ledger.add(await _list(client, UsageTotal, f"{keys.PERIOD} in ({','.join(needed)})"))
        return UsageReport(await asyncio.to_thread(report.rows, prices), notes)
    except ValueError as error:
        raise Invalid(400, "BadRequest", str(error)) from None


async def recent_runs(client: Client, query: HistoryQuery) -> HistoryPage:
    """The runs that the records still have, for when no controller can be asked."""
    records = await _list(client, UsageRecord)
    try:
        page = page_of(Ledger(records).ended(), query)
    except ValueError as error:
        raise Invalid(400, "BadRequest", str(error)) from None
    for first in in_order(records)[:1]:
        reach = Reach(created_at(first), lost_earlier=first.spec.number > 1)
        page.notes.extend(
            reach.notes_on(page, query, "the controller's API cannot be reached, so try `pykueue doctor`")
        )
    return page


async def _list(client: Client, kind: type[T], selector: str = "") -> list[T]:
    request = requests.collection(kind.resource, labelSelector=selector)
    return [decoding.decode(item, kind) async for page in client.pages(request) for item in page.items or ()]
