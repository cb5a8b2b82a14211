"""A pod group as one job: a view over its pods, which are admitted together under a Workload of the group's name."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec.structs import replace

from pykueue.api import keys, state
from pykueue.api.meta import Json, OwnerReference, Untyped
from pykueue.api.resources import POD
from pykueue.api.workload import PodSet, Workload
from pykueue.jobs import compose
from pykueue.jobs.fields import JobError
from pykueue.jobs.job import Cause, Edit, Job, Outcome
from pykueue.jobs.pods.pod import TERMINATION_TARGET, Pod, group_name
from pykueue.jobs.templates import Additions

_NEVER = datetime.max.replace(tzinfo=UTC)


def has_parent(workload: Workload) -> bool:
    """Whether a StatefulSet or LeaderWorkerSet made the Workload, and so decides its spec."""
    return keys.JOB_OWNER_GVK in workload.metadata.annotations


def is_open_to(workload: Workload, pod: Pod) -> bool:
    """Whether the pod may join the Workload that has the name of its group."""
    meta = workload.metadata
    for_a_group = meta.annotations.get(keys.IS_GROUP_WORKLOAD) == "true" or bool(pod.prebuilt_workload)
    return for_a_group and meta.controller is None and (bool(pod.prebuilt_workload) or not has_parent(workload))


def name_conflict(name: str) -> JobError:
    problem = f"Workload {name} exists and is not a pod group's; give the group another name"
    return JobError(problem, field=keys.POD_GROUP_NAME, reason="WorkloadNameConflict")


@dataclass(slots=True)
class Membership:
    """The pods of a group, sorted by whether its Workload counts them. A role may have too many or too few."""

    members: list[Pod] = field(default_factory=list)
    """The live pods within their role's count, and the lost ones that have no replacement yet."""
    excess: list[Pod] = field(default_factory=list)
    replaced: list[Pod] = field(default_factory=list)
    unknown_role: list[Pod] = field(default_factory=list)
    """The pods of a role that the Workload lacks."""
    live: dict[str, int] = field(default_factory=dict)
    """The number of live members of each role."""


def is_live(pod: Pod) -> bool:
    has_ended = pod.terminated if pod.serves else pod.phase == "Failed"
    return not has_ended and not (pod.metadata.deleting and not pod.spec.get("nodeName"))


def by_role(pods: Sequence[Pod]) -> dict[str, list[Pod]]:
    roles: dict[str, list[Pod]] = {}
    for pod in pods:
        roles.setdefault(pod.role, []).append(pod)
    return roles


def by_seniority(live: Sequence[Pod]) -> list[Pod]:
    """The pods in the order in which they are kept. A succeeded one leads: its quota cannot go to a replacement."""

    def seniority(pod: Pod) -> tuple[bool, bool, bool, datetime | None, str]:
        return (
            pod.phase != "Succeeded",
            not pod.has_finalizer,
            pod.gated,
            pod.metadata.creation_timestamp,
            pod.metadata.name,
        )

    return sorted(live, key=seniority)


def membership_of(pods: Sequence[Pod], counts: Mapping[str, int]) -> Membership:
    membership = Membership(live=dict.fromkeys(counts, 0))
    for role, of_role in by_role(pods).items():
        if (count := counts.get(role)) is None:
            membership.unknown_role += of_role
            continue
        live, lost = [pod for pod in of_role if is_live(pod)], [pod for pod in of_role if not is_live(pod)]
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


class PodGroup(Job):
    """The pods of a group and their `Membership`, as one job. Its labels are those of one live `representative`."""

    def __init__(self, pods: Sequence[Pod], workload: Workload | None, now: float) -> None:
        self.representative = min(pods, key=lambda pod: (not is_live(pod), pod.metadata.name))
        super().__init__(self.representative.object, self.representative.related)
        self.features = self.representative.features
        self.pods, self.name, self._workload, self._now = pods, group_name(self.metadata), workload, now
        self._succeeded_and_gone = _succeeded_and_gone(pods, workload)
        if workload is None:
            self.membership = self._membership_without_workload()
        else:
            self._counts = {
                each.name: each.count - self._succeeded_and_gone[each.name] for each in workload.spec.pod_sets
            }
            self.membership = membership_of(pods, self._counts)
        self._members = self.membership.members

    def _membership_without_workload(self) -> Membership:
        """The members before there is a Workload, when only their total is limited."""
        staying = by_seniority([pod for pod in self.pods if is_live(pod) and not pod.metadata.deleting])
        leaving = [pod for pod in self.pods if pod.metadata.deleting or not is_live(pod)]
        total = max((pod.total_count for pod in staying), default=0)
        return Membership(members=staying[:total], excess=staying[total:], replaced=leaving)

    @property
    def objects(self) -> Sequence[Untyped]:
        return [pod.object for pod in self.pods]

    @property
    def _size(self) -> int:
        """The number of pods. A parent can shrink its group under pods that still state the old size."""
        if self._workload is not None and has_parent(self._workload):
            return sum(pod_set.count for pod_set in self._workload.spec.pod_sets)
        return self.representative.total_count

    def _is(self, mode: str) -> bool:
        return self.metadata.annotations.get(mode) == "true"

    def pod_sets(self) -> tuple[PodSet, ...]:
        total = self.representative.total_count
        if self._members and self._is(keys.POD_GROUP_FAST_ADMISSION):
            return (self._members[0].pod_set(self._members[0].role, total),)
        if len(self._members) < total:
            raise JobError(f"pod group {self.name} waits until all of its {total} pods exist; create the rest")
        return tuple(pods[0].pod_set(role, len(pods)) for role, pods in sorted(by_role(self._members).items()))

    def require_agreement(self, copied_labels: Collection[str]) -> None:
        facts = {key: {pod.metadata.labels.get(key) for pod in self._members} for key in copied_labels}
        facts[keys.QUEUE_NAME] = {pod.queue_name for pod in self._members}
        facts[keys.POD_GROUP_TOTAL_COUNT] = {str(pod.total_count) for pod in self._members}
        for key, values in facts.items():
            if len(values) > 1:
                raise JobError(f"differs among the pods of group {self.name}; give them all one value", field=key)

    def as_group(self, composed: Workload) -> Workload:
        """`composed`, made for the representative alone, as the group's Workload."""
        meta = composed.metadata
        labels = {key: value for key, value in meta.labels.items() if key != keys.JOB_UID}
        annotations = meta.annotations | {keys.IS_GROUP_WORKLOAD: "true"}
        owners = tuple(self.owners_beside(()))
        meta = replace(meta, name=self.name, labels=labels, annotations=annotations, owner_references=owners)
        return replace(composed, metadata=meta)

    def owners_beside(self, existing: Sequence[OwnerReference]) -> list[OwnerReference]:
        known = {owner.uid for owner in existing}
        owners = [compose.owner_reference(POD, pod.metadata, controller=False) for pod in self._members]
        # Serving pods go before their successors come. Their controller keeps the Workload from being collected.
        makers = (pod.metadata.controller for pod in self._members if pod.serves and not self.prebuilt_workload)
        owners += [OwnerReference(each.api_version, each.kind, each.name, each.uid) for each in makers if each]
        return list({owner.uid: owner for owner in owners if owner.uid not in known}.values())

    def followed_pod_sets(self, workload: Workload) -> tuple[PodSet, ...]:
        """The Workload's pod sets, with the edits that all the gated pods of a role have had."""
        roles, followed = by_role([pod for pod in self._members if is_live(pod)]), []
        for pod_set in workload.spec.pod_sets:
            pods = roles.get(pod_set.name, [])
            if pods and all(pod.gated for pod in pods):
                first = pods[0].pod_set(pod_set.name, pod_set.count)
                edited = compose.placed_differently(pod_set, first, self.features)
                if edited and not any(
                    compose.placed_differently(first, pod.pod_set("", 1), self.features) for pod in pods[1:]
                ):
                    followed.append(compose.placed_like(first, pod_set))
                    continue
            followed.append(pod_set)
        return tuple(followed)

    def has_outgrown(self, workload: Workload) -> bool:
        if has_parent(workload):
            return False
        unrelated = len(self.membership.unknown_role) == len(self.pods)
        return unrelated or workload.spec.maximum_execution_time_seconds != compose.time_limit(self)

    @property
    def abandoned(self) -> bool:
        """Whether its owner has deleted every pod. Pods that were evicted, by us or by Kubernetes, await successors."""
        return (
            all(pod.metadata.deleting for pod in self.pods)
            and not all(pod.is_true(TERMINATION_TARGET) or pod.is_true("DisruptionTarget") for pod in self.pods)
            and any(pod.has_finalizer for pod in self.pods)
            and not self.active
        )

    @property
    def suspended(self) -> bool:
        return any(pod.gated or pod.terminated for pod in self._members) and not self.stopping

    @property
    def stopping(self) -> bool:
        return any(pod.stopping for pod in self.pods)

    @property
    def active_until(self) -> float:
        """The time until which a pod counts as running. On a dead node it stays Running long after its deletion."""
        return max((_overdue_at(pod) for pod in self.pods if pod.phase == "Running"), default=-math.inf)

    @property
    def active(self) -> bool:
        return self._now < self.active_until

    @property
    def terminating(self) -> bool:
        return all(pod.terminating for pod in self.pods if pod.phase == "Running")

    @property
    def pods_ready(self) -> bool:
        for_good = not all(pod.retriable for pod in self._members)
        ready = (pod.pods_ready or _has_completed(pod) or (for_good and pod.terminated) for pod in self._members)
        return len(self._members) + self._succeeded_and_gone.total() >= self._size and all(ready)

    @property
    def outcome(self) -> Outcome | None:
        if self._is(keys.POD_GROUP_SERVING):
            return None
        pods = self._members if self._workload else self.pods
        succeeded = sum(pod.phase == "Succeeded" and not pod.serves for pod in pods)
        total = self.representative.total_count
        given_up = all(pod.terminated for pod in pods) and not all(pod.retriable for pod in pods)
        return Outcome(True, f"Pods succeeded: {succeeded}/{total}.") if succeeded >= total or given_up else None

    def reclaimable_pods(self) -> Mapping[str, int]:
        if self._is(keys.POD_GROUP_SERVING):
            return {}
        return Counter(pod.role for pod in self._members if pod.phase == "Succeeded" and not pod.serves)

    @property
    def lacks_pods(self) -> bool:
        if self._workload is None or self.prebuilt_workload:
            return False  # a prebuilt Workload queues ahead of its pods
        fast = self._is(keys.POD_GROUP_FAST_ADMISSION)
        needed = {role: min(count, 1) if fast else count for role, count in self._counts.items()}
        return any(live < needed[role] for role, live in self.membership.live.items())

    def suspend(self, body: Json) -> None:
        self.representative.suspend(body)

    def start(self, additions: Sequence[Additions]) -> Sequence[Edit]:
        of_role = {each.labels[keys.PODSET]: [each] for each in additions}
        return [edit for pod in self._members if pod.gated for edit in pod.start(of_role[pod.role])]

    def forewarn(self, cause: Cause) -> Sequence[Edit]:
        return [edit for pod in self.pods for edit in pod.forewarn(cause)]

    def stop(self, originals: Sequence[PodSet]) -> Sequence[Edit]:
        return [edit for pod in self.pods for edit in pod.stop(originals)]

    def let_go(self) -> Sequence[Edit]:
        return [edit for pod in self.pods for edit in pod.let_go()]


def _succeeded_and_gone(pods: Sequence[Pod], workload: Workload | None) -> Counter[str]:
    """The number of succeeded pods, by role, that are gone. Their quota was given back, so they get no replacement."""
    if workload is None or not (workload.status.reclaimable_pods and state.is_reserved(workload)):
        return Counter()
    given_back = Counter({each.name: each.count for each in workload.status.reclaimable_pods})
    return given_back - Counter(pod.role for pod in pods if pod.phase == "Succeeded")


def _overdue_at(pod: Pod) -> float:
    deleted, grace = pod.metadata.deletion_timestamp, pod.metadata.deletion_grace_period_seconds
    return math.inf if deleted is None else deleted.timestamp() + (grace or 0)


def _has_completed(pod: Pod) -> bool:
    """Whether the pod is no longer Ready only because it has done its work."""
    return pod.phase == "Succeeded" and not pod.serves and pod.condition("Ready").get("reason") == "PodCompleted"
