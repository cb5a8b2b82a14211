"""One attempt to place one Workload: flavors, then nodes and victims, then a smaller size."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pykueue.scheduler.decisions import VictimsProtected
from pykueue.scheduler.flavors import Assignment, Scan
from pykueue.scheduler.placing import find_nodes


def attempt(scan: Scan) -> Assignment:
    pod_sets = scan.workload.shape.pod_sets
    full = _at_size(scan, [pod_set.count for pod_set in pod_sets])
    if full.fits or full.victims:
        return full
    for index, pod_set in enumerate(pod_sets):
        if pod_set.min_count is not None and pod_set.min_count < pod_set.spec_count:
            if smaller := _largest_that_works(scan, index, pod_set.min_count):
                return smaller
            break
    if scan.protected_until < math.inf:
        full.obstacles.append(VictimsProtected(scan.protected_until))
    return full


def _at_size(scan: Scan, counts: Sequence[int]) -> Assignment:
    assignment = scan.assign(counts)
    if assignment.failure is not None:
        return assignment
    if scan.involves_topology:
        find_nodes(scan, assignment)
    elif assignment.contested:
        assignment.victims = scan.search(assignment.usage, assignment.contested)
    return assignment


def _largest_that_works(scan: Scan, index: int, min_count: int) -> Assignment | None:
    """Bisect on how many pods to leave out. Success is not monotonic, so the exact probes are part of the contract."""
    counts = [pod_set.spec_count for pod_set in scan.workload.shape.pod_sets]
    full_count = counts[index]
    found = None
    low, high = 0, full_count - min_count + 1
    while low < high:
        middle = (low + high) // 2
        counts[index] = full_count - middle
        probe = _at_size(scan, counts)
        if probe.fits or probe.victims:
            found, high = probe, middle
        else:
            low = middle + 1
    return found
