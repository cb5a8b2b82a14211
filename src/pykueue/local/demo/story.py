"""The demo's story, as data: two teams share 16 GPUs. Pure.

A scene submits Jobs and then waits to see something. What it claims happened is said only once that has been seen.
"""

from collections.abc import Callable
from dataclasses import dataclass

from pykueue.api import keys
from pykueue.api.meta import Json
from pykueue.local.demo.board import Board, State
from pykueue.local.manifests import GPU, queue_pair

_GPUS_PER_POD = 2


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
