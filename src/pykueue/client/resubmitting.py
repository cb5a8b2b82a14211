"""An existing job as a new submission: what its user sent, without what the cluster has added since."""

import base64
import re
from contextlib import suppress

from pykueue.api import dependencies, keys, peers
from pykueue.api.arrays import POINT_LABELS
from pykueue.api.config.settings import BUILT_IN
from pykueue.api.meta import Json, Resource, Untyped
from pykueue.api.resources import CONFIG_MAP, JOB, JOB_NAME_LABELS, POD
from pykueue.api.workload import Workload
from pykueue.client import arrays, batch, objects, related, submitting
from pykueue.client.interactive import is_interactive
from pykueue.client.objects import BadArgument
from pykueue.client.options import JobOptions
from pykueue.client.related import FoundJob
from pykueue.client.submitting import Note, Submission
from pykueue.jobs import JobError, remote
from pykueue.jobs.registry import kind_named
from pykueue.jobs.templates import ADMISSION_KEYS, dig, put
from pykueue.kube import Client

_INSTANCE_LABELS = ("job-name", "controller-uid", "batch.kubernetes.io/controller-uid", JOB_NAME_LABELS["batch"])
_NOT_REPEATED = (
    *_INSTANCE_LABELS,
    *(keys.STOPPED, keys.STOPPING, keys.RESUMED_AT, keys.SUBMITTED_AT, keys.SUBMITTER, keys.LAST_LINES),
    *(keys.PREBUILT_WORKLOAD_NAME, *POINT_LABELS),
    "kubectl.kubernetes.io/last-applied-configuration",
)
_DEPENDENCIES = {"after", "after_any", "after_failure"}


def can_repeat(resource: Resource) -> bool:
    return resource not in (POD, Workload.resource) and resource.group != "apps"


async def prepare(client: Client, job: FoundJob, options: JobOptions, note: Note, *, failed: bool) -> Submission:
    """A submission that repeats a job, an array or, with `failed`, the array's failed points."""
    if job.is_workload:
        owner, *_ = await related.owners_of(client, job.object.metadata)
        job = FoundJob(owner, await objects.read(client, owner))
    body = job.object.body
    if job.is_workload or not can_repeat(job.target.resource):
        raise BadArgument(f"{job.target} cannot be repeated; create it again from its manifest")
    if job.target.resource == JOB and is_interactive(body):
        raise BadArgument(f"{job.target} was interactive, and needs a client to attach; use `pykueue run` again")
    if failed and not arrays.is_array(body):
        raise BadArgument(f"{job.target} is not an array, so it has no failed points; leave out --failed")
    if failed and "array" in options:
        raise BadArgument("the failed points are the new array's indexes; leave out --array or --failed")
    if arrays.is_array(body):
        indexes, has_run = arrays.indexes_of(body, failed=failed), bool(dig(body, "status", "created"))
        manifest = _as_new(arrays.template_of(body))
    else:
        indexes, has_run = "", not dependencies.why_waiting(job.object.metadata.annotations)
        workloads = [objects.typed(each, Workload) for each in await related.workloads_of(client, job)]
        manifest = _as_new(_unstarted(job.target.resource, job.object, workloads))
    annotations = manifest["metadata"]["annotations"]
    if has_run or _DEPENDENCIES & options.keys():
        annotations = manifest["metadata"]["annotations"] = dependencies.without(annotations)
    archive = b""
    if keys.CODE in annotations and not options.get("code"):
        archive = await _code_of(client, job, annotations[keys.CODE])
        manifest = batch.with_options(manifest, {}, config_map=submitting.code_name())
    submission = submitting.prepare(manifest, options, note)
    repeats_indexes = indexes and "array" not in options
    manifest = arrays.job_array(submission.manifest, indexes) if repeats_indexes else submission.manifest
    return Submission(manifest, submission.archive or archive)


def _unstarted(resource: Resource, job: Untyped, workloads: list[Workload]) -> Json:
    """The job without its flavors' node selectors and the rest that an admission has added."""
    names = (name for name in BUILT_IN if name == f"{resource.group}/{resource.kind.lower()}")
    for kind in map(kind_named, names if workloads else ()):
        with suppress(JobError):
            return remote.as_submitted(kind, kind.read(job, lambda *_: None), workloads[-1].spec.pod_sets)
    return job.body


def _as_new(body: Json) -> Json:
    """A manifest with a new name, and nothing that belongs to the one object."""
    old = body["metadata"]
    metadata: Json = {"namespace": old["namespace"], "generateName": _stem(old)}
    for part in ("labels", "annotations"):
        metadata[part] = {key: value for key, value in (old.get(part) or {}).items() if key not in _NOT_REPEATED}
    annotations = metadata["annotations"]
    for key in dependencies.noted(annotations):
        del annotations[key]
    gates = [each for each in annotations.pop(keys.ADMISSION_GATED_BY, "").split(",") if each not in ("", keys.UPLOAD)]
    annotations |= {keys.ADMISSION_GATED_BY: ",".join(gates)} if gates else {}
    job = {field: value for field, value in body.items() if field != "status"} | {"metadata": metadata}
    if batch.is_batch_job(job):
        for key in (*_INSTANCE_LABELS, *ADMISSION_KEYS, *POINT_LABELS):
            for part in ("labels", "annotations"):
                put(job, ("spec", "template", "metadata", part, key), None)
        for field in ("selector", "manualSelector", "suspend"):
            put(job, ("spec", field), None)
        if dig(job, "spec", "template", "spec", "subdomain") == peers.PREFIX + old["name"]:
            put(job, ("spec", "template", "spec", "subdomain"), None)
    return job


def _stem(metadata: Json) -> str:
    """The start of the new name, which does not grow when a repeat is repeated."""
    stem = metadata.get("generateName", "")
    return batch.stem(stem if stem and re.fullmatch(f"{re.escape(stem)}.{{5}}", metadata["name"]) else metadata["name"])


async def _code_of(client: Client, job: FoundJob, name: str) -> bytes:
    stored = await client.find(CONFIG_MAP, f"{job.target.namespace}/{name}")
    if not (archive := dig(stored, "binaryData", batch.ARCHIVE)):
        raise BadArgument(f"the code of {job.target} is not stored, as ConfigMap {name} is missing; give --code")
    return base64.b64decode(archive)
