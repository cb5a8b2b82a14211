"""What a LocalQueue lets a job choose for itself: its priority class, and how long its pods may take to stop."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from pykueue.api.policies import DEFAULT_MAX_GRACE, LocalQueuePolicySpec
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
