"""Choosing who makes way. A search runs in a trial, so it leaves the accounts as it found them."""

from pykueue.scheduler.preemption import classical, fair
from pykueue.scheduler.preemption.search import Search, Victim, outranked, take_out

__all__ = ["Search", "Victim", "find_victims", "outranked", "take_out"]


def find_victims(search: Search) -> list[Victim]:
    """The Workloads whose eviction makes room for the request, or none if no permitted set does."""
    strategies = search.context.policy.fair_strategies
    return fair.find_victims(search, strategies) if strategies else classical.find_victims(search)
