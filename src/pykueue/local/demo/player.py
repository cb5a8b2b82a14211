"""Plays the story on a cluster, and keeps a view up with what the cluster shows."""

import asyncio
import time
from collections.abc import Callable
from typing import Protocol

from pykueue.api.queues import ClusterQueue
from pykueue.api.resources import JOB
from pykueue.api.workload import Workload
from pykueue.kube import Store
from pykueue.local.cluster import LocalCluster
from pykueue.local.demo.board import Board, State, read_board
from pykueue.local.demo.story import JOBS, STORY, Scene
from pykueue.local.errors import LocalClusterError
from pykueue.local.manifests import create_all

_FRAME = 0.1
_READING_TIME = 2.0
_TIME_LIMIT = 180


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
