"""One stand-in kubelet for every node. It reports what a real one would, but starts no container.

Like a controller, it queues the keys of pods and acts on what is true when a key's turn comes.
"""

import asyncio
import logging
import math
from datetime import UTC, datetime

from pykueue.api.meta import Untyped
from pykueue.api.resources import NODE, POD
from pykueue.kube import Client, Conflict, KubeError, NotFound, Store, requests
from pykueue.local import pods

log = logging.getLogger(__name__)

_RETRY_DELAY = 1.0


class Kubelet:
    """The simulated kubelet. Owns the queue of pods to look at, and the time at which each running pod ends."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._nodes = Store.untyped(client, NODE)
        self._pods = Store.untyped(client, POD, field_selector="spec.nodeName!=")
        self._pods.subscribe(self._pod_changed)
        self._queue: asyncio.Queue[str] = asyncio.Queue()
        self._ends_at: dict[str, float] = {}  # by UID, on the event loop's clock

    async def run(self) -> None:
        """Work until cancelled."""
        async with asyncio.TaskGroup() as watches:
            watches.create_task(self._nodes.run())
            watches.create_task(self._pods.run())
            await self._nodes.synced.wait()
            while True:
                key = await self._queue.get()
                try:
                    await self._advance(key)
                except (Conflict, NotFound):
                    pass  # the pod has changed, which queues it again
                except KubeError as error:
                    log.warning("cannot report on pod %s, will retry: %s", key, error)
                    self._revisit(key, _RETRY_DELAY)

    def _pod_changed(self, old: Untyped | None, new: Untyped | None) -> None:
        if new:
            self._queue.put_nowait(new.metadata.key)
        elif old:
            self._ends_at.pop(old.metadata.uid, None)

    def _revisit(self, key: str, delay: float) -> None:
        asyncio.get_running_loop().call_later(delay, self._queue.put_nowait, key)

    async def _advance(self, key: str) -> None:
        pod = self._pods.get(key)
        if pod is None:
            return
        now = timestamp()
        if not self._nodes.get(pod.body["spec"]["nodeName"]):
            self._revisit(key, _RETRY_DELAY)  # until the node appears, or Kubernetes collects the orphan
        elif pods.has_ended(pod.body):
            if pod.metadata.deletion_grace_period_seconds:
                await finish_deletion(self._client, pod)
        elif pod.metadata.deleting:
            await self._pods.patch(pod, {"status": pods.ended(pod.body, now)}, subresource="status")
        elif pod.body["status"].get("phase") != "Running":
            await self._pods.patch(pod, {"status": pods.running(pod.body, now)}, subresource="status")
        elif resized := pods.resized(pod.body):
            await self._pods.patch(pod, {"status": resized}, subresource="status")
        elif (left := self._time_left(pod)) <= 0:
            await self._pods.patch(pod, {"status": pods.ended(pod.body, now)}, subresource="status")
        elif math.isfinite(left):
            self._revisit(key, left)

    def _time_left(self, pod: Untyped) -> float:
        now = asyncio.get_running_loop().time()
        return self._ends_at.setdefault(pod.metadata.uid, now + pods.lifetime(pod.body)) - now


async def finish_deletion(client: Client, pod: Untyped) -> None:
    """Remove a deleted pod whose containers have stopped."""
    await client.write(requests.delete(POD, pod.metadata.key, pod.metadata.uid, "", force=True))


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
