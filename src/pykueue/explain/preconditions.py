"""Workloads that are not up to the scheduler: they hold quota already, or something keeps them from being tried."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from pykueue.api import keys, state
from pykueue.api.config.settings import NAMESPACE_NAME_LABEL
from pykueue.api.core import Namespace
from pykueue.api.explanation import Remedy, State
from pykueue.api.queues import ClusterQueue, LocalQueue
from pykueue.api.workload import AdmissionCheckState, Workload
from pykueue.controller.caches import Caches, checks_of
from pykueue.controller.request_cache import RequestCache
from pykueue.explain.edits import JobEditor, edit, put, remove
from pykueue.queueing import checks
from pykueue.queueing.queue_health import MULTIKUEUE_CONTROLLER
from pykueue.queueing.registry import QueueRegistry

MAX_SUGGESTED_QUEUES = 3


class Finding(NamedTuple):
    state: State
    reason: str
    summary: str
    remedies: tuple[Remedy, ...] = ()


@dataclass(frozen=True, slots=True)
class Standing:
    caches: Caches
    catalog: QueueRegistry
    demands: RequestCache

    def of(self, workload: Workload, editor: JobEditor) -> Finding | None:
        """None if it is in line, ready to be tried."""
        if finished := state.holds(workload, state.FINISHED):
            return Finding("Finished", finished.reason, ": ".join(filter(None, ["It has finished", finished.message])))
        if state.is_reserved(workload):
            return self._with_quota(workload)
        return _set_aside(workload, editor) or self._misplaced(workload, editor) or _put_off(workload, editor)

    def of_local_queue(self, queue: LocalQueue) -> Finding | None:
        name, target = queue.metadata.name, queue.spec.cluster_queue
        if queue.spec.stop_policy != "None":
            resume = edit(LocalQueue.resource, queue.metadata.key, put("None", "spec", "stopPolicy"))
            remedy = Remedy(f"Resume LocalQueue {name}", "Administrator", (resume,))
            return Finding("Waiting", "LocalQueueStopped", f"LocalQueue {name} is stopped", (remedy,))
        if target not in self.catalog.cluster_queues:
            summary = f"ClusterQueue {target}, which LocalQueue {name} feeds, does not exist"
            remedy = Remedy(f"Create ClusterQueue {target}", "Administrator")
            return Finding("Waiting", "ClusterQueueNotFound", summary, (remedy,))
        return self.of_cluster_queue(target) or self._closed(target, queue.metadata.namespace)

    def of_cluster_queue(self, name: str) -> Finding | None:
        if (problem := self.catalog.problem(name)) is None:
            return None
        summary = f"ClusterQueue {name} is inactive: {problem.message}"
        if problem.reason == "Stopped":
            resume = edit(ClusterQueue.resource, name, put("None", "spec", "stopPolicy"))
            remedy = Remedy(f"Resume ClusterQueue {name}", "Administrator", (resume,))
            return Finding("Waiting", "ClusterQueueStopped", summary, (remedy,))
        missing = problem.reason.endswith("NotFound")
        remedy = Remedy("Create what is missing" if missing else f"Repair ClusterQueue {name}", "Administrator")
        return Finding("Waiting", "ClusterQueueInactive", summary, (remedy,))

    def open_queues(self, namespace: str) -> list[LocalQueue]:
        queues = sorted(self.caches.local_queues_by_namespace[namespace], key=lambda queue: queue.metadata.name)
        return [queue for queue in queues if self.of_local_queue(queue) is None]

    def _closed(self, name: str, namespace: str) -> Finding | None:
        if self.catalog.is_open_to(name, namespace):
            return None
        selector = self.catalog.cluster_queues[name].spec.namespace_selector
        if selector is None:
            opening = edit(ClusterQueue.resource, name, put({}, "spec", "namespaceSelector"))
            remedy = Remedy("Give it a namespaceSelector; {} lets every namespace in", "Administrator", (opening,))
        elif selector.match_expressions or NAMESPACE_NAME_LABEL in selector.match_labels:
            remedy = Remedy(f"Widen its namespaceSelector to take in namespace {namespace}", "Administrator")
        else:
            labels = selector.match_labels.items()
            labelling = edit(Namespace.resource, namespace, *(put(v, "metadata", "labels", k) for k, v in labels))
            text = f"Label namespace {namespace} with {', '.join(f'{key}={value}' for key, value in labels)}"
            remedy = Remedy(text, "Administrator", (labelling,))
        return Finding(
            "Waiting", "NamespaceNotAllowed", f"ClusterQueue {name} is not open to namespace {namespace}", (remedy,)
        )

    def _misplaced(self, workload: Workload, editor: JobEditor) -> Finding | None:
        if (local := self.catalog.local_queue(workload)) is None:
            problem = self.catalog.obstacle(workload)
            assert problem is not None
            names = [each.metadata.name for each in self.open_queues(workload.metadata.namespace)]
            moves = [Remedy(f"Move it to LocalQueue {name}", "User", editor.queue(name)) for name in names]
            remedies = moves[:MAX_SUGGESTED_QUEUES] or [Remedy("Create a LocalQueue for it", "Administrator")]
            return Finding("Waiting", "LocalQueueNotFound", problem.message, tuple(remedies))
        if finding := self.of_local_queue(local):
            return finding
        if problems := self.demands.of(workload).problems:
            remedy = Remedy("Correct that in its pod template, and submit it again", "User")
            return Finding("Waiting", "InvalidRequest", f"It cannot be admitted: {'; '.join(problems)}", (remedy,))
        return None

    def _with_quota(self, workload: Workload) -> Finding:
        status = workload.status
        assert status.admission is not None
        queue, given = status.admission.cluster_queue, status.admission.pod_set_assignments
        if state.is_evicted(workload) or not workload.spec.active:
            return Finding("Evicting", "Evicted", "It is evicted, and keeps its quota until its pods have stopped")
        if state.is_admitted(workload):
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
            return Finding("Reserved", "WaitingForNodes", summary, (Remedy("Add the nodes", "Administrator"),))
        return Finding("Starting", "Starting", f"It has been given quota in ClusterQueue {queue}")

    def _checked(self, workload: Workload, queue: str, check: AdmissionCheckState) -> Finding:
        found = self.caches.checks.get(check.name)
        controller = found.spec.controller_name if found else "its controller"
        if controller == MULTIKUEUE_CONTROLLER:
            ask = f"pykueue explain workload/{workload.metadata.name} -n {workload.metadata.namespace} --context WORKER"
            remedy = Remedy(f"Make room on a worker; `{ask}` says how", "Administrator")
            summary = "It holds quota here, but no worker cluster has admitted it"
            return Finding("Reserved", "WaitingForWorkerCluster", summary, (remedy,))
        remedies = [Remedy(f"Have {controller} approve it", "Administrator")]
        names = checks_of(known.spec) if (known := self.catalog.cluster_queues.get(queue)) else []
        if check.name in names:
            inner = ("admissionChecks", names.index(check.name)) if len(names) > 1 else ()
            removal = edit(ClusterQueue.resource, queue, remove("spec", "admissionChecksStrategy", *inner))
            remedies.append(Remedy(f"Take the check off ClusterQueue {queue}", "Administrator", (removal,)))
        summary = f"It holds quota, and waits for AdmissionCheck {check.name}"
        return Finding("Reserved", "WaitingForAdmissionCheck", summary, tuple(remedies))


def _set_aside(workload: Workload, editor: JobEditor) -> Finding | None:
    meta = workload.metadata
    if meta.deleting:
        return Finding("NotQueued", "Deleting", "It is being deleted")
    if not workload.spec.active or state.holds(workload, state.DEACTIVATION_TARGET):
        remedy = Remedy("Activate it again", "Administrator", editor.on_workload(put(True, "spec", "active")))
        return Finding("NotQueued", "Deactivated", "It is deactivated", (remedy,))
    if state.is_gated(workload):
        gates = meta.annotations[keys.ADMISSION_GATED_BY]
        remedy = Remedy(f"Remove the annotation {keys.ADMISSION_GATED_BY}", "User", editor.ungate())
        return Finding("NotQueued", "AdmissionGated", f"It is gated by {gates}", (remedy,))
    if (hold := state.fails(workload, state.QUOTA_RESERVED)) and state.is_on_hold(workload):
        scaled_down = any(owner.kind == "StatefulSet" for owner in meta.owner_references)
        remedy = Remedy("Scale its StatefulSet up" if scaled_down else "Correct its job, and submit it again", "User")
        return Finding("NotQueued", "OnHold", f"It is on hold: {hold.message}", (remedy,))
    if state.holds(workload, state.WAITING_FOR_REPLACEMENT_PODS):
        remedy = Remedy("Create the pods that its group lacks", "User")
        return Finding("NotQueued", "WaitingForReplacementPods", "Pods of its group are gone", (remedy,))
    return None


def _put_off(workload: Workload, editor: JobEditor) -> Finding | None:
    if vetoes := checks.in_state(workload, "Retry", "Rejected"):
        remedy = Remedy("Have their controllers set them back to Pending", "Administrator")
        summary = f"These admission checks hold it back: {checks.quote(vetoes)}"
        return Finding("Waiting", "HeldByAdmissionCheck", summary, (remedy,))
    if until := state.requeue_at(workload):
        edits = editor.on_workload(remove("status", "requeueState", "requeueAt"), subresource="status")
        summary = f"After its eviction, it stays out of the queue until {until:%Y-%m-%d %H:%M:%S} UTC"
        return Finding("Waiting", "BackingOff", summary, (Remedy("End its back-off", "Administrator", edits),))
    return None
