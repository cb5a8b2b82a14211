"""Manifests of arrays and pipelines. Pure."""

from collections.abc import Iterable

from pykueue.api import dependencies, keys
from pykueue.api.arrays import JobArray, parse_array
from pykueue.api.meta import Json
from pykueue.api.resources import JOB
from pykueue.client.objects import BadArgument


def job_array(job: Json, indexes: str) -> Json:
    """A JobArray that runs a batch Job once for each of `indexes`, written as in Slurm: `0-11%3`, `1,5`, `0-90:10`."""
    if (job.get("apiVersion"), job.get("kind")) != (JOB.api_version, JOB.kind):
        raise BadArgument(f"only a batch Job can be made an array, and this is a {job.get('kind')}")
    try:
        indexes, limit = parse_array(indexes)
    except ValueError as error:
        raise BadArgument(f"array: {error}") from None
    spec = {"indexes": indexes, **({"maxRunning": limit} if limit else {}), "jobTemplate": {"spec": job.get("spec")}}
    kind = JobArray.resource
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": job.get("metadata") or {}, "spec": spec}


def is_array(manifest: Json) -> bool:
    return (manifest.get("apiVersion"), manifest.get("kind")) == (JobArray.resource.api_version, JobArray.resource.kind)


def template_of(array: Json) -> Json:
    """The Job that `job_array` would turn into this array."""
    template, metadata = array["spec"]["jobTemplate"], dict(array.get("metadata") or {})
    for part, own in (template.get("metadata") or {}).items():
        metadata[part] = (metadata.get(part) or {}) | own
    return {"apiVersion": JOB.api_version, "kind": JOB.kind, "metadata": metadata, "spec": template["spec"]}


def indexes_of(array: Json, *, failed: bool = False) -> str:
    """The `indexes` of `job_array` that repeat an array, or only its failed points."""
    spec = array["spec"]
    indexes = (array.get("status") or {}).get("failedIndexes") if failed else spec["indexes"]
    if not indexes:
        raise BadArgument(f"no point of array {array['metadata']['name']} has failed, so there is nothing to repeat")
    return f"{indexes}%{spec['maxRunning']}" if spec.get("maxRunning") else str(indexes)


def with_dependencies(
    job: Json, *, after: Iterable[str] = (), after_any: Iterable[str] = (), after_failure: Iterable[str] = ()
) -> Json:
    """A job of any kind that starts only once these `TYPE/NAME`s have succeeded, ended and failed, respectively."""
    metadata = job.get("metadata") or {}
    annotations = dict(metadata.get("annotations") or {})
    for key, given in ((keys.AFTER, after), (keys.AFTER_ANY, after_any), (keys.AFTER_FAILURE, after_failure)):
        if names := [given] if isinstance(given, str) else list(given):
            text = ",".join([*filter(None, [annotations.get(key)]), *names])
            try:
                annotations[key] = ",".join(dict.fromkeys(map("/".join, dependencies.parse_references(text))))
            except ValueError as error:
                raise BadArgument(f"{key.partition('/')[2]}: {error}") from None
    return {**job, "metadata": {**metadata, "annotations": annotations}} if annotations else job
