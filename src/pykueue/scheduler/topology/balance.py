"""Balanced placement: spreading a pod set evenly over the fewest domains, rather than filling each in turn."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate

Family = Sequence[int]
"""The children of one domain of the preferred level."""


def choose(candidates: Sequence[Sequence[Family]], room: Sequence[int], wanted: int) -> list[int]:
    """The children that get the pods, or none if no candidate holds them all.

    A candidate is a domain one level above the preferred one, given as its families. The best is the one whose
    smallest share is largest, and then the one that needs the fewest families.
    """
    options = []
    for families in candidates:
        if taken := _largest([room[child] for family in families for child in family], wanted):
            least = min(wanted // len(taken), taken[-1])
            large = [[child for child in family if room[child] >= least] for family in families]
            totals = [sum(room[child] for child in family) for family in large]
            options.append((-least, len(_largest(totals, wanted)), large, totals))
    if not options:
        return []
    *_, large, totals = min(options, key=lambda option: option[:2])
    by_evenness = sorted(range(len(large)), key=lambda index: -_entropy([room[child] for child in large[index]]))
    chosen = tightest_subset({index: totals[index] for index in by_evenness}, wanted)
    return tightest_subset({child: room[child] for index in sorted(chosen) for child in large[index]}, wanted)


def spread(room: Mapping[int, int], wanted: int) -> dict[int, int]:
    """Each domain's share: as much as all can take alike, and the rest to the first that have room."""
    least = min(wanted // len(room), *room.values())
    rest, shares = wanted - least * len(room), {}
    for domain, most in room.items():
        shares[domain] = min(most, least + rest)
        rest -= shares[domain] - least
    return shares


def tightest_subset(room: Mapping[int, int], wanted: int) -> list[int]:
    """The fewest domains that hold `wanted`, with the least room in all, largest first. Earlier ones win ties.

    The largest domains give the count. What they have to spare is less than the last of them has, so the search only
    trades that spare room away, and its cost does not grow with the job.
    """
    order = sorted(room, key=room.__getitem__, reverse=True)
    taken = _largest(list(room.values()), wanted)
    pivot, spare = taken[-1], sum(taken) - wanted
    larger = [domain for domain in order if room[domain] > pivot]
    equal = [domain for domain in order if room[domain] == pivot]
    smaller = [domain for domain in order if room[domain] < pivot]
    # Domains of the pivot's size make up the count, after larger ones are dropped and smaller ones added.
    trades: dict[tuple[int, int], tuple[int, ...]] = {(0, len(taken) - len(larger)): ()}
    offered: Counter[int] = Counter()
    for domain in (*reversed(larger), *smaller):
        saving, step = abs(room[domain] - pivot), 1 if room[domain] > pivot else -1
        offered[room[domain]] += saving
        if offered[room[domain]] <= spare:
            for (saved, equals), traded in list(trades.items()):
                if saved + saving <= spare:
                    trades.setdefault((saved + saving, equals + step), (*traded, domain))
    best = max((key for key in trades if 0 <= key[1] <= len(equal)), key=lambda key: key[0])
    chosen = {*larger, *equal[: best[1]]}.symmetric_difference(trades[best])
    return [domain for domain in order if domain in chosen]


def _largest(room: Sequence[int], wanted: int) -> list[int]:
    """The fewest amounts that add up to `wanted`, largest first, or none if all of them do not."""
    ordered = sorted(room, reverse=True)
    return ordered[: next((count for count, total in enumerate(accumulate(ordered), 1) if total >= wanted), 0)]


def _entropy(amounts: Sequence[int]) -> float:
    total = sum(amounts)
    return -math.fsum(amount / total * math.log(amount / total) for amount in amounts)
