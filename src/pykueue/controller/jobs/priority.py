"""A job's priority: from its WorkloadPriorityClass, else its pods' PriorityClass, else the cluster's default."""

from __future__ import annotations

from collections.abc import Sequence

from pykueue.api import keys
from pykueue.api.workload import PodSet, PriorityClassRef
from pykueue.controller.caches import Caches
from pykueue.jobs import Job, JobError
from pykueue.jobs.compose import Priority, pod_priority_class


def priority_of(job: Job, pod_sets: Sequence[PodSet], caches: Caches) -> Priority:
    """Raises `JobError` while the class that it names does not exist."""
    if name := job.metadata.labels.get(keys.PRIORITY_CLASS):
        if (workload_class := caches.workload_priorities.get(name)) is None:
            problem = f"WorkloadPriorityClass {name} does not exist; create it, or name another"
            raise JobError(problem, field=keys.PRIORITY_CLASS, reason="WorkloadPriorityClassNotFound")
        return Priority(workload_class.value, PriorityClassRef("kueue.x-k8s.io", "WorkloadPriorityClass", name))
    if name := pod_priority_class(job, pod_sets):
        if (pod_class := caches.pod_priorities.get(name)) is None:
            raise JobError(f"PriorityClass {name} does not exist; create it", field="priorityClassName")
    else:
        defaults = (each for each in caches.pod_priorities.values() if each.global_default)
        if (pod_class := min(defaults, key=lambda each: each.value, default=None)) is None:
            return Priority()
    return Priority(pod_class.value, PriorityClassRef("scheduling.k8s.io", "PriorityClass", pod_class.metadata.name))
