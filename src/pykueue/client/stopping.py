"""Stopping and resuming queues, Workloads and jobs.

Users may not edit Workloads, so they annotate the job, and the controller carries that over to its Workloads.
"""

from datetime import UTC, datetime

from pykueue.api import keys, state
from pykueue.api.meta import Json, Untyped
from pykueue.api.resources import DEPLOYMENT, POD
from pykueue.api.workload import Workload
from pykueue.client import objects, related
from pykueue.client.objects import BadArgument, Target
from pykueue.kube import Client, Forbidden

_QUEUES = ("ClusterQueue", "LocalQueue")


async def stop(client: Client, target: Target, *, keep_running: bool, dry_run: bool) -> Json:
    kind = target.resource.kind
    if kind not in (*_QUEUES, "Workload"):
        return await _annotate(client, target, stop=True, dry_run=dry_run)
    try:
        return await objects.patch(client, target, _patch(kind, stop=True, keep_running=keep_running), dry_run=dry_run)
    except Forbidden:
        if kind in _QUEUES or not (workload := await objects.read(client, target)).metadata.owner_references:
            raise
    return await _through_job(client, workload, stop=True, dry_run=dry_run)


async def resume(client: Client, target: Target, *, dry_run: bool) -> Json:
    kind = target.resource.kind
    if kind not in (*_QUEUES, "Workload"):
        return await _annotate(client, target, stop=False, dry_run=dry_run)
    workload = await objects.read(client, target) if kind == "Workload" else None
    # While its job is annotated, the controller would only deactivate it again.
    if workload is None or keys.STOPPED not in workload.metadata.annotations:
        try:
            return await objects.patch(client, target, _patch(kind, stop=False), dry_run=dry_run)
        except Forbidden:
            if workload is None or not workload.metadata.owner_references:
                raise
    return await _through_job(client, workload, stop=False, dry_run=dry_run)


def edited(body: Json, *, stop: bool, keep_running: bool) -> Json:
    """A queue, Workload or job as it would be once stopped or resumed."""
    patch = _patch(body["kind"], stop=stop, keep_running=keep_running)
    if "spec" in patch:
        return body | {"spec": body.get("spec", {}) | patch["spec"]}
    notes = body["metadata"].get("annotations", {}) | patch["metadata"]["annotations"]
    return body | {"metadata": body["metadata"] | {"annotations": {k: v for k, v in notes.items() if v is not None}}}


def _patch(kind: str, *, stop: bool, keep_running: bool = False) -> Json:
    if kind in _QUEUES:
        return {"spec": {"stopPolicy": "None" if not stop else "Hold" if keep_running else "HoldAndDrain"}}
    if kind == "Workload":
        return {"spec": {"active": not stop}}
    notes = {keys.STOPPED: "true"} if stop else {keys.STOPPED: None, keys.RESUMED_AT: datetime.now(UTC).isoformat()}
    return {"metadata": {"annotations": notes}}


async def _through_job(client: Client, workload: Untyped, *, stop: bool, dry_run: bool) -> Json:
    owner, *_ = await related.owners_of(client, workload.metadata)
    return await _annotate(client, owner, stop=stop, dry_run=dry_run)


async def _annotate(client: Client, target: Target, *, stop: bool, dry_run: bool) -> Json:
    if not related.can_be_job(target.resource):
        raise BadArgument(f"{target} cannot be stopped or resumed; name a job, a workload or a queue")
    job = await related.read_job(client, target)
    target = job.target
    if target.resource == DEPLOYMENT or (target.resource == POD and job.object.metadata.controller):
        raise BadArgument(f"the pods of {target} would only be replaced; scale their Deployment or StatefulSet instead")
    workloads = [objects.typed(each, Workload) for each in await related.workloads_of(client, job)]
    if not (workloads or job.has_queue):
        raise BadArgument(f"{target} is in no queue; name the job that is")
    bound = [each for each in workloads if not (each.spec.active or state.owner_may_resume(each))]
    if bound and not (stop or job.is_array):  # whose points have failed if they ran out of time
        name = bound[0].metadata.name
        raise BadArgument(
            f"{target} was stopped by its time limit or an administrator; submit it again,"
            f" or have an administrator run `pykueue resume workload {name}`"
        )
    members = await related.objects_to_delete(client, job) if job.pod_group else []
    patch = _patch(target.resource.kind, stop=stop)
    for member in members:
        await objects.patch(client, member, patch, dry_run=dry_run)
    return await objects.patch(client, target, patch, dry_run=dry_run)
