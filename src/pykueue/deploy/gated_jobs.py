"""The jobs whose pod templates carry our scheduling gates, which only the controller takes off their pods.

Those are elastic jobs, and jobs placed by topology. Kubernetes lets a template change only while its job is suspended.
"""

import contextlib
from dataclasses import dataclass
from typing import Any

from pykueue.api import keys
from pykueue.api.meta import Json, Resource
from pykueue.api.resources import POD
from pykueue.api.workload import Workload
from pykueue.deploy.objects import key_of
from pykueue.kube import ApiError, Client, Conflict, Forbidden, NotFound, merge_patch

_GATES = ({"name": keys.TOPOLOGY}, {"name": keys.ELASTIC_JOB})


@dataclass(frozen=True, slots=True)
class GatedJob:
    resource: Resource
    key: str
    admitted_workload: str
    """The name of its Workload, if that holds quota."""

    def __str__(self) -> str:
        return f"{self.resource.kind} {self.key}"


async def gated_jobs(client: Client) -> list[GatedJob]:
    admitted: dict[tuple[str, str], dict[str, str]] = {}  # by the jobs' apiVersion and kind, then by their uid
    with contextlib.suppress(NotFound):
        for workload in await client.list(Workload.resource):
            status, metadata = workload.get("status", {}), workload["metadata"]
            if not any((each["type"], each["status"]) == ("Finished", "True") for each in status.get("conditions", ())):
                for owner in metadata.get("ownerReferences", ()):
                    jobs = admitted.setdefault((owner["apiVersion"], owner["kind"]), {})
                    jobs[owner["uid"]] = metadata["name"] if status.get("admission") else jobs.get(owner["uid"], "")
    admitted.pop((POD.api_version, POD.kind), None)
    found = []
    for (api_version, kind), jobs in admitted.items():
        group, _, version = api_version.rpartition("/")
        with contextlib.suppress(Forbidden, NotFound):  # the chart's hook may list only the kinds that are queued
            resource = await client.discover(group, version, kind)
            for job in await client.list(resource):
                if (uid := job["metadata"]["uid"]) in jobs and _ungated(job.get("spec")) != job.get("spec"):
                    found.append(GatedJob(resource, key_of(job), jobs[uid]))
    return found


async def ungate(client: Client) -> list[str]:
    """Take the gates off suspended jobs, and off pods that wait for nothing else. Returns a line for each job left."""
    left = []
    for job in await gated_jobs(client):
        if why := "it is running" if job.admitted_workload else await _ungate(client, job.resource, job.key):
            left.append(f"{job} keeps our scheduling gate, so its new pods will not start ({why}); create it anew")
    for pod in await client.list(POD, field_selector="status.phase=Pending"):
        gates = pod["spec"].get("schedulingGates", ())
        is_admitted = {"name": keys.ADMISSION} not in gates and any(gate in gates for gate in _GATES)
        if is_admitted and (why := await _ungate(client, POD, key_of(pod))):
            left.append(f"Pod {key_of(pod)} keeps our scheduling gate ({why}); remove that")
    return left


async def _ungate(client: Client, resource: Resource, key: str) -> str:
    """Why the gates could not be removed, or ""."""
    while found := await client.find(resource, key):
        patch: Json = merge_patch({"spec": found["spec"]}, {"spec": _ungated(found["spec"])})
        try:
            await client.patch(
                resource, key, patch | {"metadata": {"resourceVersion": found["metadata"]["resourceVersion"]}}
            )
        except Conflict:
            continue
        except ApiError as error:
            return error.reason
        break
    return ""


def _ungated(part: Any) -> Any:
    """`part` without our gates, wherever its kind keeps pod templates."""
    if isinstance(part, list):
        return [_ungated(item) for item in part]
    if not isinstance(part, dict):
        return part
    return {
        name: [gate for gate in value if gate not in _GATES] if name == "schedulingGates" and value else _ungated(value)
        for name, value in part.items()
    }
