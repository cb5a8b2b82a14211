"""The rows of `pykueue jobs`, made from objects that a list or a cache supplies. Pure."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pykueue.api import arrays, keys, state
from pykueue.api.arrays import JobArray
from pykueue.api.conditions import Condition, find
from pykueue.api.meta import Json, ObjectMeta, Untyped
from pykueue.api.resources import JOB
from pykueue.api.workload import Workload
from pykueue.client.interactive import is_interactive
from pykueue.client.summary import WorkloadSummary, summarize, type_name

State = Literal["Running", "Stopping", "Waiting", "Stopped", "Failed", "Succeeded"]
Cause = Literal["", "OutOfMemory", "TimeLimit", "Preempted"]

_ORDER: Sequence[State] = ("Running", "Stopping", "Waiting", "Stopped", "Failed", "Succeeded")
_TIMED_OUT = "MaximumExecutionTimeExceeded"
_PAST_DEADLINE = "Job was active longer than specified deadline"


@dataclass(frozen=True, slots=True, kw_only=True)
class JobRow:
    """One job of any kind, or one whole array."""

    job: str
    """As `TYPE/NAME`."""
    name: str
    namespace: str
    user: str
    queue: str
    state: State
    reason: str = ""
    """One word for why it waits, or how it ended."""
    message: str = ""
    """The same as a sentence. For an array, how far it has come."""
    cause: Cause = ""
    """What ended it or, if it is to run again, its last run."""
    exit_code: int | None = None
    """Of the container that failed, while its pod exists in this cluster. 0 if the job succeeded."""
    seconds_used: int | None = None
    """Over all its runs. For an array, of its points that still exist."""
    seconds_left: int | None = None
    """Of its time limit, until it has ended."""
    estimated_start: datetime | None = None
    submitted_at: datetime | None = None
    finished_at: datetime | None = None
    evictions: int = 0
    workload: str = ""

    @property
    def is_array(self) -> bool:
        return self.job.startswith(f"{type_name(JobArray.resource.kind, JobArray.resource.group)}/")

    @property
    def has_ended(self) -> bool:
        return self.state in ("Failed", "Succeeded")


def job_rows(
    workloads: Iterable[Workload],
    now: datetime,
    *,
    jobs: Iterable[Json] = (),
    job_arrays: Iterable[JobArray] = (),
    pods: Iterable[Json] = (),
) -> list[JobRow]:
    """A row for each job, oldest first, without estimated starts.

    `jobs` are queued batch Jobs, which get a row even without a Workload. `pods` are failed ones, for exit codes.
    """
    failed: dict[tuple[str, str], list[Json]] = defaultdict(list)
    for pod in pods:
        meta = pod["metadata"]
        failed[meta["namespace"], (meta.get("annotations") or {}).get(keys.WORKLOAD, "")].append(pod)
    by_uid = {each.metadata.uid: each for each in job_arrays}
    points: dict[str, list[JobRow]] = defaultdict(list)
    rows: dict[tuple[str, str], JobRow] = {}
    for workload in workloads:
        meta = workload.metadata
        if state.parent_key(workload) or (summary := summarize(workload)).reason == "WorkloadSliceReplaced":
            continue
        if meta.deleting and summary.status != "Admitted":  # what is left of a job that was cancelled
            continue
        row = _of_workload(workload, summary, failed.get((meta.namespace, meta.name), ()), now)
        if meta.labels.get(keys.ARRAY_UID) in by_uid:
            points[meta.labels[keys.ARRAY_UID]].append(row)
        else:  # a job may have several Workloads, as when it is being resized
            rows[row.namespace, row.job] = min(rows.get((row.namespace, row.job), row), row, key=_liveliness)
    for job in jobs:
        meta = job["metadata"]
        key = meta["namespace"], f"{type_name(JOB.kind, JOB.group)}/{meta['name']}"
        is_part = any(each.get("controller") and each["kind"] != "CronJob" for each in meta.get("ownerReferences", ()))
        if key not in rows and not is_part:
            rows[key] = _without_workload(key[1], job)
        if key in rows and rows[key].message == _PAST_DEADLINE and is_interactive(job):  # the deadline was its lease
            rows[key] = dataclasses.replace(rows[key], cause="", message="Its client has gone")
    found = [*rows.values(), *(_of_array(array, points[uid]) for uid, array in by_uid.items())]
    return sorted(found, key=lambda row: (row.submitted_at or now, row.namespace, row.job))


def _liveliness(row: JobRow) -> int:
    return _ORDER.index(row.state)


def _named(job: str, meta: ObjectMeta, queue: str, job_state: State) -> JobRow:
    return JobRow(
        job=job,
        name=job.partition("/")[2],
        namespace=meta.namespace,
        user=state.submitter(meta),
        queue=queue,
        state=job_state,
        submitted_at=meta.creation_timestamp,
    )


def _of_workload(workload: Workload, summary: WorkloadSummary, failed: Sequence[Json], now: datetime) -> JobRow:
    meta, limit = workload.metadata, state.time_limit(workload)
    evicted = state.holds(workload, state.EVICTED)
    timed_out = evicted is not None and evicted.reason.endswith(_TIMED_OUT) and not summary.active
    job_state = _state(summary, evicted, timed_out)
    used = workload.status.accumulated_past_execution_time_seconds or 0
    if (since := state.running_since(workload)) is not None:
        used += max(0, int((summary.finished_at or now).timestamp() - since))
    if timed_out:  # at which the count starts again
        used = limit or used
    cause: Cause = ""
    exit_code = 0 if job_state == "Succeeded" else None
    if timed_out or (job_state == "Failed" and summary.message == _PAST_DEADLINE):
        cause = "TimeLimit"
    elif evicted and evicted.reason == state.PREEMPTED and job_state != "Succeeded":
        cause = "Preempted"
    elif job_state == "Failed":
        exit_code, cause = _failure(failed)
    has_ended = job_state in ("Failed", "Succeeded")
    is_pod_group = keys.IS_GROUP_WORKLOAD in meta.annotations and keys.JOB_OWNER_GVK not in meta.annotations
    owners = [each for each in summary.jobs if not (keys.JOB_OWNER_GVK in meta.annotations and each.startswith("pod/"))]
    return dataclasses.replace(
        _named(
            owners[0] if owners and not is_pod_group else f"workload/{meta.name}", meta, summary.local_queue, job_state
        ),
        reason=summary.reason,
        message=summary.message,
        cause=cause,
        exit_code=exit_code,
        seconds_used=used if used or since is not None else None,
        seconds_left=None if has_ended or limit is None else max(0, limit - used),
        finished_at=evicted.last_transition_time if evicted and timed_out else summary.finished_at,
        evictions=summary.evictions,
        workload=meta.name,
    )


def _state(summary: WorkloadSummary, evicted: Condition | None, timed_out: bool) -> State:
    if summary.status == "Finished":
        return "Succeeded" if summary.succeeded else "Failed"
    if timed_out:
        return "Failed"
    if summary.status == "Admitted":
        return "Stopping" if evicted or not summary.active else "Running"
    return "Waiting" if summary.active else "Stopped"


def _failure(pods: Iterable[Json]) -> tuple[int | None, Cause]:
    """The exit code and the cause of the last container to fail by itself. Those being deleted only followed it."""
    endings = [
        ("deletionTimestamp" not in pod["metadata"], ending.get("finishedAt") or "", ending["exitCode"], cause)
        for pod in pods
        for field in ("initContainerStatuses", "containerStatuses")
        for container in pod["status"].get(field) or ()
        if (ending := container["state"].get("terminated")) and ending["exitCode"]
        for cause in [_cause(ending.get("reason"), pod["status"].get("reason"))]
    ]
    return max(endings)[2:] if endings else (None, "")


def _cause(of_container: str | None, of_pod: str | None) -> Cause:
    return "OutOfMemory" if of_container == "OOMKilled" else "TimeLimit" if of_pod == "DeadlineExceeded" else ""


def _without_workload(name: str, job: Json) -> JobRow:
    """The row of a batch Job whose Workload has been cleared away, or is yet to be made."""
    meta, status = Untyped.of(job).metadata, job.get("status") or {}
    row = _named(
        name, meta, meta.labels.get(keys.QUEUE_NAME, ""), "Waiting" if job["spec"].get("suspend") else "Running"
    )
    for each in status.get("conditions") or ():
        if each["type"] in ("Complete", "Failed") and each["status"] == "True":
            end, succeeded = datetime.fromisoformat(each["lastTransitionTime"]), each["type"] == "Complete"
            began = status.get("startTime")
            return dataclasses.replace(
                row,
                state="Succeeded" if succeeded else "Failed",
                reason="Succeeded" if succeeded else "Failed",
                message=each.get("message", ""),
                cause="TimeLimit" if each.get("message") == _PAST_DEADLINE else "",
                exit_code=0 if succeeded else None,
                seconds_used=int((end - datetime.fromisoformat(began)).total_seconds()) if began else None,
                finished_at=end,
            )
    return dataclasses.replace(row, message="It has no Workload")


def _of_array(array: JobArray, points: Sequence[JobRow]) -> JobRow:
    meta, status, kind = array.metadata, array.status, JobArray.resource
    states: dict[str, State] = {arrays.COMPLETE: "Succeeded", arrays.FAILED: "Failed", arrays.SUSPENDED: "Stopped"}
    holding = (find(status.conditions, type) for type in (*states, arrays.BLOCKED))
    telling = next((each for each in holding if each and each.status == "True"), None)
    job_state = states.get(telling.type if telling else "") or ("Running" if status.running else "Waiting")
    row = _named(
        f"{type_name(kind.kind, kind.group)}/{meta.name}", meta, meta.labels.get(keys.QUEUE_NAME, ""), job_state
    )
    first = next((each for each in points if each.state == job_state and job_state in ("Waiting", "Failed")), None)
    why = (first or telling) if job_state == "Waiting" else None
    return dataclasses.replace(
        row,
        reason=why.reason if why else telling.reason if telling else "",
        message="; ".join(filter(None, (arrays.progress(status), why.message if why else ""))),
        cause=first.cause if first else "",
        exit_code=first.exit_code if first else 0 if job_state == "Succeeded" else None,
        seconds_used=sum(each.seconds_used or 0 for each in points) or None,
        finished_at=telling.last_transition_time if telling and row.has_ended else None,
        evictions=sum(each.evictions for each in points),
        workload=first.workload if first else "",
    )
