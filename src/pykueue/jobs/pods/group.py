"""A pod group as one job: a view over its pods, which are admitted together under a Workload of the group's name."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from pykueue.api import keys, state
from pykueue.api.meta import Json, OwnerReference, Untyped
from pykueue.api.resources import POD
from pykueue.api.workload import PodSet, Workload
from pykueue.jobs import compose
from pykueue.jobs.job import Cause, Edit, Job, JobError, Outcome
from pykueue.jobs.pods.membership import Membership, by_role, by_seniority, is_live, membership_of
from pykueue.jobs.pods.pod import TERMINATION_TARGET, Pod, group_name
from pykueue.jobs.templates import Additions


def has_parent(workload: Workload) -> bool:
    """Whether a StatefulSet or LeaderWorkerSet made it, and so decides its spec."""
    return keys.JOB_OWNER_GVK in workload.metadata.annotations


def is_open_to(workload: Workload, pod: Pod) -> bool:
    meta = workload.metadata
    for_a_group = meta.annotations.get(keys.IS_GROUP_WORKLOAD) == "true" or bool(pod.prebuilt_workload)
    return for_a_group and meta.controller is None and (bool(pod.prebuilt_workload) or not has_parent(workload))


def name_conflict(name: str) -> JobError:
    problem = f"Workload {name} exists and is not a pod group's; give the group another name"
    return JobError(problem, field=keys.POD_GROUP_NAME, reason="WorkloadNameConflict")


class PodGroup(Job):
    """One live pod speaks for the group wherever a job's own labels are read."""

    def __init__(self, pods: Sequence[Pod], workload: Workload | None, now: float) -> None:
        self.representative = min(pods, key=lambda pod: (not is_live(pod), pod.metadata.name))
        super().__init__(self.representative.object, self.representative.related)
        self.pods, self.name, self._workload, self._now = pods, group_name(self.metadata), workload, now
        self._vanished = _succeeded_and_gone(pods, workload)
        if workload is None:
            self.membership = self._muster()
        else:
            self._places = {each.name: each.count - self._vanished[each.name] for each in workload.spec.pod_sets}
            self.membership = membership_of(pods, self._places)
        self._members = self.membership.members

    def _muster(self) -> Membership:
        """Without a Workload no place is kept for anyone, and only the total is limited."""
        staying = by_seniority([pod for pod in self.pods if is_live(pod) and not pod.metadata.deleting])
        leaving = [pod for pod in self.pods if pod.metadata.deleting or not is_live(pod)]
        total = max((pod.total_count for pod in staying), default=0)
        return Membership(members=staying[:total], excess=staying[total:], replaced=leaving)

    @property
    def objects(self) -> Sequence[Untyped]:
        return [pod.object for pod in self.pods]

    @property
    def _size(self) -> int:
        """A parent can shrink its group under pods that still state the old size."""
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
        """`composed`, made as if for the representative alone, as the Workload of them all."""
        meta = composed.metadata
        labels = {key: value for key, value in meta.labels.items() if key != keys.JOB_UID}
        annotations = meta.annotations | {keys.IS_GROUP_WORKLOAD: "true"}
        owners = tuple(self.owners_beside(()))
        meta = replace(meta, name=self.name, labels=labels, annotations=annotations, owner_references=owners)
        return replace(composed, metadata=meta)

    def owners_beside(self, existing: Sequence[OwnerReference]) -> list[OwnerReference]:
        known = {owner.uid for owner in existing}
        newcomers = (pod.metadata for pod in self._members if pod.metadata.uid not in known)
        return [compose.owner_reference(POD, meta, controller=False) for meta in newcomers]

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
            and not all(pod.holds(TERMINATION_TARGET) or pod.holds("DisruptionTarget") for pod in self.pods)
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
        """A pod on a dead node stays Running, so one that is long overdue is given up on."""
        return max((_overdue_at(pod) for pod in self.pods if pod.phase == "Running"), default=-math.inf)

    @property
    def active(self) -> bool:
        return self._now < self.active_until

    @property
    def pods_ready(self) -> bool:
        ready = (pod.pods_ready or _has_completed(pod) for pod in self._members)
        return len(self._members) + self._vanished.total() >= self._size and all(ready)

    @property
    def outcome(self) -> Outcome | None:
        if self._is(keys.POD_GROUP_SERVING):
            return None
        pods = self._members if self._workload else self.pods
        succeeded, total = sum(pod.phase == "Succeeded" for pod in pods), self.representative.total_count
        given_up = all(pod.terminated for pod in pods) and not all(pod.retriable for pod in pods)
        return Outcome(True, f"Pods succeeded: {succeeded}/{total}.") if succeeded >= total or given_up else None

    def reclaimable_pods(self) -> Mapping[str, int]:
        if self._is(keys.POD_GROUP_SERVING):
            return {}
        return Counter(pod.role for pod in self._members if pod.phase == "Succeeded")

    @property
    def lacks_pods(self) -> bool:
        if self._workload is None or self.prebuilt_workload:
            return False  # a prebuilt Workload queues ahead of its pods
        fast = self._is(keys.POD_GROUP_FAST_ADMISSION)
        needed = {role: min(count, 1) if fast else count for role, count in self._places.items()}
        return any(live < needed[role] for role, live in self.membership.live.items())

    def suspend(self, body: Json) -> None:
        self.representative.suspend(body)

    def start(self, additions: Sequence[Additions]) -> Sequence[Edit]:
        of_role = {each.labels[keys.PODSET]: [each] for each in additions}
        return [edit for pod in self._members if pod.gated for edit in pod.start(of_role[pod.role])]

    def mark_for_termination(self, cause: Cause) -> Sequence[Edit]:
        return [edit for pod in self.pods for edit in pod.mark_for_termination(cause)]

    def stop(self, originals: Sequence[PodSet]) -> Sequence[Edit]:
        return [edit for pod in self.pods for edit in pod.stop(originals)]

    def remove_finalizer(self) -> Sequence[Edit]:
        return [edit for pod in self.pods for edit in pod.remove_finalizer()]


def _succeeded_and_gone(pods: Sequence[Pod], workload: Workload | None) -> Counter[str]:
    """By role. Their quota has been given back, so a successor has no place until another member succeeds."""
    if workload is None or not (workload.status.reclaimable_pods and state.is_reserved(workload)):
        return Counter()
    given_back = Counter({each.name: each.count for each in workload.status.reclaimable_pods})
    return given_back - Counter(pod.role for pod in pods if pod.phase == "Succeeded")


def _overdue_at(pod: Pod) -> float:
    deleted, grace = pod.metadata.deletion_timestamp, pod.metadata.deletion_grace_period_seconds
    return math.inf if deleted is None else deleted.timestamp() + (grace or 0)


def _has_completed(pod: Pod) -> bool:
    """A pod that has done its work is no longer Ready, which must not look like the group falling ill."""
    return pod.phase == "Succeeded" and pod.condition("Ready").get("reason") == "PodCompleted"
