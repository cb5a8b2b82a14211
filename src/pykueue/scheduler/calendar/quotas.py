"""The quota in force: what the ClusterQueues declare, with their policies' overrides laid over it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pykueue.api.policies import NodeTotal, QuotaOverride, quota_faults
from pykueue.api.schedule import Schedule, Span
from pykueue.scheduler.quota import FlavorResource, Limits, QuotaNode, amount_of, open_accounts

_ALWAYS = Span(-math.inf, math.inf)


class Override(NamedTuple):
    """An entry of a ClusterQueuePolicy's `quotas` in the scheduler's terms."""

    pair: FlavorResource
    limits: tuple[tuple[str, int], ...]
    """The fields of `Limits` that it sets."""
    dates: Span
    hours: Schedule | None
    follows_nodes: bool

    def span(self, at: float) -> Span | None:
        """The span in which it applies at this time, or else its next."""
        start, end = next(self.hours.spans(max(at, self.dates.start)), self.dates) if self.hours else self.dates
        start, end = max(start, self.dates.start), min(end, self.dates.end)
        return Span(start, end) if end > max(start, at) else None

    @property
    def awaits_nodes(self) -> bool:
        """Whether it is a share of nodes that have not been counted yet."""
        return self.follows_nodes and "nominal" not in dict(self.limits)

    def applies_for_good(self, since: float) -> bool:
        return self.hours is None and self.dates.start <= since and self.dates.end == math.inf


def overrides_of(entries: Iterable[QuotaOverride], nodes: Iterable[NodeTotal]) -> tuple[Override, ...]:
    """The entries that can be read."""
    totals, found = {(each.flavor, each.resource): each.allocatable for each in nodes}, []
    for entry in entries:
        pair, period, percent = FlavorResource(entry.flavor, entry.resource), entry.during, entry.percent_of_nodes
        given = zip(Limits._fields, (entry.nominal_quota, entry.borrowing_limit, entry.lending_limit), strict=True)
        if not any(quota_faults([entry])):  # else the policy's status says what is wrong
            limits = {name: amount_of(pair.resource, value) for name, value in given if value is not None}
            if percent is not None and pair in totals:
                limits["nominal"] = amount_of(pair.resource, totals[pair]) * percent // 100
            dates, hours = (period.dates, period.schedule()) if period else (_ALWAYS, None)
            found.append(Override(pair, tuple(limits.items()), dates, hours, percent is not None))
    return tuple(found)


Applying = tuple[tuple[QuotaNode, Override], ...]
"""The overrides of a tree that apply at some time, in their order."""


class QuotaSchedule:
    """The quotas of one tree at any time."""

    def __init__(self, nodes: Sequence[QuotaNode], overrides: Mapping[QuotaNode, Sequence[Override]]) -> None:
        """`nodes` are linked, and list parents before their children. `overrides` has every ClusterQueue."""
        self.nodes, self.queues = nodes, list(overrides)
        self.overrides: Applying = tuple(
            (node, each) for node, entries in overrides.items() for each in entries if each.pair in node.declared_quotas
        )

    def at(self, time: float) -> tuple[Applying, float]:
        """The overrides that apply at a time, and when that next changes."""
        spans = [(entry, span) for entry in self.overrides if (span := entry[1].span(time))]
        until = min((span.start if span.start > time else span.end for _, span in spans), default=math.inf)
        return tuple(entry for entry, span in spans if span.start <= time), until

    def quotas(self, applying: Applying) -> dict[QuotaNode, dict[FlavorResource, Limits]]:
        quotas = {node: node.declared_quotas.copy() for node in self.nodes}
        for node, override in reversed(applying):
            quotas[node][override.pair] = quotas[node][override.pair]._replace(**dict(override.limits))
        return quotas

    def accounts(self, applying: Applying) -> dict[QuotaNode, QuotaNode]:
        """A copy of each node, with empty accounts under these overrides."""
        return self._copies(self.quotas(applying))

    def highest(self, now: float) -> dict[QuotaNode, QuotaNode]:
        """A copy of each node, with the highest quota and limits that it has at any time from now on."""
        to_come = [entry for entry in self.overrides if entry[1].span(now)]
        quotas = self.quotas(tuple(entry for entry in to_come if entry[1].applies_for_good(now)))
        for node, override in to_come:
            limits = quotas[node][override.pair]
            higher = {name: max(value, getattr(limits, name)) for name, value in override.limits}
            quotas[node][override.pair] = limits._replace(**higher)
        return self._copies(quotas)

    def _copies(self, quotas: Mapping[QuotaNode, dict[FlavorResource, Limits]]) -> dict[QuotaNode, QuotaNode]:
        copies: dict[QuotaNode, QuotaNode] = {}
        for node in self.nodes:
            copy = copies[node] = QuotaNode(node.name)
            copy.quotas = quotas[node]
            if node.parent is not None:
                copy.parent = copies[node.parent]
                copy.parent.children.append(copy)
        open_accounts(list(copies.values()))
        return copies
