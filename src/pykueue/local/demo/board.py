"""What the demo shows and waits for: GPU queues and their Jobs, read from the cluster's objects. Pure."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from pykueue.api import quantity
from pykueue.api.conditions import Condition, find
from pykueue.api.meta import Json, Untyped
from pykueue.api.queues import ClusterQueue
from pykueue.api.state import phase
from pykueue.api.workload import Workload
from pykueue.local.manifests import GPU

_IN_WORDS = {
    "WaitingForQuota": "not enough free quota",
    "WaitingForPreemptedWorkloads": "preempted Jobs are stopping",
    "PendingEvaluation": "back in the queue",
    "InCohortReclamation": "GPUs reclaimed by owner",
    "InClusterQueue": "outranked in its own queue",
}


class State(StrEnum):
    WAITING = "Waiting"
    STARTING = "Starting"
    RUNNING = "Running"
    PREEMPTED = "Preempted"
    FINISHED = "Finished"
    FAILED = "Failed"


@dataclass(frozen=True, slots=True)
class QueueRow:
    name: str
    quota: int
    used: int  # borrowed GPUs included
    borrowed: int
    waiting: int


@dataclass(frozen=True, slots=True)
class JobRow:
    name: str
    queue: str
    gpus: int
    priority: int
    state: State
    note: str  # why it is not running, or that it had to start again

    @property
    def summary(self) -> str:
        return f"{self.state} ({self.note})" if self.note else self.state


@dataclass(frozen=True, slots=True)
class Board:
    queues: Mapping[str, QueueRow]
    jobs: Mapping[str, JobRow]

    def shows(self, state: State, *names: str) -> bool:
        return all(name in self.jobs and self.jobs[name].state is state for name in names)

    def any_is(self, state: State) -> bool:
        return any(job.state is state for job in self.jobs.values())


def read_board(queues: Iterable[ClusterQueue], jobs: Iterable[Untyped], workloads: Iterable[Workload]) -> Board:
    """The queues that are in a cohort, and the Jobs that have a Workload, in the order of their creation."""
    by_job = {owner.uid: workload for workload in workloads for owner in workload.metadata.owner_references}
    in_order = sorted(jobs, key=lambda job: (job.metadata.creation_timestamp, job.metadata.name))
    return Board(
        {queue.metadata.name: _queue_row(queue) for queue in queues if queue.spec.cohort_name},
        {job.metadata.name: _job_row(job, by_job[job.metadata.uid]) for job in in_order if job.metadata.uid in by_job},
    )


def _queue_row(queue: ClusterQueue) -> QueueRow:
    flavors = [flavor for group in queue.spec.resource_groups for flavor in group.flavors]
    quotas = [quota for flavor in flavors for quota in flavor.resources if quota.name == GPU]
    usages = [usage for flavor in queue.status.flavors_usage for usage in flavor.resources if usage.name == GPU]
    return QueueRow(
        name=queue.metadata.name,
        quota=_total(quota.nominal_quota for quota in quotas),
        used=_total(usage.total for usage in usages),
        borrowed=_total(usage.borrowed for usage in usages),
        waiting=queue.status.pending_workloads or 0,
    )


def _job_row(job: Untyped, workload: Workload) -> JobRow:
    spec = job.body["spec"]
    gpus_per_pod = _total(c["resources"].get("limits", {}).get(GPU) for c in spec["template"]["spec"]["containers"])
    state, note = _state(job.body["status"], workload)
    return JobRow(
        name=job.metadata.name,
        queue=workload.spec.queue_name,
        gpus=spec["parallelism"] * gpus_per_pod,
        priority=workload.spec.priority or 0,
        state=state,
        note=note,
    )


def _state(job_status: Json, workload: Workload) -> tuple[State, str]:
    outcomes = {c["type"]: c.get("message", "") for c in job_status.get("conditions", []) if c["status"] == "True"}
    if "Complete" in outcomes:
        return State.FINISHED, ""
    if "Failed" in outcomes:
        return State.FAILED, outcomes["Failed"]
    preempted = find(workload.status.conditions, "Preempted")
    if preempted and preempted.status == "True":
        return State.PREEMPTED, _in_words(preempted)
    if phase(workload) in ("Pending", "QuotaReserved"):
        return State.WAITING, _in_words(find(workload.status.conditions, "QuotaReserved"))
    started = any(job_status.get(pods) for pods in ("ready", "succeeded", "uncountedTerminatedPods"))
    return State.RUNNING if started else State.STARTING, "resumed" if preempted else ""


def _in_words(condition: Condition | None) -> str:
    return _IN_WORDS.get(condition.reason, condition.message) if condition else ""


def _total(quantities: Iterable[quantity.Quantity | None]) -> int:
    return int(sum(quantity.parse(amount or 0) for amount in quantities))
