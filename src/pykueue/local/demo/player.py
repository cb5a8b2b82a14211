"""The demo's story, in which two teams share 16 GPUs, and playing it on a cluster.

A scene submits Jobs and then waits to see something. What it claims happened is said only once that has been seen.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from pykueue.api import keys
from pykueue.api.meta import Json
from pykueue.api.queues import ClusterQueue
from pykueue.api.resources import JOB
from pykueue.api.workload import Workload
from pykueue.kube import Store
from pykueue.local.cluster import LocalCluster
from pykueue.local.demo.board import Board, State, read_board
from pykueue.local.errors import LocalClusterError
from pykueue.local.manifests import GPU, create_all, queue_pair

_GPUS_PER_POD = 2
_FRAME = 0.1
_READING_TIME = 2.0
_TIME_LIMIT = 180


@dataclass(frozen=True, slots=True)
class Scene:
    opening: str
    creates: list[Json]
    until: Callable[[Board], bool]
    outcome: str

    @property
    def jobs(self) -> list[str]:
        return [manifest["metadata"]["name"] for manifest in self.creates if manifest["kind"] == "Job"]


def _team(name: str) -> list[Json]:
    return queue_pair(name, {GPU: "8"}, cohort="company", reclaim_within_cohort="Any")


def _job(name: str, queue: str, *, gpus: int, seconds: int, urgent: bool = False) -> Json:
    labels = {keys.QUEUE_NAME: queue} | ({keys.PRIORITY_CLASS: "urgent"} if urgent else {})
    container = {
        "name": "main",
        "image": "busybox",
        "command": ["sleep", str(seconds)],
        "resources": {"limits": {GPU: str(_GPUS_PER_POD)}},
    }
    return {
        "kind": "Job",
        "metadata": {"name": name, "namespace": "default", "labels": labels},
        "spec": {
            "parallelism": gpus // _GPUS_PER_POD,
            "completions": gpus // _GPUS_PER_POD,
            "template": {"spec": {"restartPolicy": "Never", "containers": [container]}},
        },
    }


def _admitted(board: Board, *names: str) -> bool:
    return all(board.shows(State.RUNNING, name) or board.shows(State.FINISHED, name) for name in names)


_URGENT = {"kind": "WorkloadPriorityClass", "metadata": {"name": "urgent"}, "value": 100}

STORY = (
    Scene(
        "Two teams own 8 GPUs each, and lend what is idle. Research starts a Job.",
        [*_team("research"), *_team("product"), _URGENT, _job("pretrain", "research", gpus=8, seconds=18)],
        lambda board: _admitted(board, "pretrain"),
        "It fits in research's own 8 GPUs, so it runs at once.",
    ),
    Scene(
        "Research submits three more Jobs, although its own GPUs are all in use.",
        [
            _job("sweep-1", "research", gpus=4, seconds=10),
            _job("sweep-2", "research", gpus=4, seconds=10),
            _job("sweep-3", "research", gpus=4, seconds=4),
        ],
        lambda board: any(queue.borrowed == 8 and queue.waiting == 1 for queue in board.queues.values()),
        "Two of them borrow product's idle GPUs. The third waits in the queue.",
    ),
    Scene(
        "Product comes back, and needs all 8 of its GPUs.",
        [_job("finetune", "product", gpus=8, seconds=13)],
        lambda board: _admitted(board, "finetune") and board.any_is(State.PREEMPTED),
        "The borrowers are preempted and queued again. Product has its GPUs back.",
    ),
    Scene(
        "Research submits an urgent Job. It is the last to join the queue.",
        [_job("hotfix", "research", gpus=8, seconds=4, urgent=True)],
        lambda board: _admitted(board, "hotfix") and board.any_is(State.PREEMPTED),
        "GPUs came free, and the urgent Job went ahead of those that waited longer.",
    ),
    Scene(
        "The other Jobs wait for GPUs to come free.",
        [],
        lambda board: _admitted(board, "sweep-1", "sweep-2", "sweep-3"),
        "The preempted Jobs are running again. Nobody had to resubmit them.",
    ),
)

JOBS = tuple(job for scene in STORY for job in scene.jobs)


class View(Protocol):
    def say(self, line: str) -> None: ...

    def show(self, board: Board) -> None: ...


async def play(cluster: LocalCluster, view: View) -> None:
    """Return once every Job has finished. Raise if one fails, or if they take too long."""
    queues = Store.typed(cluster.client, ClusterQueue)
    jobs = Store.untyped(cluster.client, JOB)
    workloads = Store.typed(cluster.client, Workload)
    watches = [asyncio.create_task(watch) for watch in (queues.run(), jobs.run(), workloads.run())]
    player = _Player(cluster, view, lambda: read_board(queues.values(), jobs.values(), workloads.values()))
    try:
        for scene in STORY:
            await player.play(scene)
        await player.watch_until(_is_over)
        view.say(f"All {len(JOBS)} Jobs finished.")
    finally:
        for watch in watches:
            watch.cancel()
        await asyncio.wait(watches)


class _Player:
    """One run of the demo. Owns its deadline and the list of submitted Jobs."""

    def __init__(self, cluster: LocalCluster, view: View, read: Callable[[], Board]) -> None:
        self._cluster = cluster
        self._view = view
        self._read = read
        self._deadline = time.monotonic() + _TIME_LIMIT
        self._submitted: list[str] = []

    async def play(self, scene: Scene) -> None:
        self._view.say(scene.opening)
        await create_all(self._cluster.client, scene.creates)
        self._submitted += scene.jobs
        await self._pause_for_reading()
        # On a slow machine the Jobs can finish before the scene has been seen. Then its outcome goes untold.
        board = await self.watch_until(lambda b: scene.until(b) or b.shows(State.FINISHED, *self._submitted))
        if scene.until(board):
            self._view.say(scene.outcome)
            await self._pause_for_reading()

    async def watch_until(self, seen: Callable[[Board], bool]) -> Board:
        while True:
            self._cluster.check()
            self._view.show(board := self._read())
            if seen(board):
                return board
            if time.monotonic() > self._deadline or board.any_is(State.FAILED):
                states = "; ".join(f"{job.name}: {job.summary}" for job in board.jobs.values())
                raise LocalClusterError(f"not every Job finished ({states}). Try again when the machine is less busy.")
            await asyncio.sleep(_FRAME)

    async def _pause_for_reading(self) -> None:
        until = time.monotonic() + _READING_TIME
        await self.watch_until(lambda _: time.monotonic() > until)


def _is_over(board: Board) -> bool:
    return board.shows(State.FINISHED, *JOBS) and not any(queue.used for queue in board.queues.values())
