"""Looks after the pods of each placed Workload: reports the nodes that have failed it, and ungates pods onto the rest.

Finding other nodes for those reported in `status.unhealthyNodes` is the scheduler's job.
"""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Iterable
from functools import partial

from pykueue.api import keys, state
from pykueue.api.clock import Clock, as_datetime
from pykueue.api.core import Toleration
from pykueue.api.features import Features
from pykueue.api.meta import Json
from pykueue.api.resources import POD
from pykueue.api.workload import UnhealthyNode, Workload
from pykueue.controller.caches import Caches, follow
from pykueue.controller.events import EventRecorder
from pykueue.controller.node_cache import NodeCache, Watches
from pykueue.controller.request_cache import RequestCache
from pykueue.controller.signals import Signal
from pykueue.controller.workloads import WorkloadReconciler
from pykueue.controller.workqueue import WorkQueue, for_each
from pykueue.queueing.nodes import Pod, chain_key
from pykueue.queueing.placements import as_approved
from pykueue.queueing.ungating import AssignedPodSet, BadOffset, Pods, assignments_of, health_of, selectors_for
from pykueue.scheduler import NodeInfo

WORKERS = 8
POD_BATCH_DELAY = 0.2
"""Seconds from a change of one pod to the look at all of its Workload's. Many changes then cost one look."""


class TopologyReconciler:
    """Reconciles each Workload with a topology assignment. It owns the index from nodes to the Workloads on them."""

    def __init__(
        self,
        caches: Caches,
        nodes: NodeCache,
        workloads: WorkloadReconciler,
        requests: RequestCache,
        events: EventRecorder,
        features: Features,
        clock: Clock,
    ) -> None:
        self._caches, self._nodes, self._workloads, self._requests = caches, nodes, workloads, requests
        self._events, self._features, self._clock = events, features, clock
        self._work = WorkQueue("Workload", self._reconcile, clock, workers=WORKERS)
        self._placed = caches.workloads.index(_chain_if_placed)
        self._on_host: dict[str, set[str]] = {}
        self._hosts_of: dict[str, set[str]] = {}
        self._delayed: set[str] = set()
        self._warnings: dict[str, str] = {}
        self.ungated = Signal[str, Workload]()
        """A scheduling gate, and the Workload of the pod that has lost it."""

    async def run(self) -> None:
        self._nodes.node_changed.connect(self._node_changed)
        self._nodes.pod_changed.connect(self._pod_changed)
        self._nodes.completed.connect(lambda: self._revisit(self._caches.workloads.outlines()))
        follow(self._caches.workloads, lambda workload: self._revisit([workload]), _facet, outlines=True)
        follow(self._caches.flavors, lambda _: self._add_all(self._hosts_of), lambda flavor: flavor.spec.tolerations)
        await self._work.run()

    def _revisit(self, workloads: Iterable[Workload]) -> None:
        self._add_all(key for workload in workloads for key in _chain_if_placed(workload))

    def _node_changed(self, hostname: str) -> None:
        self._add_all(self._on_host.get(hostname, ()))

    def _add_all(self, chains: Iterable[str]) -> None:
        for key in chains:
            self._work.add(key)

    def _pod_changed(self, key: str) -> None:
        def due() -> None:
            self._delayed.remove(key)
            self._work.add(key)

        if key in self._hosts_of and key not in self._delayed:
            self._delayed.add(key)
            asyncio.get_running_loop().call_later(POD_BATCH_DELAY, due)

    async def _reconcile(self, key: str) -> float | None:
        watches, chain = self._nodes.watches, self._placed[key]
        replaced = {state.replaced_key(each) for each in chain}
        workload = next((each for each in reversed(chain) if each.metadata.key not in replaced), None)
        if watches is None or workload is None:
            self._track(key, None)
            return None
        assignments = list(assignments_of(workload))
        self._track(key, {hostname for assignment in assignments for hostname in assignment.hostnames})
        pods = [(pod, pod.owned) for pod in watches.pods_by_workload[key] if pod.owned]
        host_named, tolerations_of = partial(_host_named, watches), partial(self._tolerations, workload)
        health = health_of(assignments, pods, host_named, tolerations_of, self._features, self._clock())
        if await self._report(workload, health.failed):
            return None  # the write brings us back here
        destinations = self._destinations(key, workload, assignments, pods, health.troubled)
        writes = [partial(self._fail, watches, pod) for pod in health.stuck]
        writes += [partial(self._ungate, watches, workload, *each) for each in destinations]
        await for_each(writes, lambda write: write())
        return health.recheck_at

    def _track(self, key: str, hostnames: set[str] | None) -> None:
        """Keep the index from nodes to the Workloads on them."""
        before, after = self._hosts_of.pop(key, set()), hostnames or set()
        for hostname in before - after:
            self._on_host[hostname].remove(key)
            if not self._on_host[hostname]:
                del self._on_host[hostname]
        for hostname in after - before:
            self._on_host.setdefault(hostname, set()).add(key)
        if hostnames is None:
            self._warnings.pop(key, None)
        else:
            self._hosts_of[key] = hostnames

    def _tolerations(self, workload: Workload, assignment: AssignedPodSet) -> list[Toleration]:
        found: list[Toleration] = []
        for pod_set in self._requests.of(workload).pod_sets:
            if pod_set.name == assignment.pod_set.name:
                found += pod_set.pod.tolerations + as_approved(workload, pod_set).added_tolerations
        for flavor in filter(None, map(self._caches.flavors.get, assignment.flavors)):
            found += flavor.spec.tolerations
        return found

    async def _report(self, workload: Workload, failed: list[str]) -> bool:
        """Write the failed nodes into the Workload's status. Returns whether any was news."""
        owners = workload.metadata.owner_references
        if [owner.kind for owner in owners] == ["Pod"] and keys.IS_GROUP_WORKLOAD not in workload.metadata.annotations:
            failed = []  # a lone pod cannot move, and nothing replaces it
        if len(failed) < 2 and failed == [node.name for node in workload.status.unhealthy_nodes]:
            return False
        draft = self._workloads.draft(workload)
        if len(failed) < 2:
            draft.update(unhealthy_nodes=tuple(map(UnhealthyNode, failed)))
        else:
            names = ", ".join(failed[:5]) + (f" and {len(failed) - 5} more" if len(failed) > 5 else "")
            draft.evict("NodeFailures", f"Several of its nodes failed at once: {names}")
        await self._workloads.write(draft)
        return True

    def _destinations(
        self, key: str, workload: Workload, assignments: list[AssignedPodSet], pods: Pods, troubled: Collection[str]
    ) -> list[tuple[Pod, dict[str, str]]]:
        if not any(keys.TOPOLOGY in owned.gates for _, owned in pods):
            return []
        try:
            return [each for assignment in assignments for each in selectors_for(workload, assignment, pods, troubled)]
        except BadOffset as error:
            if self._warnings.get(key) != (message := f"Its pods stay gated: {error}"):
                self._warnings[key] = message
                self._events.record(Workload.resource, workload.metadata, "InvalidPodIndex", message, warning=True)
            return []

    async def _fail(self, watches: Watches, pod: Pod) -> None:
        """Mark a pod as failed. Its job then makes another, which is gated until there is a node for it."""
        message = "The node that it was sent to will not take it"
        condition: Json = {"type": "TerminatedByKueue", "status": "True", "reason": "UnschedulableOnAssignedNode"}
        condition |= {"message": message, "lastTransitionTime": as_datetime(self._clock())}
        status = {"phase": "Failed", "conditions": [condition]}
        await watches.pods.apply(pod, {"status": status}, manager="pykueue-topology", subresource="status")
        self._events.record(POD, pod.metadata, "PodTerminatedByKueue", message)

    async def _ungate(self, watches: Watches, workload: Workload, pod: Pod, selector: dict[str, str]) -> None:
        assert pod.owned is not None
        gates = [{"name": gate} for gate in pod.owned.gates if gate != keys.TOPOLOGY]
        await watches.pods.patch(pod, {"spec": {"schedulingGates": gates or None, "nodeSelector": selector}})
        self.ungated.emit(keys.TOPOLOGY, workload)


def _host_named(watches: Watches, hostname: str) -> NodeInfo | None:
    """The node with this hostname. A ready one wins, since a node may be registered anew under another name."""
    hosts = [node.host for node in watches.nodes_by_hostname[hostname]]
    return min(hosts, key=lambda host: (not host.ready, host.name), default=None)


def _chain_if_placed(workload: Workload) -> list[str]:
    admission = workload.status.admission
    if admission is None or not any(each.topology_assignment for each in admission.pod_set_assignments):
        return []
    running = state.is_admitted(workload) and not state.is_evicted(workload) and not state.is_finished(workload)
    has_pods = not state.parent_key(workload)  # those of a variant know only its parent
    return [chain_key(workload.metadata, workload.metadata.name)] if running and has_pods else []


def _facet(workload: Workload) -> object:
    status = workload.status
    return (chain := _chain_if_placed(workload)) and (chain, status.admission, status.unhealthy_nodes)
