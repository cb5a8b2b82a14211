"""Which pods of a group count. Pods come and go at their owner's will, and a role may have too many or too few."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from pykueue.jobs.pods.pod import Pod

_NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(slots=True)
class Membership:
    members: list[Pod] = field(default_factory=list)
    """The live pods that have a place, and the lost ones whose place is still open."""
    excess: list[Pod] = field(default_factory=list)
    replaced: list[Pod] = field(default_factory=list)
    unknown_role: list[Pod] = field(default_factory=list)
    """Of a role that the Workload lacks."""
    live: dict[str, int] = field(default_factory=dict)
    """How many members of each role."""


def is_live(pod: Pod) -> bool:
    return pod.phase != "Failed" and not (pod.metadata.deleting and not pod.spec.get("nodeName"))


def by_role(pods: Sequence[Pod]) -> dict[str, list[Pod]]:
    roles: dict[str, list[Pod]] = {}
    for pod in pods:
        roles.setdefault(pod.role, []).append(pod)
    return roles


def by_seniority(live: Sequence[Pod]) -> list[Pod]:
    """Those to keep come first. The place of one that has succeeded has no quota left for another."""

    def seniority(pod: Pod) -> tuple[bool, bool, bool, datetime | None, str]:
        return (
            pod.phase != "Succeeded",
            not pod.has_finalizer,
            pod.gated,
            pod.metadata.creation_timestamp,
            pod.metadata.name,
        )

    return sorted(live, key=seniority)


def membership_of(pods: Sequence[Pod], places: Mapping[str, int]) -> Membership:
    membership = Membership(live=dict.fromkeys(places, 0))
    for role, holders in by_role(pods).items():
        if (count := places.get(role)) is None:
            membership.unknown_role += holders
            continue
        live, lost = [pod for pod in holders if is_live(pod)], [pod for pod in holders if not is_live(pod)]
        vacant = max(count - len(live), 0)
        if len(live) > count:
            live = by_seniority(live)
        if len(lost) > vacant:
            lost.sort(key=lambda pod: (pod.metadata.creation_timestamp, pod.metadata.name))
            lost.sort(key=lambda pod: (pod.has_finalizer, _lost_at(pod)), reverse=True)
        membership.members += live[:count] + lost[:vacant]
        membership.excess += live[count:]
        membership.replaced += lost[vacant:]
        membership.live[role] = count - vacant
    return membership


def _lost_at(pod: Pod) -> datetime:
    unready = pod.condition("ContainersReady")
    failed = unready.get("lastTransitionTime") if unready.get("status") == "False" and pod.terminated else None
    return min(pod.metadata.deletion_timestamp or _NEVER, datetime.fromisoformat(failed) if failed else _NEVER)
