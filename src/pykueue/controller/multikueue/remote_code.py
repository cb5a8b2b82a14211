"""Sending the code of `pykueue submit --code` to the worker cluster that runs its job."""

from contextlib import suppress

from pykueue.api import keys
from pykueue.api.meta import Json, ObjectMeta, Untyped
from pykueue.api.resources import CONFIG_MAP
from pykueue.api.workload import Workload
from pykueue.jobs import JobError
from pykueue.jobs.templates import dig
from pykueue.kube import Client, Conflict


async def send_code(manager: Client, worker: Client, job: ObjectMeta, remote_job: Json, copy: ObjectMeta) -> None:
    """Store a job's code on the worker, and have the remote job, which is yet to be created, mount it.

    The Workload's copy owns it there: that is made before the job and goes with it, and each point of an array has one.
    """
    if not (name := job.annotations.get(keys.CODE)):
        return
    stored = await manager.find(CONFIG_MAP, f"{job.namespace}/{name}")
    owners = {job.uid, *(each.uid for each in job.owner_references)}
    # Or a job could name any ConfigMap, and have it carried off.
    if stored is None or all(each.uid not in owners for each in Untyped.of(stored).metadata.owner_references):
        raise JobError(f"its code is missing, as it owns no ConfigMap {name}; submit it again")
    remote_name, kind = f"pykueue-code-{copy.uid}", Workload.resource
    owner = {"apiVersion": kind.api_version, "kind": kind.kind, "name": copy.name, "uid": copy.uid}
    metadata = {"name": remote_name, "namespace": job.namespace, "ownerReferences": [owner]}
    with suppress(Conflict):
        await worker.create(
            CONFIG_MAP, {"metadata": metadata, "immutable": True, "binaryData": stored.get("binaryData")}
        )
    remote_job["metadata"]["annotations"][keys.CODE] = remote_name
    for volume in dig(remote_job, "spec", "template", "spec", "volumes") or ():
        if dig(volume, "configMap", "name") == name:
            volume["configMap"]["name"] = remote_name
