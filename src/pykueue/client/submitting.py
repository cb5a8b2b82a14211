"""From options to a job in a cluster: its manifest, its code, and a LocalQueue that exists.

With no queue a job escapes every quota, and with a misspelt one it never runs.
"""

import asyncio
import base64
import copy
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from pykueue.api import dependencies, keys, peers
from pykueue.api.meta import Json
from pykueue.api.queues import LocalQueue
from pykueue.api.resources import CONFIG_MAP
from pykueue.client import arrays, batch, objects
from pykueue.client.objects import BadArgument, Target, resource_for
from pykueue.client.options import JobOptions, merged
from pykueue.client.related import can_be_job
from pykueue.client.variables import set_slurm_ids
from pykueue.kube import Client, Conflict, Forbidden, KubeError, requests

Note = Callable[[str], None]

_DEFAULT = "default"
_NO_JOB = "this is not a job; create it with kubectl"
_SLURM_IDS = range(10**7, 10**8)  # of one length, so that a point's index can be appended
_LONGEST_WITH_PEERS = 63 - len(peers.PREFIX)


@dataclass(frozen=True, slots=True)
class Submission:
    """A job that is ready to be sent. With both a `name` and a `generateName`, it takes the name if that is free."""

    manifest: Json
    archive: bytes = b""
    """Its code, for the ConfigMap that the manifest names."""


def prepare(manifest: Json | None, options: JobOptions, note: Note, defaults: JobOptions | None = None) -> Submission:
    """A new batch Job, or a copy of `manifest`, with the options applied. This reads the script and packs the code.

    `options` outrank a script's #SBATCH lines, and those outrank `defaults`.
    """
    if unknown := options.keys() - JobOptions.__annotations__.keys():
        raise BadArgument(f"there is no option {min(unknown)}; there are {', '.join(JobOptions.__annotations__)}")
    if manifest is not None and (problem := manifest_problem(manifest)):
        raise BadArgument(f"{manifest.get('kind') or 'the manifest'}: {problem}")
    if manifest is not None and options.get("queue"):
        manifest = in_queue(manifest, options["queue"])
    title, tasks = "", 0
    if "script" in options:
        options, title, tasks = _with_script(options, note)
    options = merged(defaults or {}, options)
    if manifest is None:
        if not options.get("image"):
            raise BadArgument("Give an --image, or one in pykueue.toml, or a manifest with -f")
        manifest = batch.blank_job(options["image"])
        if title:
            manifest["metadata"] = {"name": batch.stem(title).removesuffix("-"), "generateName": batch.stem(title)}
    config_map = code_name() if options.get("code") else ""
    job, archive = batch.with_options(manifest, options, config_map=config_map, slurm_tasks=tasks), b""
    after, any_end, failure = options.get("after", ()), options.get("after_any", ()), options.get("after_failure", ())
    job = arrays.with_dependencies(job, after=after, after_any=any_end, after_failure=failure)
    if "array" in options:
        job = arrays.job_array(job, options["array"])
    template, indexes = (arrays.template_of(job), job["spec"]["indexes"]) if "array" in options else (job, "")
    if batch.is_batch_job(template):
        set_slurm_ids(template, secrets.choice(_SLURM_IDS), indexes, keep=options.get("env", ()))
    if config_map:
        from pykueue.client.code import pack

        archive = pack(options["code"], note)
    return Submission(job, archive)


def code_name() -> str:
    return f"pykueue-code-{secrets.token_hex(6)}"


def _with_script(options: JobOptions, note: Note) -> tuple[JobOptions, str, int]:
    """The options with those of their script, the script's title, and its tasks in each pod."""
    from pykueue.client.slurm import parse_script

    path = Path(options["script"])
    try:
        script = parse_script(path.read_bytes().decode(), str(path), options)
    except OSError as error:
        raise BadArgument(f"cannot read the script {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadArgument(f"{path} is not UTF-8 text; save it as that") from None
    for each in script.notes:
        note(each)
    named: JobOptions = {"env": {"SLURM_JOB_NAME": options.get("name") or script.title}}
    given = cast(JobOptions, {name: value for name, value in options.items() if name != "command"})
    title = path.stem if script.title == path.name else script.title
    return merged(named, script.options, given), title, script.tasks


async def submit(client: Client, submission: Submission, namespace: str, *, dry_run: bool = False) -> Json:
    """Create a job in a queue that exists, with its code, and return it as it is stored.

    The job comes first, so that its code has an owner from the start. Until the code is stored, the job is gated.
    """
    manifest = await with_checked_queue(client, submission.manifest, namespace)
    if not submission.archive or dry_run:
        return await _create(client, manifest, namespace, dry_run=dry_run)
    annotations = manifest["metadata"]["annotations"]
    gates = annotations.get(keys.ADMISSION_GATED_BY)
    gated = annotations | {keys.ADMISSION_GATED_BY: f"{gates},{keys.UPLOAD}" if gates else keys.UPLOAD}
    job = await _create(client, _with_annotations(manifest, gated), namespace, dry_run=False)
    meta = job["metadata"]
    target = Target(await resource_for(client, job), meta["name"], meta["namespace"], meta["uid"])
    try:
        await _store_code(client, target, annotations[keys.CODE], submission.archive)
        opened = {"metadata": {"uid": target.uid, "annotations": {keys.ADMISSION_GATED_BY: gates}}}
        return await client.patch(target.resource, target.key, opened)
    except BaseException:  # also Ctrl-C
        with suppress(KubeError):
            await asyncio.shield(objects.delete(client, target, dry_run=False))
        raise


async def check_all(client: Client, submissions: Sequence[Submission], namespace: str) -> None:
    """Raise if the API server would refuse one of the jobs. Predecessors may be among them, and so are left out."""
    for each in submissions:
        annotations = dependencies.without(each.manifest["metadata"].get("annotations") or {})
        await submit(client, Submission(_with_annotations(each.manifest, annotations)), namespace, dry_run=True)


def _with_annotations(manifest: Json, annotations: dict[str, str]) -> Json:
    return {**manifest, "metadata": {**manifest["metadata"], "annotations": annotations}}


async def _create(client: Client, manifest: Json, namespace: str, *, dry_run: bool) -> Json:
    try:
        return await objects.create(client, named(manifest), namespace, dry_run=dry_run)
    except Conflict:
        if not manifest["metadata"].get("generateName"):
            raise
    return await objects.create(client, named(requests.with_metadata(manifest, name="")), namespace, dry_run=dry_run)


def named(manifest: Json) -> Json:
    """The manifest as it is sent. Pods that are to find each other need their Job's name in its template."""
    metadata = manifest.get("metadata") or {}
    if not (batch.is_batch_job(manifest) and keys.PEERS in (metadata.get("annotations") or {})):
        return manifest
    job = copy.deepcopy(manifest)
    ending = "".join(secrets.choice("bcdfghjklmnpqrstvwxz2456789") for _ in range(5))
    name = job["metadata"]["name"] = metadata.get("name") or metadata.get("generateName", "") + ending
    if len(name) > _LONGEST_WITH_PEERS or "." in name:
        rule = f"give it at most {_LONGEST_WITH_PEERS} characters, and no dot"
        raise BadArgument(f"the name {name!r} is to be part of its pods' host names; {rule}")
    peers.name_subdomain(job)
    return job


async def _store_code(client: Client, job: Target, name: str, archive: bytes) -> None:
    owner = {"apiVersion": job.resource.api_version, "kind": job.resource.kind, "name": job.name, "uid": job.uid}
    body = {
        "metadata": {"name": name, "namespace": job.namespace, "ownerReferences": [owner]},
        "immutable": True,
        "binaryData": {batch.ARCHIVE: base64.b64encode(archive).decode()},
    }
    try:
        await client.create(CONFIG_MAP, body)
    except Conflict as error:
        if not error.may_have_landed:  # otherwise it is ours, from an attempt whose answer was lost
            raise
    except Forbidden as error:
        problem = f"the code cannot be stored, so the job was not submitted: {error.message}"
        raise Forbidden(403, "Forbidden", problem) from None


def namespace_of(manifest: Json, otherwise: str) -> str:
    return (manifest.get("metadata") or {}).get("namespace") or otherwise


def manifest_problem(manifest: Json) -> str:
    """Why a manifest cannot be given a queue, or "". The API server checks the rest."""
    for part in ("label", "annotation"):
        if not isinstance((manifest.get("metadata") or {}).get(f"{part}s") or {}, dict):
            return f"metadata.{part}s: must be a mapping; write each {part} as `key: value`"
    return "" if isinstance(manifest.get("spec"), dict) else _NO_JOB


async def with_checked_queue(client: Client, manifest: Json, namespace: str) -> Json:
    """`manifest` in a queue that exists, as far as the caller may tell."""
    resource = await resource_for(client, manifest)
    if problem := manifest_problem(manifest) if can_be_job(resource) else _NO_JOB:
        raise BadArgument(f"{resource.kind}: {problem}")
    namespace, wanted = namespace_of(manifest, namespace), _queue_of(manifest)
    try:
        existing = [each["metadata"]["name"] for each in await client.list(LocalQueue.resource, namespace)]
    except Forbidden:
        return in_queue(manifest, wanted or _DEFAULT)
    return in_queue(manifest, _choose(wanted, existing, namespace))


def in_queue(manifest: Json, queue: str) -> Json:
    if _is_workload(manifest):
        return {**manifest, "spec": {**manifest.get("spec", {}), "queueName": queue}}
    metadata = manifest.get("metadata") or {}
    return {**manifest, "metadata": {**metadata, "labels": {**(metadata.get("labels") or {}), keys.QUEUE_NAME: queue}}}


def _queue_of(manifest: Json) -> str:
    labels = (manifest.get("metadata") or {}).get("labels") or {}
    return str(manifest["spec"].get("queueName", "") if _is_workload(manifest) else labels.get(keys.QUEUE_NAME, ""))


def _is_workload(manifest: Json) -> bool:
    return manifest.get("kind") == "Workload" and manifest.get("apiVersion", "").startswith(f"{keys.GROUP}/")


def _choose(wanted: str, existing: Sequence[str], namespace: str) -> str:
    if not existing:
        raise BadArgument(
            f"namespace {namespace} has no LocalQueue; use another namespace, or `pykueue create localqueue`"
        )
    choice = wanted or (existing[0] if len(existing) == 1 else _DEFAULT)
    if choice not in existing:
        raise BadArgument(
            f"namespace {namespace} has no LocalQueue {choice!r}; name one of {', '.join(existing)} as the queue"
        )
    return choice
