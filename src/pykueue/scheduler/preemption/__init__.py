"""Choosing who makes way. A search changes the accounts as it goes and leaves them as it found them."""

from __future__ import annotations

from pykueue.scheduler.preemption import classical, fair
from pykueue.scheduler.preemption.search import Search, Victim, evicted

__all__ = ["Search", "Victim", "evicted", "find_victims"]


def find_victims(search: Search) -> list[Victim]:
    """The Workloads whose eviction makes room for the request, or none if no permitted set does."""
    strategies = search.context.policy.fair_strategies
    return fair.find_victims(search, strategies) if strategies else classical.find_victims(search)
