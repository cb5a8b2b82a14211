"""The remote job: the object that a worker cluster runs in its place. What differs by kind is the adapter's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pykueue.api import dependencies, keys
from pykueue.api.meta import Json, ObjectMeta, Resource, Untyped
from pykueue.api.workload import PodSet, Workload
from pykueue.jobs.compose import put_identifier
from pykueue.jobs.job import MULTIKUEUE, Edit, Job, JobKind, ManagedBy, Outcome
from pykueue.jobs.pods.leader_worker_set import LeaderWorkerSet
from pykueue.jobs.pods.pod import Pod
from pykueue.jobs.pods.serving import GroupParent
from pykueue.jobs.templates import Additions, dig, put

_MOST_STEPS_OF_A_STOP = 8


def set_managed_by(kind: JobKind, body: Json) -> None:
    """Tell the operator in this cluster to leave a new job alone, unless the job names a third party."""
    if kind.managed_by is not None and dig(body, *kind.managed_by.path) in (None, "", kind.managed_by.operator):
        put(body, kind.managed_by.path, MULTIKUEUE)


def is_managed_by_multikueue(kind: JobKind, job: Job) -> bool:
    return bool(dig(job.body, *_managed_by(kind)) == MULTIKUEUE)


def why_not_dispatchable(kind: JobKind, job: Job) -> str:
    """Why the job can never be sent to a worker, and what to do. Empty if it can."""
    if not kind.dispatchable:
        return f"A {kind.resource.kind} cannot run in a worker cluster; use a queue without a MultiKueue check"
    if kind.managed_by is not None and not is_managed_by_multikueue(kind, job):
        field = ".".join(kind.managed_by.path)
        return (
            f"The {kind.resource.kind}'s {field} is not {MULTIKUEUE}, so it would run in this cluster too;"
            " create it anew with that value, which is the default once its queue has a MultiKueue check"
        )
    if isinstance(job, Pod) and not (job.gated or job.terminated):
        return f"Pod {job.metadata.name} has started in this cluster; create it anew"
    return ""


def remote_job(kind: JobKind, job: Job, workload: Workload, marks: Mapping[str, str]) -> Json:
    """The job as it was before this cluster started it, tied to the copy of `workload`. `marks` are added labels."""
    job = _unstarted(kind, job, workload.spec.pod_sets)
    meta, body = job.metadata, job.draft()
    labels = {key: value for key, value in meta.labels.items() if key != keys.PREBUILT_WORKLOAD_NAME}
    body["metadata"] = {
        "name": meta.name,
        "namespace": meta.namespace,
        "labels": {**labels, **marks},
        "annotations": dependencies.without(meta.annotations) | {keys.COPY_OF: meta.uid},
    }
    body["metadata"]["annotations"].pop(keys.LAST_LINES, None)
    if any(each.min_count == each.count for each in workload.spec.pod_sets):  # which is refused as a job's minimum
        put(body, ("metadata", "annotations", keys.JOB_MIN_PARALLELISM), None)
    if isinstance(job, GroupParent):
        put(body, ("metadata", "annotations", keys.MULTIKUEUE_ORIGIN_UID), meta.uid)
    if not isinstance(job, LeaderWorkerSet):  # which has many Workloads
        put_identifier(body, keys.PREBUILT_WORKLOAD_NAME, workload.metadata.name, job.features)
    if is_managed_by_multikueue(kind, job):
        put(body, _managed_by(kind), None)
    job.trim(body)
    body.pop("status", None)
    return body


def as_submitted(kind: JobKind, job: Job, originals: Sequence[PodSet]) -> Json:
    """The job without what starting it has added, and without the mark that leaves it to a worker cluster."""
    job = _unstarted(kind, job, originals)
    body = job.draft()
    if is_managed_by_multikueue(kind, job):
        put(body, _managed_by(kind), None)
    return body


def updated_remote_job(job: Job, remote: Job, workload: Workload) -> Json:
    """The remote job with the edits that it can take. An elastic one grows only as far as `workload` covers."""
    body = remote.draft()
    if job.elastic:
        paid = {each.name: each.count for each in workload.spec.pod_sets}
        if any(each.count > paid.get(each.name, 0) for each in job.pod_sets()):
            return body
        put_identifier(body, keys.PREBUILT_WORKLOAD_NAME, workload.metadata.name, job.features)
    job.pass_on(body)
    return body


def stands_for(remote: ObjectMeta, local: ObjectMeta) -> bool:
    """Whether a remote job was sent for this job, and not for an earlier one of its name. Kueue does not say."""
    return remote.annotations.get(keys.COPY_OF, local.uid) == local.uid


def workload_name(remote: Job) -> str:
    """The Workload that a remote job was sent for. That of a LeaderWorkerSet is its first."""
    return remote.workload_names(0)[0] if isinstance(remote, LeaderWorkerSet) else remote.prebuilt_workload


def _managed_by(kind: JobKind) -> tuple[str, ...]:
    return (kind.managed_by or ManagedBy()).path


def _unstarted(kind: JobKind, job: Job, originals: Sequence[PodSet]) -> Job:
    """The job as a stop would leave it, without a status that could hold that up."""
    body = {name: value for name, value in job.body.items() if name != "status"}
    for _ in range(_MOST_STEPS_OF_A_STOP):
        job = kind.read(Untyped.of(body), job.related)
        if not (edits := job.stop(originals)) or not (body := edits[0].body):
            break
    return job


class _External(Job):
    """A kind that another controller queues. We see no more of it than `spec.managedBy` and whether it has a status."""

    suspended = True
    pods_ready = False

    @property
    def active(self) -> bool:
        return bool(self.body.get("status"))

    @property
    def outcome(self) -> Outcome | None:
        return None

    def pod_sets(self) -> tuple[PodSet, ...]:
        return ()

    def suspend(self, body: Json) -> None:
        return

    def start(self, additions: Sequence[Additions]) -> Sequence[Edit]:
        return ()

    def stop(self, originals: Sequence[PodSet]) -> Sequence[Edit]:
        return ()

    def trim(self, body: Json) -> None:
        for name in body.keys() - {"metadata", "spec"}:
            del body[name]


def external_kind(resource: Resource) -> JobKind:
    return JobKind(f"{resource.group}/{resource.kind.lower()}", resource, _External, managed_by=ManagedBy())


def is_external(kind: JobKind) -> bool:
    return kind.view is _External
