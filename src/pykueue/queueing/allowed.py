"""Which jobs a LocalQueue takes: by priority class, by grace period, and by how many their user has waiting."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from pykueue.api.policies import DEFAULT_MAX_GRACE, ClusterQueuePolicy, LocalQueuePolicy, LocalQueuePolicySpec
from pykueue.api.workload import PodSet
from pykueue.jobs.templates import dig

_RESERVED = "system-"
_NO_POLICY = LocalQueuePolicySpec()


def refusals(
    queue: str,
    policy: LocalQueuePolicySpec | None,
    classes: Iterable[str],
    pod_sets: Sequence[PodSet],
    is_default: Callable[[str], bool],
) -> Iterator[str]:
    """Why the queue does not take a job with these priority `classes` and pod sets.

    A class for which `is_default` holds is given to jobs that name none, so every queue takes it.
    """
    policy = policy or _NO_POLICY
    allowed, limits = policy.priority_classes, policy.time_limit
    of_pods = (dig(pod_set.template, "spec", "priorityClassName") for pod_set in pod_sets)
    for name in dict.fromkeys(each for each in (*classes, *of_pods) if each and isinstance(each, str)):
        if allowed is None and name.startswith(_RESERVED):
            fix = "name another, or have it listed under priorityClasses in a LocalQueuePolicy"
            yield f"priority class {name} is for the cluster's own pods, and LocalQueue {queue} refuses it; {fix}"
        elif allowed is not None and name not in allowed and not is_default(name):
            fix = f"name one of {', '.join(allowed)}" if allowed else "name none"
            yield f"priority class {name} is not allowed in LocalQueue {queue}; {fix}"
    most = limits.max_grace_seconds or (limits.max_seconds and DEFAULT_MAX_GRACE)
    for pod_set in pod_sets if most else ():
        grace = dig(pod_set.template, "spec", "terminationGracePeriodSeconds")
        if most and isinstance(grace, int) and grace > most:
            problem = f"has a terminationGracePeriodSeconds of {grace}, and LocalQueue {queue} allows {most}"
            yield f"pod set {pod_set.name} {problem}; lower it"


class WaitingLimit(NamedTuple):
    """The most jobs that one user may have waiting in a LocalQueue, or in all those of a ClusterQueue."""

    kind: Literal["LocalQueue", "ClusterQueue"]
    name: str
    most: int

    def refusal(self, user: str) -> str:
        jobs, queue = f"{self.most} job{'s' * (self.most > 1)}", f"{self.kind} {self.name.rpartition('/')[2]}"
        return (
            f"user {user} already has {jobs} waiting in {queue}, the most that its policy allows"
            " (perUser.maxWaiting); cancel one, or submit this when one has started"
        )


def waiting_limits(
    user: str, local: LocalQueuePolicy | None, shared: ClusterQueuePolicy | None
) -> Iterator[WaitingLimit]:
    if user and local and (most := local.spec.per_user.of(user).max_waiting):
        yield WaitingLimit("LocalQueue", local.metadata.key, most)
    if user and shared and (most := shared.spec.per_user.of(user).max_waiting):
        yield WaitingLimit("ClusterQueue", shared.metadata.name, most)
