"""Chooses and checks a job's LocalQueue. With none a job escapes every quota, and with a misspelt one it never runs."""

from collections.abc import Sequence

from pykueue.api import keys
from pykueue.api.meta import Json
from pykueue.api.queues import LocalQueue
from pykueue.client.objects import BadArgument, resource_for
from pykueue.client.related import can_be_job
from pykueue.kube import Client, Forbidden

_DEFAULT = "default"
_NO_JOB = "this is not a job; create it with kubectl"


def namespace_of(manifest: Json, otherwise: str) -> str:
    return (manifest.get("metadata") or {}).get("namespace") or otherwise


def manifest_problem(manifest: Json) -> str:
    """Why a manifest cannot be given a queue, or "". The API server checks the rest."""
    if not isinstance((manifest.get("metadata") or {}).get("labels") or {}, dict):
        return "metadata.labels: must be a mapping; write each label as `key: value`"
    return "" if isinstance(manifest.get("spec"), dict) else _NO_JOB


async def with_checked_queue(client: Client, manifest: Json, namespace: str, queue: str) -> Json:
    """`manifest` in a queue that exists, as far as the caller may tell."""
    resource = await resource_for(client, manifest)
    if problem := manifest_problem(manifest) if can_be_job(resource) else _NO_JOB:
        raise BadArgument(f"{resource.kind}: {problem}")
    namespace, wanted = namespace_of(manifest, namespace), queue or _queue_of(manifest)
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
