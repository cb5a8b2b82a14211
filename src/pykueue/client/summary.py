"""A Workload in the few facts that people look for. Pure."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from pykueue.api import state
from pykueue.api.conditions import Condition, find
from pykueue.api.workload import Workload

Status = state.Phase


@dataclass(frozen=True, slots=True)
class WorkloadSummary:
    """`reason` and `message` say why it waits, or how it ended."""

    name: str
    namespace: str
    jobs: tuple[str, ...]  # its owners as kubectl names them, such as job.batch/train; a pod group has many
    local_queue: str
    cluster_queue: str  # where it holds quota, or held it when it finished
    status: Status
    reason: str
    message: str
    active: bool
    priority: int
    priority_class: str
    pods: int  # without those that have finished and are not replaced, until the job has ended
    flavors: tuple[str, ...]
    evictions: int
    worker_cluster: str
    created_at: datetime | None
    admitted_at: datetime | None
    finished_at: datetime | None
    user: str = ""  # its submitter, if one was recorded
    deleted: bool = False  # only in a watch: this is the last that was seen of it

    @property
    def succeeded(self) -> bool:
        return self.status == "Finished" and self.reason == "Succeeded"

    @property
    def waits(self) -> bool:
        return self.status == "Pending" and self.active

    def matches(self, local_queue: str, cluster_queue: str, statuses: Collection[str], user: str = "") -> bool:
        """An empty argument matches anything."""
        pairs = (local_queue, self.local_queue), (cluster_queue, self.cluster_queue), (user, self.user)
        return all(wanted in ("", own) for wanted, own in pairs) and (
            not statuses or self.status.lower() in map(str.lower, statuses)
        )

    def run_time(self, now: datetime) -> timedelta | None:
        """From the current admission to the finish, or to `now`."""
        return (self.finished_at or now) - self.admitted_at if self.admitted_at else None


def summarize(workload: Workload) -> WorkloadSummary:
    metadata, spec, admission = workload.metadata, workload.spec, workload.status.admission
    admitted, finished = state.holds(workload, state.ADMITTED), state.holds(workload, state.FINISHED)
    assignments = admission.pod_set_assignments if admission else ()
    granted = {each.name: each.count for each in assignments if each.count is not None}
    status = state.phase(workload)
    done = {} if status == "Finished" else {each.name: each.count for each in workload.status.reclaimable_pods}
    telling = _telling_condition(workload, status)
    stats = workload.status.scheduling_stats
    return WorkloadSummary(
        name=metadata.name,
        namespace=metadata.namespace,
        jobs=tuple(f"{type_name(owner.kind, owner.group)}/{owner.name}" for owner in metadata.owner_references),
        local_queue=spec.queue_name,
        cluster_queue=admission.cluster_queue if admission else "",
        status=status,
        reason=telling.reason if telling else "",
        message=telling.message if telling else "",
        active=spec.active,
        priority=spec.priority or 0,
        priority_class=spec.priority_class_ref.name if spec.priority_class_ref else "",
        pods=sum(
            min(granted.get(each.name, each.count), max(0, each.count - done.get(each.name, 0)))
            for each in spec.pod_sets
        ),
        flavors=tuple(sorted({flavor for each in assignments for flavor in each.flavors.values()})),
        evictions=sum(each.count for each in stats.evictions) if stats else 0,
        worker_cluster=workload.status.cluster_name,
        created_at=metadata.creation_timestamp,
        admitted_at=admitted.last_transition_time if admitted else None,
        finished_at=finished.last_transition_time if finished else None,
        user=state.submitter(metadata),
    )


def type_name(kind: str, group: str) -> str:
    """A kind as kubectl prints it: `pod`, or `job.batch`."""
    return f"{kind.lower()}.{group}" if group else kind.lower()


def _telling_condition(workload: Workload, status: Status) -> Condition | None:
    """The condition that says most about the status."""
    evicted = state.holds(workload, state.EVICTED)
    match status:
        case "Finished":
            return state.holds(workload, state.FINISHED)
        case "Admitted":
            return evicted
        case "QuotaReserved":
            return evicted or state.fails(workload, state.ADMITTED)
    waiting = find(workload.status.conditions, state.QUOTA_RESERVED)
    return (waiting or evicted) if workload.spec.active else (evicted or waiting)
