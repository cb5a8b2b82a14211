"""Making a job's Workload."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pykueue.api import keys, state
from pykueue.api.meta import ObjectMeta, Resource
from pykueue.api.workload import PodSet, PriorityClassRef, Workload
from pykueue.controller.caches import Caches
from pykueue.controller.finalizers import discard
from pykueue.jobs import Job, JobError, compose
from pykueue.jobs.compose import Priority, pod_priority_class
from pykueue.kube import Invalid


class WorkloadFactory:
    """Composes and creates the Workloads of one job kind."""

    def __init__(self, resource: Resource, caches: Caches, copied_labels: Collection[str]) -> None:
        self._resource, self._caches, self.copied_labels = resource, caches, copied_labels

    def compose(self, job: Job, pod_sets: tuple[PodSet, ...]) -> Workload:
        priority = priority_of(job, pod_sets, self._caches)
        return compose.workload_for(self._resource, job, pod_sets, priority, self.copied_labels)

    async def create(self, workload: Workload) -> None:
        store = self._caches.workloads
        if (existing := store.get(workload.metadata.key)) and _was_orphaned(existing, workload.metadata):
            await discard(store, existing)
        try:
            await store.create(workload)
        except Invalid as error:
            raise JobError(f"its Workload was refused: {error.message}") from None


def labelled_priority(job: Job, caches: Caches) -> Priority | None:
    """The priority of the WorkloadPriorityClass that the job's label names, if that exists."""
    name = job.metadata.labels.get(keys.PRIORITY_CLASS, "")
    if (found := caches.workload_priorities.get(name)) is None:
        return None
    return Priority(found.value, PriorityClassRef("kueue.x-k8s.io", "WorkloadPriorityClass", name))


def priority_of(job: Job, pod_sets: Sequence[PodSet], caches: Caches) -> Priority:
    """A job's priority: from its WorkloadPriorityClass, else its pods' PriorityClass, else the cluster's default.

    Raises `JobError` while the class that it names does not exist.
    """
    if name := job.metadata.labels.get(keys.PRIORITY_CLASS):
        if (priority := labelled_priority(job, caches)) is None:
            problem = f"WorkloadPriorityClass {name} does not exist; create it, or name another"
            raise JobError(problem, field=keys.PRIORITY_CLASS, reason="WorkloadPriorityClassNotFound")
        return priority
    if name := pod_priority_class(job, pod_sets):
        if (pod_class := caches.pod_priorities.get(name)) is None:
            raise JobError(f"PriorityClass {name} does not exist; create it", field="priorityClassName")
    else:
        defaults = (each for each in caches.pod_priorities.values() if each.global_default)
        if (pod_class := min(defaults, key=lambda each: each.value, default=None)) is None:
            return Priority()
    return Priority(pod_class.value, PriorityClassRef("scheduling.k8s.io", "PriorityClass", pod_class.metadata.name))


def _was_orphaned(existing: Workload, wanted: ObjectMeta) -> bool:
    """Whether `existing` is this very job's Workload, finished because someone removed its owner reference."""
    uid = existing.metadata.labels.get(keys.JOB_UID)
    same_job = uid is not None and uid == wanted.labels.get(keys.JOB_UID)
    return same_job and not existing.metadata.owner_references and state.is_finished(existing)
