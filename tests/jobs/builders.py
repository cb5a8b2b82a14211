"""Jobs, pods and Workloads that state only what a test cares about."""

from datetime import UTC, datetime

from msgspec.structs import replace

from pykueue.api import keys
from pykueue.api.conditions import Condition
from pykueue.api.meta import Untyped
from pykueue.api.workload import Admission, PodSetAssignment, WorkloadStatus
from pykueue.jobs import compose
from pykueue.jobs.batch import BATCH_JOB, BatchJob
from pykueue.jobs.pods.pod import Pod

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
QUEUED = {keys.QUEUE_NAME: "main"}
ELASTIC = {keys.ELASTIC_JOB: "true"}


def nothing(resource, key):
    return None


def view(cls, body, related=nothing):
    return cls(Untyped.of(body), related)


def pod_spec(cpu="1", **more):
    return {"containers": [{"name": "main", "image": "busybox", "resources": {"requests": {"cpu": cpu}}}], **more}


def metadata(name="demo", *, labels=QUEUED, annotations=None, **more):
    identity = {"name": name, "namespace": "ns", "uid": f"uid-{name}", "creationTimestamp": "2026-01-01T00:00:00Z"}
    return {**identity, "labels": labels, "annotations": annotations or {}, **more}


def job(*, labels=QUEUED, annotations=None, status=None, generation=1, **spec):
    meta = metadata(labels=labels, annotations=annotations, generation=generation)
    spec = {"suspend": True, "parallelism": 2, "template": {"spec": pod_spec()}, **spec}
    return view(BatchJob, {"metadata": meta, "spec": spec, "status": status or {}})


def pod(name="a", *, phase="Pending", gated=False, held=True, deleted=False, conditions=(), spec=None, **meta):
    meta = metadata(name, finalizers=[keys.MANAGED] * held, **meta)
    spec = spec or pod_spec()
    if deleted:
        meta |= {"deletionTimestamp": "2026-01-01T12:00:00Z", "deletionGracePeriodSeconds": 30}
    if gated:
        spec["schedulingGates"] = [{"name": keys.ADMISSION}, {"name": keys.TOPOLOGY}]
    if phase != "Pending":
        spec["nodeName"] = "node"
    status = {"phase": phase, "conditions": [{"type": type, "status": "True"} for type in conditions]}
    return view(Pod, {"metadata": meta, "spec": spec, "status": status})


def after(job, edits):
    """The job once the first edit is made."""
    return view(type(job), edits[0].body)


def workload(job):
    return compose.workload_for(BATCH_JOB.resource, job, job.pod_sets(), compose.Priority(), ())


def with_conditions(workload, *types):
    added = tuple(Condition(type, "True", type, "", NOON) for type in types)
    return replace(workload, status=replace(workload.status, conditions=workload.status.conditions + added))


def admitted(workload, checks=(), **assignment):
    given = tuple(PodSetAssignment(each.name, **{"count": each.count, **assignment}) for each in workload.spec.pod_sets)
    status = WorkloadStatus(admission=Admission("cq", given), admission_checks=checks)
    return with_conditions(replace(workload, status=status), "QuotaReserved", "Admitted")
