"""Which of a pod set's domains each of its gated pods goes to."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from pykueue.api.domains import Domains, Path
from pykueue.api.topology import TopologyRequest
from pykueue.api.workload import PodSet


class Member(NamedTuple):
    """A pod that has not ended."""

    name: str
    labels: Mapping[str, str]
    selects: Path | None
    """The domain that it was sent to. None while it is gated."""


def group_offset(pod_sets: Sequence[PodSet], pod_set: PodSet) -> int:
    """The workers of a group are numbered on from its leader."""
    group = _group(pod_set)
    members = sorted((each for each in pod_sets if _group(each) == group), key=lambda each: each.count)
    return members[0].count if group and len(members) == 2 and members[1].name == pod_set.name else 0


def destinations(
    pods: Sequence[Member], domains: Domains, request: TopologyRequest, count: int, offset: int
) -> dict[str, Path]:
    """By the pod's name. Ranks decide if every pod has a sound one. Pods for which no place is left are not listed."""
    ranks = [_rank(pod.labels, request, count, offset) for pod in pods]
    by_rank = _by_rank(pods, ranks, domains, count)
    return _by_vacancy(pods, ranks, domains) if by_rank is None else by_rank


def _by_rank(pods: Sequence[Member], ranks: list[int], domains: Domains, count: int) -> dict[str, Path] | None:
    ends = list(accumulate(pods for _, pods in domains))
    places = min(count, ends[-1] if ends else 0)
    if len(set(ranks)) < len(ranks) or not all(0 <= rank < places for rank in ranks):
        return None
    found = {}
    for pod, rank in zip(pods, ranks, strict=True):
        path = domains[bisect_right(ends, rank)][0]
        if pod.selects is None:
            found[pod.name] = path
        elif pod.selects != path:
            return None
    return found


def _by_vacancy(pods: Sequence[Member], ranks: list[int], domains: Domains) -> dict[str, Path]:
    taken = Counter(pod.selects for pod in pods)
    vacant = (path for path, count in domains for _ in range(count - taken[path]))
    gated = sorted((rank, pod.name) for pod, rank in zip(pods, ranks, strict=True) if pod.selects is None)
    return {name: path for (_, name), path in zip(gated, vacant, strict=False)}


def _rank(labels: Mapping[str, str], request: TopologyRequest, count: int, offset: int) -> int:
    """Negative if the labels give none."""
    index = _number(labels.get(request.pod_index_label, ""))
    if index is None:
        return -1
    if not request.sub_group_index_label:
        return index - offset
    sub_group, sub_groups = _number(labels.get(request.sub_group_index_label, "")), request.sub_group_count or 0
    if sub_group is None or sub_group >= sub_groups or index >= count // sub_groups:
        return -1
    return sub_group * (count // sub_groups) + index - offset


def _number(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() else None


def _group(pod_set: PodSet) -> str:
    return pod_set.topology_request.pod_set_group_name if pod_set.topology_request else ""
