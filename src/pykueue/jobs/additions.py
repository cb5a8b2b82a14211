"""What an admission adds to a job's pods: its flavors' nodes, the checks' updates, and labels that say who admitted."""

from __future__ import annotations

from collections.abc import Callable

from pykueue.api import keys
from pykueue.api.flavors import ResourceFlavor
from pykueue.api.validation.common import is_dns_label, is_label_value
from pykueue.api.workload import PodSet, PodSetAssignment, Workload
from pykueue.jobs.fields import JobError
from pykueue.jobs.job import is_dispatched, is_elastic
from pykueue.jobs.templates import ADMISSION_KEYS, Additions, ConflictingAddition, merged


def additions_for(
    workload: Workload, flavor_named: Callable[[str], ResourceFlavor | None], *, queue_labels: bool = True
) -> list[Additions]:
    """The additions to each pod set. Raises `JobError` while a flavor is missing, and `ConflictingAddition`."""
    admission = workload.status.admission
    assert admission is not None
    assignments = {assignment.name: assignment for assignment in admission.pod_set_assignments}
    result = []
    for pod_set in workload.spec.pod_sets:
        if (assignment := assignments.get(pod_set.name)) is None:
            raise ConflictingAddition(f"the admission lacks pod set {pod_set.name}")
        additions = _identity(workload, pod_set, assignment)
        if queue_labels:
            _name_queues(additions, workload.spec.queue_name, admission.cluster_queue)
        if assignment.topology_assignment is not None:
            _await_placement(additions, pod_set)
        for name in dict.fromkeys(assignment.flavors.values()):
            if (flavor := flavor_named(name)) is None:
                problem = f"It was admitted on ResourceFlavor {name}, which does not exist; create that again"
                raise JobError(problem, reason="FlavorNotFound")
            additions.node_selector = merged("node selector", additions.node_selector, flavor.spec.node_labels)
            additions.tolerations += flavor.spec.tolerations
        for check in workload.status.admission_checks:
            for update in check.pod_set_updates:
                if update.name == pod_set.name:
                    additions.labels = merged("label", additions.labels, update.labels)
                    additions.annotations = merged("annotation", additions.annotations, update.annotations)
                    additions.tolerations += update.tolerations
                    if not is_elastic(workload.metadata):  # each of its pods gets that of its own slice, when ungated
                        additions.node_selector = merged("node selector", additions.node_selector, update.node_selector)
        result.append(additions)
    return result


def slice_chain(workload: Workload) -> str:
    """The name of the first slice of an elastic job, by which its pods are found."""
    return workload.metadata.annotations.get(keys.WORKLOAD_SLICE_NAME) or workload.metadata.name


def _await_placement(additions: Additions, pod_set: PodSet) -> None:
    additions.gates.append(keys.TOPOLOGY)
    request = pod_set.topology_request
    if request is None or not (request.required or request.preferred or request.unconstrained is not None):
        additions.annotations[keys.PODSET_UNCONSTRAINED_TOPOLOGY] = "true"


def _name_queues(additions: Additions, local_queue: str, cluster_queue: str) -> None:
    if is_label_value(local_queue):
        additions.labels[keys.LOCAL_QUEUE_NAME] = local_queue
    if is_dns_label(cluster_queue):
        additions.labels[keys.CLUSTER_QUEUE_NAME] = cluster_queue


def _identity(workload: Workload, pod_set: PodSet, assignment: PodSetAssignment) -> Additions:
    additions = Additions(pod_set.count if assignment.count is None else assignment.count, overwrites=ADMISSION_KEYS)
    additions.annotations[keys.WORKLOAD] = workload.metadata.name
    if is_elastic(workload.metadata):
        additions.annotations[keys.WORKLOAD_SLICE_NAME] = slice_chain(workload)
    else:
        additions.overwrites += (keys.ELASTIC_JOB,)
    additions.labels[keys.PODSET] = pod_set.name
    if is_dispatched(workload.metadata):
        additions.labels[keys.MULTIKUEUE_WORKER_WORKLOAD_POD] = "true"
    return additions
