"""Keeping the end of an evicted job's logs, which would go with its pods, in an annotation of the job."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from contextlib import aclosing, suppress
from functools import partial

import msgspec

from pykueue.api import keys, state
from pykueue.api.clock import Clock
from pykueue.api.core import PodSpec
from pykueue.api.last_lines import LONGEST_LINE, MOST_CONTAINERS, MOST_LINES, LastLines, encode
from pykueue.api.resources import POD
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches
from pykueue.controller.remaining_pods import RemainingPods
from pykueue.controller.workqueue import WorkQueue
from pykueue.kube import Client, KubeError, Request, requests
from pykueue.queueing.admitted_pods import DEFAULT_GRACE, AdmittedPod, grace_period

log = logging.getLogger(__name__)

JOBS_AT_ONCE = 100
HEAD_START = 0.5
"""The most seconds that a job's stop waits for the first line of each log. A pod can be gone before its log is open."""
BYTES_A_SECOND = 2**18
"""Of one container's log. Past that, lines are skipped."""


class LastLinesKeeper:
    """Follows the logs of an evicted job until its containers exit. Owns the lines that have yet to be stored.

    A job that is not evicted costs nothing.
    """

    def __init__(self, client: Client, caches: Caches, pods: RemainingPods, clock: Clock) -> None:
        self._client, self._caches, self._pods = client, caches, pods
        self._jobs = {
            (kind.resource.group, kind.resource.kind): store
            for kind, store in caches.jobs.items()
            if not (kind.serving or kind.bare_pods)
        }
        self._unstored: dict[str, str] = {}
        self._work = WorkQueue("Workload", self._reconcile, clock, workers=JOBS_AT_ONCE)

    async def run(self) -> None:
        self._caches.workloads.subscribe(self._workload_changed)
        for workload in self._caches.workloads.outlines():
            self._workload_changed(None, workload)
        await self._work.run()

    def _workload_changed(self, old: Workload | None, new: Workload | None) -> None:
        if new and _is_stopping(new) and not (old and _is_stopping(old)) and self._pods.named_by(new):
            self._pods.spare(new, HEAD_START)
            self._work.add(new.metadata.key)

    async def _reconcile(self, key: str) -> None:
        try:
            await self._keep(key)
        finally:
            self._pods.give_up(key)

    async def _keep(self, key: str) -> None:
        workload = self._caches.workloads.get(key)
        owner = workload.metadata.controller if workload else None
        if workload and owner and (store := self._jobs.get((owner.group, owner.kind))) is not None:
            if key not in self._unstored and (tails := await self._read(workload)):
                self._unstored[key] = encode(tails)
            job = store.get(f"{workload.metadata.namespace}/{owner.name}")
            if key in self._unstored and job and job.metadata.uid == owner.uid:
                await store.patch(job, {"metadata": {"annotations": {keys.LAST_LINES: self._unstored[key]}}})
        self._unstored.pop(key, None)

    async def _read(self, workload: Workload) -> list[LastLines]:
        """The last lines of the job's first containers. Only its own pods count, as any pod can name a Workload."""
        pods = await self._pods.own(workload, [pod for pod in self._pods.named_by(workload) if pod.bound])
        containers = [
            (pod, container.name)
            for pod in sorted(pods, key=lambda pod: pod.metadata.name)[:MOST_CONTAINERS]
            for container in msgspec.json.decode(pod.size.spec, type=PodSpec).containers
        ][:MOST_CONTAINERS]
        unopened = set(range(len(containers)))

        def opened(index: int) -> None:
            unopened.discard(index)
            if not unopened:
                self._pods.give_up(workload.metadata.key)

        patience = grace_period(workload) + DEFAULT_GRACE  # a dead node never ends a stream
        tails = await asyncio.gather(
            *(self._follow(*each, patience, partial(opened, index)) for index, each in enumerate(containers))
        )
        return [each for each in tails if each.lines]

    async def _follow(self, pod: AdmittedPod, container: str, patience: float, opened: Callable[[], None]) -> LastLines:
        params = {"container": container, "follow": "true", "timestamps": "true", "tailLines": str(MOST_LINES)}
        path = f"{requests.get(POD, pod.metadata.key).path}/log"
        request = Request("GET", path, params, accept="application/json, */*")
        kept = deque[bytes]()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    while True:
                        fresh, size = deque[bytes](maxlen=MOST_LINES), 0
                        async with aclosing(self._client.watch(request)) as lines:
                            async for line in lines:
                                if not fresh:
                                    opened()
                                (kept := fresh).append(_shortened(line))
                                if (size := size + len(line) + 1) > BYTES_A_SECOND:
                                    break
                        if size <= BYTES_A_SECOND:
                            break
                        await asyncio.sleep(1)
        except KubeError as error:
            log.debug("cannot read the log of pod %s: %s", pod.metadata.key, error)
        opened()
        return LastLines(pod.metadata.name, container, tuple(line.decode(errors="replace") for line in kept))


def _is_stopping(workload: Workload) -> bool:
    return state.is_evicted(workload) and state.is_admitted(workload)


def _shortened(line: bytes) -> bytes:
    """A long line's time and its end, where a progress bar has its latest state."""
    stamp, _, text = line.partition(b" ")
    return line if len(line) <= LONGEST_LINE else b"%s ...%s" % (stamp[:40], text[-LONGEST_LINE:])
