"""Deleting by force the pods that are stuck on unreachable nodes, where their owners allow it.

Only a kubelet ends a deletion. Without one, the pod stays, its job makes no replacement, and its quota stays held.
"""

from __future__ import annotations

import asyncio
from typing import ClassVar

from pykueue.api import keys
from pykueue.api.clock import Clock, as_datetime
from pykueue.api.core import Taint
from pykueue.api.meta import Json, Object, Resource, Wire
from pykueue.api.resources import NODE, POD
from pykueue.controller.caches import follow
from pykueue.controller.events import EventRecorder
from pykueue.controller.workqueue import WorkQueue
from pykueue.kube import Client, Store, requests

PATIENCE = 60.0
"""Seconds from the end of a pod's grace period."""
_UNREACHABLE = "node.kubernetes.io/unreachable"
_CONDITION, _REASON = "KueueFailureRecovery", "KueueForcefullyDeleted"


class _NodeSpec(Wire, frozen=True):
    taints: tuple[Taint, ...] = ()


class _Node(Object, frozen=True):
    resource: ClassVar[Resource] = NODE
    spec: _NodeSpec = _NodeSpec()


class _PodSpec(Wire, frozen=True):
    node_name: str = ""


class _Condition(Wire, frozen=True):
    type: str


class _PodStatus(Wire, frozen=True):
    phase: str = ""
    conditions: tuple[_Condition, ...] = ()


class _Pod(Object, frozen=True):
    resource: ClassVar[Resource] = POD
    spec: _PodSpec = _PodSpec()
    status: _PodStatus = _PodStatus()


class FailureRecovery:
    """Reconciles the terminating pods that have opted in, queued or not. It owns a watch of all pods and nodes."""

    def __init__(self, client: Client, events: EventRecorder, clock: Clock) -> None:
        self._client, self._events, self._clock = client, events, clock
        self._pods, self._nodes = Store.typed(client, _Pod), Store.typed(client, _Node)
        self._on_node = self._pods.index(lambda pod: [pod.spec.node_name] if _is_candidate(pod) else [])
        self._work = WorkQueue("Pod", self._reconcile, clock, workers=4)

    async def run(self) -> None:
        follow(self._pods, self._pod_changed)
        follow(self._nodes, self._node_changed, lambda node: node.spec)
        async with asyncio.TaskGroup() as tasks:
            for part in (self._pods, self._nodes, self._work):
                tasks.create_task(part.run())

    def _pod_changed(self, pod: _Pod) -> None:
        if _is_candidate(pod):
            self._work.add(pod.metadata.key)

    def _node_changed(self, node: _Node) -> None:
        for pod in self._on_node[node.metadata.name]:
            self._work.add(pod.metadata.key)

    async def _reconcile(self, key: str) -> float | None:
        pod = self._pods.get(key)
        if pod is None or pod.metadata.deletion_timestamp is None or not _is_candidate(pod):
            return None
        node = self._nodes.get(pod.spec.node_name)
        if node is None or all(taint.key != _UNREACHABLE for taint in node.spec.taints):
            return None
        marked = any(each.type == _CONDITION for each in pod.status.conditions)
        if not marked:
            if self._clock() < (due := pod.metadata.deletion_timestamp.timestamp() + PATIENCE):
                return due
            await self._mark(pod)
        elif pod.metadata.deletion_grace_period_seconds:  # with none, only finalizers keep it
            await self._client.write(requests.delete(POD, key, pod.metadata.uid, "", force=True))
        return None

    async def _mark(self, pod: _Pod) -> None:
        message = f"Node {pod.spec.node_name} is unreachable, so the pod is deleted without word that it has stopped"
        condition: Json = {"type": _CONDITION, "status": "True", "reason": _REASON, "message": message}
        condition["lastTransitionTime"] = as_datetime(self._clock())
        status = {"phase": "Succeeded" if pod.status.phase == "Succeeded" else "Failed", "conditions": [condition]}
        await self._pods.apply(pod, {"status": status}, manager="pykueue-failure-recovery", subresource="status")
        self._events.record(POD, pod.metadata, _REASON, message, warning=True)


def _is_candidate(pod: _Pod) -> bool:
    return pod.metadata.deleting and pod.metadata.annotations.get(keys.SAFE_TO_FORCEFULLY_DELETE) == "true"
