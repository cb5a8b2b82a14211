"""What a shape needs of each resource, whichever flavors it gets."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache

from pykueue.scheduler.records import Shape


def needs_of(shape: Shape) -> Mapping[str, int]:
    return _total(shape, (each.count for each in shape.pod_sets))


@lru_cache(maxsize=4096)
def least_needs(shape: Shape) -> Mapping[str, int]:
    """With the fewest pods that it can start with."""
    counts = (each.count if each.min_count is None else min(each.count, each.min_count) for each in shape.pod_sets)
    return _total(shape, counts)


def _total(shape: Shape, counts: Iterable[int]) -> dict[str, int]:
    total: dict[str, int] = {}
    for pod_set, count in zip(shape.pod_sets, counts, strict=True):
        for resource, amount in (*pod_set.pod.requests, ("pods", 1)):
            total[resource] = total.get(resource, 0) + amount * count
    return total
