"""Nodes, pods and volumes, watched only while the cluster has a Topology."""

import asyncio
from collections import Counter, defaultdict

from pykueue.api.resources import NODE, PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM, POD
from pykueue.api.topology import Topology
from pykueue.controller.caches import follow
from pykueue.controller.signals import Signal
from pykueue.kube import Client, Store
from pykueue.queueing.admitted_pods import NOT_ENDED
from pykueue.queueing.nodes import Node, Pod, read_node, read_pod
from pykueue.queueing.volumes import Reach, Storage, read_storage
from pykueue.scheduler import NodeInfo, Scheduler


class Watches:
    def __init__(self, client: Client) -> None:
        self.nodes = Store(client, NODE, read_node, "", "", optional=False)
        self.pods = Store(client, POD, read_pod, "", NOT_ENDED, optional=False)
        self.claims = Store(client, PERSISTENT_VOLUME_CLAIM, read_storage, "", "", optional=False)
        self.volumes = Store(client, PERSISTENT_VOLUME, read_storage, "", "", optional=False)
        self.stores = self.nodes, self.pods, self.claims, self.volumes
        self.claims_by_volume = self.claims.index(lambda claim: filter(None, [claim.volume_name]))
        self.nodes_by_hostname = self.nodes.index(lambda node: [node.hostname])
        self.pods_by_workload = self.pods.index(lambda pod: [pod.owned.workload] if pod.owned else [])


class NodeCache:
    """Owns the watches of nodes, pods and volumes, and the changes that the scheduler has yet to hear of."""

    def __init__(self, client: Client, topologies: Store[Topology]) -> None:
        self._client, self._topologies = client, topologies
        self.watches: Watches | None = None
        """Set only while they are complete."""
        self._running: Watches | None = None
        self.changed = Signal[()]()
        """There is something to pass on to the scheduler."""
        self.completed = Signal[()]()
        self.node_changed = Signal[str]()
        """A node's hostname."""
        self.pod_changed = Signal[str]()
        """The key of a pod's Workload."""
        self.claim_changed = Signal[str]()
        """The key of a PersistentVolumeClaim whose reach may be another now."""
        self._settled = asyncio.Event()
        self._stirred = asyncio.Event()
        self._changed_topologies: set[str] = set()
        self._changed_nodes: dict[str, NodeInfo | None] = {}
        self._changed_usage: defaultdict[str, Counter[str]] = defaultdict(Counter)
        follow(topologies, self._topology_changed, lambda topology: topology.spec)

    async def run(self) -> None:
        while True:
            self._settled.clear()
            if not self._topologies.values():
                self._settled.set()
                await self._until_topologies(exist=True)
            watches = self._running = Watches(self._client)
            watches.nodes.subscribe(self._node_changed)
            watches.pods.subscribe(self._pod_changed)
            follow(watches.claims, lambda claim: self.claim_changed.emit(claim.metadata.key), lambda c: c.volume_name)
            follow(watches.volumes, self._volume_changed, lambda volume: volume.reach)
            async with asyncio.TaskGroup() as tasks:
                work = [tasks.create_task(store.run()) for store in watches.stores]
                work.append(tasks.create_task(self._open(watches)))
                await self._until_topologies(exist=False)
                for task in work:
                    task.cancel()
            self._close(watches)

    async def synced(self) -> None:
        """Return once the nodes and pods are complete, or at once if they are not needed."""
        await self._settled.wait()

    def reach(self, claim: str) -> Reach:
        """The nodes that can reach the volume to which the claim with this key is bound."""
        if self._running and (found := self._running.claims.get(claim)):
            return volume.reach if (volume := self._running.volumes.get(found.volume_name)) else ()
        return ()

    def tell(self, scheduler: Scheduler) -> None:
        """Pass on what has changed. The scheduler hears of a Topology only once it knows all nodes and pods."""
        for name, host in self._changed_nodes.items():
            scheduler.capacity.set_node(name, host)
        for name, change in self._changed_usage.items():
            scheduler.capacity.add_foreign(name, change)
        self._changed_nodes.clear()
        self._changed_usage.clear()
        for name in list(self._changed_topologies):
            topology = self._topologies.get(name)
            levels = tuple(level.node_label for level in topology.spec.levels) if topology and self.watches else None
            scheduler.set_topology(name, levels)
            if levels or topology is None:
                self._changed_topologies.remove(name)

    def tell_all(self, scheduler: Scheduler) -> None:
        """Pass on everything, to a scheduler that has been emptied."""
        self._changed_nodes.clear()
        self._changed_usage.clear()
        self._changed_topologies.update(topology.metadata.name for topology in self._topologies.values())
        for node in self._running.nodes.values() if self._running else ():
            self._node_changed(None, node)
        for pod in self._running.pods.values() if self._running else ():
            self._pod_changed(None, pod)
        self.tell(scheduler)

    async def _until_topologies(self, *, exist: bool) -> None:
        while bool(self._topologies.values()) != exist:
            self._stirred.clear()
            await self._stirred.wait()

    async def _open(self, watches: Watches) -> None:
        for store in watches.stores:
            await store.synced.wait()
        self.watches = watches
        self._settled.set()
        self.changed.emit()
        self.completed.emit()

    def _close(self, watches: Watches) -> None:
        self.watches = self._running = None
        self._changed_topologies.update(topology.metadata.name for topology in self._topologies.values())
        for node in watches.nodes.values():
            self._node_changed(node, None)
        for pod in watches.pods.values():
            self._pod_changed(pod, None)

    def _topology_changed(self, topology: Topology) -> None:
        self._changed_topologies.add(topology.metadata.name)
        self._stirred.set()
        self.changed.emit()

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if old is None or new is None or old.host != new.host:
            for node in filter(None, (old, new)):
                self._changed_nodes[node.host.name] = new.host if new else None
                self.node_changed.emit(node.hostname)
            self.changed.emit()

    def _volume_changed(self, volume: Storage) -> None:
        for claim in self._running.claims_by_volume[volume.metadata.name] if self._running else ():
            self.claim_changed.emit(claim.metadata.key)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        before, after = old.foreign if old else None, new.foreign if new else None
        if before != after:
            for usage, sign in ((before, -1), (after, 1)):
                if usage is not None:
                    self._changed_usage[usage[0]].update({resource: sign * amount for resource, amount in usage[1]})
            self.changed.emit()
        if (old and old.owned) != (new and new.owned):
            for pod in (old, new):
                if pod and pod.owned:
                    self.pod_changed.emit(pod.owned.workload)
