"""Explanations that need no trial: a Workload holds quota already, or fails a precondition."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pykueue.api import dependencies, keys, state
from pykueue.api.config.settings import NAMESPACE_NAME_LABEL
from pykueue.api.core import Namespace
from pykueue.api.explanation import Edit, Remedy, State
from pykueue.api.queues import ClusterQueue, LocalQueue, checks_of
from pykueue.api.reasons import WaitReason
from pykueue.api.workload import AdmissionCheckState, Workload
from pykueue.explain.edits import JobEditor, edit, put, remove
from pykueue.queueing import checks
from pykueue.queueing.preconditions import Preconditions
from pykueue.queueing.registry import MULTIKUEUE_CONTROLLER

_TROUBLES = (state.SCHEDULING_FAILED, state.EXCEEDS_QUOTA, state.PODS_REMAIN, state.PREEMPTION_NOTICE, state.SHRUNK)


class Finding(NamedTuple):
    """The fields of an `Explanation` that say how its subject stands."""

    state: State
    reason: str
    summary: str
    remedies: tuple[Remedy, ...] = ()

    @classmethod
    def of(cls, reason: WaitReason, summary: str, *remedies: Remedy) -> Finding:
        return cls(reason.traits.state, reason.value, summary, remedies)


@dataclass(frozen=True, slots=True)
class Findings:
    """Explains Workloads and queues from the preconditions, and adds the remedy for each."""

    preconditions: Preconditions
    local_queues_in: Callable[[str], Iterable[LocalQueue]]

    def of(self, workload: Workload, editor: JobEditor) -> Finding | None:
        """The finding for a Workload, or None if it is up to the scheduler."""
        if finished := state.holds(workload, state.FINISHED):
            return Finding("Finished", finished.reason, ": ".join(filter(None, ["It has finished", finished.message])))
        if state.phase(workload) != "Pending" and workload.status.admission is not None:
            found = self._with_quota(workload)
            troubles = (state.holds(workload, each) for each in _TROUBLES)
            return found._replace(summary=". ".join([found.summary, *(each.message for each in troubles if each)]))
        blocker = next(self.preconditions.blockers(workload), None)
        if blocker is None or blocker.reason is WaitReason.VETOED:  # the next write requeues it
            return None
        if blocker.reason in (WaitReason.DEPENDENCY, WaitReason.DEPENDENCY_NEVER_SATISFIED):
            return Finding.of(blocker.reason, blocker.summary, *dependency_remedies(workload.metadata.annotations))
        return Finding.of(blocker.reason, blocker.summary, *self._remedies(blocker.reason, workload, editor))

    def of_queue(self, name: str, local: LocalQueue | None) -> Finding | None:
        """The finding for a ClusterQueue, or for a LocalQueue that feeds it. None if it is active."""
        blockers = self.preconditions.of_local_queue(local) if local else self.preconditions.of_cluster_queue(name)
        if (blocker := next(blockers, None)) is None:
            return None
        key = local.metadata.key if local else ""
        return Finding.of(blocker.reason, blocker.summary, *self._queue_remedies(blocker.reason, name, key))

    def open_queues(self, namespace: str) -> list[LocalQueue]:
        queues = sorted(self.local_queues_in(namespace), key=lambda queue: queue.metadata.name)
        return [queue for queue in queues if not any(self.preconditions.of_local_queue(queue))]

    def _remedies(self, reason: WaitReason, workload: Workload, editor: JobEditor) -> list[Remedy]:
        match reason:
            case WaitReason.DEACTIVATED:
                return [_activation(workload, editor)]
            case WaitReason.ON_HOLD if any(each.kind == "StatefulSet" for each in workload.metadata.owner_references):
                return [Remedy("Scale its StatefulSet up", "User")]
            case WaitReason.ON_HOLD:
                return [Remedy("Correct its job, and submit it again", "User")]
            case WaitReason.WAITING_FOR_REPLACEMENT_PODS:
                return [Remedy("Create the pods that its group lacks", "User")]
            case WaitReason.LOCAL_QUEUE_NOT_FOUND:
                return [_administer("Create a LocalQueue that can take it")]  # unless trials find one
            case WaitReason.INVALID_REQUEST:
                return [Remedy("Correct that in its pod template, and submit it again", "User")]
            case WaitReason.NOT_ALLOWED:
                allow = _administer(f"Allow it in LocalQueuePolicy {workload.spec.queue_name}")
                return [Remedy("Correct that in its job", "User"), allow]
            case WaitReason.SCHEDULING_FAILED:
                return [Remedy("Correct that object, or annotate it to have it tried again", "Administrator")]
            case WaitReason.ADMISSION_GATED:
                return [Remedy(f"Remove the annotation {keys.ADMISSION_GATED_BY}", "User", editor.ungate())]
            case WaitReason.HELD_BY_ADMISSION_CHECK:
                return [Remedy("Have their controllers set them back to Pending", "Administrator")]
            case WaitReason.BACKING_OFF:
                edits = editor.on_workload(remove("status", "requeueState", "requeueAt"), subresource="status")
                return [Remedy("End its back-off", "Administrator", edits)]
        name = self.preconditions.queues.cluster_queue_name(workload)
        return self._queue_remedies(reason, name, state.local_queue_key(workload))

    def _queue_remedies(self, reason: WaitReason, name: str, local_queue: str) -> list[Remedy]:
        namespace, _, local_name = local_queue.partition("/")
        resume = put("None", "spec", "stopPolicy")
        match reason:
            case WaitReason.LOCAL_QUEUE_STOPPED:
                return [_administer(f"Resume LocalQueue {local_name}", edit(LocalQueue.resource, local_queue, resume))]
            case WaitReason.CLUSTER_QUEUE_STOPPED:
                return [_administer(f"Resume ClusterQueue {name}", edit(ClusterQueue.resource, name, resume))]
            case WaitReason.CLUSTER_QUEUE_NOT_FOUND:
                return [_administer(f"Create ClusterQueue {name}")]
            case WaitReason.CLUSTER_QUEUE_INACTIVE if problem := self.preconditions.queues.problem(name):
                missing = problem.reason.endswith("NotFound")
                return [_administer("Create what is missing" if missing else f"Repair ClusterQueue {name}")]
            case WaitReason.NAMESPACE_NOT_ALLOWED:
                return [self._opening(name, namespace)]
        return []

    def _opening(self, name: str, namespace: str) -> Remedy:
        selector = self.preconditions.queues.cluster_queues[name].spec.namespace_selector
        if selector is None:
            opening = edit(ClusterQueue.resource, name, put({}, "spec", "namespaceSelector"))
            return _administer("Give it a namespaceSelector; {} lets every namespace in", opening)
        if selector.match_expressions or NAMESPACE_NAME_LABEL in selector.match_labels:
            return _administer(f"Widen its namespaceSelector to take in namespace {namespace}")
        labels = selector.match_labels.items()
        labelling = edit(Namespace.resource, namespace, *(put(v, "metadata", "labels", k) for k, v in labels))
        return _administer(f"Label namespace {namespace} with {', '.join(f'{k}={v}' for k, v in labels)}", labelling)

    def _with_quota(self, workload: Workload) -> Finding:
        status = workload.status
        assert status.admission is not None
        queue, given = status.admission.cluster_queue, status.admission.pod_set_assignments
        if state.is_evicted(workload) or not workload.spec.active:
            return Finding("Evicting", "Evicted", "It is evicted, and keeps its quota until its pods have stopped")
        if state.phase(workload) == "Admitted":
            flavors = " and ".join(sorted({flavor for each in given for flavor in each.flavors.values()}))
            summary = f"It is admitted by ClusterQueue {queue}{flavors and ' on flavor '}{flavors}"
            if status.cluster_name:
                summary += f", and runs in worker cluster {status.cluster_name}"
            elif state.fails(workload, state.PODS_READY):
                summary += "; its pods are not all ready yet"
            return Finding("Admitted", "Admitted", summary)
        if waiting := checks.in_state(workload, "Pending", "Retry", "Rejected"):
            return self._checked(workload, queue, waiting[0])
        if any(each.delayed_topology_request == "Pending" for each in given):
            summary = "It holds quota and has passed its checks, but the nodes have no room for its pods yet"
            return Finding.of(WaitReason.WAITING_FOR_NODES, summary, _administer("Add the nodes"))
        return Finding("Starting", "Starting", f"It has been given quota in ClusterQueue {queue}")

    def _checked(self, workload: Workload, queue: str, check: AdmissionCheckState) -> Finding:
        controller = self.preconditions.queues.controller_of(check.name) or "its controller"
        if controller == MULTIKUEUE_CONTROLLER:
            ask = f"pykueue explain workload/{workload.metadata.name} -n {workload.metadata.namespace} --context WORKER"
            remedy = Remedy(f"Make room on a worker; `{ask}` says how", "Administrator")
            summary = "It holds quota here, but no worker cluster has admitted it"
            return Finding.of(WaitReason.WAITING_FOR_WORKER_CLUSTER, summary, remedy)
        remedies = [Remedy(f"Have {controller} approve it", "Administrator")]
        names = checks_of(known.spec) if (known := self.preconditions.queues.cluster_queues.get(queue)) else []
        if check.name in names:
            inner = ("admissionChecks", names.index(check.name)) if len(names) > 1 else ()
            removal = edit(ClusterQueue.resource, queue, remove("spec", "admissionChecksStrategy", *inner))
            remedies.append(Remedy(f"Take the check off ClusterQueue {queue}", "Administrator", (removal,)))
        summary = f"It holds quota, and waits for AdmissionCheck {check.name}"
        return Finding.of(WaitReason.WAITING_FOR_ADMISSION_CHECK, summary, *remedies)


def _activation(workload: Workload, editor: JobEditor) -> Remedy:
    if keys.STOPPED in workload.metadata.annotations:  # activated by hand, it would only be stopped again
        return Remedy("Resume its job", "User", editor.on_job(remove("metadata", "annotations", keys.STOPPED)))
    return _administer("Activate it again", *editor.on_workload(put(True, "spec", "active")))


def dependency_remedies(annotations: Mapping[str, str]) -> list[Remedy]:
    unmet = [each for each in dependencies.predecessors(annotations) if not each.is_met]
    if never := next((each for each in unmet if each.can_never_be_met), None):
        return [Remedy(f"Take {never.job} out of its annotation {never.key}, or cancel it", "User")]
    return [Remedy(f"Let {unmet[0].job} end; `pykueue explain {unmet[0].job}` says how that stands", "User")]


def _administer(text: str, *edits: Edit) -> Remedy:
    return Remedy(text, "Administrator", edits)
